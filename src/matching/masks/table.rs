//! The placeholders of one trace: what the trace lists about each, and the values that this run knows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::chat::Digest;
use crate::matching::placeholder::{self, placeholder};
use crate::matching::secrets::Kind;
use crate::trace::Masked;

/// A shorter key may be a password that someone could guess, given 32 bits of its digest to test with.
const SHORTEST_UNGUESSABLE: usize = 20;

/// Each map has placeholders by their names.
#[derive(Default)]
pub(super) struct Table {
    listed: HashMap<String, Masked>,
    by_check: HashMap<(usize, u32), String>,
    values: HashMap<String, String>,
    names: HashMap<String, String>,
    /// Format 1 placeholders that two values were found to share.
    shared: HashSet<String>,
    /// Placeholders that turned up as plain text, and so cannot be given to a value.
    reserved: HashSet<String>,
    /// Those that this run gave out, so that it has seen every text that holds their values.
    own: HashSet<String>,
    last_numbers: HashMap<String, u64>,
    /// How many listed keys of each length only a search by digest can find, and none has yet.
    sought: BTreeMap<usize, usize>,
    unwritten: BTreeSet<String>,
}

fn check(value: &[u8]) -> u32 {
    (Digest::of(value).0 >> 96) as u32
}

/// At most 8 bits of the digest, and one for each character of a shorter value. That is enough to notice
/// most edits, and leaves one in 256 of all guesses standing.
fn hint(value: &str) -> u32 {
    check(value.as_bytes()) & ((1 << value.chars().take(8).count()) - 1)
}

/// Whether `value` may be what the entry stands for.
fn admits(masked: &Masked, value: &str) -> bool {
    match masked.len {
        0 => masked.chars == value.chars().count() && masked.check == hint(value),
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
        let listed = self.listed.entry(name.to_owned()).or_insert_with(|| masked.clone());
        for (probe, matched) in &masked.probes {
            *listed.probes.entry(*probe).or_default() |= matched;
        }
        self.unwritten.insert(name.to_owned());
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
        let (len, check) =
            if is_guessable { (0, hint(value)) } else { (value.len(), check(value.as_bytes())) };
        let mut masked = Masked { placeholder: placeholder(name), len, check, ..Masked::default() };
        masked.chars = value.chars().count();
        match earlier {
            // A credential has changed. Played results still hold the old one, and are cut and checked as such.
            Some(earlier) => {
                masked.probes = earlier.probes.clone();
                masked.chars = if is_guessable { masked.chars } else { earlier.chars };
            }
            None => _ = self.own.insert(name.to_owned()),
        }
        self.listed.insert(name.to_owned(), masked);
        self.unwritten.insert(name.to_owned());
    }

    /// Notes whether a check's probe matched the value in one more text.
    pub fn note(&mut self, name: &str, probe: u32, matched: bool) {
        let Some(masked) = self.listed.get_mut(name) else { return };
        let is_news = match masked.probes.get(&probe) {
            Some(known) => matched && !known,
            None => self.own.contains(name),
        };
        if is_news {
            masked.probes.insert(probe, matched);
            self.unwritten.insert(name.to_owned());
        }
    }

    pub fn take_unwritten(&mut self) -> Vec<Masked> {
        std::mem::take(&mut self.unwritten).iter().map(|name| self.listed[name].clone()).collect()
    }
}
