//! Traces for people: a listing, one trace's timeline, and one round in full.

mod context;
mod diff;
mod labels;
mod list;
mod round;
mod round_json;
#[cfg(test)]
mod tests;
mod timeline;

pub use diff::trace_diff;
pub use labels::gap as trace_gap;
pub use list::trace_list;
pub use round::trace_round;
pub use round_json::trace_round_json;
pub use timeline::trace_timeline;
