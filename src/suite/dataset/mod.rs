//! Makes a case of each row of a table, a workbook, or a file of JSON or YAML.

mod column;
mod documents;
mod records;
mod table;
mod template;
mod workbook;

use std::collections::BTreeMap;
use std::path::Path;

use encoding_rs::Encoding;
use regex::Regex;

use self::column::{Column, Rows};
use self::records::Records;
use self::table::Table;
use self::template::Template;
use super::layout::shown;
use super::sources::{MAX_FILE_BYTES, Storage, TextFile};
use crate::yaml::{Node, Problem, Result, Spanned, Style, suggest};

const PIECE_BYTES: u64 = 4 << 20;
/// For the formats that are read in pieces.
const MAX_PIECEWISE_BYTES: u64 = 1 << 30;
const MAX_ROWS: usize = 1_000_000;
const REMEDY: &str = "save it as UTF-8, or name its encoding beside `dataset`, such as `encoding: gbk`, `shift_jis` or `windows-1252`";

/// The keys beside `dataset` that say how to read it.
pub const KEYS: [&str; 4] = ["sheet", "columns", "encoding", "extract"];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// With the separator that its extension suggests.
    Table(u8),
    Workbook,
    Json,
    JsonLines,
    Yaml,
}

/// The format, and whether it is gzipped.
fn format_of(path: &Path) -> Result<(Format, bool)> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (inner, is_gzip) = name.strip_suffix(".gz").map_or((&*name, false), |inner| (inner, true));
    let format = match inner.rsplit('.').next().unwrap_or_default() {
        "csv" => Format::Table(b','),
        "tsv" => Format::Table(b'\t'),
        "xlsx" | "xlsm" if !is_gzip => Format::Workbook,
        "json" => Format::Json,
        "jsonl" | "ndjson" => Format::JsonLines,
        "yaml" | "yml" => Format::Yaml,
        _ => {
            let file = shown(path).display();
            return Err(Problem::new(format!(
                "{file} is not a .csv, .tsv, .xlsx, .json, .jsonl or .yaml file"
            )));
        }
    };
    Ok((format, is_gzip))
}

/// Calls `add` with `entry`, filled in from each row of the file at `path`.
pub fn expand(path: &Path, mut entry: Node, mut add: impl FnMut(&Node) -> Result<()>) -> Result<()> {
    let (format, is_gzip) = format_of(path)?;
    let is_workbook = format == Format::Workbook;
    let fits = [is_workbook, is_workbook || matches!(format, Format::Table(_)), !is_workbook, true];
    let given = KEYS.map(|key| entry.take(key));
    for ((key, node), fits) in KEYS.iter().zip(&given).zip(fits) {
        if let (Some(node), false) = (node, fits) {
            return Err(node.span.problem(format!("`{key}` has no effect on this kind of file")));
        }
    }
    let [sheet, headings, encoding, extract] = given;
    let headings: Option<Vec<String>> = headings.map(|node| node.read()).transpose()?;
    let template = Template::new(&entry)?;
    let (columns, mut count) = (template.columns(), 0);
    let patterns = patterns(extract, columns)?;
    let each = &mut |line, cells: &[Option<Node>]| {
        count += 1;
        if count > MAX_ROWS {
            return Err(Problem::new(format!("it is over the limit of {MAX_ROWS} rows")));
        }
        extracted(cells, &patterns, columns).and_then(|cells| add(&template.fill(&cells)?)).map_err(
            |problem| {
                problem.within(if is_workbook {
                    format!("row {line}")
                } else {
                    format!("row {count} (line {line})")
                })
            },
        )
    };
    let file = shown(path).display();
    if is_workbook {
        let sheet: Option<String> = sheet.map(|node| node.read()).transpose()?;
        workbook::read(path, sheet.as_deref(), headings.as_deref(), columns, each)
            .map_err(|problem| problem.within(&file))?;
    } else {
        let encoding = encoding.as_ref().map(read_encoding).transpose()?;
        let storage = Storage { is_gzip, encoding, max_bytes: MAX_FILE_BYTES, remedy: REMEDY };
        read_text(path, storage, format, headings.as_deref(), columns, each)?;
    }
    if count == 0 { Err(Problem::new(format!("{file} has no rows"))) } else { Ok(()) }
}

fn read_text(
    path: &Path,
    storage: Storage,
    format: Format,
    headings: Option<&[String]>,
    columns: &[Column],
    rows: &mut Rows<'_>,
) -> Result<()> {
    // The cases hold the text again, so rows are not all read at once.
    let (piece_bytes, max_bytes) = match format {
        Format::Table(_) | Format::JsonLines => (PIECE_BYTES, MAX_PIECEWISE_BYTES),
        _ => (u64::MAX, storage.max_bytes),
    };
    let (mut source, mut text) = (TextFile::stored(path, Storage { max_bytes, ..storage })?, String::new());
    let mut has_more = source.read_more(&mut text, piece_bytes)?;
    let within_file = |problem: Problem| problem.within(shown(path).display());
    let (mut records, mut table) = (Records::new(columns), None);
    match format {
        Format::Table(separator) => {
            table = Some(Table::new(&text, separator, headings, columns).map_err(within_file)?)
        }
        Format::Yaml => text = documents::as_json(&text).map_err(within_file)?,
        _ => {}
    }
    loop {
        match &mut table {
            Some(table) => table.read(&mut text, has_more, rows),
            None => records.read(&mut text, has_more, rows),
        }
        .map_err(within_file)?;
        if !has_more {
            return records.finish().map_err(within_file);
        }
        let bytes = piece_bytes.max(text.trim_start().len() as u64);
        has_more = source.read_more(&mut text, bytes)?;
    }
}

fn read_encoding(node: &Node) -> Result<&'static Encoding> {
    let label: String = node.read()?;
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        node.span.problem(format!(
            "unknown encoding `{label}`; some are gbk, big5, shift_jis, euc-kr and windows-1252"
        ))
    })
}

/// The patterns of `extract`, each with its column's index.
fn patterns(extract: Option<Node>, columns: &[Column]) -> Result<Vec<(usize, Regex)>> {
    let written: Option<BTreeMap<String, Spanned<String>>> = extract.map(|node| node.read()).transpose()?;
    let pattern = |(name, source): (String, Spanned<String>)| {
        let at = columns.iter().position(|column| column.name == name).ok_or_else(|| {
            let hint = suggest(&name, columns.iter().map(|column| column.name.as_str()));
            source.span.problem(format!("this entry does not use the column `{name}`{hint}"))
        })?;
        Ok((
            at,
            Regex::new(&source)
                .map_err(|error| source.span.problem(format!("bad regular expression: {error}")))?,
        ))
    };
    written.into_iter().flatten().map(pattern).collect()
}

/// The cells, with the first group of a pattern's last match in place of the whole text.
fn extracted(
    cells: &[Option<Node>],
    patterns: &[(usize, Regex)],
    columns: &[Column],
) -> Result<Vec<Option<Node>>> {
    let mut cells = cells.to_vec();
    for (at, pattern) in patterns {
        let Some(cell) = cells[*at].as_mut().filter(|cell| !cell.is_null() && !cell.text().is_empty()) else {
            continue;
        };
        let found = pattern
            .captures_iter(cell.text())
            .last()
            .and_then(|found| found.iter().skip(usize::from(found.len() > 1)).flatten().next());
        let found = found.ok_or_else(|| {
            cell.span.problem(format!("`{pattern}` finds nothing in the column `{}`", columns[*at].name))
        })?;
        *cell = Node::scalar(cell.span, found.as_str().trim(), Style::Cell);
    }
    Ok(cells)
}
