//! Reading and building JSON that may have any shape. None of this can panic.

use serde_json::{Map, Value};

pub(crate) trait Lenient {
    /// The first of these fields that is not null, else null.
    fn either(&self, names: &[&str]) -> &Value;
    /// The string, or an empty one.
    fn text(&self) -> &str;
    /// The string, unless it is empty.
    fn word(&self) -> Option<String>;
    /// The string itself, or the JSON text of anything else but null.
    fn written(&self) -> String;
    /// The elements of an array; a lone value counts as one, and null as none.
    fn list(&self) -> &[Value];
    /// A whole number, however it is written.
    fn number(&self) -> Option<u64>;
    fn count(&self) -> u64 {
        self.number().unwrap_or(0)
    }
    /// The object, which replaces anything else that was here.
    fn object(&mut self) -> &mut Map<String, Value>;
    /// The array, which replaces anything else that was here.
    fn array(&mut self) -> &mut Vec<Value>;
    /// The field, made null if it was missing.
    fn slot(&mut self, name: &str) -> &mut Value {
        self.object().entry(name).or_insert(Value::Null)
    }
    /// Takes a field out; null if it was missing.
    fn extract(&mut self, name: &str) -> Value;
    fn append(&mut self, more: &str);
    /// Copies the fields of `newer` that are not null.
    fn overlay(&mut self, newer: Value) {
        for (name, value) in entries(newer).filter(|(_, value)| !value.is_null()) {
            self.object().insert(name, value);
        }
    }
}

impl Lenient for Value {
    fn either(&self, names: &[&str]) -> &Value {
        names.iter().map(|name| &self[*name]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn word(&self) -> Option<String> {
        self.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn written(&self) -> String {
        match self {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    fn list(&self) -> &[Value] {
        match self {
            Value::Null => &[],
            Value::Array(values) => values,
            other => std::slice::from_ref(other),
        }
    }

    fn number(&self) -> Option<u64> {
        let float = || self.as_f64().filter(|number| *number >= 0.0).map(|number| number as u64);
        self.as_u64().or_else(float).or_else(|| self.as_str()?.parse().ok())
    }

    fn object(&mut self) -> &mut Map<String, Value> {
        if !self.is_object() {
            *self = Map::new().into();
        }
        self.as_object_mut().expect("it was just made an object")
    }

    fn array(&mut self) -> &mut Vec<Value> {
        if !self.is_array() {
            *self = Value::Array(Vec::new());
        }
        self.as_array_mut().expect("it was just made an array")
    }

    fn extract(&mut self, name: &str) -> Value {
        self.as_object_mut().and_then(|fields| fields.shift_remove(name)).unwrap_or_default()
    }

    fn append(&mut self, more: &str) {
        match self {
            Value::String(text) => text.push_str(more),
            other => *other = more.into(),
        }
    }
}

/// The fields of an object; anything else has none.
pub(crate) fn entries(mut value: Value) -> impl Iterator<Item = (String, Value)> {
    std::mem::take(value.object()).into_iter()
}

/// The elements of an array; anything else has none.
pub(crate) fn elements(mut value: Value) -> impl Iterator<Item = Value> {
    std::mem::take(value.array()).into_iter()
}
