//! A diff of two texts, down to the word even inside a very long line.

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::Line;

const MOST_LINES: usize = 12;
/// Characters kept on each side of a change.
const CONTEXT: usize = 40;
const LONGEST_CHANGE: usize = 200;
const MOST_SPANS: usize = 24;
/// Past this many differing tokens, all of them count as changed: the diff is quadratic at worst.
const MOST_TOKENS: usize = 4000;

/// The lines that differ, removed before added, shortened around their changes.
pub fn changed_lines(before: &str, after: &str) -> Vec<Line> {
    let (old, new) = (lines_of(before), lines_of(after));
    let mut lines = Vec::new();
    for change in changes(&old, &new) {
        let (removed, added) = (change.old_range(), change.new_range());
        let counterpart = |lines: &[&'_ str], range: &std::ops::Range<usize>, offset: usize| {
            range.clone().nth(offset).map(|index| lines[index].to_owned())
        };
        for (offset, index) in removed.clone().enumerate().take(MOST_LINES / 2) {
            let spans = spans(old[index], counterpart(&new, &added, offset).as_deref(), false);
            lines.push(Line { number: index + 1, added: false, spans });
        }
        for (offset, index) in added.clone().enumerate().take(MOST_LINES / 2) {
            let spans = spans(new[index], counterpart(&old, &removed, offset).as_deref(), true);
            lines.push(Line { number: index + 1, added: true, spans });
        }
        if lines.len() >= MOST_LINES {
            break;
        }
    }
    lines
}

fn lines_of(text: &str) -> Vec<&str> {
    if text.is_empty() { Vec::new() } else { text.split('\n').collect() }
}

pub(super) fn changes(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let ends = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
    let same_end = ends.take_while(|(a, b)| a == b).count();
    let (old_len, new_len) = (old.len() - same_start - same_end, new.len() - same_start - same_end);
    if old_len + new_len > MOST_TOKENS {
        return vec![DiffOp::Replace { old_index: same_start, old_len, new_index: same_start, new_len }];
    }
    let mut operations = capture_diff_slices(Algorithm::Myers, old, new);
    operations.retain(|operation| !matches!(operation, DiffOp::Equal { .. }));
    operations
}

/// Words of alphabetic scripts, and single characters of those that put no space between words.
pub(super) fn tokens(line: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_alphanumeric() && c < '\u{e00}';
    let (mut tokens, mut rest) = (Vec::new(), line);
    while let Some(first) = rest.chars().next() {
        let len =
            if in_word(first) { rest.find(|c| !in_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        tokens.push(&rest[..len]);
        rest = &rest[len..];
    }
    tokens
}

fn spans(line: &str, counterpart: Option<&str>, added: bool) -> Vec<(bool, String)> {
    let Some(counterpart) = counterpart else { return vec![(true, visible_change(line))] };
    let (own, other) = (tokens(line), tokens(counterpart));
    let changed = match added {
        true => changes(&other, &own).iter().map(DiffOp::new_range).collect::<Vec<_>>(),
        false => changes(&own, &other).iter().map(DiffOp::old_range).collect(),
    };
    let (mut spans, mut from) = (Vec::new(), 0);
    for range in changed.into_iter().take(MOST_SPANS / 2) {
        let head = if from == 0 { 0 } else { CONTEXT };
        spans.push((false, shorten(&own[from..range.start].concat(), head, CONTEXT)));
        from = range.end;
        if !range.is_empty() {
            spans.push((true, visible_change(&own[range].concat())));
        }
    }
    spans.push((false, shorten(&own[from..].concat(), CONTEXT, 0)));
    spans.retain(|(_, text)| !text.is_empty());
    spans
}

fn visible_change(text: &str) -> String {
    match text {
        "" => "⏎".into(),
        blank if blank.trim().is_empty() => {
            shorten(&blank.replace(' ', "·").replace('\t', "→").replace('\r', "␍"), CONTEXT, 0)
        }
        text => shorten(text, LONGEST_CHANGE, 0),
    }
}

/// Keeps about `head` characters at the start and `tail` at the end.
fn shorten(text: &str, head: usize, tail: usize) -> String {
    let count = text.chars().count();
    if count <= head + tail + CONTEXT / 2 {
        return text.to_owned();
    }
    text.chars().take(head).chain(['…']).chain(text.chars().skip(count - tail)).collect()
}
