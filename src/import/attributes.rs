//! What a source says about a whole trace, such as its user, its release or a reward.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::values::embedded;
use crate::chat::{Digest, Json, excerpt};
use crate::matching::Masks;
use crate::wire::lenient::Lenient;

const MOST_KEPT: usize = 64;
const LONGEST_NAME: usize = 128;
const LONGEST_TEXT: usize = 512;
const LONGEST_LIST: usize = 32;
/// A longer text is content, and no label.
const LONGEST_READ: usize = 4096;
/// Says how many attributes there was no room for.
const LEFT_OUT: &str = "evalharness.attributes_left_out";

/// A field whose name ends so holds a credential, whatever its value looks like.
const CREDENTIALS: &[&str] = &[
    "apikey",
    "secretkey",
    "accesskey",
    "privatekey",
    "token",
    "secret",
    "password",
    "authorization",
    "cookie",
];

/// Plain values by name. The first value of a name stays.
#[derive(Default)]
pub(super) struct Attributes {
    kept: BTreeMap<String, Value>,
    left_out: HashSet<Digest>,
}

impl Attributes {
    /// Keeps a string, a number, a truth value or a list of them, and passes over anything else.
    pub fn add(&mut self, name: &str, value: &Value) {
        let is_plain = |value: &Value| match value {
            Value::String(text) => !text.is_empty(),
            other => other.is_number() || other.is_boolean(),
        };
        let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
        let is_credential = CREDENTIALS.iter().any(|end| letters.to_ascii_lowercase().ends_with(end));
        let items = value.list();
        if items.is_empty() || !items.iter().all(is_plain) || is_credential || self.kept.contains_key(name) {
            return;
        }
        let fits = self.kept.len() < MOST_KEPT
            && name.len() <= LONGEST_NAME
            && items.len() <= LONGEST_LIST
            && items.iter().map(|item| item.text().len()).sum::<usize>() <= LONGEST_READ;
        match fits {
            true => _ = self.kept.insert(name.to_owned(), value.clone()),
            false => _ = self.left_out.insert(Digest::of(name)),
        }
    }

    /// Adds each field of an object whose name `is_wanted`.
    pub fn add_fields(&mut self, fields: &Value, is_wanted: impl Fn(&str) -> bool) {
        let fields = embedded(fields);
        let wanted = fields.as_object().into_iter().flatten().filter(|(name, _)| is_wanted(name));
        wanted.for_each(|(name, value)| self.add(name, value));
    }

    pub fn into_header(mut self) -> BTreeMap<String, Json> {
        if !self.left_out.is_empty() {
            self.kept.insert(LEFT_OUT.into(), self.left_out.len().into());
        }
        self.kept.into_iter().map(|(name, value)| (name, Json::of(&value))).collect()
    }
}

/// Whether a field of some metadata is the application's, and not one that LangChain gives each span.
pub(super) fn is_applications(name: &str) -> bool {
    !["__", "ls_", "lc_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// Masks names and values. Long texts are cut only after that, so that no secret is cut in two.
pub(super) fn mask(attributes: &mut BTreeMap<String, Json>, masks: &mut Masks) {
    for (mut name, value) in std::mem::take(attributes) {
        let mut value = value.value();
        masks.string(&mut name);
        mask_value(&mut value, masks);
        attributes.insert(name, Json::of(&value));
    }
}

fn mask_value(value: &mut Value, masks: &mut Masks) {
    match value {
        Value::String(text) => {
            masks.string(text);
            *text = excerpt(text, LONGEST_TEXT).into_owned();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_value(item, masks)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_value(field, masks)),
        // A pattern may match a number, such as a phone number.
        Value::Number(number) => {
            let mut text = number.to_string();
            if masks.string(&mut text) {
                *value = text.into();
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}
