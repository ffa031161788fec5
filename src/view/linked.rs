//! The traces that a run's page links to.

use crate::report::causes::blamed;
use crate::score::{RunScore, Standing, Status};

/// A trace, with the one to set beside it.
pub struct Linked<'a> {
    pub suite: usize,
    pub trace: Option<&'a str>,
    pub accepted: Option<&'a str>,
}

/// Regressions and their causes, errors, other failures, stale trials' accepted traces, then the rest.
pub fn by_importance(run: &RunScore) -> Vec<Linked<'_>> {
    let mut all = Vec::new();
    for (at, suite) in run.suites.iter().enumerate() {
        let mut add = |rank: u8, trace, accepted| all.push((rank, Linked { suite: at, trace, accepted }));
        for (variant, score) in suite.variants() {
            for (_, divergence) in blamed(variant, score).iter().filter_map(|cause| cause.divergence()) {
                let [without, with] = &divergence.traces;
                add(0, Some(&**with), Some(&**without));
            }
            for (case, score) in variant.cases.iter().zip(&score.cases) {
                for trial in case.samples() {
                    let rank = match (trial.status, score.standing) {
                        (Status::Fail, Standing::Regressed(_)) => 0,
                        (Status::Error, _) => 1,
                        (Status::Fail, _) => 2,
                        (Status::Stale | Status::Missing, _) => 3,
                        (Status::Pass, _) => 4,
                    };
                    let accepted = suite.accepted_trace(variant, case, trial);
                    add(rank, trial.trace.as_deref(), accepted.filter(|_| trial.status != Status::Pass));
                }
                case.reruns.iter().for_each(|rerun| add(4, rerun.trace.as_deref(), None));
            }
        }
    }
    all.sort_by_key(|(rank, _)| *rank);
    all.into_iter().map(|(_, linked)| linked).collect()
}
