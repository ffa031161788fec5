//! The limits of one trial.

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
    pub ms: u64,
    /// The models that a fallback has taken over from.
    pub failed: Vec<Model>,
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
            (Ending::Seconds, used.ms as f64 >= self.seconds * 1000.0),
        ];
        limits.into_iter().find_map(|(ending, is_reached)| is_reached.then_some(ending))
    }
}
