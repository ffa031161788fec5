//! Compares text in Unicode's composed form (NFC), since `é` can be written as one code point or two.

use std::borrow::Cow;

use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::chat;

pub fn text(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Whether `actual` has at least what `wanted` has.
pub fn holds(actual: &Value, wanted: &Value) -> bool {
    chat::holds(actual, wanted) || chat::holds(&json(actual), &json(wanted))
}

fn json(value: &Value) -> Value {
    match value {
        Value::String(written) => text(written).into(),
        Value::Array(items) => items.iter().map(json).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (text(name), json(field))).collect(),
        other => other.clone(),
    }
}
