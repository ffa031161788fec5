//! Joins a call's span and its log records when one came after the other was stored and let go.

use std::collections::HashMap;
use std::sync::Arc;

use super::call::{Call, Pool, Run, ToolEvent, unshared};
use super::values::NANOS_PER_MS;
use super::{build, upsert};
use crate::chat::{Digest, Json, Message};
use crate::matching::Rules;
use crate::store::{Store, StoreError};
use crate::trace::{Gap, ModelCall, Note, Step, StepId, ToolOrigin, Trace};
use crate::wire;

/// Stored times are cut to milliseconds, once for the trace and once for the step.
const TIME_ERROR: u64 = 2 * NANOS_PER_MS as u64;

/// The stored trace that `run` has to be joined to. `None` where `run` can stand alone, or holds all of it.
pub(super) fn other_half(store: &Store, run: &Run) -> Result<Option<Trace>, StoreError> {
    let calls: HashMap<StepId, &Call> =
        run.calls.iter().map(|call| (build::round_id(run.identity, call), call)).collect();
    let (has_logs_alone, repeats) =
        (run.calls.iter().any(|call| call.start.is_none()), build::repeated_ids(run));
    let is_held = |made: &ModelCall| match calls.get(&made.id) {
        Some(call) => call.has_input() || made.request.history.is_empty() && !has_reply(made),
        None => repeats.contains(&made.id),
    };
    let (mut id, mut first) = (run.identity.short(), None);
    while let Some(part) = upsert::stored(store, &id)?.filter(|part| !part.header.is_lost) {
        if model_calls(&part).any(|made| calls.contains_key(&made.id)) {
            let is_needed = has_logs_alone || !model_calls(&part).all(is_held);
            return Ok(is_needed.then_some(part));
        }
        id = Digest::of(&id).short();
        first.get_or_insert(part);
    }
    Ok(first.filter(|_| has_logs_alone))
}

fn model_calls(trace: &Trace) -> impl Iterator<Item = &ModelCall> {
    trace.steps.iter().filter_map(Step::model_call).map(|made| &**made)
}

fn has_reply(made: &ModelCall) -> bool {
    made.exchange.received().is_some_and(|reply| !reply.message.parts.is_empty())
}

/// Builds the trace again from both halves. Joining the same `run` twice adds nothing.
pub(super) fn whole(stored: &Trace, mut run: Run, rules: &Arc<Rules>) -> Trace {
    let mut pool = Pool::default();
    let mut calls: Vec<Call> = model_calls(stored).map(|made| call_of(stored, made, &mut pool)).collect();
    let places: HashMap<StepId, usize> = model_calls(stored).map(|made| made.id).zip(0..).collect();
    for late in std::mem::take(&mut run.calls) {
        // A second instrumentor's span made no round of its own.
        let is_repeated = |call: &Call| {
            late.start.is_none() && call.thread.digest() == late.thread.digest() && call.output == late.output
        };
        match places.get(&build::round_id(run.identity, &late)) {
            Some(place) => join(&mut calls[*place], late, &mut pool),
            None if calls.iter().any(is_repeated) => {}
            None => calls.push(late),
        }
    }
    if calls.iter().all(|call| call.start.is_some()) {
        calls.sort_by_key(|call| call.start);
    }
    run.calls = calls;
    add_tool_runs(stored, &mut run.tools);
    keep_doubts(stored, &mut run);
    run.error = run.error.or_else(|| stored.outcome.as_ref()?.error.clone());

    let mut trace = build::trace(run);
    let (header, own) = (&mut trace.header, stored.header.clone());
    (header.id, header.source) = (own.id, own.source);
    header.conversation = own.conversation.or(header.conversation.take());
    header.attributes.extend(own.attributes);
    let mut attempts: HashMap<_, _> =
        model_calls(stored).map(|made| (made.id, &made.exchange.attempts)).collect();
    for step in &mut trace.steps {
        if let Step::Model(made) = step
            && let Some(earlier) = attempts.remove(&made.id).filter(|earlier| !earlier.is_empty())
        {
            Arc::make_mut(made).exchange.attempts.clone_from(earlier);
        }
    }
    upsert::masked(trace, &[], rules)
}

