//! Counts the failing samples that `--rerecord` replaced before a trial passed.

use std::sync::Arc;

use super::job::Job;
use super::suite_run::SuiteRun;
use super::trial;
use crate::matching::Keys;
use crate::runtime::Halt;
use crate::trace::Trace;

/// Only samples that began with the same request count, and only those since the accepted one.
/// It buys nothing: a judge answers from its own replaced recording.
pub(super) async fn count(suite_run: &SuiteRun, job: Job) -> Result<u32, Halt> {
    let (samples, accepted) = (&suite_run.samples, suite_run.accepted.recording(job));
    let Some(present) = suite_run.locate(job) else { return Ok(0) };
    let opening = |trace: &Trace| {
        trace.rounds().next().map(|round| Keys::new(Arc::clone(&suite_run.rules)).request(&round.request))
    };
    let Some(present) = samples.store().load_if_intact(present)? else { return Ok(0) };
    let asked = opening(&present);
    let mut failures = 0;
    for at in samples.replaced_by(suite_run.sample(job).key()) {
        let Some(trace) = samples.store().load_if_intact(at)? else { continue };
        if accepted.as_deref() == Some(trace.id()) {
            break;
        }
        if opening(&trace) == asked {
            failures += u32::from(trial::has_failed(suite_run, job, &trace).await);
        }
    }
    Ok(failures)
}
