//! What is wrong with a file, and where.

use serde::Deserialize;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Where a value starts. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename = "$Span")]
pub struct Span {
    /// Its place among the files read for this suite.
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub span: Option<Span>,
    pub message: String,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { span: None, message: message.into() }
    }

    /// Names the part of a dataset that it is about.
    pub fn within(self, part: impl std::fmt::Display) -> Self {
        Self { message: format!("{part}: {}", self.message), ..self }
    }

    /// Keeps the more exact place, if it has one already.
    pub fn or_at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }
}

impl Span {
    pub fn problem(self, message: impl Into<String>) -> Problem {
        Problem::new(message).or_at(self)
    }
}

/// The end of a sentence about an unknown `word`: the nearest known one, or all of them if none is near.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |name: &str| {
        let holds = name.len() > 3 && word.contains(name);
        strsim::normalized_damerau_levenshtein(&word, name).max(if holds || name.starts_with(&word) {
            0.6
        } else {
            0.0
        })
    };
    match known.iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness >= 0.6 => format!("; did you mean `{name}`?"),
        Some(_) => format!("; expected one of: {}", known.join(", ")),
        None => String::new(),
    }
}
