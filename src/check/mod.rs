//! Verdicts on a trace.

mod command;
mod composed;
mod conduct;
mod crash;
mod file;
mod grade;
mod judge;
mod limit;
mod masked;
mod matcher;
mod name;
mod numbers;
mod paths;
mod pattern;
mod result;
mod route;
mod scope;
mod selector;
mod test;
mod unaffected;
mod unseen;
mod verdict;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use command::Checker;
pub use file::{FileState, StartingFiles};
pub use grade::Scale;
pub use judge::Rubric;
pub use limit::Limit;
pub use masked::{Verdicts, carry_over};
pub use matcher::{Matcher, Relation};
pub use name::FINISHES;
pub use numbers::read_number;
pub use pattern::{Pattern, regex_problem};
pub use result::{CheckResult, CheckStatus, Checked, Finding};
pub use route::{Bounds, Order, WantedCall};
pub use selector::{Selector, Source};
pub use test::Test;

use crate::chat::{Digest, Model, Prices, Reply, Request};
use crate::matching::{Hidden, Masks, Rules};
use crate::trace::{Ending, Trace};
use crate::upstream::Environment;
use scope::Scope;
use verdict::Miss;

/// A line of a suite file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Relative to the folder that holds `suites/`, with `/` between its parts.
    pub file: Arc<str>,
    pub line: u32,
    /// The line itself, trimmed and shortened.
    pub text: Arc<str>,
}

impl Place {
    /// The line may hold an input, and the input a secret.
    pub fn masked(&self, masks: &mut Masks) -> Self {
        let mut text = masks.text(&self.text).into_owned();
        // No rule finds a secret of which shortening has left only the start.
        if let Some(kept) = text.strip_suffix('…') {
            let whole = kept
                .trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || "-_.@+/".contains(letter));
            text = format!("{whole}…");
        }
        Self { text: text.into(), ..self.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct Check {
    /// No other check of its case has it.
    pub name: Arc<str>,
    pub place: Place,
    /// The turn that it looks at, from 0; `None` for the whole trace.
    pub turn: Option<usize>,
    /// Stands for what it tests, so that a report can tell when checks changed.
    pub digest: Digest,
    pub test: Test,
}

impl Check {
    /// The models that it asks, so that their keys can be checked before anything is bought.
    pub fn judge_models(&self) -> Vec<&Model> {
        let mut models = Vec::new();
        self.test.visit(true, &mut |test, _| {
            if let Test::Judge(rubric) = test {
                models.push(&rubric.model);
            }
        });
        models
    }

    pub fn starts_programs(&self) -> bool {
        let mut starts = false;
        self.test.visit(true, &mut |test, _| starts |= matches!(test, Test::Command(_)));
        starts
    }

    fn expects(&self, ending: Ending) -> bool {
        let mut expects = false;
        self.test.visit(true, &mut |test, wanted| {
            expects |= wanted && matches!(test, Test::Ending(endings) if endings.contains(&ending));
        });
        expects
    }
}

/// Whether a judge's reply gives what it was asked for.
pub type HasVerdict<'a> = &'a (dyn Fn(&Reply) -> bool + Sync);

/// Asks a judge's question, through a recording like any other call.
#[async_trait]
pub trait Judge: Send + Sync {
    /// A reply that `has_verdict` rejects is an error, and is asked again by the next recording.
    async fn ask(&self, request: &Request, has_verdict: HasVerdict<'_>) -> Result<Reply, String>;
}

/// For checks among which no judge is asked.
pub struct NoJudge;

#[async_trait]
impl Judge for NoJudge {
    async fn ask(&self, _: &Request, _: HasVerdict<'_>) -> Result<Reply, String> {
        Err("no judge can be asked here".into())
    }
}

/// What checks may look at.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// Finished, and masked.
    pub trace: &'a Trace,
    /// What the case said before its first turn.
    pub history: &'a [crate::chat::Message],
    /// The case's turns that have images or PDFs. Without a case, the trace's requests tell.
    pub attached: Option<&'a crate::agent::Attached>,
    pub files: Option<StartingFiles<'a>>,
    pub prices: &'a Prices,
    pub judge: &'a dyn Judge,
    /// What a check's program runs with.
    pub environment: &'a Environment,
    /// Masks what findings quote from outside the trace.
    pub rules: &'a Arc<Rules>,
    /// What the trace's placeholders may stand for.
    pub hidden: &'a Hidden,
    pub verdicts: &'a Verdicts<'a>,
}

impl Evidence<'_> {
    /// For what findings quote from outside the masked trace.
    fn masks(&self) -> Masks {
        self.hidden.masks(self.rules)
    }
}

/// Runs every check. A brake that ended the trial fails `finishes`, unless a check expects it.
pub async fn evaluate(checks: &[Arc<Check>], evidence: Evidence<'_>) -> Checked {
    let mut checked = Checked { results: Vec::with_capacity(checks.len()), findings: Vec::new() };
    let expected = || "the agent finishes".to_owned();
    let Some(outcome) = evidence.trace.outcome.as_ref().filter(|outcome| outcome.ending != Ending::Error)
    else {
        let miss = Miss::error(expected(), "the run broke off, so there is nothing to score");
        checked.add(&FINISHES.into(), Err(miss), false, || None);
        let unscored = |check: &Arc<Check>| CheckResult {
            name: check.name.clone(),
            status: CheckStatus::Error,
            score: None,
            unscored: check.test.is_graded(),
        };
        checked.results.extend(checks.iter().map(unscored));
        return checked;
    };
    if outcome.ending.is_brake() && !checks.iter().any(|check| check.expects(outcome.ending)) {
        let miss = Miss::failure(expected(), format!("the ending is `{}`", outcome.ending));
        checked.add(&FINISHES.into(), Err(miss), false, || None);
    }
    let whole = Scope::whole(evidence, outcome);
    for check in checks {
        let verdict = match check.turn.map(|turn| (turn + 1, whole.turn(turn))) {
            None => check.test.run(check.digest, &whole, true).await,
            Some((_, Some(turn))) => check.test.run(check.digest, &turn, true).await,
            Some((number, None)) => {
                let expected = format!("the conversation reaches turn {number}");
                Err(match whole.has_content() {
                    true => Miss::failure(expected, "it ended before that"),
                    false => Miss::error(expected, scope::NO_CONTENT),
                })
            }
        };
        checked.add(&check.name, verdict, check.test.is_graded(), || {
            Some(check.place.masked(&mut evidence.masks()))
        });
    }
    checked
}
