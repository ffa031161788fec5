//! Work on stored traces: score them, compare or replay one, ask one of its rounds again, or keep it as a case.
//! `blame` works on a whole run, to find the edit that broke a case.

mod action;
mod alignment;
mod blame;
mod error;
mod fork;
mod promote;
mod replay;
mod resend;
mod scoring;
mod transcript;

pub use action::{Action, ActionKind, Invocation};
pub use alignment::{AlignedRound, Alignment, Pair, Side, Stage};
pub use blame::{Blame, FirstDifference, Unexplained, Why, blame};
internal_use!({
    blame::belief::{Culprit, Edits, Sample},
    blame::search::{Change, Finding, Search, Suspect},
});
pub use error::ExperimentError;
pub use fork::{Document, Fork, ForkOptions, ForkRefusal, ForkSample, Forked, Group, fork_refusals};
pub use promote::{Personal, PromoteOptions, Promotion};
pub use replay::{Replay, replay};
pub use resend::{addressed, as_adapted, own_model};
pub use scoring::{NO_VALUE, Row, ScoreOptions, Scored, ScoredTrace, Table, attribute_values, score};
