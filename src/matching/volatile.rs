//! Text that a suite has declared free to differ between runs.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Patterns for what usually differs, most specific first.
const LIKELY: &[&str] = &[
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?",
    r"\d{4}-\d\d-\d\d",
    r"\d{4}/\d\d?/\d\d?",
    r"\d{4}年\d\d?月\d\d?日",
    r"\d\d?:\d\d:\d\d(?:\.\d+)?",
    r"\b1[6-9]\d{8}(?:\d{3}|\.\d+)?\b",
];

static LIKELY_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    LIKELY.iter().map(|pattern| Regex::new(pattern).expect("the patterns are valid")).collect()
});

const IGNORED: &str = "\u{fffc}";

#[derive(Clone, Debug, thiserror::Error)]
#[error("the volatile pattern '{0}' swallows a whole message, so any answer would match; narrow it")]
pub struct Swallowed(String);

#[derive(Default)]
pub(super) struct Volatile(pub Vec<Regex>);

impl Volatile {
    /// `text` with each volatile part replaced by one mark.
    pub fn blank<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, pattern| match pattern.replace_all(&text, IGNORED) {
            Cow::Owned(blanked) => blanked.into(),
            Cow::Borrowed(_) => text,
        })
    }

    /// Refuses patterns that leave nothing of a message. One that is only a time or an id, as a
    /// clock tool's result is, has nothing else to leave.
    pub fn check(&self, message: &str) -> Result<(), Swallowed> {
        let is_gone = |text: &str| text.contains(IGNORED) && text.replace(IGNORED, "").trim().is_empty();
        if !is_gone(&self.blank(message))
            || LIKELY_PATTERNS
                .iter()
                .any(|likely| is_gone(&likely.replace(message, IGNORED).replace('"', "")))
        {
            return Ok(());
        }
        let pattern = self.0.iter().find(|pattern| pattern.is_match(message));
        Err(Swallowed(pattern.map(Regex::to_string).unwrap_or_default()))
    }
}

/// A pattern under which the two texts would be the same, if they differ only by a time or an id.
pub(super) fn suggest(before: &str, after: &str) -> Option<&'static str> {
    let covers =
        |pattern: &Regex| pattern.replace_all(before, IGNORED) == pattern.replace_all(after, IGNORED);
    LIKELY_PATTERNS.iter().position(covers).filter(|_| before != after).map(|index| LIKELY[index])
}
