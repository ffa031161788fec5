//! JUnit XML in the dialect of Jenkins' `junit-10.xsd`, with a test for each case.
//!
//! It holds a `failure` only when the gate failed, and an `error` only for what is not measured,
//! so a CI page and the exit code always agree.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use super::graded;
use super::phrases::{self, NOTHING_RAN};
use super::text::{or_unknown, safe};
use super::{causes, settling, weakening};
use crate::score::{
    CaseResult, CaseScore, LostSuite, RunScore, Standing, Status, TagScore, VariantResult, VariantScore,
};

#[derive(Clone, Copy, PartialEq)]
enum TestResult {
    Success,
    Failure,
    Error,
    Skipped,
}

struct TestCase {
    name: String,
    outcome: TestResult,
    message: String,
    details: String,
    /// Recorded time.
    ms: Option<u64>,
}

impl TestCase {
    /// A test that stands for the suite as a whole.
    fn of_gate(what: &str, outcome: TestResult, message: String) -> Self {
        Self { name: format!("[gate] {what}"), outcome, message, details: String::new(), ms: None }
    }

    /// One test for all the sentences, since GitLab shows only the first of several with one name.
    fn of_notes(what: &str, outcome: TestResult, sentences: &[String]) -> Option<Self> {
        (!sentences.is_empty()).then(|| Self::of_gate(what, outcome, sentences.join("; ")))
    }

    fn of_case(case: &CaseResult, score: &CaseScore) -> Self {
        let outcome = match score.standing {
            Standing::Regressed(_) => TestResult::Failure,
            Standing::Unmeasured => TestResult::Error,
            // A case that never passes is not shown as a success, even where the gate lets it by.
            _ if case.samples().all(|trial| trial.status != Status::Pass) => TestResult::Skipped,
            _ => TestResult::Success,
        };
        let causes = causes::of_case(case).filter(|_| outcome == TestResult::Failure);
        let trials = case.samples().filter(|trial| trial.status != Status::Pass).map(|trial| {
            let trace = trial.trace.as_ref().map(|id| format!(", trace {id}")).unwrap_or_default();
            let lines =
                phrases::problem(trial).into_iter().chain(trial.findings.iter().map(phrases::finding));
            lines.fold(format!("trial {}{trace}", trial.number), |all, line| all + "\n  " + &line)
        });
        let details = causes.chain(phrases::first_of(trials, 10, "trial")).map(|line| line + "\n").collect();
        Self {
            name: case.name.to_string(),
            outcome,
            message: phrases::standing(case, score).unwrap_or_default(),
            details,
            ms: case.trials.iter().map(|trial| trial.figures.latency_ms).sum(),
        }
    }
}

