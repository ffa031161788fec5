//! Lets the user's own program give the verdict.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::crash::uncaught_error;
use super::grade;
use super::scope::Scope;
use super::verdict::{Miss, Verdict};
use crate::chat::{Digest, Json, excerpt};
use crate::tool::process::{Exit, Limits, Program};
use crate::trace::{Outcome, Trace, TraceView};

const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// Reads the trace as JSON. It exits with 0 for a pass and 1 for a failure, and prints the reason.
#[derive(Clone, Debug)]
pub struct Checker {
    pub argv: Vec<String>,
    pub folder: PathBuf,
    pub timeout: Duration,
    /// The suite's own data for it, such as a dataset's expected value.
    pub with: Option<Value>,
    /// Stands for the modules that its script imports.
    pub code: Digest,
    /// Whether the `score` that it prints is read.
    pub is_graded: bool,
    /// The lowest score that passes.
    pub at_least: Option<f64>,
}

#[derive(Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    trace: TraceView<'a>,
    with: &'a Option<Value>,
}

impl Checker {
    pub(super) fn expected(&self, scope: &Scope<'_>, wanted: bool) -> String {
        let line = self.argv.join(" ");
        let outcome = match (self.at_least, wanted) {
            (None, true) => "passes".into(),
            (None, false) => "fails".into(),
            (Some(least), true) => format!("scores at least {least}"),
            (Some(least), false) => format!("scores less than {least}"),
        };
        format!("`{}` {outcome}", scope.evidence.masks().text(&line))
    }

    pub(super) async fn run(&self, scope: &Scope<'_>, wanted: bool) -> Verdict {
        // It can read the environment, and the values that the trace masks.
        let masked = |text: &str| scope.evidence.masks().text(text).into_owned();
        let expected = || self.expected(scope, wanted);
        let outcome =
            Outcome { ending: scope.ending, output: scope.answer.to_string(), ..Outcome::default() };
        let trace = Trace {
            header: scope.evidence.trace.header.clone(),
            steps: scope.steps.to_vec(),
            outcome: Some(outcome),
        };
        let input = Json::of(&Input { trace: TraceView::of(&trace), with: &self.with });
        let limits = Limits { time: self.timeout, stdout_bytes: MAX_OUTPUT_BYTES };
        let program = Program::new(&self.argv, &self.folder, scope.evidence.environment);
        let finished = program.run(input.as_str().as_bytes(), limits).await;
        let finished = finished.map_err(|error| Miss::error(expected(), masked(&error.0)))?;

        let (stdout, stderr) = (finished.stdout.trim(), finished.stderr.trim());
        let crash = uncaught_error(stderr).filter(|_| !finished.exit.success());
        let passed = match finished.exit {
            exit if exit.success() => Some(true),
            _ if crash.is_some() => None,
            // A crash of a kind that is not recognised must not pass under `not`.
            Exit::Status(status) if status.code() == Some(1) && (wanted || stderr.is_empty()) => Some(false),
            _ => None,
        };
        let printed = if self.is_graded && passed.is_some() { grade::printed(stdout) } else { Ok(None) };
        let mut actual = format!("it {}", finished.exit.describe(limits));
        let passed = match (printed, self.at_least) {
            (Ok(Some(score)), Some(least)) if passed == Some(true) => {
                actual = format!("it scores {score}");
                Some(score >= least)
            }
            // Its own failure needs no score, unless that would pass under `not`.
            (Ok(None), Some(_)) if passed.is_none() || wanted && passed == Some(false) => passed,
            (Ok(None), Some(_)) | (Err(()), _) => {
                actual = r#"it printed no number as `{"score": 0.8}`"#.into();
                None
            }
            _ => passed,
        };
        let score = printed.unwrap_or_default();
        if passed == Some(wanted) {
            return Ok(score);
        }
        let reason = if stdout.is_empty() { stderr.lines().next_back().unwrap_or_default() } else { stdout };
        let reason = crash.as_deref().unwrap_or(reason);
        if !reason.is_empty() {
            actual = format!("{actual}: {}", excerpt(&masked(reason), 600));
        }
        Err(Miss { expected: expected(), actual, is_error: passed.is_none(), score })
    }
}
