//! A round that runs in the background is answered with a receipt, and its reply is fetched later.
//!
//! The round then takes that reply and its cost. It keeps the receipt as its response, for a replay.

use std::sync::Arc;

use super::{ModelCall, Step};
use crate::chat::Reply;

/// The round among `steps` that still waits for the reply which `fetch` got.
pub fn awaiting<'a>(steps: &'a [Step], fetch: &ModelCall) -> Option<&'a Arc<ModelCall>> {
    let id = fetch.reply().filter(|reply| !fetch.purpose.is_round() && !reply.is_pending())?.id.as_ref()?;
    let waits = |reply: &Reply| reply.is_pending() && reply.id.as_ref() == Some(id);
    let mut rounds = steps.iter().rev().filter_map(Step::round);
    rounds
        .find(|round| round.reply().is_some_and(waits) && round.request.head().field("background").is_some())
}

/// Puts a completed round in the place of its receipt. `false` if `steps` hold none.
pub fn replace_receipt(steps: &mut [Step], completed: &Arc<ModelCall>) -> bool {
    let is_receipt = |step: &&mut Step| {
        step.round()
            .is_some_and(|round| round.id == completed.id && round.reply().is_some_and(Reply::is_pending))
    };
    let receipt =
        completed.request.head().field("background").and_then(|_| steps.iter_mut().rev().find(is_receipt));
    receipt.map(|step| *step = Step::Model(Arc::clone(completed))).is_some()
}
