//! Traces for people: listed, shown, compared, replayed, forked and promoted.

mod context;
mod curl;
mod diff;
mod fork;
pub(crate) mod labels;
mod list;
mod promotion;
mod replay;
mod round;
mod round_json;
#[cfg(test)]
mod tests;
mod timeline;

pub use curl::trace_curl;
pub use diff::trace_diff;
pub use fork::trace_fork;
pub use labels::gap as trace_gap;
pub use list::trace_list;
pub use promotion::trace_promotion;
pub use replay::trace_replay;
pub use round::trace_round;
pub use round_json::trace_round_json;
pub use timeline::trace_timeline;
