//! The flags that choose a scored run's reports, and the exit code that follows from it.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::exit::{Exit, Refusal, note};
use super::output::{print, print_data};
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

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("html"))
}

impl ReportFlags {
    /// Refuses a file that no format goes with, before anything is bought.
    pub fn check(&self) -> Result<(), Refusal> {
        Ok(self
            .outputs
            .iter()
            .filter(|path| !is_page(path))
            .try_for_each(|path| Format::of_path(path).map(drop))?)
    }

    pub fn deliver(&self, score: &RunScore, on_terminal: Format) -> Exit {
        if self.json {
            print_data(|out| report::write(Format::Json, score, out))?;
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
        if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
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
