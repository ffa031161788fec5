//! Plays on past a call that differs from its recording only by such things as times and ids.
//!
//! The trial is stale all the same. Playing on shows every such difference in one run, and whether
//! declaring them `volatile` would be enough.

use std::sync::Arc;

use super::Tape;
use super::branch::Branch;
use crate::chat::Prices;
use crate::matching::{Difference, Suggestions, VolatileHint};
use crate::runtime::{Call, Halt, Stale};
use crate::trace::Step;

/// How many recorded calls one call is compared with, which keeps a long trace linear.
const CANDIDATES: usize = 32;

pub(super) struct NearMiss {
    first: Stale,
    suggestions: Suggestions,
}

impl Tape {
    /// Takes the recorded step that would answer the call that [`Self::find`] has just missed, if more
    /// were declared `volatile`.
    pub fn find_near(&mut self, call: &Call, prices: &Prices) -> Result<Option<Step>, Halt> {
        let candidates = self.candidates(call);
        if candidates.is_empty() {
            return Ok(None);
        }
        let mut near = match self.near_miss.take() {
            Some(near) => near,
            None => match self.explain(call, prices) {
                Halt::Stale(first) => NearMiss { first, suggestions: Suggestions::new(self.keys()) },
                _ => return Ok(None),
            },
        };
        let matcher = &mut self.playback.matcher;
        let is_covered = candidates.iter().any(|recorded| match (call, recorded) {
            (Call::Model(ask), Step::Model(recorded)) => {
                let asked = matcher.masks.request(&ask.request);
                near.suggestions.cover_request(&mut matcher.keys, &recorded.request, &asked)
            }
            (Call::Tool(asked), Step::Tool(recorded)) => {
                let asked = matcher.masks.text(&asked.call.arguments);
                near.suggestions.cover_arguments(&mut matcher.keys, &recorded.call.arguments, &asked)
            }
            _ => false,
        });
        self.near_miss = Some(near).filter(|near| !near.suggestions.is_empty());
        if !is_covered {
            return Ok(None);
        }
        self.playback.take_back();
        self.find(call)
    }

    /// Another key's recording differs because the case was edited, so only this key's are tried.
    fn candidates(&self, call: &Call) -> Vec<Step> {
        let own = self.playback.branches().iter().filter(|branch| !branch.is_borrowed);
        match call {
            Call::Model(ask) => {
                let rounds = own.flat_map(Branch::open_rounds);
                let alike = rounds.filter(|round| round.request.history.len() == ask.request.history.len());
                alike.take(CANDIDATES).cloned().map(Step::Model).collect()
            }
            Call::Tool(asked) => {
                let alike = own.flat_map(Branch::open_tools).filter(|run| {
                    run.round == asked.round && run.call.name == asked.call.name && run.has_same_tool(asked)
                });
                alike.take(CANDIDATES).cloned().map(Step::Tool).collect()
            }
            Call::Approval(_) | Call::ToolList { .. } => Vec::new(),
        }
    }

    /// Why the trial is stale, if it was played on. `halt` is what stopped it later, if anything did.
    pub fn near_miss(&mut self, halt: Option<&Halt>) -> Option<Halt> {
        let NearMiss { first, suggestions } = self.near_miss.as_ref()?;
        let played = self.steps.iter().filter_map(Step::model_call).map(|call| &call.request);
        let suggestions = suggestions.complete(&mut self.playback.matcher.keys, played);
        let (stale, is_enough) = match halt {
            Some(Halt::Fatal(_)) => return None,
            Some(Halt::Stale(later)) => (later, false),
            Some(Halt::Missing(_) | Halt::Error(_)) => (first, false),
            Some(Halt::Brake(_)) | None => (first, true),
        };
        let volatile_hint = Some(VolatileHint { suggestions, is_enough });
        let difference = Arc::new(Difference { volatile_hint, ..Difference::clone(&stale.difference) });
        Some(Halt::Stale(Stale { difference, ..stale.clone() }))
    }
}
