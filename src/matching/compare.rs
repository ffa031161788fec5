//! Finds and names the first thing that differs between a recorded request and a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::key::counted_fields;
use super::meaning::{SYSTEM_PROMPT, Said};
use super::volatile::IGNORED;
use super::{Difference, Keys, Subject, changed_lines};
use crate::chat::{Body, Digester, Head, Json, Message, Request, Role};
use crate::trace::{FileChange, ToolRun};
use crate::wire;

pub(super) const SYSTEM_FIELDS: &[&str] =
    &["system", "instructions", "systemInstruction", "system_instruction"];

type HeadText = fn(&Head) -> String;

impl Keys {
    /// `None` when the two are the same question.
    pub fn compare(&mut self, recorded: &Request, asked: &Request) -> Option<Arc<Difference>> {
        let likeness = self.rules.likeness;
        let (recorded, asked) = (&self.paired(recorded), &self.paired(asked));
        match likeness.parts(recorded).zip(likeness.parts(asked)) {
            Some((before, after)) => self.compare_parts(&before, &after),
            None => self
                .compare_heads(recorded.head(), asked.head())
                .or_else(|| self.compare_histories(recorded, asked)),
        }
    }

    fn compare_parts(&self, before: &[Said], after: &[Said]) -> Option<Arc<Difference>> {
        let key = |part: Option<&Said>| part.map(|(name, text)| (*name, self.text(text)));
        let mut pairs = (0..before.len().max(after.len())).map(|index| (before.get(index), after.get(index)));
        let (before, after) = pairs.find(|(before, after)| key(*before) != key(*after))?;
        let subject = match after.or(before)?.0 {
            SYSTEM_PROMPT => Subject::SystemPrompt,
            name => Subject::Other(name.into()),
        };
        let [before, after] = [before, after].map(|part| part.map_or("", |(_, text)| text));
        Some(Arc::new(self.of_texts(subject, before, after)))
    }

    /// How running a tool again differs from its recording, if it does.
    pub fn compare_runs(&self, recorded: &ToolRun, live: &ToolRun) -> Option<Arc<Difference>> {
        let name = &live.call.name;
        let counts = self.rules.volatile.tools().all(|ignored| ignored != name);
        if recorded.is_error != live.is_error
            || counts && self.text(&recorded.result) != self.text(&live.result)
        {
            return Some(self.compare_texts(
                format!("the live result of `{name}`"),
                &recorded.result,
                &live.result,
            ));
        }
        let [before, after] =
            [recorded, live].map(|run| run.changes.iter().map(describe).collect::<String>());
        (self.text(&before) != self.text(&after))
            .then(|| self.compare_texts(format!("what `{name}` does to the workspace"), &before, &after))
    }

    /// How a tool's arguments or result changed.
    pub fn compare_texts(&self, subject: String, before: &str, after: &str) -> Arc<Difference> {
        let cause = Digester::default().text(&subject).text(before).text(after).finish();
        self.rules.difference(cause, || self.of_texts(Subject::Other(subject), before, after))
    }

    fn compare_heads(&mut self, before: &Head, after: &Head) -> Option<Arc<Difference>> {
        let headers =
            |head: &Head| head.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        let endpoint = |head: &Head| format!("{} {}", head.method, head.path);
        let body = |head: &Head| {
            head.other_body
                .as_ref()
                .map(|body| String::from_utf8_lossy(&body.bytes()).into_owned())
                .unwrap_or_default()
        };
        let parts: [(&str, HeadText); 4] = [
            ("the model", |head| head.model.name.clone()),
            ("the endpoint", endpoint),
            ("a header", headers),
            ("the request body", body),
        ];
        for (subject, text) in parts {
            let (before, after) = (text(before), text(after));
            if self.text(&before) != self.text(&after) {
                return Some(self.compare_texts(subject.to_owned(), &before, &after));
            }
        }
        let (before, after) = (counted_fields(before), counted_fields(after));
        let names: BTreeSet<&str> = before.keys().chain(after.keys()).copied().collect();
        let name = names.into_iter().find(|name| {
            let [old, new] = [&before, &after].map(|fields| fields.get(name).copied());
            old != new && old.map(|json| self.field(name, json)) != new.map(|json| self.field(name, json))
        })?;
        let subject = match name {
            name if SYSTEM_FIELDS.contains(&name) => Subject::SystemPrompt,
            "tools" | "functions" => name_tools(before.get(name).copied(), after.get(name).copied()),
            name => Subject::Other(format!("the parameter `{name}`")),
        };
        Some(self.of_pieces(subject, before.get(name).copied(), after.get(name).copied()))
    }

