//! The placeholders of one trace: what the trace lists about each, and the values that this run knows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::chat::Digest;
use crate::matching::placeholder::{self, TEXT, placeholder};
use crate::matching::secrets::Kind;
use crate::trace::Masked;

/// A shorter key may be a password that someone could guess, given 32 bits of its digest to test with.
const SHORTEST_UNGUESSABLE: usize = 20;

/// Each map has placeholders by their names.
#[derive(Clone, Default)]
pub(super) struct Table {
    listed: HashMap<String, Masked>,
    by_check: HashMap<(usize, u32), String>,
    values: HashMap<String, String>,
    names: HashMap<String, String>,
    /// Format 1 placeholders that two values were found to share.
    shared: HashSet<String>,
    /// Placeholders that turned up as plain text, and so cannot be given to a value.
    reserved: HashSet<String>,
    /// Those that a recording lists.
    expected: HashSet<String>,
    /// Credentials that have another value than in the recording.
    changed: HashSet<String>,
    last_numbers: HashMap<String, u64>,
    /// How many listed keys of each length only a search by digest can find, and none has yet.
    sought: BTreeMap<usize, usize>,
    unwritten: BTreeSet<String>,
    /// New values come from a model or a real tool, so no edit of them needs to be noticed.
    pub is_receiving: bool,
}

fn check(value: &[u8]) -> u32 {
    (Digest::of(value).0 >> 96) as u32
}

/// At most 8 bits of the digest, and one for each character of a shorter value.
fn hint(value: &str) -> u32 {
    check(value.as_bytes()) & ((1 << value.chars().take(8).count()) - 1)
}

/// A check digit, as on a bank account. It changes with any one ASCII character, with two that swap
/// places, and with any step of a number under 251. One in 251 of all guesses fits it.
fn sum(value: &str) -> u8 {
    value.chars().fold(0, |sum, letter| (sum * 10 + u32::from(letter)) % 251) as u8
}

