//! Finds the credentials in an exchange with a host that is no model provider, by the names that they go by.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::chat::{Body, Digest, Response};
use crate::matching::{is_scrambled, is_secret_name, placeholders_in};

/// A name and its value. For a credential, the name is that of its placeholder.
pub(super) type Pair = (String, String);

/// Credentials that no word in their names gives away.
const OTHER_NAMES: &[&str] = &["jwt", "sessionid", "appid"];
/// A token with none of these in its name may as well be a coin's, a page's or a record's.
const KINDS_OF_TOKEN: &[&str] = &["access", "refresh", "auth", "api", "session", "bearer", "idtoken", "csrf"];
/// A value of this length is taken for a secret even if it does not look random.
const LONG: usize = 20;

/// An XML element that holds only text, or a part of a multipart form that holds one line.
static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<(?:\w+:)?(\w+)(?: [^<>]*)?>([^<\s]+)</|; name="([^"]+)"\r\n\r\n([^\r\n]+)\r\n--"#)
        .expect("the pattern is valid")
});

pub(super) fn in_request(url: &Url, headers: &[Pair], body: &[u8]) -> Vec<Pair> {
    let fields = url.query_pairs().into_owned().chain(fields(body)).filter_map(of_field);
    let segments = url.path_segments().into_iter().flatten();
    let is_webhook =
        url.host_str().is_some_and(|host| host.starts_with("hooks.")) || url.path().contains("hook");
    let in_path = segments.filter(|segment| is_webhook && segment.len() >= LONG && is_scrambled(segment));
    in_headers(headers).into_iter().chain(fields).chain(in_path.map(kept_apart)).collect()
}

/// Such as a cookie, or the token of a login.
pub(super) fn in_response(response: &Response) -> Vec<Pair> {
    in_headers(&response.headers)
        .into_iter()
        .chain(body_fields(response).into_iter().filter_map(of_field))
        .collect()
}

/// Every named value in a response that could be a credential.
pub(super) fn candidates(response: &Response) -> Vec<Pair> {
    [in_headers(&response.headers), body_fields(response)].concat()
}

fn in_headers(headers: &[Pair]) -> Vec<Pair> {
    let of_header = |(name, value): &Pair| -> Vec<Pair> {
        let cookies = value.split(';').filter_map(|cookie| cookie.trim().split_once('='));
        let named = |value: &str| vec![(name.clone(), value.to_owned())];
        let cookies = cookies.map(|(name, value)| (format!("cookie-{name}"), value.to_owned()));
        match name.as_str() {
            "cookie" => cookies.collect(),
            "set-cookie" => cookies.take(1).collect(),
            "www-authenticate" => Vec::new(),
            "authorization" => named(value.rsplit(' ').next().unwrap_or_default()),
            name if is_secret_name(name) => named(value),
            _ => Vec::new(),
        }
    };
    let plain =
        |(name, value): Pair| (name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-"), value);
    headers.iter().flat_map(of_header).map(plain).collect()
}

fn body_fields(response: &Response) -> Vec<Pair> {
    if let Body::Text(text) = &response.body { fields(text.as_bytes()) } else { Vec::new() }
}

/// Every named text in a body of JSON or XML, or in a form.
fn fields(body: &[u8]) -> Vec<Pair> {
    let Ok(json) = serde_json::from_slice::<Value>(body) else {
        if let Some(form) = as_form(body) {
            return form_urlencoded::parse(form.as_bytes()).into_owned().collect();
        }
        let pair = |found: regex::Captures<'_>| {
            let (_, [name, value]) = found.extract();
            (name.to_owned(), value.to_owned())
        };
        return TAGGED.captures_iter(&String::from_utf8_lossy(body)).map(pair).collect();
    };
    let (mut open, mut found) = (vec![(String::new(), json)], Vec::new());
    while let Some((name, value)) = open.pop() {
        match value {
            Value::String(text) => found.push((name, text)),
            Value::Array(items) => open.extend(items.into_iter().map(|item| (name.clone(), item))),
            Value::Object(inner) => open.extend(inner),
            _ => {}
        }
    }
    found
}

pub(super) fn as_form(body: &[u8]) -> Option<&str> {
    let is_form =
        body.iter().all(u8::is_ascii_graphic) && !matches!(body.first(), Some(b'{' | b'[' | b'"' | b'<'));
    str::from_utf8(body).ok().filter(|_| is_form)
}

/// A sure credential is named after its field, so that a new one still matches. A `key` or a `token` is as
/// often plain data.
fn of_field((name, value): Pair) -> Option<Pair> {
    let word = name.to_ascii_lowercase().replace(['_', '-'], "");
    if !is_secret_name(&name) && !OTHER_NAMES.contains(&word.as_str()) {
        return None;
    }
    let word = word.trim_end_matches('s');
    let is_doubtful = word.ends_with("key") && !word.contains("api")
        || word.ends_with("token") && !KINDS_OF_TOKEN.iter().any(|kind| word.contains(kind))
        || word.ends_with("id");
    match is_doubtful {
        false => Some((name.to_ascii_lowercase(), value)),
        true if is_scrambled(&value) || word.ends_with("token") && value.len() >= LONG => {
            Some(kept_apart(&value))
        }
        true => None,
    }
}

/// A few digits of its digest keep one value from matching the recording of another.
fn kept_apart(value: &str) -> Pair {
    (format!("credential-{:04x}", Digest::of(value).0 as u16), value.to_owned())
}

/// Undoes the encoding of each credential in a query or a form, so that it is masked as it is anywhere
/// else, and of each placeholder that a replay's program sends back.
pub(super) fn decoded_in(pairs: &str) -> String {
    let is_one = |pair: &Pair| placeholders_in(&pair.1).next().is_some() || of_field(pair.clone()).is_some();
    let plain = |written: &str| match form_urlencoded::parse(written.as_bytes()).into_owned().find(is_one) {
        Some((name, value)) => format!("{name}={value}"),
        None => written.to_owned(),
    };
    pairs.split('&').map(plain).collect::<Vec<_>>().join("&")
}
