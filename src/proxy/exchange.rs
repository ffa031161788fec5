//! An exchange with a host that is no model provider, as it is recorded.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Bytes;
use hyper::StatusCode;
use hyper::header::{CONTENT_LENGTH, HeaderMap};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::credentials::{as_form, decoded_in};
use super::hosts::HostPattern;
use super::response_stream::{ResponseSender, end_to_end};
use crate::chat::{Exchange, Head, History, Model, Protocol, Reply, Request};
use crate::matching::is_secret_name;
use crate::upstream::Tap;

/// The headers that describe the client, the connection or this attempt. A dash at the end makes a prefix.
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
    "sec-ch-",
    "sec-fetch-",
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
    let is_bookkeeping = |name: &str| {
        BOOKKEEPING_HEADERS
            .iter()
            .any(|known| name == *known || known.ends_with('-') && name.starts_with(known))
    };
    let mut headers = as_text(headers);
    headers.retain(|(name, _)| !is_bookkeeping(name) && !is_secret_name(name));
    // Clients draw a multipart boundary at random.
    for (_, kind) in headers.iter_mut().filter(|(name, _)| name == "content-type") {
        kind.truncate(kind.find("boundary=").unwrap_or(kind.len()));
    }
    headers.sort();
    let origin = url.origin().ascii_serialization();
    let query = url.query().map(|query| format!("?{}", decoded_in(query))).unwrap_or_default();
    let body = as_form(body).map_or_else(|| body.to_vec(), |form| decoded_in(form).into_bytes());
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

pub(super) fn as_text(headers: &HeaderMap) -> Vec<(String, String)> {
    let pair = |(name, value): (&hyper::header::HeaderName, &hyper::header::HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    end_to_end(headers).iter().map(pair).collect()
}

/// Passes a response on, and notes what a provider's recording has no use for.
pub(super) struct Watcher<'a> {
    sender: &'a ResponseSender,
    headers: Mutex<Vec<(String, String)>>,
    is_broken: AtomicBool,
    /// The answer to `HEAD` gives the length of a body that it does not have.
    is_head: bool,
}

impl<'a> Watcher<'a> {
    pub fn new(sender: &'a ResponseSender, request: &Request) -> Self {
        let is_head = request.head().method == "HEAD";
        Self { sender, headers: Mutex::default(), is_broken: AtomicBool::default(), is_head }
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
        let mut kept = as_text(headers);
        self.sender.opened(status, headers, is_stream);
        if let Some(length) = headers.get(CONTENT_LENGTH).filter(|_| self.is_head) {
            kept.push((CONTENT_LENGTH.to_string(), length.to_str().unwrap_or_default().into()));
            self.sender.declare_length(length);
        }
        *self.headers.lock().expect("a list does not panic") = kept;
    }

    fn received(&self, chunk: Bytes, is_end: bool) {
        self.sender.received(chunk, is_end);
    }

    fn broke(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
        self.sender.broke();
    }
}
