//! A sheet of an Excel workbook. A cell that does not hold what it seems to is an error where it is used.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Cursor, Read};
use std::path::Path;

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use zip::ZipArchive;

use super::column::{Column, MAX_PREAMBLE, Rows, count_named, is_header, places};
use crate::suite::sources::{MAX_FILE_BYTES, over_limit};
use crate::yaml::{Node, Problem, Result, Style, suggest};

type Book = Xlsx<Cursor<Vec<u8>>>;
/// Its text, or why it has none.
type Cell = Result<String, &'static str>;
/// The cells that are not empty, by row and column.
type Cells = BTreeMap<u32, BTreeMap<u32, Cell>>;

fn damaged(error: XlsxError) -> Problem {
    Problem::new(format!("it cannot be read as an .xlsx workbook: {error}"))
}

fn load(path: &Path) -> io::Result<Vec<u8>> {
    if path.metadata()?.len() > MAX_FILE_BYTES {
        return Err(over_limit(MAX_FILE_BYTES));
    }
    let (bytes, mut room) = (std::fs::read(path)?, MAX_FILE_BYTES);
    // The reader has no limit, and the sizes that an archive states may be false. So each entry is unpacked once.
    // An archive that cannot be opened is left for the reader to refuse.
    if let Ok(mut archive) = ZipArchive::new(Cursor::new(&bytes)) {
        for at in 0..archive.len() {
            let size = io::copy(&mut archive.by_index(at)?.take(room + 1), &mut io::sink())?;
            room = room.checked_sub(size).ok_or_else(|| over_limit(MAX_FILE_BYTES))?;
        }
    }
    Ok(bytes)
}

fn choose_sheet(book: &mut Book, wanted: Option<&str>) -> Result<String> {
    let mut sheets = book.sheets_metadata().to_vec();
    if let Some(wanted) = wanted {
        let names = || sheets.iter().map(|sheet| sheet.name.as_str());
        let found = names().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
        return found
            .map(String::from)
            .ok_or_else(|| Problem::new(format!("no sheet `{wanted}`{}", suggest(wanted, names()))));
    }
    sheets.retain(|sheet| {
        let is_empty = |book: &mut Book| {
            book.worksheet_cells_reader(&sheet.name)
                .is_ok_and(|mut cells| matches!(cells.next_cell(), Ok(None)))
        };
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible && !is_empty(book)
    });
    match &sheets.into_iter().map(|sheet| sheet.name).collect::<Vec<_>>()[..] {
        [] => Err(Problem::new("it has no rows")),
        [only] => Ok(only.clone()),
        names => {
            Err(Problem::new(format!("it has several sheets; choose one with `sheet`: {}", names.join(", "))))
        }
    }
}

/// A program that writes formulas does not work them out: it leaves them all empty, or 0.
fn uncalculated(book: &mut Book, sheet: &str) -> Result<HashSet<(u32, u32)>, XlsxError> {
    let (mut reader, mut empty, mut zero, mut has_results) =
        (book.worksheet_cells_reader(sheet)?, HashSet::new(), Vec::new(), false);
    while let Some(cell) = reader.next_cell_with_formula_metadata()? {
        match cell.value {
            _ if cell.formula.is_none() => {}
            DataRef::Empty => _ = empty.insert(cell.pos),
            DataRef::Float(0.0) => zero.push(cell.pos),
            _ => has_results = true,
        }
    }
    empty.extend(zero.into_iter().filter(|_| !has_results));
    Ok(empty)
}

/// A percent sign multiplies the value, unless it is in quotes or after a backslash.
fn is_percentage(format: &str) -> bool {
    format.split('"').step_by(2).any(|code| code.replace("\\%", "").contains('%'))
}

fn number(value: f64, format: &str) -> Cell {
    // Excel keeps fifteen digits.
    let plain = |value: f64| format!("{value:.14e}").parse().unwrap_or(value).to_string();
    match format {
        _ if value.abs() >= 1e15 => Err("has more digits than Excel keeps; store it as text"),
        _ if is_percentage(format) => Ok(plain(value * 100.0) + "%"),
        _ if format.bytes().all(|digit| digit == b'0') && value >= 0.0 && value.fract() == 0.0 => {
            Ok(format!("{:0>1$}", plain(value), format.len().min(32)))
        }
        _ => Ok(plain(value)),
    }
}

