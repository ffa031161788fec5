//! What a tool loop remembers, and the policies by which it forgets.

use super::loop_context::{LoopContext, as_sent_on};
use super::prompts::or_none;
use super::{Prompt, transcript};
use crate::chat::{Message, Part, Request, Stop};
use crate::runtime::{Answered, Halt};
use crate::trace::Purpose;
use crate::wire::Dialog;

pub(super) struct Memory {
    /// The system prompt, the tools and the case's history, which are never forgotten.
    opening: Dialog,
    dialog: Dialog,
    entries: Vec<MemoryItem>,
    /// Stands for the rounds that were dropped.
    summary: Option<Message>,
}

enum MemoryItem {
    /// The user's message.
    Input(Message),
    /// Each of these two opens a round: a reply as it came, or the part of one that a text loop kept.
    Reply(Answered),
    Words(Message),
    /// Answers the item before it, and is kept or dropped with it.
    Feedback(Message),
}

impl MemoryItem {
    fn message(&self) -> &Message {
        match self {
            Self::Reply(round) => &round.reply().message,
            Self::Input(message) | Self::Words(message) | Self::Feedback(message) => message,
        }
    }

    fn opens_round(&self) -> bool {
        matches!(self, Self::Reply(_) | Self::Words(_))
    }

    fn is_input(&self) -> bool {
        matches!(self, Self::Input(_))
    }
}

impl Memory {
    pub fn new(opening: Dialog) -> Self {
        Self { dialog: opening.clone(), opening, entries: Vec::with_capacity(8), summary: None }
    }

    pub fn request(&self) -> &Request {
        self.dialog.request()
    }

    pub fn keep_input(&mut self, input: &Message) {
        self.push(MemoryItem::Input(input.clone()));
    }

    pub fn keep_reply(&mut self, round: &Answered) {
        self.push(MemoryItem::Reply(round.clone()));
    }

    /// Providers reject an empty message.
    pub fn keep_words(&mut self, words: &str) {
        self.push(MemoryItem::Words(Message::assistant(or_none(words))));
    }

    pub fn keep_feedback(&mut self, message: Message) {
        self.push(MemoryItem::Feedback(message));
    }

    fn push(&mut self, entry: MemoryItem) {
        self.dialog.push(entry.message());
        self.entries.push(entry);
    }

    pub fn transcript(&self, context: &LoopContext<'_>) -> String {
        let own = self.summary.iter().chain(self.entries.iter().map(MemoryItem::message));
        transcript::of(context.history.iter().chain(own))
    }

    /// The rounds that got a result, and those results.
    pub fn findings(&self) -> String {
        let answered = self.entries.windows(2).filter(|pair| matches!(pair[1], MemoryItem::Feedback(_)));
        transcript::of(self.summary.iter().chain(answered.flatten().map(MemoryItem::message)))
    }

    /// Drops or summarises the rounds that the policy does not keep. The user's message that the oldest
    /// kept round answers stays.
    pub async fn compact(&mut self, context: &LoopContext<'_>) -> Result<(), Halt> {
        let policy = &context.spec.context;
        let mut starts = (0..self.entries.len()).rev().filter(|at| self.entries[*at].opens_round());
        let oldest_kept = policy.keep_rounds.and_then(|rounds| starts.nth(rounds.saturating_sub(1)));
        let (Some(cut), Some(_)) = (oldest_kept, starts.next()) else { return Ok(()) };
        let older = &self.entries[..cut];
        let input = older.iter().rposition(MemoryItem::is_input);
        if let Some(summary) = &policy.summary {
            let dropped = older.iter().enumerate().filter(|(at, _)| Some(*at) != input);
            if dropped.map(|(_, entry)| estimated_tokens(entry.message())).sum::<usize>() <= summary.above {
                return Ok(());
            }
            let past = transcript::of(self.summary.iter().chain(older.iter().map(MemoryItem::message)));
            let question = context.prompt(Prompt::Summary, &[("transcript", &past)]);
            let round = context.consult(Purpose::Summary, &summary.writer, None, &question).await?;
            let written = as_sent_on(&round);
            if written.is_empty() || round.reply().stop == Stop::Refused {
                context.runtime.note("summary", "no summary came back, so its rounds were kept".into());
                return Ok(());
            }
            self.summary = Some(Message::user(context.prompt(Prompt::Recap, &[("summary", &written)])));
        }
        let input = self.entries.drain(..cut).rfind(MemoryItem::is_input);
        self.dialog = self.opening.clone();
        // One message, since some chat templates refuse two in a row from the user.
        let lead: Vec<String> =
            input.iter().map(MemoryItem::message).chain(&self.summary).map(Message::text).collect();
        if !lead.is_empty() {
            self.dialog
                .push(&Message::user_showing(input.iter().map(MemoryItem::message), lead.join("\n\n")));
        }
        self.entries.iter().for_each(|entry| self.dialog.push(entry.message()));
        self.entries.splice(..0, input);
        Ok(())
    }
}

/// Four ASCII characters to a token, and one for any other. It needs no tokenizer, so it replays anywhere.
fn estimated_tokens(message: &Message) -> usize {
    let texts = message.parts.iter().map(|part| match part {
        Part::Text(text) => text.as_str(),
        Part::ToolCall(call) => &call.arguments,
        Part::ToolResult(result) => &result.content,
        _ => "",
    });
    texts.flat_map(str::chars).map(|letter| if letter.is_ascii() { 1 } else { 4 }).sum::<usize>() / 4
}
