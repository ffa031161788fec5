//! One trace being played, recorded, or first the one and then the other.
//!
//! Record, replay, resume and fork are all this: answer from the recordings while they match, then go
//! live or stop. A run that goes live writes a whole new trace, the played steps included.

mod branch;
mod order;
mod playback;
mod state;
mod timeout;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

pub use playback::{Miss, Stale};

use self::branch::{Matcher, Question};
use self::playback::Playback;
use self::state::State;
use crate::chat::{Digest, Prices, Request, ToolCall};
use crate::matching::{Keys, Masks, Rules, Swallowed, Unrestorable};
use crate::store::{Recorder, Samples, StoreError};
use crate::trace::{
    Approval, Header, ModelCall, Outcome, Purpose, Sample, Source, Step, StepId, ToolList, ToolRun, Trace,
    now_ms,
};
use crate::upstream::{Provider, quote};

#[derive(Debug, thiserror::Error)]
pub enum TapeError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Volatile(#[from] Swallowed),
    #[error(transparent)]
    Secret(#[from] Unrestorable),
}

pub struct Tape {
    began: Instant,
    state: Mutex<State>,
}

fn matcher(rules: &Arc<Rules>) -> Matcher {
    Matcher { masks: Masks::new(Arc::clone(rules)), keys: Keys::new(Arc::clone(rules)) }
}

impl Tape {
    /// Plays the sample's recordings. With a recorder, it can also go live.
    pub fn of_sample(
        samples: &Arc<Samples>,
        source: Source,
        sample: Sample,
        rules: &Arc<Rules>,
        recorder: Option<Arc<Recorder>>,
    ) -> Result<Self, TapeError> {
        let playback = Playback::of_sample(Arc::clone(samples), sample.clone(), matcher(rules))?;
        Ok(Self::new(Header { source, sample: Some(sample), ..Header::default() }, playback, recorder))
    }

    /// Plays the given traces, if any. `header` describes the trace that going live writes; it gets an id
    /// then, unless it has one.
    pub fn over(
        traces: Vec<Trace>,
        header: Header,
        rules: &Arc<Rules>,
        recorder: Option<Arc<Recorder>>,
    ) -> Self {
        Self::new(header, Playback::over(traces, matcher(rules)), recorder)
    }

    fn new(mut header: Header, playback: Playback, recorder: Option<Arc<Recorder>>) -> Self {
        header.started_ms = header.started_ms.or_else(|| Some(now_ms()));
        let (steps, failures) = (Vec::with_capacity(16), Vec::new());
        let state = State {
            header,
            playback,
            steps,
            failures,
            recorder,
            log: None,
            written: 0,
            has_bought: false,
            played_one_recording: false,
        };
        Self { began: Instant::now(), state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the tape does not panic")
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    /// Lends this trace's masks, for text that leaves by another way than a step.
    pub fn with_masks<T>(&self, apply: impl FnOnce(&mut Masks) -> T) -> T {
        apply(&mut self.state().playback.matcher.masks)
    }

    pub fn with_keys<T>(&self, apply: impl FnOnce(&mut Keys) -> T) -> T {
        apply(&mut self.state().playback.matcher.keys)
    }

    pub fn with_steps<T>(&self, read: impl FnOnce(&[Step]) -> T) -> T {
        read(&self.state().steps)
    }

    /// The recorded answer to this request, which then becomes a step of this trace.
    pub fn play_round(&self, request: &Request) -> Result<Option<Arc<ModelCall>>, TapeError> {
        let mut state = self.state();
        let step = state.playback.answer(Question::Model(request.clone()))?;
        let round = step.as_ref().and_then(Step::model_call).cloned();
        state.steps.extend(step);
        Ok(round)
    }

    /// The recorded result of a call; `asked` has none yet. Pass it to [`Self::keep`] to use it.
    pub fn find_tool(&self, asked: &Arc<ToolRun>) -> Result<Option<Arc<ToolRun>>, TapeError> {
        let mut state = self.state();
        let step = state.playback.answer(Question::Tool(Arc::clone(asked)))?;
        // No round vouches for such a call, and the world may have moved since the run went live.
        let is_past_recording = asked.round.is_none() && state.has_bought;
        Ok(step.as_ref().and_then(Step::tool).filter(|_| !is_past_recording).cloned())
    }

    /// Whether a recording at hand shows this very call reaching its tool. Nothing is taken.
    pub fn has_run(&self, round: StepId, call: &ToolCall) -> bool {
        let state = self.state();
        let mut runs = state.playback.branches().iter().flat_map(branch::Branch::open_tools);
        runs.any(|run| run.round == Some(round) && run.call == *call)
    }

    /// The series and trial number of the sample that this is, or that it plays.
    pub fn sample(&self) -> Option<(Digest, u32)> {
        let state = self.state();
        let played = || state.playback.branches().first()?.trace.header.sample.as_ref();
        state.header.sample.as_ref().or_else(played).map(|sample| (sample.series, sample.trial))
    }

    /// What a server of this definition offered. Pass it to [`Self::keep`] to use it.
    pub fn find_tool_list(
        &self,
        server: &str,
        definition: Digest,
        prices: &Prices,
    ) -> Result<Result<Arc<ToolList>, Miss>, TapeError> {
        self.state().playback.tool_list(server, definition, prices)
    }

    pub fn play_approval(&self, question: &str) -> Result<Option<Approval>, TapeError> {
        let mut state = self.state();
        let Some(Step::Approval(approval)) =
            state.playback.answer(Question::Approval(question.to_owned()))?
        else {
            return Ok(None);
        };
        state.steps.push(Step::Approval(approval.clone()));
        Ok(Some(approval))
    }

    /// Why [`Self::play_round`] had no answer. A recorded failure becomes a step of this trace.
    pub fn explain_round(
        &self,
        purpose: Purpose,
        request: &Request,
        prices: &Prices,
    ) -> Result<Miss, TapeError> {
        let mut state = self.state();
        let round = state.rounds() + 1;
        match state.play_failure(&Question::Model(request.clone()))? {
            Some(failed) => Ok(failed),
            None => state.playback.explain_round(purpose, request, round, prices),
        }
    }

    /// After [`Self::play_round`] had no answer: the failure of this request in a recording that got
    /// over it. It becomes a step of this trace.
    pub fn play_survived_failure(&self, request: &Request) -> Result<Option<Arc<ModelCall>>, TapeError> {
        let mut state = self.state();
        let failure = state.playback.failure(&Question::Model(request.clone()))?;
        state.playback.forget_failure();
        let Some(Miss::Failed { step: Some(Step::Model(round)), survived: true, .. }) = failure else {
            return Ok(None);
        };
        state.steps.push(Step::Model(Arc::clone(&round)));
        Ok(Some(round))
    }

    /// Lets a replay go on past the failure that it has just played.
    pub fn forget_failure(&self) {
        self.state().playback.forget_failure();
    }

    /// Why [`Self::find_tool`] had no answer.
    pub fn explain_tool(&self, asked: &Arc<ToolRun>, prices: &Prices) -> Result<Miss, TapeError> {
        let mut state = self.state();
        let round = state.rounds().max(1);
        Ok(match state.play_failure(&Question::Tool(Arc::clone(asked)))? {
            Some(Miss::Failed { step: Some(Step::ToolStart(_)), .. }) => Miss::Missing,
            Some(failed) => failed,
            None => state.playback.explain_tool(asked, round, prices),
        })
    }

    /// Whether a run died while this call was under way, and no later one has said so.
    pub fn was_cut_off(&self, asked: &Arc<ToolRun>) -> Result<bool, TapeError> {
        let playback = &mut self.state().playback;
        let failure = playback.failure(&Question::Tool(Arc::clone(asked)))?;
        playback.forget_failure();
        Ok(matches!(failure, Some(Miss::Failed { step: Some(Step::ToolStart(_)), .. })))
    }

    /// Sends the request, and returns the call timed, priced and masked. Record it next.
    pub async fn buy(
        &self,
        purpose: Purpose,
        request: &Request,
        provider: &dyn Provider,
        prices: &Prices,
    ) -> Result<ModelCall, TapeError> {
        let restored = self.with_masks(|masks| masks.restore_request(request))?;
        let (at_ms, bought_ms) = (self.elapsed_ms(), now_ms());
        let mut exchange = provider.send(&restored).await;
        exchange.latency_ms = exchange.latency_ms.or_else(|| Some(self.elapsed_ms() - at_ms));
        let price = exchange
            .received()
            .map(|reply| quote(request.model(), reply, prices, bought_ms))
            .unwrap_or_default();
        let masked = self.with_masks(|masks| {
            masks.exchange(request, &mut exchange);
            masks.request(request)
        });
        Ok(ModelCall {
            at_ms: Some(at_ms),
            rates: price.rates,
            cost: price.cost,
            ..ModelCall::new(purpose, masked, exchange)
        })
    }

    /// Makes a bought call a step, safe on disk when this returns. Earlier failures of the same request
    /// become its attempts.
    pub fn record_round(&self, mut round: ModelCall) -> Result<Arc<ModelCall>, TapeError> {
        let mut state = self.state();
        state.absorb_failures(&mut round);
        let round = Arc::new(round);
        state.has_bought = true;
        state.steps.push(Step::Model(Arc::clone(&round)));
        state.write(None)?;
        Ok(round)
    }

    /// Holds a failed call that its client may send again. If it never does, it ends up as a round.
    pub fn record_attempt(&self, mut round: ModelCall) {
        let mut state = self.state();
        state.absorb_failures(&mut round);
        state.failures.push(round);
    }

    /// Whether some failed call has not been sent again with success.
    pub fn unresolved_failure(&self) -> Option<String> {
        self.state()
            .failures
            .first()
            .and_then(|round| Some(round.exchange.result.as_ref().err()?.message.clone()))
    }

    /// Writes down that a tool with side effects is about to run.
    pub fn record_tool_start(&self, asked: &ToolRun) -> Result<(), TapeError> {
        let mut state = self.state();
        let start = state.masked(Step::ToolStart(Arc::new(asked.clone())));
        Ok(state.write(Some(start))?)
    }

    /// Masks a step and adds it, safe on disk when this returns. Without a recorder it is only added.
    pub fn record(&self, step: Step) -> Result<Step, TapeError> {
        let step = self.add(step);
        self.state().write(None)?;
        Ok(step)
    }

    /// Masks a step that cost nothing and adds it. It reaches the disk with the next one that does.
    pub fn add(&self, step: Step) -> Step {
        let mut state = self.state();
        let step = state.masked(step);
        state.steps.push(step.clone());
        step
    }

    /// Adds a step that comes from a recording, and so is masked already.
    pub fn keep(&self, step: Step) {
        self.state().steps.push(step);
    }

    /// After [`Self::finish`]: whether one complete recording had every answer.
    pub fn played_one_recording(&self) -> bool {
        self.state().played_one_recording
    }

    /// Ends the trace; without an outcome it stays unfinished. The result has the id of the stored trace
    /// that shows this run, or an empty one when there is none.
    pub fn finish(&self, mut outcome: Option<Outcome>) -> Result<Trace, TapeError> {
        let state = &mut *self.state();
        if let Some(outcome) = &mut outcome {
            state.playback.matcher.masks.outcome(outcome);
        }
        if !state.failures.is_empty() {
            state.steps.extend(state.failures.drain(..).map(|round| Step::Model(Arc::new(round))));
            state.write(None)?;
        }
        match &outcome {
            Some(outcome) => state.conclude(outcome)?,
            None => state.log = None,
        }
        Ok(Trace {
            header: std::mem::take(&mut state.header),
            steps: std::mem::take(&mut state.steps),
            outcome,
        })
    }
}
