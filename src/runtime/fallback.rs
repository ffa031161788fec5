//! Lets another model take over from a provider that fails.

use std::sync::Arc;

use super::{Answered, Halt, Runtime};
use crate::chat::{Model, Request};
use crate::runtime::Miss;
use crate::trace::{ModelCall, Purpose, Step};
use crate::wire::with_model;

impl Runtime {
    /// Like [`Self::ask`]. Once the request's model has failed, `fallback` answers for it until the
    /// trial ends. The failure stays in the trace, so a replay changes over at the same place.
    pub async fn ask_or_fall_back(
        &self,
        purpose: Purpose,
        request: &Request,
        fallback: &Model,
    ) -> Result<Answered, Halt> {
        let model = request.model();
        if model == fallback {
            return self.ask(purpose, request).await;
        }
        self.reserve(purpose)?;
        if !self.used().failed.contains(model) {
            let round = self.attempt(purpose, request).await?;
            self.charge(&round)?;
            let (false, Err(failure)) = (round.replays(), &round.exchange.result) else {
                return Answered::of(round);
            };
            self.note("fallback", format!("{fallback} took over from {model}: {failure}"));
            self.used().failed.push(model.clone());
        }
        self.obtain(purpose, &with_model(request, fallback), self.services.provider.as_deref()).await
    }

    /// A round, answered or failed. Even one that was never sent is recorded.
    async fn attempt(&self, purpose: Purpose, request: &Request) -> Result<Arc<ModelCall>, Halt> {
        if let Some(round) = self.tape.play_round(request)? {
            return Ok(round);
        }
        let Some(provider) = self.services.provider.as_deref() else {
            return match self.tape.explain_round(purpose, request, &self.services.prices)? {
                Miss::Failed { step: Some(Step::Model(round)), .. } => {
                    self.tape.forget_failure();
                    Ok(round)
                }
                miss => Err(miss.into()),
            };
        };
        match self.tape.play_survived_failure(request)? {
            Some(round) => Ok(round),
            None => Ok(self.tape.record_round(self.send(purpose, request, provider).await?)?),
        }
    }
}