pub fn write(run: &RunScore, out: &mut impl Write) -> io::Result<()> {
    let mut suites: Vec<(String, Vec<TestCase>, Vec<Property>)> = Vec::new();
    for suite in &run.suites {
        for (variant, score) in suite.variants() {
            let name = match suite.scores.len() {
                1 => suite.result.name.clone(),
                _ => format!("{} [{}]", suite.result.name, variant.name),
            };
            suites.push((name, tests(variant, score), properties(score)));
        }
    }
    if !run.lost_suites.is_empty() {
        let test = |suite: &LostSuite| {
            let outcome = if suite.critical.is_empty() { TestResult::Skipped } else { TestResult::Failure };
            TestCase::of_gate(&suite.path, outcome, weakening::lost_suite(suite))
        };
        suites.push(("evalharness".into(), run.lost_suites.iter().map(test).collect(), Vec::new()));
    }
    if run.ran_nothing() {
        suites.push((
            "evalharness".into(),
            vec![TestCase::of_gate("selection", TestResult::Error, NOTHING_RAN.into())],
            Vec::new(),
        ));
    }
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites name="evalharness" {}>"#,
        totals(suites.iter().flat_map(|(_, tests, _)| tests))
    )?;
    for (name, tests, properties) in &suites {
        let skipped = tests.iter().filter(|test| test.outcome == TestResult::Skipped).count();
        writeln!(
            out,
            r#"  <testsuite name="{}" {} skipped="{skipped}">"#,
            Attribute(name),
            totals(tests.iter())
        )?;
        if !properties.is_empty() {
            writeln!(out, "    <properties>")?;
            for (name, value) in properties {
                writeln!(
                    out,
                    r#"      <property name="{}" value="{}"/>"#,
                    Attribute(name),
                    Attribute(value)
                )?;
            }
            writeln!(out, "    </properties>")?;
        }
        tests.iter().try_for_each(|test| write_test(name, test, out))?;
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

/// A name and a value.
type Property = (String, String);

/// A tag or a score is no test, so as one it would be counted twice.
fn properties(score: &VariantScore) -> Vec<Property> {
    let scores = score
        .graded
        .iter()
        .map(|one| (format!("score.{}", one.name), or_unknown(one.mean.map(graded::number))));
    let tags = score.tags.iter().map(|TagScore { tag, counts, metrics, .. }| {
        let rate = or_unknown(metrics.as_ref().map(|metrics| phrases::percent(metrics.pass_rate)));
        (format!("tag.{tag}"), format!("{} of {} passed; pass rate {rate}", counts.pass, counts.total()))
    });
    scores.chain(tags).collect()
}

fn tests(variant: &VariantResult, score: &VariantScore) -> Vec<TestCase> {
    let mut tests: Vec<_> =
        variant.cases.iter().zip(&score.cases).map(|(case, score)| TestCase::of_case(case, score)).collect();
    if let Some(since) = &score.baseline {
        tests.extend(
            graded::suite_failures(since)
                .map(|(what, why)| TestCase::of_gate(&what, TestResult::Failure, why)),
        );
        tests.extend(phrases::lacking(since).map(|why| TestCase::of_gate("figures", TestResult::Error, why)));
        tests.extend(TestCase::of_notes("doubt", TestResult::Error, &settling::doubts(score)));
        tests.extend(TestCase::of_notes(
            "weaker",
            TestResult::Skipped,
            &weakening::removed_or_weakened(since),
        ));
    }
    tests.extend(TestCase::of_notes(
        "scores",
        TestResult::Error,
        &graded::unscored(score).collect::<Vec<_>>(),
    ));
    tests.extend(
        phrases::unfinished_rerecord(variant).map(|why| TestCase::of_gate("samples", TestResult::Error, why)),
    );
    tests
}

fn totals<'a>(tests: impl Iterator<Item = &'a TestCase> + Clone) -> String {
    let [failures, errors] = [TestResult::Failure, TestResult::Error]
        .map(|outcome| tests.clone().filter(|test| test.outcome == outcome).count());
    let time = seconds(tests.clone().filter_map(|test| test.ms).reduce(u64::saturating_add));
    format!(r#"tests="{}" failures="{failures}" errors="{errors}"{time}"#, tests.count())
}

fn seconds(ms: Option<u64>) -> String {
    ms.map(|ms| format!(r#" time="{}.{:03}""#, ms / 1000, ms % 1000)).unwrap_or_default()
}

fn write_test(suite: &str, test: &TestCase, out: &mut impl Write) -> io::Result<()> {
    let (name, suite, time) = (Attribute(&test.name), Attribute(suite), seconds(test.ms));
    write!(out, r#"    <testcase name="{name}" classname="{suite}"{time}"#)?;
    let (message, details) = (Text(&test.message), Text(&test.details));
    let tag = match test.outcome {
        TestResult::Success if test.details.is_empty() => return writeln!(out, "/>"),
        TestResult::Success => {
            return writeln!(out, ">\n      <system-out>{message}\n{details}</system-out>\n    </testcase>");
        }
        TestResult::Failure => "failure",
        TestResult::Error => "error",
        TestResult::Skipped => "skipped",
    };
    // GitLab shows the text and not the attribute.
    writeln!(
        out,
        ">\n      <{tag} message=\"{}\">{message}\n{details}</{tag}>\n    </testcase>",
        Attribute(&test.message)
    )
}

struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        safe(self.0).chars().try_for_each(|c| match c {
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '&' => f.write_str("&amp;"),
            '"' => f.write_str("&quot;"),
            // Like control characters, XML cannot hold these in any form.
            '\u{fffe}' | '\u{ffff}' => c.escape_unicode().fmt(f),
            c => f.write_char(c),
        })
    }
}

/// A parser turns a bare line end or tab in an attribute into a space.
struct Attribute<'a>(&'a str);

impl Display for Attribute<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Text(self.0).to_string().replace('\n', "&#10;").replace('\t', "&#9;"))
    }
}
