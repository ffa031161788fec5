use serde_json::{Value, json};

use super::Gemini;
use crate::wire::codec::{Assembled, Replies, Streams};
use crate::wire::lenient::{Lenient, elements};
use crate::wire::sse;

impl Streams for Gemini {
    fn has_token(&self, event: &Value) -> bool {
        event["candidates"][0]["content"]["parts"].list().iter().any(|part| part["text"] != "")
    }

    fn texts_in<'a>(&self, event: &'a mut Value) -> Vec<&'a mut Value> {
        let parts = event.pointer_mut("/candidates/0/content/parts").and_then(Value::as_array_mut);
        let spoken = parts.into_iter().flatten().filter(|part| part["thought"] != true);
        spoken.filter_map(|part| part.get_mut("text")).collect()
    }

    fn is_last(&self, event: &Value) -> bool {
        event["candidates"][0]["finishReason"].is_string()
            || event["promptFeedback"]["blockReason"].is_string()
    }

    fn assemble(&self, events: Vec<Value>) -> Assembled {
        let (mut body, mut candidate, mut parts) = (json!({}), json!({}), Vec::new());
        for mut event in events {
            for mut piece in elements(event.extract("candidates")).filter(|piece| piece["index"].count() == 0)
            {
                elements(piece.extract("content").extract("parts"))
                    .for_each(|part| add_part(&mut parts, part));
                candidate.overlay(piece);
            }
            if self.decode_usage(&event["usageMetadata"]).is_none() {
                event.extract("usageMetadata");
            }
            body.overlay(event);
        }
        candidate["content"] = json!({"role": "model", "parts": parts});
        body["candidates"] = json!([candidate]);
        Assembled { whole: self.is_last(&body), body }
    }

    fn stream(&self, body: Value) -> String {
        let mut stream = String::new();
        sse::write(&mut stream, None, body);
        stream
    }
}

/// Joins running text. A part with a signature must stay as it came.
fn add_part(parts: &mut Vec<Value>, part: Value) {
    let is_plain = |part: &Value| {
        part["text"].is_string()
            && part
                .as_object()
                .is_some_and(|fields| fields.keys().all(|name| name == "text" || name == "thought"))
    };
    match parts
        .last_mut()
        .filter(|last| is_plain(last) && is_plain(&part) && last["thought"] == part["thought"])
    {
        Some(last) => last.slot("text").append(part["text"].text()),
        None => parts.push(part),
    }
}
