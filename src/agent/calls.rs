//! Runs the tool calls of one round.

use super::Prompt;
use super::loop_context::LoopContext;
use crate::chat::{ToolCall, ToolResult};
use crate::runtime::Halt;
use crate::trace::{Ending, StepId};

/// One result for each call, in their order, even when a halt kept some from running.
///
/// Neighbouring calls to read-only tools run side by side. Any other call waits for those before it.
pub(super) async fn run(
    context: &LoopContext<'_>,
    round: StepId,
    calls: &[&ToolCall],
) -> (Vec<ToolResult>, Result<(), Halt>) {
    let is_read_only =
        |call: &ToolCall| context.runtime.tools().get(&call.name).is_some_and(|tool| tool.read_only);
    let not_run = |call: &ToolCall| call.result(context.prompt(Prompt::NotRun, &[]), true);
    let (mut results, mut halt) = (Vec::with_capacity(calls.len()), None);
    for batch in calls.chunk_by(|a, b| is_read_only(a) && is_read_only(b)) {
        if halt.is_none() && !results.is_empty() && context.runtime.is_out_of_time() {
            halt = Some(Halt::Brake(Ending::Seconds));
        }
        if halt.is_some() {
            results.extend(batch.iter().map(|call| not_run(call)));
            continue;
        }
        let mut settle = |call: &ToolCall, result: Result<ToolResult, Halt>| {
            results.push(result.unwrap_or_else(|cause| {
                // A spent budget is scored, so a call that could not be measured takes precedence over it.
                if matches!(halt, None | Some(Halt::Brake(_))) {
                    halt = Some(cause);
                }
                not_run(call)
            }));
        };
        if let [call] = batch {
            settle(call, run_one(context, round, call).await);
        } else {
            let running: Vec<_> = batch.iter().map(|call| run_one(context, round, call)).collect();
            let finished = context.runtime.side_by_side(running).await;
            batch.iter().zip(finished).for_each(|(call, result)| settle(call, result));
        }
    }
    (results, halt.map_or(Ok(()), Err))
}

async fn run_one(context: &LoopContext<'_>, round: StepId, call: &ToolCall) -> Result<ToolResult, Halt> {
    if context.spec.tools.as_ref().is_some_and(|offered| !offered.contains(&call.name)) {
        return Ok(context.runtime.tools().withhold(
            round,
            call,
            format!("`{}` is not one of your tools.", call.name),
        ));
    }
    let mut result = context.runtime.tools().call(round, call).await?;
    if let Some(limit) = context.spec.context.max_result_chars {
        shorten(context, &mut result.content, limit);
    }
    Ok(result)
}

/// Keeps the start and the end, where totals and errors tend to be.
fn shorten(context: &LoopContext<'_>, text: &mut String, limit: usize) {
    let tail = limit / 4;
    if let Some(cut) = context.runtime.with_masks(|masks| masks.cut(text, limit - tail, tail)) {
        let mark = context.prompt(Prompt::Shortened, &[("count", &cut.removed.to_string())]);
        *text = format!("{}\n{mark}\n{}", cut.head, cut.tail);
    }
}
