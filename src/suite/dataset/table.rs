//! CSV and TSV, as spreadsheets and people save them.

use std::cmp::Reverse;

use csv::{ReaderBuilder, StringRecord};

use super::column::{Column, Rows, find_heading};
use crate::yaml::{Node, Problem, Result, Style};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may come before the header.
const MAX_PREAMBLE: usize = 30;

struct Header {
    separator: u8,
    /// Among the rows that are not blank.
    row: usize,
    names: StringRecord,
}

/// A row that is not blank.
struct Row<'a> {
    line: u64,
    /// As it is in the file.
    written: &'a str,
    cells: StringRecord,
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Row<'_>> {
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let rows = std::iter::from_fn(move || {
        let (start, mut cells) = (reader.position().clone(), StringRecord::new());
        // Text in memory, in rows of any width, gives the reader nothing to fail on.
        reader.read_record(&mut cells).ok()?.then_some(())?;
        // The reader's position is before the empty lines that it skips.
        let read = &text[start.byte() as usize..reader.position().byte() as usize];
        let line = start.line() + read.bytes().take_while(|&byte| byte == b'\n').count() as u64;
        Some(Row { line, written: read.trim_matches('\n'), cells })
    });
    rows.filter(|row| !row.cells.as_slice().trim().is_empty() || row.written.matches('"').count() % 2 == 1)
}

impl Row<'_> {
    /// Its cells, unless a quote that was meant as text may have been taken to enclose a cell.
    fn checked(self, separator: char, width: usize) -> Result<StringRecord> {
        if !self.written.contains('"') {
            return Ok(self.cells);
        }
        let is_one_line = !self.written.contains('\n');
        let (cause, more) = match quoting_fault(self.written, separator) {
            // Many programs write tab-separated text with no quoting at all.
            Some(_) if separator == '\t' && is_one_line && self.written.split('\t').count() == width => {
                return Ok(self.written.split('\t').collect());
            }
            Some(fault) => (fault, ""),
            None if !is_one_line && self.reads_as_several(separator, width) => (
                "a quote opens, and the lines up to the next quote look like rows of their own",
                "; if they are one cell, put another cell of this row in quotes too",
            ),
            None => return Ok(self.cells),
        };
        Err(Problem::new(format!(
            "line {}: {cause}. To keep a quote as text, double it and put the cell in quotes, as in \"12\"\" wide\"{more}",
            self.line
        )))
    }

    /// Whether its two quotes could be strays, with a whole row on each line from one to the other.
    fn reads_as_several(&self, separator: char, width: usize) -> bool {
        let is_row = |line: &str| line.split(separator).count() == width && !line.starts_with(separator);
        // In prose a space follows a comma, and in a table it does not.
        let is_prose = |cell: &str| {
            cell.lines().all(|line| !line.replace(&format!("{separator} "), "").contains(separator))
        };
        self.written.matches('"').count() == 2
            && self.written.lines().filter(|line| !line.is_empty()).all(is_row)
            && self.cells.iter().any(|cell| cell.contains('\n') && !is_prose(cell))
    }
}

/// What is wrong with a cell that starts with a quote. The reader accepts anything, and drops the quotes.
fn quoting_fault(mut row: &str, separator: char) -> Option<&'static str> {
    loop {
        if let Some(mut inside) = row.strip_prefix('"') {
            row = loop {
                let Some((_, after)) = inside.split_once('"') else {
                    return Some("a quote opens and never closes");
                };
                match after.strip_prefix('"') {
                    Some(more) => inside = more,
                    None => break after.trim_start_matches(' '),
                }
            };
            if !row.is_empty() && !row.starts_with(separator) {
                return Some("a cell starts with a quote, and goes on after the next one");
            }
        }
        row = row.split_once(separator)?.1;
    }
}

/// The first row that names every wanted column, split where that gives the most headings.
/// Failing that, the row that names the most.
fn find_header(text: &str, columns: &[Column]) -> Option<Header> {
    let mut best = None;
    for separator in SEPARATORS {
        for (row, Row { line, cells: mut names, .. }) in
            records(text, separator).take(MAX_PREAMBLE).enumerate()
        {
            names.trim();
            let is_named = |column: &&Column| !matches!(find_heading(names.iter(), &column.name), Ok(None));
            let named = columns.iter().filter(is_named).count();
            let is_whole = named == columns.len();
            let rank = (named, is_whole.then_some(Reverse(line)), names.len());
            if best.as_ref().is_none_or(|(known, _)| rank > *known) {
                best = Some((rank, Header { separator, row, names }));
            }
            if is_whole {
                break;
            }
        }
    }
    best.map(|(_, header)| header)
}

pub fn read(text: &str, columns: &[Column], rows: &mut Rows<'_>) -> Result<()> {
    let Some(header) = find_header(text, columns) else { return Ok(()) };
    let place = |column: &Column| {
        find_heading(header.names.iter(), &column.name)?.ok_or_else(|| column.missing(header.names.iter()))
    };
    let places: Vec<usize> = columns.iter().map(place).collect::<Result<_>>()?;
    let mut cells = Vec::new();
    for (index, row) in records(text, header.separator).skip(header.row).enumerate() {
        let (line, record) = (row.line, row.checked(header.separator.into(), header.names.len())?);
        if record.iter().skip(header.names.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(Problem::new(format!(
                "line {line} has {} cells under {} headings; a cell that holds {:?} needs quotes around it",
                record.len(),
                header.names.len(),
                char::from(header.separator),
            )));
        }
        // Files that were joined end to end repeat their header.
        if index == 0 || record.iter().map(str::trim).eq(header.names.iter()) {
            continue;
        }
        let cell = |(column, &place): (&Column, &usize)| {
            Some(Node::scalar(column.span, record.get(place).unwrap_or_default().trim(), Style::Cell))
        };
        cells.clear();
        cells.extend(columns.iter().zip(&places).map(cell));
        rows(line, &cells)?;
    }
    Ok(())
}
