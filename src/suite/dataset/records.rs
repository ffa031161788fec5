//! JSON and JSON Lines. Values stay as text until they are used, so no digit of a long id is lost.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::value::RawValue;

use super::column::{Column, Rows, find_heading};
use crate::yaml::{Node, Problem, Result};

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// Reads the rows of one file, which may come in pieces.
pub struct Records<'a> {
    columns: &'a [Column],
    is_found: Vec<bool>,
    /// Those of the last row.
    keys: Vec<String>,
    has_begun: bool,
}

impl<'a> Records<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        Self { columns, is_found: vec![false; columns.len()], keys: Vec::new(), has_begun: false }
    }

    /// Takes the whole values out of `text`. Their line ends stay, so that later lines keep their numbers.
    pub fn read(&mut self, text: &mut String, has_more: bool, rows: &mut Rows<'_>) -> Result<()> {
        let mut values = Vec::new();
        for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
            match value {
                Ok(value) => values.push(value),
                Err(error) if has_more && error.is_eof() => break,
                Err(error) => return Err(Problem::new(format!("bad JSON: {error}"))),
            }
        }
        let start_of = |value: &RawValue| value.get().as_ptr().addr() - text.as_ptr().addr();
        let end = values.last().map_or(0, |last| start_of(last) + last.get().len());
        let records = match values[..] {
            // A file's only value may hold all its rows.
            [] | [_] if !self.has_begun && has_more => return Ok(()),
            [only] if !self.has_begun => {
                items(only).or_else(|| wrapped_items(only, self.columns)).unwrap_or(values)
            }
            _ => values,
        };
        self.has_begun = true;
        let line_ends = |range: Range<usize>| memchr::memchr_iter(b'\n', &text.as_bytes()[range]).count();
        let (mut line, mut counted) = (1, 0);
        for record in records {
            line += line_ends(counted..start_of(record));
            counted = start_of(record);
            self.read_row(record, line as u64, rows)?;
        }
        if has_more {
            *text = "\n".repeat(line - 1 + line_ends(counted..end)) + &text[end..];
        }
        Ok(())
    }

    fn read_row(&mut self, record: &RawValue, line: u64, rows: &mut Rows<'_>) -> Result<()> {
        let fields = object(record)
            .ok_or_else(|| Problem::new(format!("line {line}: a row must be a JSON object")))?;
        if fields.is_empty() {
            return Ok(());
        }
        let mut cells = Vec::with_capacity(self.columns.len());
        for (column, is_found) in self.columns.iter().zip(&mut self.is_found) {
            let value = look_up(&fields, &column.name)?;
            if value.is_none() && column.is_required {
                return Err(column
                    .missing(fields.keys().map(String::as_str))
                    .within(format_args!("line {line}")));
            }
            *is_found |= value.is_some();
            cells.push(value.map(|value| Node::from_json(column.span, value)));
        }
        self.keys.clear();
        self.keys.extend(fields.into_keys());
        rows(line, &cells)
    }

    /// A row may leave out an optional column, but one that no row has is a slip.
    pub fn finish(self) -> Result<()> {
        match self.columns.iter().zip(self.is_found).find(|(_, is_found)| !is_found && !self.keys.is_empty())
        {
            Some((column, _)) => Err(column.missing(self.keys.iter().map(String::as_str))),
            None => Ok(()),
        }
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
