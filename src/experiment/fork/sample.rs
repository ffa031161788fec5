//! One sample of a fork: a trace that holds its parent's earlier rounds and goes on live.

use std::sync::Arc;

use serde::Serialize;

use super::results::RecordedResults;
use super::{Fork, ForkOptions};
use crate::chat::{Message, Prices, Stop};
use crate::chat::{Usage, Usd};
use crate::experiment::{Action, Invocation};
use crate::runtime::{Budget, Halt, Runtime, Services, Tape};
use crate::store::Recorder;
use crate::trace::{Ending, Figures, Header, Outcome, Parent, Source, Step, ToolRun, Trace};
use crate::wire::Dialog;

#[derive(Debug, Serialize)]
pub struct ForkSample {
    pub id: String,
    /// What the model did in the forked round.
    pub action: Action,
    /// What it did in each round after that.
    pub continued: Vec<Action>,
    /// `None` when it was interrupted, or reached `--max-spend`.
    pub ending: Option<Ending>,
    pub output: Option<String>,
    pub error: Option<String>,
    /// The call that `--continue` stopped at, for want of a recorded result.
    pub unanswered: Option<Invocation>,
    /// Of the rounds that it bought.
    pub usage: Option<Usage>,
    pub cost_usd: Option<Usd>,
}

impl Fork {
    /// The sample, unless nothing was sent, and what stopped it short.
    pub(super) async fn sample(
        &self,
        options: &ForkOptions,
        services: &Arc<Services>,
        recorder: &Arc<Recorder>,
    ) -> (Option<ForkSample>, Option<Halt>) {
        let header = Header {
            source: Source::Fork,
            parent: Some(Parent { id: self.parent.id().to_owned(), round: self.number }),
            gaps: self.gaps.clone(),
            ..Header::default()
        };
        let tape = Tape::over(Vec::new(), header, &self.rules, Some(Arc::clone(recorder)));
        self.masked().for_each(|masked| tape.with_masks(|masks| masks.expect(masked)));
        let earlier = self.parent.steps_before(self.number).iter();
        earlier.filter(|step| !matches!(step, Step::Masked(_))).for_each(|step| tape.keep(step.clone()));
        let budget = Budget {
            rounds: options.rounds.unwrap_or(u64::MAX),
            tokens: u64::MAX,
            seconds: f64::INFINITY,
            ..Budget::default()
        };
        let runtime = Runtime::new(tape, Arc::clone(services), Arc::default(), budget);

        let mut unanswered = None;
        let (outcome, halt) = match self.converse(&runtime, options.rounds.is_some(), &mut unanswered).await {
            Ok(outcome) => (Some(outcome), None),
            Err(Halt::Brake(ending)) => (Some(Outcome { ending, ..Outcome::default() }), None),
            Err(Halt::Error(message)) => (Some(Outcome::error(message.clone())), Some(Halt::Error(message))),
            Err(halt) => (None, Some(halt)),
        };
        let was_sent = runtime.tape().with_steps(|steps| {
            steps.iter().filter_map(Step::model_call).filter(|round| round.purpose.is_round()).count()
                >= self.number
        });
        match runtime.tape().finish(outcome.filter(|_| was_sent)) {
            Ok(trace) if was_sent => {
                (Some(self.summarise(trace, unanswered)), halt.filter(|halt| !matches!(halt, Halt::Error(_))))
            }
            Ok(_) => (None, halt),
            Err(error) => (None, Some(error.into())),
        }
    }

    async fn converse(
        &self,
        runtime: &Runtime,
        continues: bool,
        unanswered: &mut Option<Invocation>,
    ) -> Result<Outcome, Halt> {
        let mut dialog = Dialog::resume(self.request.clone());
        let mut recorded = RecordedResults::of(&self.parent, self.number);
        loop {
            let round = runtime.ask(self.purpose, dialog.request()).await?;
            let reply = round.reply();
            if let Some(outcome) = Outcome::of_reply(reply) {
                return Ok(outcome);
            }
            let message = &reply.message;
            let stopped = |ending| Ok(Outcome { ending, ..Outcome::of_answer(reply) });
            if !continues {
                return stopped(if reply.stop == Stop::Paused { Ending::Unanswered } else { Ending::Acted });
            }
            dialog.push(message);
            let mut results = Vec::new();
            for call in message.tool_calls() {
                let Some(run) = recorded.take(call) else {
                    *unanswered = Some(Invocation::of(call));
                    return stopped(Ending::Acted);
                };
                results.push(call.result(&run.result, run.is_error));
                let run = ToolRun { round: Some(round.id()), call: call.clone(), at_ms: None, ..run.clone() };
                runtime.tape().keep(Step::Tool(Arc::new(run)));
            }
            if !results.is_empty() {
                dialog.push(&Message::results(results));
            }
        }
    }

    fn summarise(&self, trace: Trace, unanswered: Option<Invocation>) -> ForkSample {
        let calls = trace.calls_by_round();
        let rounds = trace.rounds().zip(&calls[1..]).skip(self.number - 1);
        let mut continued: Vec<Action> = rounds.map(|(round, calls)| Action::of(round, calls)).collect();
        let bought =
            Figures::of(&trace.steps[trace.steps_before(self.number).len()..], &Prices::default()).rounds;
        let outcome = trace.outcome.as_ref();
        ForkSample {
            id: trace.id().to_owned(),
            action: continued.remove(0),
            continued,
            ending: outcome.map(|outcome| outcome.ending),
            output: outcome.map(|outcome| outcome.output.clone()),
            error: outcome.and_then(|outcome| outcome.error.clone()),
            unanswered,
            usage: bought.usage,
            cost_usd: bought.cost,
        }
    }
}
