//! The columns that a dataset entry uses, and how they are found among a file's headings.

use crate::yaml::{Node, Problem, Result, Span};

/// How many rows of titles and notes may come before a header.
pub const MAX_PREAMBLE: usize = 30;

pub struct Column {
    pub name: String,
    /// Where it is first used.
    pub span: Span,
    pub is_required: bool,
}

/// Takes a row's line and its value for each column asked for, where it has one.
pub type Rows<'a> = dyn FnMut(u64, &[Option<Node>]) -> Result<()> + 'a;

/// The place of the heading that `name` means. Case, spaces and `_` count only to break a tie.
pub fn find_heading<'a>(
    headings: impl Iterator<Item = &'a str> + Clone,
    name: &str,
) -> Result<Option<usize>> {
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

/// How many of `columns` are among the headings.
pub fn count_named<'a>(columns: &[Column], headings: impl Iterator<Item = &'a str> + Clone) -> usize {
    columns.iter().filter(|column| !matches!(find_heading(headings.clone(), &column.name), Ok(None))).count()
}

/// Whether the first row of a table that is given its `headings` only spells them out.
pub fn is_header<'a>(headings: &[String], row: impl Iterator<Item = &'a str> + Clone) -> bool {
    let is_in_place =
        |(at, name): (usize, &String)| find_heading(row.clone(), name).is_ok_and(|found| found == Some(at));
    headings.len() > 1 && headings.iter().enumerate().all(is_in_place)
}

/// The place of each of `columns` among the headings.
pub fn places<'a>(columns: &[Column], headings: impl Iterator<Item = &'a str> + Clone) -> Result<Vec<usize>> {
    let place = |column: &Column| {
        find_heading(headings.clone(), &column.name)?.ok_or_else(|| column.missing(headings.clone()))
    };
    columns.iter().map(place).collect()
}

impl Column {
    pub fn missing<'a>(&self, found: impl Iterator<Item = &'a str>) -> Problem {
        let found: Vec<_> = found.filter(|heading| !heading.is_empty()).collect();
        let found = crate::chat::excerpt(&found.join(", "), 400).into_owned();
        self.span.problem(format!("no column `{}`; the columns are: {found}", self.name))
    }
}
