//! The pace at which one provider is asked, shared by all the calls of a run.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::chat::{Failure, FailureKind};

/// How long the first call goes alone, so that a refused key or a spent quota is asked about once.
const HEAD_START: Duration = Duration::from_millis(500);
const LEAST_SPACING: Duration = Duration::from_millis(25);
const MOST_SPACING: Duration = Duration::from_secs(2);
/// One request may always fail through a fault of its own. This many in a row blame the provider.
const FAILURES_TO_HALT: u32 = 3;

#[derive(Debug)]
pub(super) struct Throttle(watch::Sender<Pace>);

#[derive(Debug)]
struct Pace {
    phase: Phase,
    /// No call starts before this.
    opens: Instant,
    /// The gap between calls. A rate limit or overload widens it and each answer narrows it.
    spacing: Duration,
    /// When the gap was last widened.
    slowed: Instant,
    failures_in_a_row: u32,
    has_answered: bool,
}

#[derive(Debug, PartialEq)]
enum Phase {
    Unasked,
    FirstCall,
    Running,
    Halted(String),
}

impl Default for Throttle {
    fn default() -> Self {
        let now = Instant::now();
        let state = Pace {
            phase: Phase::Unasked,
            opens: now,
            spacing: Duration::ZERO,
            slowed: now,
            failures_in_a_row: 0,
            has_answered: false,
        };
        Self(watch::Sender::new(state))
    }
}

impl Throttle {
    /// Waits for this call's turn, or fails with the words of the failure that halted the provider.
    pub async fn enter(&self) -> Result<(), Failure> {
        let mut changes = self.0.subscribe();
        loop {
            let (now, mut turn, mut opens) = (Instant::now(), None, Instant::now());
            self.0.send_if_modified(|state| {
                (turn, opens) = (state.take_turn(now), state.opens);
                false
            });
            if let Some(turn) = turn {
                return turn;
            }
            tokio::select! {
                () = sleep_until(opens) => {}
                _ = changes.changed() => {}
            }
        }
    }

    /// The provider answered, if only to reject that one request.
    pub fn answered(&self) {
        self.0.send_if_modified(|state| {
            (state.failures_in_a_row, state.has_answered) = (0, true);
            state.spacing =
                if state.spacing > LEAST_SPACING { state.spacing * 3 / 4 } else { Duration::ZERO };
            state.end_head_start()
        });
    }

    pub fn has_answered(&self) -> bool {
        self.0.borrow().has_answered
    }

    /// Holds every call back for `wait`, because of an attempt that began at `started`.
    pub fn slow_down(&self, wait: Duration, started: Instant) {
        self.0.send_modify(|state| {
            state.end_head_start();
            let now = Instant::now();
            // Calls that were already on their way tell nothing about the new pace.
            if started >= state.slowed {
                state.spacing = (state.spacing * 2).clamp(LEAST_SPACING, MOST_SPACING);
                state.slowed = now;
            }
            state.opens = state.opens.max(now + wait);
        });
    }

    /// A call has used up its retries.
    pub fn gave_up(&self, failure: &Failure) {
        self.0.send_modify(|state| state.failures_in_a_row += 1);
        if self.0.borrow().failures_in_a_row >= FAILURES_TO_HALT {
            self.halt(failure);
        }
    }

    /// Stops all further calls. Returns the words of the first failure to have done so.
    pub fn halt(&self, failure: &Failure) -> String {
        let mut first = failure.message.clone();
        self.0.send_modify(|state| match &state.phase {
            Phase::Halted(message) => first.clone_from(message),
            _ => state.phase = Phase::Halted(first.clone()),
        });
        first
    }
}

impl Pace {
    /// `None` while no call may start.
    fn take_turn(&mut self, now: Instant) -> Option<Result<(), Failure>> {
        match &self.phase {
            Phase::Halted(message) => return Some(Err(Failure::new(FailureKind::Halted, message))),
            _ if now < self.opens => return None,
            Phase::Unasked => (self.phase, self.opens) = (Phase::FirstCall, now + HEAD_START),
            Phase::FirstCall | Phase::Running => {
                (self.phase, self.opens) = (Phase::Running, now + self.spacing)
            }
        }
        Some(Ok(()))
    }

    fn end_head_start(&mut self) -> bool {
        let first = self.phase == Phase::FirstCall;
        if first {
            (self.phase, self.opens) = (Phase::Running, Instant::now());
        }
        first
    }
}
