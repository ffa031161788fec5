//! Stores the verdicts that checks reached on a trial's real values, in a trace of their own.
//!
//! They follow the answers that were bought, so a rename or a new branch of the trial finds them too.

use super::suite_run::SuiteRun;
use crate::chat::Digest;
use crate::matching::Hidden;
use crate::runtime::Halt;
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

/// How the test came out when it last had the values. A verdict that cannot be read is not there.
pub(super) fn find(samples: &Samples, judged: &Trace, test: Digest) -> Option<KeptVerdict> {
    let mut stored = samples.branches(key(judged)).map_while(|at| samples.store().load(at).ok());
    stored.find_map(|trace| trace.steps.iter().find_map(|step| step.verdict_of(test)))
}

/// A runner's test is its own check. Keeps how it came out on the real values, and refuses a pass on
/// their placeholders if it failed on those.
pub(super) fn of_test(
    suite_run: &SuiteRun,
    trace: &Trace,
    hidden: &Hidden,
    passed: bool,
) -> Result<Option<Halt>, StoreError> {
    if hidden.is_empty() {
        return Ok(None);
    }
    let (samples, key) = (&suite_run.samples, Digest::of("test"));
    let lost = trace.steps.iter().flat_map(Hidden::texts).find_map(|text| hidden.lost(&text));
    if let (None, Some(recorder)) = (&lost, suite_run.recorder()) {
        keep(&recorder, samples, trace, vec![KeptVerdict { key, passed, score: None }])?;
    }
    Ok(lost.filter(|_| passed && find(samples, trace, key).is_some_and(|kept| !kept.passed)).map(|lost| {
        Halt::Error(format!(
            "the test failed when it was recorded, and passes now that the replay gives it {} in place of the value; \
             if you have fixed it, record it again with `rerecord`",
            lost.placeholder
        ))
    }))
}

/// Writes those that are not stored yet.
pub(super) fn keep(
    recorder: &Recorder,
    samples: &Samples,
    judged: &Trace,
    mut verdicts: Vec<KeptVerdict>,
) -> Result<(), StoreError> {
    verdicts.retain(|verdict| find(samples, judged, verdict.key) != Some(*verdict));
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
