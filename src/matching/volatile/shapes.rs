//! The shapes of text that usually differs from run to run: times, ids, durations and the platform.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use self::Form::{Epoch, Labelled, Named, Random, Whole};
use self::Kind::{Durations, Ids, Listings, Platform, Times};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Times,
    Ids,
    Durations,
    Listings,
    Platform,
}

/// How a pattern is written for a shape.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// As it is. Such text describes the machine, so it will differ on another.
    Whole,
    /// After the words that come before it, so that other text of this shape still counts.
    Labelled,
    /// The same, for letters and digits of one length. A word or a number has this shape too.
    Random,
    /// The same, for the seconds since 1970. A phone number has this shape too.
    Epoch,
    /// It starts with its own name.
    Named,
}

pub(super) struct Shape {
    pub kind: Kind,
    pub form: Form,
    pub pattern: &'static str,
}

const fn shape(kind: Kind, form: Form, pattern: &'static str) -> Shape {
    Shape { kind, form, pattern }
}

macro_rules! month {
    () => {
        "(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]*"
    };
}

/// A date takes its day of the week with it, since that may be the same in two runs by luck.
macro_rules! weekday {
    () => {
        "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
    };
}

/// Where two start at the same place, the first is taken. None has a group that captures. A line may end in a
/// backslash and `n`, where a tool's result is JSON.
pub(super) const SHAPES: &[Shape] = &[
    shape(
        Listings,
        Whole,
        r"(?:total \d+(?:\s+|\\n))?[-dl][-rwxsStT]{9}\S? +\d+ \S+ +\S+ +\d+ \S+ +\d+ +[\d:]+",
    ),
    shape(
        Platform,
        Whole,
        r"(?:Linux|Darwin|Windows|macOS)[ -](?:\S+ )?\d[^\\\n]*(?:x86_64|aarch64|arm64|AMD64)",
    ),
    // Codex counts the bytes of a command's output, with the paths and user names in it.
    shape(Platform, Whole, r"Original token count: \d+"),
    shape(Platform, Whole, r"platform \w+ -- Python [^\\\n]*"),
    shape(Ids, Labelled, r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    shape(
        Ids,
        Named,
        r"(?i:\b(?:(?:request|trace|span|session|run|thread|chunk|process)[ _-]?id|pid))[\\\x22' :=]{1,6}[0-9A-Za-z_-]+",
    ),
    shape(Ids, Labelled, r"\btmp(?:[a-z0-9_]{8}|\.[0-9A-Za-z]{10})\b"),
    shape(Ids, Labelled, r"pytest-of-\w+/pytest-\d+"),
    shape(Ids, Labelled, r"(?:localhost|127\.0\.0\.1):\d+"),
    shape(Ids, Labelled, r"\b0x[0-9a-fA-F]{6,}"),
    shape(Times, Labelled, r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z| ?[+-]\d\d:?\d\d)?"),
    shape(Times, Labelled, r"\d{4}-\d\d-\d\d"),
    shape(Times, Labelled, r"\d{4}/\d\d?/\d\d?"),
    shape(Times, Labelled, r"\d\d?[/.]\d\d?[/.]\d{4}"),
    shape(Times, Labelled, r"\d{4} ?年 ?\d\d? ?月 ?\d\d? ?日"),
    shape(Times, Labelled, concat!(weekday!(), r"\d\d? ", month!(), r" \d{4}")),
    shape(Times, Labelled, concat!(weekday!(), month!(), r" +\d\d?(?:st|nd|rd|th)?, \d{4}")),
    shape(
        Times,
        Labelled,
        concat!(weekday!(), month!(), r" +\d\d? \d\d:\d\d(?::\d\d(?: [AP]M)?(?: [-+A-Z0-9]+)? \d{4}|:\d\d)?"),
    ),
    shape(Times, Labelled, r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"),
    shape(Times, Labelled, r"(?:星期|周)(?:一|二|三|四|五|六|日|天)"),
    shape(Durations, Labelled, r"\b\d:\d\d:\d\d\.\d+"),
    shape(Times, Labelled, r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?"),
    shape(Times, Labelled, r"\d\d?(?:时|点)\d\d?分(?:\d\d?秒)?"),
    shape(Durations, Labelled, r"\d+(?:\.\d+)? ?(?:seconds?|secs?|毫秒|秒)"),
    shape(Durations, Labelled, r"(?:\d+m)?\d+(?:\.\d+)? ?(?:ms|µs|s)\b"),
    shape(Times, Epoch, r"\b(?:1[6-9]|2[01])\d{8}(?:\d{9}|\d{6}|\d{3}|\.\d+)?\b"),
    shape(Platform, Labelled, r"[Pp]ython ?3\.\d+(?:\.\d+)?"),
    shape(Platform, Labelled, r"\b(?:[Ll]inux|[Dd]arwin|macOS|[Ww]indows|win32)\b"),
    shape(Platform, Labelled, r"\b(?:x86_64|x64|amd64|aarch64|arm64)\b"),
    shape(Platform, Labelled, r"\b(?:ba|z|da|fi)?sh\b"),
    shape(Platform, Labelled, r"\b(?:UTC|(?:Africa|America|Asia|Australia|Etc|Europe|Pacific)/[A-Za-z_]+)"),
    shape(Ids, Random, r"[0-9A-Za-z]{16,}|[0-9a-f]{6,}\b"),
];

/// It reads bytes, so that a word ends where Chinese begins.
static ANY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<_> = SHAPES.iter().map(|shape| format!("({})", shape.pattern)).collect();
    RegexBuilder::new(&groups.join("|")).unicode(false).build().expect("the patterns are valid")
});

/// A piece of text that has one of the shapes.
pub(super) struct Found {
    /// An index into [`SHAPES`].
    pub shape: usize,
    pub range: Range<usize>,
}

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\(?:[nrt]|u[0-9a-fA-F]{4})").expect("the pattern is valid"));

pub(super) fn find(text: &str) -> Vec<Found> {
    // The letters and digits of an escape are no part of the word that follows it.
    let plain = ESCAPE.replace_all(text.as_bytes(), |escape: &Captures<'_>| vec![b'\n'; escape[0].len()]);
    let found = ANY_SHAPE.captures_iter(&plain).filter_map(|groups| {
        let range = groups.get(0)?.range();
        let shape = groups.iter().skip(1).position(|group| group.is_some())?;
        text.get(range.clone()).map(|_| Found { shape, range })
    });
    found.collect()
}

/// `text` with `mark` in the place of each of `found`.
pub(super) fn without<'a>(text: &str, found: impl IntoIterator<Item = &'a Found>, mark: &str) -> String {
    crate::matching::placeholder::splice(text, found.into_iter().map(|found| (found.range.clone(), mark)))
}

/// Whether letters and digits are mixed, as they are in neither a word nor a number.
pub(super) fn looks_random(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_digit())
        && text.contains(|letter: char| letter.is_ascii_alphabetic())
}

/// As [`find`], less the plain words and numbers.
pub(super) fn find_sure(text: &str) -> Vec<Found> {
    let mut found = find(text);
    found.retain(|found| SHAPES[found.shape].form != Random || looks_random(&text[found.range.clone()]));
    found
}
