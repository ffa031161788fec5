//! Finds every string in a request, a reply or a tool call, and has it masked.

use std::borrow::Cow;
use std::sync::Arc;

use super::escapes::{Decoded, Token, escaped, is_json, tokens};
use super::{Edit, Masks, Role, logprobs};
use crate::chat::{Body, Digest, Exchange, Failure, Head, History, Json, Message, Part, Request};
use crate::matching::placeholder::START;
use crate::matching::secrets::is_secret_name;
use crate::trace::{AgentName, FileChange, Outcome, Step, ToolList, ToolOrigin, ToolRun, Trace};
use crate::wire;

/// Where in a body a value is, which decides whether a key such as `id` is the protocol's or the user's.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    /// Above any list. `output` here is the Responses protocol's own.
    Envelope,
    Item,
    /// A request's fields other than its history, some of which carry credentials.
    Settings,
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

/// A value's place in a JSON document.
#[derive(Clone)]
struct Place {
    /// Stands for the keys and indices that lead to it.
    path: Digest,
    within: Within,
    key: String,
    /// Whether the object that holds it is one of headers or of authentication.
    is_among_credentials: bool,
}

impl Place {
    fn root(path: Digest, within: Within, key: &str) -> Self {
        Self { path, within, key: key.to_owned(), is_among_credentials: false }
    }

    fn element(&self, index: u128) -> Self {
        Self::root(self.path.then(Digest(index)), self.within.element(), "")
    }

    fn field(&self, key: &str) -> Self {
        let field = Self::root(self.path.then(Digest::of(key)), self.within.field(key), key);
        Self { is_among_credentials: wire::holds_credentials(&self.key), ..field }
    }

    fn role(&self) -> Role<'_> {
        let key = self.key.as_str();
        let is_credential =
            || wire::is_credential_key(key) || self.is_among_credentials && is_secret_name(key);
        match self.within {
            Within::Payload => Role::Text,
            Within::Settings if is_credential() => Role::Credential(key),
            _ if wire::is_opaque_key(key) => Role::Opaque,
            _ => Role::Text,
        }
    }
}

impl Masks {
    /// Masks the strings of valid JSON, and the user's own keys and numbers. All else keeps its bytes.
    fn json_edits(&mut self, json: &str, root: Place) -> Vec<Edit> {
        // Each open object or array, the latter with the index that it has reached.
        let (mut open, mut place, mut edits) = (Vec::<(Place, Option<u128>)>::new(), root, Vec::new());
        for (token, range) in tokens(json, 0..json.len()) {
            let written = &json[range.clone()];
            match token {
                Token::Object => open.push((place.clone(), None)),
                Token::Array => {
                    open.push((place.clone(), Some(0)));
                    place = place.element(0);
                }
                Token::Comma => {
                    if let Some((array, Some(index))) = open.last_mut() {
                        *index += 1;
                        place = array.element(*index);
                    }
                }
                Token::End => _ = open.pop(),
                Token::Number if place.within == Within::Payload => {
                    let masked = self.edits(written, place.path, Role::Number);
                    edits.extend(masked.into_iter().map(|(_, placeholder)| (range.clone(), placeholder)));
                }
                Token::Number => {}
                Token::Key | Token::String => {
                    let decoded = Decoded::of_json(written);
                    let found = match open.last().filter(|_| token == Token::Key) {
                        None => self.edits(&decoded.text, place.path, place.role()),
                        Some((object, _)) => {
                            let is_users = object.within == Within::Payload;
                            let found = is_users.then(|| self.edits(&decoded.text, object.path, Role::Text));
                            let found = found.unwrap_or_default();
                            // A secret key is not part of the path, which must be the same once it is masked.
                            let is_secret = !found.is_empty() || decoded.text.contains(START);
                            place = object.field(if is_secret { "" } else { &decoded.text });
                            found
                        }
                    };
                    let outer =
                        |(inner, text): Edit| (decoded.written(&inner, range.start), escaped(&text, 1));
                    edits.extend(found.into_iter().map(outer));
                }
            }
        }
        if !edits.is_empty() {
            // A blank takes a whole token, so it goes before any other edit that starts with it.
            edits.splice(..0, logprobs::blanks(json));
            edits.sort_by_key(|(range, _)| range.start);
            edits.dedup_by(|(next, _), (earlier, _)| next.start < earlier.end);
        }
        edits
    }

