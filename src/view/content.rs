//! A trace as the page reads it. Each request holds only what it adds to an earlier one.

use std::collections::HashMap;

use serde::Serialize;

use crate::chat::{Addition, Digest, History, Json, Message, Part, Request, Role, SentHistories};
use crate::report::trace_gap;
use crate::trace::{Call, ModelCall, Trace, TraceView};
use crate::wire;

#[derive(Serialize)]
pub struct Content<'a> {
    #[serde(flatten)]
    view: TraceView<'a>,
    /// Its gaps, in words.
    lacks: Vec<&'static str>,
    /// Every distinct message that was sent.
    messages: Vec<Sent>,
    /// One for each call to a provider, in order.
    exchanges: Vec<Exchange<'a>>,
}

/// The settings and system messages that many traces repeat, each once.
#[derive(Default, Serialize)]
pub struct Prompts {
    setups: Vec<Setup>,
    systems: Vec<Said>,
    #[serde(skip)]
    setup_places: HashMap<Digest, usize>,
    #[serde(skip)]
    system_places: HashMap<Digest, usize>,
}

/// A request less its messages. JSON stays text, since a browser would round its large integers.
#[derive(Serialize)]
struct Setup {
    system: Option<String>,
    tools: Vec<Tool>,
    params: Option<String>,
    /// Of a call that is no conversation.
    path: Option<String>,
}

#[derive(Serialize)]
struct Tool {
    name: String,
    description: String,
    parameters: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Sent {
    Own(Said),
    /// An index into [`Prompts::systems`].
    Shared(usize),
}

#[derive(Serialize)]
struct Said {
    role: Role,
    parts: Vec<Piece>,
}

#[derive(Serialize)]
struct Piece {
    kind: &'static str,
    text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    id: String,
}

#[derive(Serialize)]
struct Exchange<'a> {
    is_round: bool,
    at_ms: Option<u64>,
    /// An index into [`Prompts::setups`].
    setup: usize,
    /// The earlier exchange whose first `kept` messages this one starts with.
    base: Option<usize>,
    kept: usize,
    /// The rest, as indices into [`Content::messages`].
    added: Vec<usize>,
    /// The reply's images and provider-specific blocks.
    attachments: Vec<Piece>,
    calls: Vec<CallDetail<'a>>,
}

#[derive(Serialize)]
struct CallDetail<'a> {
    written: &'a str,
    at_ms: Option<u64>,
}

impl<'a> Content<'a> {
    pub fn of(trace: &'a Trace, prompts: &mut Prompts) -> Self {
        let mut sending =
            Sending { prompts, messages: Vec::new(), places: HashMap::new(), sent: SentHistories::default() };
        let mut calls = trace.calls_by_round().into_iter().skip(1);
        let exchanges = trace.exchanges().map(|round| {
            let calls = if round.purpose.is_round() { calls.next() } else { None };
            sending.exchange(round, &calls.unwrap_or_default())
        });
        Self {
            exchanges: exchanges.collect(),
            view: TraceView::of(trace),
            lacks: trace.header.gaps.iter().copied().map(trace_gap).collect(),
            messages: sending.messages,
        }
    }
}

/// What one trace has sent so far.
struct Sending<'p> {
    prompts: &'p mut Prompts,
    messages: Vec<Sent>,
    places: HashMap<Digest, usize>,
    sent: SentHistories,
}

impl Sending<'_> {
    fn exchange<'a>(&mut self, round: &ModelCall, calls: &[Call<'a>]) -> Exchange<'a> {
        let request = &round.request;
        let Addition { resent, first_sent, items } = self.sent.add(&request.history);
        let received = round.exchange.received().into_iter().flat_map(|reply| &reply.message.parts);
        let attachments = received.filter(|part| matches!(part, Part::Image(_) | Part::Other(_)));
        let detail = |call: &Call<'a>| CallDetail {
            written: &call.call.arguments,
            at_ms: call.run.and_then(|run| run.at_ms),
        };
        Exchange {
            is_round: round.purpose.is_round(),
            at_ms: round.at_ms,
            setup: self.prompts.setup(request),
            base: first_sent.map(|first| first.history),
            kept: resent.len(),
            added: items.into_iter().map(|item| self.message(request, item)).collect(),
            attachments: attachments.cloned().map(Piece::from).collect(),
            calls: calls.iter().map(detail).collect(),
        }
    }

    fn message(&mut self, request: &Request, item: &Json) -> usize {
        place(&mut self.messages, &mut self.places, item.digest(), || {
            let said =
                Said::from(wire::decode_items(request.model().protocol, &[item]).pop().unwrap_or_default());
            let Prompts { systems, system_places, .. } = &mut *self.prompts;
            match said.role {
                Role::System => Sent::Shared(place(systems, system_places, item.digest(), || said)),
                _ => Sent::Own(said),
            }
        })
    }
}

impl Prompts {
    fn setup(&mut self, request: &Request) -> usize {
        place(&mut self.setups, &mut self.setup_places, request.head_digest(), || {
            let (prompt, head) =
                (wire::decode_request(&request.with_history(History::default())), request.head());
            let tools = prompt.tools.into_iter().map(|tool| Tool {
                name: tool.name,
                description: tool.description,
                parameters: tool.parameters.as_str().into(),
            });
            Setup {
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

impl From<Message> for Said {
    fn from(message: Message) -> Self {
        Self { role: message.role, parts: message.parts.into_iter().map(Piece::from).collect() }
    }
}

impl From<Part> for Piece {
    fn from(part: Part) -> Self {
        let unnamed = |kind, text| Self { kind, text, name: String::new(), id: String::new() };
        match part {
            Part::Text(text) => unnamed("text", text),
            Part::Image(url) => unnamed("image", url),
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
