//! Lets another model take over from a provider that fails.

use crate::chat::{Model, Request};
use crate::runtime::{Answered, Ask, Halt, Runtime};
use crate::trace::{Purpose, Step};
use crate::wire::with_model;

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
    let ask = Ask { is_fallback: !had_failed, ..Ask::new(purpose, &with_model(request, fallback)) };
    Answered::of(runtime.obtain(ask, provider).await?)
}
