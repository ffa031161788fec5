//! The one place where a call is played, bought or missed.
//!
//! Loops, the proxy, the library, forks and judges all do the same. [`Runtime::begin`] gives the recorded
//! step, a [`Lease`] to make the call for real, or a [`Halt`]. A lease is given back with its result.
//! Budgets, the spending limit, attempts and masking are applied on the way.

mod budget;
mod call;
mod halt;
mod model_calls;
mod rewriter;
mod services;
mod spend_limit;
mod tape;
#[cfg(feature = "suites")]
mod tools;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;

pub use budget::Budget;
pub use call::{Answered, Ask, Begun, Call, Lease};
pub use halt::{Halt, Stale};
pub use rewriter::{Reversal, Rewriter};
pub use services::{Person, Services};
pub use spend_limit::{SpendLimit, check_priced};
pub use tape::{Overlapping, Recordings, Unplayed};
#[cfg(feature = "suites")]
pub use tools::{Tools, WorkingFolder};

use self::budget::Used;
use self::tape::Tape;
use crate::chat::{Digest, Model, Request};
use crate::matching::{Keys, Masks, Rules};
use crate::store::Recorder;
use crate::trace::{
    Approval, Ending, Gap, Header, Key, ModelCall, Note, Outcome, Purpose, Step, StepId, ToolOrigin, ToolRun,
    Trace,
};
use crate::wire::{Dialog, Opening};

#[derive(Default)]
pub struct Setup {
    /// Describes the trace that going live writes. It gets an id then, unless it has one.
    pub header: Header,
    pub recordings: Recordings,
    pub rules: Arc<Rules>,
    /// Without one nothing is bought, since it could not be kept.
    pub recorder: Option<Arc<Recorder>>,
    pub services: Arc<Services>,
    /// `None` sets no limits.
    pub budget: Option<Budget>,
    /// Makes the agent's requests those of the accepted agent.
    pub rewriter: Option<Arc<Rewriter>>,
    /// A replay goes on past a call that differs only by such things as times. Its caller must then ask
    /// [`Runtime::near_miss`] before it takes anything for a result.
    pub plays_near_misses: bool,
    /// A program waits for each played answer as long as it did when that was recorded.
    pub keeps_pace: bool,
}

/// One trace's way to the world. Its calls may run side by side.
pub struct Runtime {
    tape: Mutex<Tape>,
    services: Arc<Services>,
    budget: Budget,
    used: Mutex<Used>,
    #[cfg(feature = "suites")]
    tool_state: tools::ToolState,
    rewriter: Option<Arc<Rewriter>>,
    plays_near_misses: bool,
    keeps_pace: bool,
}

/// A trace that has ended.
pub struct Finished {
    /// It has the id of the stored trace that shows this run, or an empty one when there is none.
    pub trace: Trace,
    /// One complete recording of its own key had every answer.
    pub played_one_recording: bool,
    /// Otherwise, the keys of the recordings that had some.
    pub drew_on: Vec<Key>,
}

impl Runtime {
    pub fn new(setup: Setup) -> Self {
        let Setup {
            header,
            recordings,
            rules,
            recorder,
            services,
            budget,
            rewriter,
            plays_near_misses,
            keeps_pace,
        } = setup;
        let plays_near_misses = plays_near_misses && recorder.is_none();
        let tape = Mutex::new(Tape::new(header, recordings, &rules, recorder));
        let budget = budget.unwrap_or(Budget::UNLIMITED);
        Self {
            tape,
            services,
            budget,
            used: Mutex::default(),
            #[cfg(feature = "suites")]
            tool_state: Default::default(),
            rewriter,
            plays_near_misses,
            keeps_pace,
        }
    }

    /// Plays the call if a recording holds it. Otherwise it may be made for real, or is missed.
    pub fn begin(&self, call: Call) -> Result<Begun, Halt> {
        self.begin_call(call, false)
    }

