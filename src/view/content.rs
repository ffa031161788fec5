//! A trace as the page reads it. Each request holds only what it adds to an earlier one.

use std::collections::HashMap;

use serde::Serialize;

use super::heading::Heading;
use super::timeline::{Bar, Timeline};
use crate::chat::{Addition, Digest, History, Json, Message, Part, Prices, Request, Role, SentHistories};
use crate::experiment::fork_refusals;
use crate::report::text::duration;
use crate::report::{trace_gap, trace_labels};
use crate::trace::{Call, ModelCall, Summary, Trace, TraceView};
use crate::wire;

#[derive(Serialize)]
pub struct Content<'a> {
    #[serde(flatten)]
    view: TraceView<'a>,
    heading: Heading,
    /// Its gaps, in words.
    lacks: Vec<&'static str>,
    /// Every distinct message that was sent.
    messages: Vec<Sent>,
    /// One for each call to a provider, in order.
    exchanges: Vec<ExchangeView<'a>>,
    /// For each of those, why it cannot be forked.
    fork_refusals: Vec<Option<String>>,
    /// The tool calls that came before any round.
    first_calls: Vec<CallDetail<'a>>,
    /// The length of the time axis, and the same in words.
    axis: (u64, String),
}

/// The settings and system messages that many traces repeat, each once.
#[derive(Default, Serialize)]
pub struct Prompts {
    setups: Vec<Settings>,
    systems: Vec<MessageView>,
    #[serde(skip)]
    setup_places: HashMap<Digest, usize>,
    #[serde(skip)]
    system_places: HashMap<Digest, usize>,
}

/// A request less its messages. JSON stays text, since a browser would round its large integers.
#[derive(Serialize)]
struct Settings {
    system: Option<String>,
    tools: Vec<ToolView>,
    params: Option<String>,
    /// Of a call that is no conversation.
    path: Option<String>,
}

#[derive(Serialize)]
struct ToolView {
    name: String,
    description: String,
    parameters: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Sent {
    Own(MessageView),
    /// An index into [`Prompts::systems`].
    Shared(usize),
}

#[derive(Serialize)]
struct MessageView {
    role: Role,
    parts: Vec<PartView>,
}

#[derive(Serialize)]
struct PartView {
    kind: &'static str,
    text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    id: String,
}

#[derive(Serialize)]
struct ExchangeView<'a> {
    is_round: bool,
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
    /// The reply's images and provider-specific blocks.
    attachments: Vec<PartView>,
    calls: Vec<CallDetail<'a>>,
}

#[derive(Serialize)]
struct CallDetail<'a> {
    written: &'a str,
    latency: Option<String>,
}

impl<'a> CallDetail<'a> {
    fn of(call: &Call<'a>) -> Self {
        Self { written: &call.call.arguments, latency: call.run.and_then(|run| run.latency_ms).map(duration) }
    }
}

impl<'a> Content<'a> {
    pub fn of(trace: &'a Trace, prompts: &mut Prompts) -> Self {
        let mut builder = ContentBuilder {
            prompts,
            messages: Vec::new(),
            places: HashMap::new(),
            sent: SentHistories::default(),
            timeline: Timeline::default(),
        };
        let mut calls = trace.calls_by_round().into_iter();
        let first_calls = calls.next().unwrap_or_default().iter().map(CallDetail::of).collect();
        let exchanges = trace.exchanges().map(|round| {
            let calls = if round.purpose.is_round() { calls.next() } else { None };
            builder.exchange(round, &calls.unwrap_or_default())
        });
        let exchanges = exchanges.collect();
        let length_ms = builder.timeline.length_ms();
        Self {
            exchanges,
            fork_refusals: fork_refusals(trace),
            first_calls,
            axis: (length_ms, duration(length_ms)),
            heading: Heading::of(&Summary::of(trace)),
            view: TraceView::of(trace),
            lacks: trace.header.gaps.iter().copied().map(trace_gap).collect(),
            messages: builder.messages,
        }
    }
}

/// What one trace has sent so far.
struct ContentBuilder<'p> {
    prompts: &'p mut Prompts,
    messages: Vec<Sent>,
    places: HashMap<Digest, usize>,
    sent: SentHistories,
    timeline: Timeline,
}

