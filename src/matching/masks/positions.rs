//! Where a recording has its placeholders.
//!
//! A trace says too little about a guessable value to identify it. A later run knows the value by its
//! position instead: the same place in a request, with the same text around it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::search::Hit;
use super::table::Table;
use crate::chat::Digest;
use crate::matching::Rules;
use crate::matching::placeholder::{placeholders, splice};

/// Bytes kept on each side of a placeholder.
const CONTEXT: usize = 16;
/// Less text than this beside a value does not tell which value it is.
const TELLING_CONTEXT: usize = 6;

/// The placeholder at each masked position of one text. `None` for a value that was recorded unmasked.
type Row = Vec<Option<String>>;

#[derive(Default)]
pub(super) struct Positions {
    rows: HashMap<Digest, Vec<Row>>,
    /// The placeholder beside each bit of text, for a text that has been edited elsewhere. `None` if
    /// several have the same.
    neighbours: HashMap<Digest, Option<String>>,
    /// The short credentials at each place. No rule finds them where their variable is not set.
    credentials: HashMap<Digest, Vec<Credential>>,
}

#[derive(PartialEq)]
struct Credential {
    name: String,
    before: String,
    after: String,
}

/// A masked position of a text: a placeholder with its name, or a value still to be masked.
pub(super) enum Slot<'a> {
    Masked(&'a str),
    Value(&'a Hit),
}

pub(super) fn slots<'a>(text: &'a str, hits: &'a [Hit]) -> Vec<(Range<usize>, Slot<'a>)> {
    let is_free = |range: &Range<usize>| {
        let next = hits.get(hits.partition_point(|hit| hit.range.end <= range.start));
        next.is_none_or(|hit| range.end <= hit.range.start)
    };
    let masked = placeholders(text).filter(|found| is_free(&found.range));
    let mut slots: Vec<_> = masked.map(|found| (found.range, Slot::Masked(found.name))).collect();
    slots.extend(hits.iter().map(|hit| (hit.range.clone(), Slot::Value(hit))));
    slots.sort_by_key(|(range, _)| range.start);
    slots
}

/// Stands for a place and all of its text but the masked and the volatile parts.
fn outline(rules: &Rules, place: Digest, text: &str, slots: &[(Range<usize>, Slot<'_>)]) -> Digest {
    let outline = splice(text, slots.iter().map(|(range, _)| (range.clone(), "\u{fffd}")));
    place.then(Digest::of(rules.volatile.blank(&outline).as_bytes()))
}

/// The text just before and just after the slot at `index`, up to the next slots.
fn context<'a>(text: &'a str, slots: &[(Range<usize>, Slot<'_>)], index: usize) -> [&'a str; 2] {
    let range = &slots[index].0;
    let from = index.checked_sub(1).map_or(0, |earlier| slots[earlier].0.end);
    let to = slots.get(index + 1).map_or(text.len(), |(next, _)| next.start);
    let from = text.ceil_char_boundary(from.max(range.start.saturating_sub(CONTEXT)));
    [&text[from..range.start], &text[range.end..text.floor_char_boundary(to.min(range.end + CONTEXT))]]
}

fn sides(place: Digest, context: [&str; 2]) -> impl Iterator<Item = Digest> {
    let telling = (0..).zip(context).filter(|(_, text)| text.len() >= TELLING_CONTEXT);
    telling.map(move |(side, text)| place.then(Digest(side)).then(Digest::of(text)))
}

impl Positions {
    /// Takes note of a recorded text.
    pub fn add(&mut self, rules: &Rules, table: &Table, place: Digest, text: &str, hits: &[Hit]) {
        let slots = slots(text, hits);
        let mut row = Row::new();
        for (index, (_, slot)) in slots.iter().enumerate() {
            let &Slot::Masked(name) = slot else {
                row.push(None);
                continue;
            };
            row.push(Some(name.to_owned()));
            let context = context(text, &slots, index);
            for side in sides(place, context) {
                self.neighbours
                    .entry(side)
                    .or_insert_with(|| Some(name.to_owned()))
                    .take_if(|other| other != name);
            }
            let is_numbered = name.rsplit_once('-').is_some_and(|(_, number)| number.parse::<u64>().is_ok());
            if !is_numbered && table.listing(name).is_some_and(|masked| masked.len == 0 && masked.chars > 0) {
                let [before, after] = context.map(str::to_owned);
                let known = self.credentials.entry(place).or_default();
                if known.iter().all(|known| known.name != name) {
                    known.push(Credential { name: name.to_owned(), before, after });
                }
            }
        }
        if row.iter().any(Option::is_some) {
            self.rows.entry(outline(rules, place, text, &slots)).or_default().push(row);
        }
    }

    /// The placeholder that a recording has for each hit: in this very text, or else beside the same words.
    pub fn names(&self, rules: &Rules, table: &Table, place: Digest, text: &str, hits: &[Hit]) -> Row {
        if self.rows.is_empty() {
            return Row::new();
        }
        let slots = slots(text, hits);
        let fit = |row: &Row| {
            let (mut names, mut values) = (Row::new(), HashMap::new());
            for ((_, slot), name) in slots.iter().zip(row) {
                let Slot::Value(hit) = slot else { continue };
                let admitted = name.as_ref().filter(|name| {
                    table.admits(name, &hit.value) && **values.entry(*name).or_insert(&hit.value) == hit.value
                });
                // A credential may have another value today.
                if admitted.is_none() && name.is_some() && !hit.kind.is_named() {
                    return None;
                }
                names.push(admitted.cloned());
            }
            Some(names)
        };
        let rows = self.rows.get(&outline(rules, place, text, &slots));
        rows.into_iter().flatten().find_map(fit).unwrap_or_else(|| {
            let mut taken = HashSet::new();
            let names = slots.iter().enumerate().filter_map(|(index, (_, slot))| {
                let Slot::Value(hit) = slot else { return None };
                let sides = sides(place, context(text, &slots, index));
                let mut names = sides.filter_map(|side| self.neighbours.get(&side)?.as_ref());
                Some(names.find(|name| table.admits(name, &hit.value) && taken.insert(*name)).cloned())
            });
            names.collect()
        })
    }

    /// The short credentials that `text` has where the recording had them.
    pub fn recognise<'a>(&self, table: &Table, place: Digest, text: &'a str) -> Vec<(String, &'a str)> {
        let sought = self.credentials.get(&place).into_iter().flatten();
        let found = sought.filter(|sought| !table.is_bound(&sought.name)).filter_map(|sought| {
            let chars = table.listing(&sought.name)?.chars;
            let starts = text.match_indices(&sought.before).map(|(at, before)| at + before.len());
            let mut starts = starts.take(if sought.before.is_empty() { 1 } else { usize::MAX });
            starts.find_map(|start| {
                let (last, letter) = text[start..].char_indices().nth(chars.checked_sub(1)?)?;
                let (value, after) = text[start..].split_at(last + letter.len_utf8());
                (after.starts_with(&sought.after) && table.admits(&sought.name, value))
                    .then(|| (sought.name.clone(), value))
            })
        });
        found.collect()
    }
}
