//! What counts as a secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::chat::Digest;

pub(super) const PLACEHOLDER_START: &str = "[secret:";

/// Shorter values are stand-ins such as `none` or `not-needed`, which also occur as plain words.
const SHORTEST_SECRET: usize = 12;

const SECRET_NAME_ENDINGS: &[&str] =
    &["API_KEY", "APIKEY", "_TOKEN", "_SECRET", "SECRET_KEY", "ACCESS_KEY", "PASSWORD"];

/// Each shape starts with a literal, which keeps the search fast.
const SHAPES: &[&str] = &[
    r"sk-[A-Za-z0-9_-]{20,}",
    r"(?:gsk_|xai-|pplx-|hf_|gh[pousr]_|npm_)[A-Za-z0-9]{30,}",
    r"(?:github_pat_|glpat-|tgp_v1_|lsv2_)[A-Za-z0-9_-]{20,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"xox[abprs]-[A-Za-z0-9-]{20,}",
    r"AIza[A-Za-z0-9_-]{35}",
    r"A[KS]IA[A-Z0-9]{16}(?-u:\b)",
    r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}",
    r"Bearer [A-Za-z0-9._~+/-]{24,}=*",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[ -,.-~\s-]+?-----END [A-Z ]*PRIVATE KEY-----",
];

/// What people look for to catch a leak.
const KEY_STARTS: &[&str] = &[
    "sk-",
    "sk-proj",
    "sk-proj-",
    "sk-ant",
    "sk-ant-",
    "sk_live_",
    "gsk_",
    "xai-",
    "hf_",
    "ghp_",
    "github_pat_",
    "xoxb-",
    "AIza",
    "AKIA",
    "eyJ",
];
const TELLING_PART: usize = 10;

static SHAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?-u){}", SHAPES.join("|"))).expect("the shapes are valid"));

/// The text that stands for the secret of this name.
pub fn placeholder(name: &str) -> String {
    format!("{PLACEHOLDER_START}{name}]")
}

/// A value with the text that replaces it.
#[derive(Clone)]
pub(super) struct Secret {
    pub value: String,
    pub placeholder: String,
}

impl Secret {
    /// A few digits of the digest keep two values of one kind apart.
    pub fn of_kind(kind: &str, value: &str) -> Self {
        let mark = Digest::of(value).0 as u16;
        Self { value: value.to_owned(), placeholder: placeholder(&format!("{kind}-{mark:04x}")) }
    }
}

/// Finds secrets: known values, well-known key shapes and a suite's own patterns.
#[derive(Default)]
pub struct Masker {
    /// Longest first, so that a value inside another does not leave the rest showing.
    pub(super) values: Vec<Secret>,
    pub(super) patterns: Vec<(String, Regex)>,
}

impl Masker {
    /// `values` and `patterns` each come with the name for their placeholder.
    pub fn new(values: impl IntoIterator<Item = (String, String)>, patterns: Vec<(String, Regex)>) -> Self {
        let mut values: Vec<Secret> = values
            .into_iter()
            .map(|(name, value)| Secret { value: value.trim().to_owned(), placeholder: placeholder(&name) })
            .filter(|secret| can_be_secret(&secret.value))
            .collect();
        values.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        Self { values, patterns }
    }

    /// Masks the providers' key variables, and any other whose name and value look like a secret's.
    pub fn of_environment<'a>(
        variables: impl IntoIterator<Item = (&'a str, &'a str)>,
        key_variables: &[&str],
        patterns: Vec<(String, Regex)>,
    ) -> Self {
        let secret = variables.into_iter().filter(|(name, value)| {
            key_variables.contains(name)
                || SECRET_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !value.starts_with('/')
        });
        Self::new(secret.map(|(name, value)| (name.to_owned(), value.to_owned())), patterns)
    }

    /// Whether `text` is the start of a well-known key, holds a known value, or is a telling part of one.
    pub fn hides(&self, text: &str) -> bool {
        let overlaps =
            |value: &str| text.contains(value) || text.len() >= TELLING_PART && value.contains(text);
        self.values.iter().any(|secret| overlaps(&secret.value)) || KEY_STARTS.contains(&text)
    }

    /// Whether any of `text` would be masked.
    pub fn finds(&self, text: &str) -> bool {
        self.values.iter().any(|secret| text.contains(&secret.value))
            || key_shapes(text).next().is_some()
            || self.patterns.iter().any(|(_, pattern)| pattern.is_match(text))
    }
}

pub(super) fn can_be_secret(value: &str) -> bool {
    value.len() >= SHORTEST_SECRET && !value.starts_with(PLACEHOLDER_START)
}

/// Where `text`, plain or JSON, holds something shaped like a key.
pub(super) fn key_shapes(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let found = SHAPE.find_at(text, from)?;
            let scheme = if found.as_str().starts_with("Bearer ") { "Bearer ".len() } else { 0 };
            let key = found.start() + scheme..found.end();
            if starts_word(&text[..found.start()]) && looks_random(&text[key.clone()]) {
                from = found.end();
                return Some(key);
            }
            from = found.start() + 1;
        }
    })
}

/// Rules out `task-…`, and base64 that happens to hold a prefix. An escape ends a word too.
fn starts_word(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'\\', b'u', _, _, _, _] | [.., b'%', _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric() && *last != b'+',
    }
}

/// Rules out hyphenated words such as `sk-learn-pipeline-for-beginners`.
fn looks_random(key: &str) -> bool {
    key.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
        || key.split(['-', '_']).any(|word| word.len() >= 20)
}
