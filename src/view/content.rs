//! A trace as the page reads it. Each request holds only what it adds to an earlier one.

use serde::Serialize;

use super::events::{Event, Events};
use super::filters::{Filter, filters};
use super::heading::{Heading, tone};
use super::messages::{Messages, PartView, Prompts, Sent, gist, mixed_parts};
use super::timeline::{Bar, Timeline};
use crate::chat::{Addition, History, Part, Prices, Request, Role, SentHistories};
use crate::experiment::{Alignment, ForkRefusal, Pair, fork_refusals};
use crate::report::text::{self, duration};
use crate::report::trace_calls::{self, FirstCalls};
use crate::report::trace_news::{Fate, Novelty, Requests, SettingEdits, decoded};
use crate::report::{diff_verdict, trace_gap, trace_labels};
use crate::trace::{AgentName, AgentUse, Call, Figures, Gap, ModelCall, Summary, Trace, TraceView};

#[derive(Serialize)]
pub struct Content<'a> {
    #[serde(flatten)]
    view: TraceView<'a>,
    heading: Heading,
    filters: Vec<Filter>,
    /// Its gaps, in words.
    lacks: Vec<&'static str>,
    can_diff: bool,
    /// What happened before the first call.
    first_events: Vec<Event>,
    /// Its output, unless that was said last.
    answer: Option<String>,
    /// The calls that its totals leave out, in words.
    counted_apart: Option<String>,
    /// Every distinct message that was sent.
    messages: Vec<Sent>,
    /// One for each call to a provider, in order.
    exchanges: Vec<ExchangeView<'a>>,
    /// For each of those, why it cannot be forked.
    fork_refusals: Vec<Option<ForkRefusal>>,
    /// The tool calls that came before any round.
    first_calls: Vec<CallDetail<'a>>,
    /// One for each agent, where there are several.
    lanes: Vec<Lane>,
    /// The length of the time axis, and the same in words.
    axis: (u64, String),
}

#[derive(Serialize)]
struct Lane {
    name: AgentName,
    /// Its rounds, tool calls, tokens and cost, as `show` words them.
    figures: String,
    tokens: String,
    cost: String,
}

#[derive(Serialize)]
struct ExchangeView<'a> {
    is_round: bool,
    /// An index into [`Content::lanes`].
    lane: Option<usize>,
    /// Its tokens, cost and latency, as `show` words them.
    figures: String,
    cost: Option<String>,
    /// What is worth a warning, each with its label.
    cautions: Vec<(&'static str, String)>,
    /// The status and body of a response that no message stands for.
    response: Option<(u16, String)>,
    /// Each try that failed before the last one.
    attempts: Vec<String>,
    bars: Vec<Bar>,
    /// An index into [`Prompts::setups`].
    setup: usize,
    /// The earlier exchange whose first `kept` messages this one starts with.
    base: Option<usize>,
    kept: usize,
    /// The rest, as indices into [`Content::messages`].
    added: Vec<usize>,
    /// The earlier exchange that it goes on from, and how its messages differ from that one's.
    follows: Option<usize>,
    news: Vec<Novelty>,
    #[serde(skip_serializing_if = "Option::is_none")]
    edits: Option<SettingEdits>,
    /// The places of the new messages that hold only what that exchange's tools returned.
    returned: Vec<usize>,
    /// The parts of a reply that has images or provider-specific blocks.
    parts: Vec<PartView>,
    calls: Vec<CallDetail<'a>>,
    /// What happened between it and the next call.
    events: Vec<Event>,
}

#[derive(Serialize)]
struct CallDetail<'a> {
    written: &'a str,
    gist: String,
    has_failed: bool,
    /// Each with its colour.
    remarks: Vec<(&'static str, String)>,
    /// The round that made the same call first, and that in words.
    repeats: Option<(usize, String)>,
}

