//! Finds where one text holds secrets, however it spells them, so that masking them leaves its JSON valid.

use std::cmp::Reverse;
use std::ops::Range;

use super::escapes::{DEEPEST, Decoded, Token, json_ranges, tokens};
use crate::matching::Masker;
use crate::matching::placeholder::{ENCODED, placeholders};
use crate::matching::secrets::{Kind, Literals, can_be_secret, key_shapes};

#[derive(Clone)]
pub(super) struct Hit {
    pub range: Range<usize>,
    pub kind: Kind,
    /// Without the escapes of the JSON strings that it lies in.
    pub value: String,
    /// How many JSON strings it lies in.
    pub depth: usize,
    pub is_number: bool,
    /// Whether the value is to be masked from now on even where no rule finds it.
    pub spreads: bool,
}

impl Hit {
    pub fn new(text: &str, range: Range<usize>, kind: Kind, spreads: bool) -> Self {
        Self { value: text[range.clone()].to_owned(), range, kind, depth: 0, is_number: false, spreads }
    }

    fn covers(&self, other: &Self) -> bool {
        self.range.start <= other.range.start && other.range.end <= self.range.end
    }
}

pub(super) struct Search<'a> {
    pub masker: &'a Masker,
    /// The values that this trace has met or carried.
    pub met: &'a Literals,
}

impl Search<'_> {
    /// In order, and with no overlaps.
    pub fn all(&self, text: &str) -> Vec<Hit> {
        self.nested(text, 0)
    }

    /// Only the values of variables and credentials.
    pub fn named(&self, text: &str) -> Vec<Hit> {
        let hits = self.literals(text).filter(|hit| hit.kind.is_named());
        joined(text, hits.collect())
    }

    /// A JSON number is masked whole if any of it is secret.
    pub fn number(&self, text: &str, range: Range<usize>) -> Option<Hit> {
        let hit = self.plain(&text[range.clone()]).into_iter().next()?;
        let is_whole = hit.range.len() == range.len();
        let kind = if is_whole || !hit.kind.is_named() { hit.kind } else { Kind::Key };
        Some(Hit { is_number: true, ..Hit::new(text, range, kind, is_whole) })
    }

    /// Searches each string of the JSON in `text` by itself.
    fn nested(&self, text: &str, depth: usize) -> Vec<Hit> {
        let whole = self.spelled(text);
        // A pattern may be anchored to a string, and two layers of escapes hide a value.
        let may_hold_more = !self.masker.patterns.is_empty() || self.may_be_escaped() && text.contains(r"\\");
        if whole.is_empty() && !may_hold_more || depth == DEEPEST {
            return whole;
        }
        let ranges = json_ranges(text);
        let scalars = ranges.iter().flat_map(|range| tokens(text, range.clone()));
        let scalars: Vec<_> = scalars
            .filter(|(token, _)| matches!(token, Token::Key | Token::String | Token::Number))
            .collect();
        let inner: Vec<Hit> = scalars.iter().flat_map(|scalar| self.in_scalar(text, scalar, depth)).collect();
        let mut outer = Vec::new();
        for hit in whole {
            let Range { start, end } = hit.range;
            let json = ranges[ranges.partition_point(|range| range.end <= start)..].iter();
            let json = json.take_while(|range| range.start < end).last().filter(|range| end <= range.end);
            let first = scalars.partition_point(|(_, range)| range.end <= start);
            let mut touched = scalars[first..].iter().take_while(|(_, range)| range.start < end).peekable();
            let within = inner[inner.partition_point(|inner| inner.range.end <= start)..].iter();
            let is_found_within = within
                .take_while(|inner| inner.range.start < end)
                .any(|inner| inner.kind.name() == hit.kind.name());
            match (json, touched.peek()) {
                (None, Some((Token::String, range))) if range.start <= start => {}
                (None, _) => outer.push(hit),
                // Only the key beside it may show that a string is secret.
                (_, Some((token, range))) if range.start <= start && end <= range.end => {
                    let is_labelled = hit.kind == Kind::Key && *token == Token::String && !is_found_within;
                    outer.extend(is_labelled.then_some(hit));
                }
                _ if hit.kind.is_named() => outer.push(hit),
                // The match runs over JSON's own punctuation, which must stay.
                (Some(json), _) => {
                    if start < json.start {
                        let before = Hit::new(text, start..json.start, hit.kind.clone(), false);
                        let is_secret = !is_found_within || !self.plain(&before.value).is_empty();
                        outer.extend(is_secret.then_some(before));
                    }
                    let values = touched.filter(|(token, range)| *token != Token::Key && !range.is_empty());
                    let values = values.filter(|_| !is_found_within);
                    outer.extend(values.filter_map(|scalar| whole_scalar(text, scalar, &hit.kind)));
                }
            }
        }
        outer.extend(inner);
        joined(text, outer)
    }

    fn in_scalar(&self, text: &str, (token, range): &(Token, Range<usize>), depth: usize) -> Vec<Hit> {
        if *token == Token::Number {
            return self.number(text, range.clone()).into_iter().collect();
        }
        let decoded = Decoded::of_json(&text[range.clone()]);
        let mut hits = self.nested(&decoded.text, depth + 1);
        for hit in &mut hits {
            (hit.range, hit.depth) = (decoded.written(&hit.range, range.start), hit.depth + 1);
        }
        hits
    }

    fn may_be_escaped(&self) -> bool {
        !self.masker.patterns.is_empty() || self.masker.values.has_escapable() || self.met.has_escapable()
    }

    /// Searches `text` as it is written, and with its escapes read. Placeholders are left alone, and a
    /// named value keeps its name inside a longer match.
    fn spelled(&self, text: &str) -> Vec<Hit> {
        let mut hits = self.plain(text);
        if self.may_be_escaped() {
            for decoded in Decoded::layers(text) {
                hits.extend(self.plain(&decoded.text).into_iter().filter_map(|hit| {
                    let range = decoded.written(&hit.range, 0);
                    let kind = match hit.kind {
                        _ if text[range.clone()] == hit.value => return None,
                        Kind::Named(name) => Kind::Named(format!("{name}{ENCODED}").into()),
                        kind => kind,
                    };
                    Some(Hit::new(text, range, kind, false))
                }));
            }
        }
        if hits.is_empty() {
            return hits;
        }
        let (named, others): (Vec<_>, Vec<_>) = hits.into_iter().partition(|hit| hit.kind.is_named());
        let mut taken: Vec<_> = placeholders(text).map(|found| found.range).collect();
        let mut hits = outside(text, joined(text, named), &taken);
        taken.extend(hits.iter().map(|hit| hit.range.clone()));
        taken.sort_by_key(|range| range.start);
        hits.extend(outside(text, joined(text, others), &taken));
        hits.sort_by_key(|hit| hit.range.start);
        hits
    }

    fn literals<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Hit> {
        let found = self.masker.values.find(text).chain(self.met.find(text));
        let found = found
            .filter(|(range, kind)| !(matches!(kind, Kind::Pattern(_)) && is_within_number(text, range)));
        found.map(|(range, kind)| Hit::new(text, range, kind.clone(), false))
    }

    /// What each rule finds in `text` as it is written. They may overlap.
    fn plain(&self, text: &str) -> Vec<Hit> {
        let mut hits: Vec<Hit> = self.literals(text).collect();
        hits.extend(key_shapes(text).into_iter().map(|shape| {
            let spreads = shape.is_labelled && can_be_secret(&text[shape.range.clone()]);
            Hit::new(text, shape.range, Kind::Key, spreads)
        }));
        for (name, pattern) in &self.masker.patterns {
            let (mut masked, mut from) = (None, 0);
            while let Some(found) = (from < text.len()).then(|| pattern.find_at(text, from)).flatten() {
                let masked = masked.get_or_insert_with(|| placeholders(text).peekable());
                while masked.next_if(|masked| masked.range.end <= found.start()).is_some() {}
                from = match masked.peek() {
                    Some(masked) if masked.range.start <= found.start() => masked.range.end,
                    _ if found.is_empty() => text.ceil_char_boundary(found.end() + 1),
                    _ => {
                        hits.push(Hit::new(text, found.range(), Kind::Pattern(name.clone()), true));
                        found.end()
                    }
                };
            }
        }
        hits
    }
}

