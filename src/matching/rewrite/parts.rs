//! A request cut into its system prompt, its other fields and its messages, in any protocol.

use serde_json::Value;

use crate::chat::{Digest, Digester, Head, History, Json, Model, Request};
use crate::matching::Keys;
use crate::matching::compare::SYSTEM_FIELDS;
use crate::wire;

/// Each piece with the body field that holds it. One with no field leads the history.
pub(super) type System = Vec<(Option<String>, Json)>;

pub(super) struct Parts {
    /// Without the system prompt.
    pub head: Head,
    pub system: System,
    pub messages: Vec<Json>,
}

impl Parts {
    pub fn of(request: &Request) -> Self {
        let mut head = request.head().clone();
        let fields = head.fields.extract_if(.., |(name, _)| SYSTEM_FIELDS.contains(&name.as_str()));
        let mut system: System = fields.map(|(name, value)| (Some(name), value)).collect();
        let mut items = request.history.items().into_iter().cloned().peekable();
        let is_system = |item: &Json| matches!(item.value()["role"].as_str(), Some("system" | "developer"));
        system.extend(std::iter::from_fn(|| items.next_if(is_system)).map(|item| (None, item)));
        Self { head, system, messages: items.collect() }
    }

    pub fn into_request(mut self) -> Request {
        let mut history = History::default();
        for (field, piece) in self.system {
            match field {
                Some(name) => self.head.fields.push((name, piece)),
                None => history.push(piece),
            }
        }
        history.extend(self.messages);
        Request::new(self.head, history)
    }

    /// `model` speaks the request's protocol.
    pub fn set_model(&mut self, model: &Model) {
        let bare = Request::new(self.head.clone(), History::default());
        self.head = wire::with_model(&bare, model).head().clone();
    }

    pub fn system_texts(&self) -> Vec<String> {
        self.system.iter().flat_map(|(_, piece)| texts(piece)).collect()
    }

    pub fn system_key(&self, keys: &mut Keys) -> Digest {
        self.system.iter().fold(Digest::default(), |key, (_, piece)| key.then(keys.json(piece)))
    }

    pub fn head_key(&self, keys: &mut Keys) -> Digest {
        Digester::default().text(&self.head.model.provider).digest(keys.head(&self.head)).finish()
    }

    /// Stands for all that says who is asking.
    pub fn opening(&self, keys: &mut Keys) -> Digest {
        let first = self.messages.first().filter(|_| self.system.is_empty()).map(|first| keys.json(first));
        self.head_key(keys).then(self.system_key(keys)).then(first.unwrap_or_default())
    }
}

/// Whether a history item may hold text that the agent's author wrote.
pub(super) fn is_prompt(item: &Value) -> bool {
    matches!(item["role"].as_str(), Some("user" | "system" | "developer"))
        || item["role"].is_null() && item["parts"].is_array()
}

/// The plain texts of a system prompt or a message. A tool's result is none of them.
fn texts_in(value: &mut Value) -> Vec<&mut String> {
    let content = ["content", "parts"].into_iter().find(|key| value.get(key).is_some());
    fn of_block(block: &mut Value) -> Option<&mut String> {
        match if block.is_string() { block } else { block.get_mut("text")? } {
            Value::String(text) => Some(text),
            _ => None,
        }
    }
    let content = match content {
        Some(key) => &mut value[key],
        None => value,
    };
    match content {
        Value::Array(blocks) => blocks.iter_mut().filter_map(of_block).collect(),
        block => of_block(block).into_iter().collect(),
    }
}

pub(super) fn texts(json: &Json) -> Vec<String> {
    texts_in(&mut json.value()).into_iter().map(std::mem::take).collect()
}

/// `json` with each of its texts converted. Its exact form is kept when none changes.
pub(super) fn with_texts<E>(
    json: &Json,
    mut convert: impl FnMut(&str) -> Result<String, E>,
) -> Result<Json, E> {
    let (mut value, mut has_changed) = (json.value(), false);
    for text in texts_in(&mut value) {
        let converted = convert(text)?;
        has_changed |= converted != *text;
        *text = converted;
    }
    Ok(if has_changed { Json::of(&value) } else { json.clone() })
}

/// Whether the two are the same but for their texts.
pub(super) fn have_one_shape(left: &Json, right: &Json, keys: &mut Keys) -> bool {
    let [left, right] = [left, right].map(|json| {
        let mut value = json.value();
        texts_in(&mut value).into_iter().for_each(String::clear);
        keys.json(&Json::of(&value))
    });
    left == right
}
