//! Traces in the JSON shapes of `show --json` and `list --json`. Unknown is `null`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    AgentUse, Approval, Call, Ending, Figures, FileChange, Gap, Header, ModelCall, Note, Parent, Purpose,
    Source, Step, Summary, ToolOrigin, ToolRun, Trace,
};
use crate::chat::{Adapted, FailureKind, Message, Part, Prices, Stop, Usage, Usd, spoken};

#[derive(Debug, Serialize)]
pub struct SummaryView<'a> {
    #[serde(flatten)]
    labels: Labels<'a>,
    model: &'a str,
    ending: Option<Ending>,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Debug, Serialize)]
pub struct TraceView<'a> {
    #[serde(flatten)]
    labels: Labels<'a>,
    gaps: &'a [Gap],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<&'a str, Value>,
    ending: Option<Ending>,
    output: Option<Cow<'a, str>>,
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    stderr: &'a str,
    totals: Totals,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    agents: Vec<AgentUse>,
    turns: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls_before_rounds: Vec<CallView<'a>>,
    rounds: Vec<RoundView<'a>>,
    /// Judge, simulated-user and auxiliary calls, which `totals` leaves out.
    other_calls: Vec<RoundView<'a>>,
    notes: Vec<After<&'a Note>>,
    approvals: Vec<After<&'a Approval>>,
    /// What the user's program did to its workspace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    file_changes: Vec<After<ChangedFiles<'a>>>,
}

#[derive(Debug, Serialize)]
struct ChangedFiles<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<&'a str>,
}

impl<'a> ChangedFiles<'a> {
    fn of(changes: &'a [FileChange]) -> Self {
        Self { files: changes.iter().map(|change| change.path.as_str()).collect() }
    }
}

#[derive(Debug, Serialize)]
struct Labels<'a> {
    id: &'a str,
    source: &'static str,
    /// Of the file that it was imported from.
    format: Option<&'a str>,
    started: Option<jiff::Timestamp>,
    suite: Option<&'a str>,
    variant: Option<&'a str>,
    case: Option<&'a str>,
    trial: Option<u32>,
    conversation: Option<&'a str>,
    parent: Option<&'a Parent>,
}

#[derive(Debug, Serialize)]
struct Totals {
    rounds: u64,
    tool_calls: u64,
    usage: Option<Usage>,
    cost_usd: Option<Usd>,
    latency_ms: Option<u64>,
}

#[derive(Debug, Serialize)]
struct Turn<'a> {
    first_round: usize,
    input: Option<&'a str>,
    answer: Option<Cow<'a, str>>,
}

#[derive(Debug, Serialize)]
struct After<T> {
    after_round: usize,
    #[serde(flatten)]
    event: T,
}

#[derive(Debug, Serialize)]
pub struct RoundView<'a> {
    /// From 1; `None` for a call that is not one of the agent's rounds.
    round: Option<usize>,
    purpose: Purpose,
    /// Only in a trace of several agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<&'a str>,
    model: String,
    model_version: Option<&'a str>,
    text: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<&'a str>,
    /// The texts of the rest of what a request with `n` got.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_choices: Vec<String>,
    stop: Option<Stop>,
    usage: Option<Usage>,
    cost_usd: Option<Usd>,
    /// Since the trace began.
    start_ms: Option<u64>,
    end_ms: Option<u64>,
    latency_ms: Option<u64>,
    first_token_ms: Option<u64>,
    error: Option<&'a str>,
    error_kind: Option<FailureKind>,
    /// Whether `text` is only what arrived before the error.
    incomplete: bool,
    /// The tries that failed before the last one.
    attempts: Vec<AttemptView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    adapted: Option<&'a Adapted>,
    tool_calls: Vec<CallView<'a>>,
}

#[derive(Debug, Serialize)]
struct AttemptView<'a> {
    error: &'a str,
    error_kind: FailureKind,
    status: Option<u16>,
    latency_ms: u64,
}

