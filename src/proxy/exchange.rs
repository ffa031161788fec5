//! An exchange with a host that is no model provider: what is kept of it, and which of that is secret.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Bytes;
use hyper::StatusCode;
use hyper::header::HeaderMap;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use url::{Url, form_urlencoded};

use super::hosts::HostPattern;
use super::response_stream::{ResponseSender, end_to_end};
use crate::chat::{Body, Digest, Exchange, Head, History, Model, Protocol, Reply, Request};
use crate::matching::{is_scrambled, is_secret_name, placeholders_in};
use crate::upstream::Tap;

/// How the names of a request's headers start that describe the client, the connection or this attempt.
const BOOKKEEPING_HEADERS: &[&str] = &[
    "accept-encoding",
    "amz-sdk-",
    "b3",
    "baggage",
    "content-encoding",
    "date",
    "expect",
    "host",
    "idempotency-key",
    "request-id",
    "sec-",
    "sentry-trace",
    "traceparent",
    "tracestate",
    "user-agent",
    "x-amz-date",
    "x-amzn-trace-id",
    "x-b3-",
    "x-correlation-id",
    "x-datadog-",
    "x-evalharness-",
    "x-goog-api-client",
    "x-idempotency-key",
    "x-request-id",
    "x-stainless-",
    "x-stripe-client-",
];

/// The request as it is recorded: its whole URL is its path, and the headers with credentials are left out.
pub(super) fn request(url: &Url, method: &str, headers: &HeaderMap, body: &[u8]) -> Request {
    let is_bookkeeping = |name: &str| BOOKKEEPING_HEADERS.iter().any(|start| name.starts_with(start));
    let mut headers = as_text(headers);
    headers.retain(|(name, _)| !is_bookkeeping(name) && !is_secret_name(name));
    // Clients draw a multipart boundary at random.
    for (_, kind) in headers.iter_mut().filter(|(name, _)| name == "content-type") {
        kind.truncate(kind.find("boundary=").unwrap_or(kind.len()));
    }
    headers.sort();
    let origin = url.origin().ascii_serialization();
    let query = url.query().map(|query| format!("?{}", with_plain_secrets(query))).unwrap_or_default();
    let body = as_form(body).map_or_else(|| body.to_vec(), |form| with_plain_secrets(form).into_bytes());
    let head = Head {
        model: Model::new(HostPattern::of(url).to_string(), "", Protocol::default()),
        method: method.into(),
        path: origin + url.path() + &query,
        headers,
        other_body: Some(body.into()),
        ..Head::default()
    };
    Request::new(head, History::default())
}

fn as_form(body: &[u8]) -> Option<&str> {
    let is_form = body.iter().all(u8::is_ascii_graphic) && !matches!(body.first(), Some(b'{' | b'[' | b'"'));
    str::from_utf8(body).ok().filter(|_| is_form)
}

/// Undoes the encoding of each secret in a query or a form, so that it is masked as it is anywhere else,
/// and of each placeholder that a replay's program sends back.
fn with_plain_secrets(pairs: &str) -> String {
    let plain = |pair| match form_urlencoded::parse(str::as_bytes(pair)).next() {
        Some((name, value))
            if !secrets(&name, &value).is_empty() || placeholders_in(&value).next().is_some() =>
        {
            format!("{name}={value}")
        }
        _ => pair.to_owned(),
    };
    pairs.split('&').map(plain).collect::<Vec<_>>().join("&")
}

fn as_text(headers: &HeaderMap) -> Vec<(String, String)> {
    let pair = |(name, value): (&hyper::header::HeaderName, &hyper::header::HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    end_to_end(headers).iter().map(pair).collect()
}

/// The credentials that a request carries, each with a name for its placeholder.
pub(super) fn sent_credentials(url: &Url, headers: &HeaderMap, body: &[u8]) -> Vec<(String, String)> {
    let query = url.query_pairs().into_owned();
    let all = as_text(headers).into_iter().chain(query).chain(fields(body));
    all.flat_map(|(name, value)| secrets(&name, &value)).collect()
}

/// The credentials that a response gives out, such as a cookie or the token of a login.
pub(super) fn given_credentials(exchange: &Exchange) -> Vec<(String, String)> {
    let Some(response) = &exchange.response else { return Vec::new() };
    let body = if let Body::Text(text) = &response.body { fields(text.as_bytes()) } else { Vec::new() };
    response.headers.iter().cloned().chain(body).flat_map(|(name, value)| secrets(&name, &value)).collect()
}

/// Every named text in a body of JSON or a form.
fn fields(body: &[u8]) -> Vec<(String, String)> {
    let Ok(json) = serde_json::from_slice::<Value>(body) else {
        return form_urlencoded::parse(as_form(body).unwrap_or_default().as_bytes()).into_owned().collect();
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

/// A `key` is as often the name of a record as a secret. It is masked only if it looks random, and a few
/// digits of its digest keep one value from matching the recording of another.
fn secrets(name: &str, value: &str) -> Vec<(String, String)> {
    let name = name.to_ascii_lowercase();
    let cookies = value.split(';').map(|cookie| cookie.split_once('=').map_or(cookie, |(_, value)| value));
    let values: Vec<&str> = match name.as_str() {
        "cookie" => cookies.collect(),
        "set-cookie" => cookies.take(1).collect(),
        "www-authenticate" => Vec::new(),
        "authorization" => value.rsplit(' ').take(1).collect(),
        _ if is_secret_name(&name) => vec![value],
        _ => Vec::new(),
    };
    let is_doubtful = name.ends_with("key") && !name.contains("api") || name.ends_with("keys");
    let named = |value: &str| match is_doubtful {
        true => (format!("credential-{:04x}", Digest::of(value).0 as u16), value.to_owned()),
        false => (name.clone(), value.to_owned()),
    };
    values.into_iter().filter(|value| !is_doubtful || is_scrambled(value)).map(named).collect()
}

/// Passes a response on, and notes what a provider's recording has no use for.
pub(super) struct Watcher<'a> {
    sender: &'a ResponseSender,
    headers: Mutex<Vec<(String, String)>>,
    is_broken: AtomicBool,
}

impl<'a> Watcher<'a> {
    pub fn new(sender: &'a ResponseSender) -> Self {
        Self { sender, headers: Mutex::default(), is_broken: AtomicBool::default() }
    }

    /// Any whole response is the host's answer, whatever its status.
    pub fn conclude(self, mut exchange: Exchange) -> Exchange {
        if let Some(response) = &mut exchange.response {
            response.headers = self.headers.into_inner().expect("a list does not panic");
            response.headers.retain(|(name, _)| name != "content-type");
            if !self.is_broken.into_inner() {
                exchange.result = Ok(Reply::default());
            }
        }
        exchange
    }
}

impl Tap for Watcher<'_> {
    fn hung_up(&self) -> Option<&CancellationToken> {
        self.sender.hung_up()
    }

    fn opened(&self, status: StatusCode, headers: &HeaderMap, is_stream: bool) {
        *self.headers.lock().expect("a list does not panic") = as_text(headers);
        self.sender.opened(status, headers, is_stream);
    }

    fn received(&self, chunk: Bytes, is_end: bool) {
        self.sender.received(chunk, is_end);
    }

    fn broke(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
        self.sender.broke();
    }
}