fn join(call: &mut Call, late: Call, pool: &mut Pool) {
    if late.start.is_none() && !call.thread.is_empty() {
        let held: Vec<Digest> = call.thread.items().into_iter().map(Json::digest).collect();
        for item in late.thread.items().into_iter().filter(|item| !held.contains(&item.digest())) {
            call.hear(&unshared(item), pool);
            call.unread_input = Some("messages that came apart, and may be out of order".into());
        }
    }
    (call.start, call.end) = (call.start.or(late.start), call.end.or(late.end));
    call.complete_from(late);
}

fn nanos(trace: &Trace, since_start_ms: Option<u64>) -> Option<i64> {
    trace.header.started_ms?.checked_add_unsigned(since_start_ms?)?.checked_mul(NANOS_PER_MS)
}

fn call_of(trace: &Trace, made: &ModelCall, pool: &mut Pool) -> Call {
    let (prompt, model) = (wire::decode_request(&made.request), made.request.model());
    let named = |name: &str| Some(name.to_owned()).filter(|name| !name.is_empty());
    let mut reply = made.exchange.received().cloned().unwrap_or_default();
    let said = std::mem::take(&mut reply.message);
    let failure = made.exchange.result.as_ref().err();
    let mut call = Call {
        stored_id: Some(made.id),
        purpose: made.purpose,
        // A name that comes from the prompt changes with it.
        agent: made.agent.clone().filter(|name| *name != wire::agent_name(&made.request)),
        start: nanos(trace, made.at_ms),
        end: nanos(trace, made.at_ms.zip(made.exchange.latency_ms).map(|(at, took)| at.saturating_add(took))),
        provider: named(&model.provider),
        model: named(&model.name),
        protocol: named(&model.name).map(|_| model.protocol),
        system: prompt.system.map(|system| pool.share(&system)),
        tools: (!prompt.tools.is_empty()).then(|| pool.share(&prompt.tools)),
        params: (!prompt.params.is_empty()).then(|| pool.share(&prompt.params)),
        output: has_reply(made).then_some(said),
        reply,
        error: failure.map(|failure| failure.message.clone()),
        status: failure.and(made.exchange.response.as_ref()).map(|response| response.status),
        ..Call::default()
    };
    prompt
        .messages
        .into_iter()
        .for_each(|said| pool.extend(&mut call.thread, &Message { native: None, ..said }));
    call
}

/// Adds the stored runs that spans reported. The builder finds the others in the requests again.
fn add_tool_runs(stored: &Trace, events: &mut Vec<ToolEvent>) {
    let runs = stored.steps.iter().filter_map(Step::tool).filter(|run| run.origin == ToolOrigin::Observed);
    let late = std::mem::take(events);
    let reported = runs.filter(|run| run.round.is_none() || run.at_ms.is_some() || run.latency_ms.is_some());
    events.extend(reported.map(|run| ToolEvent {
        call: run.call.clone(),
        result: Some(run.result.clone()).filter(|result| !result.is_empty()),
        is_error: run.is_error,
        start: nanos(stored, run.at_ms),
        end: nanos(stored, run.ended_ms()),
        agent: run.agent.clone(),
        stands_alone: false,
    }));
    let is_same = |held: &ToolEvent, late: &ToolEvent| {
        held.call.name == late.call.name
            && held.call.id == late.call.id
            && held.start.zip(late.start).is_none_or(|(held, late)| held.abs_diff(late) <= TIME_ERROR)
    };
    let new: Vec<_> =
        late.into_iter().filter(|late| !events.iter().any(|held| is_same(held, late))).collect();
    events.extend(new);
    events.sort_by_key(|event| event.start);
}

/// What only the spans showed to be amiss stays so. The builder looks again for what was just absent.
fn keep_doubts(stored: &Trace, run: &mut Run) {
    let notes = stored.steps.iter().filter_map(|step| match step {
        Step::Note(note) => Some(note),
        _ => None,
    });
    let lasting: Vec<Note> = notes.filter(|note| !build::is_found_again(note)).cloned().collect();
    run.gaps.extend(stored.header.gaps.iter().filter(|gap| match gap {
        Gap::Totals | Gap::SystemPrompt => true,
        Gap::Inputs | Gap::Replies => !lasting.is_empty(),
        _ => false,
    }));
    run.doubts.retain(|(_, place)| lasting.iter().all(|note| note.text != *place));
    run.notes.extend(lasting);
}
