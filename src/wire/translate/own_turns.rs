//! Finds a model's own replies in a history that a program wrote back without their reasoning.

use std::collections::HashMap;

use crate::chat::{Digest, Message, Model, Native, Protocol};
use crate::trace::{ModelCall, call_identity};
use crate::wire::decode_items;
use crate::wire::rules::vendor;

/// The replies of `model` among `calls`, as it gave them.
pub fn own_turns<'a>(calls: impl Iterator<Item = &'a ModelCall>, model: &Model) -> Vec<Native> {
    let is_its = |call: &&ModelCall| {
        let asked = call.request.model();
        asked.name == model.name && vendor(&asked.provider) == vendor(&model.provider)
    };
    calls.filter(is_its).filter_map(|call| call.reply()?.message.native.clone()).collect()
}

pub(super) struct OwnTurns(HashMap<Digest, Vec<Message>>);

/// What every protocol and SDK keeps of a turn.
fn gist(message: &Message) -> Digest {
    let words: String = message.text().split_whitespace().collect();
    message.tool_calls().map(call_identity).fold(Digest::of(words), Digest::then)
}

impl OwnTurns {
    pub fn new(turns: &[Native], protocol: Protocol) -> Self {
        let mut by_gist = HashMap::<_, Vec<_>>::new();
        for turn in turns.iter().filter(|turn| turn.protocol == protocol) {
            if let Ok([message]) = <[_; 1]>::try_from(decode_items(protocol, &Vec::from_iter(&turn.items))) {
                by_gist.entry(gist(&message)).or_default().push(message);
            }
        }
        Self(by_gist)
    }

    /// Of several turns that say the same, it is the one with the same ids, or else the earliest.
    pub fn take(&mut self, written_back: &Message) -> Option<Message> {
        let alike = self.0.get_mut(&gist(written_back)).filter(|alike| !alike.is_empty())?;
        let has_ids =
            |own: &Message| own.tool_calls().zip(written_back.tool_calls()).all(|(own, it)| own.id == it.id);
        Some(alike.remove(alike.iter().position(has_ids).unwrap_or(0)))
    }
}
