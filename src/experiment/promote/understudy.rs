//! Answers a new suite's first run from the trace that it was made from.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use crate::chat::{Exchange, Failure, FailureKind, Request};
use crate::experiment::question;
use crate::matching::Keys;
use crate::trace::ModelCall;
use crate::upstream::Provider;
use crate::wire;

/// Gives each recorded reply in turn, and only to a request that asks what the recorded one did.
pub(super) struct Understudy {
    rounds: Mutex<VecDeque<(usize, ModelCall)>>,
    is_reworded: AtomicBool,
}

impl Understudy {
    /// A failed call is left out: the agent sent it again, or it ended the run unmeasured.
    pub fn new(rounds: Vec<ModelCall>) -> Self {
        let rounds = (1..).zip(rounds).filter(|(_, round)| round.replays()).collect();
        Self { rounds: Mutex::new(rounds), is_reworded: AtomicBool::new(false) }
    }

    /// Whether some request said the same as the recorded one in another wire form.
    pub fn is_reworded(&self) -> bool {
        self.is_reworded.load(Ordering::Relaxed)
    }

    fn answer(&self, request: &Request) -> Result<Exchange, String> {
        let next = self.rounds.lock().expect("nothing panics here").pop_front();
        let (number, ModelCall { request: recorded, mut exchange, .. }) =
            next.ok_or("the trace ends before the suite's agent does")?;
        if Keys::new(Default::default()).compare(&recorded, request).is_some() {
            let said =
                |request| question::settings(request).into_iter().chain(question::said_since(request, 0));
            let [before, after] = [&recorded, request].map(|request| said(request).map(Some).chain([None]));
            if let Some((before, after)) = before.zip(after).find(|(before, after)| before != after) {
                let subject = after.or(before).map_or("the history", |(subject, _)| subject);
                return Err(format!(
                    "in round {number} the suite's request differs from the trace's in {subject}"
                ));
            }
            self.is_reworded.store(true, Ordering::Relaxed);
        }
        if let (Ok(reply), None) = (&exchange.result, &exchange.response) {
            exchange.response = Some(wire::encode_response(request, reply));
        }
        Ok(exchange)
    }
}

#[async_trait]
impl Provider for Understudy {
    async fn send(&self, request: &Request) -> Exchange {
        // As a call that was never sent, a refusal leaves nothing in the recording.
        self.answer(request).unwrap_or_else(|why| Failure::new(FailureKind::Unconfigured, why).into())
    }
}
