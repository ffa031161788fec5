//! What `blame` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::causes::{self, CauseRow};
use super::phrases::grouped;
use super::summary::Summary;
use super::terminal;
use crate::experiment::Blame;
use crate::score::{CaseResult, SuiteScore};

pub fn blame_text(blame: &Blame, mut out: &mut dyn Write) -> io::Result<()> {
    terminal::write(&Summary::of_blame(blame), &mut out)
}

#[derive(Serialize)]
struct Report<'a> {
    causes: Vec<CauseRow<'a>>,
    unexplained: Vec<String>,
}

pub fn blame_json(blame: &Blame) -> impl Serialize {
    let suites = &blame.score.suites;
    let has_failing = |suite: &&SuiteScore| {
        suite.scores.iter().any(|score| score.cases.iter().any(|case| score.is_failing(case)))
    };
    let is_one_suite = suites.iter().filter(has_failing).count() <= 1;
    let name = |suite: &SuiteScore, case: &CaseResult| match is_one_suite {
        true => case.name.to_string(),
        false => format!("{}/{}", suite.result.name, case.name),
    };
    // Variants share their cases' names, and suites may share a prompt.
    let once =
        |names: Vec<String>| grouped(names.into_iter().zip(0..)).into_iter().map(|(name, _)| name).collect();
    let mut rows = Vec::new();
    for suite in suites {
        let blamed = suite.variants().flat_map(|(variant, score)| causes::blamed(variant, score));
        rows.extend(blamed.map(|one| one.row(|case| name(suite, case))).map(|row| (row.edits, row.cases)));
    }
    let causes =
        grouped(rows).into_iter().map(|(edits, cases)| CauseRow { edits, cases: once(cases.concat()) });
    let unexplained = blame.failing().map(|one| name(&suites[one.at.suite], blame.case(one)));
    Report { causes: causes.collect(), unexplained: once(unexplained.collect()) }
}
