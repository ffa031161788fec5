//! The runtime's side of a call to a provider: sending it, timing it and paying for it.

use std::sync::Arc;

use super::{Answered, Ask, Begun, Call, Halt, Lease, Runtime, check_priced};
use crate::chat::{FailureKind, Head, Model, Native, Reply, Request};
use crate::trace::{ModelCall, Purpose, Step, awaiting, now_ms};
use crate::upstream::{Provider, quote};
use crate::wire;

impl Runtime {
    pub fn begin_model(&self, ask: Ask) -> Result<Begun<Arc<ModelCall>>, Halt> {
        Ok(self.begin(Call::Model(ask))?.map(into_model_call))
    }

    /// Sends a leased request, if the run may still spend. Pass the result to [`Self::finish_model`].
    pub async fn send(&self, lease: &Lease, provider: &dyn Provider) -> Result<ModelCall, Halt> {
        let Ask { purpose, request, agent, connection, .. } = lease.ask();
        let (spend_limit, prices) = (&self.services.spend_limit, &self.services.prices);
        if *purpose == Purpose::Http {
            let restored = self.with_masks(|masks| masks.restore_request(request))?;
            let made = ModelCall::new(*purpose, request.clone(), provider.send(&restored).await);
            let (at_ms, end_ms) = (Some(lease.at_ms), Some(self.tape().now_ms()));
            return Ok(ModelCall { agent: agent.clone(), at_ms, end_ms, ..made });
        }
        if (spend_limit.is_capped() || self.budget.usd.is_some()) && *purpose != Purpose::Auxiliary {
            check_priced(request.model(), prices)?;
        }
        self.used().waiting += 1;
        let reservation = spend_limit.reserve(request, prices).await;
        self.used().waiting -= 1;
        let reservation = reservation?;
        self.used().has_waited |= reservation.has_waited;
        let restored = self.with_masks(|masks| masks.restore_request(request))?;
        let (sent_ms, bought_ms) = (self.tape().now_ms(), now_ms());
        let mut exchange = provider.send_after(&restored, self.earlier(request)).await;
        let end_ms = self.tape().now_ms();
        exchange.latency_ms = exchange.latency_ms.or(Some(end_ms - sent_ms));
        let price = exchange.received().map(|reply| quote(request.model(), reply, prices, bought_ms));
        let price = price.unwrap_or_default();
        let made = ModelCall {
            agent: agent.clone(),
            at_ms: Some(lease.at_ms),
            end_ms: Some(end_ms),
            connection: *connection,
            rates: price.rates,
            cost: price.cost,
            ..ModelCall::new(*purpose, request.clone(), exchange)
        };
        match self.completed_by(&made) {
            Some(round) => reservation.pay(&round, prices),
            // It is paid for when its reply is fetched.
            None if made.reply().is_some_and(Reply::is_pending) => {}
            None => reservation.pay(&made, prices),
        }
        Ok(made)
    }

    /// A call that never left this machine is not recorded, unless the caller goes on because its
    /// provider is down: a replay must change course at the same place.
    pub fn finish_model(&self, lease: &Lease, made: ModelCall) -> Result<Arc<ModelCall>, Halt> {
        let is_down = made.failure().is_some_and(|failure| failure.kind == FailureKind::Halted);
        if made.exchange.was_unsent() && !(is_down && lease.ask().survives_failure) {
            return Ok(Arc::new(made));
        }
        self.finish(lease, Step::Model(Arc::new(made))).map(into_model_call)
    }

    /// If a call has fetched the reply of a background round, gives it to that round, and returns the round.
    pub fn complete(&self, fetch: &ModelCall) -> Result<Option<Arc<ModelCall>>, Halt> {
        let Some(round) = self.completed_by(fetch) else { return Ok(None) };
        let round = self.tape().complete(round)?;
        self.budget.charge(&mut self.used(), &round, &self.services.prices)?;
        Ok(Some(round))
    }

    fn completed_by(&self, fetch: &ModelCall) -> Option<ModelCall> {
        let mut round = self.with_steps(|steps| Some(ModelCall::clone(awaiting(steps, fetch)?)))?;
        let price = quote(round.request.model(), fetch.reply()?, &self.services.prices, now_ms());
        round.exchange.result.clone_from(&fetch.exchange.result);
        Some(ModelCall { rates: price.rates, cost: price.cost, ..round })
    }

    /// The call, answered or failed: played, or else bought from `provider`.
    pub async fn obtain(&self, ask: Ask, provider: Option<&dyn Provider>) -> Result<Arc<ModelCall>, Halt> {
        match self.begin_model(ask)? {
            Begun::Played(call) => Ok(call),
            Begun::Live(lease) => {
                let made = Box::pin(self.send(&lease, provider.ok_or(Halt::Missing(None))?)).await?;
                self.finish_model(&lease, made)
            }
        }
    }

    fn earlier(&self, request: &Request) -> wire::Earlier {
        let last = self.with_steps(|steps| {
            let mut calls = steps.iter().rev().filter_map(Step::model_call);
            calls.find(|call| call.request.model() == request.model() && call.reply().is_some()).cloned()
        });
        let own_turns = || self.own_turns(request.model());
        last.map(|last| wire::Earlier::of(&last, request, own_turns)).unwrap_or_default()
    }

    /// What `model` has replied in this trace, unmasked, for a request that is moved to it.
    pub fn own_turns(&self, model: &Model) -> Vec<Native> {
        let calls = |steps: &[Step]| {
            wire::own_turns(steps.iter().filter_map(Step::model_call).map(|it| &**it), model)
        };
        let unmasked = |turn: Native| {
            let holder = Request::new(Head::default(), turn.items.into_iter().collect());
            let holder = self.with_masks(|masks| masks.restore_request(&holder)).ok()?;
            Some(Native { items: holder.history.items().into_iter().cloned().collect(), ..turn })
        };
        self.with_steps(calls).into_iter().filter_map(unmasked).collect()
    }

    /// Asks a model through the provider that the services name.
    pub async fn ask(&self, purpose: Purpose, request: &Request) -> Result<Answered, Halt> {
        Answered::of(self.obtain(Ask::new(purpose, request), self.services.provider.as_deref()).await?)
    }
}

fn into_model_call(step: Step) -> Arc<ModelCall> {
    let Step::Model(call) = step else { unreachable!("only a model call answers a request") };
    call
}
