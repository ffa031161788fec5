//! The seam: all that a loop may do to the world, with budgets, recording and replay behind it.

mod approval;
mod ask;
mod backend;
mod budget;
mod fallback;
mod faults;
mod halt;
mod own_tools;
mod servers;
mod services;
mod spend_limit;
mod tape;
mod tools;
mod workspace;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub use approval::Person;
pub use ask::{Answered, check_priced};
pub use budget::Budget;
pub use halt::Halt;
pub use own_tools::{Begun, Lease};
pub use services::{Openings, Services};
pub use spend_limit::SpendLimit;
pub use tape::{Miss, Stale, Tape, TapeError};

use self::budget::Used;
use crate::tool::Toolbox;
use crate::trace::{Ending, Note, Outcome, Step, Trace};

/// One trial's way to the world. Its calls may run side by side.
pub struct Runtime {
    tape: Tape,
    services: Arc<Services>,
    tools: Arc<Toolbox>,
    tool_state: tools::ToolState,
    budget: Budget,
    used: Mutex<Used>,
}

impl Runtime {
    pub fn new(tape: Tape, services: Arc<Services>, tools: Arc<Toolbox>, budget: Budget) -> Self {
        Self { tape, services, tools, tool_state: Default::default(), budget, used: Mutex::default() }
    }

    pub fn tape(&self) -> &Tape {
        &self.tape
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn tools(&self) -> &Toolbox {
        self.tool_state.listed.get().unwrap_or(&self.tools)
    }

    pub fn time_limit(&self) -> Duration {
        Duration::try_from_secs_f64(self.budget.seconds).unwrap_or(Duration::MAX)
    }

    /// Brakes a program where its recording ran out of time.
    pub fn check_recorded_timeout(&self) -> Result<(), Halt> {
        if self.tape.has_reached_timeout(self.time_limit()) {
            Err(Halt::Brake(Ending::Seconds))
        } else {
            Ok(())
        }
    }

    pub fn begin_turn(&self, input: &str) {
        self.tape.add(Step::Turn(input.to_owned()));
    }

    pub fn end_turn(&self, answer: &str) {
        self.tape.add(Step::Answer(answer.to_owned()));
    }

    /// Tells readers of the trace and the report about something that the harness did.
    pub fn note(&self, kind: &str, text: String) {
        self.tape.add(Step::Note(Note { kind: kind.to_owned(), text }));
    }

    /// The trace as it would be if it ended here with `answer`.
    pub fn so_far(&self, answer: &str) -> Trace {
        let output = self.tape.with_masks(|masks| masks.text(answer).into_owned());
        let outcome = Some(Outcome { output, ..Outcome::default() });
        Trace { steps: self.tape.with_steps(<[Step]>::to_vec), outcome, ..Trace::default() }
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().expect("counting does not panic")
    }
}
