//! Reads the end of a request's history without decoding the rest.

use crate::chat::{History, Json, Message, Protocol, Request, Role};
use crate::wire;

pub(super) struct Tail<'a> {
    /// All that comes before `said`.
    pub before: &'a History,
    /// The model's last turn.
    pub said: Option<Message>,
    /// What the program added after it, oldest first.
    pub after: Vec<Message>,
}

pub(super) fn decode(protocol: Protocol, item: &Json) -> Message {
    wire::decode_items(protocol, &[item]).pop().unwrap_or_default()
}

impl<'a> Tail<'a> {
    pub fn of(request: &'a Request) -> Self {
        let mut tail = Self { before: &request.history, said: None, after: Vec::new() };
        while let Some((item, earlier)) = tail.before.split_last() {
            let mut message = decode(request.model().protocol, item);
            match (message.role, tail.said.take()) {
                (Role::Assistant, later) => {
                    message.parts.extend(later.into_iter().flat_map(|later| later.parts));
                    tail.said = Some(message);
                }
                (_, None) => tail.after.push(message),
                (_, said) => {
                    tail.said = said;
                    break;
                }
            }
            tail.before = earlier;
        }
        tail.after.reverse();
        tail
    }
}
