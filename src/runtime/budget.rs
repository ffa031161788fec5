//! The limits of one trial.

use futures_util::future::join_all;

use super::Runtime;
use crate::chat::{Model, Usd};
use crate::trace::Ending;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub rounds: u64,
    pub tool_calls: u64,
    pub tokens: u64,
    pub usd: Option<Usd>,
    pub seconds: f64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { rounds: 20, tool_calls: 50, tokens: 1_000_000, usd: None, seconds: 600.0 }
    }
}

/// What a trial has used. Time is recorded time, so that a replay brakes where its recording did.
#[derive(Default)]
pub(super) struct Used {
    pub rounds: u64,
    pub tool_calls: u64,
    pub tokens: u64,
    pub usd: Usd,
    ms: u64,
    /// While calls run side by side: the time of the longest so far, which is not yet in `ms`.
    longest_ms: Option<u64>,
    /// The models that a fallback has taken over from.
    pub failed: Vec<Model>,
}

impl Used {
    pub fn take_time(&mut self, ms: u64) {
        match &mut self.longest_ms {
            Some(longest) => *longest = ms.max(*longest),
            None => self.ms = self.ms.saturating_add(ms),
        }
    }
}

impl Runtime {
    /// Runs the calls at once. They take the time of the longest from the budget.
    pub async fn side_by_side<F: Future>(&self, calls: Vec<F>) -> Vec<F::Output> {
        self.used().longest_ms = Some(0);
        let results = join_all(calls).await;
        let mut used = self.used();
        let longest = used.longest_ms.take();
        used.take_time(longest.unwrap_or(0));
        results
    }

    pub fn is_out_of_time(&self) -> bool {
        self.budget.is_out_of_time(&self.used())
    }
}

impl Budget {
    pub const UNLIMITED: Self =
        Self { rounds: u64::MAX, tool_calls: u64::MAX, tokens: u64::MAX, usd: None, seconds: f64::INFINITY };

    /// The limit, if any, that rules out another round.
    pub(super) fn brake(&self, used: &Used) -> Option<Ending> {
        let limits = [
            (Ending::Rounds, used.rounds >= self.rounds),
            (Ending::Tokens, used.tokens >= self.tokens),
            (Ending::Usd, self.usd.is_some_and(|limit| used.usd >= limit)),
            (Ending::Seconds, self.is_out_of_time(used)),
        ];
        limits.into_iter().find_map(|(ending, is_reached)| is_reached.then_some(ending))
    }

    fn is_out_of_time(&self, used: &Used) -> bool {
        used.ms as f64 >= self.seconds * 1000.0
    }
}