#[derive(Debug, Serialize)]
struct CallView<'a> {
    id: &'a str,
    name: &'a str,
    /// A string where the model wrote something that is not JSON.
    arguments: Value,
    result: Option<&'a str>,
    is_error: Option<bool>,
    start_ms: Option<u64>,
    end_ms: Option<u64>,
    latency_ms: Option<u64>,
    origin: Option<ToolOrigin>,
    #[serde(flatten)]
    changed: ChangedFiles<'a>,
}

impl Trace {
    /// The tool calls of round `n` are at index `n`, and those made before any round at 0.
    pub fn calls_by_round(&self) -> Vec<Vec<Call<'_>>> {
        let mut by_round = vec![Vec::new(); self.rounds().count() + 1];
        for call in self.calls() {
            by_round[call.round].push(call);
        }
        by_round
    }
}

impl<'a> SummaryView<'a> {
    pub fn of(summary: &'a Summary) -> Self {
        let Summary { header, ending, model, rounds, tool_calls, latency_ms } = summary;
        let totals = Totals {
            rounds: rounds.calls,
            tool_calls: *tool_calls,
            usage: rounds.usage,
            cost_usd: rounds.cost,
            latency_ms: *latency_ms,
        };
        Self { labels: Labels::of(header), model, ending: *ending, totals }
    }
}

impl<'a> TraceView<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let Figures { rounds, tool_calls, latency_ms, agents, .. } =
            Figures::of(&trace.steps, &Prices::default());
        let (outcome, calls) = (trace.outcome.as_ref(), trace.calls_by_round());
        let mut view = Self {
            labels: Labels::of(&trace.header),
            gaps: &trace.header.gaps,
            attributes: trace
                .header
                .attributes
                .iter()
                .map(|(name, value)| (name.as_str(), value.value()))
                .collect(),
            ending: outcome.map(|outcome| outcome.ending),
            output: outcome.map(|outcome| outcome.answer()),
            error: outcome.and_then(|outcome| outcome.error.as_deref()),
            stderr: outcome.map_or("", |outcome| &outcome.stderr),
            totals: Totals {
                rounds: rounds.calls,
                tool_calls,
                usage: rounds.usage,
                cost_usd: rounds.cost,
                latency_ms,
            },
            agents,
            turns: Vec::new(),
            tool_calls_before_rounds: calls[0].iter().map(CallView::of).collect(),
            rounds: Vec::new(),
            other_calls: Vec::new(),
            notes: Vec::new(),
            approvals: Vec::new(),
            file_changes: Vec::new(),
        };
        for step in &trace.steps {
            view.add(step, &calls);
        }
        if trace.has_several_agents() {
            view.rounds
                .iter_mut()
                .zip(trace.rounds())
                .for_each(|(shown, round)| shown.agent = round.agent.as_deref());
        }
        view
    }

    fn add(&mut self, step: &'a Step, calls: &[Vec<Call<'a>>]) {
        let after_round = self.rounds.len();
        let next = after_round + 1;
        match step {
            Step::Model(round) if round.purpose.is_round() => {
                self.rounds.push(RoundView::of(round, Some(next), &calls[next]));
            }
            Step::Model(round) => self.other_calls.push(RoundView::of(round, None, &[])),
            Step::Turn(input) => {
                self.turns.push(Turn { first_round: next, input: Some(input), answer: None })
            }
            Step::Answer(answer) => match self.turns.last_mut() {
                Some(turn) => turn.answer = Some(spoken(answer)),
                None => self.turns.push(Turn { first_round: 1, input: None, answer: Some(spoken(answer)) }),
            },
            Step::Note(event) => self.notes.push(After { after_round, event }),
            Step::Approval(event) => self.approvals.push(After { after_round, event }),
            Step::Files(changes) => {
                self.file_changes.push(After { after_round, event: ChangedFiles::of(changes) })
            }
            Step::ToolStart(_)
            | Step::Tool(_)
            | Step::ToolList(_)
            | Step::Work { .. }
            | Step::Masked(_)
            | Step::Verdict(_) => {}
        }
    }
}

