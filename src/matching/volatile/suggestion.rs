//! An entry that a suite could add to its `volatile`, and how one is written for a text.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Ignored;
use super::shapes::{Form, Found, Kind, SHAPES, looks_random};
use crate::trace::now_ms;

/// With more labels than this for one shape, the shape alone is suggested.
const MOST_LABELS: usize = 8;
const LABEL_WORDS: usize = 2;
const LABEL_BYTES: usize = 24;
/// How far from now a count of seconds may be and still be taken for a time.
const NEAR_SECONDS: u64 = 400 * 24 * 60 * 60;
const CHINESE_WEEKDAYS: [char; 7] = ['一', '二', '三', '四', '五', '六', '日'];

/// Today's date, in the ways that programs write it.
static TODAY: LazyLock<[String; 8]> = LazyLock::new(|| {
    let now = jiff::ZonedDateTime::now();
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%m/%d/%Y",
        "%Y年%m月%d日",
        "%Y年%-m月%-d日",
        "%B %d, %Y",
        "%B %-d, %Y",
        "%-d %B %Y",
    ]
    .map(|form| now.strftime(form).to_string())
});

/// They sort in the order in which they must apply: a time with its date before a date alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Suggestion {
    Text { rank: usize, kind: Kind, shape: String, label: String },
    OrderIn(String),
    OrderOf(String),
}

/// What a stale trial could declare `volatile`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VolatileHint {
    pub suggestions: Vec<Suggestion>,
    /// With them, the recording answers every call.
    pub is_enough: bool,
}

impl Suggestion {
    /// What it lets differ.
    pub fn subject(&self) -> &'static str {
        match self {
            Self::Text { kind: Kind::Times, .. } => "times",
            Self::Text { kind: Kind::Ids, .. } => "ids",
            Self::Text { kind: Kind::Durations, .. } => "durations",
            Self::Text { kind: Kind::Listings, .. } => "the details of file listings",
            Self::Text { kind: Kind::Platform, .. } => "the platform",
            Self::OrderIn(_) | Self::OrderOf(_) => "the order of a set",
        }
    }

    pub fn entry(&self) -> Option<Ignored> {
        Some(match self {
            // To a suite's pattern, `\b` would find no edge between a digit and a Chinese character.
            Self::Text { shape, label, .. } => {
                let shape = shape.replace(r"\b", if label.is_empty() { r"(?-u:\b)" } else { "" });
                Ignored::Text(Regex::new(&format!("{label}{shape}")).ok()?)
            }
            Self::OrderIn(pattern) => Ignored::OrderIn(Regex::new(pattern).ok()?),
            Self::OrderOf(key) => Ignored::OrderOf(key.clone()),
        })
    }

    /// Whether it also matches text that has nothing to do with the difference, such as any other date.
    pub fn is_wide(&self) -> bool {
        let is_whole = |rank: usize| SHAPES.get(rank).is_some_and(|shape| shape.form == Form::Whole);
        let has_word =
            |label: &str| label.replace(r"\n", "").replace(r"\t", "").contains(char::is_alphabetic);
        matches!(self, Self::Text { rank, label, .. } if !has_word(label) && !is_whole(*rank))
    }

    /// The fewest that cover them all, in order.
    pub fn merge(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut all = Vec::from_iter(all);
        all.sort();
        all.dedup();
        let unlabelled = |one: &Self| match one.clone() {
            Self::Text { rank, kind, shape, .. } => Self::Text { rank, kind, shape, label: String::new() },
            other => other,
        };
        let shapes = all.chunk_by(|one, next| unlabelled(one) == unlabelled(next));
        let fewest = |labelled: &[Self]| match unlabelled(&labelled[0]) {
            bare if labelled.len() > MOST_LABELS || bare == labelled[0] => vec![bare],
            _ => labelled.to_vec(),
        };
        shapes.flat_map(fewest).collect()
    }

    /// For the `index`th of `found` in `text`, which an earlier run wrote as `other`.
    pub(super) fn of_text(text: &str, found: &[Found], index: usize, other: &str) -> Option<Self> {
        let Found { shape: rank, range } = &found[index];
        let (shape, value) = (&SHAPES[*rank], &text[range.clone()]);
        let before = &text[index.checked_sub(1).map_or(0, |last| found[last].range.end)..range.start];
        let lead = || lead(before, index == 0);
        let (label, mut pattern) = match shape.form {
            Form::Whole => (None, shape.pattern.to_owned()),
            Form::Labelled if shape.kind == Kind::Times && is_another_weekday(value) => return None,
            Form::Epoch if value[..10].parse::<i64>().ok()?.abs_diff(now_ms() / 1000) > NEAR_SECONDS => {
                return None;
            }
            Form::Labelled | Form::Epoch => (lead(), shape.pattern.to_owned()),
            Form::Named => {
                let name = value
                    .trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter));
                (Some(regex::escape(name)), "[0-9A-Za-z_-]+".to_owned())
            }
            Form::Random if value.len() == other.len() && (looks_random(value) || looks_random(other)) => {
                let is_hex =
                    value.bytes().chain(other.bytes()).all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
                (lead(), format!(r"\b[{}]{{{}}}\b", if is_hex { "0-9a-f" } else { "0-9A-Za-z" }, value.len()))
            }
            Form::Random => return None,
        };
        if range.len() == text.len() && shape.form != Form::Whole {
            pattern.push('$');
        }
        Some(Self::Text { rank: *rank, kind: shape.kind, shape: pattern, label: label.unwrap_or_default() })
    }
}

