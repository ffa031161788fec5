//! Notices a tool loop that is getting nowhere: repeated calls, repeated failures, no progress.

use std::sync::OnceLock;

use super::loop_context::{LoopContext, words};
use super::memory::Memory;
use super::{ProgressCheck, Prompt, reply_parser};
use crate::chat::{Digest, ToolCall, ToolResult};
use crate::runtime::Halt;
use crate::tool::{Repaired, repair};
use crate::trace::{Ending, Purpose, call_identity, closing_cycle};

/// Watches one turn.
#[derive(Default)]
pub(super) struct StallDetector {
    rounds: u64,
    calls: Vec<SeenCall>,
    /// The places, in the latest round, of calls that repeat a cycle for the first time.
    repeats: Vec<usize>,
    /// The tools whose last call failed, each with how many in a row did.
    failures: Vec<(String, u32)>,
    scores: Plateau,
}

/// Its arguments are parsed only if it has to be told from another call of the same tool.
struct SeenCall(ToolCall, OnceLock<Digest>);

impl PartialEq for SeenCall {
    fn eq(&self, other: &Self) -> bool {
        let identity = |Self(call, known): &Self| *known.get_or_init(|| identity_as_run(call));
        self.0.name == other.0.name && identity(self) == identity(other)
    }
}

/// Damaged arguments count as what they are repaired to.
fn identity_as_run(call: &ToolCall) -> Digest {
    match repair(&call.arguments) {
        Ok(Repaired { value, was_damaged: true }) => {
            call_identity(&ToolCall { arguments: value.to_string(), ..call.clone() })
        }
        _ => call_identity(call),
    }
}

impl StallDetector {
    /// Readies the memory for another round, unless the loop should end here.
    pub async fn before_round(
        &mut self,
        context: &LoopContext<'_>,
        memory: &mut Memory,
    ) -> Result<Option<Ending>, Halt> {
        if self.rounds >= context.max_rounds {
            return Ok(Some(Ending::Rounds));
        }
        if context.spec.context.keep_rounds.is_some() {
            Box::pin(memory.compact(context)).await?;
        }
        let is_due = |gate: &&ProgressCheck| self.rounds > 0 && self.rounds.is_multiple_of(gate.every);
        if let Some(gate) = context.spec.progress.as_ref().filter(is_due)
            && Box::pin(self.has_stalled(context, gate, memory)).await?
        {
            return Ok(Some(Ending::NoProgress));
        }
        self.rounds += 1;
        Ok(None)
    }

    async fn has_stalled(
        &mut self,
        context: &LoopContext<'_>,
        gate: &ProgressCheck,
        memory: &Memory,
    ) -> Result<bool, Halt> {
        let question = context.prompt(Prompt::Progress, &[("transcript", &memory.transcript(context))]);
        match reply_parser::score(&words(
            &context.consult(Purpose::Progress, &gate.scorer, None, &question).await?,
        )) {
            Some(score) => _ = self.scores.rises(score),
            None => context.runtime.note("progress", "a reply held no score, so it was not counted".into()),
        }
        Ok(self.scores.is_flat())
    }

    /// Whether these calls would run some cycle a third time, although the model has had a hint.
    pub fn is_repeating(&mut self, context: &LoopContext<'_>, calls: &[&ToolCall]) -> bool {
        let was_warned = !std::mem::take(&mut self.repeats).is_empty();
        let mut earlier = self.calls.len();
        for (place, call) in calls.iter().enumerate() {
            if context.runtime.tools().get(&call.name).is_some_and(|tool| tool.polls) {
                self.calls.clear();
                earlier = 0;
                continue;
            }
            self.calls.push(SeenCall(ToolCall::clone(call), OnceLock::new()));
            let Some(cycle) = closing_cycle(&self.calls) else { continue };
            // Repeats within one reply do not count: the model had seen no result yet.
            if self.calls.len() - cycle.length * cycle.laps >= earlier {
                continue;
            }
            if cycle.laps > 2 && was_warned {
                return true;
            }
            self.repeats.push(place);
        }
        false
    }

    /// Adds hints to the results of the calls that [`Self::is_repeating`] last saw.
    pub fn advise(&mut self, context: &LoopContext<'_>, results: &mut [ToolResult]) {
        for (place, result) in results.iter_mut().enumerate() {
            let (failures, tool) = (self.count_failures(result), &result.name);
            if failures > 1 {
                let hint =
                    context.prompt(Prompt::Failing, &[("tool", tool), ("count", &failures.to_string())]);
                result.content.extend(["\n\n", &hint]);
                context.runtime.note("hint", format!("the model was told that `{tool}` keeps failing"));
            }
            if self.repeats.contains(&place) {
                result.content.extend(["\n\n", &context.prompt(Prompt::Repeated, &[])]);
                context
                    .runtime
                    .note("hint", format!("the model was told that it repeated a call of `{tool}`"));
            }
        }
    }

    fn count_failures(&mut self, result: &ToolResult) -> u32 {
        let known = self.failures.iter().position(|(tool, _)| *tool == result.name);
        let before = known.map_or(0, |index| self.failures.swap_remove(index).1);
        if !result.is_error {
            return 0;
        }
        self.failures.push((result.name.clone(), before + 1));
        before + 1
    }
}

/// Tells when a score has failed to beat its best twice in a row.
#[derive(Default)]
pub(super) struct Plateau {
    best: Option<f64>,
    misses: u32,
}

impl Plateau {
    pub fn rises(&mut self, score: f64) -> bool {
        let rises = self.best.is_none_or(|best| score > best);
        (self.best, self.misses) = if rises { (Some(score), 0) } else { (self.best, self.misses + 1) };
        rises
    }

    pub fn is_flat(&self) -> bool {
        self.misses >= 2
    }
}
