//! Makes a case of each row of a CSV, TSV, JSON or JSONL file.

mod records;
mod table;
mod template;

use std::path::Path;

use super::layout::shown;
use super::problem::{Problem, Result};
use super::sources::read_text;
use super::yaml::Node;
use template::{Column, Template};

/// Takes a row's line and its value for each column asked for, where it has one.
type Rows<'a> = dyn FnMut(u64, &[Option<Node>]) -> Result<()> + 'a;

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

/// The place of the heading that `name` means. Case, spaces and `_` count only to break a tie.
fn find_heading<'a>(headings: impl Iterator<Item = &'a str> + Clone, name: &str) -> Result<Option<usize>> {
    let loose = |text: &str| {
        text.replace(|letter: char| letter.is_whitespace() || "_-".contains(letter), "").to_lowercase()
    };
    let places = |fits: &dyn Fn(&'a str) -> bool| {
        let mut places = headings.clone().enumerate().filter(|(_, heading)| fits(heading)).map(|(at, _)| at);
        match (places.next(), places.next()) {
            (first, None) => Ok(first),
            _ => Err(Problem::new(format!("more than one column is named `{name}`"))),
        }
    };
    match places(&|heading| heading == name)? {
        None => places(&|heading| loose(heading) == loose(name)),
        exact => Ok(exact),
    }
}

impl Column {
    fn missing<'a>(&self, found: impl Iterator<Item = &'a str>) -> Problem {
        let found: Vec<_> = found.filter(|heading| !heading.is_empty()).collect();
        let found = crate::check::excerpt(&found.join(", "), 400).into_owned();
        self.span.problem(format!("no column `{}`; the columns are: {found}", self.name))
    }
}
