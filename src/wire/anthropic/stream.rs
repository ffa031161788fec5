use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Anthropic;
use crate::wire::codec::{Assembled, Streams};
use crate::wire::lenient::{Lenient, elements, entries};
use crate::wire::sse;

impl Streams for Anthropic {
    fn has_token(&self, event: &Value) -> bool {
        event["type"] == "content_block_delta" || event["content_block"]["name"].is_string()
    }

    fn texts_in<'a>(&self, event: &'a mut Value) -> Vec<&'a mut Value> {
        Vec::from_iter(event.pointer_mut("/delta/text"))
    }

    fn is_last(&self, event: &Value) -> bool {
        event["type"] == "message_stop"
    }

    fn assemble(&self, events: Vec<Value>) -> Assembled {
        let (mut body, mut blocks, mut stopped) = (json!({}), BTreeMap::<u64, Value>::new(), false);
        for mut event in events {
            let index = event["index"].count();
            match event.extract("type").text() {
                "message_start" => body.overlay(event.extract("message")),
                "content_block_start" => {
                    blocks.entry(index).or_default().overlay(event.extract("content_block"))
                }
                "content_block_delta" => add_delta(blocks.entry(index).or_default(), event.extract("delta")),
                "content_block_stop" if event["incomplete"] == true => drop(blocks.remove(&index)),
                "message_delta" => {
                    body.overlay(event.extract("delta"));
                    body.slot("usage").overlay(running_totals(event.extract("usage")));
                }
                "message_stop" => stopped = true,
                _ => {}
            }
        }
        body.slot("content").array().extend(blocks.into_values().map(with_input));
        Assembled { whole: stopped || body["stop_reason"].is_string(), body }
    }

    fn stream(&self, mut body: Value) -> String {
        let mut stream = String::new();
        let mut send = |event: Value| sse::write(&mut stream, event["type"].as_str(), &event);
        let blocks = std::mem::replace(&mut body["content"], json!([]));
        let ending = json!({"stop_reason": body["stop_reason"].take(), "stop_sequence": null});
        send(json!({"type": "message_start", "message": body}));
        for (index, mut block) in elements(blocks).enumerate() {
            let deltas = take_deltas(&mut block);
            send(json!({"type": "content_block_start", "index": index, "content_block": block}));
            for delta in deltas {
                send(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            send(json!({"type": "content_block_stop", "index": index}));
        }
        send(json!({"type": "message_delta", "delta": ending, "usage": body["usage"]}));
        send(json!({"type": "message_stop"}));
        stream
    }
}

/// The input is counted anew as well, but gateways that do not count it write zeros.
fn running_totals(mut usage: Value) -> Value {
    const INPUT: [&str; 3] = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    if INPUT.iter().all(|name| usage[name].count() == 0) {
        usage.object().retain(|name, _| !INPUT.contains(&name.as_str()));
    }
    usage
}

/// A delta's fields are named after those of the block that they extend.
fn add_delta(block: &mut Value, delta: Value) {
    for (name, piece) in entries(delta) {
        match (name.as_str(), piece) {
            ("type", _) | (_, Value::Null) => {}
            ("citation", citation) => block.slot("citations").array().push(citation),
            (_, Value::String(text)) => block.slot(&name).append(&text),
            (_, other) => *block.slot(&name) = other,
        }
    }
}

/// Input that is not JSON stays as text, so that the call shows what the model wrote.
fn with_input(mut block: Value) -> Value {
    if let Some(written) = block.extract("partial_json").word() {
        *block.slot("input") = serde_json::from_str(&written).unwrap_or(Value::String(written));
    }
    block
}

/// Empties a block into the deltas that fill it again.
fn take_deltas(block: &mut Value) -> Vec<Value> {
    let mut deltas = Vec::new();
    for name in ["text", "thinking", "signature"] {
        if let Some(Value::String(text)) = block.get_mut(name) {
            deltas.push(json!({"type": format!("{name}_delta"), name: std::mem::take(text)}));
        }
    }
    if let Some(input) = block.get_mut("input") {
        deltas.push(json!({"type": "input_json_delta", "partial_json": std::mem::replace(input, json!({})).to_string()}));
    }
    deltas
}
