//! Puts values back in place of their placeholders.

use std::borrow::Cow;
use std::collections::HashMap;
use std::convert::Infallible;

use super::Masks;
use super::escapes::{DEEPEST, Decoded, Token, escaped, json_ranges, tokens};
use crate::chat::{Body, Json, Request};
use crate::matching::placeholder::{self, ESCAPED, NUMBER, Placeholder, START, placeholders, splice};

#[derive(Debug, thiserror::Error)]
#[error("the recorded history holds {placeholder}, and this run does not know the value that it masks; {}", self.cure())]
pub struct Unrestorable {
    pub placeholder: String,
}

impl Unrestorable {
    /// Why a check that reads the placeholder has no verdict.
    pub fn blinds_check(&self) -> String {
        format!(
            "{} masks text that could change this check's verdict, and the recording keeps no verdict for it, as the \
             check or what it reads has changed, or an earlier version recorded it; {}",
            self.placeholder,
            self.cure()
        )
    }

    /// Why the answer of a program that was played the placeholder is not scored.
    pub fn misleads_program(&self) -> String {
        format!(
            "the replay gave the program {} in place of its value, and its code or its answer is not as recorded; \
             if it computes with the value, narrow the mask; if it was edited, it needs the value: {}",
            self.placeholder,
            self.cure()
        )
    }

    fn cure(&self) -> String {
        let name = placeholder::name(&self.placeholder);
        let tools = "if it came from a tool, `--record --live-tools` runs the tools again and records only what changes";
        match placeholder::stem(name) {
            variable if variable == name => format!("set {variable}; or, {tools}"),
            _ => format!("{tools}; if not, start again with --rerecord"),
        }
    }
}

