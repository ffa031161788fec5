//! Passes on as much of an adapted call's response as the client can have while it arrives.

use std::sync::{Mutex, MutexGuard};

use axum::body::Bytes;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use tokio_util::sync::CancellationToken;

use super::reply;
use super::response_stream::ResponseSender;
use crate::chat::{Exchange, Protocol};
use crate::upstream::Tap;
use crate::wire::{Adapter, LiveText};

pub(super) struct AdaptedResponse<'a> {
    sender: &'a ResponseSender,
    state: Mutex<State>,
}

struct State {
    flow: Flow,
    /// The provider's own, which say how long to wait before another try.
    headers: HeaderMap,
}

enum Flow {
    AsItComes,
    Text(Box<LiveText>),
    /// An error is always held, since the request may be mended and sent again.
    Held,
}

impl<'a> AdaptedResponse<'a> {
    pub fn new(sender: &'a ResponseSender, adapter: &Adapter) -> Self {
        let flow = match adapter.live_text() {
            Some(text) => Flow::Text(Box::new(text)),
            None if adapter.changes_replies() => Flow::Held,
            None => Flow::AsItComes,
        };
        Self { sender, state: Mutex::new(State { flow, headers: HeaderMap::new() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("passing bytes on does not panic")
    }

    fn open(&self, status: StatusCode, mut headers: HeaderMap, content_type: &str, is_stream: bool) {
        headers.extend(content_type.parse().ok().map(|kind| (CONTENT_TYPE, kind)));
        self.sender.opened(status, &headers, is_stream);
    }

    /// Gives the client what it still lacks of the adapted outcome.
    pub fn conclude(self, exchange: &mut Exchange, protocol: Protocol) {
        let flow = std::mem::replace(&mut self.state().flow, Flow::Held);
        match flow {
            Flow::AsItComes => {}
            Flow::Text(text) if text.has_begun() => match text.finish(exchange) {
                Some(end) => self.sender.received(end.into(), true),
                None => self.sender.broke(),
            },
            Flow::Text(_) | Flow::Held => {
                // The sender answers for a call that broke off, in a way that SDKs try again.
                let lasting = exchange.result.as_ref().err().filter(|failure| !failure.kind.is_transient());
                let refusal = || Some(reply::error(protocol, StatusCode::BAD_REQUEST, &lasting?.message));
                let Some(response) = exchange.response.clone().or_else(refusal) else { return };
                let status = StatusCode::from_u16(response.status).unwrap_or(StatusCode::BAD_GATEWAY);
                self.open(status, self.state().headers.clone(), &response.content_type, false);
                self.sender.received(response.body.bytes().into_owned().into(), true);
            }
        }
    }
}

impl Tap for AdaptedResponse<'_> {
    fn hung_up(&self) -> Option<&CancellationToken> {
        self.sender.hung_up()
    }

    fn opened(&self, status: StatusCode, headers: &HeaderMap, is_stream: bool) {
        let mut state = self.state();
        state.headers.clone_from(headers);
        match state.flow {
            _ if !status.is_success() => state.flow = Flow::Held,
            Flow::AsItComes => self.sender.opened(status, headers, is_stream),
            Flow::Text(_) | Flow::Held => {}
        }
    }

    fn received(&self, chunk: Bytes, is_end: bool) {
        let State { flow, headers } = &mut *self.state();
        match flow {
            Flow::AsItComes => self.sender.received(chunk, is_end),
            Flow::Text(text) => {
                let (had_begun, events) = (text.has_begun(), text.feed(&chunk));
                if text.has_begun() && !had_begun {
                    self.open(StatusCode::OK, headers.clone(), "text/event-stream", true);
                }
                if !events.is_empty() {
                    self.sender.received(events.into(), false);
                }
            }
            Flow::Held => {}
        }
    }

    fn broke(&self) {
        if matches!(self.state().flow, Flow::AsItComes) {
            self.sender.broke();
        }
    }
}
