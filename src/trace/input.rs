//! A request's history as the assembler reads it. Whoever has the request says how to decode it.

use crate::chat::{History, Json, Message, Protocol, Role};

pub struct Input<'a> {
    pub history: &'a History,
    pub protocol: Protocol,
    pub decode: fn(Protocol, &[&Json]) -> Vec<Message>,
    /// The id of the reply that it follows, when the provider holds the earlier history.
    pub previous_reply: Option<String>,
    pub place: Place,
}

/// How a call stands to the user's turns, where its source says so.
#[derive(Clone, Default, PartialEq)]
pub enum Place {
    /// Its history has to tell.
    #[default]
    Unknown,
    Opens(String),
    Continues,
    SubAgent,
}

/// The end of a history.
pub struct Tail<'a> {
    /// All that comes before `said`.
    pub before: &'a History,
    /// The model's last message.
    pub said: Option<Message>,
    /// What the program added after it, oldest first.
    pub after: Vec<Message>,
}

impl<'a> Input<'a> {
    pub fn message(&self, item: &Json) -> Message {
        (self.decode)(self.protocol, &[item]).pop().unwrap_or_default()
    }

    /// The user's latest words, with the length of the history up to them.
    pub fn latest_question(&self) -> Option<(usize, String)> {
        let mut starts = std::iter::successors(Some(self.history), |start| Some(start.split_last()?.1));
        starts.find_map(|start| Some((start.len(), user_words(&self.message(start.split_last()?.0))?)))
    }

    /// Decodes no more of the history than its tail.
    pub fn tail(&self) -> Tail<'a> {
        let splits_replies = self.protocol.splits_replies();
        let mut tail = Tail { before: self.history, said: None, after: Vec::new() };
        while let Some((item, earlier)) = tail.before.split_last() {
            let mut message = self.message(item);
            match (message.role, &mut tail.said) {
                (Role::Assistant, None) => tail.said = Some(message),
                (_, None) => tail.after.push(message),
                (Role::Assistant, Some(later)) if splits_replies => {
                    message.parts.append(&mut later.parts);
                    *later = message;
                }
                (_, Some(_)) => break,
            }
            tail.before = earlier;
        }
        tail.after.reverse();
        tail
    }
}

/// The words of a message from the user. Results, and a picture alone, are none.
pub fn user_words(message: &Message) -> Option<String> {
    let is_users = message.role == Role::User && message.tool_results().next().is_none();
    is_users.then(|| message.text()).filter(|text| !text.trim().is_empty())
}
