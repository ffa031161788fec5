//! JSON and JSON Lines. Values stay as text until they are used, so no digit of a long id is lost.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::column::{Column, Rows, find_heading};
use crate::yaml::{Node, Problem, Result};

type Object<'a> = BTreeMap<String, &'a RawValue>;

pub fn read(text: &str, columns: &[Column], rows: &mut Rows<'_>) -> Result<()> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let values: Vec<_> =
        values.collect::<Result<_, _>>().map_err(|error| Problem::new(format!("bad JSON: {error}")))?;
    let records = match values[..] {
        [only] => items(only).or_else(|| wrapped_items(only, columns)).unwrap_or(values),
        _ => values,
    };
    let (mut line, mut counted) = (1, 0);
    let mut is_found = vec![false; columns.len()];
    let mut keys = Object::new();
    for record in records {
        let start = record.get().as_ptr().addr() - text.as_ptr().addr();
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..start]).count() as u64;
        counted = start;
        let fields = object(record)
            .ok_or_else(|| Problem::new(format!("line {line}: a row must be a JSON object")))?;
        if fields.is_empty() {
            continue;
        }
        let mut cells = Vec::with_capacity(columns.len());
        for (column, is_found) in columns.iter().zip(&mut is_found) {
            let value = look_up(&fields, &column.name)?;
            if value.is_none() && column.is_required {
                return Err(column
                    .missing(fields.keys().map(String::as_str))
                    .within(format_args!("line {line}")));
            }
            *is_found |= value.is_some();
            cells.push(value.map(|value| Node::from_json(column.span, value)));
        }
        rows(line, &cells)?;
        keys = fields;
    }
    // A row may leave out an optional column, but one that no row has is a slip.
    match columns.iter().zip(is_found).find(|(_, is_found)| !is_found && !keys.is_empty()) {
        Some((column, _)) => Err(column.missing(keys.keys().map(String::as_str))),
        None => Ok(()),
    }
}

fn object(value: &RawValue) -> Option<Object<'_>> {
    serde_json::from_str(value.get()).ok()
}

fn items(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok()
}

/// The rows of `{"data": [...]}`: the one list of objects in an object that is not itself a row.
fn wrapped_items<'a>(value: &'a RawValue, columns: &[Column]) -> Option<Vec<&'a RawValue>> {
    let fields = object(value)?;
    let is_row = columns.iter().all(|column| matches!(look_up(&fields, &column.name), Ok(Some(_))));
    let holds_objects = |list: &Vec<&RawValue>| list.first().is_some_and(|item| item.get().starts_with('{'));
    let mut lists = fields.into_values().filter_map(items).filter(holds_objects);
    lists.next().filter(|_| !is_row && lists.next().is_none())
}

/// The value under `name`, or at the end of it as a dotted path such as `order.items.0`.
fn look_up<'a>(fields: &Object<'a>, name: &str) -> Result<Option<&'a RawValue>> {
    if let Some(place) = find_heading(fields.keys().map(String::as_str), name)? {
        return Ok(fields.values().nth(place).copied());
    }
    let mut steps = name.split('.');
    let first = steps.next().and_then(|key| fields.get(key).copied());
    Ok(steps.fold(first, |value, step| match object(value?) {
        Some(fields) => fields.get(step).copied(),
        None => items(value?)?.get(step.parse::<usize>().ok()?).copied(),
    }))
}
