//! Finds any of a growing set of values in one pass over a text.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::Kind;

/// Values are filed under this many of their first bytes. A shorter one would turn up everywhere.
const START: usize = 4;

#[derive(Clone, Default)]
pub struct Literals {
    kinds: HashMap<Box<str>, Kind>,
    named: Vec<(Box<str>, Arc<str>)>,
    /// The lengths of the values that start so, in rising order.
    lengths: HashMap<[u8; START], Vec<usize>>,
    /// Whether any value starts with a pair of bytes, which rules out most places without hashing.
    pairs: Vec<u64>,
    has_escapable: bool,
}

/// The word and the bit of `pairs` for the first two bytes.
fn pair(bytes: &[u8]) -> (usize, u64) {
    (usize::from(bytes[0]) << 2 | usize::from(bytes[1] >> 6), 1 << (bytes[1] & 63))
}

impl Literals {
    /// A value keeps the kind that it was first given.
    pub fn insert(&mut self, value: &str, kind: Kind) {
        let Some(start) = value.as_bytes().first_chunk().filter(|_| !self.kinds.contains_key(value)) else {
            return;
        };
        let lengths = self.lengths.entry(*start).or_default();
        if let Err(place) = lengths.binary_search(&value.len()) {
            lengths.insert(place, value.len());
        }
        let (word, bit) = pair(start);
        self.pairs.resize(1024, 0);
        self.pairs[word] |= bit;
        self.has_escapable |=
            !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if let Kind::Named(name) = &kind {
            self.named.push((value.into(), Arc::clone(name)));
        }
        self.kinds.insert(value.into(), kind);
    }

    pub fn contains(&self, value: &str) -> bool {
        self.kinds.contains_key(value)
    }

    /// Whether JSON or a URL might spell some value in another way.
    pub fn has_escapable(&self) -> bool {
        self.has_escapable
    }

    /// The values of variables and credentials, each with its name.
    pub fn named(&self) -> impl Iterator<Item = (&str, &str)> {
        self.named.iter().map(|(value, name)| (&**value, &**name))
    }

    /// The longest value that starts at each place. They may overlap.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a Kind)> {
        let searched = if self.kinds.is_empty() { &[] } else { text.as_bytes() };
        searched.windows(START).enumerate().filter_map(move |(at, start)| {
            let (word, bit) = pair(start);
            if self.pairs[word] & bit == 0 {
                return None;
            }
            let mut ranges = self.lengths.get(start)?.iter().rev().map(|len| at..at + len);
            ranges.find_map(|range| Some((range.clone(), self.kinds.get(text.get(range)?)?)))
        })
    }
}
