//! Rows in YAML. They are rewritten as JSON, line for line, so that they are data like any other rows.

use serde_json::Value;

use crate::yaml::{self, Content, Node, Problem, Result, Style};

pub fn as_json(text: &str) -> Result<String> {
    let root = yaml::parse(text, 0).map_err(|problem| {
        Problem::new(problem.message).within(format_args!("line {}", problem.span.unwrap_or_default().line))
    })?;
    let mut json = String::new();
    if !root.is_null() {
        write(&root, &mut json, &mut 1, 0);
    }
    Ok(json)
}

fn write(node: &Node, json: &mut String, line: &mut u32, depth: usize) {
    // A row lies in a list, which may lie in a map.
    if depth <= 2 && node.entries().is_some() && node.span.line > *line {
        json.extend((*line..node.span.line).map(|_| '\n'));
        *line = node.span.line;
    }
    match &node.content {
        Content::Scalar(..) if node.is_null() => *json += "null",
        Content::Scalar(text, Style::Plain)
            if matches!(serde_json::from_str(text), Ok(Value::Number(_) | Value::Bool(_))) =>
        {
            *json += text
        }
        Content::Scalar(text, _) => *json += &Value::from(&**text).to_string(),
        Content::List(items) => {
            json.push('[');
            for (at, item) in items.iter().enumerate() {
                json.extend((at > 0).then_some(','));
                write(item, json, line, depth + 1);
            }
            json.push(']');
        }
        Content::Map(entries) => {
            json.push('{');
            for (at, (key, value)) in entries.iter().enumerate() {
                *json += &format!("{}{}:", if at > 0 { "," } else { "" }, Value::from(key.text()));
                write(value, json, line, depth + 1);
            }
            json.push('}');
        }
    }
}
