//! Lets another model take over from a provider that fails.

use async_trait::async_trait;

use crate::chat::{Exchange, Model, Request};
use crate::runtime::{Answered, Ask, Halt, Runtime};
use crate::trace::{Purpose, Step};
use crate::upstream::Provider;
use crate::wire::{Earlier, moved, recorded_for};

/// Once the request's model has failed, `fallback` answers for it until the trial ends. The failure
/// stays in the trace, so a replay changes over at the same place.
pub(super) async fn ask(
    runtime: &Runtime,
    purpose: Purpose,
    request: &Request,
    fallback: &Model,
) -> Result<Answered, Halt> {
    let (model, provider) = (request.model(), runtime.services().provider.as_deref());
    let had_failed = runtime.with_steps(|steps| {
        steps.iter().filter_map(Step::model_call).any(|call| !call.replays() && call.request.model() == model)
    });
    if !had_failed {
        let call =
            runtime.obtain(Ask { survives_failure: true, ..Ask::new(purpose, request) }, provider).await?;
        match Answered::of(call) {
            Err(Halt::Error(failure)) => {
                runtime.note("fallback", format!("{fallback} took over from {model}: {failure}"));
            }
            answered => return answered,
        }
    }
    let recorded = recorded_for(request, fallback);
    let ask = Ask { is_fallback: !had_failed, ..Ask::new(purpose, &recorded) };
    let substitute =
        provider.map(|provider| Substitute { provider, runtime, written: request, recorded: &recorded });
    Answered::of(runtime.obtain(ask, substitute.as_ref().map(|it| it as _)).await?)
}

/// Sends what the loop wrote, fitted to the fallback's vendor and with the fallback's own reasoning.
struct Substitute<'a> {
    provider: &'a dyn Provider,
    runtime: &'a Runtime,
    written: &'a Request,
    recorded: &'a Request,
}

#[async_trait]
impl Provider for Substitute<'_> {
    async fn send(&self, recorded: &Request) -> Exchange {
        self.send_after(recorded, Earlier::default()).await
    }

    async fn send_after(&self, recorded: &Request, earlier: Earlier) -> Exchange {
        let restored = |request| self.runtime.with_masks(|masks| masks.restore_request(request)).ok();
        // Settling may have put the accepted agent's prompt back, and then that is what must be sent.
        let is_as_written = restored(self.recorded).is_some_and(|it| it.digest() == recorded.digest());
        let Some(written) = restored(self.written).filter(|_| is_as_written) else {
            return self.provider.send_after(recorded, earlier).await;
        };
        let moved = moved(&written, recorded.model(), &self.runtime.own_turns(recorded.model()));
        let mut exchange = self.provider.send_after(&moved.request, earlier).await;
        if moved.request.digest() != recorded.digest() || !moved.losses.is_empty() {
            moved.note_in(&mut exchange);
        }
        exchange
    }
}