    /// A tool that `is_repeatable` runs again when a resumed trial needs a value masked in its result.
    fn begin_call(&self, mut call: Call, is_repeatable: bool) -> Result<Begun, Halt> {
        let (mut tape, services) = (self.tape(), &self.services);
        if let (Some(rewriter), Call::Model(ask)) = (&self.rewriter, &mut call)
            && ask.purpose.is_round()
        {
            rewriter.rewrite(ask, &mut tape)?;
        }
        let retried = match &call {
            Call::Model(ask) => self.reserve_round(ask, &mut tape)?,
            _ => None,
        };
        let is_tool = matches!(call, Call::Tool(_) | Call::ToolList { .. });
        let is_lost = is_repeatable
            && tape.can_buy()
            && matches!(&call, Call::Tool(asked) if tape.has_lost_result(asked));
        let must_run = (is_tool && services.live_tools || is_lost) && !self.is_proof();
        let found = match tape.find(&call)? {
            None if self.plays_near_misses && !must_run => tape.find_near(&call, &services.prices)?,
            found => found,
        };
        let recorded = match found {
            Some(step) if !must_run => {
                tape.tell(&call, || "replayed, as the recording holds the same call".into());
                tape.play(&call, step.clone())?;
                self.charge(&call, &step)?;
                return Ok(Begun::Played(step));
            }
            recorded => recorded,
        };
        // With nobody to ask, an approval is denied, which costs nothing.
        if !(must_run || tape.can_buy() || matches!(call, Call::Approval(_))) {
            let halt = tape.miss(&call, &services.prices)?;
            tape.tell(&call, || format!("not found, as {halt}"));
            return Err(halt);
        }
        let _under_way = services.spend_limit.start()?;
        match &recorded {
            Some(_) if is_lost => tape.tell(&call, || "run, as its recorded result is masked".into()),
            Some(_) => tape.tell(&call, || "run, as --live-tools asks".into()),
            None => tape.tell_why_live(&call, retried.is_some(), &services.prices),
        }
        let at_ms = tape.start_ms(&call);
        Ok(Begun::Live(Box::new(Lease {
            call,
            recorded,
            retried,
            at_ms,
            #[cfg(feature = "suites")]
            files: None,
            _under_way,
        })))
    }

    /// Masks the result of a leased call and makes it a step, safe on disk when this returns. Where the
    /// recording says the same, the recorded step is kept instead.
    pub fn finish(&self, lease: &Lease, result: Step) -> Result<Step, Halt> {
        let step = self.tape().record_result(lease, result)?;
        self.charge(&lease.call, &step)?;
        Ok(step)
    }

    /// Counts a round against the budget before it starts, so that calls side by side cannot overrun it.
    /// A retry is no new round, and gets the id of the call that it retries.
    fn reserve_round(&self, ask: &Ask, tape: &mut Tape) -> Result<Option<StepId>, Halt> {
        tape.check_timeout(self.time_limit())?;
        let retried = tape.failures.claim(&ask.request);
        if ask.purpose.is_round() && ask.purpose != Purpose::WrapUp && !ask.is_fallback && retried.is_none() {
            self.budget.take_round(&mut self.used())?;
        }
        if ask.purpose == Purpose::Auxiliary && retried.is_none() && self.budget.is_out_of_money(&self.used())
        {
            return Err(Halt::Brake(Ending::Usd));
        }
        Ok(retried)
    }

    /// Counts a tool call against the budget, however it is answered.
    pub fn reserve_tool_call(&self) -> Result<(), Halt> {
        self.check_recorded_timeout()?;
        self.budget.take_tool_call(&mut self.used())
    }

    fn charge(&self, call: &Call, step: &Step) -> Result<(), Halt> {
        match (call, step) {
            // A replay does not see a failure that was retried, and must brake at the same place.
            (Call::Model(ask), Step::Model(made)) if ask.survives_failure || !made.is_retryable() => {
                self.budget.charge(&mut self.used(), made, &self.services.prices)?;
            }
            (_, Step::Tool(run)) => self.used().take_time(run.latency_ms.unwrap_or(0)),
            _ => {}
        }
        Ok(())
    }

    /// `asked` has no result yet. `is_repeatable` tells that its tool has no side effects.
    pub fn begin_tool(&self, asked: ToolRun, is_repeatable: bool) -> Result<Begun<Arc<ToolRun>>, Halt> {
        Ok(self.begin_call(Call::Tool(Arc::new(asked)), is_repeatable)?.map(into_tool_run))
    }

    /// Writes down that a tool with side effects is starting, unless an earlier run started it and got
    /// no result.
    pub fn note_tool_start(&self, lease: &Lease) -> Result<(), Halt> {
        if lease.recorded.is_some() {
            return Ok(());
        }
        let asked = lease.tool();
        if self.tape().was_cut_off(&lease.call)? {
            let message = format!(
                "an earlier run started `{}` with {} and got no result, so it may or may not have taken \
                 effect; check, then record again to run it",
                asked.call.name, asked.call.arguments
            );
            return Err(self.fail_tool(ToolRun::clone(asked), message));
        }
        Ok(self.tape().record_tool_start(asked)?)
    }

