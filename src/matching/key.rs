//! Match keys: equal for two requests that are the same question, however they are written.
//!
//! Keys are never stored. They are worked out from the requests, and only when the exact texts
//! differ, so a better rule never costs anyone a recording.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::volatile::Results;
use super::{Rules, Swallowed};
use crate::chat::{Body, Digest, Digester, Head, History, Json, Part, Request, ToolCall};
use crate::wire;

/// Below this, a value counts by its exact text.
const DEEPEST: usize = 64;

/// Works out keys for one trial, each piece once.
pub struct Keys {
    pub(super) rules: Arc<Rules>,
    known: HashMap<Digest, Digest>,
    /// What [`wire::paired`] made of the start of a history, by that start's digest.
    paired: HashMap<Digest, History>,
    results: Results,
}

impl Keys {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self { rules, known: HashMap::new(), paired: HashMap::new(), results: Results::default() }
    }

    /// The same trial's keys, with more that is volatile.
    pub(super) fn under(&self, rules: Arc<Rules>) -> Self {
        Self { results: self.results.clone(), ..Self::new(rules) }
    }

    /// Learns which tools a played reply calls.
    pub fn note_calls<'a>(&mut self, calls: impl Iterator<Item = &'a ToolCall>) {
        if self.rules.volatile.tools().next().is_some() {
            calls.for_each(|call| self.results.note(call));
        }
    }

    pub(super) fn without_results(&mut self, request: &Request) -> Request {
        self.results.emptied(request, &self.rules.volatile)
    }

    pub fn request(&mut self, request: &Request) -> Digest {
        let paired = self.paired(request);
        self.as_listed(&paired)
    }

    /// The request without its call ids and volatile results, and with its results in the order of their calls.
    pub(super) fn paired(&mut self, request: &Request) -> Request {
        let request = &self.without_results(request);
        let (start, added) = request.history.since(|start| self.paired.contains_key(&start.digest()));
        let (mut exact, mut originals) = (start.digest(), added.iter());
        let mut history = self.paired.get(&exact).cloned().unwrap_or_default();
        for block in wire::paired(request.model().protocol, &added) {
            self.paired.insert(exact, history.clone());
            exact = originals.by_ref().take(block.len()).fold(exact, |exact, item| exact.then(item.digest()));
            history.extend(block);
        }
        request.with_history(history)
    }

    /// A stricter key that is quicker to work out: call ids and the order of results count.
    pub fn as_listed(&mut self, request: &Request) -> Digest {
        if let Some(key) = self.known.get(&request.digest()) {
            return *key;
        }
        if let Some(parts) = self.rules.likeness.parts(request) {
            let key = parts
                .iter()
                .fold(Digester::default(), |key, (name, text)| key.text(name).digest(self.text(text)));
            return *self.known.entry(request.digest()).or_insert(key.finish());
        }
        let (start, added) = request.history.since(|start| self.known.contains_key(&start.digest()));
        let mut exact = start.digest();
        let mut key = self.known.get(&exact).copied().unwrap_or_default();
        for item in added {
            exact = exact.then(item.digest());
            key = key.then(self.json(item));
            self.known.insert(exact, key);
        }
        if !self.known.contains_key(&request.head_digest()) {
            let head = self.head(request.head());
            self.known.insert(request.head_digest(), head);
        }
        self.known[&request.head_digest()].then(key)
    }

    /// Refuses to match a request that the volatile patterns have emptied of a message.
    pub fn check_volatile(&mut self, request: &Request) -> Result<(), Swallowed> {
        if self.rules.volatile.patterns().next().is_none() {
            return Ok(());
        }
        let request = &self.without_results(request);
        let checked = |digest: Digest| digest.then(Digest::default());
        let (_, added) = request.history.since(|start| self.known.contains_key(&checked(start.digest())));
        let prompt = wire::decode_request(&request.with_history(added.into_iter().cloned().collect()));
        let texts = prompt.messages.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
            Part::Text(text) => Some(text),
            Part::ToolResult(result) => Some(&result.content),
            _ => None,
        });
        texts.chain(&prompt.system).try_for_each(|text| self.rules.volatile.check(text))?;
        self.known.insert(checked(request.history.digest()), Digest::default());
        Ok(())
    }

    pub(super) fn head(&mut self, head: &Head) -> Digest {
        let mut digester = Digester::default()
            .text(head.model.protocol.name())
            .text(&head.model.name)
            .text(&head.method)
            .text(self.rules.volatile.blank(&head.path).as_bytes())
            .text(head.history_field.as_deref().unwrap_or_default())
            .digest(head.other_body.as_ref().map(|body| self.body(body)).unwrap_or_default())
            .number(head.headers.len() as u64);
        for (name, value) in &head.headers {
            digester = digester.text(name).text(self.rules.volatile.blank(value).as_bytes());
        }
        for (name, value) in counted_fields(head) {
            digester = digester.text(name).digest(self.field(name, value));
        }
        digester.finish()
    }

    pub(super) fn body(&self, body: &Body) -> Digest {
        match body {
            Body::Text(text) => self.text(text),
            Body::Base64(encoded) => Digest::of(encoded),
        }
    }

    pub(super) fn field(&mut self, name: &str, value: &Json) -> Digest {
        self.unordered(name, value.as_str(), 0).unwrap_or_else(|| self.json(value))
    }

    /// The key of an array whose order the suite has declared volatile.
    fn unordered(&self, name: &str, json: &str, depth: usize) -> Option<Digest> {
        if !self.rules.volatile.ignores_order_of(name) {
            return None;
        }
        let items = serde_json::from_str::<Vec<&RawValue>>(json).ok()?;
        let mut keys: Vec<Digest> = items.iter().map(|raw| self.value(raw.get(), depth + 1)).collect();
        keys.sort_unstable();
        Some(keys.into_iter().fold(Digest::of("unordered"), Digest::then))
    }

    pub(super) fn json(&mut self, json: &Json) -> Digest {
        if let Some(key) = self.known.get(&json.digest()) {
            return *key;
        }
        let key = self.value(json.as_str(), 0);
        self.known.insert(json.digest(), key);
        key
    }

    /// The key of a tool's arguments or result, which may or may not be JSON.
    pub fn text(&self, text: &str) -> Digest {
        match serde_json::from_str::<&RawValue>(text) {
            Ok(json) => self.value(json.get(), 0),
            Err(_) => Digest::of(self.rules.volatile.blank(text).as_bytes()),
        }
    }

    /// Works on the text, since a parsed `Value` would round long numbers into each other.
    fn value(&self, json: &str, depth: usize) -> Digest {
        let inner = |raw: &RawValue| self.value(raw.get(), depth + 1);
        let opened = Digester::default().text(&json.as_bytes()[..json.len().min(1)]);
        let key = match json.as_bytes().first() {
            _ if depth > DEEPEST => None,
            Some(b'{') => serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok().map(|fields| {
                fields.iter().fold(opened, |key, (name, raw)| {
                    key.text(name)
                        .digest(self.unordered(name, raw.get(), depth + 1).unwrap_or_else(|| inner(raw)))
                })
            }),
            Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)
                .ok()
                .map(|items| items.iter().fold(opened, |key, raw| key.digest(inner(raw)))),
            Some(b'"') => serde_json::from_str::<String>(json)
                .ok()
                .map(|text| opened.text(self.rules.volatile.blank(&text).as_bytes())),
            _ => Some(
                Digester::default().text(self.rules.volatile.blank(without_zero_fraction(json)).as_bytes()),
            ),
        };
        key.map_or_else(|| Digest::of(json), Digester::finish)
    }
}

/// `1.0` is `1` and `0.50` is `0.5`: languages differ in how they write the same number.
fn without_zero_fraction(number: &str) -> &str {
    if number.contains('.') && !number.contains(['e', 'E']) {
        number.trim_end_matches('0').trim_end_matches('.')
    } else {
        number
    }
}

/// The body fields that count in a match, by name.
pub(super) fn counted_fields(head: &Head) -> BTreeMap<&str, &Json> {
    let fields = head.fields.iter().map(|(name, value)| (name.as_str(), value));
    fields.filter(|(name, _)| !wire::BOOKKEEPING_FIELDS.contains(name)).collect()
}
