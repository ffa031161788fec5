//! Parameters have neutral names, those of Chat Completions, and a place in each protocol's body.

use serde_json::{Map, Value};

use super::lenient::{Lenient, entries};

/// Neutral names, each with its path in a body. An empty path means that the protocol lacks it.
pub(super) type Places = &'static [(&'static str, &'static [&'static str])];

/// Writes one parameter into `body`. A name with no place of its own is passed through.
pub(super) fn place(body: &mut Value, places: Places, name: &str, value: Value) {
    match places.iter().find(|(neutral, _)| *neutral == name) {
        Some((_, [])) => {}
        Some((_, path)) => merge(path.iter().fold(body, |parent, key| parent.slot(key)), value),
        None => merge(body.slot(name), value),
    }
}

/// Objects and lists add to what is there, so `generationConfig` can stand beside `temperature`,
/// and a provider's own tools beside the declared ones.
fn merge(target: &mut Value, value: Value) {
    match (target, value) {
        (Value::Array(list), Value::Array(more)) => list.extend(more),
        (target @ Value::Object(_), more @ Value::Object(_)) => {
            entries(more).for_each(|(name, value)| merge(target.slot(&name), value));
        }
        (target, value) => *target = value,
    }
}

/// The parameters in `body` under their neutral names, followed by the rest of it.
pub(super) fn gather(mut body: Value, places: Places) -> Map<String, Value> {
    let mut params = Map::new();
    for (name, path) in places {
        let value = take(&mut body, path);
        if !value.is_null() {
            params.insert((*name).to_owned(), value);
        }
    }
    params.extend(entries(body));
    params
}

/// Removes the value at `path`, and any object that this leaves empty.
pub(super) fn take(parent: &mut Value, path: &[&str]) -> Value {
    match path {
        [] => Value::Null,
        [name] => parent.extract(name),
        [name, rest @ ..] => {
            let Some(child) = parent.get_mut(name) else { return Value::Null };
            let value = take(child, rest);
            if child.as_object().is_some_and(Map::is_empty) {
                parent.extract(name);
            }
            value
        }
    }
}

/// Chat Completions takes one stop sequence or a list; the others take only a list.
pub(super) fn as_list(value: &Value) -> Value {
    value.list().into()
}

/// The tool that a `tool_choice` in the style of Chat Completions forces.
pub(super) fn forced_tool(choice: &Value) -> Option<&str> {
    choice["function"]["name"].as_str()
}

/// The schema in a `response_format`.
pub(super) fn response_schema(format: &Value) -> Option<&Value> {
    format["json_schema"].get("schema")
}

/// What a system prompt says in place of a `response_format`.
pub(super) fn asking_for_json(schema: Option<&Value>) -> String {
    match schema {
        Some(schema) => format!("Answer with JSON that fits this schema, with no code fence: {schema}"),
        None => "Answer with JSON and nothing else.".into(),
    }
}
