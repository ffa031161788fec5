//! One trace being played, recorded, or first the one and then the other.
//!
//! Record, replay, resume and fork are all this: answer from the recordings while they match, then go
//! live or stop. A run that goes live writes a whole new trace, the played steps included.

mod attempts;
mod branch;
mod near_miss;
mod order;
mod playback;
mod timing;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use playback::Recordings;
pub use timing::{Overlapping, Unplayed};

use self::branch::Branch;
use self::near_miss::NearMiss;
use self::playback::Playback;
use super::{Call, Finished, Halt, Lease};
use crate::chat::{Digest, Prices, ToolCall};
use crate::matching::{Keys, Masks, Rules};
use crate::store::{Recorder, StoreError, TraceLog};
use crate::trace::{
    Ending, Failures, Gap, Header, ModelCall, Note, Outcome, Step, StepId, ToolRun, Trace, new_trace_id,
    now_ms, replace_receipt,
};
use crate::wire;

pub(super) struct Tape {
    /// Its id is empty until it is written.
    header: Header,
    playback: Playback,
    near_miss: Option<NearMiss>,
    steps: Vec<Step>,
    pub failures: Failures,
    recorder: Option<Arc<Recorder>>,
    log: Option<TraceLog>,
    /// How many of `steps` are on disk.
    written: usize,
    /// Played calls are written as this trace's own, and none is bought.
    adopts: bool,
    has_bought: bool,
    began: Instant,
    /// The recorded time that playing skipped, so that live steps start after the played ones.
    skipped_ms: u64,
    /// When a program's latest live request began.
    last_start_ms: Option<u64>,
}

fn turns_in(steps: &[Step]) -> usize {
    steps.iter().filter(|step| matches!(step, Step::Turn(_))).count()
}

impl Tape {
    pub fn new(
        mut header: Header,
        recordings: Recordings,
        rules: &Arc<Rules>,
        recorder: Option<Arc<Recorder>>,
    ) -> Self {
        header.started_ms = header.started_ms.or_else(|| Some(now_ms()));
        let (adopts, playback) = (recordings.adopts, Playback::new(recordings, rules, &header));
        Self {
            adopts,
            playback,
            near_miss: None,
            header,
            steps: Vec::with_capacity(16),
            failures: Failures::default(),
            recorder,
            log: None,
            written: 0,
            has_bought: false,
            began: Instant::now(),
            skipped_ms: 0,
            last_start_ms: None,
        }
    }

    pub fn can_buy(&self) -> bool {
        self.recorder.is_some() && !self.adopts
    }

    pub fn is_writing(&self) -> bool {
        self.log.is_some()
    }

    /// Milliseconds since the trace began.
    pub fn now_ms(&self) -> u64 {
        (self.began.elapsed().as_millis() as u64).saturating_add(self.skipped_ms)
    }

    /// When a live call begins. A replay answers a program's identical requests in the order of these
    /// times, so no two of its requests get the same one.
    pub fn start_ms(&mut self, call: &Call) -> u64 {
        let mut now = self.now_ms();
        if matches!(call, Call::Model(ask) if ask.agent.is_some()) {
            if self.last_start_ms == Some(now) {
                (self.skipped_ms, now) = (self.skipped_ms + 1, now + 1);
            }
            self.last_start_ms = Some(now);
        }
        now
    }

    pub fn masks(&mut self) -> &mut Masks {
        &mut self.playback.matcher.masks
    }

