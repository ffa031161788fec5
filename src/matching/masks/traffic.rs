//! Finds every string in a request, a reply or a tool call, and has it masked.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;

use serde_json::Value;

use super::Masks;
use crate::chat::{Body, Exchange, Failure, Head, History, Json, Message, Part, Request};
use crate::trace::{AgentName, Outcome, Step, ToolList, ToolRun};
use crate::wire;

/// Where in a body a value is, which decides whether a key such as `id` is the protocol's or the user's.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    /// Above any list. `output` here is the Responses protocol's own.
    Envelope,
    Item,
    Payload,
}

impl Within {
    fn element(self) -> Self {
        if self == Self::Envelope { Self::Item } else { self }
    }

    fn field(self, key: &str) -> Self {
        let is_protocols = self == Self::Envelope && matches!(key, "output" | "response");
        if wire::is_payload_key(key) && !is_protocols { Self::Payload } else { self }
    }
}

impl Masks {
    fn value(&mut self, value: &mut Value, within: Within) -> bool {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                items.iter_mut().fold(false, |any, item| self.value(item, within.element()) | any)
            }
            Value::Object(fields) => {
                let mut any = false;
                for (key, mut field) in std::mem::take(fields) {
                    any |= match &mut field {
                        Value::String(text) if within != Within::Payload && wire::is_opaque_key(&key) => {
                            let masked = self.known_values(text).into_owned();
                            std::mem::replace(text, masked) != *text
                        }
                        field => self.value(field, within.field(&key)),
                    };
                    let masked_key =
                        if within == Within::Payload { self.text(&key).into_owned() } else { key.clone() };
                    any |= masked_key != key;
                    fields.insert(masked_key, field);
                }
                any
            }
            _ => false,
        }
    }

    /// Masks the strings in JSON text, or all of it when it is not JSON. `None` when nothing changed.
    fn document(&mut self, text: &str, within: Within) -> Option<String> {
        if !self.may_hold_secret(text) {
            return None;
        }
        match serde_json::from_str::<Value>(text) {
            Ok(mut value) => self.value(&mut value, within).then(|| value.to_string()),
            Err(_) => Some(self.text(text).into_owned()).filter(|masked| masked != text),
        }
    }

    fn json(&mut self, json: &Json) -> Json {
        let masked = self.document(json.as_str(), Within::Item);
        masked.map_or_else(|| json.clone(), |text| Json::parse(&text).unwrap_or_else(|_| Json::of(&text)))
    }

    /// Only what the request adds to earlier ones is searched.
    pub fn request(&mut self, request: &Request) -> Request {
        let (start, added) = request.history.since(|start| self.histories.contains_key(&start.digest()));
        let mut history = self.histories.get(&start.digest()).cloned().unwrap_or_default();
        let mut original = start.digest();
        for item in added {
            history.push(self.json(item));
            original = original.then(item.digest());
            self.histories.insert(original, history.clone());
        }
        if !self.heads.contains_key(&request.head_digest()) {
            let head = Request::new(self.head(request.head()), History::default());
            self.heads.insert(request.head_digest(), head);
        }
        self.heads[&request.head_digest()].with_history(history)
    }

    fn head(&mut self, head: &Head) -> Head {
        let Ok(mut head) = head.clone().try_map(|value| Ok::<_, Infallible>(self.json(&value)));
        self.string(&mut head.path);
        head.headers.iter_mut().for_each(|(_, value)| _ = self.string(value));
        head.other_body.iter_mut().for_each(|body| _ = self.body(body));
        head
    }

    fn body(&mut self, body: &mut Body) -> bool {
        let masked = match &*body {
            Body::Text(text) => self.document(text, Within::Envelope).map(String::into_bytes),
            Body::Base64(_) => {
                let bytes = body.bytes();
                let chunks = bytes.utf8_chunks();
                let masked = chunks.flat_map(|chunk| {
                    [self.known_values(chunk.valid()).as_bytes(), chunk.invalid()].concat()
                });
                Some(masked.collect()).filter(|masked: &Vec<u8>| *masked != *bytes)
            }
        };
        masked.map(|masked| *body = masked.into()).is_some()
    }

    /// Masks a stream event by event, so that its ids and signatures are known for what they are.
    fn response_body(&mut self, body: &mut Body, is_stream: bool) {
        match body {
            Body::Text(text) if is_stream && self.may_hold_secret(text) => {
                let lines = text.split_inclusive('\n').map(|line| {
                    let data = line.strip_prefix("data:").unwrap_or(line).trim();
                    self.document(data, Within::Envelope)
                        .map_or_else(|| line.to_owned(), |masked| line.replacen(data, &masked, 1))
                });
                *text = lines.collect();
            }
            _ => _ = self.body(body),
        }
    }

    pub fn message(&mut self, message: &mut Message) -> bool {
        let mut any = false;
        for part in &mut message.parts {
            any |= match part {
                Part::Text(text) | Part::Reasoning(text) | Part::Refusal(text) | Part::Image(text) => {
                    self.string(text)
                }
                Part::ToolCall(call) => self.arguments(&mut call.arguments),
                Part::ToolResult(result) => self.string(&mut result.content),
                Part::Other(json) => self.json_in_place(json),
            };
        }
        let items = message.native.iter_mut().flat_map(|native| &mut native.items);
        items.fold(any, |any, item| self.json_in_place(item) | any)
    }

    fn json_in_place(&mut self, json: &mut Json) -> bool {
        let masked = self.json(json);
        std::mem::replace(json, masked) != *json
    }

    fn arguments(&mut self, arguments: &mut String) -> bool {
        self.string(arguments)
            | self.document(arguments, Within::Payload).map(|masked| *arguments = masked).is_some()
    }

    fn failure(&mut self, failure: &mut Failure) -> bool {
        self.string(&mut failure.message);
        failure.partial.as_mut().is_some_and(|reply| self.message(&mut reply.message))
    }

    pub fn exchange(&mut self, request: &Request, exchange: &mut Exchange) {
        exchange.attempts.iter_mut().for_each(|attempt| _ = self.failure(&mut attempt.failure));
        let held_secret = match &mut exchange.result {
            Ok(reply) => self.message(&mut reply.message),
            Err(failure) => self.failure(failure),
        };
        let Some(response) = &mut exchange.response else { return };
        let is_stream = response.content_type.starts_with("text/event-stream");
        match &exchange.result {
            // A stream may cut a secret across its events, where no search would find it.
            Ok(reply) if held_secret && is_stream => *response = wire::encode_response(request, reply),
            Err(_) if held_secret && is_stream => exchange.response = None,
            _ => self.response_body(&mut response.body, is_stream),
        }
    }

    pub fn step(&mut self, step: &mut Step) {
        match step {
            Step::Turn(text) | Step::Answer(text) => _ = self.string(text),
            Step::Note(note) => _ = self.string(&mut note.text),
            Step::Approval(approval) => _ = self.string(&mut approval.question),
            Step::ToolStart(run) | Step::Tool(run) => self.tool_run(Arc::make_mut(run)),
            Step::Model(round) => {
                let round = Arc::make_mut(round);
                self.agent(&mut round.agent);
                self.exchange(&round.request, &mut round.exchange);
                round.request = self.request(&round.request);
            }
            Step::ToolList(list) => self.tool_list(Arc::make_mut(list)),
            Step::Masked(_) => {}
        }
    }

    fn agent(&mut self, agent: &mut Option<AgentName>) {
        if let Some(Cow::Owned(masked)) = agent.as_deref().map(|name| self.text(name)) {
            *agent = Some(masked.into());
        }
    }

    pub fn outcome(&mut self, outcome: &mut Outcome) {
        for text in [&mut outcome.output, &mut outcome.stderr].into_iter().chain(&mut outcome.error) {
            self.string(text);
        }
    }

    pub fn tool_list(&mut self, list: &mut ToolList) {
        for tool in &mut list.tools {
            self.string(&mut tool.description);
            self.json_in_place(&mut tool.parameters);
        }
    }

    pub fn tool_run(&mut self, run: &mut ToolRun) {
        self.agent(&mut run.agent);
        self.arguments(&mut run.call.arguments);
        self.string(&mut run.result);
        run.changes.iter_mut().filter_map(|change| change.content.as_mut()).for_each(
            |content| match content {
                Body::Text(text) => _ = self.string(text),
                binary => _ = self.body(binary),
            },
        );
    }
}
