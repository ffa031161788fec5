//! Masks the secrets in one trace, and puts them back when it goes live.

mod traffic;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

use super::Rules;
use super::secrets::{PLACEHOLDER_START, Secret, can_be_secret, key_shapes, placeholder};
use crate::chat::{Digest, History, Json, Request};
use crate::trace::Masked;

#[derive(Debug, thiserror::Error)]
#[error(
    "the recorded history holds {0}, and the environment does not have the value that it masks; \
     set that variable, or start again with --rerecord"
)]
pub struct Unrestorable(String);

pub struct Masks {
    rules: Arc<Rules>,
    /// The values met so far.
    met: Vec<Secret>,
    /// The credentials that calls carried. Like those in the environment, they are met only in text.
    carried: Vec<Secret>,
    /// What a recording masked and this run has not met.
    expected: Vec<Masked>,
    /// Met, and not yet written to the trace.
    fresh: Vec<Masked>,
    heads: HashMap<Digest, Request>,
    histories: HashMap<Digest, History>,
}

fn check(value: &[u8]) -> u32 {
    (Digest::of(value).0 >> 96) as u32
}

/// `text` as it stands inside a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Json::of(text);
    quoted.as_str()[1..quoted.as_str().len() - 1].to_owned()
}

fn holds(text: &str, part: &str) -> bool {
    memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

impl Masks {
    pub fn new(rules: Arc<Rules>) -> Self {
        let (met, carried, expected, fresh, heads, histories) = Default::default();
        Self { rules, met, carried, expected, fresh, heads, histories }
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    /// Takes note of what a recording masked, so that the same value gets the same placeholder here
    /// even though the variable that named it is no longer set.
    pub fn expect(&mut self, masked: &Masked) {
        if self.expected.contains(masked) || self.met.iter().any(|met| met.placeholder == masked.placeholder)
        {
            return;
        }
        self.expected.push(masked.clone());
        self.fresh.push(masked.clone());
        self.heads.clear();
        self.histories.clear();
    }

    /// Masks a value that turned up as a credential, such as the key in a proxied request.
    pub fn add(&mut self, name: &str, value: &str) {
        if can_be_secret(value) && !self.known().any(|secret| secret.value == value) {
            self.carried.push(Secret { value: value.to_owned(), placeholder: placeholder(name) });
        }
    }

    fn known(&self) -> impl Iterator<Item = &Secret> {
        self.rules.masker.values.iter().chain(&self.carried)
    }

    /// Whether `text` holds a value that this trace masks.
    pub fn hides(&mut self, text: &str) -> bool {
        self.recognise(text);
        self.met.iter().chain(&self.carried).any(|secret| holds(text, &secret.value))
    }

    /// The masks that the trace does not yet list.
    pub fn take_fresh(&mut self) -> Vec<Masked> {
        std::mem::take(&mut self.fresh)
    }

    fn meet(&mut self, secret: &Secret) {
        if !self.met.iter().any(|met| met.value == secret.value) {
            self.met.push(secret.clone());
            let (len, check) = (secret.value.len(), check(secret.value.as_bytes()));
            self.list(Masked { placeholder: secret.placeholder.clone(), len, check });
        }
    }

    fn list(&mut self, masked: Masked) {
        if !self.expected.contains(&masked) {
            self.fresh.push(masked);
        }
    }

    fn recognise(&mut self, text: &str) {
        let met = &mut self.met;
        self.expected.retain(|masked| {
            if masked.len == 0 {
                return true;
            }
            let mut windows = text.as_bytes().windows(masked.len);
            let found = windows.find(|window| check(window) == masked.check).map(str::from_utf8);
            let Some(Ok(value)) = found else { return true };
            met.insert(0, Secret { value: value.to_owned(), placeholder: masked.placeholder.clone() });
            false
        });
    }

    fn known_values<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.recognise(text);
        let found: Vec<_> = self.known().filter(|secret| holds(text, &secret.value)).cloned().collect();
        for secret in found {
            // Two values under one placeholder would match each other, and be restored as one.
            let is_taken = self.met.iter().any(|met| met.placeholder == secret.placeholder);
            self.meet(&if is_taken { Secret::of_kind("key", &secret.value) } else { secret });
        }
        let mut present: Vec<&Secret> = self.met.iter().filter(|secret| holds(text, &secret.value)).collect();
        present.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        present
            .iter()
            .fold(text.into(), |text, secret| text.replace(&secret.value, &secret.placeholder).into())
    }

    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let mut text = self.known_values(text);
        let shapes: Vec<_> = key_shapes(&text).collect();
        text = splice(text, shapes, |value| {
            let secret = Secret::of_kind("key", value);
            self.meet(&secret);
            secret.placeholder
        });
        for (kind, pattern) in &Arc::clone(&self.rules).masker.patterns {
            let found = pattern.find_iter(&text).map(|found| found.range());
            let found =
                found.filter(|range| !range.is_empty() && !in_placeholder(&text, range.start)).collect();
            text = splice(text, found, |value| {
                let secret = Secret::of_kind(kind, value);
                self.meet_pattern_match(&secret);
                secret.placeholder
            });
        }
        text
    }

    /// A suite's pattern may match something guessable, such as a phone number, so the trace gets no
    /// digest of it: only the placeholder, so that going live knows that it stands for something.
    fn meet_pattern_match(&mut self, secret: &Secret) {
        if !self.met.iter().any(|met| met.value == secret.value) {
            self.met.push(secret.clone());
            self.list(Masked { placeholder: secret.placeholder.clone(), len: 0, check: 0 });
        }
    }

    /// Masks in place, and tells whether anything changed.
    pub fn string(&mut self, text: &mut String) -> bool {
        let Cow::Owned(masked) = self.text(text) else { return false };
        *text = masked;
        true
    }

    /// Whether JSON text is worth parsing. It errs on the side of yes.
    fn may_hold_secret(&self, json: &str) -> bool {
        let may_be_escaped = |value: &str| {
            value.bytes().any(|byte| !byte.is_ascii_graphic() || br#""\/<>&'=+"#.contains(&byte))
        };
        let mut values = self.met.iter().chain(self.known());
        !self.expected.is_empty()
            || !self.rules.masker.patterns.is_empty()
            || values.any(|secret| {
                holds(json, &secret.value) || may_be_escaped(&secret.value) && json.contains('\\')
            })
            || key_shapes(json).next().is_some()
    }

    /// JSON text with its secrets put back. Only what this trace masked is restored, and only to the
    /// value that it masked, so no text can name a key to have it sent.
    pub fn restore<'a>(&self, json: &'a str) -> Result<Cow<'a, str>, Unrestorable> {
        let mut json = Cow::from(json);
        if !holds(&json, PLACEHOLDER_START) {
            return Ok(json);
        }
        for secret in &self.met {
            json = json.replace(&secret.placeholder, &escaped(&secret.value)).into();
        }
        for masked in &self.expected {
            if holds(&json, &masked.placeholder) {
                let mut values = self.known().map(|secret| &secret.value);
                let value =
                    values.find(|value| value.len() == masked.len && check(value.as_bytes()) == masked.check);
                let value = value.ok_or_else(|| Unrestorable(masked.placeholder.clone()))?;
                json = json.replace(&masked.placeholder, &escaped(value)).into();
            }
        }
        Ok(json)
    }

    /// The request as the provider should get it.
    pub fn restore_request(&self, request: &Request) -> Result<Request, Unrestorable> {
        if self.met.is_empty() && self.expected.is_empty() {
            return Ok(request.clone());
        }
        let restore = |json: &Json| self.restore(json.as_str()).map(|text| Json::trusted(&text));
        let head = request.head().clone().try_map(|value| restore(&value))?;
        Ok(Request::new(head, request.history.items().into_iter().map(restore).collect::<Result<_, _>>()?))
    }
}

fn in_placeholder(text: &str, at: usize) -> bool {
    text[..at].rfind(['[', ']', ' ']).is_some_and(|start| text[start..].starts_with(PLACEHOLDER_START))
}

fn splice<'a>(
    text: Cow<'a, str>,
    ranges: Vec<Range<usize>>,
    mut with: impl FnMut(&str) -> String,
) -> Cow<'a, str> {
    if ranges.is_empty() {
        return text;
    }
    let (mut spliced, mut from) = (String::new(), 0);
    for range in ranges {
        spliced += &text[from..range.start];
        from = range.end;
        spliced += &with(&text[range]);
    }
    (spliced + &text[from..]).into()
}
