//! The dialects of JSON Schema that vendors take.

use serde_json::{Value, json};

use super::params::camel_case_keys;
use crate::wire::lenient::Lenient;

/// Anthropic rejects these in the schema of an answer. Source: anthropic/lib/_parse/_transform.py.
const BOUNDS: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
];

/// Visits a schema, and then each schema within it.
fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if !schema.is_object() {
        return;
    }
    visit(schema);
    for (keyword, value) in schema.object() {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(schemas)) => {
                schemas.values_mut().for_each(|schema| walk(schema, visit));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| walk(schema, visit));
            }
            ("items" | "additionalProperties", schema) => walk(schema, visit),
            _ => {}
        }
    }
}

fn is_of_objects(schema: &Value) -> bool {
    schema["type"].list().iter().any(|kind| kind == "object")
}

/// Gemini's own dialect is that of OpenAPI, in either case.
pub(super) fn from_gemini(mut schema: Value) -> Value {
    walk(&mut schema, &mut |schema| {
        camel_case_keys(schema);
        schema.extract("propertyOrdering");
        let is_nullable = schema.extract("nullable") == true;
        if let Some(kind) = schema["type"].word().map(|kind| kind.to_ascii_lowercase()) {
            schema["type"] = if is_nullable { json!([kind, "null"]) } else { kind.into() };
        }
        // Its whole numbers may be written as strings.
        for bound in BOUNDS {
            if let Some(number) = schema[bound].as_str().and_then(|text| text.parse::<u64>().ok()) {
                schema[bound] = number.into();
            }
        }
    });
    schema
}

/// Closes every object, and moves bounds into descriptions. Tells whether that changes what fits it.
pub(super) fn for_anthropic(schema: &mut Value) -> bool {
    let mut is_changed = false;
    walk(schema, &mut |schema| {
        if is_of_objects(schema) {
            let before = schema.object().insert("additionalProperties".into(), false.into());
            is_changed |= before.is_some_and(|before| before != false);
        }
        for bound in BOUNDS {
            let value = schema.extract(bound);
            if !value.is_null() {
                let described = format!("{} ({bound}: {value})", schema["description"].text());
                (schema["description"], is_changed) = (described.trim_start().into(), true);
            }
        }
    });
    is_changed
}

/// The schema with its objects closed, if OpenAI can then enforce it: no property may be optional.
pub(super) fn strict_for_openai(schema: &Value) -> Option<Value> {
    let (mut closed, mut fits) = (schema.clone(), is_of_objects(schema));
    walk(&mut closed, &mut |schema| {
        if is_of_objects(schema) {
            let is_required =
                |name: &String| schema["required"].list().iter().any(|required| required == name);
            fits &= schema["properties"].as_object().is_some_and(|all| all.keys().all(is_required));
            fits &= *schema.object().entry("additionalProperties").or_insert(false.into()) == false;
        }
        fits &= schema["oneOf"].is_null() && schema["allOf"].is_null();
    });
    fits.then_some(closed)
}
