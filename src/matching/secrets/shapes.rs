//! Finds the secrets that text gives away by its form alone.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memchr2_iter;
use memchr::memmem::Finder;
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
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s+[A-Za-z0-9+/=]{32,})+",
    r"(?:jdbc:oracle:[a-z]+:|sqlplus (?:-[A-Za-z] )*)\w+/[!#-&(-.0-?A-\[\]-~]+@",
];

const LONGEST_NAME: usize = 64;
const LONGEST_URL: usize = 512;

// Setting up a search takes longer than running it on a short text.
static WIDE_COLON: LazyLock<Finder> = LazyLock::new(|| Finder::new("："));
static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
static FLAG_START: LazyLock<Finder> = LazyLock::new(|| Finder::new(" -"));

static SHAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?-u){}", SHAPES.join("|"))).expect("the shapes are valid"));

/// A key, and whether it is one only because of the text before it.
pub struct Shape {
    pub range: Range<usize>,
    pub is_labelled: bool,
}

/// Where `text`, plain or JSON, holds something shaped or labelled like a key. They may overlap.
pub fn key_shapes(text: &str) -> Vec<Shape> {
    let (signs, wide_colons) =
        (memchr2_iter(b'=', b':', text.as_bytes()), WIDE_COLON.find_iter(text.as_bytes()));
    let assigned = assignments(text, signs).chain(assignments(text, wide_colons));
    let labelled =
        url_passwords(text).chain(webhook_tokens(text, false)).chain(assigned).chain(flag_values(text));
    well_known(text).chain(labelled.map(|range| Shape { range, is_labelled: true })).collect()
}

fn well_known(text: &str) -> impl Iterator<Item = Shape> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let found = SHAPE.find_at(text, from)?;
            if let Some((before, password)) =
                found.as_str().strip_suffix('@').and_then(|login| login.split_once('/'))
            {
                from = found.end();
                if is_stand_in(password) || password.starts_with(['$', '%', '{', '<', '[']) {
                    continue;
                }
                return Some(Shape { range: found.start() + before.len() + 1..from - 1, is_labelled: true });
            }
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
    SCHEME_END.find_iter(text.as_bytes()).filter_map(|at| {
        let rest = &text[at + 3..];
        let end = rest.find(|letter: char| !letter.is_ascii_graphic() || r#"/?"'`\<>[]{},"#.contains(letter));
        let (login, _) = rest[..end.unwrap_or(rest.len())].rsplit_once('@')?;
        let (_, password) = login.split_once(':')?;
        let end = at + 3 + login.len();
        let is_pattern = password.starts_with('$') || password.bytes().all(|byte| b"*x.w+S".contains(&byte));
        (!is_pattern && !is_stand_in(password)).then(|| end - password.len()..end)
    })
}

/// The random parts of each webhook's path, with which anyone can post to it. `is_webhook` takes every
/// URL for one.
pub(super) fn webhook_tokens(text: &str, is_webhook: bool) -> impl Iterator<Item = Range<usize>> {
    const SHORTEST_TOKEN: usize = 16;
    let in_url = move |at: usize| {
        let rest = &text[at..text.floor_char_boundary(at + LONGEST_URL)];
        let end = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && !"/.:@_-~".contains(letter));
        let rest = rest[..end.unwrap_or(rest.len())].trim_end_matches(['.', ':']);
        let (host, path) = rest.split_once('/')?;
        let is_hook = is_webhook
            || host == "api.telegram.org"
            || host.split('.').any(|label| ["hook", "hooks", "webhook"].contains(&label))
            || ["api/webhooks/", "/hook/", "/webhook/"].iter().any(|part| rest.contains(part))
                && !path.contains("/blob/");
        let mut start = at + host.len() + 1;
        let parts = path.split('/').map(move |part| {
            start += part.len() + 1;
            start - part.len() - 1..start - 1
        });
        is_hook
            .then(|| parts.filter(|part| part.len() >= SHORTEST_TOKEN && is_scrambled(&text[part.clone()])))
    };
    SCHEME_END.find_iter(text.as_bytes()).filter_map(move |at| in_url(at + 3)).flatten()
}

