//! Asks a model: from the recording where it can, live where it may.

use std::sync::Arc;

use super::{Halt, Runtime};
use crate::chat::{FailureKind, Model, Prices, Reply, Request, Usage};
use crate::trace::{Ending, ModelCall, Purpose, StepId, now_ms};
use crate::upstream::{Provider, quote};
use crate::wire::{Dialog, Opening};

/// A round that the model answered.
#[derive(Clone)]
pub struct Answered(Arc<ModelCall>);

impl Answered {
    pub fn id(&self) -> StepId {
        self.0.id
    }

    pub fn reply(&self) -> &Reply {
        self.0.reply().expect("only an answered round is wrapped")
    }

    pub(super) fn of(round: Arc<ModelCall>) -> Result<Self, Halt> {
        match &round.exchange.result {
            Ok(_) => Ok(Self(round)),
            Err(_) if round.replays() => Err(Halt::Brake(Ending::ContextOverflow)),
            Err(failure) => Err(Halt::Error(failure.message.clone())),
        }
    }
}

impl Runtime {
    /// A new conversation, to push messages on and [`Self::ask`] with.
    pub fn dialog(&self, model: &Model, opening: &Opening<'_>) -> Dialog {
        self.services.openings.dialog(model, opening)
    }

    pub async fn ask(&self, purpose: Purpose, request: &Request) -> Result<Answered, Halt> {
        self.ask_through(purpose, request, self.services.provider.as_deref()).await
    }

    /// Like [`Self::ask`], going live through `provider` rather than the suite's.
    pub async fn ask_through(
        &self,
        purpose: Purpose,
        request: &Request,
        provider: Option<&dyn Provider>,
    ) -> Result<Answered, Halt> {
        self.reserve(purpose)?;
        self.obtain(purpose, request, provider).await
    }

    /// Gets a round that has been reserved.
    pub(super) async fn obtain(
        &self,
        purpose: Purpose,
        request: &Request,
        provider: Option<&dyn Provider>,
    ) -> Result<Answered, Halt> {
        let round = match (self.tape.play_round(request)?, provider) {
            (Some(round), _) => round,
            (None, Some(provider)) => {
                self.tape.record_round(Box::pin(self.buy(purpose, request, provider)).await?)?
            }
            (None, None) => {
                return Err(self.tape.explain_round(purpose, request, &self.services.prices)?.into());
            }
        };
        self.charge(&round)?;
        Answered::of(round)
    }

    /// Counts a round against the budget before it starts, so that calls side by side cannot overrun it.
    pub fn reserve(&self, purpose: Purpose) -> Result<(), Halt> {
        self.check_recorded_timeout()?;
        let mut used = self.used();
        if purpose.is_round() && purpose != Purpose::WrapUp {
            self.budget.brake(&used).map_or(Ok(()), |ending| Err(Halt::Brake(ending)))?;
            used.rounds += 1;
        }
        Ok(())
    }

    /// Sends a request that the recording lacks, if the run may still spend. Record the result next.
    pub async fn buy(
        &self,
        purpose: Purpose,
        request: &Request,
        provider: &dyn Provider,
    ) -> Result<ModelCall, Halt> {
        let round = self.send(purpose, request, provider).await?;
        match &round.exchange.result {
            Err(failure) if round.exchange.was_unsent() => Err(Halt::Error(failure.message.clone())),
            _ => Ok(round),
        }
    }

    /// Like [`Self::buy`], but a call that a halted provider never got is a round too.
    pub(super) async fn send(
        &self,
        purpose: Purpose,
        request: &Request,
        provider: &dyn Provider,
    ) -> Result<ModelCall, Halt> {
        let (spend_limit, prices) = (&self.services.spend_limit, &self.services.prices);
        if (spend_limit.is_capped() || self.budget.usd.is_some()) && purpose != Purpose::Auxiliary {
            check_priced(request.model(), prices)?;
        }
        spend_limit.admit()?;
        let round = self.tape.buy(purpose, request, provider, prices).await?;
        match &round.exchange.result {
            Err(failure) if failure.kind == FailureKind::Unconfigured => {
                Err(Halt::Fatal(failure.message.clone()))
            }
            Err(_) if round.exchange.was_unsent() => Ok(round),
            _ => {
                spend_limit.pay(&round, prices);
                Ok(round)
            }
        }
    }

    /// Counts what a round took against the budget.
    pub fn charge(&self, round: &ModelCall) -> Result<(), Halt> {
        if !round.purpose.is_round() {
            return Ok(());
        }
        let mut used = self.used();
        used.tokens = used.tokens.saturating_add(round.usage().map_or(0, Usage::total));
        used.take_time(round.exchange.latency_ms.unwrap_or(0));
        if self.budget.usd.is_some() && round.reply().is_some() {
            let cost = round.priced(&self.services.prices).1.ok_or_else(|| match round.usage() {
                Some(_) => unpriced(round.request.model()),
                None => Halt::Error("the reply has no usage, so the dollar budget cannot be kept".into()),
            })?;
            used.usd = used.usd + cost;
        }
        Ok(())
    }
}

/// Refuses a model on which a dollar limit could not be kept.
pub fn check_priced(model: &Model, prices: &Prices) -> Result<(), Halt> {
    let probe = Reply { usage: Some(Usage::default()), ..Reply::default() };
    quote(model, &probe, prices, now_ms()).cost.map(drop).ok_or_else(|| unpriced(model))
}

fn unpriced(model: &Model) -> Halt {
    Halt::Fatal(format!(
        "{model} has no price, so a dollar limit on it cannot be kept. Add one to the suite:\n\
         prices:\n  {model}: {{ input: 0.10, output: 0.40 }}  # USD per million tokens"
    ))
}
