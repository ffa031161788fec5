//! A request that is being edited. What is not changed keeps its exact text.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::lenient::{Lenient, entries};
use super::{BOOKKEEPING_FIELDS, codec_of, decode_request, params, with_system};
use crate::chat::{Head, Json, Model, Request};

/// Fields that say only how a call is delivered, stored or cached.
const DELIVERY_FIELDS: &[&str] = &["store", "include", "stream_options", "prompt_cache_options", "thread"];

/// What a model was not given as it was asked, in words for the user. Each is listed once.
#[derive(Clone, Debug, Default)]
pub(super) struct Losses(pub Vec<String>);

impl Losses {
    pub fn add(&mut self, loss: impl Into<String>) {
        let loss = loss.into();
        if !self.0.contains(&loss) {
            self.0.push(loss);
        }
    }

    /// Notes that a parameter is left out, unless it asked for nothing.
    pub fn parameter(&mut self, name: &str, value: &Value) {
        if !asks_nothing(name, value) {
            self.add(format!("`{name}` is left out"));
        }
    }
}

/// Whether a model answers the same without this parameter.
pub(super) fn asks_nothing(name: &str, value: &Value) -> bool {
    let is_empty = value.is_null() || *value == json!([]) || *value == json!({});
    is_empty
        || BOOKKEEPING_FIELDS.iter().chain(DELIVERY_FIELDS).any(|known| *known == name)
        || match name {
            "temperature" | "top_p" | "n" | "candidateCount" => value.as_f64() == Some(1.0),
            "frequency_penalty" | "presence_penalty" | "top_logprobs" => value.as_f64() == Some(0.0),
            "parallel_tool_calls" => value == true,
            "modalities" | "responseModalities" | "response_modalities" => {
                value.list().iter().all(|kind| kind.text().eq_ignore_ascii_case("text"))
            }
            "service_tier" => matches!(value.text(), "auto" | "default"),
            "truncation" => value == "disabled",
            "logprobs" | "responseLogprobs" | "background" | "includeThoughts" | "strict" => value == false,
            _ => false,
        }
}

pub(super) struct Draft<'a> {
    original: &'a Request,
    /// Without the history.
    pub body: Value,
    /// Parsed on first use.
    items: Option<Vec<Value>>,
    instructions: Vec<String>,
    pub losses: Losses,
}

impl<'a> Draft<'a> {
    pub fn of(original: &'a Request) -> Self {
        let fields = original.head().fields.iter().map(|(name, value)| (name.clone(), value.value()));
        let body = Value::Object(fields.collect());
        Self { original, body, items: None, instructions: Vec::new(), losses: Losses::default() }
    }

    pub fn model(&self) -> &'a Model {
        self.original.model()
    }

    pub fn items(&mut self) -> &mut Vec<Value> {
        self.items.get_or_insert_with(|| self.original.history.items().into_iter().map(Json::value).collect())
    }

    fn path<'n>(&self, name: &'n str) -> Vec<&'n str> {
        let mut places = codec_of(self.model().protocol).layout().params.iter();
        let place = places.find(|(neutral, path)| *neutral == name && !path.is_empty());
        place.map_or_else(|| vec![name], |(_, path)| path.to_vec())
    }

    /// A parameter by its neutral name; null if it is not set.
    pub fn get(&self, name: &str) -> &Value {
        self.path(name).into_iter().fold(&self.body, |parent, key| &parent[key])
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        *self.path(name).into_iter().fold(&mut self.body, |parent, key| parent.slot(key)) = value.into();
    }

    pub fn take(&mut self, name: &str) -> Value {
        let path = self.path(name);
        params::take(&mut self.body, &path)
    }

    pub fn leave_out(&mut self, name: &str) {
        let value = self.take(name);
        self.losses.parameter(name, &value);
    }

    /// A value that the new name already has stays.
    pub fn rename(&mut self, old: &str, new: &str) {
        let value = self.body.extract(old);
        if !value.is_null() && self.body[new].is_null() {
            *self.body.slot(new) = value;
        }
    }

    /// Adds a paragraph to the system prompt.
    pub fn instruct(&mut self, text: String) {
        self.instructions.push(text);
    }

    pub fn finish(self) -> (Request, Losses) {
        let Self { original, body, items, instructions, losses } = self;
        let field = |(name, value): (String, Value)| {
            let kept = original.head().field(&name).filter(|old| old.value() == value).cloned();
            (name, kept.unwrap_or_else(|| Json::of(&value)))
        };
        let head = Head { fields: entries(body).map(field).collect(), ..original.head().clone() };
        let history = items.map_or_else(
            || original.history.clone(),
            |items| {
                let old = original.history.items().into_iter();
                let old: HashMap<_, _> = old.map(|item| (Json::of(&item.value()).digest(), item)).collect();
                let kept = |new: Json| old.get(&new.digest()).map_or(new, |item| Json::clone(item));
                items.iter().map(Json::of).map(kept).collect()
            },
        );
        let request = Request::new(head, history);
        if instructions.is_empty() {
            return (request, losses);
        }
        let system: Vec<_> = decode_request(&request).system.into_iter().chain(instructions).collect();
        (with_system(&request, &system.join("\n\n")), losses)
    }
}
