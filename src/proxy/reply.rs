//! The HTTP responses that the proxy writes itself.

use axum::body::Body;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};

use crate::chat::{self, Protocol};
use crate::runtime::Halt;
use crate::wire;

pub(super) type Response = hyper::Response<Body>;

/// A request that the proxy turns down, and that sending again will not help.
#[derive(Debug)]
pub(super) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn response(&self, protocol: Protocol) -> Response {
        recorded(error(protocol, self.status, &self.message))
    }
}

impl From<Halt> for Refusal {
    fn from(halt: Halt) -> Self {
        Self::bad_request(halt.to_string())
    }
}

/// An error in the shape that the protocol's SDKs read.
pub(super) fn error(protocol: Protocol, status: StatusCode, message: &str) -> chat::Response {
    wire::encode_error(protocol, status.as_u16(), &format!("evalharness: {message}"))
}

/// A response that would be the same next time, so SDKs are told not to try an error again.
pub(super) fn recorded(stored: chat::Response) -> Response {
    let mut response = plain(stored);
    if !response.status().is_success() {
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    }
    response
}

/// A recorded failure that its client may try again, which need not wait.
pub(super) fn retryable(stored: chat::Response) -> Response {
    let mut response = plain(stored);
    response.headers_mut().insert("retry-after-ms", HeaderValue::from_static("1"));
    response
}

pub(super) fn plain(stored: chat::Response) -> Response {
    let mut response = Response::new(match stored.body {
        chat::Body::Text(text) => text.into(),
        binary => binary.bytes().into_owned().into(),
    });
    *response.status_mut() = StatusCode::from_u16(stored.status).unwrap_or(StatusCode::BAD_GATEWAY);
    if let Some(kind) = HeaderValue::try_from(stored.content_type).ok().filter(|kind| !kind.is_empty()) {
        response.headers_mut().insert(CONTENT_TYPE, kind);
    }
    for (name, value) in stored.headers {
        if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.try_into()) {
            response.headers_mut().append(name, value);
        }
    }
    response
}

pub(super) fn json(value: &impl serde::Serialize) -> Response {
    let body = chat::Body::Text(chat::Json::of(value).to_string());
    plain(chat::Response::new(200, "application/json", body))
}