/// Whether the range is only part of a longer run of digits. The digits of an escape do not count.
fn is_within_number(text: &str, range: &Range<usize>) -> bool {
    let bytes = text.as_bytes();
    let joins =
        |at: usize| at > 0 && bytes.get(at - 1..=at).is_some_and(|pair| pair.iter().all(u8::is_ascii_digit));
    let follows_escape = matches!(bytes[..range.start], [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _]);
    joins(range.end) || joins(range.start) && !follows_escape
}

fn whole_scalar(text: &str, (token, range): &(Token, Range<usize>), kind: &Kind) -> Option<Hit> {
    let hit = Hit::new(text, range.clone(), kind.clone(), true);
    if *token == Token::Number {
        return Some(Hit { is_number: true, ..hit });
    }
    let value = Decoded::of_json(&hit.value).text.into_owned();
    placeholders(&hit.value).next().is_none().then(|| Hit { value, depth: 1, ..hit.clone() })
}

/// Puts hits in order, and makes one of those that overlap.
fn joined(text: &str, mut hits: Vec<Hit>) -> Vec<Hit> {
    hits.sort_by_key(|hit| (hit.range.start, Reverse(hit.range.end)));
    let mut joined: Vec<(Hit, usize)> = Vec::with_capacity(hits.len());
    for hit in hits {
        match joined.last_mut() {
            Some((last, _)) if last.covers(&hit) => {}
            Some((_, end)) if hit.range.start < *end => *end = hit.range.end.max(*end),
            _ => joined.push((hit.clone(), hit.range.end)),
        }
    }
    let widened = joined.into_iter().map(|(hit, end)| match end == hit.range.end {
        true => hit,
        false => remnant(text, hit.range.start..end, &hit.kind),
    });
    widened.collect()
}

/// Text that is secret, but not the very value that a rule found.
fn remnant(text: &str, range: Range<usize>, kind: &Kind) -> Hit {
    Hit::new(text, range, if kind.is_named() { Kind::Key } else { kind.clone() }, false)
}

/// The parts of `hits` that lie outside the `taken` ranges. Both are in order.
fn outside(text: &str, hits: Vec<Hit>, taken: &[Range<usize>]) -> Vec<Hit> {
    let mut kept = Vec::with_capacity(hits.len());
    for hit in hits {
        let Range { start: mut from, end } = hit.range;
        let after = &taken[taken.partition_point(|range| range.end <= from)..];
        for range in after.iter().take_while(|range| range.start < end) {
            kept.extend((from < range.start).then(|| remnant(text, from..range.start, &hit.kind)));
            from = range.end;
        }
        if from == hit.range.start {
            kept.push(hit);
        } else if from < end {
            kept.push(remnant(text, from..end, &hit.kind));
        }
    }
    kept
}