/// Two traces, round against round.
#[derive(Serialize)]
pub struct Diff {
    #[serde(flatten)]
    alignment: Alignment,
    verdict: String,
    /// Whether each pair of rounds differs.
    differs: Vec<bool>,
    /// The gaps of each side, in words.
    lacks: [Vec<&'static str>; 2],
}

impl Diff {
    pub fn of(a: &Trace, b: &Trace) -> Self {
        let alignment = Alignment::of(a, b);
        Self {
            verdict: diff_verdict(&alignment),
            differs: alignment.rounds.iter().map(Pair::differs).collect(),
            lacks: [&alignment.a, &alignment.b]
                .map(|side| side.gaps.iter().copied().map(trace_gap).collect()),
            alignment,
        }
    }
}

/// Whether the trace has any round with messages to set side by side.
pub fn can_diff(trace: &Trace) -> bool {
    trace.rounds().next().is_some() && !trace.header.gaps.contains(&Gap::Content)
}

impl<'a> Content<'a> {
    pub fn of(trace: &'a Trace, prompts: &mut Prompts) -> Self {
        let Figures { agents, overhead, .. } = Figures::of(&trace.steps, &Prices::default());
        let mut builder = ContentBuilder {
            agents,
            has_content: !trace.header.gaps.contains(&Gap::Content),
            prompts,
            messages: Messages::default(),
            sent: SentHistories::default(),
            requests: Requests::default(),
            made: FirstCalls::default(),
            earlier: Vec::new(),
            timeline: Timeline::default(),
        };
        let mut calls = trace.calls_by_round().into_iter();
        let first_calls = builder.details(None, &calls.next().unwrap_or_default());
        let Events { around_calls, answer } = Events::of(trace);
        let mut events = around_calls.into_iter();
        let first_events = events.next().unwrap_or_default();
        let exchanges = trace.exchanges().zip(events).map(|(round, events)| {
            let calls = if round.purpose.is_round() { calls.next() } else { None };
            builder.exchange(round, calls.unwrap_or_default(), events)
        });
        let exchanges = exchanges.collect();
        let lanes = builder.agents.iter().map(|agent| Lane {
            name: agent.name.clone(),
            figures: trace_labels::agent_figures(agent),
            tokens: text::tokens(agent.usage),
            cost: text::cost(agent.cost_usd),
        });
        let length_ms = builder.timeline.length_ms();
        Self {
            exchanges,
            fork_refusals: fork_refusals(trace),
            first_calls,
            first_events,
            answer,
            can_diff: can_diff(trace),
            lanes: lanes.collect(),
            axis: (length_ms, duration(length_ms)),
            heading: Heading::of(&Summary::of(trace)),
            filters: filters(trace),
            view: TraceView::of(trace),
            lacks: trace.header.gaps.iter().copied().map(trace_gap).collect(),
            counted_apart: trace_labels::counted_apart(overhead),
            messages: builder.messages.all,
        }
    }
}

/// What one trace has sent so far.
struct ContentBuilder<'a, 'p> {
    agents: Vec<AgentUse>,
    has_content: bool,
    prompts: &'p mut Prompts,
    messages: Messages,
    sent: SentHistories,
    requests: Requests<'a>,
    made: FirstCalls<'a>,
    /// The request and the tool calls of each exchange so far.
    earlier: Vec<(&'a Request, Vec<Call<'a>>)>,
    timeline: Timeline,
}

impl<'a> ContentBuilder<'a, '_> {
    fn exchange(
        &mut self,
        round: &'a ModelCall,
        calls: Vec<Call<'a>>,
        events: Vec<Event>,
    ) -> ExchangeView<'a> {
        let (request, protocol) = (&round.request, round.request.model().protocol);
        let Addition { resent, first_sent, items } = self.sent.add(&request.history);
        let attempts = round.exchange.attempts.iter();
        let attempts = attempts
            .map(|attempt| format!("After {}: {}", duration(attempt.latency_ms), attempt.failure.message));
        let base = first_sent.map(|first| first.history);
        let adds_reply = items.iter().any(|item| self.requests.role(protocol, item) == Role::Assistant);
        let mut news = self.requests.add(round);
        news.items.retain(|item| item.fate != Fate::Echo);
        let followed = news.follows.map(|at| &self.earlier[at]);
        // A system prompt within the history is among the news.
        let edits = followed.filter(|(before, _)| before.head_digest() != request.head_digest()).map(
            |(before, _)| {
                let [before, now] = [before, request].map(|side| side.with_history(History::default()));
                SettingEdits::between(&before, &now)
            },
        );
        let returned = followed.map_or_else(Vec::new, |(_, calls)| returned(round, &news.items, calls));
        let response = trace_labels::unread_response(round);
        let view = ExchangeView {
            is_round: round.purpose.is_round(),
            lane: self.agents.iter().position(|agent| Some(&agent.name) == round.agent.as_ref()),
            figures: trace_labels::figures(round, None),
            cost: round.priced(&Prices::default()).1.map(|cost| cost.to_string()),
            cautions: cautions(round, self.has_content),
            response: response.map(|response| (response.status, trace_labels::body(&response.body))),
            attempts: attempts.collect(),
            bars: self.timeline.add(round, &calls, base.filter(|_| adds_reply)),
            setup: self.prompts.setup(request),
            base,
            kept: resent.len(),
            added: self.messages.add(protocol, &items, &mut self.requests, self.prompts),
            follows: news.follows,
            returned,
            edits,
            news: news.items,
            parts: round.exchange.received().map_or_else(Vec::new, |reply| mixed_parts(&reply.message)),
            calls: self.details(round.agent.as_deref(), &calls),
            events,
        };
        self.earlier.push((request, calls));
        view
    }

    fn details(&mut self, agent: Option<&'a str>, calls: &[Call<'a>]) -> Vec<CallDetail<'a>> {
        let detail = |call: &Call<'a>| {
            let remarks = call.run.into_iter().flat_map(trace_calls::remarks);
            CallDetail {
                written: &call.call.arguments,
                gist: gist(call.call),
                has_failed: call.run.is_some_and(trace_calls::has_failed),
                remarks: remarks.map(|(style, remark)| (tone(style), remark)).collect(),
                repeats: self.made.add(agent, call).map(|first| (first, trace_calls::repeats(first))),
            }
        };
        calls.iter().map(detail).collect()
    }
}

