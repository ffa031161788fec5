//! Makes a case of each row of a CSV, TSV, JSON or JSONL file.

mod column;
mod records;
mod table;
mod template;

use std::path::Path;

use self::template::Template;
use super::layout::shown;
use super::sources::read_text;
use crate::yaml::{Node, Problem, Result};

/// Calls `add` with `entry`, filled in from each row of the file at `path`.
pub fn expand(path: &Path, entry: &Node, mut add: impl FnMut(&Node) -> Result<()>) -> Result<()> {
    let template = Template::new(entry)?;
    let file = shown(path).display();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let read = match extension.as_str() {
        "csv" | "tsv" => table::read,
        "json" | "jsonl" | "ndjson" => records::read,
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
    read(&read_text(path)?, template.columns(), &mut each).map_err(|problem| problem.within(&file))?;
    if count == 0 { Err(Problem::new(format!("{file} has no rows"))) } else { Ok(()) }
}
