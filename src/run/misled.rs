//! Refuses the answer of a program that was played a placeholder, and might have answered otherwise
//! with the value.

use std::sync::Arc;

use super::suite_run::SuiteRun;
use super::verdicts;
use crate::agent::program::Program;
use crate::chat::Digest;
use crate::matching::{Hidden, Keys, placeholders_in};
use crate::runtime::Halt;
use crate::trace::{Ending, KeptVerdict, Trace};

/// A recording run that has the values keeps which code had them. A run without them trusts only that
/// code, and only while it gives the recorded answer.
pub(super) fn check(
    suite_run: &SuiteRun,
    program: &Program,
    trace: &Trace,
    hidden: &Hidden,
) -> Result<Option<Halt>, Halt> {
    // What it made of an earlier placeholder shows in a request, which is then stale.
    let last_round = trace.steps.iter().rposition(|step| step.round().is_some()).unwrap_or_default();
    let texts: Vec<_> = trace.steps[last_round..].iter().flat_map(Hidden::texts).collect();
    if !texts.iter().any(|text| hidden.is_in(text)) {
        return Ok(None);
    }
    // An earlier version's recording keeps neither.
    let any_code = Digest::of("program");
    let this_code =
        program.code().map_err(|error| Halt::Fatal(format!("cannot read the program's code: {error}")))?;
    let Some(lost) = texts.iter().find_map(|text| hidden.lost(text)) else {
        if let Some(recorder) = suite_run.recorder() {
            let kept = [any_code, this_code].map(|key| KeptVerdict { key, passed: true, score: None });
            verdicts::keep(&recorder, &suite_run.samples, trace, kept.into())?;
        }
        return Ok(None);
    };
    let is_kept = |key| verdicts::find(&suite_run.samples, trace, key).is_some();
    let is_edited = !is_kept(this_code) && is_kept(any_code);
    let is_misled = is_edited || answers_otherwise(suite_run, trace, hidden) == Some(true);
    Ok(is_misled.then(|| Halt::Error(lost.misleads_program())))
}

/// Text that differs around the same placeholders, such as a time, does not come from them.
fn answers_otherwise(suite_run: &SuiteRun, trace: &Trace, hidden: &Hidden) -> Option<bool> {
    let samples = &suite_run.samples;
    let mut stored = samples.branches(trace.header.key()?).filter_map(|at| samples.store().load(at).ok());
    let (then, now) = (stored.find(|stored| stored.id() == trace.id())?.outcome?, trace.outcome.as_ref()?);
    if now.ending != then.ending {
        return Some(now.ending == Ending::Crashed);
    }
    let (masks, keys) = (hidden.masks(&suite_run.rules), Keys::new(Arc::clone(&suite_run.rules)));
    let [old, new] = [&then, now].map(|outcome| masks.comparable_text(&outcome.output));
    let passes_on = hidden.is_in(&new) && placeholders_in(&old).eq(placeholders_in(&new));
    Some(!passes_on && keys.text(&old) != keys.text(&new))
}
