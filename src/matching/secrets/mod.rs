//! What counts as a secret.

mod addresses;
mod arguments;
mod literals;
mod names;
mod shapes;

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem::Finder;
use regex::Regex;

pub use self::arguments::in_arguments;
pub(super) use self::literals::Literals;
pub(super) use self::names::can_be_secret;
pub use self::names::{is_scrambled, is_secret_name};
pub(super) use self::shapes::key_shapes;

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
    /// One for each of `values`.
    finders: Vec<Finder<'static>>,
    /// The environment's variables that are named like a secret.
    variables: HashMap<String, String>,
}

impl Masker {
    /// Compiles the shapes of keys now, so that the first trials need not wait for them.
    pub(crate) fn prepare() {
        key_shapes("");
    }

    /// `values` and `patterns` each come with the name for their placeholder.
    pub fn new(values: impl IntoIterator<Item = (String, String)>, patterns: Vec<(String, Regex)>) -> Self {
        let patterns = patterns.into_iter().map(|(name, pattern)| (name.into(), pattern)).collect();
        let mut masker = Self { patterns, ..Self::default() };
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
        let named = others.iter().filter(|(name, _)| is_secret_name(name));
        let variables = named.map(|(name, value)| (name.to_string(), value.trim().to_owned())).collect();
        Self { variables, ..Self::new(keys, patterns).with_settings(others) }
    }

    /// Also masks each value whose name says that it is secret, and the credentials in each address.
    #[must_use]
    pub fn with_settings<'a>(mut self, settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        for (name, value) in settings {
            let value = value.trim();
            if names::is_secret(name, value) {
                self.add(name, value);
                // A program may use one key of a list, or the token of `Bearer …`.
                let parts =
                    value.split([' ', ',']).filter(|part| part.len() < value.len() && is_scrambled(part));
                parts.for_each(|part| self.add(name, part));
            } else if name.to_ascii_uppercase().ends_with("_HEADERS") && !value.starts_with('{') {
                // OpenTelemetry's exporters take `name=value` pairs, and a service may call its key anything.
                let words = value.split([',', '=', ':', ' ']).flat_map(|word| word.split("%20"));
                words.filter(|word| is_scrambled(word)).for_each(|word| self.add(name, word));
            } else if value.starts_with('{') {
                key_shapes(value).into_iter().for_each(|shape| self.add(name, &value[shape.range]));
            } else {
                addresses::in_address(name, value).iter().for_each(|credential| self.add(name, credential));
            }
        }
        self
    }

    fn add(&mut self, name: &str, value: &str) {
        if can_be_secret(value) && !self.values.contains(value) {
            self.finders.push(Finder::new(value).into_owned());
            self.values.insert(value, Kind::named(name));
            // A form writes a space as `+`.
            self.values.insert(&value.replace(' ', "+"), Kind::named(name));
        }
    }

    /// Whether `value` is all that the environment variable of this name holds.
    pub(super) fn is_variable(&self, name: &str, value: &str) -> bool {
        self.variables.get(name).is_some_and(|held| held == value)
    }

    /// What a variable that is named like a secret holds, if that is not masked.
    pub(super) fn stand_in(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !self.values.contains(value))
    }

    /// Whether `text` holds a named value just as it is. It takes next to no time.
    pub(crate) fn holds_value(&self, text: &str) -> bool {
        self.finders.iter().any(|finder| finder.find(text.as_bytes()).is_some())
    }

    /// Whether it holds such a value, or a match of a pattern.
    pub(crate) fn finds_plainly(&self, text: &str) -> bool {
        self.holds_value(text) || self.patterns.iter().any(|(_, pattern)| pattern.is_match(text))
    }

    /// Whether it has no named value and no pattern.
    pub(crate) fn is_empty(&self) -> bool {
        self.finders.is_empty() && self.patterns.is_empty()
    }

    /// Whether any of `text` would be masked.
    pub fn finds(&self, text: &str) -> bool {
        self.values.find(text).next().is_some()
            || !key_shapes(text).is_empty()
            || self.patterns.iter().any(|(_, pattern)| pattern.is_match(text))
    }
}
