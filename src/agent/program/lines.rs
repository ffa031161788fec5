//! The lines that a worker reads and writes.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::chat::{Message, Role};
use crate::wire::content;

/// One user turn.
#[derive(Serialize)]
pub(super) struct InputLine<'a> {
    pub trial: &'a str,
    /// From 1.
    pub turn: usize,
    pub input: &'a str,
    /// The whole message as OpenAI's content parts, if it has an image or a PDF.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<&'a Value>,
    /// All that came before `input`, as OpenAI chat messages.
    pub history: &'a [Value],
}

#[derive(Debug, PartialEq)]
pub(super) enum Answer {
    Output(String),
    Error(String),
}

impl InputLine<'_> {
    pub fn line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("text and JSON values serialise");
        line.push(b'\n');
        line
    }
}

impl Answer {
    /// `None` for anything else that the worker prints, such as a log line or another trial's answer.
    pub fn read(line: &str, trial: &str) -> Option<Self> {
        // A print with no line end may stand before it.
        let mut starts = line.match_indices('{').take(16);
        let mut fields: Map<String, Value> =
            starts.find_map(|(start, _)| serde_json::from_str(&line[start..]).ok())?;
        let is_ours = match fields.get("trial") {
            Some(id) => id == trial,
            None => {
                line.trim_start().starts_with('{')
                    && fields.keys().all(|key| key == "output" || key == "error")
            }
        };
        let text = |value| match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            value => value.to_string(),
        };
        match (fields.remove("error").filter(|error| !error.is_null()), fields.remove("output")) {
            _ if !is_ours => None,
            (Some(error), _) => Some(Self::Error(text(error))),
            (None, output) => output.map(text).map(Self::Output),
        }
    }
}

/// `None` for a message that its text says in full.
pub(super) fn content_parts(message: &Message) -> Option<Value> {
    message.has_attachments().then(|| message.parts.iter().filter_map(content::chat_part).collect())
}

/// A message in the form that a case's `history` is written in. Each tool result is one of its own.
pub(super) fn chat_messages(message: &Message) -> Vec<Value> {
    if message.role == Role::Tool {
        let results = message.tool_results();
        return results
            .map(|result| json!({ "role": "tool", "tool_call_id": result.id, "content": result.content }))
            .collect();
    }
    let mut chat = json!({ "role": message.role, "content": message.text() });
    if let Some(parts) = content_parts(message) {
        chat["content"] = parts;
    }
    let calls = message.tool_calls().map(|call| {
        json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": call.arguments } })
    });
    if let calls @ [_, ..] = &calls.collect::<Vec<_>>()[..] {
        chat["tool_calls"] = calls.into();
    }
    vec![chat]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_trials_answer_is_an_answer() {
        let output = |text: &str| Some(Answer::Output(text.into()));
        let lines = [
            (r#"{"trial": "t1", "output": "到了", "ms": 3}"#, output("到了")),
            ("{\"output\": \"a\", \"error\": null}\r\n", output("a")),
            (r#"thinking {1}... {"trial": "t1", "output": "a"}"#, output("a")),
            (r#"{"output": {"n": 1}}"#, output(r#"{"n":1}"#)),
            (r#"{"trial": "t1", "output": null}"#, output("")),
            (r#"{"trial": "t1", "error": "no db", "output": "a"}"#, Some(Answer::Error("no db".into()))),
            (r#"{"trial": "t0", "output": "late"}"#, None),
            (r#"{"trial": "t1", "level": "info"}"#, None),
            (r#"{"level": "warn", "error": "retrying"}"#, None),
            (r#"the tool said {"error": "no such order"}"#, None),
            ("{}", None),
            ("loading", None),
        ];
        for (line, expected) in lines {
            assert_eq!(Answer::read(line, "t1"), expected, "{line}");
        }
    }
}
