use serde_json::{Value, json};

use super::OpenaiResponses;
use crate::wire::codec::{Assembled, Streams};
use crate::wire::lenient::Lenient;
use crate::wire::sse;

impl Streams for OpenaiResponses {
    fn has_token(&self, event: &Value) -> bool {
        event["type"].text().ends_with(".delta") || event["item"]["name"].is_string()
    }

    fn texts_in<'a>(&self, event: &'a mut Value) -> Vec<&'a mut Value> {
        let is_text = event["type"] == "response.output_text.delta";
        Vec::from_iter(event.get_mut("delta").filter(|_| is_text))
    }

    fn is_last(&self, event: &Value) -> bool {
        matches!(
            event["type"].text(),
            "response.completed" | "response.incomplete" | "response.failed" | "response.done"
        )
    }

    fn assemble(&self, events: Vec<Value>) -> Assembled {
        let (mut body, mut items, mut unfinished, mut whole) = (json!({}), Vec::new(), String::new(), false);
        for mut event in events {
            if self.is_last(&event) {
                whole = true;
                let status = event["type"].text().trim_start_matches("response.");
                body["status"] = if status == "done" { "completed" } else { status }.into();
            }
            match event.extract("type").text() {
                "response.output_text.delta" => unfinished.push_str(event["delta"].text()),
                "response.output_item.done" => {
                    if event["item"]["type"] == "message" {
                        unfinished.clear();
                    }
                    items.push((event["output_index"].count(), event.extract("item")));
                }
                _ => body.overlay(event.extract("response")),
            }
        }
        items.sort_by_key(|(index, _)| *index);
        let mut items: Vec<_> = items.into_iter().map(|(_, item)| item).collect();
        // The last event repeats the output, but encrypted anew, and some servers leave it empty.
        let repeated = body["output"].list().len();
        if !whole || repeated == 0 || repeated == items.len() {
            if !unfinished.is_empty() {
                items.push(json!({"type": "message", "role": "assistant", "content": unfinished}));
            }
            body["output"] = items.into();
        }
        Assembled { body, whole }
    }

    fn stream(&self, body: Value) -> String {
        let (mut stream, mut sequence) = (String::new(), 0..);
        let mut send = |kind: &str, place: &Value, fields: Value| {
            let mut event = json!({"type": format!("response.{kind}"), "sequence_number": sequence.next()});
            event.overlay(place.clone());
            event.overlay(fields);
            sse::write(&mut stream, event["type"].as_str(), &event);
        };
        let mut opening = body.clone();
        opening.overlay(json!({"status": "in_progress", "output": []}));
        opening.object().retain(|name, _| name != "usage" && name != "incomplete_details");
        send("created", &Value::Null, json!({"response": opening}));
        for (index, item) in body["output"].list().iter().enumerate() {
            let mut place = json!({"output_index": index, "item_id": item["id"]});
            match item["type"].text() {
                "message" => {
                    send("output_item.added", &place, json!({"item": emptied(item, "content", json!([]))}));
                    for (index, part) in item["content"].list().iter().enumerate() {
                        place["content_index"] = index.into();
                        let (kind, field) = if part["type"] == "refusal" {
                            ("refusal", "refusal")
                        } else {
                            ("output_text", "text")
                        };
                        send("content_part.added", &place, json!({"part": emptied(part, field, "".into())}));
                        send(&format!("{kind}.delta"), &place, json!({"delta": part[field], "logprobs": []}));
                        send(&format!("{kind}.done"), &place, json!({field: part[field], "logprobs": []}));
                        send("content_part.done", &place, json!({"part": part}));
                    }
                }
                "function_call" => {
                    send("output_item.added", &place, json!({"item": emptied(item, "arguments", "".into())}));
                    send("function_call_arguments.delta", &place, json!({"delta": item["arguments"]}));
                    send(
                        "function_call_arguments.done",
                        &place,
                        json!({"name": item["name"], "arguments": item["arguments"]}),
                    );
                }
                _ => send("output_item.added", &place, json!({"item": item})),
            }
            send("output_item.done", &json!({"output_index": index}), json!({"item": item}));
        }
        send(body["status"].text(), &Value::Null, json!({"response": body}));
        stream
    }
}

fn emptied(value: &Value, field: &str, empty: Value) -> Value {
    let mut value = value.clone();
    *value.slot(field) = empty;
    value
}
