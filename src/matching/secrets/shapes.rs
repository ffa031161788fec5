//! Finds the secrets that text gives away by its form alone.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::{memchr2_iter, memmem};
use regex::Regex;

use super::names::{is_certain_name, is_scrambled, is_secret, is_secret_name, is_stand_in};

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
    r"Basic [A-Za-z0-9+/]{8,}={0,2}",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[ -,.-~\s-]+?-----END [A-Z ]*PRIVATE KEY-----",
    // One that was cut short.
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s+[A-Za-z0-9+/=]{40,})+",
];

const LONGEST_NAME: usize = 64;

static SHAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?-u){}", SHAPES.join("|"))).expect("the shapes are valid"));

/// A key, and whether it is one only because of the text before it.
pub struct Shape {
    pub range: Range<usize>,
    pub is_labelled: bool,
}

/// Where `text`, plain or JSON, holds something shaped or labelled like a key. They may overlap.
pub fn key_shapes(text: &str) -> Vec<Shape> {
    let labelled = url_passwords(text).chain(assignments(text));
    well_known(text).chain(labelled.map(|range| Shape { range, is_labelled: true })).collect()
}

fn well_known(text: &str) -> impl Iterator<Item = Shape> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let found = SHAPE.find_at(text, from)?;
            let scheme = ["Bearer ", "Basic "].into_iter().find(|scheme| found.as_str().starts_with(scheme));
            let range = found.start() + scheme.map_or(0, str::len)..found.end();
            let key = &text[range.clone()];
            if starts_word(&text[..found.start()])
                && if scheme == Some("Basic ") { is_login(key) } else { looks_random(key) }
            {
                from = found.end();
                return Some(Shape { range, is_labelled: scheme.is_some() });
            }
            from = found.start() + 1;
        }
    })
}

/// Whether it is the base64 of `user:password`, and not a word as in "Basic training".
fn is_login(encoded: &str) -> bool {
    let login = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    login.is_some_and(|login| login.contains(':') && !login.contains(char::is_control))
}

/// The password in each `scheme://user:password@host`.
pub(super) fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text.as_bytes(), "://").filter_map(|at| {
        let rest = &text[at + 3..];
        let end = rest.find(|letter: char| !letter.is_ascii_graphic() || r#"/?"'`\<>[]{},"#.contains(letter));
        let (login, _) = rest[..end.unwrap_or(rest.len())].rsplit_once('@')?;
        let (_, password) = login.split_once(':')?;
        let end = at + 3 + login.len();
        let is_pattern = password.starts_with('$') || password.bytes().all(|byte| b"*x.w+S".contains(&byte));
        (!is_pattern && !is_stand_in(password)).then(|| end - password.len()..end)
    })
}

/// The value in each `NAME_KEY=value`, as a `.env` file, a shell or a URL's query writes it, and in
/// each `NAME_KEY: value`, as YAML, JSON or a printed environment does.
fn assignments(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    memchr2_iter(b'=', b':', text.as_bytes()).filter_map(move |at| {
        let is_field = text[at..].starts_with(':');
        let before = text[..at].strip_suffix(['"', '\'']).filter(|_| is_field).unwrap_or(&text[..at]);
        let (name, is_variable) = name_before(before.trim_end_matches(['\\', ' ']))?;
        if at < next || !is_secret_name(name) || is_field && !is_variable && !is_certain_name(name) {
            return None;
        }
        let is_spaced = is_field || before.ends_with(' ');
        let after = if is_spaced { text[at + 1..].trim_start_matches(' ') } else { &text[at + 1..] };
        let unquoted = after.trim_start_matches('\\').strip_prefix(['"', '\'']);
        let rest = unquoted.unwrap_or(after);
        let is_end = |letter: char| {
            !letter.is_ascii_graphic()
                || r#""'`\"#.contains(letter)
                || unquoted.is_none() && (!is_variable && letter == '&' || ",;<>()[]{}".contains(letter))
        };
        let (start, value) = (text.len() - rest.len(), &rest[..rest.find(is_end).unwrap_or(rest.len())]);
        next = start + value.len();
        let is_code = value.starts_with(['$', '%', '{', '<']) || text[next..].starts_with(['(', '[']);
        // A field or a lower-case name is as likely to be code, where the value is another name.
        (!is_code && is_secret(name, value) && (is_variable && !is_spaced || is_scrambled(value)))
            .then_some(start..next)
    })
}

/// The name that ends `before`, and whether it is in capitals like a variable's.
fn name_before(before: &str) -> Option<(&str, bool)> {
    let ending = |is_part: fn(&u8) -> bool| {
        let part = before.bytes().rev().take(LONGEST_NAME).take_while(|byte| *byte == b'_' || is_part(byte));
        &before[before.len() - part.count()..]
    };
    let capitals = ending(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let is_variable = capitals.contains(|letter: char| letter.is_ascii_uppercase());
    let name =
        if is_variable { capitals } else { ending(|byte| byte.is_ascii_alphanumeric() || *byte == b'-') };
    (!name.is_empty()).then_some((name, is_variable))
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
