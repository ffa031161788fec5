//! CSV and TSV, as spreadsheets and people save them.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord};

use super::column::{Column, Rows, find_heading};
use crate::yaml::{Node, Problem, Result, Style};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may come before the header.
const MAX_PREAMBLE: usize = 30;
/// Read after the file as a last row. A quote that never closes swallows it.
const END: &str = "\0";

struct Header {
    separator: u8,
    /// Among the rows that are not blank.
    row: usize,
    names: StringRecord,
    /// Where each wanted column is.
    places: Vec<Option<usize>>,
}

/// The rows that are not blank, each with its line.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<(u64, StringRecord)>> {
    let input = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let reader =
        ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input);
    let located = reader.into_records().map(move |record| {
        let record = record.map_err(|error| Problem::new(error.to_string()))?;
        // The reader's position is before the empty lines that it skips.
        let (line, byte) = record.position().map_or((0, 0), |position| (position.line(), position.byte()));
        let line = line + text.bytes().skip(byte as usize).take_while(|&byte| byte == b'\n').count() as u64;
        if record.as_slice() != END && record.as_slice().ends_with(END) {
            return Err(Problem::new(format!("line {line}: a quote opens and never closes")));
        }
        Ok((line, record))
    });
    located.filter(|row| !row.as_ref().is_ok_and(|(_, record)| ["", END].contains(&record.as_slice().trim())))
}

/// The separator and row that name the most wanted columns; of those, the widest and then the first.
fn find_header(text: &str, columns: &[Column]) -> Result<Option<Header>> {
    let mut best: Option<((usize, usize), Header)> = None;
    for separator in SEPARATORS {
        for (row, (_, mut names)) in
            records(text, separator).map_while(Result::ok).take(MAX_PREAMBLE).enumerate()
        {
            names.trim();
            let place = |column: &Column| find_heading(names.iter(), &column.name);
            let places: Vec<_> = columns.iter().map(place).collect::<Result<_>>()?;
            let rank = (places.iter().flatten().count(), names.len());
            let is_whole = rank.0 == columns.len();
            if best.as_ref().is_none_or(|(known, _)| rank > *known) {
                best = Some((rank, Header { separator, row, names, places }));
            }
            if is_whole {
                break;
            }
        }
    }
    Ok(best.map(|(_, header)| header))
}

pub fn read(text: &str, columns: &[Column], rows: &mut Rows<'_>) -> Result<()> {
    let Some(header) = find_header(text, columns)? else { return Ok(()) };
    let place =
        |(column, place): (&Column, &Option<usize>)| place.ok_or_else(|| column.missing(header.names.iter()));
    let places: Vec<usize> = columns.iter().zip(&header.places).map(place).collect::<Result<_>>()?;
    let mut cells = Vec::new();
    for record in records(text, header.separator).skip(header.row + 1) {
        let (line, record) = record?;
        if record.iter().skip(header.names.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(Problem::new(format!(
                "line {line} has {} cells under {} headings; a cell that holds {:?} needs quotes around it",
                record.len(),
                header.names.len(),
                char::from(header.separator),
            )));
        }
        // Files that were joined end to end repeat their header.
        if record.iter().map(str::trim).eq(header.names.iter()) {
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