    /// Masks a body of JSON or other text. `None` when nothing changed.
    fn document(&mut self, text: &str) -> Option<String> {
        if !is_json(text) {
            return self.masked(text, Role::Text);
        }
        self.edited(text, |masks, text| {
            masks.json_edits(text, Place::root(Digest::default(), Within::Envelope, ""))
        })
    }

    fn json(&mut self, json: &Json, root: Place) -> Json {
        let edited = self.edited(json.as_str(), |masks, text| masks.json_edits(text, root));
        edited.map_or_else(|| json.clone(), |text| Json::trusted(&text))
    }

    /// Only what the request adds to earlier ones is searched.
    pub fn request(&mut self, request: &Request) -> Request {
        if !self.done.heads.contains_key(&request.head_digest()) {
            let head = Request::new(self.head(request.head()), History::default());
            self.done.heads.insert(request.head_digest(), head);
        }
        let (start, added) = request.history.since(|start| self.done.histories.contains_key(&start.digest()));
        let mut history = self.done.histories.get(&start.digest()).cloned().unwrap_or_default();
        let mut original = start.digest();
        for item in added {
            history.push(self.json(item, Place::root(Digest(history.len() as u128), Within::Item, "")));
            original = original.then(item.digest());
            self.done.histories.insert(original, history.clone());
        }
        self.done.heads[&request.head_digest()].with_history(history)
    }

    fn head(&mut self, head: &Head) -> Head {
        let mut head = head.clone();
        for (name, value) in &mut head.fields {
            *value = self.json(value, Place::root(Digest::of(&name), Within::Settings, name));
        }
        self.string(&mut head.path);
        head.headers.iter_mut().for_each(|(_, value)| _ = self.string(value));
        head.other_body.iter_mut().for_each(|body| _ = self.body(body));
        head
    }

    fn body(&mut self, body: &mut Body) -> bool {
        let masked = match &*body {
            Body::Text(text) => self.document(text).map(String::into_bytes),
            Body::Base64(_) => {
                let bytes = body.bytes();
                let chunks = bytes.utf8_chunks();
                let masked = chunks.flat_map(|chunk| {
                    let masked = self.masked(chunk.valid(), Role::Opaque);
                    [masked.as_deref().unwrap_or(chunk.valid()).as_bytes(), chunk.invalid()].concat()
                });
                Some(masked.collect()).filter(|masked: &Vec<u8>| *masked != *bytes)
            }
        };
        masked.map(|masked| *body = masked.into()).is_some()
    }