impl<'a> Labels<'a> {
    fn of(header: &'a Header) -> Self {
        let sample = header.sample.as_ref();
        let (source, format) = match &header.source {
            Source::Suite => ("suite", None),
            Source::Judge => ("judge", None),
            Source::Accepted => ("accepted", None),
            Source::Test => ("test", None),
            Source::Verdicts => ("verdicts", None),
            Source::Start => ("start", None),
            Source::Blame => ("blame", None),
            Source::Library => ("library", None),
            Source::Proxy => ("proxy", None),
            Source::Fork => ("fork", None),
            Source::Import(format) => ("import", Some(format.as_str())),
        };
        Self {
            id: &header.id,
            source,
            format,
            started: header.started_ms.and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok()),
            suite: sample.map(|sample| sample.suite.as_str()),
            variant: sample.map(|sample| sample.variant.as_str()),
            case: sample.map(|sample| sample.case.as_str()),
            trial: sample.map(|sample| sample.trial),
            conversation: header.conversation.as_deref(),
            parent: header.parent.as_ref(),
        }
    }
}

impl<'a> RoundView<'a> {
    pub fn of(round: &'a ModelCall, number: Option<usize>, calls: &[Call<'a>]) -> Self {
        let exchange = &round.exchange;
        let (received, failure) = (exchange.received(), exchange.result.as_ref().err());
        let message = received.map(|reply| reply.message.with_reasoning_apart());
        let parts = message.iter().flat_map(|message| &message.parts);
        let reasoning = parts.filter_map(|part| match part {
            Part::Reasoning(text) => Some(text.clone()),
            _ => None,
        });
        let attempts = exchange.attempts.iter().map(|attempt| AttemptView {
            error: &attempt.failure.message,
            error_kind: attempt.failure.kind,
            status: attempt.status,
            latency_ms: attempt.latency_ms,
        });
        Self {
            round: number,
            purpose: round.purpose,
            agent: None,
            model: round.request.model().to_string(),
            model_version: received.and_then(|reply| reply.model.as_deref()),
            text: message.as_ref().map(|message| message.text()),
            reasoning: reasoning.collect(),
            refusal: received.and_then(|reply| reply.message.refusal()),
            other_choices: received
                .iter()
                .flat_map(|reply| &reply.other_choices)
                .map(Message::text)
                .collect(),
            stop: round.reply().map(|reply| reply.stop),
            usage: round.usage(),
            cost_usd: round.priced(&Prices::default()).1,
            start_ms: round.at_ms,
            end_ms: round.ended_ms(),
            latency_ms: exchange.latency_ms,
            first_token_ms: exchange.first_token_ms,
            error: failure.map(|failure| failure.message.as_str()),
            error_kind: failure.map(|failure| failure.kind),
            incomplete: failure.is_some() && received.is_some(),
            attempts: attempts.collect(),
            adapted: exchange.adapted.as_deref(),
            tool_calls: calls.iter().map(CallView::of).collect(),
        }
    }
}

impl<'a> CallView<'a> {
    fn of(&Call { call, run, .. }: &Call<'a>) -> Self {
        Self {
            id: &call.id,
            name: &call.name,
            arguments: call.arguments_value(),
            result: run.map(|run| run.result.as_str()),
            is_error: run.map(|run| run.is_error),
            start_ms: run.and_then(|run| run.at_ms),
            end_ms: run.and_then(ToolRun::ended_ms),
            latency_ms: run.and_then(|run| run.latency_ms),
            origin: run.map(|run| run.origin),
            changed: ChangedFiles::of(run.map_or(&[], |run| &run.changes)),
        }
    }
}