fn text(value: &DataRef<'_>, format: &str) -> Cell {
    let words = |text: &str| text.replace("\r\n", "\n").trim().to_owned();
    Ok(match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => words(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => words(text),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::Int(value) => return number(*value as f64, format),
        DataRef::Float(value) => return number(*value, format),
        DataRef::Error(_) => return Err("holds an error, such as #N/A"),
        DataRef::DateTime(time) if time.as_f64() < 0.0 => return Err("holds a negative time"),
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = (time.as_f64() * 86_400.0).round() as u64;
            format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
    })
}

fn read_cells(book: &mut Book, sheet: &str, merged: &[Dimensions]) -> Result<Cells> {
    let unknown = uncalculated(book, sheet).map_err(damaged)?;
    let (mut reader, mut cells, mut room) =
        (book.worksheet_cells_reader(sheet).map_err(damaged)?, Cells::new(), MAX_FILE_BYTES);
    // Many cells may share one long text.
    let mut count = |cell: &Cell| {
        let left = room.checked_sub(8 + cell.as_ref().map_or(0, String::len) as u64);
        left.map(|left| room = left).ok_or_else(|| Problem::new(over_limit(MAX_FILE_BYTES).to_string()))
    };
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let (row, column) = cell.get_position();
        let value = match unknown.contains(&(row, column)) {
            true => Err(
                "holds a formula with no result; open the file in a spreadsheet and save it, or paste its values",
            ),
            false => text(cell.get_value(), format.map_or("", |format| &format.format_code)),
        };
        if value.as_deref() != Ok("") {
            count(&value)?;
            cells.entry(row).or_default().insert(column, value);
        }
    }
    // A cell that is merged over several rows stands in each of them.
    for area in merged {
        let Some(value) = cells.get(&area.start.0).and_then(|row| row.get(&area.start.1)).cloned() else {
            continue;
        };
        for (_, row) in cells.range_mut(area.start.0..=area.end.0.max(area.start.0)).skip(1) {
            count(&value)?;
            row.insert(area.start.1, value.clone());
        }
    }
    Ok(cells)
}

fn words(row: &BTreeMap<u32, Cell>) -> impl Iterator<Item = &str> + Clone {
    row.values().map(|cell| cell.as_deref().unwrap_or_default())
}

/// A sheet that is given its `headings` has no header, and they start at column A.
pub fn read(
    path: &Path,
    sheet: Option<&str>,
    headings: Option<&[String]>,
    columns: &[Column],
    rows: &mut Rows<'_>,
) -> Result<()> {
    let mut book = Book::new(Cursor::new(load(path).map_err(|error| Problem::new(error.to_string()))?))
        .map_err(damaged)?;
    let sheet = choose_sheet(&mut book, sheet)?;
    let merged = book.merge_cells_by_sheet_name(&sheet).map_err(damaged)?;
    let cells = read_cells(&mut book, &sheet, &merged)?;
    let (first, header) = match headings {
        Some(names) => {
            let is_wider = |row: &BTreeMap<u32, Cell>| row.range(names.len() as u32..).next().is_some();
            if let Some((at, _)) = cells.iter().find(|(_, row)| is_wider(row)) {
                return Err(Problem::new(format!(
                    "row {} has a cell past the {} of `columns`; name every column, from A on",
                    at + 1,
                    names.len()
                )));
            }
            let header = cells.first_key_value().filter(|(_, row)| is_header(names, words(row)));
            (header.map_or(0, |(at, _)| at + 1), (0..).zip(names.iter().cloned().map(Ok)).collect())
        }
        None => {
            let found = cells
                .iter()
                .take(MAX_PREAMBLE)
                .min_by_key(|(_, row)| columns.len() - count_named(columns, words(row)));
            let Some((at, header)) = found else { return Ok(()) };
            // A heading that is merged downwards makes those rows part of the header.
            let ends =
                merged.iter().filter(|area| (area.start.0..=area.end.0).contains(at)).map(|area| area.end.0);
            (ends.max().unwrap_or(*at).saturating_add(1), header.clone())
        }
    };
    let (places, at): (_, Vec<&u32>) = (places(columns, words(&header))?, header.keys().collect());
    for (index, row) in cells.range(first..).filter(|(_, row)| **row != header) {
        let line = u64::from(*index) + 1;
        let cell = |(column, place): (&Column, &usize)| match row
            .get(at[*place])
            .map_or(Ok(""), Cell::as_deref)
        {
            Ok(text) => Ok(Some(Node::scalar(column.span, text, Style::Cell))),
            Err(why) => Err(column.span.problem(format!("row {line}: the column `{}` {why}", column.name))),
        };
        rows(line, &columns.iter().zip(&places).map(cell).collect::<Result<Vec<_>>>()?)?;
    }
    Ok(())
}