    pub fn keys(&mut self) -> &mut Keys {
        &mut self.playback.matcher.keys
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What faults are drawn from: the seed and trial number of the sample that this is, or that it plays.
    pub fn sample(&self) -> Option<(Digest, u32)> {
        let played = || self.playback.branches().first()?.trace.header.sample.as_ref();
        self.header
            .sample
            .as_ref()
            .or_else(played)
            .map(|sample| (sample.seed.unwrap_or(sample.series), sample.trial))
    }

    /// Takes the recorded step that answers the call. Pass it to [`Self::play`] to use it.
    pub fn find(&mut self, call: &Call) -> Result<Option<Step>, Halt> {
        let is_first = !self.playback.was_asked();
        let found = self.playback.answer(call)?;
        if is_first {
            self.take_seed();
        }
        match call {
            // A failure that the recording did not get over is worth trying again.
            Call::Model(ask) if found.is_none() && ask.survives_failure => {
                let can_buy = self.can_buy();
                self.playback.take_failure(call, |survived| survived || !can_buy)
            }
            // No model asked for this call, and the world may have changed since the run went live.
            Call::Tool(asked) if asked.round.is_none() && self.has_bought => Ok(None),
            _ => Ok(found),
        }
    }

    /// The same faults must be drawn for a recording to play, whatever key it has moved to.
    fn take_seed(&mut self) {
        let answering = self.playback.branches().iter().find(|branch| branch.answered > 0);
        let recorded = answering.and_then(|branch| branch.trace.header.sample.as_ref());
        if let Some((sample, recorded)) = self.header.sample.as_mut().zip(recorded) {
            sample.seed =
                Some(recorded.seed.unwrap_or(recorded.series)).filter(|seed| *seed != sample.series);
        }
    }

    /// Whether a recording at hand shows this very call reaching its tool. Nothing is taken.
    pub fn has_run(&self, round: StepId, call: &ToolCall) -> bool {
        let mut runs = self.playback.branches().iter().flat_map(Branch::open_tools);
        runs.any(|run| run.round == Some(round) && run.call == *call)
    }

    /// The first step of the recordings at hand that `pick` accepts. Nothing is taken.
    pub fn recorded<T>(&self, pick: impl Fn(&Step) -> Option<T>) -> Option<T> {
        self.playback.branches().iter().flat_map(|branch| &branch.trace.steps).find_map(pick)
    }

    /// Whether the run must go live after this call, and could not send what was masked in its result.
    pub fn has_lost_result(&self, asked: &ToolRun) -> bool {
        let masks = &self.playback.matcher.masks;
        let is_asked = |run: &&Arc<ToolRun>| run.round == asked.round && run.call.name == asked.call.name;
        let mut branches = self.playback.branches().iter();
        let found = branches.find_map(|branch| Some((branch, branch.open_tools().find(is_asked)?)));
        found.is_some_and(|(branch, run)| {
            !branch.is_complete() && masks.check_restorable(&run.result).is_err()
        })
    }

    pub fn overlapping(&self, played: &Step) -> Overlapping {
        Overlapping::of(played, self.playback.branches())
    }

    pub fn have_tools_come(&self, overlapping: &Overlapping) -> bool {
        overlapping.have_tools_come(self.playback.branches())
    }

    /// Nothing, once the run has gone live: it then writes a recording of its own.
    pub fn unplayed(&self) -> Unplayed {
        let branches = if self.log.is_none() { self.playback.branches() } else { &[] };
        Unplayed::of(branches, turns_in(&self.steps))
    }

    pub fn ends_as_recorded(&mut self, outcome: &Outcome) -> Option<bool> {
        self.playback.branches().first()?;
        let output = self.masks().text(&outcome.output).into_owned();
        let (playback, keys) = (&self.playback, &self.playback.matcher.keys);
        let followed = playback.branches().iter().filter(|branch| playback.followed(branch));
        let mut recorded = followed.filter_map(|branch| branch.trace.outcome.as_ref());
        Some(recorded.any(|old| old.ending == outcome.ending && keys.text(&old.output) == keys.text(&output)))
    }

    pub fn recording(&self) -> Option<&Trace> {
        Some(&self.playback.branches().first()?.trace)
    }

    pub fn add_gap(&mut self, gap: Gap) {
        self.header.gaps.push(gap);
    }

    /// Whether a run started this tool call and got no result, and no later one has said so.
    pub fn was_cut_off(&mut self, call: &Call) -> Result<bool, Halt> {
        let failure = self.playback.take_failure(call, |_| true)?;
        self.playback.forget_failure();
        Ok(matches!(failure, Some(Step::ToolStart(_))))
    }

    /// Makes a recorded answer a step of this trace.
    pub fn play(&mut self, call: &Call, step: Step) -> Result<(), StoreError> {
        self.keys().note_calls(step.model_call().into_iter().flat_map(|call| call.tool_calls()));
        if let (Call::Model(ask), Step::Model(played)) = (call, &step)
            && ask.meets_attempts
        {
            let removed = self.failures.settle(&mut self.steps, played);
            self.written -= usize::from(removed.is_some_and(|index| index < self.written));
            if played.is_retryable() && self.overlapping(&step).is_attempt {
                self.failures.expect_retry(played, &ask.request);
            }
        }
        let providers = step.model_call().map(|round| wire::provider_runs(round)).unwrap_or_default();
        let (true, Call::Model(ask), Step::Model(recorded)) = (self.adopts, call, &step) else {
            self.keep(step);
            self.steps.extend(providers);
            return Ok(());
        };
        let mut own = ModelCall { request: ask.request.clone(), ..ModelCall::clone(recorded) };
        if let (Ok(reply), None) = (&own.exchange.result, &own.exchange.response) {
            own.exchange.response = Some(wire::encode_response(&ask.request, reply));
        }
        self.add(Step::Model(Arc::new(own)));
        self.steps.extend(providers);
        self.write(None)
    }

    /// Why [`Self::find`] had no answer. A recorded failure becomes a step of this trace.
    pub fn miss(&mut self, call: &Call, prices: &Prices) -> Result<Halt, Halt> {
        let Some(failed) = self.playback.take_failure(call, |_| true)? else {
            return Ok(self.explain(call, prices));
        };
        let Some(message) = failed.error().map(str::to_owned) else {
            return Ok(self.playback.last_error().map_or(Halt::Missing(None), Halt::Error));
        };
        self.keep(failed);
        Ok(Halt::Error(message))
    }

    fn explain(&mut self, call: &Call, prices: &Prices) -> Halt {
        let rounds = self.rounds();
        match self.playback.explain(call, rounds, &self.header, prices) {
            Halt::Missing(None) => Halt::Missing(self.playback.loss().map(ToString::to_string)),
            halt => halt,
        }
    }

    fn rounds(&self) -> usize {
        self.steps.iter().filter_map(Step::model_call).filter(|call| call.purpose.is_round()).count()
    }

    /// Logs what became of a call, if anyone listens.
    pub fn tell(&mut self, call: &Call, what: impl FnOnce() -> String) {
        if !log::log_enabled!(log::Level::Info) {
            return;
        }
        let subject = match call {
            Call::Model(ask) if ask.purpose.is_round() => {
                let is_retry = self.failures.is_retrying(&ask.request);
                format!("round {} ({})", self.rounds() + usize::from(!is_retry), ask.request.model())
            }
            Call::Model(ask) => format!("{} call ({})", ask.purpose, ask.request.model()),
            Call::Tool(asked) => format!("tool `{}`", asked.call.name),
            Call::Approval(_) => "approval".into(),
            Call::ToolList { server, .. } => format!("the tools of `{server}`"),
        };
        let line = format!("{}: {subject}: {}", self.header.label(), what());
        log::info!("{}", self.masks().text(&line));
    }

    /// Logs why a call is made for real. Working that out takes nothing from the recordings.
    pub fn tell_why_live(&mut self, call: &Call, is_retry: bool, prices: &Prices) {
        if !log::log_enabled!(log::Level::Info) {
            return;
        }
        let why = match self.playback.peek_failure(call) {
            _ if is_retry => "it retries a call that failed".into(),
            Some(error) => format!("it failed when it was recorded: {error}"),
            None if self.has_bought => "it follows a live call".into(),
            None => self.explain(call, prices).to_string(),
        };
        let verb = match call {
            Call::Model(_) => "sent live",
            Call::Approval(_) => "asked",
            Call::Tool(_) | Call::ToolList { .. } => "run",
        };
        self.tell(call, || format!("{verb}, as {why}"));
    }

    /// Makes the result of a leased call a step, unless the recording says the same.
    pub fn record_result(&mut self, lease: &Lease, mut step: Step) -> Result<Step, StoreError> {
        self.masks().live_result(&mut step);
        if let Some(recorded) = &lease.recorded {
            let change =
                recorded.tool().zip(step.tool()).map(|(old, new)| self.keys().compare_runs(old, new));
            if matches!(change, Some(None)) || *recorded == step {
                self.keep(recorded.clone());
                return Ok(recorded.clone());
            }
            if let Some(Some(difference)) = change {
                let kind = if self.can_buy() { "rerecorded-tool" } else { "live-tool" };
                self.add(Step::Note(Note { kind: kind.into(), text: difference.to_string() }));
            }
        }
        let step = match step {
            Step::Model(made) => {
                let (made, sent) = (Arc::unwrap_or_clone(made), &lease.ask().request);
                let (made, removed) = self.failures.add(&mut self.steps, made, sent, lease.retried);
                self.written -= usize::from(removed.is_some_and(|index| index < self.written));
                self.has_bought |= made.replays() || lease.ask().survives_failure;
                self.steps.extend(wire::provider_runs(&made));
                Step::Model(made)
            }
            step => {
                self.steps.push(step.clone());
                step
            }
        };
        self.write(None).map(|()| step)
    }

    /// Gives a background round the reply that was fetched for it.
    pub fn complete(&mut self, round: ModelCall) -> Result<Arc<ModelCall>, StoreError> {
        let round = Arc::new(round);
        replace_receipt(&mut self.steps, &round);
        self.write(Some(Step::Model(Arc::clone(&round))))?;
        self.steps.extend(wire::provider_runs(&round));
        self.write(None).map(|()| round)
    }

    /// Writes down that a tool with side effects is about to run.
    pub fn record_tool_start(&mut self, asked: &Arc<ToolRun>) -> Result<(), StoreError> {
        let mut start = Step::ToolStart(Arc::clone(asked));
        self.masks().step(&mut start);
        self.write(Some(start))
    }

    /// Masks a step and adds it, safe on disk when this returns. Without a recorder it is only added.
    pub fn record(&mut self, step: Step) -> Result<(), StoreError> {
        self.add(step);
        self.write(None)
    }

    pub fn add(&mut self, mut step: Step) {
        self.masks().step(&mut step);
        self.steps.push(step);
    }

    /// Adds the turns that the steps' own requests show, and gives the outcome that they come to.
    pub fn mark_turns(&mut self) -> Result<Outcome, StoreError> {
        let turns = wire::turns(&self.steps);
        // A run that only played has written nothing, and must not begin to.
        if self.log.is_none() {
            return Ok(turns.insert_into(&mut self.steps));
        }
        if self.written < self.steps.len() {
            self.write(None)?;
        }
        self.log.iter_mut().for_each(|log| log.insert(&turns.marks));
        let outcome = turns.insert_into(&mut self.steps);
        self.written = self.steps.len();
        Ok(outcome)
    }

    /// Adds a step that comes from a recording, and so is masked already.
    pub fn keep(&mut self, step: Step) {
        if let Some(ended_ms) = step.ended_ms().filter(|_| self.recorder.is_some()) {
            self.skipped_ms += ended_ms.saturating_sub(self.now_ms());
        }
        self.steps.push(step);
    }

    /// Writes the steps that are not yet on disk, then `extra`, which is for the disk alone.
    fn write(&mut self, extra: Option<Step>) -> Result<(), StoreError> {
        let Some(recorder) = &self.recorder else { return Ok(()) };
        let loss = self.playback.loss().filter(|_| self.log.is_none()).cloned();
        let masks = &mut self.playback.matcher.masks;
        let log = match &mut self.log {
            Some(log) => log,
            None => {
                if self.header.id.is_empty() {
                    self.header.id = new_trace_id();
                }
                // An unnamed case is called after its input.
                let names = self.header.sample.iter_mut().map(|sample| &mut sample.case);
                names.chain(&mut self.header.conversation).for_each(|name| _ = masks.string(name));
                if let Some(loss) = loss {
                    log::warn!("{} is recorded again: {loss}", self.header.label());
                }
                self.log.insert(recorder.begin(self.header.clone())?)
            }
        };
        let fresh = masks.take_fresh().into_iter().map(Step::Masked);
        let steps: Vec<Step> = fresh.chain(self.steps[self.written..].iter().cloned()).chain(extra).collect();
        self.written = self.steps.len();
        log.append(&steps)
    }

    pub fn end(&mut self, mut outcome: Option<Outcome>) -> Result<Finished, Halt> {
        let mut played_one_recording = false;
        if let Some(outcome) = &mut outcome {
            self.masks().outcome(outcome);
            played_one_recording = self.conclude(outcome)?;
        }
        self.log = None;
        let (header, steps) = (std::mem::take(&mut self.header), std::mem::take(&mut self.steps));
        let used = self
            .playback
            .branches()
            .iter()
            .filter(|branch| !played_one_recording && (branch.answered > 0 || outcome.is_none()));
        let drew_on = used.filter_map(|branch| branch.trace.header.key()).collect();
        Ok(Finished { trace: Trace { header, steps, outcome }, played_one_recording, drew_on })
    }

    /// Finds the recording that shows this run, or else writes one. Returns whether one complete
    /// recording of its own key had every answer.
    fn conclude(&mut self, outcome: &Outcome) -> Result<bool, Halt> {
        let is_error = outcome.ending == Ending::Error;
        if self.log.is_none() && self.playback.was_asked() {
            let call_ids =
                self.steps.iter().filter_map(Step::model_call).map(|call| u64::from(call.id)).sum();
            let played = self.playback.played(call_ids)?;
            let is_whole = played.is_some_and(Branch::is_complete);
            if let Some(played) = played
                && (played.is_out_of_order || order::tools_differ(&self.steps, &played.trace.steps))
            {
                order::as_recorded(&mut self.steps, &played.trace.steps);
            }
            // One that was made under another key is written under this one, so that it is found for good.
            let is_own = played.is_some_and(|played| played.trace.header.key() == self.header.key());
            if is_whole && is_own || self.recorder.is_none() || is_error {
                let id = |branch: &Branch| branch.trace.id().to_owned();
                let shown = played.map(id).or_else(|| self.playback.closest().filter(|_| !is_error).map(id));
                self.header.id = shown.unwrap_or_default();
                return Ok(is_whole && is_own);
            }
        }
        if self.log.is_some() || self.playback.was_asked() {
            self.write(None)?;
        }
        if let Some(log) = self.log.take() {
            log.finish(outcome, self.playback.exhausted()?)?;
        }
        Ok(false)
    }

    /// Brakes a run that has come to where its recording timed out, with no more time than that had.
    pub fn check_timeout(&self, limit: Duration) -> Result<(), Halt> {
        self.timed_out_branch(limit).map_or(Ok(()), |_| Err(Halt::Brake(Ending::Seconds)))
    }

    pub fn replay_timeout(&mut self, limit: Duration) -> Option<Outcome> {
        let trace = self.playback.take_rest(self.timed_out_branch(limit)?);
        let is_shown = |step: &&Step| !matches!(step, Step::Masked(_) | Step::ToolStart(_));
        self.steps = trace.steps.iter().filter(is_shown).cloned().collect();
        trace.outcome.clone()
    }

    fn timed_out_branch(&self, limit: Duration) -> Option<usize> {
        self.playback.branches().iter().position(|branch| {
            let timeout_ms = branch.trace.outcome.as_ref().and_then(|outcome| outcome.timeout_ms);
            timeout_ms.is_some_and(|had| limit.as_millis() <= had.into())
                && self.log.is_none()
                && self.playback.followed(branch)
                // What is left are the calls that the timeout cut short.
                && branch.open_rounds().all(|round| !round.replays())
                && branch.open_tools().next().is_none()
                && turns_in(&branch.trace.steps) == turns_in(&self.steps)
        })
    }
}
