//! A regular expression that need not be built until it is used.

use std::sync::OnceLock;

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::composed;

/// A built expression takes tens of kilobytes, too much to keep for each of 100,000 cases.
#[derive(Debug)]
pub struct Pattern {
    source: Box<str>,
    kept: OnceLock<Regex>,
}

impl Pattern {
    /// Checks the syntax, and gives a shortest text that it matches. The error is a sentence for the user.
    pub fn new(source: &str) -> Result<(Self, String), String> {
        let source = &*composed::text(source);
        let syntax = regex_syntax::parse(source).map_err(|error| regex_problem(&error))?;
        let properties = syntax.properties();
        if properties.minimum_len() == Some(0) && properties.look_set().is_empty() {
            return Err("this pattern matches any text, even none".into());
        }
        let mut example = String::new();
        write_example(&syntax, &mut example);
        Ok((Self { source: source.into(), kept: OnceLock::new() }, example))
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

    fn build(&self) -> Result<Regex, String> {
        Regex::new(&self.source).map_err(|error| regex_problem(&error))
    }
}

fn write_example(syntax: &Hir, example: &mut String) {
    const LONG_ENOUGH: usize = 256;
    match syntax.kind() {
        _ if example.len() > LONG_ENOUGH => {}
        HirKind::Literal(literal) => example.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let allows =
                |letter: &char| class.iter().any(|range| (range.start()..=range.end()).contains(letter));
            // Letters and digits in turn, as in a key.
            let usual = "a7Q".chars().cycle().skip(example.len() % 3).take(3).find(allows);
            example.extend(usual.or_else(|| class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(repeat) if repeat.sub.properties().minimum_len() != Some(0) => {
            (0..repeat.min).take(LONG_ENOUGH).for_each(|_| write_example(&repeat.sub, example));
        }
        HirKind::Capture(group) => write_example(&group.sub, example),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_example(part, example)),
        HirKind::Alternation(choices) => {
            let shortest = choices.iter().min_by_key(|choice| choice.properties().minimum_len());
            shortest.into_iter().for_each(|choice| write_example(choice, example));
        }
        _ => {}
    }
}

/// The cause alone, without the library's own picture of the pattern.
pub fn regex_problem(error: &dyn std::error::Error) -> String {
    let text = error.to_string();
    format!("bad regular expression: {}", text.rsplit("error: ").next().unwrap_or_default())
}
