//! What a run has bought, and whether it may buy more.

use std::sync::Mutex;

use tokio_util::sync::CancellationToken;

use super::Halt;
use crate::chat::{Model, Prices, Reply, Usage, Usd};
use crate::trace::{ModelCall, Purpose, Tally, now_ms};
use crate::upstream::quote;

#[derive(Default)]
pub struct SpendLimit {
    cap: Option<Usd>,
    /// Once cancelled, nothing new is started. Calls under way finish and are kept.
    closed: CancellationToken,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    bought: Tally,
    /// The part of the cost that is known.
    known: Usd,
    has_unpriced_reply: bool,
    was_capped: bool,
}

fn stopped() -> Halt {
    Halt::Missing(Some("the run was stopped".into()))
}

impl SpendLimit {
    pub fn new(cap: Option<Usd>, closed: CancellationToken) -> Self {
        Self { cap, closed, spent: Mutex::default() }
    }

    pub fn is_capped(&self) -> bool {
        self.cap.is_some()
    }

    /// What was bought, and whether the cap stopped a call.
    pub fn spent(&self) -> (Tally, bool) {
        let spent = self.spent.lock().expect("counting does not panic");
        (spent.bought, spent.was_capped)
    }

    pub(super) fn check_open(&self) -> Result<(), Halt> {
        if self.closed.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }

    /// Waits for `work`, unless the run is stopped first.
    pub(super) async fn while_open<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.closed.run_until_cancelled(work).await.ok_or_else(stopped)
    }

    pub(super) fn admit(&self) -> Result<(), Halt> {
        self.check_open()?;
        let mut spent = self.spent.lock().expect("counting does not panic");
        let reason = match self.cap {
            Some(cap) if spent.known >= cap => format!("--max-spend {cap} was reached"),
            Some(_) if spent.has_unpriced_reply => {
                "--max-spend cannot be kept: a reply had no usage or no price".into()
            }
            _ => return Ok(()),
        };
        spent.was_capped = true;
        Err(Halt::Missing(Some(reason)))
    }

    pub(super) fn pay(&self, round: &ModelCall, prices: &Prices) {
        // An attempt that broke off is no call of its own, but what it reported was billed.
        let broken_off =
            round.exchange.attempts.iter().filter_map(|attempt| attempt.failure.partial.as_ref()?.usage);
        let call = broken_off.fold(Tally::of(round, prices), |call, usage| {
            call + Tally {
                calls: 0,
                usage: Some(usage),
                cost: round.priced(prices).0.map(|rates| rates.cost(usage)),
            }
        });
        let mut spent = self.spent.lock().expect("counting does not panic");
        spent.bought = spent.bought + call;
        spent.known = spent.known + call.cost.unwrap_or_default();
        spent.has_unpriced_reply |=
            call.cost.is_none() && round.reply().is_some() && round.purpose != Purpose::Auxiliary;
    }
}

/// Refuses a model on which a dollar limit could not be kept.
pub fn check_priced(model: &Model, prices: &Prices) -> Result<(), Halt> {
    let probe = Reply { usage: Some(Usage::default()), ..Reply::default() };
    quote(model, &probe, prices, now_ms()).cost.map(drop).ok_or_else(|| unpriced(model))
}

pub(super) fn unpriced(model: &Model) -> Halt {
    Halt::Fatal(format!(
        "{model} has no price, so a dollar limit on it cannot be kept. Add one to the suite:\n\
         prices:\n  {model}: {{ input: 0.10, output: 0.40 }}  # USD per million tokens"
    ))
}
