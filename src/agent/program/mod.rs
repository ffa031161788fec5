//! The user's own program as the agent, behind the proxy.

mod host;
mod in_workspace;
mod lines;
mod spec;
mod start;
mod trial;
mod visits;
mod warm;
mod worker;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use host::{Host, Launch};
pub use spec::{Io, Program, Variables};
pub use start::{StartStore, Starts};
pub use visits::setting as host_setting;

use self::trial::ProgramTrial;
use super::Task;
use super::conversation::converse;
use crate::chat::{Failure, FailureKind, Model, Stop};
use crate::proxy::{Closed, Swap};
use crate::runtime::{Halt, Runtime, Unplayed};
use crate::trace::{Ending, Gap, ModelCall, Outcome, Purpose, Step, calls_in};
use crate::wire;

/// Runs the program on the task. A brake is an outcome; any other halt leaves the trial unmeasured.
pub async fn run(
    host: &Host,
    launch: &Launch<'_>,
    task: &Task,
    runtime: &Arc<Runtime>,
) -> Result<Outcome, Halt> {
    let mut visit = ProgramTrial::begin(host, launch, task, runtime).await?;
    let spoken = converse(&mut visit, task, runtime).await;
    let has_wrapped_tools = visit.has_wrapped_tools();
    let visits = visit.take_visits();
    let closed = visit.end().await;
    visits::account_for(&visits, conclude(spoken, closed, has_wrapped_tools, launch, runtime), runtime)
}

/// `spoken` is how the program itself ended, and `closed` is what the proxy saw.
fn conclude(
    spoken: Result<Outcome, Halt>,
    closed: Closed,
    has_wrapped_tools: bool,
    launch: &Launch<'_>,
    runtime: &Runtime,
) -> Result<Outcome, Halt> {
    let Closed { halt, unwrapped, .. } = closed;
    for name in unwrapped {
        runtime.note("unwrapped-tool", format!("`{name}` is not wrapped with the `tool` helper"));
    }
    if spoken.as_ref().is_ok_and(|outcome| outcome.timeout_ms.is_some()) && runtime.has_waited_to_spend() {
        return Err(Halt::Missing(Some(
            "it ran out of time while its calls waited under --max-spend".into(),
        )));
    }
    if let Some(recorded) = runtime.replay_timeout() {
        return Ok(recorded);
    }
    let models: Vec<Model> = runtime.with_steps(|steps| {
        let answered = steps
            .iter()
            .filter_map(Step::model_call)
            .filter(|call| call.replays() && call.purpose != Purpose::Http);
        answered.map(|round| round.request.model().clone()).collect()
    });
    let outcome = match (spoken, halt) {
        // Calls that failed because the timeout ended the program are not errors of their own.
        (Ok(outcome), Some(Halt::Error(_))) if outcome.timeout_ms.is_some() => outcome,
        (_, Some(Halt::Brake(ending))) | (Err(Halt::Brake(ending)), None) => {
            Outcome { ending, ..Outcome::default() }
        }
        (_, Some(halt)) | (Err(halt), None) => return Err(halt),
        (Ok(outcome), None) if outcome.ending == Ending::Answered && runtime.with_steps(ends_in_refusal) => {
            Outcome { ending: Ending::Refused, ..outcome }
        }
        (Ok(outcome), None) => outcome,
    };
    let failures: Vec<Failure> = runtime.with_steps(|steps| {
        let failed = steps.iter().filter_map(Step::model_call).filter(|call| call.is_retryable());
        failed.filter_map(|call| call.failure().cloned()).collect()
    });
    let not_offered = runtime.with_steps(|steps| {
        steps
            .iter()
            .filter_map(Step::model_call)
            .next_back()
            .filter(|last| last.is_not_offered())?
            .failure()
            .cloned()
    });
    // A crash after a call that failed, or that its client timed out on, says nothing about the agent.
    if let Some(failure) =
        failures.first().or(not_offered.as_ref()).filter(|_| outcome.ending == Ending::Crashed)
    {
        return Ok(Outcome { stderr: outcome.stderr, ..Outcome::error(failure.message.clone()) });
    }
    for failure in failures.into_iter().filter(|failure| failure.kind != FailureKind::Cancelled) {
        runtime.note("lost-sample", failure.message);
    }
    if models.is_empty() {
        return Ok(unheard(outcome, runtime.time_limit()));
    }
    if !has_wrapped_tools && !runtime.with_steps(shows_tools) {
        runtime.add_gap(Gap::ToolCalls);
    }
    if !outcome.ending.is_budget() {
        note_unplayed(runtime);
    }
    let unknown: BTreeSet<String> = runtime
        .with_steps(|steps| steps.iter().filter_map(|step| step.model_call()?.unknown_endpoint()).collect());
    for endpoint in unknown {
        runtime.note("unknown-endpoint", format!("{endpoint} is not decoded"));
    }
    if let Some(Swap { old: Some(old), new }) = &launch.program.swap
        && !models.iter().any(|model| model.name == new.name)
    {
        runtime.note("unused-swap", format!("the program never asked for `{old}`, so {new} had no part"));
    }
    if outcome.timeout_ms.is_some() {
        let text = "the timeout is recorded; raise `budget.seconds` or use --rerecord to try it again";
        runtime.note("timeout", text.into());
    }
    Ok(outcome)
}

pub fn note_unplayed(runtime: &Runtime) {
    let Unplayed { rounds, tool_runs, exchanges, .. } = runtime.unplayed();
    for (count, what) in [(rounds, "round"), (tool_runs, "tool run"), (exchanges, "HTTP exchange")]
        .into_iter()
        .filter(|(count, _)| *count > 0)
    {
        let ending = if count == 1 { "" } else { "s" };
        runtime
            .note("unplayed", format!("the program did not ask for {count} {what}{ending} of its recording"));
    }
}

/// If no call came through the proxy, the program's answer is not recorded and cannot be scored.
fn unheard(outcome: Outcome, limit: Duration) -> Outcome {
    let message = match outcome.ending {
        Ending::Crashed => "the program failed before any model call through the proxy".into(),
        Ending::ToolCalls => "the program used up its tool calls before any model call".into(),
        Ending::Seconds => {
            format!("the program timed out after {} s with no reply from a model", limit.as_secs_f64())
        }
        _ => "the program made no model call through the proxy, so it may have bypassed it. \
              It must read HTTPS_PROXY, or take its base URL from a variable such as OPENAI_BASE_URL"
            .into(),
    };
    Outcome { stderr: outcome.stderr, ..Outcome::error(message) }
}

/// Whether the round that ends the last turn is a refusal, by the rule of `record` and `import`.
fn ends_in_refusal(steps: &[Step]) -> bool {
    let is_refusal = |round: &Arc<ModelCall>| {
        round.reply().map_or(round.brake() == Some(Ending::Refused), |reply| reply.stop == Stop::Refused)
    };
    steps.iter().filter_map(Step::round).any(is_refusal)
        && wire::turns(steps).outcome.ending == Ending::Refused
}

/// Whether a tool was offered to a model, or is known to have been called.
pub fn shows_tools(steps: &[Step]) -> bool {
    let offers = |call: &Arc<ModelCall>| {
        call.request
            .head()
            .fields
            .iter()
            .any(|(name, _)| ["tools", "functions", "mcp_servers"].contains(&name.as_str()))
    };
    steps.iter().filter_map(Step::model_call).any(offers) || !calls_in(steps).is_empty()
}