    /// Masks a stream event by event, so that its ids and signatures are known for what they are.
    fn response_body(&mut self, body: &mut Body, is_stream: bool) {
        match body {
            Body::Text(text) if is_stream => {
                let lines = text.split_inclusive('\n').map(|line| {
                    let data = line.strip_prefix("data:").unwrap_or(line).trim();
                    self.document(data)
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
                Part::Pdf { name, base64 } => self.string(name) | self.string(base64),
                Part::ToolCall(call) => self.string(&mut call.arguments),
                Part::ToolResult(result) => self.string(&mut result.content),
                Part::Other(json) => self.json_in_place(json),
            };
        }
        let items = message.native.iter_mut().flat_map(|native| &mut native.items);
        items.fold(any, |any, item| self.json_in_place(item) | any)
    }

    fn json_in_place(&mut self, json: &mut Json) -> bool {
        let masked = self.json(json, Place::root(Digest::default(), Within::Item, ""));
        let is_changed = masked != *json;
        if is_changed {
            self.originals.insert(masked.digest(), std::mem::replace(json, masked));
        }
        is_changed
    }

    fn failure(&mut self, failure: &mut Failure) -> bool {
        self.string(&mut failure.message);
        failure.partial.as_mut().is_some_and(|reply| self.reply(reply))
    }

    fn reply(&mut self, reply: &mut crate::chat::Reply) -> bool {
        let messages = std::iter::once(&mut reply.message).chain(&mut reply.other_choices);
        messages.fold(false, |any, message| self.message(message) | any)
    }

    pub fn exchange(&mut self, request: &Request, exchange: &mut Exchange) {
        // The request comes first, as a reply may repeat a value that only the request shows to be secret.
        self.request(request);
        if !self.is_reading {
            self.received(|masks| masks.response(request, exchange));
        }
    }

    fn response(&mut self, request: &Request, exchange: &mut Exchange) {
        exchange.attempts.iter_mut().for_each(|attempt| _ = self.failure(&mut attempt.failure));
        let held_secret = match &mut exchange.result {
            Ok(reply) => self.reply(reply),
            Err(failure) => self.failure(failure),
        };
        let Some(response) = &mut exchange.response else { return };
        response.headers.iter_mut().for_each(|(_, value)| _ = self.string(value));
        let is_stream = response.content_type.starts_with("text/event-stream");
        match &exchange.result {
            // A stream may cut a secret or a path across its events, where no search would find it.
            Ok(reply) if held_secret && is_stream => *response = wire::encode_response(request, reply),
            Err(_) if held_secret && is_stream => exchange.response = None,
            _ => self.response_body(&mut response.body, is_stream),
        }
    }

    pub fn step(&mut self, step: &mut Step) {
        match step {
            Step::Turn(text) => _ = self.string(text),
            Step::Answer(text) => _ = self.received(|masks| masks.string(text)),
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
            Step::Files(changes) => self.files(changes),
            Step::Work { .. } | Step::Masked(_) | Step::Verdict(_) => {}
        }
    }

    fn agent(&mut self, agent: &mut Option<AgentName>) {
        if let Some(Cow::Owned(masked)) = agent.as_deref().map(|name| self.text(name)) {
            *agent = Some(masked.into());
        }
    }

    pub fn outcome(&mut self, outcome: &mut Outcome) {
        for text in [&mut outcome.output, &mut outcome.stderr].into_iter().chain(&mut outcome.error) {
            self.received(|masks| masks.string(text));
        }
    }

    /// Masks a whole trace, and has it list its masks. Tells whether any of it changed.
    pub fn trace(&mut self, trace: &mut Trace) -> bool {
        let before = trace.clone();
        self.expect(&trace.steps);
        trace.steps.iter_mut().for_each(|step| self.step(step));
        trace.outcome.iter_mut().for_each(|outcome| self.outcome(outcome));
        let header = &mut trace.header;
        let case = header.sample.iter_mut().map(|sample| &mut sample.case);
        case.chain(&mut header.conversation).for_each(|name| _ = self.string(name));
        let has_changed = *trace != before;
        trace.steps.retain(|step| !matches!(step, Step::Masked(_)));
        let mut listed: Vec<_> = self.table.listings().collect();
        listed.sort_by_key(|(name, _)| *name);
        trace.steps.splice(..0, listed.into_iter().map(|(_, masked)| Step::Masked(masked.clone())));
        has_changed
    }

    pub fn tool_list(&mut self, list: &mut ToolList) {
        for tool in &mut list.tools {
            self.string(&mut tool.description);
            self.json_in_place(&mut tool.parameters);
        }
    }

    pub fn tool_run(&mut self, run: &mut ToolRun) {
        self.agent(&mut run.agent);
        self.string(&mut run.call.arguments);
        match run.origin {
            ToolOrigin::Run => self.received(|masks| masks.tool_result(run)),
            _ => self.tool_result(run),
        }
    }

    fn tool_result(&mut self, run: &mut ToolRun) {
        // A program may parse the result of its own function, and a built-in loop only passes one on.
        let role = if run.is_json.is_some() { Role::Text } else { Role::Verbatim };
        if let Some(masked) = self.masked(&run.result, role) {
            run.result = masked;
        }
        self.files(&mut run.changes);
    }

    fn files(&mut self, changes: &mut [FileChange]) {
        for content in changes.iter_mut().filter_map(|change| change.content.as_mut()) {
            match content {
                Body::Text(text) => _ = self.masked(text, Role::Verbatim).map(|masked| *text = masked),
                binary => _ = self.body(binary),
            }
        }
    }
}
