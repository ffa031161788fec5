//! Adds to a stored trace what comes after its own spans are gone, such as feedback or a slow tool.

use std::sync::Arc;

use super::call::Run;
use super::{build, upsert};
use crate::matching::Rules;
use crate::trace::{Gap, Step, ToolRun, Trace, call_identity};

/// `run` has no model call. `None` when it adds nothing.
pub(super) fn amended(stored: &Trace, run: Run, rules: &Arc<Rules>) -> Option<Trace> {
    let (late, mut trace) = (build::trace(run), stored.clone());
    for (name, value) in late.header.attributes {
        trace.header.attributes.entry(name).or_insert(value);
    }
    let calls = stored.calls();
    for run in late.steps.iter().filter_map(Step::tool) {
        let asked = calls.iter().find(|made| match run.call.id.is_empty() {
            true => call_identity(made.call) == call_identity(&run.call),
            false => made.call.id == run.call.id,
        });
        let (round, call) = match asked {
            Some(made) if made.run.is_some() || run.result.is_empty() => continue,
            Some(made) => (stored.round(made.round).ok().map(|round| round.id), made.call),
            None => (None, &run.call),
        };
        if round.is_none() && !trace.header.gaps.contains(&Gap::Unasked) {
            trace.header.gaps.push(Gap::Unasked);
            trace.steps.extend(late.steps.iter().filter(|step| matches!(step, Step::Note(_))).cloned());
        }
        trace.steps.push(Step::Tool(Arc::new(ToolRun { round, call: call.clone(), ..ToolRun::clone(run) })));
    }
    (trace != *stored && !stored.header.is_lost).then(|| upsert::masked(trace, &[], rules))
}
