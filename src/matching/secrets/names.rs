//! Tells from a setting's name and value whether it is a secret.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::shapes::url_passwords;
use crate::matching::placeholder::START;

/// Shorter values are stand-ins such as `not-needed`, which also occur as plain words.
const SHORTEST_SECRET: usize = 12;
/// A value that mixes letters with digits or signs is no plain word, so it may be shorter.
const SHORTEST_PASSWORD: usize = 8;

/// A word that ends in one of these names a secret, as `PGPASSWORD` does.
const SECRET_ENDINGS: &[&str] = &[
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
];
/// These name a secret only as whole words, and also name things that are not.
const SECRET_WORDS: &[&str] =
    &["key", "keys", "pass", "pwd", "pw", "pat", "auth", "authorization", "credential", "credentials", "sig"];
/// Before such a word, these make it something else: `CACHE_KEY`, `next_page_token`.
const HARMLESS_BEFORE: &[&str] = &[
    "public",
    "publishable",
    "cache",
    "idempotency",
    "page",
    "next",
    "continuation",
    "sort",
    "partition",
    "object",
    "project",
    "issue",
    "eos",
    "bos",
    "pad",
    "stop",
];
/// At the end of a name, these make it a fact about a secret: `API_KEY_FILE`.
const HARMLESS_LAST: &[&str] = &[
    "file",
    "path",
    "dir",
    "sock",
    "url",
    "uri",
    "endpoint",
    "host",
    "domain",
    "id",
    "name",
    "user",
    "username",
    "email",
    "type",
    "mode",
    "method",
    "provider",
    "header",
    "prefix",
    "env",
    "var",
    "model",
    "version",
    "region",
    "scope",
    "scopes",
    "audience",
    "issuer",
    "algorithm",
    "arn",
    "command",
];

/// `dbPassword2` has the words `db` and `password`.
fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Z]+[a-z]*|[a-z]+").expect("the pattern is valid"));
    WORD.find_iter(name).map(|word| word.as_str().to_ascii_lowercase()).collect()
}

fn ends_like_secret(word: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

pub fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    // Most names hold none of the words, and are not worth splitting.
    if lower == "pwd" || !SECRET_ENDINGS.iter().chain(SECRET_WORDS).any(|word| lower.contains(word)) {
        return false;
    }
    let words = words(name);
    let is_among = |index: usize, list: &[&str]| list.contains(&words[index].as_str());
    (0..words.len()).any(|index| {
        (ends_like_secret(&words[index]) || is_among(index, SECRET_WORDS))
            && (index == 0 || !is_among(index - 1, HARMLESS_BEFORE))
            && !is_among(words.len() - 1, HARMLESS_LAST)
    })
}

pub fn can_be_secret(value: &str) -> bool {
    let is_mixed = value.contains(char::is_alphabetic)
        && value.contains(|letter: char| !letter.is_alphabetic() && !"-_ .".contains(letter));
    value.len() >= if is_mixed { SHORTEST_PASSWORD } else { SHORTEST_SECRET } && !value.contains(START)
}

pub(super) fn is_secret(name: &str, value: &str) -> bool {
    if !can_be_secret(value) || !is_secret_name(name) || is_path(value) {
        return false;
    }
    let words = words(name);
    let is_certain = words.last().is_some_and(|last| ends_like_secret(last) || last == "pass")
        || matches!(&words[..], [.., kind, key] if key == "key" && ["api", "secret", "access"].contains(&&**kind));
    let is_identifier = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"_. ".contains(&byte));
    is_certain || !is_identifier && !value.contains("://") && value.contains(char::is_alphabetic)
}

/// Base64 may start with `/` too, but not with a word and another `/`.
fn is_path(value: &str) -> bool {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:[~.]/|\.\./|[A-Za-z]:[\\/]|/[A-Z.]?[a-z_-]{3,}[0-9]*(?:/|\.[a-z]+$|$))")
            .expect("the pattern is valid")
    });
    PATH.is_match(value)
}

/// The credentials in a URL or a connection string, as the program that reads it gets them.
pub(super) fn in_address(address: &str) -> Vec<String> {
    let passwords = url_passwords(address).map(|range| &address[range]);
    let fields = address.split(['?', '&', ';', ' ']).filter_map(|field| field.split_once('='));
    let fields = fields.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value);
    passwords.chain(fields).map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned()).collect()
}

/// A command's arguments as settings: `--token=x`, `--token x`, `TOKEN=x`, `X-Key: x`, or an address.
pub fn in_arguments(argv: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let flagged = argv.windows(2).filter(|pair| pair[0].starts_with('-') && !pair[1].starts_with('-'));
    let flagged = flagged.map(|pair| (pair[0].as_str(), pair[1].as_str()));
    let labelled = argv.iter().filter_map(|argument| {
        let header =
            || argument.split_once(": ").and_then(|(name, rest)| Some((name, rest.rsplit(' ').next()?)));
        header().or_else(|| argument.split_once('=')).filter(|(name, _)| !name.contains([' ', '/']))
    });
    let named = flagged.chain(labelled).map(|(name, value)| (name.trim_start_matches('-'), value));
    named.chain(argv.iter().map(|argument| ("argument", argument.as_str())))
}