    /// `ran` is the lease's tool call with its result.
    pub fn finish_tool(&self, lease: &Lease, ran: ToolRun) -> Result<Arc<ToolRun>, Halt> {
        let latency_ms = Some(self.tape().now_ms() - lease.at_ms);
        let ran = ToolRun { at_ms: Some(lease.at_ms), latency_ms, ..ran };
        self.finish(lease, Step::Tool(Arc::new(ran))).map(into_tool_run)
    }

    /// Records that the program ended without saying how its tool call went.
    pub fn abandon_tool(&self, lease: &Lease) -> Halt {
        let asked = ToolRun { is_cancelled: true, at_ms: Some(lease.at_ms), ..ToolRun::clone(lease.tool()) };
        let message = format!(
            "the program ended while `{}` was running, so it may or may not have taken effect",
            asked.call.name
        );
        self.fail_tool(asked, message)
    }

    /// Records that a call gave no result, which leaves the trial unmeasured.
    fn fail_tool(&self, asked: ToolRun, message: String) -> Halt {
        let failed = ToolRun { result: message.clone(), is_error: true, origin: ToolOrigin::Failed, ..asked };
        self.tape().record(Step::Tool(Arc::new(failed))).map_or_else(Halt::from, |()| Halt::Error(message))
    }

    /// Whether what `question` describes may go ahead. With nobody to answer, it may not.
    pub async fn approve(&self, question: &str) -> Result<bool, Halt> {
        let lease = match self.begin(Call::Approval(question.to_owned()))? {
            Begun::Played(step) => return Ok(matches!(step, Step::Approval(given) if given.granted)),
            Begun::Live(lease) => lease,
        };
        let mut answer = None;
        if let Some(person) = self.services.person.as_ref().filter(|_| self.can_buy()) {
            let shown = self.with_masks(|masks| masks.text(question).into_owned());
            answer = Box::pin(self.services.spend_limit.while_open(person.ask(shown))).await?;
        }
        let (granted, by) = (answer == Some(true), if answer.is_some() { "terminal" } else { "nobody" });
        self.finish(&lease, Step::Approval(Approval { question: question.into(), granted, by: by.into() }))?;
        Ok(granted)
    }

    /// Runs the calls at once. They take the time of the longest from the budget.
    pub async fn side_by_side<F: Future>(&self, calls: Vec<F>) -> Vec<F::Output> {
        self.used().begin_overlap();
        let results = join_all(calls).await;
        self.used().end_overlap();
        results
    }

    /// Masks a step that cost nothing and adds it. It reaches the disk with the next one that does.
    pub fn add(&self, step: Step) {
        self.tape().add(step);
    }

    /// Adds a step of another trace, which is masked already.
    pub fn inherit(&self, step: Step) {
        self.tape().keep(step);
    }

    /// Tells readers of the trace and the report about something that the harness did.
    pub fn note(&self, kind: &str, text: String) {
        self.add(Step::Note(Note { kind: kind.to_owned(), text }));
    }

    /// Why the trace is stale, if a call was played that only nearly matched. `halt` is what stopped it since.
    pub fn near_miss(&self, halt: Option<&Halt>) -> Option<Halt> {
        self.tape().near_miss(halt)
    }

    /// Ends the trace. Without an outcome it stays unfinished.
    pub fn end(&self, outcome: Option<Outcome>) -> Result<Finished, Halt> {
        self.tape().end(outcome)
    }

    /// The trace as it would be if it ended here with `answer`.
    pub fn so_far(&self, answer: &str) -> Trace {
        let output = self.with_masks(|masks| masks.text(answer).into_owned());
        let outcome = Some(Outcome { output, ..Outcome::default() });
        Trace { steps: self.with_steps(<[Step]>::to_vec), outcome, ..Trace::default() }
    }

    pub fn can_buy(&self) -> bool {
        self.tape().can_buy()
    }

    /// Whether this run has begun a new recording.
    pub fn is_writing(&self) -> bool {
        self.tape().is_writing()
    }

    /// Whether this run may act on the world: it records, or runs its tools for real.
    pub fn is_live(&self) -> bool {
        self.can_buy() || self.services.live_tools && !self.is_proof()
    }

    /// Whether it only checks that the accepted agent still gives its recording.
    fn is_proof(&self) -> bool {
        self.rewriter.as_ref().is_some_and(|rewriter| rewriter.is_learning())
    }

    /// Whether a recording that answered every call ended in this way. `None` if nothing is recorded.
    pub fn ends_as_recorded(&self, outcome: &Outcome) -> Option<bool> {
        self.tape().ends_as_recorded(outcome)
    }

