//! A diff of two texts, down to the word even inside a very long line.

use std::ops::Range;

use super::Line;
use super::runs::common_runs;

/// Characters kept on each side of a change.
const CONTEXT: usize = 40;
/// A run of base64 that is this long is a file, such as an image.
const SHORTEST_FILE: usize = 200;

/// Every line that differs, removed before added, with only the unchanged text shortened.
pub fn changed_lines(before: &str, after: &str) -> Vec<Line> {
    let (old, new) = (lines_of(before), lines_of(after));
    let mut lines = Vec::new();
    for (removed, added) in changes(&old, &new) {
        let sides =
            [(false, &old, &removed, &new[added.clone()]), (true, &new, &added, &old[removed.clone()])];
        for (added, own, changed, counterparts) in sides {
            lines.extend(changed.clone().enumerate().map(|(offset, index)| {
                let spans = spans(own[index], counterparts.get(offset).copied(), added);
                Line { number: index + 1, added, spans }
            }));
        }
    }
    lines
}

fn lines_of(text: &str) -> Vec<&str> {
    if text.is_empty() { Vec::new() } else { text.split('\n').collect() }
}

/// Each stretch that differs: where it is in `old`, and where in `new`.
pub(super) fn changes<'a>(
    old: &'a [&str],
    new: &'a [&str],
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut from = (0, 0);
    let stretches = common_runs(old, new).map(move |run| {
        let (a, b) = std::mem::replace(&mut from, (run.old + run.len, run.new + run.len));
        (a..run.old, b..run.new)
    });
    stretches.filter(|(removed, added)| !removed.is_empty() || !added.is_empty())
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

/// The line's tokens, with a file as one: a piece of it shows nothing.
fn tokens_and_files(line: &str) -> Vec<&str> {
    let ends_file = |c: char| !c.is_ascii_alphanumeric() && !"+/-_=".contains(c);
    let (mut all, mut rest) = (Vec::new(), line);
    for file in line.split(ends_file).filter(|run| run.len() >= SHORTEST_FILE) {
        let Some((before, after)) = rest.split_once(file) else { break };
        all.extend(tokens(before).into_iter().chain([file]));
        rest = after;
    }
    all.extend(tokens(rest));
    all
}

fn spans(line: &str, counterpart: Option<&str>, added: bool) -> Vec<(bool, String)> {
    let Some(counterpart) = counterpart else { return vec![(true, visible_change(line))] };
    let (own, other) = (tokens_and_files(line), tokens_and_files(counterpart));
    let (old, new) = if added { (&other, &own) } else { (&own, &other) };
    let changed = changes(old, new).map(|(in_old, in_new)| if added { in_new } else { in_old });
    let (mut spans, mut from) = (Vec::new(), 0);
    for range in changed {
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
        blank if blank.trim().is_empty() => blank.replace(' ', "·").replace('\t', "→").replace('\r', "␍"),
        text => text.to_owned(),
    }
}

/// Keeps about `head` characters at the start and `tail` at the end.
pub(super) fn shorten(text: &str, head: usize, tail: usize) -> String {
    let count = text.chars().count();
    if count <= head + tail + CONTEXT / 2 {
        return text.to_owned();
    }
    text.chars().take(head).chain(['…']).chain(text.chars().skip(count - tail)).collect()
}
