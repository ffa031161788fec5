//! The edits to one text of a prompt, and their places in it when other parts of the text differ.

use std::collections::HashSet;
use std::ops::Range;

use super::pieces::{Pair, cut, differing, edited_pieces, starts};
use super::{Edit, Site, Unrewritable, start_of};
use crate::chat::Digester;
use crate::matching::volatile::Volatile;
use crate::matching::words::tokens;

/// How many bytes around an edit are searched for with it, in the order tried.
const CONTEXTS: [(usize, usize); 7] = [(32, 32), (32, 0), (0, 32), (8, 8), (8, 0), (0, 8), (0, 0)];
/// Changed words with no more bytes than this between them are put back as one.
const SMALLEST_GAP: usize = 3;
/// How many words and spaces in a row two texts must share for that to count.
const SHARED_RUN: usize = 4;

/// A text as the present agent wrote it.
#[derive(Clone)]
pub(super) struct Passage {
    text: String,
    /// In the order of the text.
    splices: Vec<Splice>,
}

/// The words that an edit changed.
#[derive(Clone)]
struct Splice {
    edit: Edit,
    range: Range<usize>,
    accepted: String,
    /// Where to look for it in a file: at the change, or at its line's last letter if that comes first.
    /// A line that is gone or blank has none, and neither has one whose line end alone came with the edit.
    anchor: Option<usize>,
}

impl Passage {
    pub fn between(present: &str, accepted: &str, volatile: &Volatile) -> Self {
        let mut splices = Vec::new();
        for Pair { start, new, old, edit } in edited_pieces(present, accepted, volatile) {
            let last_word = new.rfind(char::is_alphanumeric).filter(|_| new.trim() == edit.new);
            splices.extend(changed_words(new, old, volatile).into_iter().map(|(words, accepted)| Splice {
                edit: edit.clone(),
                range: start + words.start..start + words.end,
                accepted: accepted.into(),
                anchor: last_word.map(|last| start + words.start.min(last)),
            }));
        }
        Self { text: present.into(), splices }
    }

    /// Those of the edit's first change and of its last, if it is an edit of this passage.
    pub fn sites(&self, edit: &Edit) -> Vec<Site> {
        let mut own: Vec<_> = self.splices.iter().filter(|splice| splice.edit == *edit).collect();
        let words = own.iter().fold(Digester::default(), |words, splice| {
            words.text(&self.text[splice.range.clone()]).text(&splice.accepted)
        });
        // Of an edit that takes a line away and puts one in, as a move does, only the latter can be found.
        if own.iter().any(|splice| splice.anchor.is_some()) {
            own.retain(|splice| splice.anchor.is_some());
        }
        let site = |splice: &&Splice| {
            let (before, after) = self.text.split_at(splice.anchor.unwrap_or(splice.range.start));
            Site::new(before, after, words.finish())
        };
        own.first().into_iter().chain(own.last()).map(site).collect()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_edited(&self) -> bool {
        !self.splices.is_empty()
    }

    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.splices.iter().map(|splice| &splice.edit)
    }

    /// How many bytes its edits take out and put in.
    pub fn size(&self) -> usize {
        self.splices.iter().map(|splice| splice.range.len() + splice.accepted.len()).sum()
    }

    /// `text`, which is this passage or one like it, as the accepted agent would have written it.
    pub fn undo(&self, text: &str, is_undone: impl Fn(&Edit) -> bool) -> Result<String, Unrewritable> {
        let (mut undone, mut from) = (String::with_capacity(text.len()), 0);
        let is_same = text == self.text;
        for Splice { edit, range, accepted, .. } in
            self.splices.iter().filter(|splice| is_undone(&splice.edit))
        {
            let start = if is_same { Some(range.start) } else { self.place(range, text) };
            let start = start.filter(|start| *start >= from).ok_or_else(|| {
                Unrewritable::LostEdit(start_of(if edit.new.is_empty() { &edit.old } else { &edit.new }))
            })?;
            undone.extend([&text[from..start], accepted]);
            from = start + range.len();
        }
        Ok(undone + &text[from..])
    }

