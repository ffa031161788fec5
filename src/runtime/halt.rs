//! Why a trace cannot go on.

use std::sync::Arc;

use crate::chat::{Failure, FailureKind};
use crate::matching::{Difference, Swallowed, Unrestorable};
use crate::store::StoreError;
use crate::trace::{Ending, Outcome, Tally};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Halt {
    /// The agent was stopped, which is a result.
    #[error("the agent was stopped: {0}")]
    Brake(Ending),
    #[error("the recording is stale from round {}: {}", .0.round, .0.difference)]
    Stale(Stale),
    /// With why, when there is more to say than that nothing is recorded.
    #[error("{}", .0.as_deref().unwrap_or("nothing is recorded for this call"))]
    Missing(Option<String>),
    /// This trial could not be measured.
    #[error("{0}")]
    Error(String),
    /// No trial should go on: bad input, no key, or a trace file that cannot be read or written.
    #[error("{0}")]
    Fatal(String),
}

/// The recording holds another question at this point.
#[derive(Clone, Debug)]
pub struct Stale {
    /// From 1.
    pub round: usize,
    pub difference: Arc<Difference>,
    /// What the rest of the recording took.
    pub remaining: Tally,
}

impl Halt {
    /// How the trace ends. Any other halt leaves it unfinished, for a later run to take up.
    pub fn into_outcome(self) -> Result<Outcome, Self> {
        match self {
            Self::Brake(ending) => Ok(ending.into()),
            Self::Error(message) => Ok(Outcome::error(message)),
            halt => Err(halt),
        }
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<Swallowed> for Halt {
    fn from(error: Swallowed) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<Unrestorable> for Halt {
    fn from(error: Unrestorable) -> Self {
        Self::Error(error.to_string())
    }
}

impl From<&Failure> for Halt {
    fn from(failure: &Failure) -> Self {
        match failure.kind {
            FailureKind::Unconfigured => Self::Fatal(failure.message.clone()),
            _ => Self::Error(failure.message.clone()),
        }
    }
}
