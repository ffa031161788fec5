//! Traces for people: listed, shown, compared, replayed, forked and promoted.

pub(crate) mod calls;
mod context;
mod curl;
mod diff;
mod fork;
pub(crate) mod labels;
mod list;
pub(crate) mod news;
mod promotion;
mod replay;
mod round;
mod round_json;
#[cfg(test)]
mod tests;
mod timeline;

pub use curl::trace_curl;
pub(crate) use diff::diff_verdict;
pub use diff::trace_diff;
pub use fork::trace_fork;
pub use labels::gap as trace_gap;
pub use list::trace_list;
pub use promotion::trace_promotion;
pub use replay::trace_replay;
pub use round::trace_round;
pub use round_json::trace_round_json;
pub use timeline::trace_timeline;
