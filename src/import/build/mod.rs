//! Hands a run's calls to the assembler, whatever format they were read from.

mod gaps;
mod rounds;
mod tool_runs;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(super) use self::gaps::is_found_again;

use self::gaps::{Gaps, UNASKED};
use self::rounds::Dialogs;
use super::call::{Call, Run, unshared};
use super::values::NANOS_PER_MS;
use super::{hosted, message};
use crate::chat::{Digest, Protocol};
use crate::trace::{
    Assembler, Ending, Failures, Gap, Header, Input, ModelCall, Outcome, Source, Step, StepId, Trace, Turns,
    insert_steps, user_words,
};
use crate::wire;

/// A call as its source tells it, and as the trace holds it.
type Made = (Call, Arc<ModelCall>);

/// The ids that the run's repeated reports would have as rounds.
pub(super) fn repeated_ids(run: &Run) -> Vec<StepId> {
    run.repeats.iter().map(|key| seed(run.identity, key).0 as StepId).collect()
}

/// The id that a call has as a round.
pub(super) fn round_id(run: Digest, call: &Call) -> StepId {
    call.stored_id.unwrap_or_else(|| seed(run, &call.key).0 as StepId)
}

fn seed(run: Digest, key: &str) -> Digest {
    run.then(Digest::of(key))
}

/// The trace is not yet masked.
pub(super) fn trace(mut run: Run) -> Trace {
    gaps::mend(&mut run.calls);
    let began = run.calls.iter().filter_map(|call| call.start.or(call.end)).min();
    let calls = model_calls(run.calls, run.identity, began);
    let mut gaps = Gaps::of(&calls);
    gaps.all.extend(run.gaps);
    run.doubts.into_iter().for_each(|(gap, place)| gaps.add(gap, place));

    let (mut assembler, mut shown) = (Assembler::default(), Vec::new());
    for (index, (call, made)) in calls.iter().enumerate().filter(|(_, (call, _))| call.purpose.is_round()) {
        shown.extend(assembler.request(&input(call, made)).into_iter().map(|result| (index, result)));
        assembler.reply(made);
    }
    shown.extend(assembler.results(&run.ending).into_iter().map(|result| (calls.len(), result)));
    let mut steps = calls.iter().map(|(_, made)| Step::Model(Arc::clone(made))).collect();
    let providers = calls.iter().zip(1..).flat_map(|((call, made), next)| {
        // A framework's own block may only look like a provider's.
        let is_known = |said| message::unknown_part(said, hosted::is_providers).is_none();
        let is_read = call.wire.is_some() || call.output.as_ref().is_some_and(is_known);
        let runs = if is_read { wire::provider_runs(made) } else { Vec::new() }.into_iter();
        runs.map(move |run| (next, run))
    });
    insert_steps(&mut steps, providers);
    let (tool_runs, unasked) = tool_runs::place(&calls, shown, &run.tools, began);
    insert_steps(&mut steps, tool_runs);
    if !gaps.all.contains(&Gap::Content) {
        unasked.iter().for_each(|name| gaps.add(Gap::Unasked, format!("{UNASKED} `{name}`")));
    }

    let by_id: HashMap<StepId, &Call> = calls.iter().map(|(call, made)| (made.id, call)).collect();
    let mut outcome = Turns::of(&steps, |made| input(by_id[&made.id], made)).insert_into(&mut steps);
    if let Some(question) = run.ending.iter().rev().find_map(user_words) {
        steps.push(Step::Turn(question));
        outcome = Ending::Unanswered.into();
    }
    steps.extend(run.notes.into_iter().chain(gaps.notes).map(Step::Note));
    let header = Header {
        id: run.identity.short(),
        source: Source::Import(run.format.into()),
        started_ms: began.map(|nanos| nanos / NANOS_PER_MS),
        conversation: run.conversation,
        gaps: gaps.all.into_iter().collect(),
        attributes: run.attributes.into_header(),
        ..Header::default()
    };
    Trace { header, steps, outcome: Some(run.error.map_or(outcome, Outcome::error)) }
}

fn input<'a>(call: &'a Call, made: &ModelCall) -> Input<'a> {
    Input {
        history: &call.thread,
        // A thread holds one whole message in each item, as this protocol does.
        protocol: Protocol::OpenaiChat,
        decode: |_, items| items.iter().copied().map(unshared).collect(),
        previous_reply: wire::previous_response_id(&made.request),
        place: call.place.clone(),
    }
}

/// The calls in order, less the failures that later calls hold as their attempts.
fn model_calls(all: Vec<Call>, run: Digest, began: Option<i64>) -> Vec<Made> {
    let (mut dialogs, mut ids) = (Dialogs::default(), HashSet::new());
    let (mut calls, mut failures, mut retried) = (Vec::new(), Failures::default(), HashSet::new());
    for call in all {
        let mut seed = call.stored_id.map_or_else(|| seed(run, &call.key), |id| Digest(id as u128));
        while !ids.insert(seed.0 as StepId) {
            seed = seed.then(Digest(ids.len() as u128));
        }
        // The call keeps its own id, by which a later import knows it.
        let (made, attempt) = failures.follow(dialogs.round(seed.0 as StepId, &call, began));
        retried.extend(attempt);
        calls.push((call, made));
    }
    calls.retain(|(_, made)| !retried.contains(&made.id));
    calls
}