    /// Whether sending `request` now would be a retry of a call that failed.
    pub fn awaits_retry(&self, request: &Request) -> bool {
        let mut tape = self.tape();
        let rewritten = self.rewriter.as_ref().and_then(|rewriter| rewriter.preview(request, &mut tape));
        tape.failures.awaits(rewritten.as_ref().unwrap_or(request))
    }

    /// The calls that failed in this run and have not been sent again with success.
    pub fn unresolved(&self) -> Vec<Arc<ModelCall>> {
        self.tape().failures.unresolved().cloned().collect()
    }

    /// Why the first of them failed.
    pub fn unresolved_failure(&self) -> Option<String> {
        Some(self.unresolved().first()?.failure()?.message.clone())
    }

    pub fn overlapping(&self, played: &Step) -> Overlapping {
        self.tape().overlapping(played)
    }

    /// Whether the wrapped tools among them have been asked for again.
    pub fn have_tools_come(&self, overlapping: &Overlapping) -> bool {
        self.tape().have_tools_come(overlapping)
    }

    pub fn keeps_pace(&self) -> bool {
        self.keeps_pace
    }

    /// The recording that is asked first.
    pub fn recording(&self) -> Option<Trace> {
        self.tape().recording().cloned()
    }

    pub fn unplayed(&self) -> Unplayed {
        self.tape().unplayed()
    }

    /// Milliseconds since the trace began, with the recorded time that playing has skipped.
    pub fn clock_ms(&self) -> u64 {
        self.tape().now_ms()
    }

    /// Closes a program's turn, which it took up at that time of the clock.
    pub fn add_work(&self, at_ms: u64) {
        self.tape().add_work(at_ms);
    }

    /// Says what the trace cannot show.
    pub fn add_gap(&self, gap: Gap) {
        self.tape().add_gap(gap);
    }

    /// Whether a call has had to wait for room under the spending limit.
    pub fn has_waited_to_spend(&self) -> bool {
        let used = self.used();
        used.has_waited || used.waiting > 0
    }

    pub fn time_limit(&self) -> Duration {
        Duration::try_from_secs_f64(self.budget.seconds).unwrap_or(Duration::MAX)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.budget.is_out_of_time(&self.used())
    }

    /// Brakes a program where its recording ran out of time. No replay is slow enough to time out itself.
    pub fn check_recorded_timeout(&self) -> Result<(), Halt> {
        self.tape().check_timeout(self.time_limit())
    }

    /// If the run has come to that point, makes this trace that recording, and returns how it ended.
    pub fn replay_timeout(&self) -> Option<Outcome> {
        self.tape().replay_timeout(self.time_limit())
    }

    /// A new conversation, to push messages on and [`Self::ask`] with.
    pub fn dialog(&self, model: &Model, opening: &Opening<'_>) -> Dialog {
        let moved = self.rewriter.as_ref().and_then(|rewriter| rewriter.moved_to(model, opening));
        self.services.openings.dialog(moved.as_ref().unwrap_or(model), opening)
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    /// For traffic whose turns no suite gives: reads them from its requests, once it is over.
    pub fn mark_turns(&self) -> Result<Outcome, Halt> {
        Ok(self.tape().mark_turns()?)
    }

    pub fn with_steps<T>(&self, read: impl FnOnce(&[Step]) -> T) -> T {
        read(self.tape().steps())
    }

    /// How the check with this key came out in a recording at hand.
    pub fn recorded_verdict(&self, key: Digest) -> Option<crate::trace::KeptVerdict> {
        self.tape().recorded(|step| step.verdict_of(key))
    }

    /// Lends this trace's masks, for text that leaves by another way than a step.
    pub fn with_masks<T>(&self, apply: impl FnOnce(&mut Masks) -> T) -> T {
        apply(self.tape().masks())
    }

    pub fn with_keys<T>(&self, apply: impl FnOnce(&mut Keys) -> T) -> T {
        apply(self.tape().keys())
    }

    /// Gives the runtime a case's tools.
    #[cfg(feature = "suites")]
    #[must_use]
    pub fn with_tools(self, toolbox: Arc<crate::tool::Toolbox>) -> Self {
        Self { tool_state: tools::ToolState::of(toolbox), ..self }
    }

    #[cfg(feature = "suites")]
    pub fn tools(&self) -> Tools<'_> {
        Tools::of(self)
    }

    fn tape(&self) -> MutexGuard<'_, Tape> {
        self.tape.lock().expect("the tape does not panic")
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().expect("counting does not panic")
    }
}

fn into_tool_run(step: Step) -> Arc<ToolRun> {
    let Step::Tool(run) = step else { unreachable!("only a tool's run answers a tool call") };
    run
}
