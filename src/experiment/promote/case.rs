//! An incident as an entry of `cases`.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::case_source::{Called, CaseSource};
use super::files::{Files, is_kept};
use crate::chat::{Message, Part, Role, ToolResult, ToolSchema, spoken};
use crate::experiment::transcript;
use crate::trace::Ending;
use crate::wire;
use crate::yaml::{Layout, ListItem, flow};

const MOST_CALL_CHECKS: usize = 12;
/// A longer argument is prose or a file, which no second run repeats to the letter.
const LONGEST_CHECKED_ARGUMENT: usize = 120;
const LONGEST_QUOTED_ANSWER: usize = 160;

/// The tools of the suite that gets the case.
pub(super) struct Declared {
    pub tools: Vec<ToolSchema>,
    /// A program has tools of its own, which the suite need not declare.
    pub is_program: bool,
}

pub(super) struct CaseDraft {
    fields: Map<String, Value>,
    checks: Vec<Value>,
    comments: Vec<String>,
    /// What the user should know about how it differs from what happened.
    pub warnings: Vec<String>,
}

/// A tool as a suite declares it.
pub(super) fn declaration(schema: &ToolSchema) -> Map<String, Value> {
    let mut parameters = schema.parameters.value();
    // As a map, this would name a file to read.
    if parameters.get("file").is_some() {
        parameters = schema.parameters.as_str().into();
    }
    let fields = [
        ("name", json!(schema.name)),
        ("description", json!(schema.description)),
        ("parameters", parameters),
    ];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

impl CaseDraft {
    /// A case that is never run, for seeing what any case of a suite inherits.
    pub fn probe() -> Self {
        let fields = [("name", "(probe)"), ("input", "(probe)"), ("skip", "true")];
        let fields = fields.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
        Self { fields, checks: Vec::new(), comments: Vec::new(), warnings: Vec::new() }
    }

    pub fn of(
        observed: &CaseSource,
        name: &str,
        origin: &str,
        declared: &Declared,
        files: &mut Files,
    ) -> Self {
        let comments =
            vec![format!("From {origin}. These checks say what happened, not what should: edit them.")];
        let mut draft = Self { fields: Map::new(), checks: Vec::new(), comments, warnings: Vec::new() };
        draft.set("name", name.into());
        draft.set("one_round", observed.one_round.then_some(true).into());
        draft.set("history", history(&observed.history, files));
        match observed.turns.as_slice() {
            [only] => draft.set("input", files.content(only)),
            turns => draft.set("turns", turns.iter().map(|turn| files.content(turn)).collect()),
        }
        let offered = &observed.prompt.tools;
        let is_real = |called: &&Called| {
            let name = &called.call.name;
            let is_offered = offered.is_empty() || offered.iter().any(|tool| tool.name == *name);
            is_offered && !name.is_empty() && !name.contains(char::is_whitespace)
        };
        let calls: Vec<&Called> = observed.calls.iter().filter(is_real).collect();
        draft.add_tools(observed, &calls, declared);
        draft.add_checks(observed, &calls);
        draft.warn_of_files(observed);
        draft
    }

    fn warn_of_files(&mut self, observed: &CaseSource) {
        let said =
            observed.history.iter().chain(&observed.turns).filter(|message| message.role == Role::User);
        let kept: Vec<&Part> = said.flat_map(|message| &message.parts).filter(|part| is_kept(part)).collect();
        if !kept.is_empty() {
            self.warnings
                .push("the case's images and PDFs were not searched for secrets or personal data".into());
        }
        let sent = observed.rounds.last().map(|round| wire::decode_request(&round.request).messages);
        let is_lost = |part: &Part| {
            (part.attachment().is_some() || matches!(part, Part::Other(_))) && !kept.contains(&part)
        };
        if sent
            .iter()
            .flatten()
            .filter(|message| message.role != Role::Assistant)
            .flat_map(|message| &message.parts)
            .any(is_lost)
        {
            self.warnings.push(
                "the conversation has parts that the case lacks, such as audio, a provider's file or a tool's image".into(),
            );
        }
    }

    fn set(&mut self, key: &str, value: Value) {
        if !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()) {
            self.fields.insert(key.into(), value);
        }
    }

    fn add_tools(&mut self, observed: &CaseSource, calls: &[&Called], declared: &Declared) {
        let mut names: Vec<&str> = Vec::new();
        for name in calls.iter().map(|called| called.call.name.as_str()) {
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
        let mut tools = Vec::new();
        for name in names {
            let responses = responses(calls.iter().copied().filter(|called| called.call.name == name));
            let is_declared = declared.tools.iter().any(|schema| schema.name == name);
            if responses.is_empty() && (is_declared || declared.is_program) {
                continue;
            }
            let mut tool = match observed.prompt.tools.iter().find(|schema| schema.name == name) {
                _ if is_declared => Map::from_iter([("name".into(), name.into())]),
                Some(schema) if !declared.is_program => declaration(schema),
                _ => Map::from_iter([
                    ("name".into(), name.into()),
                    ("parameters".into(), json!({ "type": "object" })),
                ]),
            };
            if !is_declared && !declared.is_program {
                self.warnings.push(format!("the suite has no tool `{name}`, so the case defines it"));
            }
            tool.extend((!responses.is_empty()).then(|| ("responses".into(), responses.into())));
            tools.push(tool);
        }
        if declared.is_program && !tools.is_empty() {
            self.warnings.push("canned responses reach only the tools that the program wraps; to run the others for real, take them out of the case's `tools`".into());
        }
        self.set("tools", tools.into());
    }

    fn add_checks(&mut self, observed: &CaseSource, calls: &[&Called]) {
        for Called { call, .. } in calls {
            let mut arguments = call.arguments_value().as_object().cloned().unwrap_or_default();
            arguments.retain(|_, value| {
                let text = value.to_string();
                text.chars().count() <= LONGEST_CHECKED_ARGUMENT && !text.contains("[secret:")
            });
            let check = match arguments.is_empty() {
                true => json!({ "called": call.name }),
                false => json!({ "called": { "tool": call.name, "args": arguments } }),
            };
            if self.checks.len() < MOST_CALL_CHECKS && !self.checks.contains(&check) {
                self.checks.push(check);
            }
        }
        if self.checks.is_empty() {
            self.checks.push(json!({ "max_tool_calls": observed.calls.len() }));
        }
        if !observed.one_round {
            self.checks.push(json!({ "max_rounds": observed.rounds.len() }));
        }
        let is_the_agents =
            |ending: &Ending| ending.is_brake() && !matches!(ending, Ending::Error | Ending::Unanswered);
        self.checks.extend(observed.ending.filter(is_the_agents).map(|ending| json!({ "ending": ending })));
        let answer = spoken(&observed.answer);
        if !answer.trim().is_empty() {
            let answer = crate::chat::excerpt(answer.trim(), LONGEST_QUOTED_ANSWER);
            self.comments.push(format!("It said: {}", flow(&answer.as_ref().into())));
        }
    }
}

impl ListItem for CaseDraft {
    fn block(&self, layout: Layout, column: usize) -> String {
        let entries: String =
            self.fields.iter().map(|(key, value)| layout.entry(key, value, column + 2)).collect();
        let comments = self.comments.iter().map(|comment| format!("{:column$}  # {comment}\n", ""));
        let checks = layout.entry("expect", &self.checks.as_slice().into(), column + 2);
        format!("{:column$}- {}{}{checks}", "", &entries[column + 2..], comments.collect::<String>())
    }

    fn flow(&self, column: usize) -> String {
        let mut fields = self.fields.clone();
        fields.insert("expect".into(), self.checks.as_slice().into());
        let lines = self.comments.iter().map(|comment| format!("# {comment}")).chain([flow(&fields.into())]);
        lines.map(|line| format!("\n{:column$}{line}", "")).collect()
    }
}

/// A result whose id is that of no call, as some sources give them, answers the first call that waits.
fn history(messages: &[Message], files: &mut Files) -> Value {
    let ids: HashSet<&str> =
        messages.iter().flat_map(Message::tool_calls).map(|call| call.id.as_str()).collect();
    let mut entries = Vec::new();
    for message in messages {
        let content = (message.role == Role::User).then(|| files.content(message)).filter(Value::is_array);
        if let Some(content) = content {
            entries.push(json!({ "role": message.role, "content": content }));
            continue;
        }
        for mut entry in transcript::entries(message) {
            if !ids.contains(&*entry.tool_call_id) {
                entry.tool_call_id.clear();
            }
            entries.push(json!(entry));
        }
    }
    entries.into()
}

/// One tool's canned responses. A call that gave several results gives them in the same order.
fn responses<'a>(calls: impl Iterator<Item = &'a Called>) -> Vec<Value> {
    let mut by_arguments: Vec<(Map<String, Value>, Vec<&ToolResult>)> = Vec::new();
    for Called { call, result } in calls {
        let (Value::Object(arguments), Some(result)) = (call.arguments_value(), result) else { continue };
        match by_arguments.iter_mut().find(|(known, _)| *known == arguments) {
            Some((_, results)) => results.push(result),
            None => by_arguments.push((arguments, vec![result])),
        }
    }
    // `when` fits any call with at least its arguments, so the fullest must come first.
    by_arguments
        .sort_by_cached_key(|(arguments, _)| std::cmp::Reverse(arguments.values().map(size).sum::<usize>()));
    let mut responses = Vec::new();
    for (arguments, results) in by_arguments {
        let mut runs =
            results.chunk_by(|a, b| (&a.content, a.is_error) == (&b.content, b.is_error)).peekable();
        while let Some(run) = runs.next() {
            let mut response = Map::new();
            response.extend((!arguments.is_empty()).then(|| ("when".to_owned(), arguments.clone().into())));
            response.extend(runs.peek().map(|_| ("times".to_owned(), run.len().into())));
            response.insert(
                if run[0].is_error { "error" } else { "result" }.into(),
                run[0].content.as_str().into(),
            );
            responses.push(response.into());
        }
    }
    responses
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Object(fields) => fields.values().map(size).sum(),
        Value::Array(items) => items.iter().map(size).sum(),
        _ => 0,
    }
}
