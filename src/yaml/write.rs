//! Writes values as YAML that reads well, in which any text stays text.

use std::fmt::Write;

use serde_json::Value;

/// A longer collection gets a line for each entry.
const LONGEST_FLOW: usize = 88;
const KEYWORDS: &[&str] = &["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf"];

/// How a file is indented.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// Spaces for each level of a map.
    pub step: usize,
    /// Spaces between a key and the dashes of its list.
    pub list_step: usize,
}

impl Default for Layout {
    fn default() -> Self {
        Self { step: 2, list_step: 2 }
    }
}

impl Layout {
    /// `key: value` as whole lines, the key at `column`.
    pub fn entry(self, key: &str, value: &Value, column: usize) -> String {
        format!("{:column$}{}:{}", "", scalar(key), self.after_mark(value, column, self.list_step))
    }

    /// `- value` as whole lines, the dash at `column`.
    pub fn item(self, value: &Value, column: usize) -> String {
        match value
            .as_object()
            .filter(|fields| fields.len() == 1 || !fields.is_empty() && short_flow(value).is_none())
        {
            Some(fields) => {
                let entries: String =
                    fields.iter().map(|(key, value)| self.entry(key, value, column + 2)).collect();
                format!("{:column$}- {}", "", &entries[column + 2..])
            }
            None => format!("{:column$}-{}", "", self.after_mark(value, column, self.step)),
        }
    }

    fn after_mark(self, value: &Value, column: usize, list_step: usize) -> String {
        let lines: String = match (value, short_flow(value)) {
            (_, Some(flow)) => return format!(" {flow}\n"),
            (Value::Array(items), _) => {
                items.iter().map(|item| self.item(item, column + list_step)).collect()
            }
            (Value::Object(fields), _) => {
                fields.iter().map(|(key, value)| self.entry(key, value, column + self.step)).collect()
            }
            (Value::String(text), _) if fits_block(text) => return block(text, column + self.step),
            _ => return format!(" {}\n", flow(value)),
        };
        format!("\n{lines}")
    }
}

/// A small collection on one line, unless it holds a list of maps or several lines of text.
fn short_flow(value: &Value) -> Option<String> {
    fn is_simple(value: &Value) -> bool {
        match value {
            Value::String(text) => !text.contains('\n'),
            Value::Array(items) => items.iter().all(|item| !item.is_object() && is_simple(item)),
            Value::Object(fields) => fields.values().all(is_simple),
            _ => true,
        }
    }
    let is_collection = value.is_array() || value.is_object();
    (is_collection && is_simple(value)).then(|| flow(value)).filter(|flow| flow.len() <= LONGEST_FLOW)
}

/// The value on one line.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) if !fields.is_empty() => {
            let entries = fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Whether the character stands for itself in any YAML reader, and in a terminal.
fn is_printable(c: char) -> bool {
    !c.is_control()
        && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn scalar(text: &str) -> String {
    let is_harmless =
        |c: char| c.is_ascii_alphanumeric() || " _-./@()'!".contains(c) || !c.is_ascii() && is_printable(c);
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with(char::is_whitespace)
        && text.chars().all(is_harmless)
        && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.to_owned();
    }
    if text.contains(['"', '\\']) && text.chars().all(is_printable) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    Value::from(text).to_string().chars().fold(String::new(), |mut quoted, c| {
        _ = if is_printable(c) { quoted.write_char(c) } else { write!(quoted, "\\u{:04x}", u32::from(c)) };
        quoted
    })
}

/// Space at the end of a line is quoted, since editors strip it.
fn fits_block(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| {
            !line.ends_with(char::is_whitespace) && line.chars().all(|c| c == '\t' || is_printable(c))
        })
}

fn block(text: &str, column: usize) -> String {
    let header = if text.ends_with('\n') { " |\n" } else { " |-\n" };
    let indented =
        |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("{:column$}{line}\n", "") };
    header.to_owned() + &text.lines().map(indented).collect::<String>()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn text() -> impl Strategy<Value = String> {
        let piece = prop_oneof![
            "[a-z包 ]{1,6}",
            "[\n\n\n\r\t \"'\\\\#:,&*!|>%@`{}\\[\\]?~\u{85}\u{a0}\u{2028}\u{feff}\u{0}\u{1b}-]",
            "(null|true|No|1e3|007|<<|---|\\.\\.\\.|: | #|- |\n\n|\n  )",
        ];
        prop::collection::vec(piece, 0..7).prop_map(|pieces| pieces.concat())
    }

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![6 => text().prop_map(Value::from), 1 => any::<i32>().prop_map(Value::from), 1 => Just(json!(null))];
        leaf.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, cases: 1500, ..ProptestConfig::default() })]
        #[test]
        fn every_value_reads_back(value in value(), step in 2..5usize, is_indented in any::<bool>()) {
            let layout = Layout { step, list_step: if is_indented { step } else { 0 } };
            let written = layout.entry("key", &value, 0);
            prop_assert_eq!(crate::yaml::parse(&written, 0).and_then(|root| root.read::<Value>()).map_err(|error| error.to_string()), Ok(json!({ "key": value })), "{}", written);
        }
    }
}
