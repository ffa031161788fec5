//! What happened in some traces, in the terms of a case.

use std::collections::{HashMap, HashSet};

use crate::chat::{Digest, Message, Request, Role, ToolCall, ToolResult};
use crate::experiment::{ExperimentError, resend};
use crate::trace::{
    Ending, ModelCall, Purpose, Source, Step, ToolOrigin, Trace, call_identity, pairs_in, user_words,
};
use crate::wire::{self, Prompt};

pub(super) struct CaseSource {
    /// The request that shows the agent's prompt, tools and parameters.
    pub request: Request,
    pub prompt: Prompt,
    pub history: Vec<Message>,
    pub turns: Vec<Message>,
    pub one_round: bool,
    pub calls: Vec<Called>,
    /// The rounds that the case covers, each with all of its history.
    pub rounds: Vec<ModelCall>,
    pub ending: Option<Ending>,
    pub answer: String,
}

pub(super) struct Called {
    pub call: ToolCall,
    pub result: Option<ToolResult>,
}

fn is_turn(message: &Message) -> bool {
    user_words(message).is_some()
}

/// After a tool's result, a picture alone is more likely the tool's than the user's.
fn last_turn(messages: &[Message]) -> Option<usize> {
    let is_picture = |at: usize| {
        messages[at].role == Role::User
            && messages[at].has_attachments()
            && at.checked_sub(1).is_none_or(|before| messages[before].role != Role::Tool)
    };
    (0..messages.len()).rfind(|&at| is_turn(&messages[at]) || is_picture(at))
}

/// Turns that came before the agent's first tool are in its history, and the case asks them itself.
fn leave_out_turns(history: &mut Vec<Message>, turns: &[Message], under_way: &Message) {
    let earlier = turns.iter().rposition(|turn| turn.text() == under_way.text()).unwrap_or(0);
    for turn in turns[..earlier].iter().rev() {
        let place = history.iter().rposition(|said| said.role == Role::User && said.text() == turn.text());
        history.truncate(place.unwrap_or(history.len()));
    }
}

fn whole(trace: &Trace, round: &ModelCall) -> Result<ModelCall, String> {
    Ok(ModelCall { request: resend::whole_request(trace, round)?, ..round.clone() })
}

/// The calls that a conversation holds, each with the result that the model was shown.
fn calls_in(messages: &[Message]) -> Vec<Called> {
    let pairs = pairs_in(messages).into_iter();
    pairs.filter_map(|(call, result)| Some(Called { call: call?.clone(), result: result.cloned() })).collect()
}

impl CaseSource {
    /// The first message that the agent was sent beside the user's turns. A case has no place for it.
    pub fn lost_words(&self) -> Option<String> {
        let agent = &self.rounds.iter().find(|round| round.request == self.request)?.agent;
        let last = self.rounds.iter().rfind(|round| round.agent == *agent)?;
        let kept: HashSet<String> = self.history.iter().chain(&self.turns).map(Message::text).collect();
        let sent = wire::decode_request(&last.request).messages;
        let said = sent.iter().filter(|said| said.role == Role::System || is_turn(said));
        said.map(Message::text).find(|text| !kept.contains(text))
    }

    /// The history that round `number` saw, and what the model did next.
    pub fn of_round(trace: &Trace, number: usize) -> Result<Self, ExperimentError> {
        let round = whole(trace, trace.round(number)?)?;
        let mut prompt = wire::decode_request(&round.request);
        let mut history = std::mem::take(&mut prompt.messages);
        let turns = history.pop_if(|last| is_turn(last));
        let calls = trace.calls_by_round().swap_remove(number).into_iter();
        Ok(Self {
            request: round.request.clone(),
            prompt,
            history,
            turns: Vec::from_iter(turns),
            one_round: true,
            calls: calls.map(|call| Called { call: call.call.clone(), result: None }).collect(),
            ending: None,
            answer: round.reply().map(|reply| reply.message.text()).unwrap_or_default(),
            rounds: vec![round],
        })
    }

