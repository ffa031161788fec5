//! The messages and settings that a trace sent, each once, as the page reads them.

use std::collections::HashMap;

use serde::Serialize;

use crate::chat::{Digest, History, Json, Message, Part, Protocol, Request, Role, ToolCall, excerpt};
use crate::report::trace_news::{Requests, decoded};
use crate::report::{trace_calls, trace_labels};
use crate::trace::pairs_in;
use crate::wire;

const GIST_CHARACTERS: usize = 160;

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
    headers: String,
    /// One that is no JSON object.
    body: Option<String>,
}

#[derive(Serialize)]
struct ToolView {
    name: String,
    description: String,
    parameters: String,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Sent {
    Own(MessageView),
    /// An index into [`Prompts::systems`].
    Shared(usize),
}

#[derive(Serialize)]
pub struct MessageView {
    role: Role,
    parts: Vec<PartView>,
}

#[derive(Serialize)]
pub struct PartView {
    kind: &'static str,
    text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    /// Of a result: the start of its call's arguments.
    #[serde(skip_serializing_if = "String::is_empty")]
    answers: String,
}

/// The start of a call's arguments.
pub fn gist(call: &ToolCall) -> String {
    excerpt(&trace_calls::arguments(call), GIST_CHARACTERS).into_owned()
}

/// A reply less its tool calls, in the order written. Empty if its text and reasoning are all that it has.
pub fn mixed_parts(reply: &Message) -> Vec<PartView> {
    if !reply.parts.iter().any(|part| matches!(part, Part::Image(_) | Part::Pdf { .. } | Part::Other(_))) {
        return Vec::new();
    }
    let mut views = Vec::<PartView>::new();
    for part in reply.with_reasoning_apart().parts.iter().filter(|part| part.tool_call().is_none()) {
        match (views.last_mut(), part) {
            // A citation splits a sentence into several parts.
            (Some(last), Part::Text(more)) if last.kind == "text" => last.text += more,
            _ => views.push(part.clone().into()),
        }
    }
    views
}

/// Every distinct message of one trace.
#[derive(Default)]
pub struct Messages {
    pub all: Vec<Sent>,
    places: HashMap<Digest, usize>,
}

impl Messages {
    /// Where each of `items` is in [`Self::all`].
    pub fn add(
        &mut self,
        protocol: Protocol,
        items: &[&Json],
        requests: &mut Requests<'_>,
        prompts: &mut Prompts,
    ) -> Vec<usize> {
        let items: Vec<_> = items.iter().map(|item| (*item, requests.role(protocol, item))).collect();
        let turns = items.chunk_by(|(_, one), (_, next)| *one == Role::Assistant || *next != Role::Assistant);
        turns.flat_map(|turn| self.add_turn(protocol, turn, prompts)).collect()
    }

    /// A reply with what follows it. The same result is another message after another call.
    fn add_turn(&mut self, protocol: Protocol, turn: &[(&Json, Role)], prompts: &mut Prompts) -> Vec<usize> {
        let keys = turn.iter().scan(Digest::default(), |so_far, (item, role)| {
            *so_far = so_far.then(item.digest());
            Some(if *role == Role::Tool { *so_far } else { item.digest() })
        });
        let keys: Vec<_> = keys.collect();
        if let Some(known) = keys.iter().map(|key| self.places.get(key).copied()).collect() {
            return known;
        }
        let messages: Vec<_> = turn.iter().map(|(item, _)| decoded(protocol, item)).collect();
        let pairs = pairs_in(&messages).into_iter();
        let askers: HashMap<_, _> =
            pairs.filter_map(|(call, result)| Some((std::ptr::from_ref(result?), call?))).collect();
        let view = |message: &Message| {
            let mut calls = message.tool_results().map(|result| askers.get(&std::ptr::from_ref(result)));
            let apart = message.with_reasoning_apart();
            let parts = apart.parts.iter().map(|part| {
                let call = if matches!(part, Part::ToolResult(_)) { calls.next().flatten() } else { None };
                let view = PartView::from(part.clone());
                match call {
                    Some(call) => PartView { name: call.name.clone(), answers: gist(call), ..view },
                    None => view,
                }
            });
            MessageView { role: message.role, parts: parts.collect() }
        };
        let Prompts { systems, system_places, .. } = prompts;
        let placed = messages.iter().zip(keys).map(|(message, key)| {
            place(&mut self.all, &mut self.places, key, || match message.role {
                Role::System => Sent::Shared(place(systems, system_places, key, || view(message))),
                _ => Sent::Own(view(message)),
            })
        });
        placed.collect()
    }
}

impl Prompts {
    pub fn setup(&mut self, request: &Request) -> usize {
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
                headers: trace_labels::headers(head),
                body: head.other_body.as_ref().map(trace_labels::body),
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

impl From<Part> for PartView {
    fn from(part: Part) -> Self {
        let unnamed = |kind, text| Self { kind, text, name: String::new(), answers: String::new() };
        match part {
            Part::Text(text) => unnamed("text", text),
            Part::Image(url) => unnamed("image", url),
            Part::Pdf { name, base64 } => unnamed("block", crate::report::text::pdf(&name, &base64)),
            Part::Reasoning(text) => unnamed("reasoning", text),
            Part::Refusal(text) => unnamed("refusal", text),
            Part::Other(json) => unnamed("block", json.as_str().into()),
            Part::ToolCall(call) => Self { name: call.name, ..unnamed("call", call.arguments) },
            Part::ToolResult(result) => {
                let kind = if result.is_error { "error" } else { "result" };
                Self { name: result.name, ..unnamed(kind, result.content) }
            }
        }
    }
}
