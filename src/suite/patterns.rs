//! The `mask` and `volatile` keys.

use std::borrow::Cow;
use std::sync::Arc;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::providers::is_identifier;
use crate::chat::{Digest, Digester};
use crate::check::regex_problem;
use crate::matching::{Ignored, Masker, Masks, Rules, Volatile};
use crate::yaml::{Brief, Result, Span, Spanned};

pub type MaskEntry = Brief<Spanned<String>, NamedMask>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedMask {
    /// What it finds is stored as `[secret:NAME-1]`, `[secret:NAME-2]` and so on.
    name: Spanned<String>,
    /// A regular expression.
    pattern: Spanned<String>,
}

pub type VolatileEntry = Spanned<Brief<Spanned<String>, VolatilePart>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VolatilePart {
    /// A tool, all of whose output is ignored.
    result_of: Option<String>,
    /// A regular expression for a list in a text, whose order is ignored.
    order_in: Option<Spanned<String>>,
    /// A JSON key such as `tools`, under which the order of an array is ignored.
    order_of: Option<String>,
}

pub struct Patterns {
    pub masks: Vec<(String, Regex)>,
    pub volatile: Volatile,
    /// Knows no variable's value, so that a suite is valid or not on every machine alike.
    masker: Masker,
}

impl Patterns {
    pub fn new(masks: &[MaskEntry], volatile: &[VolatileEntry]) -> Result<Self> {
        let mask = |entry: &MaskEntry| match entry {
            Brief::Short(pattern) => Ok(("MASK".to_owned(), compile(pattern)?)),
            Brief::Full(NamedMask { name, pattern }) if is_identifier(name, "_-") => {
                Ok((name.value.clone(), compile(pattern)?))
            }
            Brief::Full(mask) => {
                Err(mask.name.span.problem("a mask's name may hold only letters, digits, `_` and `-`"))
            }
        };
        let masks: Vec<_> = masks.iter().map(mask).collect::<Result<_>>()?;
        let masker = Masker::new([], masks.clone());
        Ok(Self { masks, masker, volatile: Volatile(volatile.iter().map(ignored).collect::<Result<_>>()?) })
    }

    pub fn volatile_digest(&self) -> Digest {
        let add = |all: Digester, entry: &Ignored| match entry {
            Ignored::Text(pattern) => all.text(pattern.as_str()),
            other => all.text(other.to_string()),
        };
        self.volatile.0.iter().fold(Digester::default(), add).finish()
    }

    /// With nothing left of a message to compare, any recording would answer for it.
    pub fn refuse_swallowing(&self, message: &str, span: Span) -> Result<()> {
        let mut matching = self.volatile.patterns().filter(|pattern| pattern.is_match(message)).peekable();
        let Some(first) = matching.peek().copied() else { return Ok(()) };
        let rest =
            matching.fold(message.to_owned(), |rest, pattern| pattern.replace_all(&rest, "").into_owned());
        if rest.trim().is_empty() {
            return Err(span.problem(format!(
                "the `volatile` pattern `{first}` swallows this whole message, so no edit to it would be noticed"
            )));
        }
        Ok(())
    }

    pub fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.masker.finds(text) {
            return text.into();
        }
        Masks::new(Arc::new(Rules::new(Masker::new([], self.masks.clone()), Vec::new()))).text(text)
    }
}

fn ignored(entry: &VolatileEntry) -> Result<Ignored> {
    match &entry.value {
        Brief::Short(pattern) => compile(pattern).map(Ignored::Text),
        Brief::Full(VolatilePart { result_of, order_in, order_of }) => {
            match (result_of, order_in, order_of) {
                (Some(tool), None, None) => Ok(Ignored::ResultOf(tool.clone())),
                (None, Some(pattern), None) => compile(pattern).map(Ignored::OrderIn),
                (None, None, Some(key)) => Ok(Ignored::OrderOf(key.clone())),
                _ => Err(entry.span.problem("give exactly one of `result_of`, `order_in` and `order_of`")),
            }
        }
    }
}

fn compile(pattern: &Spanned<String>) -> Result<Regex> {
    let regex = Regex::new(pattern).map_err(|error| pattern.span.problem(regex_problem(&error)))?;
    if regex.is_match("") {
        return Err(pattern.span.problem("this pattern matches empty text, and so matches everywhere"));
    }
    Ok(regex)
}
