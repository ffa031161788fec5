//! Workflow commands that pin failures to their suite lines in a GitHub pull request.

use std::io::{self, Write};
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

use super::graded;
use super::phrases::{self, NOTHING_RAN};
use super::text::safe;
use super::{causes, settling, weakening};
use crate::check::Place;
use crate::score::{RunScore, Standing, SuiteScore};

/// GitHub keeps this many errors of a step, and as many warnings.
const MOST: usize = 10;

struct Annotation {
    /// A file from the working directory, and a line of it.
    at: Option<(String, u32)>,
    last_line: Option<u32>,
    title: String,
    message: String,
}

impl Annotation {
    fn of_run(message: String) -> Self {
        Self { at: None, last_line: None, title: "evalharness".into(), message }
    }
}

pub fn github_annotations(run: &RunScore, out: &mut dyn Write) -> io::Result<()> {
    let nothing = run.ran_nothing().then(|| Annotation::of_run(NOTHING_RAN.into()));
    let (fatal, lost): (Vec<_>, Vec<_>) =
        run.lost_suites.iter().partition(|suite| !suite.critical.is_empty());
    let of_lost = |suite| Annotation::of_run(weakening::lost_suite(suite));
    // Causes come before any suite's cases, so that those do not crowd them out.
    let errors = nothing
        .into_iter()
        .chain(fatal.into_iter().map(of_lost))
        .chain(run.suites.iter().flat_map(of_causes))
        .chain(run.suites.iter().flat_map(of_suite));
    write_level("error", errors, out)?;
    write_level("warning", lost.into_iter().map(of_lost).chain(run.suites.iter().flat_map(weakenings)), out)
}

fn write_level(
    level: &str,
    mut all: impl Iterator<Item = Annotation>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut shown: Vec<_> = all.by_ref().take(MOST).collect();
    if let left_out @ 1.. = all.count() {
        shown[MOST - 1] = Annotation::of_run(format!(
            "{} more {level}s have no annotation, since GitHub keeps {MOST} a step. See the job's summary and log.",
            left_out + 1
        ));
    }
    for Annotation { at, last_line, title, message } in shown {
        let at = at.map(|(file, line)| {
            let end = last_line.filter(|last| *last > line).map(|last| format!("endLine={last},"));
            format!("file={},line={},{}", property(&file), line.max(1), end.unwrap_or_default())
        });
        writeln!(out, "::{level} {}title={}::{}", at.unwrap_or_default(), property(&title), data(&message))?;
    }
    Ok(())
}

fn weakenings(suite: &SuiteScore) -> impl Iterator<Item = Annotation> {
    suite.variants().flat_map(move |(variant, score)| {
        score.baseline.iter().flat_map(weakening::removed_or_weakened).map(move |message| Annotation {
            last_line: None,
            at: Some((slashed(&suite.result.path), 1)),
            title: phrases::subject(suite, variant),
            message,
        })
    })
}

fn of_causes(suite: &SuiteScore) -> Vec<Annotation> {
    let path = suite.result.path.as_path();
    let mut annotations = Vec::new();
    for (variant, score) in suite.variants() {
        let subject = phrases::subject(suite, variant);
        for blamed in causes::blamed(variant, score) {
            for guilty in blamed.edits {
                let edit = format!("{}: {}", causes::heading(guilty), causes::change(&guilty.edit));
                let lines =
                    [edit, format!("Cases: {}", blamed.cases()), format!("Evidence: {}", blamed.evidence())];
                annotations.push(Annotation {
                    last_line: guilty.last_line,
                    at: Some(
                        guilty
                            .place
                            .as_ref()
                            .map_or((slashed(path), 1), |place| (locate(place, path), place.line)),
                    ),
                    title: format!("{subject}: {}", blamed.claim()),
                    message: lines.into_iter().chain(blamed.caveats()).collect::<Vec<_>>().join("\n"),
                });
            }
        }
    }
    annotations
}

fn of_suite(suite: &SuiteScore) -> Vec<Annotation> {
    let path = suite.result.path.as_path();
    let mut annotations = Vec::new();
    for (variant, score) in suite.variants() {
        let subject = phrases::subject(suite, variant);
        let cases = || variant.cases.iter().zip(&score.cases);
        let unmeasured: Vec<_> =
            cases().filter(|(_, score)| score.standing == Standing::Unmeasured).collect();
        let incomplete = unmeasured.first().map(|(case, score)| {
            let why = phrases::standing(case, score).unwrap_or_default();
            format!(
                "no result for {}; {}: {why}",
                phrases::plural(unmeasured.len(), "case"),
                phrases::name(&case.name)
            )
        });
        let since = score.baseline.as_ref();
        let whole = since.into_iter().flat_map(graded::suite_failures).map(|(_, why)| why);
        for message in whole
            .chain(since.and_then(phrases::lacking))
            .chain(graded::unscored(score))
            .chain(phrases::unfinished_rerecord(variant))
            .chain(settling::doubts(score))
            .chain(incomplete)
        {
            annotations.push(Annotation {
                last_line: None,
                at: Some((slashed(path), 1)),
                title: subject.clone(),
                message,
            });
        }
        for (case, score) in cases().filter(|(_, score)| score.regression().is_some()) {
            let failed = case.first_failure();
            let findings = failed.map_or(&[][..], |trial| &trial.findings);
            let place = findings.iter().find_map(|finding| finding.place.as_ref()).unwrap_or(&case.place);
            let lines = phrases::standing(case, score).into_iter().chain(phrases::first_of(
                findings.iter().map(phrases::finding),
                5,
                "check",
            ));
            annotations.push(Annotation {
                last_line: None,
                at: Some((locate(place, path), place.line)),
                title: format!("{subject} › {}", phrases::name(&case.name)),
                message: lines.collect::<Vec<_>>().join("\n"),
            });
        }
    }
    annotations
}

/// A place is relative to the project's root, which may lie deep in the repository.
fn locate(place: &Place, suite: &Path) -> String {
    let root = crate::suite::project_root(suite).unwrap_or_default();
    let below: PathBuf = root.components().skip_while(|part| *part == Component::ParentDir).collect();
    slashed(&below.join(&*place.file))
}

fn slashed(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

fn data(text: &str) -> String {
    safe(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