/// Whether `value` may be what the entry stands for.
fn admits(masked: &Masked, value: &str) -> bool {
    match masked.len {
        0 if masked.chars != value.chars().count() => false,
        0 => masked.sum.map_or_else(|| masked.check == hint(value), |known| known == sum(value)),
        len => len == value.len() && masked.check == check(value.as_bytes()),
    }
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn listing(&self, name: &str) -> Option<&Masked> {
        self.listed.get(name)
    }

    pub fn is_expected(&self, name: &str) -> bool {
        self.expected.contains(name)
    }

    pub fn is_bound(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).filter(|_| !self.shared.contains(name)).map(String::as_str)
    }

    pub fn listings(&self) -> impl Iterator<Item = (&str, &Masked)> {
        self.listed.iter().map(|(name, masked)| (name.as_str(), masked))
    }

    /// Whether the placeholder stands for `value`, or is free to.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        match self.values.get(name) {
            Some(known) => known == value,
            None => self.listed.get(name).is_some_and(|masked| admits(masked, value)),
        }
    }

    /// Whether the value is too guessable to be listed by digest, so that only its place tells which it is.
    fn is_guessable(kind: &Kind, value: &str) -> bool {
        matches!(kind, Kind::Pattern(_)) || value.len() < SHORTEST_UNGUESSABLE
    }

    pub fn expect(&mut self, masked: &Masked) {
        let name = placeholder::name(&masked.placeholder);
        let is_new_check =
            masked.len > 0 && self.by_check.insert((masked.len, masked.check), name.to_owned()).is_none();
        if is_new_check && placeholder::stem(name) != Kind::KEY_NAME {
            *self.sought.entry(masked.len).or_default() += 1;
        }
        if let Some(spelled) = name.strip_suffix(TEXT) {
            self.values.insert(name.to_owned(), placeholder(spelled));
        }
        self.expected.insert(name.to_owned());
        self.listed.entry(name.to_owned()).or_insert_with(|| masked.clone());
        self.unwritten.insert(name.to_owned());
    }

    /// As [`Self::expect`], but it takes the place of an earlier listing.
    pub fn adopt(&mut self, masked: &Masked) {
        self.listed.remove(placeholder::name(&masked.placeholder));
        self.expect(masked);
    }

    pub fn has_changed(&self, name: &str) -> bool {
        self.changed.contains(name)
    }

    pub fn mark_variable(&mut self, name: &str) {
        self.listed.get_mut(name).into_iter().for_each(|masked| masked.is_variable = true);
    }

    pub fn reserve(&mut self, name: &str) {
        if !self.listed.contains_key(name) {
            self.reserved.insert(name.to_owned());
        }
    }

    /// The listed keys in `text` that nothing else would find, as when their variable is not set here.
    pub fn recognise<'a>(&self, text: &'a str) -> Vec<(String, &'a str)> {
        let mut found = Vec::new();
        for &len in self.sought.keys() {
            for window in text.as_bytes().windows(len) {
                if let Some(name) = self.by_check.get(&(len, check(window)))
                    && !self.is_bound(name)
                    && let Ok(value) = str::from_utf8(window)
                {
                    found.push((name.clone(), value));
                }
            }
        }
        found
    }

    pub fn bind(&mut self, name: &str, value: &str) {
        match self.values.get(name) {
            Some(known) if known != value => _ = self.shared.insert(name.to_owned()),
            Some(_) => {}
            None => {
                self.values.insert(name.to_owned(), value.to_owned());
                if self.by_check.contains_key(&(value.len(), check(value.as_bytes())))
                    && placeholder::stem(name) != Kind::KEY_NAME
                    && let Some(left) = self.sought.get_mut(&value.len())
                {
                    *left -= 1;
                    self.sought.retain(|_, left| *left > 0);
                }
            }
        }
        self.names.insert(value.to_owned(), name.to_owned());
    }

    /// The placeholder that `value` has, or had in a recording, or else a new one.
    pub fn name_for(&mut self, kind: &Kind, value: &str) -> String {
        if let Some(name) = self.names.get(value) {
            return name.clone();
        }
        let by_check = self.by_check.get(&(value.len(), check(value.as_bytes())));
        let by_check = by_check.filter(|name| !self.is_bound(name)).cloned();
        // Format 1 named a pattern's match after 16 bits of its digest.
        let by_mark = || {
            let name = format!("{}-{:04x}", kind.name(), Digest::of(value).0 as u16);
            self.listed.get(&name).is_some_and(|masked| (masked.len, masked.chars) == (0, 0)).then_some(name)
        };
        match by_check.or_else(by_mark) {
            Some(name) => {
                self.bind(&name, value);
                name
            }
            None => self.new_name(kind, value),
        }
    }

    /// The kind's own name if it is a credential's and stands for no other value, and else a number.
    pub fn new_name(&mut self, kind: &Kind, value: &str) -> String {
        let name = match kind {
            Kind::Named(name) => {
                let others = (2..).map(|number| format!("{name}-{number}"));
                let mut names = [name.to_string()].into_iter().chain(others);
                names
                    .find(|name| self.values.get(name).is_none_or(|known| known == value))
                    .unwrap_or_default()
            }
            kind => self.next_number(kind.name()),
        };
        self.list(&name, kind, value);
        self.bind(&name, value);
        name
    }

    fn next_number(&mut self, stem: &str) -> String {
        let number = self.last_numbers.entry(stem.to_owned()).or_default();
        loop {
            *number += 1;
            let name = format!("{stem}-{number}");
            if !self.listed.contains_key(&name) && !self.reserved.contains(&name) {
                return name;
            }
        }
    }

    fn list(&mut self, name: &str, kind: &Kind, value: &str) {
        let earlier = self.listed.get(name);
        if earlier.is_some_and(|earlier| admits(earlier, value)) {
            return;
        }
        let is_guessable = Self::is_guessable(kind, value);
        let chars = value.chars().count();
        let mut masked = Masked { placeholder: placeholder(name), chars, ..Masked::default() };
        if !is_guessable {
            (masked.len, masked.check) = (value.len(), check(value.as_bytes()));
        } else if self.is_receiving || kind.is_named() {
            masked.check = hint(value);
        } else {
            masked.sum = Some(sum(value));
        }
        // A credential has changed. Played results still hold the old one, and are cut as such.
        if let Some(earlier) = earlier {
            masked.chars = if is_guessable { chars } else { earlier.chars };
            self.changed.insert(name.to_owned());
        }
        self.listed.insert(name.to_owned(), masked);
        self.unwritten.insert(name.to_owned());
    }

    pub fn take_unwritten(&mut self) -> Vec<Masked> {
        std::mem::take(&mut self.unwritten).iter().map(|name| self.listed[name].clone()).collect()
    }
}
