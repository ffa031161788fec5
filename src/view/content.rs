//! A trace as the page reads it. Each request holds only what it adds to an earlier one.

use serde::Serialize;

use super::filters::{Filter, filters};
use super::heading::{Heading, tone};
use super::messages::{Messages, PartView, Prompts, Sent, gist};
use super::timeline::{Bar, Timeline};
use crate::chat::{Addition, Part, Prices, Role, SentHistories};
use crate::experiment::{Alignment, ForkRefusal, fork_refusals};
use crate::report::text::{self, duration};
use crate::report::trace_calls::{self, FirstCalls};
use crate::report::trace_news::{Fate, Novelty, Requests, decoded};
use crate::report::{diff_verdict, trace_gap, trace_labels};
use crate::trace::{AgentName, AgentUse, Call, ModelCall, Summary, Trace, TraceView};

#[derive(Serialize)]
pub struct Content<'a> {
    #[serde(flatten)]
    view: TraceView<'a>,
    heading: Heading,
    filters: Vec<Filter>,
    /// Its gaps, in words.
    lacks: Vec<&'static str>,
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
    /// Why the reply ended, where that is worth a warning.
    stop: Option<&'static str>,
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
    /// The places of the new messages that hold only what that exchange's tools returned.
    returned: Vec<usize>,
    /// The reply's images and provider-specific blocks.
    attachments: Vec<PartView>,
    calls: Vec<CallDetail<'a>>,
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
}

impl Diff {
    pub fn of(a: &Trace, b: &Trace) -> Self {
        let alignment = Alignment::of(a, b);
        Self { verdict: diff_verdict(&alignment), alignment }
    }
}

impl<'a> Content<'a> {
    pub fn of(trace: &'a Trace, prompts: &mut Prompts) -> Self {
        let mut builder = ContentBuilder {
            agents: AgentUse::of_several(&trace.steps, &Prices::default()),
            prompts,
            messages: Messages::default(),
            sent: SentHistories::default(),
            requests: Requests::default(),
            made: FirstCalls::default(),
            calls: Vec::new(),
            timeline: Timeline::default(),
        };
        let mut calls = trace.calls_by_round().into_iter();
        let first_calls = builder.details(None, &calls.next().unwrap_or_default());
        let exchanges = trace.exchanges().map(|round| {
            let calls = if round.purpose.is_round() { calls.next() } else { None };
            builder.exchange(round, calls.unwrap_or_default())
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
            lanes: lanes.collect(),
            axis: (length_ms, duration(length_ms)),
            heading: Heading::of(&Summary::of(trace)),
            filters: filters(trace),
            view: TraceView::of(trace),
            lacks: trace.header.gaps.iter().copied().map(trace_gap).collect(),
            messages: builder.messages.all,
        }
    }
}

/// What one trace has sent so far.
struct ContentBuilder<'a, 'p> {
    agents: Vec<AgentUse>,
    prompts: &'p mut Prompts,
    messages: Messages,
    sent: SentHistories,
    requests: Requests<'a>,
    made: FirstCalls<'a>,
    /// Those of each exchange so far.
    calls: Vec<Vec<Call<'a>>>,
    timeline: Timeline,
}

impl<'a> ContentBuilder<'a, '_> {
    fn exchange(&mut self, round: &'a ModelCall, calls: Vec<Call<'a>>) -> ExchangeView<'a> {
        let (request, protocol) = (&round.request, round.request.model().protocol);
        let Addition { resent, first_sent, items } = self.sent.add(&request.history);
        let received = round.exchange.received().into_iter().flat_map(|reply| &reply.message.parts);
        let attachments =
            received.filter(|part| matches!(part, Part::Image(_) | Part::Pdf { .. } | Part::Other(_)));
        let attempts = round.exchange.attempts.iter();
        let attempts = attempts
            .map(|attempt| format!("After {}: {}", duration(attempt.latency_ms), attempt.failure.message));
        let base = first_sent.map(|first| first.history);
        let adds_reply = items.iter().any(|item| self.requests.role(protocol, item) == Role::Assistant);
        let mut news = self.requests.add(round);
        news.items.retain(|item| item.fate != Fate::Echo);
        let view = ExchangeView {
            is_round: round.purpose.is_round(),
            lane: self.agents.iter().position(|agent| Some(&agent.name) == round.agent.as_ref()),
            figures: trace_labels::figures(round, None),
            cost: round.priced(&Prices::default()).1.map(|cost| cost.to_string()),
            stop: trace_labels::unusual_stop(round),
            attempts: attempts.collect(),
            bars: self.timeline.add(round, &calls, base.filter(|_| adds_reply)),
            setup: self.prompts.setup(request),
            base,
            kept: resent.len(),
            added: self.messages.add(protocol, &items, &mut self.requests, self.prompts),
            follows: news.follows,
            returned: news.follows.map_or_else(Vec::new, |at| returned(round, &news.items, &self.calls[at])),
            news: news.items,
            attachments: attachments.cloned().map(PartView::from).collect(),
            calls: self.details(round.agent.as_deref(), &calls),
        };
        self.calls.push(calls);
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
