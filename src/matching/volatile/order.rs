//! Lists in text whose order is chance, as when a program prints a set or a folder.

use std::borrow::Cow;

use regex::{Captures, Regex};

use super::IGNORED;
use super::suggestion::label;

/// How many places before a difference are tried as the start of its list.
const OPENERS: usize = 4;

/// `text` with the items of each match in order. They are its lines, or else what its commas separate.
pub(super) fn sorted<'a>(pattern: &Regex, text: &'a str) -> Cow<'a, str> {
    pattern.replace_all(text, |found: &Captures<'_>| {
        let whole = found.get_match();
        let list = found.get(1).unwrap_or(whole);
        let listed = list.as_str().trim();
        let separators: &[char] = if listed.contains('\n') { &['\n'] } else { &[',', ';', '，', '、'] };
        let mut items: Vec<&str> = listed.split(separators).map(str::trim).collect();
        items.sort_unstable();
        let between = if listed.contains('\n') { "\n" } else { ", " };
        let (before, after) = (&text[whole.start()..list.end()], &text[list.end()..whole.end()]);
        let (before, space) =
            (&before[..before.len() - list.len()], &list.as_str()[list.as_str().trim_end().len()..]);
        [before, &items.join(between), space, after].concat()
    })
}

/// Equal for texts that hold the same characters, in any order.
pub(super) fn tally(text: &str) -> u64 {
    let spread = |letter: char| xxhash_rust::xxh3::xxh3_64(&u32::from(letter).to_le_bytes());
    text.chars().fold(0, |sum, letter| sum.wrapping_add(spread(letter)))
}

/// Patterns for the lists that the two texts hold in different orders.
pub(super) fn suggest(old: &str, new: &str) -> Vec<String> {
    let (mut patterns, mut moved) = (Vec::<Regex>::new(), Vec::new());
    for (old, new) in old.lines().zip(new.lines()).filter(|(old, new)| old != new) {
        if tally(old) != tally(new) {
            moved.push(new);
            continue;
        }
        let (mut old, mut new) = (old.to_owned(), new.to_owned());
        // A line may hold several lists. Each pattern moves the first difference further on.
        for _ in 0..OPENERS {
            let known = patterns.iter().find(|pattern| agrees_further(pattern, &old, &new)).cloned();
            let Some(pattern) = known.or_else(|| in_line(&old, &new)) else { break };
            (old, new) = (sorted(&pattern, &old).into_owned(), sorted(&pattern, &new).into_owned());
            if patterns.iter().all(|known| known.as_str() != pattern.as_str()) {
                patterns.push(pattern);
            }
        }
    }
    patterns.iter().map(Regex::to_string).chain(of_lines(&moved)).collect()
}

fn shared_start<'a>(one: &'a str, other: &str) -> &'a str {
    let same = one.chars().zip(other.chars()).take_while(|(a, b)| a == b);
    &one[..same.map(|(letter, _)| letter.len_utf8()).sum()]
}

/// Whether sorting what the pattern matches removes the first difference between two lines.
fn agrees_further(pattern: &Regex, old: &str, new: &str) -> bool {
    let differs_at = shared_start(old, new).len();
    let (sorted_old, sorted_new) = (sorted(pattern, old), sorted(pattern, new));
    let mut lists =
        pattern.find_iter(old).zip(pattern.find_iter(&sorted_old).zip(pattern.find_iter(&sorted_new)));
    old != new
        && lists.any(|(list, (old, new))| list.range().contains(&differs_at) && old.as_str() == new.as_str())
}

/// The list in which two lines first differ. It starts at a bracket or a colon, or else after a word.
fn in_line(old: &str, new: &str) -> Option<Regex> {
    let start = shared_start(old, new);
    let marks = start.rmatch_indices(['[', '{', '(', ':', '：']).take(OPENERS);
    let space = start.rmatch_indices(' ').find(|(at, _)| !start[..*at].ends_with([',', ';']));
    let mut candidates = marks.chain(space).flat_map(|(at, opener)| {
        let lists: &[&str] = match opener {
            "[" => &[r"([^\]]*)"],
            "{" => &["([^}]*)"],
            "(" => &["([^)]*)"],
            _ => &[r"([^.。\n]*)", r"(.*)\.", "(.*)"],
        };
        let label = label(&start[..at + opener.len()]);
        lists.iter().filter_map(move |list| Regex::new(&format!("{}{list}", label.as_ref()?)).ok())
    });
    candidates.find(|pattern| agrees_further(pattern, old, new))
}

/// Any run of lines that look like those that moved: with the same start, or with no space in them.
fn of_lines(moved: &[&str]) -> Option<String> {
    let start = moved.iter().copied().reduce(|start, line| shared_start(start, line))?;
    let start = start.split(|letter: char| letter.is_control() || IGNORED.contains(letter)).next()?;
    let start = &start[..start.find(char::is_alphanumeric).unwrap_or(start.len())];
    match start {
        "" if moved.iter().any(|line| line.contains(' ')) => None,
        "" => Some(r"(?m)(?:^\S+$\n?)+".into()),
        start => Some(format!(r"(?m)(?:^{}.*\n?)+", regex::escape(start))),
    }
}
