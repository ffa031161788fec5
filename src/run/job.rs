//! What the scheduler of a run hands to a worker.

use super::Pick;
use crate::chat::Digest;

/// One trial to run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Job {
    pub suite_run: usize,
    pub variant: usize,
    /// An index into the suite's selected cases.
    pub chosen: usize,
    pub kind: JobKind,
    pub trial: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum JobKind {
    /// A sample of the present agent.
    Trial,
    /// Finds out whether the accepted agent can be run.
    Proof,
    /// A sample of the accepted agent.
    Rerun,
    /// Looks at the samples that a passing trial replaced.
    Rerolls,
    /// A sample of this series, with some edits undone.
    Probe(Digest),
}

impl Job {
    /// For a run of one suite with every case selected.
    pub fn of(Pick { variant, case, trial }: Pick) -> Self {
        Self { suite_run: 0, variant, chosen: case, kind: JobKind::Trial, trial }
    }
}
