//! One round beside what came before it.

use std::io;

use super::news::{Fate, Novelty, Requests, decoded};
use crate::chat::Message;
use crate::matching::meaning;
use crate::trace::{Call, ModelCall, Trace};
use crate::wire::{self, Prompt};

pub(super) struct RoundInContext<'a> {
    pub round: &'a ModelCall,
    pub total: usize,
    pub prompt: Prompt,
    /// How many of the messages come before those that the round adds at the end.
    pub resent: usize,
    /// How many come before the first that is new, changed or moved.
    pub untouched: usize,
    /// The round that it goes on from, with its number.
    pub follows: Option<(usize, &'a ModelCall)>,
    /// What became of that round's messages. The system prompt is a setting, and not among them.
    pub edits: Vec<(Novelty, Message)>,
    pub calls: Vec<Call<'a>>,
}

impl<'a> RoundInContext<'a> {
    pub fn of(trace: &'a Trace, number: usize) -> io::Result<Self> {
        let round =
            trace.round(number).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        let rounds: Vec<&ModelCall> = trace.rounds().map(|round| &**round).collect();
        let (earlier, request, mut requests) = (&rounds[..number - 1], &round.request, Requests::default());
        earlier.iter().for_each(|earlier| _ = requests.add(earlier));
        let mut news = requests.add(round);

        let sent = news.items.iter().filter(|item| item.fate != Fate::Gone);
        let preamble = meaning::preamble(request).len();
        let first = sent.clone().map(|item| item.at).find(|at| *at >= preamble);
        let mut added = request.history.len();
        for item in sent.rev() {
            added -= usize::from(item.at + 1 == added && matches!(item.fate, Fate::New | Fate::Echo));
        }
        news.items.retain(|item| item.fate == Fate::Gone || item.at < added);

        let sides = [request, news.follows.map_or(request, |index| &earlier[index].request)]
            .map(|side| (side.model().protocol, side.history.items(), meaning::preamble(side).len()));
        let edits = news.items.into_iter().filter_map(|item| {
            let (protocol, items, preamble) = &sides[usize::from(item.fate == Fate::Gone)];
            let message = (item.at >= *preamble).then(|| decoded(*protocol, items[item.at]))?;
            Some((item, message))
        });
        let prompt = wire::decode_request(request);
        let messages_before = |item: usize| {
            let start = request.with_history(request.history.prefix(item).clone());
            wire::decode_request(&start).messages.len().min(prompt.messages.len())
        };
        Ok(Self {
            round,
            total: rounds.len(),
            resent: messages_before(added),
            untouched: messages_before(first.unwrap_or(added)),
            follows: news.follows.map(|index| (index + 1, earlier[index])),
            edits: edits.collect(),
            prompt,
            calls: trace.calls_by_round().swap_remove(number),
        })
    }
}
