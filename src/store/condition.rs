//! A condition on one of a trace's attributes, such as `reward=0`.

use std::str::FromStr;

use rusqlite::types::Value;

/// Each before any that it starts with.
const OPERATORS: [&str; 6] = ["!=", "<=", ">=", "=", "<", ">"];

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub name: String,
    /// `None` asks only that the trace has the attribute.
    test: Option<(&'static str, String)>,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let operator_at =
            |at: usize| Some((at, *OPERATORS.iter().find(|sign| written[at..].starts_with(**sign))?));
        let found = written.char_indices().find_map(|(at, _)| operator_at(at));
        let name = written[..found.map_or(written.len(), |(at, _)| at)].trim();
        let test = found.map(|(at, operator)| (operator, written[at + operator.len()..].trim().to_owned()));
        match &test {
            _ if name.is_empty() => Err("write an attribute's name first, as in reward=0".into()),
            Some(("=", value)) if value.starts_with('=') => Err("write one `=`, as in reward=0".into()),
            Some((operator @ ("<" | "<=" | ">" | ">="), value)) if number(value) == Value::Null => {
                Err(format!("`{operator}` compares numbers, and `{value}` is none"))
            }
            _ => Ok(Self { name: name.to_owned(), test }),
        }
    }
}

/// As JSON reads it, so that an id such as `007` stays text. SQL holds a truth value as 1 or 0.
fn number(written: &str) -> Value {
    match serde_json::from_str(written) {
        Ok(serde_json::Value::Bool(truth)) => truth.into(),
        Ok(serde_json::Value::Number(number)) => number.as_i64().map_or(number.as_f64().into(), Value::from),
        _ => Value::Null,
    }
}

impl Condition {
    pub fn has(name: &str) -> Self {
        Self { name: name.to_owned(), test: None }
    }

    /// How to write that `name` is `value`, unless that would be read as something else.
    pub fn written_equal(name: &str, value: &str) -> Option<String> {
        let (written, meant) = (format!("{name}={value}"), Some(("=", value.to_owned())));
        (written.parse() == Ok(Self { name: name.to_owned(), test: meant })).then_some(written)
    }

    pub fn has_test(&self) -> bool {
        self.test.is_some()
    }

    /// Whether a trace with no attributes meets it.
    pub(super) fn holds_without(&self) -> bool {
        matches!(self.test, Some(("!=", _)))
    }

    /// The SQL for a row of `traces`, and its parameters, which are numbered from `first`.
    pub(super) fn sql(&self, first: usize) -> (String, Vec<Value>) {
        let (name, as_number, as_text) = (first, first + 1, first + 2);
        let named =
            format!("SELECT 1 FROM attribute_values AS own WHERE own.trace = n AND own.name = ?{name}");
        let mut params = vec![Value::from(self.name.clone())];
        let Some((operator, value)) = &self.test else { return (format!("EXISTS ({named})"), params) };
        params.push(number(value));
        // A list gives its items. A number that was written as text gives that number, which only an order uses.
        let items = "json_each(iif(json_valid(own.value), own.value, json_quote(own.value))) AS item";
        let test = match *operator {
            "=" | "!=" => {
                params.push(value.clone().into());
                let wanted = format!("(?{as_number}, ?{as_text})");
                let is_item = format!("item.key IS NOT NULL AND item.atom IN {wanted}");
                format!("own.value IN {wanted} OR EXISTS (SELECT 1 FROM {items} WHERE {is_item})")
            }
            _ => format!(
                "EXISTS (SELECT 1 FROM {items} WHERE item.type != 'text' AND item.atom {operator} ?{as_number})"
            ),
        };
        let not = if self.holds_without() { "NOT " } else { "" };
        (format!("{not}EXISTS ({named} AND ({test}))"), params)
    }
}
