//! Adds up the results of many traces, check by check.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::chat::Usd;
use crate::check::{Check, CheckStatus, FINISHES, Finding};
use crate::score::rounded;
use crate::trace::add_known;

/// This many traces are kept as examples of each kind.
const EXAMPLES: usize = 3;

/// One trace's results.
#[derive(Serialize)]
pub struct ScoredTrace {
    pub id: String,
    /// A failure outweighs an error.
    pub status: CheckStatus,
    pub cost_usd: Option<Usd>,
    /// Its values of the key that the table is split by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Whether people found it good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<bool>,
    /// One for each check that it did not pass.
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scores: BTreeMap<Arc<str>, f64>,
    /// Whether a case can be made of it.
    #[serde(skip)]
    pub has_content: bool,
}

pub(super) fn status_of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> CheckStatus {
    match findings.into_iter().map(|finding| finding.is_error).min() {
        None => CheckStatus::Pass,
        Some(false) => CheckStatus::Fail,
        Some(true) => CheckStatus::Error,
    }
}

#[derive(Clone, Serialize)]
pub struct Example {
    pub id: String,
    /// What the check found, or why it could not tell.
    pub actual: String,
    #[serde(skip)]
    pub has_content: bool,
}

/// How a check's verdicts stand to people's labels. An error is no verdict.
#[derive(Clone, Default, Serialize)]
pub struct Agreement {
    pub agreed: u64,
    pub false_passes: u64,
    pub false_failures: u64,
    pub false_pass_examples: Vec<String>,
    pub false_failure_examples: Vec<String>,
}

/// The scores of a check that gave some.
#[derive(Clone, Default, Serialize)]
pub struct Graded {
    /// Of the traces that it scored. `None` if it passed one without a score.
    pub mean_score: Option<f64>,
    pub scored: u64,
    #[serde(skip)]
    sum: f64,
    #[serde(skip)]
    passed: u64,
}

#[derive(Clone, Serialize)]
pub struct Row {
    pub name: Arc<str>,
    pub passed: u64,
    pub failed: u64,
    pub errors: u64,
    #[serde(flatten)]
    pub graded: Option<Graded>,
    /// What the traces that failed had cost.
    pub failed_cost_usd: Option<Usd>,
    pub failed_examples: Vec<Example>,
    pub error_examples: Vec<Example>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<Agreement>,
}

fn count<T>(count: &mut u64, examples: &mut Vec<T>, example: impl FnOnce() -> T) {
    *count += 1;
    if examples.len() < EXAMPLES {
        examples.push(example());
    }
}

impl Row {
    fn new(name: Arc<str>) -> Self {
        let (passed, failed, errors, failed_examples, error_examples, against) = Default::default();
        let failed_cost_usd = Some(Usd::default());
        Self {
            name,
            passed,
            failed,
            errors,
            graded: None,
            failed_cost_usd,
            failed_examples,
            error_examples,
            against,
        }
    }

    pub fn traces(&self) -> u64 {
        self.passed + self.failed + self.errors
    }

    /// How many traces it passed without a score, although it gives others one.
    pub fn unscored(&self) -> u64 {
        self.graded.as_ref().map_or(0, |graded| self.passed - graded.passed)
    }

    fn add_score(&mut self, score: Option<f64>, has_passed: bool) {
        if let Some(score) = score {
            let graded = self.graded.get_or_insert_default();
            (graded.sum, graded.scored) = (graded.sum + score, graded.scored + 1);
            graded.passed += u64::from(has_passed);
        }
    }

    fn finish(&mut self) {
        let is_known = self.unscored() == 0;
        if let Some(graded) = &mut self.graded {
            graded.mean_score = is_known.then(|| rounded(graded.sum / graded.scored as f64));
        }
    }

    fn add(&mut self, trace: &ScoredTrace, finding: Option<&Finding>) {
        let (id, status) = (|| trace.id.clone(), status_of(finding));
        let actual = || finding.map(|finding| finding.actual.clone()).unwrap_or_default();
        let example = || Example { id: id(), actual: actual(), has_content: trace.has_content };
        match status {
            CheckStatus::Pass => self.passed += 1,
            CheckStatus::Error => count(&mut self.errors, &mut self.error_examples, example),
            CheckStatus::Fail => {
                count(&mut self.failed, &mut self.failed_examples, example);
                self.failed_cost_usd = add_known(self.failed_cost_usd, trace.cost_usd);
            }
        }
        let Some(is_good) = trace.label else { return };
        let against = self.against.get_or_insert_default();
        match (status, is_good) {
            (CheckStatus::Error, _) => {}
            (CheckStatus::Pass, false) => {
                count(&mut against.false_passes, &mut against.false_pass_examples, id)
            }
            (CheckStatus::Fail, true) => {
                count(&mut against.false_failures, &mut against.false_failure_examples, id)
            }
            _ => against.agreed += 1,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Table {
    /// In the file's order. `finishes` comes last, and only if some trace did not finish.
    pub checks: Vec<Row>,
    /// A trace passes here if it passes every check.
    pub all: Row,
}

/// The table of all traces, and one for each value of the key that it is split by.
pub struct Tables {
    empty: Table,
    pub whole: Table,
    pub groups: BTreeMap<String, Table>,
}

impl Tables {
    pub(super) fn new(checks: &[Arc<Check>]) -> Self {
        let names = checks.iter().map(|check| Arc::clone(&check.name)).chain([FINISHES.into()]);
        let empty = Table { checks: names.map(Row::new).collect(), all: Row::new("all checks".into()) };
        Self { whole: empty.clone(), empty, groups: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, trace: &ScoredTrace) {
        let add_to = |table: &mut Table| {
            for row in &mut table.checks {
                let finding = trace.findings.iter().find(|finding| finding.check == row.name);
                row.add(trace, finding);
                row.add_score(trace.scores.get(&row.name).copied(), finding.is_none());
            }
            table.all.add(trace, trace.findings.iter().min_by_key(|finding| finding.is_error));
        };
        add_to(&mut self.whole);
        for group in &trace.groups {
            add_to(self.groups.entry(group.clone()).or_insert_with(|| self.empty.clone()));
        }
    }

    pub(super) fn finish(&mut self) {
        self.groups
            .values_mut()
            .chain([&mut self.whole])
            .flat_map(|table| &mut table.checks)
            .for_each(Row::finish);
        if self.whole.checks.last().is_some_and(|finishes| finishes.passed == finishes.traces()) {
            self.groups.values_mut().chain([&mut self.whole]).for_each(|table| _ = table.checks.pop());
        }
    }
}
