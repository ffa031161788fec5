//! Why a trial cannot go on.

use crate::runtime::{Miss, Stale, TapeError};
use crate::trace::Ending;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Halt {
    /// The agent was stopped, which is a result.
    #[error("the agent was stopped: {0}")]
    Brake(Ending),
    #[error("{}", Miss::Stale(.0.clone()))]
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

impl From<TapeError> for Halt {
    fn from(error: TapeError) -> Self {
        match error {
            TapeError::Secret(_) => Self::Error(error.to_string()),
            TapeError::Store(_) | TapeError::Volatile(_) => Self::Fatal(error.to_string()),
        }
    }
}

impl From<Miss> for Halt {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Missing => Self::Missing(None),
            Miss::Stale(stale) => Self::Stale(stale),
            Miss::Failed { message, .. } => Self::Error(message),
        }
    }
}
