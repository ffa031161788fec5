//! The limits of one trial.

use crate::chat::Usd;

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