    /// `traces` are one conversation's, oldest first.
    pub fn of_traces(traces: &[Trace]) -> Result<Self, ExperimentError> {
        let by_trace = traces.iter().map(|trace| trace.rounds().map(|round| whole(trace, round)).collect());
        let by_trace: Vec<Vec<ModelCall>> = by_trace.collect::<Result<_, String>>()?;
        let is_fork = traces.iter().all(|trace| trace.header.source == Source::Fork);
        let own: Vec<&ModelCall> =
            by_trace.iter().flatten().filter(|round| round.purpose == Purpose::Agent).collect();
        // A fork's last request holds its changes. Otherwise, side calls are told by their lack of tools,
        // or by their agent.
        let answering = || {
            let agent = wire::turns(&traces.last()?.steps).last_agent;
            own.iter().find(|round| round.agent == agent)
        };
        let main = (own.last().filter(|_| is_fork))
            .or_else(|| own.iter().find(|round| round.has_tools()))
            .or_else(answering)
            .or(own.first());
        let main = *main
            .ok_or_else(|| "there is no round of an agent in this trace to make a case from".to_owned())?;
        let is_main = |round: &&ModelCall| {
            round.purpose == Purpose::Agent
                && round.has_tools() == main.has_tools()
                && (is_fork || main.has_tools() || round.agent == main.agent)
        };

        let mut prompt = wire::decode_request(&main.request);
        let seen_by_main = std::mem::take(&mut prompt.messages);
        let first = own.iter().copied().find(is_main).unwrap_or(main);
        let mut history = wire::decode_request(&first.request).messages;
        let start = last_turn(&history);
        let start = start.ok_or_else(|| {
            "this trace holds no message from the user; make a one-round case with --round".to_owned()
        })?;
        let under_way = history.split_off(start);

        let (mut turns, mut last_opening) = (Vec::new(), None);
        for (trace, rounds) in traces.iter().zip(&by_trace) {
            let opening = |round: &ModelCall| wire::input(&round.request).latest_question();
            let is_same_turn =
                last_opening.is_some() && rounds.iter().find(is_main).and_then(opening) == last_opening;
            turns.extend(turns_of(trace).into_iter().skip(is_same_turn.into()));
            last_opening = rounds.iter().rfind(is_main).and_then(opening).or(last_opening);
        }
        if turns.is_empty() {
            turns.push(under_way[0].clone());
        }
        // A source may name as the turn a message that another follows, as with a command and its text.
        let is_among =
            |messages: &[Message], one: &Message| messages.iter().any(|said| said.text() == one.text());
        if is_turn(&under_way[0]) && !is_among(&turns, &under_way[0]) && is_among(&history, &turns[0]) {
            let place = turns.iter().take_while(|turn| is_among(&history, turn)).count();
            turns[place - 1] = under_way[0].clone();
        }
        let rounds_before = own.iter().take_while(|round| !is_main(round)).count();
        leave_out_turns(&mut history, &turns[..turns.len().min(rounds_before + 1)], &under_way[0]);
        let start = history.len();
        // A picture alone opens no turn of a trace, which then gives the words of the turn before.
        if !is_turn(&under_way[0]) && is_turn(&turns[0]) {
            let is_earlier = history.iter().any(|message| message.text() == turns[0].text());
            turns.splice(..usize::from(is_earlier), [under_way[0].clone()]);
        }
        let is_edited =
            |turn: &Message| !seen_by_main.iter().any(|message| message.text().contains(&turn.text()));
        if is_fork && seen_by_main.get(start).is_some_and(is_turn) {
            history = seen_by_main[..start].to_vec();
            if turns.iter().any(is_edited) {
                turns = seen_by_main[start..].iter().filter(|message| is_turn(message)).cloned().collect();
            }
        }

        let last_requests = by_trace.iter().filter_map(|rounds| rounds.iter().rfind(is_main));
        let shown = last_requests.flat_map(|round| calls_in(&wire::decode_request(&round.request).messages));
        let mut calls = calls_in(&under_way);
        calls.extend(made_calls(traces, shown.collect(), is_fork));
        let outcome = traces.last().and_then(|trace| trace.outcome.as_ref());
        Ok(Self {
            request: main.request.clone(),
            prompt,
            history,
            turns,
            one_round: false,
            calls,
            ending: outcome.map(|outcome| outcome.ending),
            answer: outcome.map(|outcome| outcome.output.clone()).unwrap_or_default(),
            rounds: by_trace.into_iter().flatten().collect(),
        })
    }
}

/// What the user said: as the trace has it, or else as its requests show it.
fn turns_of(trace: &Trace) -> Vec<Message> {
    let said = |steps: &[Step]| {
        let mut turns = wire::turn_messages(steps);
        turns.retain(|turn| is_turn(turn) || turn.has_attachments());
        turns
    };
    let recorded = said(&trace.steps);
    if !recorded.is_empty() {
        return recorded;
    }
    let mut steps = trace.steps.clone();
    wire::turns(&trace.steps).insert_into(&mut steps);
    said(&steps)
}

/// `shown` has the results that only a later request holds, and in a fork those that were edited.
/// A call that the harness turned down is left out: it would be turned down again.
fn made_calls(traces: &[Trace], shown: Vec<Called>, prefers_shown: bool) -> Vec<Called> {
    let key = |call: &ToolCall| Digest::of(&call.id).then(call_identity(call));
    let shown: HashMap<Digest, ToolResult> =
        shown.into_iter().filter_map(|called| Some((key(&called.call), called.result?))).collect();
    let calls = traces
        .iter()
        .flat_map(Trace::calls)
        .filter(|call| call.run.is_none_or(|run| run.origin != ToolOrigin::Harness));
    let called = calls.map(|call| {
        let ran = call.run.filter(|run| run.origin != ToolOrigin::Failed);
        let ran = ran.map(|run| call.call.result(&run.result, run.is_error));
        let result = match (ran, shown.get(&key(call.call))) {
            (Some(ran), Some(shown)) if prefers_shown && !shown.content.starts_with(&ran.content) => {
                Some(shown.clone())
            }
            (ran, shown) => ran.or_else(|| shown.cloned()),
        };
        Called { call: call.call.clone(), result }
    });
    called.collect()
}
