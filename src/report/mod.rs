//! Results and traces as text for people and programs.

mod blame;
pub(crate) mod causes;
mod csv;
mod format;
mod github;
pub(crate) mod graded;
mod imported;
mod json;
mod junit;
mod markdown;
mod otlp;
pub(crate) mod phrases;
mod scored;
pub(crate) mod settling;
pub(crate) mod summary;
mod terminal;
mod test_failure;
pub mod text;
mod trace;
pub(crate) mod weakening;

pub(crate) use blame::{blame_json, blame_text};
pub use format::{Format, write};
pub use github::github_annotations;
pub use imported::{import_progress, import_summary};
pub use otlp::write_otlp;
pub(crate) use scored::{ScoreFlags, ScoreSummary};
pub(crate) use test_failure::test_failure;
pub(crate) use trace::{calls as trace_calls, diff_verdict, labels as trace_labels, news as trace_news};
pub use trace::{
    trace_curl, trace_diff, trace_fork, trace_gap, trace_list, trace_promotion, trace_replay, trace_round,
    trace_round_json, trace_timeline,
};