fn cautions(call: &ModelCall, has_content: bool) -> Vec<(&'static str, String)> {
    let adapted = call.exchange.adapted.as_deref().map(|adapted| {
        adapted.losses.iter().fold(trace_labels::adapted(adapted), |all, loss| all + "\n" + loss)
    });
    let all = [
        ("lacks", (!has_content).then(|| "its messages and its reply".to_owned())),
        ("stopped", trace_labels::unusual_stop(call).map(str::to_owned)),
        ("usage", call.streams_without_usage().then(|| trace_labels::NO_USAGE.join(": "))),
        ("request", adapted.or_else(|| trace_labels::undecoded(call))),
    ];
    all.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// The places of the new messages that hold nothing but results of `calls`, word for word.
fn returned(round: &ModelCall, news: &[Novelty], calls: &[Call<'_>]) -> Vec<usize> {
    let places = news.iter().filter(|item| item.fate == Fate::New).map(|item| item.at);
    let Some(first) = places.clone().next().filter(|_| !calls.is_empty()) else { return Vec::new() };
    let (_, items) = round.request.history.since(|start| start.len() <= first);
    let is_returned = |part: &Part| {
        let Part::ToolResult(result) = part else { return false };
        calls.iter().any(|call| call.run.is_some_and(|run| run.result == result.content))
    };
    let holds_results = |at: &usize| {
        let message = decoded(round.request.model().protocol, items[at - first]);
        !message.parts.is_empty() && message.parts.iter().all(is_returned)
    };
    places.filter(holds_results).collect()
}
