//! Times, amounts and nested documents, however an exporter spells them.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil, fmt::rfc2822};
use serde_json::Value;

use crate::chat::Usd;
use crate::wire::lenient::Lenient;

pub(super) const NANOS_PER_MS: i64 = 1_000_000;

/// The object or list that a string holds as JSON, else the value itself.
pub(super) fn embedded(value: &Value) -> Cow<'_, Value> {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
    text.and_then(|text| serde_json::from_str(text).ok()).map_or(Cow::Borrowed(value), Cow::Owned)
}

/// Nanoseconds since the Unix epoch. A time without a zone is UTC, and a number's size tells its unit.
pub(super) fn instant(value: &Value) -> Option<i64> {
    let nanos = match (value, decimal(value)) {
        (Value::Array(pair), _) => {
            i128::from(pair.first()?.number()?) * 1_000_000_000 + i128::from(pair.get(1)?.number()?)
        }
        (_, Some(seconds)) if seconds < 1e11 => (seconds * 1e9) as i128,
        (_, Some(millis)) if millis < 1e14 => (millis * 1e3) as i128 * 1_000,
        (_, Some(micros)) if micros < 1e17 => i128::from(value.number()?) * 1_000,
        (_, Some(_)) => value.number()?.into(),
        (_, None) => written_time(value.as_str()?)?.as_nanosecond(),
    };
    i64::try_from(nanos).ok().filter(|nanos| *nanos > 0)
}

fn written_time(text: &str) -> Option<Timestamp> {
    let without_zone = || TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    text.parse().ok().or_else(without_zone).or_else(|| Some(rfc2822::parse(text).ok()?.timestamp()))
}

pub(super) fn decimal(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

/// Exporters write zero for a price that they do not know.
pub(super) fn charge(value: &Value) -> Option<Usd> {
    decimal(value).filter(|dollars| *dollars > 0.0).map(Usd::from)
}

/// An id that may be written as a number.
pub(super) fn identifier(value: &Value) -> Option<String> {
    value.word().or_else(|| value.as_number().map(ToString::to_string))
}

/// The id of the chat, under the names that applications give it.
pub(super) fn conversation(fields: &Value) -> Option<String> {
    let names = ["conversation_id", "conversationId", "thread_id", "threadId", "session_id", "sessionId"];
    names.iter().find_map(|name| identifier(&fields[*name]))
}
