//! A project's files: its suites with their baselines, and its traces by name.
//!
//! The command line does nothing to these files that is not a call to this module.

mod baselines;
mod committed;
mod error;
mod files;
mod init;
mod lookup;
mod merge;
mod overview;
mod prune;
mod recorded_comparisons;
mod suites;
mod test_results;
mod traces;
mod watch;

pub use baselines::{Accepted, read_baseline};
pub use error::ProjectError;
pub(crate) use files::write_file;
pub use init::init;
pub use lookup::{Located, LookupError, locate};
pub use merge::{merge_reports, merge_traces};
pub use prune::Unused;
pub use suites::Suites;
pub(crate) use test_results::{TestResults, replaced_tests};
pub use traces::TraceFiles;
internal_use!({
    lookup::{every_trace, locate_all},
    merge::{GitMerge, merge_for_git},
    overview::{Overview, ReplayScope, Replayed},
    watch::Freshness,
});
