//! One round beside what came before it.

use std::io;

use crate::chat::SentHistories;
use crate::trace::{Call, ModelCall, Trace};
use crate::wire::{self, Prompt};

pub(super) struct RoundInContext<'a> {
    pub round: &'a ModelCall,
    pub total: usize,
    pub prompt: Prompt,
    pub previous: Option<&'a ModelCall>,
    /// How many of the messages an earlier round had sent.
    pub resent: usize,
    pub calls: Vec<Call<'a>>,
}

impl<'a> RoundInContext<'a> {
    pub fn of(trace: &'a Trace, number: usize) -> io::Result<Self> {
        let rounds: Vec<&ModelCall> = trace.rounds().map(|round| &**round).collect();
        let round =
            trace.round(number).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        let earlier = &rounds[..number - 1];
        let mut sent = SentHistories::default();
        earlier.iter().for_each(|earlier| _ = sent.add(&earlier.request.history));
        let known = sent.add(&round.request.history).resent;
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
