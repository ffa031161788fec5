//! CSV and TSV, as spreadsheets and people save them.

use std::cmp::Reverse;

use csv::{ReaderBuilder, StringRecord};

use super::column::{Column, MAX_PREAMBLE, Rows, count_named, is_header, places};
use crate::yaml::{Node, Problem, Result, Style};

const SEPARATORS: [u8; 4] = *b",;\t|";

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
        let fault = quoting_fault(self.written, separator);
        // Many programs write tab-separated text with no quoting at all.
        let is_unquoted = separator == '\t' && is_one_line && self.written.split('\t').count() == width;
        if is_unquoted && (fault.is_some() || self.cells.len() < width) {
            return Ok(self.written.split('\t').collect());
        }
        let (cause, more) = match fault {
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
            let named = count_named(columns, names.iter());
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

/// For a table with no header: the separator that gives the most rows of that width.
fn find_separator(text: &str, usual: u8, width: usize) -> u8 {
    let fitting = |separator| {
        records(text, separator)
            .take(MAX_PREAMBLE)
            .filter(|row| width > 1 && row.cells.len() == width)
            .count()
    };
    SEPARATORS.into_iter().chain([usual]).max_by_key(|separator| fitting(*separator)).unwrap_or(usual)
}

/// Reads the rows of one file, which may come in pieces.
pub struct Table<'a> {
    columns: &'a [Column],
    /// Its `row` counts those that are still to be passed over.
    header: Header,
    places: Vec<usize>,
    lines_read: u64,
}

impl<'a> Table<'a> {
    /// `start` is the first piece. A table that is given its `headings` has no header.
    pub fn new(start: &str, usual: u8, headings: Option<&[String]>, columns: &'a [Column]) -> Result<Self> {
        let header = match headings {
            Some(names) => {
                let separator = find_separator(start, usual, names.len());
                let first: Vec<_> =
                    records(start, separator).take(MAX_PREAMBLE).map(|row| row.cells).collect();
                if let Some(width) =
                    first.iter().map(StringRecord::len).max().filter(|width| *width < names.len())
                {
                    return Err(Problem::new(format!(
                        "`columns` names {}, and its rows have {width}",
                        names.len()
                    )));
                }
                let has_header = first.first().is_some_and(|row| is_header(names, row.iter()));
                Header { separator, row: usize::from(has_header), names: names.into() }
            }
            None => find_header(start, columns)
                .map(|header| Header { row: header.row + 1, ..header })
                .ok_or_else(|| Problem::new("it has no rows"))?,
        };
        let hint = |problem: Problem| match problem.span.is_some()
            && headings.is_none()
            && count_named(columns, header.names.iter()) == 0
        {
            true => Problem {
                message: format!("{problem}; for a table with no header, list its `columns`"),
                ..problem
            },
            false => problem,
        };
        Ok(Self {
            columns,
            places: places(columns, header.names.iter()).map_err(hint)?,
            header,
            lines_read: 0,
        })
    }

    /// Takes the whole rows out of `text`. The last stays if there is more, since a cell of it may go on.
    pub fn read(&mut self, text: &mut String, has_more: bool, rows: &mut Rows<'_>) -> Result<()> {
        let mut all = records(text, self.header.separator).peekable();
        let mut taken = text.len();
        while let Some(row) = all.next() {
            if has_more && all.peek().is_none() {
                taken = row.written.as_ptr().addr() - text.as_ptr().addr();
            } else if self.header.row > 0 {
                self.header.row -= 1;
            } else {
                self.read_row(Row { line: row.line + self.lines_read, ..row }, rows)?;
            }
        }
        drop(all);
        self.lines_read += memchr::memchr_iter(b'\n', &text.as_bytes()[..taken]).count() as u64;
        text.drain(..taken);
        Ok(())
    }

    fn read_row(&self, row: Row<'_>, rows: &mut Rows<'_>) -> Result<()> {
        let Header { separator, names, .. } = &self.header;
        let (line, record) = (row.line, row.checked((*separator).into(), names.len())?);
        if record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(Problem::new(format!(
                "line {line} has {} cells under {} headings; a cell that holds {:?} needs quotes around it",
                record.len(),
                names.len(),
                char::from(*separator),
            )));
        }
        // Files that were joined end to end repeat their header, with their byte order marks.
        let plain = |cell: &str| cell.trim_start_matches('\u{feff}').trim().trim_matches('"').to_owned();
        if record.len() == names.len()
            && record.iter().zip(names).all(|(cell, name)| cell.contains(name) && plain(cell) == plain(name))
        {
            return Ok(());
        }
        let cell = |(column, &place): (&Column, &usize)| {
            Some(Node::scalar(column.span, record.get(place).unwrap_or_default().trim(), Style::Cell))
        };
        rows(line, &self.columns.iter().zip(&self.places).map(cell).collect::<Vec<_>>())
    }
}
