//! Field types for the file format. A serde name that starts with `$` asks the reader for something
//! that plain serde cannot express; see `read.rs`.

use std::borrow::Cow;
use std::ops::Deref;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Span;

/// A value with the place where it was written.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename = "$Each")]
pub struct Spanned<T> {
    pub span: Span,
    pub value: T,
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// The digest of a value as written, leaving out a map's `name`, which only labels it.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename = "$Fingerprint")]
pub struct Fingerprint(pub u128);

/// A short form, or a map with every option.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename = "$Shape")]
#[schemars(untagged, inline, description = "")]
pub enum Brief<Short, Full> {
    #[serde(rename = "other")]
    Short(Short),
    #[serde(rename = "map")]
    Full(Full),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename = "$Shape")]
#[schemars(untagged, inline)]
pub enum OneOrMany<T> {
    #[serde(rename = "other")]
    One(T),
    #[serde(rename = "list")]
    Many(Vec<T>),
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

/// Text that names something to run, read or call, and so never comes from a dataset.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename = "$Authored")]
#[schemars(inline, description = "")]
pub struct Authored(pub String);

/// Any value, both as the user wrote it and as JSON.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename = "$Literal")]
#[schemars(with = "Value", inline, description = "")]
pub struct Literal {
    pub text: String,
    pub value: Value,
}

/// Reads an optional field for which null is a value like any other.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(reader: D) -> Result<Option<T>, D::Error> {
    T::deserialize(reader).map(Some)
}

/// A number that is not negative.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, description = "", extend("minimum" = 0))]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if number >= 0.0 { Ok(Self(number)) } else { Err("this amount cannot be negative") }
    }
}

/// A length of time: seconds, or a number with its unit.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Seconds(pub Duration);

impl TryFrom<String> for Seconds {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const YEAR: f64 = 365.0 * 86_400.0;
        let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
        let read =
            |&(unit, scale): &(&str, f64)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale);
        match units.iter().find_map(read) {
            Some(seconds) if seconds > 0.0 && seconds <= YEAR => Ok(Self(Duration::from_secs_f64(seconds))),
            _ => Err(format!(
                "expected a time above zero, such as `30` (seconds), `500ms` or `2m`, found `{text}`"
            )),
        }
    }
}

impl JsonSchema for Seconds {
    fn schema_name() -> Cow<'static, str> {
        "Seconds".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["number", "string"], "examples": [30, "500ms", "2m"] })
    }
}

/// A fraction, written as `10%` or `0.1`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Share(pub f64);

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().map(|percent: f64| percent / 100.0),
            // A bare 10 could be 10%, ten times or ten rounds.
            None => text.parse().ok().filter(|fraction| *fraction < 1.0),
        };
        let share = share.filter(|share| share.is_finite() && *share >= 0.0);
        share.map(Self).ok_or_else(|| format!("expected a percentage such as `10%`, found `{text}`"))
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"], "examples": ["10%", 0.1] })
    }
}
