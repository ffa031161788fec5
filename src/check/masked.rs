//! Gives each test the verdict that the real text has, although the trace is masked.
//!
//! A run that knows the values puts them back and judges that text. Its verdict is kept for the replays
//! that do not know them. With neither, a test that the values could bear on is an error.

use std::sync::{Arc, Mutex, OnceLock};

use super::scope::Scope;
use super::unaffected::{Effort, is_unaffected};
use super::verdict::{Miss, Verdict, score_of};
use super::{Check, Evidence, FileState, Selector, Source, Test, WantedCall, file};
use crate::chat::{Digest, Json, Request};
use crate::matching::Hidden;
use crate::trace::{KeptVerdict, Step, Trace, steps_of_agent};

pub(super) const DECIDED_BY_MASKED: &str = "it is decided by text that is masked";

/// The verdicts on one trace that depend on its masked values.
#[derive(Default)]
pub struct Verdicts<'a> {
    /// How the test with a key came out in an earlier run. `None` for a trace that no run can record anew.
    recorded: Option<&'a (dyn Fn(Digest) -> Option<KeptVerdict> + Sync)>,
    reached: Mutex<Vec<KeptVerdict>>,
    revealed: OnceLock<Box<Trace>>,
}

impl<'a> Verdicts<'a> {
    pub fn new(recorded: &'a (dyn Fn(Digest) -> Option<KeptVerdict> + Sync)) -> Self {
        Self { recorded: Some(recorded), ..Self::default() }
    }

    /// Those that a later run will need.
    pub fn take(&self) -> Vec<KeptVerdict> {
        std::mem::take(&mut self.reached.lock().expect("listing does not panic"))
    }

    fn keep(&self, key: Digest, verdict: &Verdict) {
        if !verdict.as_ref().is_err_and(|miss| miss.is_error) {
            let kept = KeptVerdict { key, passed: verdict.is_ok(), score: score_of(verdict) };
            self.reached.lock().expect("listing does not panic").push(kept);
        }
    }

    pub(super) fn revealed(&self, trace: &Trace, hidden: &Hidden) -> &Trace {
        self.revealed.get_or_init(|| Box::new(hidden.reveal(trace)))
    }
}

/// Runs a simple test on a trace that masks something.
pub(super) async fn run(test: &Test, id: Digest, scope: &Scope<'_>, wanted: bool) -> Verdict {
    // One that forbids a placeholder may forbid other text too, so it goes on to the real text.
    if test.is_about_placeholders() {
        let score = test.decide(scope, wanted).await?;
        if wanted {
            return Ok(score);
        }
    }
    let Some(Question { key, texts, on_masked }) = question(test, id, scope, wanted).await else {
        return test.decide(scope, wanted).await;
    };
    let Evidence { hidden, verdicts, .. } = scope.evidence;
    // A program that was given the values may print part of one, which no search would find.
    let in_masked_words = |miss: Miss| match on_masked {
        Some(Err(shown)) if shown.is_error == miss.is_error && shown.score == miss.score => shown,
        Some(_) if miss.is_error => {
            Miss { actual: "it gave no verdict on the text that is masked".into(), ..miss }
        }
        Some(_) => Miss { actual: DECIDED_BY_MASKED.into(), ..miss },
        None => test.in_masked_words(miss, scope, wanted),
    };
    let is_known = texts.iter().all(|text| hidden.knows(text));
    let verdict = match (!is_known).then(|| verdicts.recorded?(key)).flatten() {
        Some(KeptVerdict { passed: true, score, .. }) => Ok(score),
        Some(KeptVerdict { score, .. }) => {
            Err(in_masked_words(Miss { score, ..Miss::failure(test.expected(scope, wanted), "") }))
        }
        None => {
            let whole = scope.revealed();
            let steps = scope.agent.map(|name| (name, steps_of_agent(whole.steps, name)));
            let own = steps.as_ref().and_then(|(name, steps)| whole.of_agent(name, steps));
            let revealed = own.as_ref().unwrap_or(&whole);
            let lost = texts.iter().find_map(|text| hidden.lost(text));
            match lost.filter(|_| !is_unaffected(test, revealed, Effort::Thorough)) {
                None => test.decide(revealed, wanted).await.map_err(in_masked_words),
                Some(lost) => {
                    let cause = if verdicts.recorded.is_some() {
                        lost.blinds_check()
                    } else {
                        blind(&lost.placeholder)
                    };
                    Err(Miss::error(test.expected(scope, wanted), cause))
                }
            }
        }
    };
    verdicts.keep(key, &verdict);
    verdict
}

/// Refuses to ask a judge about a stored trace's placeholders, since only a run can send it their values.
pub(super) fn check_question(question: &Request, evidence: Evidence<'_>) -> Result<(), String> {
    let mut items = question.history.items().into_iter().map(Json::as_str);
    let hole = items.find_map(|item| Some(&item[evidence.hidden.holes(item).next()?]));
    hole.filter(|_| evidence.verdicts.recorded.is_none()).map_or(Ok(()), |hole| Err(blind(hole)))
}

