//! Stores the verdicts that checks reached on a trial's real values, in a trace of their own.
//!
//! They follow the answers that were bought, so a rename or a new branch of the trial finds them too.

use crate::chat::Digest;
use crate::store::{Recorder, Samples, StoreError};
use crate::trace::{Header, KeptVerdict, Key, Outcome, Source, Step, Trace, new_trace_id, now_ms};

/// What the verdicts on a trace may be stored under. A runner's test is also checked part of the way through.
pub fn keys(judged: &Trace) -> impl Iterator<Item = Key> {
    let purchases = [Digest::default()].into_iter().chain(judged.purchases());
    purchases.map(|purchase| Key { series: purchase.then(Digest::of("verdicts")), trial: 1, generation: 0 })
}

fn key(judged: &Trace) -> Key {
    keys(judged).last().expect("a trace with no round has one too")
}

/// Whether the test passed when it last had the values. A verdict that cannot be read is not there.
pub(super) fn find(samples: &Samples, judged: &Trace, test: Digest) -> Option<bool> {
    let mut stored = samples.branches(key(judged)).map_while(|at| samples.store().load(at).ok());
    stored.find_map(|trace| trace.steps.iter().find_map(|step| step.verdict_of(test)))
}

/// Writes those that are not stored yet.
pub(super) fn keep(
    recorder: &Recorder,
    samples: &Samples,
    judged: &Trace,
    mut verdicts: Vec<KeptVerdict>,
) -> Result<(), StoreError> {
    verdicts.retain(|verdict| find(samples, judged, verdict.key) != Some(verdict.passed));
    if verdicts.is_empty() {
        return Ok(());
    }
    let mut log = recorder.begin(Header {
        id: new_trace_id(),
        source: Source::Verdicts,
        started_ms: Some(now_ms()),
        probe: Some(key(judged)),
        ..Header::default()
    })?;
    log.append(&verdicts.into_iter().map(Step::Verdict).collect::<Vec<_>>())?;
    log.finish(&Outcome::default(), Vec::new())
}
