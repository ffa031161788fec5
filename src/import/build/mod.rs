//! Makes a trace of a run, whatever format it was read from.

mod rounds;

mod results;
mod turns;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use self::results::{Placed, Results};
use self::rounds::Dialogs;
use self::turns::Turns;
use super::call::{Call, Place, Run, unshared};
use super::values::NANOS_PER_MS;
use crate::chat::{Digest, Message, Role};
use crate::trace::{Gap, Header, ModelCall, Outcome, Source, Step, StepId, Trace};

/// The trace is not yet masked.
pub(super) fn trace(mut run: Run) -> Trace {
    let began = run.calls.iter().filter_map(|call| call.start.or(call.end)).min();
    let mut gaps = BTreeSet::from_iter(run.gaps);
    let (calls, rounds) = rounds_of(run.calls, run.identity, began, &mut gaps);
    let mut heard = news(&calls);
    let last_words = run.ending.iter().rfind(|message| message.role == Role::User).map(Message::text);
    heard.push(run.ending);
    let tools = Results::pair(&calls, &heard, &run.tools).place(&rounds, began, gaps.contains(&Gap::Content));

    let nested = nested_rounds(&tools, rounds.len());
    let mut tools = tools.into_iter().peekable();
    let (mut steps, mut turns) = (Vec::new(), Turns::default());
    for (index, (call, round)) in calls.iter().zip(rounds).enumerate() {
        while let Some(tool) = tools.next_if(|tool| tool.before <= index) {
            steps.push(Step::Tool(Arc::new(tool.run)));
        }
        let round = Arc::new(round);
        let is_sub_agent = call.place == Place::SubAgent || call.place == Place::Unknown && nested[index];
        if call.purpose.is_round() && !is_sub_agent {
            if let Some(question) = turns.question(call, &heard[index]) {
                turns.open(question, &mut steps);
            }
            turns.add(&round);
        }
        steps.push(Step::Model(round));
    }
    steps.extend(tools.map(|tool| Step::Tool(Arc::new(tool.run))));
    if let Some(question) = last_words {
        turns.open(question, &mut steps);
    }
    let outcome = turns.close(&mut steps);
    steps.extend(run.notes.drain(..).map(Step::Note));
    let header = Header {
        id: run.identity.short(),
        source: Source::Import(run.format.into()),
        started_ms: began.map(|nanos| nanos / NANOS_PER_MS),
        conversation: run.conversation,
        gaps: gaps.into_iter().collect(),
        ..Header::default()
    };
    Trace { header, steps, outcome: Some(run.error.map_or(outcome, Outcome::error)) }
}

/// A failed call that was sent again becomes an attempt of the one that followed it. No SDK retries a
/// rejection, so the program saw that one, and it stays a round.
fn rounds_of(
    all: Vec<Call>,
    run: Digest,
    began: Option<i64>,
    gaps: &mut BTreeSet<Gap>,
) -> (Vec<Call>, Vec<ModelCall>) {
    let (mut calls, mut rounds) = (Vec::<Call>::new(), Vec::<ModelCall>::new());
    let (mut dialogs, mut ids) = (Dialogs::default(), HashSet::new());
    for mut call in all {
        let mut seed = run.then(Digest::of(&call.key));
        while !ids.insert(seed.0 as StepId) {
            seed = seed.then(Digest(ids.len() as u128));
        }
        let is_rebuilt = call.wire.is_none();
        let mut round = dialogs.round(seed.0 as StepId, &mut call, began);
        let was_in_vain = |last: &mut ModelCall| {
            let status = last.exchange.response.as_ref().map(|response| response.status);
            let was_rejected = matches!(status, Some(400..=404));
            last.exchange.received().is_none() && !was_rejected && last.request == round.request
        };
        if let Some(failed) = rounds.pop_if(was_in_vain) {
            calls.pop();
            round.exchange.attempts = failed.exchange.into_attempts();
        }
        let reply = round.reply().filter(|_| call.purpose.is_round());
        let lacks = [
            (Gap::WireForm, is_rebuilt),
            (
                Gap::ToolSchemas,
                is_rebuilt
                    && call.tools.is_none()
                    && reply.is_some_and(|reply| reply.message.tool_calls().next().is_some()),
            ),
            (Gap::Usage, reply.is_some_and(|reply| reply.usage.is_none())),
            (
                Gap::Content,
                reply.is_some() && (call.output.is_none() || call.thread.is_empty() && call.system.is_none()),
            ),
        ];
        gaps.extend(lacks.into_iter().filter_map(|(gap, applies)| applies.then_some(gap)));
        calls.push(call);
        rounds.push(round);
    }
    (calls, rounds)
}

/// The messages that each call adds to the longest history that an earlier one sent.
fn news(calls: &[Call]) -> Vec<Vec<Message>> {
    let mut sent = HashSet::new();
    let added = |call: &Call| {
        let (_, added) =
            call.thread.since(|start| start.len() < call.thread.len() && sent.contains(&start.digest()));
        sent.insert(call.thread.digest());
        added.into_iter().map(unshared).collect()
    };
    calls.iter().map(added).collect()
}

/// A round that comes between a tool call and its result is the tool's own: a sub-agent's.
fn nested_rounds(tools: &[Placed], rounds: usize) -> Vec<bool> {
    let mut resumes = vec![0; rounds + 1];
    for tool in tools {
        resumes[tool.asked_by + 1] = tool.before.max(resumes[tool.asked_by + 1]);
    }
    let mut until = 0;
    let is_nested = |(index, resume): (usize, usize)| {
        until = resume.max(until);
        index < until
    };
    resumes.into_iter().enumerate().map(is_nested).collect()
}
