//! Cuts two versions of a text into lines and sentences, and pairs each edited one with what it was.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Edit, Target};
use crate::matching::volatile::Volatile;
use crate::matching::words::{changes, tokens};

/// A longer line is edited sentence by sentence.
const LONGEST_LINE: usize = 200;
/// With more possible pairs than this in one run of edited pieces, they are paired in order.
const MOST_PAIRS: usize = 10_000;
/// Lets two pieces that share no word still be one's replacement for the other.
const LEAST_LIKENESS: f64 = 0.01;

/// A piece of the present text and what the accepted one has there. Either may be empty.
pub(super) struct Pair<'a> {
    /// Of `new`, in the present text.
    pub start: usize,
    pub new: &'a str,
    pub old: &'a str,
    pub edit: Edit,
}

/// In the order of the text.
pub(super) fn edited_pieces<'a>(present: &'a str, accepted: &'a str, volatile: &Volatile) -> Vec<Pair<'a>> {
    let by_sentence = |line: Pair<'a>| match line.new.len().max(line.old.len()) > LONGEST_LINE {
        true if line.edit.old != line.edit.new => {
            paired(line.start, &sentences(line.new), &sentences(line.old), volatile)
        }
        _ => vec![line],
    };
    let lines = paired(0, &lines(present), &lines(accepted), volatile);
    let mut pairs: Vec<_> = lines.into_iter().flat_map(by_sentence).collect();
    let mut seen = HashMap::new();
    for edit in pairs.iter_mut().map(|pair| &mut pair.edit).filter(|edit| edit.old != edit.new) {
        if let earlier @ 1.. = *seen.entry(edit.clone()).and_modify(|count| *count += 1).or_insert(0) {
            edit.target = Target::PromptAgain(earlier);
        }
    }
    // A blank line or a line end that came with an edit is part of it.
    let count = pairs.len();
    for (at, beside) in (1..count).map(|at| (at, at - 1)).chain((1..count).rev().map(|at| (at - 1, at))) {
        let (first, second) = (&pairs[at.min(beside)], &pairs[at.max(beside)]);
        if pairs[at].edit.old == pairs[at].edit.new && first.start + first.new.len() == second.start {
            pairs[at].edit = pairs[beside].edit.clone();
        }
    }
    // A line that was moved is one edit, with the same text on both sides.
    for edit in pairs.iter_mut().map(|pair| &mut pair.edit).filter(|edit| edit.target == Target::Prompt) {
        let opposite = Edit { target: Target::Prompt, old: edit.new.clone(), new: edit.old.clone() };
        if (edit.old.is_empty() || edit.new.is_empty()) && seen.contains_key(&opposite) {
            edit.old.push_str(&edit.new);
            edit.new.clone_from(&edit.old);
        }
    }
    pairs
}

fn paired<'a>(start: usize, new: &[&'a str], old: &[&'a str], volatile: &Volatile) -> Vec<Pair<'a>> {
    let (starts, mut pairs) = (starts(new), Vec::new());
    for (new_range, old_range) in differing(new, old, volatile) {
        let mut start = start + starts[new_range.start];
        for (new, old) in aligned(&new[new_range], &old[old_range]) {
            let edit = Edit { target: Target::Prompt, old: old.trim().into(), new: new.trim().into() };
            pairs.push(Pair { start, new, old, edit });
            start += new.len();
        }
    }
    pairs
}

/// Pairs the pieces so that they share the most words, since one that was added shifts those after it.
fn aligned<'a>(new: &[&'a str], old: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    let piece = |pieces: &[&'a str], at: usize| pieces.get(at).copied().unwrap_or_default();
    if !(2..=MOST_PAIRS).contains(&(new.len() * old.len())) {
        return (0..new.len().max(old.len())).map(|at| (piece(new, at), piece(old, at))).collect();
    }
    let words = |piece: &&'a str| tokens(piece).into_iter().filter(|word| !word.trim().is_empty()).collect();
    let [new_words, old_words] =
        [new, old].map(|pieces| pieces.iter().map(words).collect::<Vec<HashSet<_>>>());
    let likeness = |i: usize, j: usize| {
        let (new, old) = (&new_words[i], &old_words[j]);
        match new.is_empty() == old.is_empty() {
            true => {
                LEAST_LIKENESS + new.intersection(old).count() as f64 / new.union(old).count().max(1) as f64
            }
            false => -1.0,
        }
    };
    // The best total for the pieces from each two places on.
    let mut best = vec![vec![0.0_f64; old.len() + 1]; new.len() + 1];
    for i in (0..new.len()).rev() {
        for j in (0..old.len()).rev() {
            best[i][j] = (best[i + 1][j + 1] + likeness(i, j)).max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
    while i < new.len() || j < old.len() {
        let is_pair = i < new.len() && j < old.len() && best[i][j] == best[i + 1][j + 1] + likeness(i, j);
        let takes_new = is_pair || i < new.len() && best[i][j] == best[i + 1][j];
        let takes_old = is_pair || !takes_new;
        pairs.push((if takes_new { new[i] } else { "" }, if takes_old { old[j] } else { "" }));
        (i, j) = (i + usize::from(takes_new), j + usize::from(takes_old));
    }
    pairs
}

/// A line begins with the line end before it, so that adding a last line leaves the one above alone.
fn lines(text: &str) -> Vec<&str> {
    cut(text, text.match_indices('\n').map(|(at, _)| at))
}

fn sentences(line: &str) -> Vec<&str> {
    let ends = line.char_indices().filter_map(|(at, c)| {
        let end = at + c.len_utf8();
        ("。！？；".contains(c) || ".!?".contains(c) && line[end..].starts_with(' ')).then_some(end)
    });
    cut(line, ends)
}

/// The pieces between the places, none of them empty.
pub(super) fn cut(text: &str, places: impl Iterator<Item = usize>) -> Vec<&str> {
    let mut from = 0;
    let pieces = places.chain([text.len()]).map(|to| &text[std::mem::replace(&mut from, to)..to]);
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// Where each piece starts, and last where they end.
pub(super) fn starts(pieces: &[&str]) -> Vec<usize> {
    let ends = pieces.iter().scan(0, |end, piece| {
        *end += piece.len();
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// The runs of pieces that differ in more than volatile text.
pub(super) fn differing(
    new: &[&str],
    old: &[&str],
    volatile: &Volatile,
) -> Vec<(Range<usize>, Range<usize>)> {
    let blanked =
        [new, old].map(|pieces| pieces.iter().map(|piece| volatile.blank(piece)).collect::<Vec<_>>());
    let [new, old] = blanked.each_ref().map(|pieces| pieces.iter().map(AsRef::as_ref).collect::<Vec<&str>>());
    changes(&new, &old).collect()
}
