//! What a trace's attributes say about its group, and about whether people found it good.

use serde_json::Value;

use crate::trace::{Summary, Trace};
use crate::wire::lenient::Lenient;

/// The group of the traces that lack the key.
pub const NO_VALUE: &str = "(none)";
const GOOD: &[&str] = &["1", "true", "yes", "pass", "good", "correct", "positive", "thumbsup"];
const BAD: &[&str] = &["0", "false", "no", "fail", "bad", "incorrect", "negative", "thumbsdown"];

/// An attribute's value, or its items. `1.0` is written as `1`.
pub fn attribute_values(trace: &Trace, key: &str) -> Option<Vec<String>> {
    let text = |item: &Value| {
        item.as_f64().filter(|_| item.is_f64()).map_or_else(|| item.written(), |n| n.to_string())
    };
    Some(trace.header.attributes.get(key)?.value().list().iter().map(text).collect())
}

/// A trace with a list, such as of tags, is in the group of each item.
pub(super) fn groups(trace: &Trace, key: &str) -> Vec<String> {
    let own = || match key {
        "model" => Some(Summary::of(trace).model).filter(|name| !name.is_empty()),
        "source" => Some(trace.header.source.name().to_owned()),
        "ending" => trace.outcome.as_ref().map(|outcome| outcome.ending.to_string()),
        _ => None,
    };
    let mut groups =
        attribute_values(trace, key).unwrap_or_else(|| vec![own().unwrap_or_else(|| NO_VALUE.into())]);
    groups.sort();
    groups.dedup();
    groups
}

/// `None` for a value that says neither good nor bad.
pub(super) fn label(trace: &Trace, key: &str) -> Option<bool> {
    let [value] = &attribute_values(trace, key)?[..] else { return None };
    let word = value.to_lowercase().replace(['_', ' '], "");
    [(GOOD, true), (BAD, false)]
        .into_iter()
        .find(|(words, _)| words.contains(&&*word))
        .map(|(_, is_good)| is_good)
}