/// Whether a text is the same as in the recording only by luck: it describes this machine, is today's
/// date, or is a duration that was measured.
pub(super) fn will_differ(found: &Found, text: &str) -> bool {
    let (shape, value) = (&SHAPES[found.shape], &text[found.range.clone()]);
    let decimals =
        || value.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    let is_today = |text: &str| TODAY.iter().any(|today| text.contains(today));
    match shape.kind {
        _ if shape.form == Form::Whole => true,
        Kind::Times if value.contains(|letter: char| letter.is_ascii_digit()) => is_today(value),
        // A day of the week, just before or after the date.
        Kind::Times => {
            let start = text.floor_char_boundary(found.range.start.saturating_sub(2 * LABEL_BYTES));
            is_today(&text[start..text.ceil_char_boundary(found.range.end + LABEL_BYTES)])
        }
        Kind::Durations => decimals() >= 2,
        Kind::Platform => {
            value == "UTC" || value.contains('/') || text[..found.range.start].ends_with("shell>")
        }
        _ => false,
    }
}

/// A day of the week that it is nowhere on Earth was written by someone, and not by a clock.
fn is_another_weekday(value: &str) -> bool {
    let is_named = |hours: i64| {
        let time = jiff::Timestamp::from_millisecond(now_ms() + hours * 60 * 60 * 1000).unwrap_or_default();
        let number = time.strftime("%u").to_string().parse::<usize>().unwrap_or(1);
        value == time.strftime("%A").to_string()
            || value.replace('天', "日").ends_with(CHINESE_WEEKDAYS[number - 1])
    };
    !value.contains(|letter: char| letter.is_ascii_digit()) && ![-12, 0, 14].into_iter().any(is_named)
}

/// A pattern for what comes before a value: the last words, on its own line or the one above, or else the
/// marks between it and the previous value, or the start of the text.
fn lead(before: &str, is_first: bool) -> Option<String> {
    let mut rest = before;
    while let Some(shorter) =
        [" ", "\n", "\r", "\t", r"\n", r"\t"].iter().find_map(|gap| rest.strip_suffix(gap))
    {
        rest = shorter;
    }
    let gap =
        regex::escape(&before[rest.len()..]).replace('\n', r"\n").replace('\r', r"\r").replace('\t', r"\t");
    let mark = || {
        rest.chars().next_back().filter(|mark| mark.is_ascii_punctuation() || "，。、：（".contains(*mark))
    };
    let words = label(rest)
        .map(|label| anchored(label, rest, is_first))
        .or_else(|| mark().map(|mark| regex::escape(&mark.to_string())));
    let lead = words.unwrap_or_default() + &gap;
    if is_first && before.is_empty() {
        Some("^".into())
    } else {
        Some(lead).filter(|lead| !lead.trim().is_empty())
    }
}

/// One word also ends longer labels, as `date:` ends `due date:`, so it takes what stands before it.
fn anchored(label: String, before: &str, is_first: bool) -> String {
    let mut words = label
        .split(|letter: char| !letter.is_ascii_alphabetic() && letter != '_')
        .filter(|word| !word.is_empty());
    let (Some(word), None) = (words.next(), words.next()) else { return label };
    let Some(at) = before.rfind(word).filter(|_| label.starts_with(word)) else { return label };
    let start = before[..at].trim_end_matches(' ');
    let gap = if start.len() < at { " +" } else { "" };
    let anchor = match start.chars().next_back() {
        None if is_first => "(?m)^".into(),
        Some('\n') => "(?m)^".into(),
        Some('n') if start.ends_with(r"\n") => r"\\n".into(),
        Some(mark) if mark.is_ascii_punctuation() => regex::escape(&mark.to_string()),
        _ => return label,
    };
    format!("{anchor}{gap}{label}")
}

/// A pattern for the last few words of `before`. It stops at a digit, which is likely to belong to one case.
pub(super) fn label(before: &str) -> Option<String> {
    let is_word = |letter: char| letter.is_alphabetic() || letter == '_';
    let (mut start, mut words) = (before.len(), 0);
    for (at, letter) in before.char_indices().rev() {
        let ends_word = is_word(letter) && !before[start..].starts_with(is_word);
        let is_plain =
            is_word(letter) || letter == ' ' || letter.is_ascii_punctuation() || "：（，。".contains(letter);
        let ends_clause = words > 0 && !is_word(letter) && letter != ' ';
        let is_escape = is_word(letter) && before[..at].ends_with('\\');
        if !is_plain
            || is_escape
            || ends_clause
            || ends_word && words == LABEL_WORDS
            || before.len() - at > LABEL_BYTES
        {
            break;
        }
        (start, words) = (at, words + usize::from(ends_word));
    }
    (words > 0).then(|| regex::escape(before[start..].trim_start()))
}