    /// Where `range` starts in another text. Words that recur must do so equally often in both.
    fn place(&self, range: &Range<usize>, other: &str) -> Option<usize> {
        let by_context = CONTEXTS.into_iter().find_map(|(before, after)| {
            let start = self.text.floor_char_boundary(range.start.saturating_sub(before));
            let needle = &self.text[start..self.text.ceil_char_boundary(range.end + after)];
            if needle.trim().is_empty() {
                return None;
            }
            let [own, theirs] = [&self.text, other]
                .map(|text| text.match_indices(needle).map(|(at, _)| at).collect::<Vec<_>>());
            let index = own.iter().position(|at| *at == start).filter(|_| own.len() == theirs.len())?;
            Some(theirs[index] + range.start - start)
        });
        // A line that was removed from either end has a place whatever stands beside it.
        by_context.or(match range {
            Range { end: 0, .. } => Some(0),
            Range { start, .. } if *start == self.text.len() => Some(other.len()),
            _ => None,
        })
    }
}

/// The bytes of `new` that differ, each with what `old` has there.
fn changed_words<'a>(new: &str, old: &'a str, volatile: &Volatile) -> Vec<(Range<usize>, &'a str)> {
    let (new_words, old_words) = (words(new, volatile), words(old, volatile));
    let (new_starts, old_starts) = (starts(&new_words), starts(&old_words));
    let mut spans: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (in_new, in_old) in differing(&new_words, &old_words, volatile) {
        let in_new = new_starts[in_new.start]..new_starts[in_new.end];
        let in_old = old_starts[in_old.start]..old_starts[in_old.end];
        match spans.last_mut().filter(|(last, _)| in_new.start - last.end <= SMALLEST_GAP) {
            Some(last) => (last.0.end, last.1.end) = (in_new.end, in_old.end),
            None => spans.push((in_new, in_old)),
        }
    }
    spans.into_iter().map(|(in_new, in_old)| (in_new, &old[in_old])).collect()
}

/// A volatile part is one word, so that no edit begins inside it.
fn words<'a>(text: &'a str, volatile: &Volatile) -> Vec<&'a str> {
    let parts: Vec<_> = volatile.patterns().flat_map(|pattern| pattern.find_iter(text)).collect();
    let is_inside = |at: &usize| parts.iter().any(|part| part.start() < *at && *at < part.end());
    cut(text, starts(&tokens(text)).into_iter().filter(|at| !is_inside(at)))
}

/// How many bytes the two share at their start and at their end.
pub(super) fn common_ends(left: &str, right: &str) -> usize {
    let start = left.bytes().zip(right.bytes()).take_while(|(a, b)| a == b).count();
    let end = left.bytes().rev().zip(right.bytes().rev()).take_while(|(a, b)| a == b).count();
    (start + end).min(left.len()).min(right.len())
}

/// The share of the shorter text that the other has too, from 0 to 1.
pub(super) fn likeness(left: &str, right: &str) -> f64 {
    let words = [tokens(left), tokens(right)];
    let [left, right] = words.each_ref().map(|words| words.windows(SHARED_RUN).collect::<HashSet<_>>());
    left.intersection(&right).count() as f64 / left.len().min(right.len()).max(1) as f64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn undoing_all_gives_the_accepted_text_and_none_the_present(
            present in "[ab 。退\n.]{0,300}",
            accepted in "[ab 。退\n.]{0,300}",
        ) {
            let passage = Passage::between(&present, &accepted, &Volatile::default());
            prop_assert_eq!(passage.undo(&present, |_| true).unwrap(), accepted);
            prop_assert_eq!(passage.undo(&present, |_| false).unwrap(), present);
        }
    }
}
