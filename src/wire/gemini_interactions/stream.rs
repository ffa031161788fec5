use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::GeminiInteractions;
use crate::wire::codec::{Assembled, Streams};
use crate::wire::lenient::Lenient;
use crate::wire::sse;

impl Streams for GeminiInteractions {
    fn has_token(&self, event: &Value) -> bool {
        event["event_type"] == "step.delta" || event["step"]["name"].is_string()
    }

    fn texts_in<'a>(&self, event: &'a mut Value) -> Vec<&'a mut Value> {
        let is_text = event["delta"]["type"] == "text";
        Vec::from_iter(event.pointer_mut("/delta/text").filter(|_| is_text))
    }

    fn is_last(&self, event: &Value) -> bool {
        event["event_type"] == "interaction.completed"
    }

    fn assemble(&self, events: Vec<Value>) -> Assembled {
        let (mut body, mut steps, mut whole) = (json!({}), BTreeMap::<u64, Value>::new(), false);
        for mut event in events {
            whole |= self.is_last(&event);
            let index = event["index"].count();
            match event.extract("event_type").text() {
                "step.start" => _ = steps.insert(index, event.extract("step")),
                "step.delta" => add_delta(steps.entry(index).or_default(), event.extract("delta")),
                "interaction.status_update" => body.overlay(json!({"status": event["status"]})),
                _ => body.overlay(event.extract("interaction")),
            }
        }
        for step in steps.values_mut() {
            if let Some(Ok(arguments)) = step["arguments"].as_str().map(serde_json::from_str) {
                step["arguments"] = arguments;
            }
        }
        if body["steps"].list().is_empty() {
            body["steps"] = steps.into_values().collect();
        }
        Assembled { body, whole }
    }

    fn stream(&self, mut body: Value) -> String {
        let mut stream = String::new();
        let mut send = |kind: &str, mut event: Value| {
            event["event_type"] = kind.into();
            sse::write(&mut stream, Some(kind), &event);
        };
        let opening = json!({"id": body["id"], "object": "interaction", "model": body["model"], "status": "in_progress"});
        send("interaction.created", json!({"interaction": opening}));
        for (index, step) in body.extract("steps").array().iter_mut().enumerate() {
            let deltas = match step["type"].text() {
                "model_output" => step.extract("content"),
                "function_call" => {
                    let arguments = std::mem::replace(step.slot("arguments"), json!({}));
                    json!({"type": "arguments_delta", "arguments": arguments.written()})
                }
                _ => Value::Null,
            };
            send("step.start", json!({"index": index, "step": step}));
            deltas
                .list()
                .iter()
                .for_each(|delta| send("step.delta", json!({"index": index, "delta": delta})));
            send("step.stop", json!({"index": index}));
        }
        send("interaction.completed", json!({"interaction": body}));
        sse::write(&mut stream, Some("done"), sse::DONE);
        stream
    }
}

fn add_delta(step: &mut Value, mut delta: Value) {
    match delta["type"].text() {
        "arguments_delta" => step.slot("arguments").append(delta["arguments"].text()),
        "thought_summary" => add_content(step.slot("summary").array(), delta.extract("content")),
        "text_annotation_delta" => {
            if let Some(text) = step.slot("content").array().last_mut() {
                text.slot("annotations").array().append(delta.slot("annotations").array());
            }
        }
        "text" | "image" | "audio" | "video" | "document" => add_content(step.slot("content").array(), delta),
        // Any other delta holds fields of its step, such as a signature or a tool's result.
        _ => {
            if step["type"].is_string() {
                delta.extract("type");
            }
            step.overlay(delta);
        }
    }
}

fn add_content(content: &mut Vec<Value>, piece: Value) {
    match content.last_mut().filter(|last| last["type"] == "text" && piece["type"] == "text") {
        Some(last) => last.slot("text").append(piece["text"].text()),
        None => content.push(piece),
    }
}