    fn compare_histories(&mut self, recorded: &Request, asked: &Request) -> Option<Arc<Difference>> {
        let (before, after) = (recorded.history.items(), asked.history.items());
        let index = (0..before.len().max(after.len()))
            .find(|&index| self.differ(before.get(index).copied(), after.get(index).copied()))?;
        let protocol = asked.model().protocol;
        let decode = |items: &[&Json]| wire::decode_items(protocol, &items[..items.len().min(index + 1)]);
        let (old, new) = (decode(&before), decode(&after));
        let is_system = |messages: &[Message]| messages.last().is_some_and(|last| last.role == Role::System);
        let (mut before, mut after) = (before.get(index).copied(), after.get(index).copied());
        let subject = match (is_system(&old), is_system(&new)) {
            (false, false) => name_last(if after.is_some() { &new } else { &old }),
            (was, is) => {
                // A prompt that was added or removed shifts the other messages, which did not change.
                (before, after) = (before.filter(|_| was), after.filter(|_| is));
                Subject::SystemPrompt
            }
        };
        Some(self.of_pieces(subject, before, after))
    }

    fn differ(&mut self, before: Option<&Json>, after: Option<&Json>) -> bool {
        before != after && before.map(|json| self.json(json)) != after.map(|json| self.json(json))
    }

    fn of_pieces(&self, subject: Subject, before: Option<&Json>, after: Option<&Json>) -> Arc<Difference> {
        let digest = |json: Option<&Json>| json.map(Json::digest).unwrap_or_default();
        let cause =
            Digester::default().text(subject.to_string()).digest(digest(before)).digest(digest(after));
        self.rules.difference(cause.finish(), || {
            let (old, new) = (before.map(Json::value), after.map(Json::value));
            let (old, new) = self.narrow(old.as_ref(), new.as_ref());
            let (mut old, mut new) = (readable(old), readable(new));
            if old == new {
                // Only the exact text shows it: a number against a string, or one too long to parse.
                (old, new) = (exact(before), exact(after));
            }
            self.of_texts(subject, &old, &new)
        })
    }

    /// Goes down to the one string that differs, if there is just one, so that its lines show as lines.
    fn narrow<'a>(
        &self,
        before: Option<&'a Value>,
        after: Option<&'a Value>,
    ) -> (Option<&'a Value>, Option<&'a Value>) {
        let (mut old, mut new) = (before, after);
        loop {
            let pairs: Vec<_> = match (old, new) {
                (Some(Value::String(_)), Some(Value::String(_))) => return (old, new),
                (Some(Value::Array(a)), Some(Value::Array(b))) if a.len() == b.len() => {
                    a.iter().map(Some).zip(b.iter().map(Some)).collect()
                }
                (Some(Value::Object(a)), Some(Value::Object(b))) if a.len() == b.len() => {
                    a.iter().map(|(key, value)| (Some(value), b.get(key))).collect()
                }
                _ => return (before, after),
            };
            let key = |value: Option<&Value>| value.map(|value| self.text(&value.to_string()));
            match pairs.into_iter().filter(|(a, b)| a != b && key(*a) != key(*b)).collect::<Vec<_>>()[..] {
                [only] => (old, new) = only,
                _ => return (before, after),
            }
        }
    }

    fn of_texts(&self, subject: Subject, before: &str, after: &str) -> Difference {
        let (before, after) = (self.rules.volatile.blank(before), self.rules.volatile.blank(after));
        let shown = |text: &str| text.replace(IGNORED, "‹volatile›");
        let lines = changed_lines(&shown(&before), &shown(&after));
        Difference { subject, lines, volatile_hint: None }
    }
}

fn describe(FileChange { path, content, kind }: &FileChange) -> String {
    match content {
        Some(Body::Text(text) | Body::Base64(text)) => format!("{path} ({kind:?}):\n{text}\n"),
        None => format!("{path} is removed\n"),
    }
}

fn exact(json: Option<&Json>) -> String {
    json.map(Json::to_string).unwrap_or_default()
}

fn readable(value: Option<&Value>) -> String {
    match value {
        None => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(value) => {
            let mut sorted = value.clone();
            sorted.sort_all_objects();
            format!("{sorted:#}")
        }
    }
}

/// Names the tool, when just one was added, removed or changed.
fn name_tools(before: Option<&Json>, after: Option<&Json>) -> Subject {
    let tools = |json: Option<&Json>| -> BTreeMap<String, (String, Value)> {
        let tools = json.map(|json| wire::decode_tools(&json.value())).unwrap_or_default();
        tools.into_iter().map(|tool| (tool.name, (tool.description, tool.parameters.value()))).collect()
    };
    let (old, new) = (tools(before), tools(after));
    let changed: BTreeSet<_> =
        old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    Subject::Other(match Vec::from_iter(changed)[..] {
        [name] => format!("the definition of the tool `{name}`"),
        _ => "the tool definitions".into(),
    })
}

fn name_last(messages: &[Message]) -> Subject {
    let last = messages.last();
    let words = match (last.and_then(|last| last.tool_results().last()), last.map(|last| last.role)) {
        (Some(result), _) => {
            let mut calls = messages.iter().rev().flat_map(Message::tool_calls);
            match calls.find(|call| call.id == result.id).map_or(result.name.as_str(), |call| &call.name) {
                "" => "a tool's result".into(),
                name => format!("the result of `{name}`"),
            }
        }
        (None, Some(Role::User)) => "the user's message".into(),
        (None, Some(Role::Assistant)) => "an assistant message in the history".into(),
        (None, _) => "the history".into(),
    };
    Subject::Other(words)
}
