//! A regular expression that need not be built until it is used.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use super::composed;

/// A built expression takes tens of kilobytes, too much to keep for each of 100,000 cases.
#[derive(Debug)]
pub struct Pattern {
    source: Box<str>,
    kept: OnceLock<Regex>,
}

impl Pattern {
    /// Checks the syntax. The error is a sentence for the user.
    pub fn new(source: &str) -> Result<Self, String> {
        let source = &*composed::text(source);
        let syntax = regex_syntax::parse(source).map_err(|error| regex_problem(&error))?;
        let properties = syntax.properties();
        if properties.minimum_len() == Some(0) && properties.look_set().is_empty() {
            return Err("this pattern matches any text, even none".into());
        }
        Ok(Self { source: source.into(), kept: OnceLock::new() })
    }

    /// Builds it once and for all, for a pattern that many trials will use.
    pub fn keep(&self) -> Result<(), String> {
        if self.kept.get().is_none() {
            _ = self.kept.set(self.build()?);
        }
        Ok(())
    }

    pub fn as_str(&self) -> &str {
        &self.source
    }

    pub(super) fn is_match(&self, text: &str) -> Result<bool, String> {
        let text = &*composed::text(text);
        match self.kept.get() {
            Some(regex) => Ok(regex.is_match(text)),
            None => Ok(self.build()?.is_match(text)),
        }
    }

    /// Whether `is_wanted` accepts the place of some match.
    pub(super) fn has_match(&self, text: &str, is_wanted: impl Fn(Range<usize>) -> bool) -> bool {
        let finds = |regex: &Regex| regex.find_iter(text).any(|found| is_wanted(found.range()));
        self.kept.get().map_or_else(|| self.build().is_ok_and(|regex| finds(&regex)), finds)
    }

    fn build(&self) -> Result<Regex, String> {
        Regex::new(&self.source).map_err(|error| regex_problem(&error))
    }
}

/// The cause alone, without the library's own picture of the pattern.
pub fn regex_problem(error: &dyn std::error::Error) -> String {
    let text = error.to_string();
    format!("bad regular expression: {}", text.rsplit("error: ").next().unwrap_or_default())
}
