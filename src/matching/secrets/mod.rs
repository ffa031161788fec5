//! What counts as a secret.

mod literals;
mod names;
mod shapes;

use std::sync::Arc;

use regex::Regex;

pub(super) use self::literals::Literals;
pub(super) use self::names::can_be_secret;
pub use self::names::{in_arguments, is_scrambled, is_secret_name};
pub(super) use self::shapes::key_shapes;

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

/// Why a value is secret, which decides its placeholder.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// The value of this variable or credential. Another value under the same name asks the same question.
    Named(Arc<str>),
    /// Shaped or labelled like a key.
    Key,
    /// A match of the suite's pattern of this name.
    Pattern(Arc<str>),
}

impl Kind {
    pub const KEY_NAME: &str = "key";

    /// Keeps the characters that a placeholder may hold.
    pub fn named(name: &str) -> Self {
        Self::Named(name.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "_").into())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Named(name) | Self::Pattern(name) => name,
            Self::Key => Self::KEY_NAME,
        }
    }

    pub fn is_named(&self) -> bool {
        matches!(self, Self::Named(_))
    }
}

/// The secrets known before a run: named values, and a suite's own patterns.
#[derive(Default)]
pub struct Masker {
    pub(super) values: Literals,
    pub(super) patterns: Vec<(Arc<str>, Regex)>,
}

impl Masker {
    /// Compiles the shapes of keys now, so that the first trials need not wait for them.
    pub(crate) fn prepare() {
        key_shapes("");
    }

    /// `values` and `patterns` each come with the name for their placeholder.
    pub fn new(values: impl IntoIterator<Item = (String, String)>, patterns: Vec<(String, Regex)>) -> Self {
        let patterns = patterns.into_iter().map(|(name, pattern)| (name.into(), pattern)).collect();
        let mut masker = Self { values: Literals::default(), patterns };
        values.into_iter().for_each(|(name, value)| masker.add(&name, value.trim()));
        masker
    }

    /// Masks the providers' key variables, and the secrets among the other variables.
    pub fn of_environment<'a>(
        variables: impl IntoIterator<Item = (&'a str, &'a str)>,
        key_variables: &[&str],
        patterns: Vec<(String, Regex)>,
    ) -> Self {
        let (keys, others): (Vec<_>, Vec<_>) =
            variables.into_iter().partition(|(name, _)| key_variables.contains(name));
        let keys = keys.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self::new(keys, patterns).with_settings(others)
    }

    /// Also masks each value whose name says that it is secret, and the credentials in each address.
    #[must_use]
    pub fn with_settings<'a>(mut self, settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        for (name, value) in settings {
            let value = value.trim();
            if names::is_secret(name, value) {
                self.add(name, value);
            } else {
                names::in_address(value).iter().for_each(|credential| self.add(name, credential));
            }
        }
        self
    }

    fn add(&mut self, name: &str, value: &str) {
        if can_be_secret(value) {
            self.values.insert(value, Kind::named(name));
            // A form writes a space as `+`.
            self.values.insert(&value.replace(' ', "+"), Kind::named(name));
        }
    }

    /// Whether `text` is the start of a well-known key, holds a known value, or is a telling part of one.
    pub fn hides(&self, text: &str) -> bool {
        KEY_STARTS.contains(&text)
            || self.values.find(text).next().is_some()
            || text.len() >= TELLING_PART && self.values.named().any(|(value, _)| value.contains(text))
    }

    /// Whether any of `text` would be masked.
    pub fn finds(&self, text: &str) -> bool {
        self.values.find(text).next().is_some()
            || !key_shapes(text).is_empty()
            || self.patterns.iter().any(|(_, pattern)| pattern.is_match(text))
    }
}
