//! Puts a row's values where a dataset entry says `{{ column }}`. A value is never searched for more.

use super::column::Column;
use crate::yaml::{Content, Node, Problem, Result, Span, Style};

/// The most text that filling in may add to one string.
const MAX_FILLED_BYTES: usize = 16 << 20;
/// Keys of a case that a row may leave empty.
const OPTIONAL: &[&str] = &["name", "tags", "history", "trials", "skip", "critical"];
/// Keys that hold the user's own data, in which no key means anything to us.
const DATA: &[&str] =
    &["args", "when", "result", "error", "equals", "json", "json_schema", "with", "arguments", "parameters"];

pub struct Template {
    root: Part,
    columns: Vec<Column>,
}

enum Part {
    Fixed(Node),
    Text(Span, Vec<Piece>, Setting),
    List(Span, Vec<Part>),
    Map(Span, Vec<(Node, Part)>),
}

enum Piece {
    Text(String),
    Cell(usize),
}

/// What a string is for, which decides what an empty or odd value does to it.
#[derive(Clone, Copy, Default)]
struct Setting {
    in_case: bool,
    in_check: bool,
    in_data: bool,
    is_regex: bool,
    is_optional: bool,
}

impl Setting {
    fn under(self, key: &str) -> Self {
        if self.in_data {
            return self;
        }
        Self {
            in_case: true,
            in_check: self.in_check || key == "expect",
            in_data: DATA.contains(&key),
            is_regex: key == "regex",
            is_optional: !self.in_case && OPTIONAL.contains(&key),
        }
    }
}

impl Template {
    pub fn new(entry: &Node) -> Result<Self> {
        let mut columns = Vec::new();
        let root = Part::new(entry, Setting::default(), &mut columns);
        if columns.is_empty() {
            return Err(Problem::new(
                "this entry uses no column, so its rows would all be alike; write `input: \"{{ column }}\"`",
            ));
        }
        Ok(Self { root, columns })
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// `cells` holds a row's value for each of [`Self::columns`].
    pub fn fill(&self, cells: &[Option<Node>]) -> Result<Node> {
        self.fill_part(&self.root, cells).map(|case| case.expect("only a key's value is left out"))
    }

    /// `None` for an optional key whose cell is empty.
    fn fill_part(&self, part: &Part, cells: &[Option<Node>]) -> Result<Option<Node>> {
        Ok(Some(match part {
            Part::Fixed(node) => node.clone(),
            Part::Text(span, pieces, setting) => return self.fill_text(*span, pieces, *setting, cells),
            Part::List(span, items) => {
                let items = items.iter().filter_map(|item| self.fill_part(item, cells).transpose());
                Node::list(*span, items.collect::<Result<Vec<_>>>()?)
            }
            Part::Map(span, entries) => {
                let mut filled = Vec::with_capacity(entries.len());
                for (key, value) in entries {
                    filled.extend(self.fill_part(value, cells)?.map(|value| (key.clone(), value)));
                }
                Node::map(*span, filled)
            }
        }))
    }

    fn fill_text(
        &self,
        span: Span,
        pieces: &[Piece],
        setting: Setting,
        cells: &[Option<Node>],
    ) -> Result<Option<Node>> {
        let cell = |index: usize| {
            let given = cells[index].as_ref();
            let filled = given.filter(|cell| !cell.is_null() && !cell.text().trim().is_empty());
            if filled.is_none() && setting.in_check && !setting.in_data {
                let name = &self.columns[index].name;
                return Err(span.problem(format!(
                    "the column `{name}` is empty, which leaves this check nothing to look for"
                )));
            }
            Ok(if setting.in_data { given } else { filled })
        };
        if let ([Piece::Cell(index)], false) = (pieces, setting.is_regex) {
            return match cell(*index)? {
                Some(cell) => Ok(Some(Node { span, content: cell.content.clone() })),
                None if setting.is_optional => Ok(None),
                None => Err(span.problem(format!("the column `{}` is empty", self.columns[*index].name))),
            };
        }
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(fixed) => text.push_str(fixed),
                Piece::Cell(index) => match cell(*index)?.map_or("", Node::text) {
                    value if setting.is_regex => text.push_str(&regex::escape(value)),
                    value => text.push_str(value),
                },
            }
            if text.len() > MAX_FILLED_BYTES {
                return Err(
                    span.problem(format!("this text grows past the limit of {} MB", MAX_FILLED_BYTES >> 20))
                );
            }
        }
        Ok(Some(Node::scalar(span, &text, Style::Filled)))
    }
}

impl Part {
    fn new(node: &Node, setting: Setting, columns: &mut Vec<Column>) -> Self {
        let is_fixed = |part: &Part| matches!(part, Part::Fixed(_));
        let templated = match &node.content {
            Content::Scalar(text, _) => {
                let pieces = pieces(text, |name| {
                    let index = columns.iter().position(|column| column.name == name).unwrap_or_else(|| {
                        columns.push(Column { name: name.into(), span: node.span, is_required: false });
                        columns.len() - 1
                    });
                    columns[index].is_required |= !setting.is_optional;
                    index
                });
                let has_cell = pieces.iter().any(|piece| matches!(piece, Piece::Cell(_)));
                has_cell.then_some(Self::Text(node.span, pieces, setting))
            }
            Content::List(items) => {
                let items: Vec<_> = items.iter().map(|item| Self::new(item, setting, columns)).collect();
                (!items.iter().all(is_fixed)).then_some(Self::List(node.span, items))
            }
            Content::Map(entries) => {
                let entry = |(key, value): &(Node, Node)| {
                    (key.clone(), Self::new(value, setting.under(key.text()), columns))
                };
                let entries: Vec<_> = entries.iter().map(entry).collect();
                (!entries.iter().all(|(_, value)| is_fixed(value))).then_some(Self::Map(node.span, entries))
            }
        };
        templated.unwrap_or_else(|| Self::Fixed(node.clone()))
    }
}

/// Braces around anything that holds a brace or a quote, as JSON does, are ordinary text.
fn pieces(text: &str, mut column: impl FnMut(&str) -> usize) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut fixed = String::new();
    for part in text.split_inclusive("}}") {
        let placeholder = part.strip_suffix("}}").and_then(|open| open.rsplit_once("{{"));
        match placeholder.filter(|(_, name)| !name.trim().is_empty() && !name.contains(['{', '}', '"', '\n']))
        {
            Some((before, name)) => {
                fixed.push_str(before);
                pieces.extend([Piece::Text(std::mem::take(&mut fixed)), Piece::Cell(column(name.trim()))]);
            }
            None => fixed.push_str(part),
        }
    }
    pieces.push(Piece::Text(fixed));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    pieces
}
