//! Work on one trace: compare it, replay it, ask one of its rounds again, or keep it as a case.

mod action;
mod alignment;
mod question;

pub use action::{Action, ActionKind, Invocation};
pub use alignment::{AlignedRound, Alignment, Change, Delta, Pair, Side, Stage};
