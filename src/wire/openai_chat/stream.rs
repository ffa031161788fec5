use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::OpenaiChat;
use crate::wire::codec::{Assembled, Streams};
use crate::wire::lenient::{Lenient, elements, entries};
use crate::wire::{openai, sse};

/// Fields whose text arrives in pieces, any of which may repeat the last.
const RUNNING_TEXT: &[&str] =
    &["content", "reasoning_content", "reasoning", "refusal", "arguments", "text", "summary"];
/// Fields that arrive whole, perhaps in every chunk.
const LABELS: &[&str] = &["role", "id", "type", "format", "channel"];

impl Streams for OpenaiChat {
    fn has_token(&self, event: &Value) -> bool {
        let delta = &event["choices"][0]["delta"];
        let mut written =
            RUNNING_TEXT.iter().chain(&["tool_calls", "function_call"]).flat_map(|name| delta[name].list());
        written.any(|piece| piece != "")
    }

    fn texts_in<'a>(&self, event: &'a mut Value) -> Vec<&'a mut Value> {
        Vec::from_iter(event.pointer_mut("/choices/0/delta/content"))
    }

    fn is_last(&self, _event: &Value) -> bool {
        // Usage follows the finish reason, so only `[DONE]` closes the stream.
        false
    }

    fn assemble(&self, events: Vec<Value>) -> Assembled {
        let (mut body, mut choice, mut message) = (json!({}), json!({}), Value::Null);
        for mut event in events {
            for mut piece in elements(event.extract("choices")).filter(|piece| piece["index"].count() == 0) {
                // A server that cannot stream may send its whole reply as one event.
                let is_whole = message.object().is_empty() && piece["delta"].is_null();
                add_delta(&mut message, piece.extract(if is_whole { "message" } else { "delta" }));
                piece.object().retain(|_, value| value != "");
                choice.overlay(piece);
            }
            if body["usage"].is_object() && openai::decode_usage(&event["usage"]).is_none() {
                event.extract("usage");
            }
            event.object().retain(|_, value| value != "");
            body.overlay(event);
        }
        let whole = choice["finish_reason"].is_string();
        if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
            calls.dedup_by(|later, call| only_repeats(later, call));
        }
        if message.is_object() {
            choice["message"] = message;
            body["choices"] = json!([choice]);
        }
        Assembled { body, whole }
    }

    fn stream(&self, mut body: Value) -> String {
        let (mut choices, usage) = (body.extract("choices"), body.extract("usage"));
        let opened = choices.array().iter_mut().map(|choice| {
            let mut delta = choice.extract("message");
            let calls = delta.get_mut("tool_calls").into_iter().flat_map(Lenient::array);
            calls.enumerate().for_each(|(index, call)| *call.slot("index") = index.into());
            *choice.slot("delta") = json!({});
            json!({"index": choice["index"], "delta": delta, "finish_reason": null})
        });
        body["object"] = "chat.completion.chunk".into();

        let mut stream = String::new();
        body["choices"] = opened.collect();
        sse::write(&mut stream, None, &body);
        // A client that did not ask for usage may not expect a chunk without choices.
        body.overlay(json!({"choices": choices, "usage": usage}));
        sse::write(&mut stream, None, &body);
        sse::write(&mut stream, None, sse::DONE);
        stream
    }
}

fn add_delta(target: &mut Value, delta: Value) {
    for (name, piece) in entries(delta).filter(|(_, piece)| !piece.is_null()) {
        let slot = target.slot(&name);
        match piece {
            // Mistral's content switches between strings and lists of parts.
            piece if name == "content" && (piece.is_array() || slot.is_array()) => add_parts(slot, piece),
            Value::String(text) if RUNNING_TEXT.contains(&name.as_str()) => slot.append(&text),
            Value::String(text) if LABELS.contains(&name.as_str()) && !slot.text().is_empty() => drop(text),
            Value::String(text) if *slot != text => slot.append(&text),
            Value::Array(pieces) if name == "tool_calls" => {
                pieces.into_iter().for_each(|piece| add_call(slot.array(), piece));
            }
            Value::Array(pieces) => pieces.into_iter().for_each(|piece| add_entry(slot.array(), piece)),
            piece @ Value::Object(_) => {
                slot.object();
                add_delta(slot, piece);
            }
            piece => *slot = piece,
        }
    }
}

/// Pieces of a call share an index. Some servers give none, or the same one to every call, so a
/// piece that has a name starts a new call if it has an id of its own, or follows whole arguments.
fn add_call(calls: &mut Vec<Value>, piece: Value) {
    let (index, id) = (&piece["index"], piece["id"].text());
    let named = !piece["function"]["name"].text().is_empty();
    let continues = |call: &&mut Value| match (id, call["id"].text()) {
        _ if !index.is_null() && call["index"] != *index => false,
        ("", _) | (_, "") => !(named && index.is_null()),
        (id, known) => id == known || !(named || index.is_null()),
    };
    let is_whole = |call: &Value| {
        let arguments = call["function"]["arguments"].text();
        arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
    };
    match calls.iter_mut().rev().find(continues).filter(|call| !(named && is_whole(call))) {
        Some(call) => add_delta(call, piece),
        None => calls.push(piece),
    }
}

/// Whether `later` is no call of its own: some servers end a call by naming it, or sending it, again.
fn only_repeats(later: &Value, call: &Value) -> bool {
    let (id, arguments) = (later["id"].text(), later["function"]["arguments"].text());
    let earlier = call["function"]["arguments"].text();
    let has_same_id = !id.is_empty() && call["id"] == id;
    later["index"] == call["index"]
        && later["function"]["name"] == call["function"]["name"]
        && match arguments.trim() {
            "" => !earlier.is_empty() && (id.is_empty() || has_same_id),
            _ => has_same_id && arguments == earlier,
        }
}

/// Adds to a list such as `reasoning_details`, where text continues the entry before it.
fn add_entry(list: &mut Vec<Value>, piece: Value) {
    let continues = |last: &&mut Value| {
        let same = |name: &str| last[name] == piece[name];
        let is_text = last.either(&["text", "summary"]).is_string();
        is_text
            && piece["index"].is_number()
            && same("index")
            && same("type")
            && (same("id") || piece["id"].is_null())
    };
    match list.last_mut().filter(continues) {
        Some(last) => add_delta(last, piece),
        None => list.push(piece),
    }
}

fn add_parts(content: &mut Value, piece: Value) {
    let as_parts = |content: Value| match content {
        Value::String(text) if !text.is_empty() => vec![json!({"type": "text", "text": text})],
        other => elements(other).collect(),
    };
    let mut parts =
        if content.is_array() { std::mem::take(content.array()) } else { as_parts(content.take()) };
    for mut part in as_parts(piece) {
        match (parts.last_mut().filter(|last| last["type"] == part["type"]), part["type"].text()) {
            (Some(last), "text") => add_delta(last, part),
            (Some(last), "thinking") => {
                add_parts(last.slot("thinking"), part.extract("thinking"));
                last.overlay(part);
            }
            _ => parts.push(part),
        }
    }
    *content = parts.into();
}
