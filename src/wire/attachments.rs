//! Finds the images and PDFs that came with the user's turns. A turn's own step holds only its words.

use super::decode_request;
use crate::chat::{Message, Role};
use crate::trace::{ModelCall, Step};

/// The user's message of each turn among `steps`, with what the turn's requests show beside its words.
pub(crate) fn turn_messages(steps: &[Step]) -> Vec<Message> {
    let message = |turn: &[Step]| {
        let Step::Turn(words) = &turn[0] else { return None };
        let sent_in = |round: &ModelCall| {
            let mut messages = decode_request(&round.request).messages.into_iter();
            messages.rfind(|message| message.role == Role::User && message.text() == *words)
        };
        let mut rounds = turn.iter().filter_map(Step::round).take(ROUNDS_READ);
        let sent = rounds.find_map(|round| sent_in(round).filter(Message::has_attachments));
        Some(sent.map_or_else(|| Message::user(words), |sent| Message::new(Role::User, sent.parts)))
    };
    steps.chunk_by(|_, next| !matches!(next, Step::Turn(_))).filter_map(message).collect()
}

/// A guard or a router may be asked before the agent, and be shown the words alone.
const ROUNDS_READ: usize = 4;