impl Masks {
    /// JSON text with its secrets put back. Only what this trace masked is restored, and only to the
    /// value that it masked, so no text can name a key to have it sent.
    pub fn restore<'a>(&self, json: &'a str) -> Result<Cow<'a, str>, Unrestorable> {
        self.check_restorable(json)?;
        Ok(self.reveal(json))
    }

    pub fn check_restorable(&self, text: &str) -> Result<(), Unrestorable> {
        let is_lost = |found: &Placeholder<'_>| {
            self.table.listing(found.name).is_some() && self.value(found.name).is_none()
        };
        let lost = placeholders(text).find(is_lost);
        lost.map_or(Ok(()), |lost| Err(Unrestorable { placeholder: placeholder::placeholder(lost.name) }))
    }

    /// JSON text with the secrets that this run knows put back.
    pub fn reveal<'a>(&self, json: &'a str) -> Cow<'a, str> {
        self.revealed(json, 1, |_| true)
    }

    /// Plain text with the secrets that this run knows put back.
    pub fn reveal_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.revealed(text, 0, |_| true)
    }

    /// `outer` is how many JSON strings lie around the text that a tool wrote.
    fn revealed<'a>(&self, text: &'a str, outer: usize, is_real: impl Fn(&str) -> bool) -> Cow<'a, str> {
        let revealed = self.with_some_secrets(text, outer, is_real);
        self.folders.reveal(&revealed, outer).map_or(revealed, Cow::Owned)
    }

    pub(super) fn with_secrets<'a>(&self, text: &'a str, outer: usize) -> Cow<'a, str> {
        self.with_some_secrets(text, outer, |_| true)
    }

    /// `is_real` tells by its name whether a placeholder stands for a value.
    fn with_some_secrets<'a>(
        &self,
        text: &'a str,
        outer: usize,
        is_real: impl Fn(&str) -> bool,
    ) -> Cow<'a, str> {
        if self.table.is_empty() || !text.contains(START) {
            return text.into();
        }
        let mut depths = None;
        let edits = placeholders(text).filter(|found| is_real(found.name)).filter_map(|found| {
            let value = self.stands_for(&found)?;
            let depth = if !value.contains(|letter: char| matches!(letter, '"' | '\\' | ..' ')) {
                0
            } else if found.part.is_some() || found.name.contains(ESCAPED) {
                outer
            } else {
                depths
                    .get_or_insert_with(|| string_depths(text, 0))
                    .get(&found.range.start)
                    .copied()
                    .unwrap_or(0)
            };
            Some((found.range, escaped(&value, depth)))
        });
        let edits: Vec<_> = edits.collect();
        if edits.is_empty() { text.into() } else { splice(text, edits).into() }
    }

    /// The text that a placeholder stands for, if this run knows it.
    pub(super) fn stands_for(&self, found: &Placeholder<'_>) -> Option<Cow<'_, str>> {
        let value = self.value(found.name)?;
        Some(match &found.part {
            Some(part) => value.chars().take(part.end).skip(part.start).collect(),
            None => value.into(),
        })
    }

    pub(super) fn value(&self, name: &str) -> Option<&str> {
        if self.table.is_bound(name) {
            return self.table.value(name);
        }
        // A short value's few bits fit many values, so its name must agree too.
        let is_short = self.table.listing(name)?.len == 0;
        let mut known = self.rules.masker.values.named().chain(self.met.named());
        known
            .find(|(value, own)| (!is_short || *own == name) && self.table.admits(name, value))
            .map(|(value, _)| value)
    }

    /// The request as the provider should get it.
    pub fn restore_request(&self, request: &Request) -> Result<Request, Unrestorable> {
        self.map_request(request, |text, outer| {
            self.check_restorable(text)?;
            Ok(self.revealed(text, outer, |name| !self.is_only_spelled(name)).into_owned())
        })
    }

    /// The request in a form that does not depend on which of its values were masked, as far as this run
    /// knows them. It is for comparing with a recording that had other variables or other masks.
    pub fn comparable(&self, request: &Request) -> Request {
        let Ok(request) =
            self.map_request(request, |text, _| Ok::<_, Infallible>(self.comparable_text(text)));
        request
    }

    pub fn comparable_text(&self, json: &str) -> String {
        let revealed = self.reveal(json);
        // Here the variable may hold a stand-in such as `test`, which is not masked.
        let stand_ins = placeholders(&revealed).filter_map(|found| {
            self.table.listing(found.name).filter(|masked| masked.is_variable && found.part.is_none())?;
            Some((found.range, escaped(self.rules.masker.stand_in(found.name)?, 1)))
        });
        // A program that was given a number's placeholder may write it where it wrote the number as text.
        splice(&revealed, stand_ins).replace(&format!("{NUMBER}]"), "]")
    }

    fn map_request<E>(
        &self,
        request: &Request,
        map: impl Fn(&str, usize) -> Result<String, E>,
    ) -> Result<Request, E> {
        if self.is_empty() {
            return Ok(request.clone());
        }
        let json = |json: &Json| match self.originals.get(&json.digest()) {
            Some(original) => Ok(original.clone()),
            None if self.folders.is_empty() && !json.as_str().contains(START) => Ok(json.clone()),
            None => map(json.as_str(), 1).map(|text| Json::trusted(&text)),
        };
        let mut head = request.head().clone().try_map(|value| json(&value))?;
        let body = head.other_body.iter_mut().filter_map(|body| match body {
            Body::Text(text) => Some(text),
            Body::Base64(_) => None,
        });
        for text in head.headers.iter_mut().map(|(_, value)| value).chain([&mut head.path]).chain(body) {
            *text = map(text, 0)?;
        }
        Ok(Request::new(head, request.history.items().into_iter().map(json).collect::<Result<_, _>>()?))
    }
}

/// How many JSON strings lie around each placeholder that is in any, by its offset.
fn string_depths(text: &str, depth: usize) -> HashMap<usize, usize> {
    let mut depths = HashMap::new();
    for (token, range) in json_ranges(text).into_iter().flat_map(|range| tokens(text, range)) {
        if matches!(token, Token::Key | Token::String) && text[range.clone()].contains(START) {
            let decoded = Decoded::of_json(&text[range.clone()]);
            let inner =
                if depth < DEEPEST { string_depths(&decoded.text, depth + 1) } else { HashMap::new() };
            for (start, _) in decoded.text.match_indices(START) {
                let written = decoded.written(&(start..start), range.start).start;
                depths.insert(written, 1 + inner.get(&start).copied().unwrap_or(0));
            }
        }
    }
    depths
}
