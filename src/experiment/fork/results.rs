//! Answers a fork's tool calls from its parent.

use std::collections::{HashMap, VecDeque};

use crate::chat::{Digest, ToolCall};
use crate::trace::{ToolOrigin, ToolRun, Trace, call_identity};

pub(super) struct RecordedResults<'a>(HashMap<Digest, Occurrences<'a>>);

#[derive(Default)]
struct Occurrences<'a> {
    latest: Option<&'a ToolRun>,
    /// From the forked round on, in order.
    ahead: VecDeque<&'a ToolRun>,
}

impl<'a> RecordedResults<'a> {
    pub fn of(parent: &'a Trace, forked_round: usize) -> Self {
        let mut by_call: HashMap<Digest, Occurrences<'a>> = HashMap::new();
        for call in parent.calls() {
            let Some(run) = call.run.filter(|run| run.origin != ToolOrigin::Failed) else { continue };
            let occurrences = by_call.entry(call_identity(call.call)).or_default();
            match call.round < forked_round {
                true => occurrences.latest = Some(run),
                false => occurrences.ahead.push_back(run),
            }
        }
        Self(by_call)
    }

    /// The next result of a call with this name and these arguments, or else its latest one again.
    pub fn take(&mut self, call: &ToolCall) -> Option<&'a ToolRun> {
        let occurrences = self.0.get_mut(&call_identity(call))?;
        occurrences.latest = occurrences.ahead.pop_front().or(occurrences.latest);
        occurrences.latest
    }
}
