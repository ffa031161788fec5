//! Holds back a response that the client cannot have as it comes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Bytes;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use tokio_util::sync::CancellationToken;

use super::reply;
use super::response_stream::ResponseSender;
use crate::chat::{Exchange, Protocol};
use crate::upstream::Tap;

/// An error is always held, since the request may be mended and sent again.
pub(super) struct AdaptedResponse<'a> {
    sender: &'a ResponseSender,
    holds_replies: bool,
    is_passing: AtomicBool,
    /// The provider's own, which say how long to wait before another try.
    headers: Mutex<HeaderMap>,
}

impl<'a> AdaptedResponse<'a> {
    pub fn new(sender: &'a ResponseSender, holds_replies: bool) -> Self {
        Self { sender, holds_replies, is_passing: AtomicBool::default(), headers: Mutex::default() }
    }

    fn passing(&self) -> Option<&ResponseSender> {
        self.is_passing.load(Ordering::Relaxed).then_some(self.sender)
    }

    /// Gives the client the adapted outcome, if the provider's was held.
    pub fn conclude(self, exchange: &Exchange, protocol: Protocol) {
        // The sender answers for a call that broke off, in a way that SDKs try again.
        let lasting = exchange.result.as_ref().err().filter(|failure| !failure.kind.is_transient());
        let refusal = || Some(reply::error(protocol, StatusCode::BAD_REQUEST, &lasting?.message));
        let Some(response) = exchange.response.clone().or_else(refusal).filter(|_| self.passing().is_none())
        else {
            return;
        };
        let mut headers = self.headers.into_inner().expect("a list does not panic");
        headers.extend(response.content_type.parse().ok().map(|kind| (CONTENT_TYPE, kind)));
        let status = StatusCode::from_u16(response.status).unwrap_or(StatusCode::BAD_GATEWAY);
        self.sender.opened(status, &headers, false);
        self.sender.received(response.body.bytes().into_owned().into(), true);
    }
}

impl Tap for AdaptedResponse<'_> {
    fn hung_up(&self) -> Option<&CancellationToken> {
        self.sender.hung_up()
    }

    fn opened(&self, status: StatusCode, headers: &HeaderMap, is_stream: bool) {
        self.is_passing.store(status.is_success() && !self.holds_replies, Ordering::Relaxed);
        match self.passing() {
            Some(sender) => sender.opened(status, headers, is_stream),
            None => self.headers.lock().expect("a list does not panic").clone_from(headers),
        }
    }

    fn received(&self, chunk: Bytes, is_end: bool) {
        if let Some(sender) = self.passing() {
            sender.received(chunk, is_end);
        }
    }

    fn broke(&self) {
        if let Some(sender) = self.passing() {
            sender.broke();
        }
    }
}
