//! One round beside what came before it.

use std::collections::HashSet;
use std::io;

use crate::trace::{Call, Round, Trace};
use crate::wire::{self, Prompt};

pub(super) struct Context<'a> {
    pub round: &'a Round,
    pub total: usize,
    pub prompt: Prompt,
    pub previous: Option<&'a Round>,
    /// How many of the messages an earlier round had sent.
    pub resent: usize,
    pub calls: Vec<Call<'a>>,
}

impl<'a> Context<'a> {
    pub fn of(trace: &'a Trace, number: usize) -> io::Result<Self> {
        let rounds: Vec<&Round> = trace.rounds().map(|round| &**round).collect();
        let round =
            trace.round(number).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        let earlier = &rounds[..number - 1];
        let mut sent = HashSet::new();
        for earlier in earlier {
            earlier.request.history.since(|start| !sent.insert(start.digest()));
        }
        let known = round.request.history.since(|start| sent.contains(&start.digest())).0;
        let prompt = wire::decode_request(&round.request);
        let resent = wire::decode_request(&round.request.with_history(known.clone())).messages.len();
        Ok(Self {
            round,
            total: rounds.len(),
            resent: resent.min(prompt.messages.len()),
            prompt,
            previous: earlier.last().copied(),
            calls: trace.calls_by_round().swap_remove(number),
        })
    }
}
