//! A reply's other choices, when a request asks for several. The codecs know only the first, so each
//! of the others is given to them as if it were alone.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::codec_of;
use super::lenient::Lenient;
use crate::chat::{Message, Protocol, Reply};

fn field(protocol: Protocol) -> Option<&'static str> {
    match protocol {
        Protocol::OpenaiChat => Some("choices"),
        Protocol::Gemini => Some("candidates"),
        _ => None,
    }
}

pub(super) fn decode(protocol: Protocol, body: &Value) -> Vec<Message> {
    let Some(field) = field(protocol) else { return Vec::new() };
    let alone = |choice| Some(codec_of(protocol).decode_reply(&json!({field: [choice]}))?.message);
    body[field].list().iter().skip(1).filter_map(alone).collect()
}

/// The other choices in a stream, each as it is in a body that is not streamed.
pub(super) fn assemble(protocol: Protocol, events: &[Value]) -> Vec<Value> {
    let Some(field) = field(protocol) else { return Vec::new() };
    let mut streams = BTreeMap::<u64, Vec<Value>>::new();
    for piece in
        events.iter().flat_map(|event| event[field].list()).filter(|piece| piece["index"].count() > 0)
    {
        let mut alone = piece.clone();
        alone.extract("index");
        streams.entry(piece["index"].count()).or_default().push(json!({field: [alone]}));
    }
    let whole = |events| codec_of(protocol).assemble(events).body[field][0].clone();
    streams.into_values().map(whole).collect()
}

pub(super) fn encode(protocol: Protocol, reply: &Reply) -> Vec<Value> {
    let Some(field) = field(protocol) else { return Vec::new() };
    let natives = reply.other_choices.iter().flat_map(|message| &message.native);
    let encoded = natives.filter(|native| native.protocol == protocol).map(|native| {
        let items = native.items.iter().map(|item| item.value()).collect();
        codec_of(protocol).encode_reply(&Reply::default(), items)[field][0].clone()
    });
    encoded.collect()
}

/// Puts them after the first choice of `body`.
pub(super) fn add(protocol: Protocol, body: &mut Value, others: Vec<Value>) {
    let Some(field) = field(protocol) else { return };
    for (mut choice, index) in others.into_iter().zip(1..) {
        *choice.slot("index") = Value::from(index);
        body.slot(field).array().push(choice);
    }
}
