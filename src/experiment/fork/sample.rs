//! One sample of a fork: a trace that holds its parent's earlier rounds and goes on live.

use std::sync::Arc;

use serde::Serialize;

use super::Fork;
use super::results::{RecordedResults, handed_to};
use crate::chat::{Message, Prices, Stop};
use crate::chat::{Usage, Usd};
use crate::experiment::{Action, Invocation};
use crate::runtime::{Answered, Ask, Budget, Finished, Halt, Recordings, Runtime, Services, Setup};
use crate::store::{Recorder, Samples, StoreError};
use crate::trace::{AgentName, Ending, Figures, Header, Key, Outcome, Parent, Source, Step, ToolRun};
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
    /// The agent that `--continue` stopped before, since it has a prompt and tools of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handed_to: Option<AgentName>,
    /// An earlier fork had bought all of it.
    #[serde(rename = "replayed")]
    pub was_replayed: bool,
    /// Of its own rounds, whenever they were bought.
    pub usage: Option<Usage>,
    pub cost_usd: Option<Usd>,
    #[serde(skip)]
    pub(super) losses: Vec<String>,
}

/// Why `--continue` stopped short of an answer.
#[derive(Default)]
struct Stopped {
    unanswered: Option<Invocation>,
    handed_to: Option<AgentName>,
}

/// What the samples of one fork share.
pub(super) struct Sampling {
    pub fork: Fork,
    /// The most rounds of one sample, if it goes on with recorded tool results.
    pub rounds: Option<u64>,
    pub services: Arc<Services>,
    pub stored: Arc<Samples>,
    pub recorder: Arc<Recorder>,
}

impl Sampling {
    /// The sample, unless nothing was sent, and what stopped it short. An error ends the whole fork.
    pub async fn sample(&self, key: Key) -> Result<(Option<ForkSample>, Option<Halt>), String> {
        let fork = &self.fork;
        let runtime = self.runtime(key).map_err(|error| error.to_string())?;
        let mut why = Stopped::default();
        let ran = fork.converse(&runtime, self.rounds.is_some(), &mut why).await;
        let was_sent = runtime.with_steps(|steps| {
            steps.iter().filter_map(Step::model_call).filter(|round| round.purpose.is_round()).count()
                >= fork.number
        });
        let (outcome, halt) = match if was_sent { ran.or_else(Halt::into_outcome) } else { ran } {
            Ok(outcome) => (Some(outcome), None),
            Err(Halt::Fatal(message)) => return Err(message),
            Err(halt) => (None, Some(halt)),
        };
        let finished = runtime.end(outcome).map_err(|halt| halt.to_string())?;
        Ok((was_sent.then(|| fork.summarise(finished, why)), halt))
    }

    fn runtime(&self, key: Key) -> Result<Runtime, StoreError> {
        let fork = &self.fork;
        let header = Header {
            source: Source::Fork,
            probe: Some(key),
            parent: Some(Parent { id: fork.parent.id().to_owned(), round: fork.number }),
            gaps: fork.gaps.clone(),
            ..Header::default()
        };
        let runtime = Runtime::new(Setup {
            header,
            recordings: Recordings::stored(&self.stored, key)?,
            rules: Arc::clone(&fork.rules),
            recorder: Some(Arc::clone(&self.recorder)),
            services: Arc::clone(&self.services),
            budget: Some(Budget { rounds: self.rounds.unwrap_or(u64::MAX), ..Budget::UNLIMITED }),
            ..Setup::default()
        });
        runtime.with_masks(|masks| masks.expect(&fork.parent.steps));
        let earlier = fork.parent.steps_before(fork.number).iter();
        earlier
            .filter(|step| !matches!(step, Step::Masked(_)))
            .for_each(|step| runtime.inherit(step.clone()));
        Ok(runtime)
    }
}

impl Fork {
    async fn converse(&self, runtime: &Runtime, continues: bool, why: &mut Stopped) -> Result<Outcome, Halt> {
        let mut dialog = Dialog::resume(self.request.clone());
        let mut recorded = RecordedResults::of(&self.parent, self.number);
        loop {
            let ask = Ask { agent: self.agent.clone(), ..Ask::new(self.purpose, dialog.request()) };
            let round = Answered::of(runtime.obtain(ask, runtime.services().provider.as_deref()).await?)?;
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
                    why.unanswered = Some(Invocation::of(call));
                    return stopped(Ending::Acted);
                };
                why.handed_to = why.handed_to.take().or_else(|| handed_to(&self.parent, run));
                results.push(call.result(&run.result, run.is_error));
                let run = ToolRun { round: Some(round.id()), call: call.clone(), at_ms: None, ..run.clone() };
                runtime.inherit(Step::Tool(Arc::new(run)));
            }
            if why.handed_to.is_some() {
                return stopped(Ending::Acted);
            }
            if !results.is_empty() {
                dialog.push(&Message::results(results));
            }
        }
    }

    fn summarise(&self, finished: Finished, Stopped { unanswered, handed_to }: Stopped) -> ForkSample {
        let Finished { trace, played_one_recording: was_replayed, .. } = finished;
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
            output: outcome.map(|outcome| outcome.answer().into_owned()),
            error: outcome.and_then(|outcome| outcome.error.clone()),
            unanswered,
            handed_to,
            was_replayed,
            usage: bought.usage,
            cost_usd: bought.cost,
            losses: trace
                .rounds()
                .skip(self.number - 1)
                .flat_map(|it| it.exchange.losses())
                .cloned()
                .collect(),
        }
    }
}