/// The value in each `NAME_KEY=value`, as a `.env` file, a shell or a URL's query writes it, and in
/// each `NAME_KEY: value`, as YAML, JSON or a printed environment does. `signs` are where the `=` and `:` stand.
fn assignments(text: &str, signs: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    signs.filter_map(move |at| {
        let is_field = !text[at..].starts_with('=');
        let before = text[..at].strip_suffix(['"', '\'']).filter(|_| is_field).unwrap_or(&text[..at]);
        let (name, is_variable) = name_before(before.trim_end_matches(['\\', ' ']))?;
        let is_named = |header: &str| is_field && name.eq_ignore_ascii_case(header);
        let is_cookie = is_named("cookie") || is_named("set-cookie");
        let is_header = is_cookie || is_named("authorization");
        if at < next
            || !is_secret_name(name)
            || is_field && !is_variable && !is_header && !is_certain_name(name)
        {
            return None;
        }
        let is_spaced = is_field || before.ends_with(' ');
        let after = &text[text.ceil_char_boundary(at + 1)..];
        let after = if is_spaced { after.trim_start_matches(' ') } else { after };
        let unquoted = after.trim_start_matches('\\').strip_prefix(['"', '\'']);
        let mut rest = unquoted.unwrap_or(after);
        if is_header {
            // After the cookie's name, or a scheme such as `Token`.
            let value = rest
                .trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
            rest = value.strip_prefix(if is_cookie { '=' } else { ' ' })?;
        }
        let is_end = |letter: char| {
            !letter.is_ascii_graphic()
                || r#""'`\"#.contains(letter)
                || unquoted.is_none() && (!is_variable && letter == '&' || ",;<>()[]{}".contains(letter))
        };
        let (start, mut value) = (text.len() - rest.len(), &rest[..rest.find(is_end).unwrap_or(rest.len())]);
        if is_variable
            && !is_spaced
            && unquoted.is_none()
            && starts_line(&before[..before.len() - name.len()])
        {
            let whole = line_value(rest);
            let is_call =
                whole[value.len().min(whole.len())..].starts_with(['(', '[']) && !is_scrambled(whole);
            value = if is_call || whole.len() < value.len() { value } else { whole };
        }
        if is_variable && !is_spaced && unquoted.is_some() && is_certain_name(name) {
            value = quoted_phrase(rest).unwrap_or(value);
        }
        next = start + value.len();
        let is_code = value.starts_with(['$', '%', '{', '<']) || text[next..].starts_with(['(', '[']);
        // A field or a lower-case name is as likely to be code, where the value is another name.
        (!is_code && is_secret(name, value) && (is_variable && !is_spaced || is_scrambled(value)))
            .then_some(start..next)
    })
}

/// A value up to its closing quote, with the spaces in it.
fn quoted_phrase(rest: &str) -> Option<&str> {
    let end = rest.find(|letter: char| !(' '..='~').contains(&letter) || r#""'`\"#.contains(letter))?;
    let is_closed = rest[end..].trim_start_matches('\\').starts_with(['"', '\'']);
    Some(&rest[..end]).filter(|phrase| is_closed && !phrase.starts_with(' ') && !phrase.contains("your "))
}

/// The value in each `--api-key value` and `-u user:value` of a command line, if it looks random.
fn flag_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    FLAG_START.find_iter(text.as_bytes()).filter_map(|at| {
        let is_end = |letter: char| !letter.is_ascii_graphic() || r#""'`\;|&"#.contains(letter);
        let (flag, rest) = text[at + 1..].split_at(text[at + 1..].find(is_end)?);
        let rest = rest.strip_prefix(' ')?.trim_start_matches(['\\', '"', '\'']);
        let word = &rest[..rest.find(is_end).unwrap_or(rest.len())];
        let (name, value) = match flag {
            "-u" | "--user" => ("password", word.split_once(':').filter(|_| !word.contains("://"))?.1),
            _ => (flag.strip_prefix("--")?, word),
        };
        let end = text.len() - rest.len() + word.len();
        (is_scrambled(value) && !value.starts_with('$') && is_certain_name(name) && is_secret(name, value))
            .then(|| end - value.len()..end)
    })
}

/// Whether a name after this stands by itself, and not in a list such as `UID=app;PWD=…`.
fn starts_line(before: &str) -> bool {
    before.ends_with("\\n")
        || before.bytes().next_back().is_none_or(|last| !last.is_ascii_graphic() || last == b'"')
}

/// A value as a `.env` file has it, with any signs inside. It stops before another `;NAME=`.
fn line_value(rest: &str) -> &str {
    let end = rest.find(|letter: char| !letter.is_ascii_graphic() || r#""'`\"#.contains(letter));
    let word = &rest[..end.unwrap_or(rest.len())];
    let is_setting = |after: &str| {
        let rest = after.trim_start_matches(|letter: char| letter.is_ascii_uppercase() || letter == '_');
        rest.len() + 1 < after.len() && rest.starts_with('=')
    };
    let next = word.match_indices([';', ',']).map(|(at, _)| at).find(|at| is_setting(&word[at + 1..]));
    word[..next.unwrap_or(word.len())].trim_end_matches([',', ';', ')', ']', '}', '>'])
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
