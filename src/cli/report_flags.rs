//! The flags that choose a scored run's reports, and the exit code that follows from it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::exit::{Exit, Refusal, note};
use super::job_log::is_github_job;
use super::output::{print, print_data, print_json_text};
use crate::project::write_file;
use crate::report::{self, Format};
use crate::score::RunScore;
use crate::view;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ReportFlags {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write a report: .json, .xml (JUnit), .md, .csv or .html; repeat it for several
    #[arg(short, long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,
}

pub(super) fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("html"))
}

/// Removes an earlier run's report, so that a run which ends without one leaves no old verdict in its place.
pub(super) fn remove_report(path: &Path) -> Result<(), Refusal> {
    if !(path.is_file() && (is_page(path) || Format::of_path(path).is_ok())) {
        return Ok(());
    }
    // A link's file is only emptied, since the next report is written through it.
    let removed = if path.is_symlink() { fs::write(path, "") } else { fs::remove_file(path) };
    removed.map_err(|error| format!("cannot replace {}: {error}", path.display()).into())
}

/// The same, for a command line that could not be parsed.
pub(super) fn remove_named_reports(arguments: impl Iterator<Item = OsString>) {
    let words: Vec<String> = arguments.skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let command = words.iter().find(|word| !word.starts_with('-'));
    if !command.is_some_and(|command| ["run", "compare", "merge", "score"].contains(&command.as_str())) {
        return;
    }
    for (at, word) in words.iter().enumerate() {
        let path = match word.as_str() {
            "-o" | "--output" => words.get(at + 1).map(String::as_str),
            word => ["--output=", "-o=", "-o"].into_iter().find_map(|flag| word.strip_prefix(flag)),
        };
        // A file that is named twice may be an input too.
        if let Some(path) = path.filter(|path| words.iter().filter(|word| word == path).count() < 2) {
            _ = remove_report(Path::new(path));
        }
    }
}

impl ReportFlags {
    /// Removes the old reports, less any among `inputs`. Refuses a file that no format goes with, before
    /// anything is bought.
    pub fn prepare(&self, inputs: &[PathBuf]) -> Result<(), Refusal> {
        let inputs: Vec<_> = inputs.iter().map(|input| input.canonicalize().ok()).collect();
        let mut old = self.outputs.iter().filter(|path| !inputs.contains(&path.canonicalize().ok()));
        old.try_for_each(|path| remove_report(path))?;
        Ok(self
            .outputs
            .iter()
            .filter(|path| !is_page(path))
            .try_for_each(|path| Format::of_path(path).map(drop))?)
    }

    pub fn has_page(&self) -> bool {
        self.outputs.iter().any(|path| is_page(path))
    }

    pub fn deliver(&self, score: &RunScore, on_terminal: Format) -> Exit {
        if self.json {
            print_json_text(|out| report::write(Format::Json, score, out))?;
        } else {
            print(|out| report::write(on_terminal, score, out))?;
        }
        for path in &self.outputs {
            if is_page(path) {
                write_file(path, |out| view::write_report(score, out))?;
            } else {
                let format = Format::of_path(path)?;
                write_file(path, |out| report::write(format, score, out))?;
            }
        }
        if is_github_job() {
            self.tell_github(score)?;
        }
        Ok(score.verdict.exit_code())
    }

    fn tell_github(&self, score: &RunScore) -> Result<(), Refusal> {
        if self.json {
            // The runner reads both streams, and stdout must stay JSON.
            _ = report::github_annotations(score, &mut std::io::stderr().lock());
        } else {
            print_data(|out| report::github_annotations(score, out))?;
        }
        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
            let file = File::options().create(true).append(true).open(path);
            if let Err(error) = file.and_then(|mut file| report::write(Format::Markdown, score, &mut file)) {
                note(&format!("cannot write the step summary: {error}"));
            }
        }
        Ok(())
    }
}
