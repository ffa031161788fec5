//! Looks for text in what a trace's user, model and tools said.

use std::collections::HashMap;
use std::num::NonZero;

use regex::{Regex, RegexBuilder, bytes};

use super::{Locator, Query, Store, StoreError};
use crate::chat::{Digest, Message, Part, Role, SentHistories, ToolCall};
use crate::trace::{Step, Trace};
use crate::wire;

/// How MessagePack writes the key before the digest of a piece that the file keeps once.
const SHARED_KEY: &[u8] = b"\xa6shared";
/// The stored bytes are searched for this many characters of the text.
const LONGEST_SKETCH: usize = 64;
/// Fewer traces than this are not worth another thread.
const LEAST_PER_THREAD: usize = 256;

/// Literal text, in any letter case. The second pattern finds it in stored bytes, where JSON may have
/// escaped it any number of times.
pub struct TextSearch(Regex, bytes::Regex);

/// A pattern for every way in which JSON writers spell a character.
fn spellings(letter: char) -> String {
    let itself = regex::escape(letter.encode_utf8(&mut [0; 4]));
    let has_case = letter.is_lowercase() || letter.is_uppercase();
    let unit = |unit: &u16| if has_case { r"\\+u[0-9a-f]{4}".into() } else { format!(r"\\+u{unit:04x}") };
    let escaped: String = letter.encode_utf16(&mut [0; 2]).iter().map(unit).collect();
    match letter {
        _ if letter.is_ascii_alphanumeric() || letter == ' ' => itself,
        '"' | '/' | '\\' => format!(r"(?:\\*{itself}|{escaped})"),
        _ if letter.is_ascii_control() => format!(r"(?:{itself}|\\+[bfnrt]|{escaped})"),
        _ => format!("(?:{itself}|{escaped})"),
    }
}

impl Store {
    /// Keeps the candidates whose traces hold the text. They are in the order of their places, and
    /// `place` gives each one's with its id.
    pub(super) fn keep_matches<T: Sync>(
        &self,
        search: &TextSearch,
        candidates: &mut Vec<T>,
        place: impl Fn(&T) -> (Locator, &String) + Sync,
    ) -> Result<(), StoreError> {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        let search_all = |part: &[T]| {
            let mut shared = HashMap::new();
            let is_match = |(at, id): (Locator, &String)| {
                // Damage counts as a hit here, so that loading reports it.
                let may_hold = self.with_bytes(at, |bytes| self.may_hold(search, at, bytes, &mut shared));
                if may_hold.is_ok_and(|may_hold| !may_hold) {
                    return Ok(false);
                }
                let trace = self.load_if_intact(at)?;
                if trace.is_none() {
                    let lost = self.find(&Query { id_prefix: Some(id.clone()), ..Query::default() })?;
                    lost.iter().for_each(|found| self.warn_of_loss(found));
                }
                Ok(trace.is_some_and(|trace| search.is_in(&trace)))
            };
            part.iter().map(&place).map(is_match).collect::<Result<Vec<bool>, StoreError>>()
        };
        let found = std::thread::scope(|scope| {
            let parts = candidates.chunks(candidates.len().div_ceil(threads).max(LEAST_PER_THREAD));
            let running: Vec<_> = parts.map(|part| scope.spawn(|| search_all(part))).collect();
            running
                .into_iter()
                .map(|part| part.join().expect("searching does not panic"))
                .collect::<Result<Vec<_>, _>>()
        })?;
        let mut found = found.into_iter().flatten();
        candidates.retain(|_| found.next() == Some(true));
        Ok(())
    }

    /// Rules most traces out without decoding them. `shared` remembers which shared pieces hold the text.
    fn may_hold(
        &self,
        search: &TextSearch,
        at: Locator,
        bytes: &[u8],
        shared: &mut HashMap<Digest, bool>,
    ) -> bool {
        let in_piece = |key: usize| {
            let Ok(digest) = rmp_serde::from_slice(&bytes[key + SHARED_KEY.len()..]) else { return true };
            *shared.entry(digest).or_insert_with(|| {
                self.shared(at.part, digest)
                    .map_or(true, |piece| search.1.is_match(piece.as_str().as_bytes()))
            })
        };
        search.1.is_match(bytes) || memchr::memmem::find_iter(bytes, SHARED_KEY).any(in_piece)
    }
}

impl TextSearch {
    pub fn new(text: &str) -> Self {
        let pattern =
            RegexBuilder::new(&regex::escape(text)).case_insensitive(true).size_limit(usize::MAX).build();
        let sketch: String = text.chars().take(LONGEST_SKETCH).map(spellings).collect();
        let stored = bytes::RegexBuilder::new(&sketch).case_insensitive(true).build();
        Self(
            pattern.expect("escaped text is a valid pattern"),
            stored.expect("each spelling is a valid pattern"),
        )
    }

    pub fn is_in_text(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// System prompts and tool definitions are left out: every trace has them.
    pub fn is_in(&self, trace: &Trace) -> bool {
        let mut sent = SentHistories::default();
        let in_step = |step: &Step| match step {
            Step::Turn(text) | Step::Answer(text) => self.0.is_match(text),
            Step::Tool(run) => self.in_call(&run.call) || self.in_json(&run.result),
            Step::Model(round) => {
                let mut items = sent.add(&round.request.history).items;
                // Without an escape, an item's text is there to be seen, so most need no parsing.
                items.retain(|item| item.as_str().contains('\\') || self.0.is_match(item.as_str()));
                let sent = wire::decode_items(round.request.model().protocol, &items);
                let received = round.exchange.received().map(|reply| &reply.message);
                sent.iter().chain(received).any(|message| self.in_message(message))
                    || round.exchange.result.as_ref().is_err_and(|failure| self.0.is_match(&failure.message))
            }
            _ => false,
        };
        trace.steps.iter().any(in_step)
            || trace.outcome.as_ref().is_some_and(|outcome| self.0.is_match(&outcome.output))
    }

    fn in_message(&self, message: &Message) -> bool {
        let in_part = |part: &Part| match part {
            Part::Text(text) | Part::Reasoning(text) | Part::Refusal(text) => self.0.is_match(text),
            Part::ToolCall(call) => self.in_call(call),
            Part::ToolResult(result) => self.in_json(&result.content),
            Part::Image(_) | Part::Pdf { .. } | Part::Other(_) => false,
        };
        message.role != Role::System && message.parts.iter().any(in_part)
    }

    fn in_call(&self, call: &ToolCall) -> bool {
        self.0.is_match(&call.name) || self.in_json(&call.arguments)
    }

    /// Text that may be JSON, in which Chinese is often written as `\u` escapes.
    fn in_json(&self, text: &str) -> bool {
        let spelled_out = || serde_json::from_str::<serde_json::Value>(text).map(|value| value.to_string());
        self.0.is_match(text)
            || text.contains("\\u") && spelled_out().is_ok_and(|text| self.0.is_match(&text))
    }
}
