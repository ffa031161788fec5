//! Replays a recording that a clock cut off, which no replay is slow enough to bring about by itself.

use std::time::Duration;

use super::{State, Tape};
use crate::trace::{Outcome, Step};

impl Tape {
    /// Whether this run has come to where its recording timed out, with no more time than that had.
    pub fn has_reached_timeout(&self, limit: Duration) -> bool {
        self.state().timed_out_branch(limit).is_some()
    }

    /// If so, makes this trace that recording, and returns how it ended.
    pub fn replay_timeout(&self, limit: Duration) -> Option<Outcome> {
        let state = &mut *self.state();
        let index = state.timed_out_branch(limit)?;
        let trace = state.playback.take_rest(index);
        let is_shown = |step: &&Step| !matches!(step, Step::Masked(_) | Step::ToolStart(_));
        state.steps = trace.steps.iter().filter(is_shown).cloned().collect();
        trace.outcome.clone()
    }
}

impl State {
    fn timed_out_branch(&self, limit: Duration) -> Option<usize> {
        let turns = |steps: &[Step]| steps.iter().filter(|step| matches!(step, Step::Turn(_))).count();
        self.playback.branches().iter().position(|branch| {
            let timeout_ms = branch.trace.outcome.as_ref().and_then(|outcome| outcome.timeout_ms);
            timeout_ms.is_some_and(|had| limit.as_millis() <= had.into())
                && self.log.is_none()
                && self.playback.followed(branch)
                // What is left are the calls that the timeout cut short.
                && branch.open_rounds().all(|round| !round.replays())
                && branch.open_tools().next().is_none()
                && turns(&branch.trace.steps) == turns(&self.steps)
        })
    }
}
