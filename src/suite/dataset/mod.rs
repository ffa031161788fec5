//! Makes a case of each row of a CSV, TSV, JSON or JSONL file.

mod column;
mod records;
mod table;
mod template;

use std::path::Path;

use self::records::Records;
use self::template::Template;
use super::layout::shown;
use super::sources::TextFile;
use crate::yaml::{Node, Problem, Result};

const PIECE_BYTES: u64 = 4 << 20;

/// Calls `add` with `entry`, filled in from each row of the file at `path`.
pub fn expand(path: &Path, entry: &Node, mut add: impl FnMut(&Node) -> Result<()>) -> Result<()> {
    let template = Template::new(entry)?;
    let file = shown(path).display();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    // The cases hold the text again, so lines of JSON are not all read at once.
    let piece_bytes = match extension.as_str() {
        "csv" | "tsv" | "json" => u64::MAX,
        "jsonl" | "ndjson" => PIECE_BYTES,
        _ => return Err(Problem::new(format!("{file} is not a .csv, .tsv, .json or .jsonl file"))),
    };
    let mut count = 0;
    let mut each = |line, cells: &[Option<Node>]| {
        count += 1;
        template
            .fill(cells)
            .and_then(|case| add(&case))
            .map_err(|problem| problem.within(format_args!("row {count} (line {line})")))
    };
    let (mut source, mut text) = (TextFile::open(path)?, String::new());
    let mut has_more = source.read_more(&mut text, piece_bytes)?;
    let within_file = |problem: Problem| problem.within(&file);
    if matches!(extension.as_str(), "csv" | "tsv") {
        table::read(&text, template.columns(), &mut each).map_err(within_file)?;
    } else {
        let mut records = Records::new(template.columns());
        loop {
            records.read(&mut text, has_more, &mut each).map_err(within_file)?;
            if !has_more {
                break;
            }
            let bytes = piece_bytes.max(text.trim_start().len() as u64);
            has_more = source.read_more(&mut text, bytes)?;
        }
        records.finish().map_err(within_file)?;
    }
    if count == 0 { Err(Problem::new(format!("{file} has no rows"))) } else { Ok(()) }
}
