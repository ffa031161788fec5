//! Passes a live response on to the client, all but its end, which waits until the round is on disk.

use std::io;
use std::sync::{Mutex, MutexGuard};

use axum::body::{Body, Bytes};
use hyper::StatusCode;
use hyper::header::{CONTENT_LENGTH, HeaderMap, HeaderValue};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::reply::Response;
use crate::upstream::Tap;

/// Headers about one connection, or about a body's form on it.
const HOP_HEADERS: &[&str] = &[
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "content-length",
];

pub(super) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    HOP_HEADERS.iter().for_each(|name| _ = headers.remove(*name));
    headers
}

type Chunks = mpsc::UnboundedReceiver<io::Result<Bytes>>;

/// The end that the call writes to.
pub(super) struct ResponseSender {
    hung_up: CancellationToken,
    /// The reply may have to be withheld, so none of it goes out early.
    holds_all: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    client: Option<oneshot::Sender<(Response, Option<Chunks>)>>,
    head: Option<Response>,
    stream: Option<mpsc::UnboundedSender<io::Result<Bytes>>>,
    held: Vec<u8>,
    is_broken: bool,
}

/// The end that the client's connection waits on. Dropping it, or its response, is hanging up.
pub(super) struct ResponseReceiver {
    opened: oneshot::Receiver<(Response, Option<Chunks>)>,
    connected: DropGuard,
}

impl ResponseSender {
    pub fn new(hung_up: CancellationToken, holds_all: bool) -> (Self, ResponseReceiver) {
        let (client, opened) = oneshot::channel();
        let receiver = ResponseReceiver { opened, connected: hung_up.clone().drop_guard() };
        (
            Self {
                hung_up,
                holds_all,
                state: Mutex::new(State { client: Some(client), ..State::default() }),
            },
            receiver,
        )
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("passing bytes on does not panic")
    }

    /// Gives a response that has no body the length that it would have had.
    pub fn declare_length(&self, length: &HeaderValue) {
        if let Some(head) = &mut self.state().head {
            head.headers_mut().insert(CONTENT_LENGTH, length.clone());
        }
    }

    /// Sends the rest. `failed` stands in for a response that never came, or not whole.
    pub fn release(self, failed: impl FnOnce() -> Response) {
        let State { client, head, stream, held, is_broken } = std::mem::take(&mut *self.state());
        if let Some(stream) = stream {
            _ = stream.send(Ok(held.into()));
            if is_broken {
                _ = stream.send(Err(io::ErrorKind::ConnectionAborted.into()));
            }
        } else if let Some(client) = client {
            let whole = head.filter(|_| !is_broken).map(|head| head.map(|_| held.into()));
            _ = client.send((whole.unwrap_or_else(failed), None));
        }
    }

    /// Sends `refusal` in place of the rest, or breaks off a stream that has begun.
    pub fn withhold(self, refusal: Response) {
        self.state().held.clear();
        self.broke();
        self.release(|| refusal);
    }
}

impl Tap for ResponseSender {
    fn hung_up(&self) -> Option<&CancellationToken> {
        Some(&self.hung_up)
    }

    fn opened(&self, status: StatusCode, headers: &HeaderMap, is_stream: bool) {
        let mut head = Response::default();
        (*head.status_mut(), *head.headers_mut()) = (status, end_to_end(headers));
        let mut state = self.state();
        match state.client.take_if(|_| is_stream && status.is_success() && !self.holds_all) {
            Some(client) => {
                let (stream, chunks) = mpsc::unbounded_channel();
                state.stream = Some(stream);
                _ = client.send((head, Some(chunks)));
            }
            None => state.head = Some(head),
        }
    }

    fn received(&self, chunk: Bytes, is_end: bool) {
        let mut state = self.state();
        match &state.stream {
            Some(stream) if !is_end => _ = stream.send(Ok(chunk)),
            _ => state.held.extend_from_slice(&chunk),
        }
    }

    fn broke(&self) {
        self.state().is_broken = true;
    }
}

impl ResponseReceiver {
    /// A hang-up that comes with `interrupted` leaves the call to finish, so that it is not bought twice.
    pub fn outlasting(self, interrupted: CancellationToken) -> Self {
        // The news of an interruption may come a little after the hang-up that it caused.
        const MOMENT: std::time::Duration = std::time::Duration::from_millis(100);
        let (hung_up, gone) = (self.connected.disarm(), CancellationToken::new());
        let connected = gone.clone().drop_guard();
        tokio::spawn(async move {
            gone.cancelled().await;
            if tokio::time::timeout(MOMENT, interrupted.cancelled()).await.is_err() {
                hung_up.cancel();
            }
        });
        Self { opened: self.opened, connected }
    }

    /// `None` if the call was dropped without an answer.
    pub async fn response(self) -> Option<Response> {
        let (response, chunks) = self.opened.await.ok()?;
        let Some(chunks) = chunks else { return Some(response) };
        let next = |(mut chunks, connected): (Chunks, DropGuard)| async move {
            let chunk = chunks.recv().await?;
            if chunk.is_err() {
                // The server drops what it has not yet written when a body fails.
                tokio::task::yield_now().await;
            }
            Some((chunk, (chunks, connected)))
        };
        Some(
            response.map(|_| Body::from_stream(futures_util::stream::unfold((chunks, self.connected), next))),
        )
    }
}
