//! A failed call that its client sends again is an attempt of that later call, and no round of its own.

use std::sync::Arc;

use super::{ModelCall, Step, StepId};
use crate::chat::{Digest, Request};

/// The failed calls of one trace that have not been sent again.
#[derive(Default)]
pub struct Failures(Vec<Failed>);

struct Failed {
    call: Arc<ModelCall>,
    /// Its request as the client sent it, before anything was masked.
    sent: Digest,
    /// A retry of it is under way.
    is_claimed: bool,
    /// It is of a kind that clients retry, and its client has not moved on.
    may_be_retried: bool,
}

impl Failed {
    fn is_retried_by(&self, request: &Request) -> bool {
        self.may_be_retried && self.sent == request.digest()
    }
}

impl Failures {
    /// Whether sending `request` now would be a retry.
    pub fn awaits(&self, request: &Request) -> bool {
        self.position(request).is_some()
    }

    /// Whether a retry with this request is under way.
    pub fn is_retrying(&self, request: &Request) -> bool {
        self.0.iter().any(|failed| failed.is_claimed && failed.is_retried_by(request))
    }

    /// The failed call that `request` is a retry of. Each is given out once. Pass it to [`Self::add`].
    pub fn claim(&mut self, request: &Request) -> Option<StepId> {
        let index = self.position(request)?;
        self.0[index].is_claimed = true;
        Some(self.0[index].call.id)
    }

    fn position(&self, request: &Request) -> Option<usize> {
        self.0.iter().position(|failed| !failed.is_claimed && failed.is_retried_by(request))
    }

    /// Adds a finished call to `steps`. A retry takes the id and the attempts of the call that it
    /// claimed, whose step goes. Returns the call, and the index that such a step had.
    pub fn add(
        &mut self,
        steps: &mut Vec<Step>,
        mut call: ModelCall,
        sent: &Request,
        claimed: Option<StepId>,
    ) -> (Arc<ModelCall>, Option<usize>) {
        call.id = self.take_attempts(&mut call, sent, claimed).unwrap_or(call.id);
        let removed = claimed.and_then(|_| take_retried(steps, &call));
        let call = self.keep(call, sent);
        steps.push(Step::Model(Arc::clone(&call)));
        (call, removed)
    }

    /// Takes in the next call of traffic that is over. It keeps its own id. Returns it with the id of
    /// the failed call that is now its attempt.
    pub fn follow(&mut self, mut call: ModelCall) -> (Arc<ModelCall>, Option<StepId>) {
        let sent = call.request.clone();
        let claimed = self.claim(&sent);
        let retried = self.take_attempts(&mut call, &sent, claimed);
        (self.keep(call, &sent), retried)
    }

    /// Gives a retry the attempts of the call that it claimed, and returns that call's id.
    fn take_attempts(
        &mut self,
        call: &mut ModelCall,
        sent: &Request,
        claimed: Option<StepId>,
    ) -> Option<StepId> {
        // A rejection stays a round, as does a failure whose retry was dropped. Sending it again settles it.
        let is_settled = |failed: &Failed| match claimed {
            Some(id) => failed.call.id == id,
            None => (failed.is_claimed || !failed.may_be_retried) && failed.sent == sent.digest(),
        };
        let earlier = self.0.iter().position(is_settled).map(|index| self.0.remove(index).call);
        let failed = earlier.filter(|_| claimed.is_some())?;
        call.follow_attempt(&failed);
        Some(failed.id)
    }

    fn keep(&mut self, call: ModelCall, sent: &Request) -> Arc<ModelCall> {
        self.0.iter_mut().for_each(|failed| failed.may_be_retried &= !call.stands_in_for(&failed.call));
        let call = Arc::new(call);
        if !call.replays() {
            self.expect_retry(&call, sent);
        }
        call
    }

    pub fn expect_retry(&mut self, failed: &Arc<ModelCall>, sent: &Request) {
        self.0.push(Failed {
            call: Arc::clone(failed),
            sent: sent.digest(),
            is_claimed: false,
            may_be_retried: failed.is_retryable(),
        });
    }

    /// For a played call: takes out the failed step that it holds as an attempt, and gives its index.
    pub fn settle(&mut self, steps: &mut Vec<Step>, call: &ModelCall) -> Option<usize> {
        self.0.retain(|failed| failed.call.id != call.id);
        take_retried(steps, call)
    }

    /// The failed calls that nothing has made good.
    pub fn unresolved(&self) -> impl Iterator<Item = &Arc<ModelCall>> {
        self.0.iter().map(|failed| &failed.call).filter(|call| call.went_wrong())
    }
}

/// Whether a failed call is one of several samples: the same request was answered while it was under
/// way, or in the call just before.
pub fn is_lost_sample(steps: &[Step], failed: &ModelCall) -> bool {
    let calls = || steps.iter().filter_map(Step::model_call);
    let is_twin = |call: &&Arc<ModelCall>| call.replays() && call.request.digest() == failed.request.digest();
    let before = calls().take_while(|call| call.id != failed.id).last();
    let mut beside = calls().filter(|call| call.at_ms < failed.end_ms && call.end_ms > failed.at_ms);
    failed.is_retryable() && (before.iter().any(is_twin) || beside.any(|call| is_twin(&call)))
}

/// Takes out the failed step that `call` holds as an attempt, and returns the index that it had.
pub fn take_retried(steps: &mut Vec<Step>, call: &ModelCall) -> Option<usize> {
    call.exchange.attempts.first()?;
    let is_retried = |step: &Step| step.model_call().is_some_and(|old| old.id == call.id && !old.replays());
    steps.iter().rposition(is_retried).inspect(|index| _ = steps.remove(*index))
}
