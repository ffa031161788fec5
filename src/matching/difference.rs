//! What changed between a recording and the present.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Excerpt, VolatileHint};

/// The part of a request or tool call that changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    SystemPrompt,
    /// Anything else, in words: "the parameter `temperature`".
    Other(String),
}

/// One changed line, shortened around its changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Line {
    /// From 1.
    pub number: usize,
    pub added: bool,
    /// Runs of text; `true` marks the words that changed.
    pub spans: Vec<(bool, String)>,
}

/// Equal values are the same cause.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Difference {
    pub subject: Subject,
    pub lines: Vec<Line>,
    /// What the trial could declare `volatile`, when its calls differ by such things as times and ids.
    pub volatile_hint: Option<VolatileHint>,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SystemPrompt => "the system prompt",
            Self::Other(words) => words,
        })
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>4} │ {} ", self.number, if self.added { '+' } else { '-' })?;
        self.spans.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}

/// An excerpt, or with `{:#}` all of it.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changed", self.subject)?;
        let Excerpt { lines, rest } = match f.alternate() {
            true => Excerpt { lines: self.lines.clone(), rest: None },
            false => Excerpt::of(&self.lines),
        };
        lines.iter().try_for_each(|line| write!(f, "\n{line}"))?;
        rest.map_or(Ok(()), |rest| write!(f, "\n({rest})"))
    }
}
