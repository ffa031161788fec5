//! The forms that a run's score is written in.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::summary::Summary;
use super::{csv, json, junit, markdown, terminal};
use crate::score::RunScore;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For a terminal, with ANSI styles: each variant against its baseline.
    Table,
    /// Likewise: the variants against each other.
    Compare,
    Json,
    Junit,
    Markdown,
    Csv,
}

impl Format {
    /// The format that a file's extension asks for.
    pub fn of_path(path: &Path) -> Result<Self, String> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("json") => Ok(Self::Json),
            Some("xml") => Ok(Self::Junit),
            Some("md" | "markdown") => Ok(Self::Markdown),
            Some("csv") => Ok(Self::Csv),
            _ => Err(format!(
                "{}: the extension picks the report's format; use .json, .xml (JUnit), .md, .csv or .html",
                path.display()
            )),
        }
    }
}

pub fn write(format: Format, run: &RunScore, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    match format {
        Format::Table => terminal::write(&Summary::of_gate(run), &mut out),
        Format::Compare => terminal::write(&Summary::of_comparison(run), &mut out),
        Format::Markdown if run.gate => markdown::write(&Summary::of_gate(run), &mut out),
        Format::Markdown => markdown::write(&Summary::of_comparison(run), &mut out),
        Format::Json => json::write(run, &mut out),
        Format::Junit => junit::write(run, &mut out),
        Format::Csv => csv::write(run, &mut out),
    }?;
    out.flush()
}
