//! One run of an agent: its steps in order, and how it ended.

mod agents;
mod assembler;
mod attempts;
mod background;
mod calls;
mod ending;
mod endpoints;
mod figures;
mod input;
mod latency;
mod model_call;
mod origin;
mod outcome;
mod pending_calls;
mod repeats;
mod step;
mod turns;
mod view;

use std::sync::Arc;

use crate::chat::Digest;

pub use calls::Call;
pub use ending::Ending;
pub use figures::Tally;
pub use model_call::{ModelCall, Purpose};
pub use origin::Header;
pub use outcome::Outcome;
pub use step::{Step, ToolRun};
internal_use!({
    agents::{AGENT_HEADER, has_several_agents, AgentUse, agent_name_in_header, derived_agent_name, given_agent_name, steps_of_agent},
    assembler::{Assembler, Shown},
    attempts::{Failures, is_lost_sample, take_retried},
    background::{awaiting, replace_receipt},
    calls::{NO_RESULT, NOT_APPROVED, calls_in},
    figures::{BeyondTokens, Figures, ModelUse, NO_STREAM_USAGE, Summary, add_known},
    input::{Input, Place, user_words},
    origin::{Gap, Key, Parent, Sample, Source, new_trace_id, now_ms},
    pending_calls::{Fit, PendingCalls, Wanted, pairs_in},
    repeats::{Cycle, call_identity, closing_cycle},
    step::{AgentName, Approval, FileChange, FileKind, KeptVerdict, Masked, Note, StepId, ToolList, ToolOrigin},
    turns::{Turns, insert_steps},
    view::{RoundView, SummaryView, TraceView},
});

/// One run of an agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub header: Header,
    pub steps: Vec<Step>,
    /// `None` while it runs, and for good if its process died.
    pub outcome: Option<Outcome>,
}

/// A round was asked for that the trace does not have.
#[derive(Clone, Debug, thiserror::Error)]
#[error("trace {id} has no round {number}: it has {held} round{}, counted from 1", if *held == 1 { "" } else { "s" })]
pub struct NoSuchRound {
    id: String,
    number: usize,
    held: usize,
}

impl Trace {
    /// The marker of a trace that damage took.
    pub fn lost(header: Header, ending: Option<Ending>) -> Self {
        Self {
            header: Header { is_lost: true, ..header },
            steps: Vec::new(),
            outcome: ending.map(Outcome::from),
        }
    }

    pub fn id(&self) -> &str {
        &self.header.id
    }

    /// Every call to a provider, whatever its purpose.
    pub fn exchanges(&self) -> impl Iterator<Item = &Arc<ModelCall>> {
        self.steps.iter().filter_map(Step::model_call)
    }

    /// A note for each thing that a model was not given as it was asked.
    pub fn adaptations(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for call in self.exchanges() {
            for loss in call.exchange.losses() {
                let note =
                    Note { kind: "adapted".into(), text: format!("for {}, {loss}", call.request.model()) };
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
        notes
    }

    /// Whether any calls to a provider were under way together.
    pub fn has_overlap(&self) -> bool {
        let spans = || self.exchanges().filter_map(|call| call.at_ms.zip(call.end_ms));
        spans().zip(spans().skip(1)).any(|((_, end), (next_start, _))| next_start < end)
    }

    /// The agent's own model calls: round 1 first.
    pub fn rounds(&self) -> impl Iterator<Item = &Arc<ModelCall>> {
        self.exchanges().filter(|round| round.purpose.is_round())
    }

    /// After each answered round, stands for the answers bought so far. It stays the same when they are
    /// copied under another key or id, or played in another order.
    pub(crate) fn purchases(&self) -> impl Iterator<Item = Digest> {
        self.rounds().filter(|round| round.replays()).scan(0_u128, |sum, round| {
            let latency = Digest(round.exchange.latency_ms.unwrap_or_default().into());
            *sum = sum.wrapping_add(Digest(round.id.into()).then(latency).0);
            Some(Digest(*sum))
        })
    }

    /// Round `number`, from 1.
    pub fn round(&self, number: usize) -> Result<&Arc<ModelCall>, NoSuchRound> {
        let round = self.rounds().nth(number.wrapping_sub(1));
        round.ok_or_else(|| NoSuchRound { id: self.id().to_owned(), number, held: self.rounds().count() })
    }

    /// The steps before round `number`; all of them if there is no such round.
    pub fn steps_before(&self, number: usize) -> &[Step] {
        let is_round =
            |(_, step): &(usize, &Step)| step.model_call().is_some_and(|round| round.purpose.is_round());
        let found = self.steps.iter().enumerate().filter(is_round).nth(number.wrapping_sub(1));
        &self.steps[..found.map_or(self.steps.len(), |(index, _)| index)]
    }

    /// The tool calls that the agent asked for, each with its result where there is one.
    pub fn calls(&self) -> Vec<Call<'_>> {
        calls_in(&self.steps)
    }
}
