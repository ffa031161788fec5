//! Tests of one value, whichever selector found it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use jsonschema::Validator;
use serde_json::Value;

use super::composed::{self, holds};
use super::selector::unfenced;
use super::verdict::quoted;
use super::{Bounds, Pattern, numbers};
use crate::chat::excerpt;

/// A selected value.
pub enum Found<'a> {
    Text(Cow<'a, str>),
    /// Never a string.
    Json(Value),
}

#[derive(Clone, Debug)]
pub enum Matcher {
    Text {
        relation: Relation,
        text: Box<str>,
        ignore_case: bool,
    },
    /// Equal to a list or a map.
    Equals(Box<Value>),
    Regex(Arc<Pattern>),
    Near {
        number: f64,
        within: f64,
    },
    Between(Bounds<f64>),
    /// Valid JSON that holds at least this, if given.
    Json(Option<Box<Value>>),
    Schema(Arc<Validator>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equals,
    Contains,
    StartsWith,
    EndsWith,
}

impl From<Value> for Found<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text.into()),
            other => Self::Json(other),
        }
    }
}

impl Found<'_> {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Json(value) => value.to_string().into(),
        }
    }

    fn json(&self) -> serde_json::Result<Cow<'_, Value>> {
        match self {
            Self::Text(text) => serde_json::from_str(text).map(Cow::Owned),
            Self::Json(value) => Ok(Cow::Borrowed(value)),
        }
    }

    /// A number itself, or the last one in a text.
    fn number(&self) -> Option<f64> {
        match self {
            Self::Text(text) => numbers::last(text).map(|figure| figure.value()),
            Self::Json(value) => value.as_f64(),
        }
    }

    /// Whether its number `fits`. An error when that depends on how the number is read.
    fn has_number(&self, fits: impl Fn(f64) -> bool) -> Result<bool, String> {
        match self {
            Self::Text(text) => numbers::last(text).map_or(Ok(false), |figure| figure.fits(fits)),
            Self::Json(value) => Ok(value.as_f64().is_some_and(fits)),
        }
    }
}

impl fmt::Display for Found<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(&quoted(text)),
            Self::Json(_) => f.write_str(&excerpt(&self.text(), 400)),
        }
    }
}

fn same(left: &Value, right: &Value) -> bool {
    holds(left, right) && holds(right, left)
}

impl Relation {
    fn holds(self, actual: &str, wanted: &str) -> bool {
        let (actual, wanted) = (&*composed::text(actual), &*composed::text(wanted));
        match self {
            Self::Equals => actual.trim() == wanted.trim(),
            Self::Contains => actual.contains(wanted),
            Self::StartsWith => actual.trim_start().starts_with(wanted.trim_start()),
            Self::EndsWith => actual.trim_end().ends_with(wanted.trim_end()),
        }
    }
}

/// By way of upper case, so that `ß` is `ss` and a final `ς` is `σ`.
fn fold_case(text: &str) -> String {
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

impl Matcher {
    pub(super) fn accepts(&self, found: &Found<'_>) -> Result<bool, String> {
        Ok(match (self, found) {
            (Self::Text { relation: Relation::Equals, text, .. }, Found::Json(value)) => {
                serde_json::from_str(text)
                    .or_else(|_| serde_json::from_str(&text.to_lowercase()))
                    .is_ok_and(|wanted| same(value, &wanted))
            }
            (Self::Text { relation, text, ignore_case: true }, _) => {
                relation.holds(&fold_case(&found.text()), &fold_case(text))
            }
            (Self::Text { relation, text, .. }, _) => relation.holds(&found.text(), text),
            (Self::Equals(wanted), Found::Json(value)) => same(value, wanted),
            (Self::Equals(wanted), Found::Text(text)) => {
                serde_json::from_str(unfenced(text)).is_ok_and(|value| same(&value, wanted))
            }
            (Self::Regex(pattern), _) => pattern.is_match(&found.text())?,
            (Self::Near { number, within }, _) => {
                // Allows for binary rounding, which puts 1.1 a hair more than 0.1 away from 1.
                let slack = if *within > 0.0 { (number.abs() + within) * f64::EPSILON * 2.0 } else { 0.0 };
                found.has_number(|actual| (actual - number).abs() <= within + slack)?
            }
            (Self::Between(bounds), _) => found.has_number(|actual| bounds.contain(actual))?,
            (Self::Json(wanted), _) => {
                found.json().is_ok_and(|value| wanted.as_ref().is_none_or(|wanted| holds(&value, wanted)))
            }
            (Self::Schema(schema), _) => found.json().is_ok_and(|value| schema.is_valid(&value)),
        })
    }

    /// What it asks of a value, to follow that value's name.
    pub(super) fn describe(&self, wanted: bool) -> String {
        const IS: [&str; 2] = ["is", "is not"];
        const MATCHES: [&str; 2] = ["matches", "does not match"];
        let json = |value: &Value| excerpt(&value.to_string(), 400).into_owned();
        let (verbs, object) = match self {
            Self::Text { relation, text, ignore_case } => {
                let verbs = match relation {
                    Relation::Equals => IS,
                    Relation::Contains => ["contains", "does not contain"],
                    Relation::StartsWith => ["starts with", "does not start with"],
                    Relation::EndsWith => ["ends with", "does not end with"],
                };
                (verbs, quoted(text) + if *ignore_case { ", ignoring case" } else { "" })
            }
            Self::Equals(value) => (IS, json(value)),
            Self::Regex(pattern) => (MATCHES, format!("/{}/", pattern.as_str())),
            Self::Near { number, within: 0.0 } => (IS, format!("the number {number}")),
            Self::Near { number, within } => (IS, format!("a number within {within} of {number}")),
            Self::Between(bounds) => (IS, bounds.to_string()),
            Self::Json(None) => (IS, "JSON".into()),
            Self::Json(Some(value)) => (IS, format!("JSON with {}", json(value))),
            Self::Schema(_) => (MATCHES, "the JSON Schema".into()),
        };
        format!("{} {object}", verbs[usize::from(!wanted)])
    }

    /// The value, with what was made of it where that is not plain to see.
    pub(super) fn explain(&self, found: &Found<'_>) -> String {
        let note = match (self, found) {
            (Self::Near { .. } | Self::Between(_), Found::Text(_)) => {
                Some(found.number().map_or("no number".into(), |number| format!("read as {number}")))
            }
            (Self::Json(_) | Self::Schema(_), _) => match (found.json(), self) {
                (Err(error), _) => Some(format!("not JSON: {error}")),
                (Ok(value), Self::Schema(schema)) => schema.validate(&value).err().map(|error| {
                    let cause = error.to_string();
                    format!(
                        "at ${}: {}",
                        error.instance_path().as_str().replace('/', "."),
                        excerpt(&cause, 200)
                    )
                }),
                _ => None,
            },
            _ => None,
        };
        note.map_or_else(|| found.to_string(), |note| format!("{found} ({note})"))
    }
}
