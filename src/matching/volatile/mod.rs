//! What a suite has declared free to differ between runs, and what it could declare.

mod order;
mod results;
mod shapes;
mod suggestion;
mod suggestions;

use std::borrow::Cow;
use std::fmt;

use regex::Regex;

pub(super) use results::Results;
pub use suggestion::{Suggestion, VolatileHint};
pub use suggestions::Suggestions;

use super::placeholder::splice;

/// Takes the place of text that does not count.
pub(super) const IGNORED: &str = "\u{fffc}";

#[derive(Clone, Debug, thiserror::Error)]
#[error("the volatile pattern '{0}' swallows a whole message, so any answer would match; narrow it")]
pub struct Swallowed(String);

/// One entry of a suite's `volatile`.
#[derive(Clone, Debug)]
pub enum Ignored {
    Text(Regex),
    /// All that this tool returns.
    ResultOf(String),
    /// The order of the items in the text that the pattern matches, or that its first group does.
    OrderIn(Regex),
    /// The order of the JSON arrays under this key.
    OrderOf(String),
}

/// All that is ignored when requests are compared.
#[derive(Clone, Debug, Default)]
pub struct Volatile(pub Vec<Ignored>);

impl Volatile {
    pub fn patterns(&self) -> impl Iterator<Item = &Regex> {
        self.0.iter().filter_map(|entry| match entry {
            Ignored::Text(pattern) => Some(pattern),
            _ => None,
        })
    }

    /// The tools whose results are ignored.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|entry| match entry {
            Ignored::ResultOf(tool) => Some(tool.as_str()),
            _ => None,
        })
    }

    pub(super) fn ignores_order_of(&self, key: &str) -> bool {
        self.0.iter().any(|entry| matches!(entry, Ignored::OrderOf(name) if name == key))
    }

    /// `text` with each volatile part replaced by one mark, and each unordered list sorted.
    pub(super) fn blank<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for pattern in self.patterns() {
            if let Cow::Owned(blanked) = pattern.replace_all(&text, IGNORED) {
                text = blanked.into();
            }
        }
        for entry in &self.0 {
            if let Ignored::OrderIn(pattern) = entry
                && let Cow::Owned(sorted) = order::sorted(pattern, &text)
            {
                text = sorted.into();
            }
        }
        text
    }

    /// Refuses patterns that leave nothing of a message. One that is only a time or an id, as a clock
    /// tool's result is, has nothing else to leave. Nor has one whose other words the patterns spell out.
    pub(super) fn check(&self, message: &str) -> Result<(), Swallowed> {
        let is_gone = |text: &str| {
            let left = self.blank(text);
            left.contains(IGNORED) && left.replace(IGNORED, "").trim().is_empty()
        };
        let Some(pattern) =
            self.patterns().find(|pattern| pattern.is_match(message)).filter(|_| is_gone(message))
        else {
            return Ok(());
        };
        let found = shapes::find_sure(message);
        let has_words =
            found.is_empty() || shapes::without(message, &found, "").contains(char::is_alphanumeric);
        let edited = splice(message, found.iter().map(|found| (found.range.start..found.range.start, "x")));
        if has_words && is_gone(&edited) { Err(Swallowed(pattern.to_string())) } else { Ok(()) }
    }
}

/// As a suite writes it.
impl fmt::Display for Ignored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        match self {
            Self::Text(pattern) => f.write_str(&quoted(pattern.as_str())),
            Self::ResultOf(tool) => write!(f, "{{ result_of: {} }}", quoted(tool)),
            Self::OrderIn(pattern) => write!(f, "{{ order_in: {} }}", quoted(pattern.as_str())),
            Self::OrderOf(key) => write!(f, "{{ order_of: {} }}", quoted(key)),
        }
    }
}