impl ContentBuilder<'_> {
    fn exchange<'a>(&mut self, round: &ModelCall, calls: &[Call<'a>]) -> ExchangeView<'a> {
        let request = &round.request;
        let Addition { resent, first_sent, items } = self.sent.add(&request.history);
        let received = round.exchange.received().into_iter().flat_map(|reply| &reply.message.parts);
        let attachments =
            received.filter(|part| matches!(part, Part::Image(_) | Part::Pdf { .. } | Part::Other(_)));
        let attempts = round.exchange.attempts.iter();
        let attempts = attempts
            .map(|attempt| format!("After {}: {}", duration(attempt.latency_ms), attempt.failure.message));
        let base = first_sent.map(|first| first.history);
        let added: Vec<_> = items.into_iter().map(|item| self.message(request, item)).collect();
        let is_reply =
            |at: &usize| matches!(self.messages[*at], Sent::Own(MessageView { role: Role::Assistant, .. }));
        ExchangeView {
            is_round: round.purpose.is_round(),
            figures: trace_labels::figures(round, None),
            cost: round.priced(&Prices::default()).1.map(|cost| cost.to_string()),
            stop: trace_labels::unusual_stop(round),
            attempts: attempts.collect(),
            bars: self.timeline.add(round, calls, base.filter(|_| added.iter().any(is_reply))),
            setup: self.prompts.setup(request),
            base,
            kept: resent.len(),
            added,
            attachments: attachments.cloned().map(PartView::from).collect(),
            calls: calls.iter().map(CallDetail::of).collect(),
        }
    }

    fn message(&mut self, request: &Request, item: &Json) -> usize {
        place(&mut self.messages, &mut self.places, item.digest(), || {
            let message = MessageView::from(
                wire::decode_items(request.model().protocol, &[item]).pop().unwrap_or_default(),
            );
            let Prompts { systems, system_places, .. } = &mut *self.prompts;
            match message.role {
                Role::System => Sent::Shared(place(systems, system_places, item.digest(), || message)),
                _ => Sent::Own(message),
            }
        })
    }
}

impl Prompts {
    fn setup(&mut self, request: &Request) -> usize {
        place(&mut self.setups, &mut self.setup_places, request.head_digest(), || {
            let (prompt, head) =
                (wire::decode_request(&request.with_history(History::default())), request.head());
            let tools = prompt.tools.into_iter().map(|tool| ToolView {
                name: tool.name,
                description: tool.description,
                parameters: tool.parameters.as_str().into(),
            });
            Settings {
                system: prompt.system,
                tools: tools.collect(),
                params: (!prompt.params.is_empty()).then(|| Json::of(&prompt.params).as_str().into()),
                path: head.history_field.is_none().then(|| format!("{} {}", head.method, head.path)),
            }
        })
    }
}

/// Where `key`'s value is in `values`, which gets it if it is new.
fn place<T>(
    values: &mut Vec<T>,
    places: &mut HashMap<Digest, usize>,
    key: Digest,
    make: impl FnOnce() -> T,
) -> usize {
    *places.entry(key).or_insert_with(|| {
        values.push(make());
        values.len() - 1
    })
}

impl From<Message> for MessageView {
    fn from(message: Message) -> Self {
        let message = match message.with_reasoning_apart() {
            std::borrow::Cow::Owned(apart) => apart,
            std::borrow::Cow::Borrowed(_) => message,
        };
        Self { role: message.role, parts: message.parts.into_iter().map(PartView::from).collect() }
    }
}

impl From<Part> for PartView {
    fn from(part: Part) -> Self {
        let unnamed = |kind, text| Self { kind, text, name: String::new(), id: String::new() };
        match part {
            Part::Text(text) => unnamed("text", text),
            Part::Image(url) => unnamed("image", url),
            Part::Pdf { name, base64 } => unnamed("block", crate::report::text::pdf(&name, &base64)),
            Part::Reasoning(text) => unnamed("reasoning", text),
            Part::Refusal(text) => unnamed("refusal", text),
            Part::Other(json) => unnamed("block", json.as_str().into()),
            Part::ToolCall(call) => Self { kind: "call", text: call.arguments, name: call.name, id: call.id },
            Part::ToolResult(result) => {
                let kind = if result.is_error { "error" } else { "result" };
                Self { kind, text: result.content, name: result.name, id: result.id }
            }
        }
    }
}
