//! A trial's judge calls, recorded in a trace of their own so that editing a rubric leaves the agent's alone.

use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;

use super::job::Job;
use super::series;
use super::suite_run::SuiteRun;
use crate::chat::{Exchange, Failure, FailureKind, Reply, Request};
use crate::check::{HasVerdict, Judge};
use crate::matching::{Difference, Hidden, Subject};
use crate::runtime::{Answered, Ask, Halt, Runtime, Setup, Stale};
use crate::trace::{Figures, Note, Outcome, Purpose, Sample, Source, Tally, Trace};
use crate::upstream::Provider;

pub(super) struct TrialJudge<'a> {
    suite_run: &'a SuiteRun,
    job: Job,
    /// That of the trace which is judged.
    generation: i64,
    /// The judge is sent the values that the judged trace masks.
    hidden: &'a Hidden,
    may_buy: bool,
    /// Most trials have no judge, so it is made on first use.
    runtime: OnceLock<Result<Box<Runtime>, Halt>>,
    /// Why a question went unanswered; the first reason is kept.
    halt: Mutex<Option<Halt>>,
}

impl<'a> TrialJudge<'a> {
    pub fn new(suite_run: &'a SuiteRun, job: Job, judged: &Trace, hidden: &'a Hidden) -> Self {
        let generation = judged.header.key().unwrap_or_default().generation;
        Self {
            suite_run,
            job,
            generation,
            hidden,
            may_buy: true,
            runtime: OnceLock::new(),
            halt: Mutex::default(),
        }
    }

    /// Makes it answer only from what is recorded.
    pub fn offline(self) -> Self {
        Self { may_buy: false, ..self }
    }

    /// What the judge took, how its requests were adapted, and why it could not answer, if so.
    pub fn finish(self) -> Result<(Tally, Vec<Note>, Option<Halt>), Halt> {
        let halt = self.halt.into_inner().expect("nothing panics here");
        let Some(Ok(runtime)) = self.runtime.into_inner() else {
            return Ok((Tally::default(), Vec::new(), halt));
        };
        let outcome = match &halt {
            None => Some(Outcome::default()),
            Some(Halt::Error(message)) => Some(Outcome::error(message.clone())),
            Some(_) => None,
        };
        let trace = self.suite_run.finish(&runtime, outcome)?;
        Ok((Figures::of(&trace.steps, &self.suite_run.suite.prices).overhead, trace.adaptations(), halt))
    }

    async fn answer(&self, request: &Request, has_verdict: HasVerdict<'_>) -> Result<Reply, Halt> {
        let suite_run = self.suite_run;
        let runtime = self.runtime.get_or_init(|| {
            let sample = suite_run.sample(self.job);
            let sample =
                Sample { series: series::of_judge(sample.series), generation: self.generation, ..sample };
            let setup = suite_run.setup(self.job, Source::Judge, sample)?;
            let hidden = self.hidden.clone();
            let recordings = setup.recordings.filter(move |recording| hidden.was_shown_to(recording))?;
            let recorder = setup.recorder.filter(|_| self.may_buy);
            let runtime = Runtime::new(Setup { recordings, recorder, ..setup });
            runtime.with_masks(|masks| masks.adopt(self.hidden));
            Ok(Box::new(runtime))
        });
        let answer = ask_judge(runtime.as_ref().map_err(Clone::clone)?, request, has_verdict).await;
        // `--record` alone would not buy the answer.
        if let Err(Halt::Stale(_) | Halt::Missing(_) | Halt::Error(_)) = answer
            && let Some(lost) =
                request.history.items().iter().find_map(|item| self.hidden.lost(item.as_str()))
        {
            return Err(Halt::Error(lost.blinds_check()));
        }
        answer
    }
}

/// Plays or buys one question to a judge.
pub(crate) async fn ask_judge(
    runtime: &Runtime,
    request: &Request,
    has_verdict: HasVerdict<'_>,
) -> Result<Reply, Halt> {
    let provider =
        runtime.services().provider.as_deref().map(|provider| NeedsVerdict { provider, has_verdict });
    let provider = provider.as_ref().map(|provider| provider as &dyn Provider);
    let answer = runtime.obtain(Ask::new(Purpose::Judge, request), provider).await.and_then(Answered::of);
    match runtime.near_miss(answer.as_ref().err()).map_or(answer, Err) {
        Ok(round) => Ok(round.reply().clone()),
        Err(Halt::Brake(crate::trace::Ending::Refused)) => {
            Err(Halt::Error("the content filter of the judge's provider refused the question".into()))
        }
        Err(Halt::Brake(_)) => Err(Halt::Error("the question is too long for the judge's context".into())),
        Err(Halt::Stale(stale)) => {
            let subject = Subject::Other("the question to the judge".into());
            let difference = Arc::new(Difference { subject, ..Difference::clone(&stale.difference) });
            Err(Halt::Stale(Stale { difference, ..stale }))
        }
        Err(halt) => Err(halt),
    }
}

#[async_trait]
impl Judge for TrialJudge<'_> {
    async fn ask(&self, request: &Request, has_verdict: HasVerdict<'_>) -> Result<Reply, String> {
        self.answer(request, has_verdict).await.map_err(|halt| {
            let message = halt.to_string();
            self.halt.lock().expect("nothing panics here").get_or_insert(halt);
            message
        })
    }
}

/// Turns a reply with no verdict into a failure, which is kept but never replayed.
struct NeedsVerdict<'a> {
    provider: &'a dyn Provider,
    has_verdict: HasVerdict<'a>,
}

#[async_trait]
impl Provider for NeedsVerdict<'_> {
    async fn send(&self, request: &Request) -> Exchange {
        let mut exchange = self.provider.send(request).await;
        exchange.result = exchange.result.and_then(|reply| match (self.has_verdict)(&reply) {
            true => Ok(reply),
            false => Err(Failure {
                partial: Some(Box::new(reply)),
                ..Failure::new(FailureKind::Malformed, "the judge gave no clear verdict")
            }),
        });
        exchange
    }
}