fn blind(placeholder: &str) -> String {
    format!("{placeholder} masks text that could change this check's verdict")
}

/// Has `after` keep the verdicts that the same trace gave `before` more of it was masked.
pub async fn carry_over(checks: &[Arc<Check>], before: Evidence<'_>, after: Evidence<'_>) {
    for check in checks {
        let Some((old, new)) = Scope::of(before, check.turn).zip(Scope::of(after, check.turn)) else {
            continue;
        };
        carry(&check.test, check.digest, true, &old, &new).await;
    }
}

async fn carry(whole: &Test, id: Digest, wanted: bool, old: &Scope<'_>, new: &Scope<'_>) {
    for (test, id, wanted) in whole.simple(id, wanted) {
        if let Test::Agent(name, test) = test {
            let [before, after] = [old, new].map(|scope| steps_of_agent(scope.steps, name));
            if let Some((old, new)) = old.of_agent(name, &before).zip(new.of_agent(name, &after)) {
                Box::pin(carry(test, id, wanted, &old, &new)).await;
            }
        } else if let Some(Question { key, .. }) = question(test, id, new, wanted).await {
            new.evidence.verdicts.keep(key, &test.run(id, old, wanted).await);
        }
    }
}

/// A test that a masked value may bear on.
struct Question {
    /// What its verdict is kept under.
    key: Digest,
    /// The masked texts that it reads.
    texts: Vec<String>,
    /// What its program, if it has one, makes of the masked trace.
    on_masked: Option<Verdict>,
}

async fn question(test: &Test, id: Digest, scope: &Scope<'_>, wanted: bool) -> Option<Question> {
    let texts = texts_read(test, scope);
    if !texts.iter().any(|text| scope.evidence.hidden.is_in(text))
        || is_unaffected(test, scope, Effort::Quick)
    {
        return None;
    }
    // Calls that run side by side may end in any order.
    let read = texts.iter().fold(0, |sum: u128, text| sum.wrapping_add(Digest::of(text).0));
    let key = id.then(scope.evidence.trace.purchases().last().unwrap_or_default()).then(Digest(read));
    let Test::Command(checker) = test else { return Some(Question { key, texts, on_masked: None }) };
    // No digest covers all that a program reads. So it always runs, and its verdict on the real values
    // stands only while it says the same of the masked ones.
    let on_masked = checker.run(scope, wanted).await;
    let said = on_masked.as_ref().err().map_or("", |miss| &miss.actual);
    let key = key.then(checker.code).then(Digest::of(said));
    let key = score_of(&on_masked).map_or(key, |score| key.then(Digest(score.to_bits().into())));
    Some(Question { key, texts, on_masked: Some(on_masked) })
}

fn texts_read(test: &Test, scope: &Scope<'_>) -> Vec<String> {
    let calls = || scope.calls().iter();
    let arguments = |wanted: &[WantedCall]| {
        let is_compared = |name| wanted.iter().any(|call| call.arguments.is_some() && call.tool == name);
        let compared = calls().filter(|made| is_compared(made.call.name.as_str()));
        compared.map(|made| made.call.arguments.clone()).collect()
    };
    let answer = || [scope.answer.to_string()].into_iter();
    match test {
        Test::Value(Selector { source, .. }, _) => match source {
            Source::Answer => answer().collect(),
            Source::Arguments(tool) => calls()
                .filter(|made| made.call.name == **tool)
                .map(|made| made.call.arguments.clone())
                .collect(),
            Source::Result(tool) => {
                let runs = calls().filter(|made| made.call.name == **tool).filter_map(|made| made.run);
                runs.map(|run| run.result.clone()).collect()
            }
            Source::File(path) => file::text(scope, path).into_iter().collect(),
        },
        Test::Called(call, _) => arguments(std::slice::from_ref(call)),
        Test::Route(_, wanted) => arguments(wanted),
        Test::File(path, FileState::Unchanged) => file::text(scope, path).into_iter().collect(),
        Test::Grounded(_) => {
            let sources = scope.so_far.iter().filter_map(|step| match step {
                Step::Turn(text) => Some(text),
                step => step.tool().map(|run| &run.result),
            });
            answer().chain(sources.cloned()).collect()
        }
        Test::Command(_) => answer().chain(scope.steps.iter().flat_map(Hidden::texts)).collect(),
        // A judge is sent the values, and its own recording keeps its verdict. Two values never share a
        // placeholder, so calls repeat just as they would unmasked.
        Test::Judge(_) | Test::NoLoops => Vec::new(),
        Test::File(_, FileState::Exists) | Test::Limit(_) | Test::Ending(_) | Test::NoSecrets => Vec::new(),
        Test::Agent(..) | Test::Not(_) | Test::Any(_) | Test::All(_) => Vec::new(),
    }
}
