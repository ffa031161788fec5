//! One attempt at a call: the request goes out and the response is read, within limits.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, StatusCode};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::clients::root_cause;
use super::retry::{Reach, RetryHint};
use crate::chat::{Exchange, Failure, FailureKind, Request, Response};
use crate::wire::{self, StreamWatcher};

/// The largest response, after decompression.
pub const MAX_RESPONSE_BYTES: usize = 128 << 20;
/// How long a stream may stay open after its last event.
const LINGER: Duration = Duration::from_secs(1);
/// Whoever a call is relayed for has a timeout of their own.
const RELAY_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Follows a response as it arrives, for someone who may stop waiting for it.
pub(crate) trait Tap: Sync {
    fn hung_up(&self) -> Option<&CancellationToken> {
        None
    }
    fn opened(&self, _status: StatusCode, _headers: &HeaderMap, _is_stream: bool) {}
    /// `is_end` from the chunk that completes a stream's closing event on.
    fn received(&self, _chunk: Bytes, _is_end: bool) {}
    /// The body did not arrive whole.
    fn broke(&self) {}
}

struct Untapped;

impl Tap for Untapped {}

/// Where and how a request is sent.
pub(super) struct Route {
    pub url: Url,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub stall_timeout: Duration,
}

pub(super) struct Transfer {
    pub exchange: Exchange,
    pub reach: Reach,
    pub advice: RetryHint,
}

pub(super) async fn transfer(client: &Client, route: &Route, request: &Request) -> Transfer {
    attempt(client, route, request.body().into(), request, &Untapped).await
}

/// Sends another program's `body` once, and reads the response as the answer to `request`.
pub(crate) async fn relay(
    client: &Client,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
    request: &Request,
    tap: &impl Tap,
) -> Exchange {
    let route = Route { url, headers, timeout: RELAY_TIMEOUT, stall_timeout: RELAY_TIMEOUT };
    attempt(client, &route, body, request, tap).await.exchange
}

async fn attempt(client: &Client, route: &Route, body: Bytes, request: &Request, tap: &impl Tap) -> Transfer {
    let started = Instant::now();
    let opened = while_awaited(tap, open(client, route, body, request, started)).await;
    let mut transfer = match opened.unwrap_or_else(|| Err((hung_up(), Reach::MaybeBilled))) {
        Ok(response) => receive(response, route, request, started, tap).await,
        Err((failure, reach)) => Transfer { exchange: failure.into(), reach, advice: RetryHint::default() },
    };
    transfer.exchange.latency_ms.get_or_insert_with(|| milliseconds(started));
    if let Err(failure) = &mut transfer.exchange.result {
        failure.is_unbilled = transfer.reach != Reach::MaybeBilled;
    }
    transfer
}

async fn while_awaited<T>(tap: &impl Tap, work: impl Future<Output = T>) -> Option<T> {
    match tap.hung_up() {
        Some(hung_up) => hung_up.run_until_cancelled(work).await,
        None => Some(work.await),
    }
}

async fn open(
    client: &Client,
    route: &Route,
    body: Bytes,
    request: &Request,
    started: Instant,
) -> Result<reqwest::Response, (Failure, Reach)> {
    let method = request.head().method.parse().unwrap_or(reqwest::Method::POST);
    let sending = client.request(method, route.url.clone()).headers(route.headers.clone()).body(body).send();
    let origin = || route.url.origin().ascii_serialization();
    match timeout_at(started + route.timeout, sending).await {
        Ok(Ok(response)) => Ok(response),
        Ok(Err(error)) => {
            let (what, reach) = match error.is_connect() {
                true => ("cannot connect to", Reach::NoConnection),
                false => ("lost the connection to", Reach::MaybeBilled),
            };
            Err((
                Failure::new(FailureKind::Connection, format!("{what} {}: {}", origin(), root_cause(error))),
                reach,
            ))
        }
        Err(_) => Err((too_slow(route), Reach::MaybeBilled)),
    }
}

async fn receive(
    mut response: reqwest::Response,
    route: &Route,
    request: &Request,
    started: Instant,
    tap: &impl Tap,
) -> Transfer {
    let status = response.status();
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_owned();
    let streamed = wire::is_streamed(request) || content_type.starts_with("text/event-stream");
    tap.opened(status, response.headers(), streamed);
    let mut watcher = streamed.then(|| StreamWatcher::new(request.model().protocol));
    let (mut body, mut first_token_ms, mut last_event_ms) = (Vec::new(), None, None);
    let mut deadline = started + route.timeout;

    let interruption = loop {
        let stalled = Instant::now() + route.stall_timeout;
        let Some(next) = while_awaited(tap, timeout_at(deadline.min(stalled), response.chunk())).await else {
            break Some(hung_up());
        };
        let chunk = match next {
            Ok(Ok(Some(chunk))) => chunk,
            Ok(Ok(None)) => break None,
            Ok(Err(error)) => {
                break Some(Failure::new(
                    FailureKind::Incomplete,
                    format!("the reply broke off: {}", root_cause(error)),
                ));
            }
            Err(_) if stalled < deadline => {
                break Some(Failure::new(
                    FailureKind::Timeout,
                    format!("the reply stalled for {:?}", route.stall_timeout),
                ));
            }
            Err(_) => break Some(too_slow(route)),
        };
        if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
            let message = format!("the reply is larger than the limit of {} MiB", MAX_RESPONSE_BYTES >> 20);
            tap.broke();
            let exchange = Failure::new(FailureKind::Malformed, message).into();
            return Transfer { exchange, reach: Reach::MaybeBilled, advice: RetryHint::default() };
        }
        body.extend_from_slice(&chunk);
        if let Some(watcher) = watcher.as_mut().filter(|watcher| !watcher.finished()) {
            watcher.feed(&chunk);
            first_token_ms = first_token_ms.or_else(|| watcher.started().then(|| milliseconds(started)));
            if watcher.finished() {
                (last_event_ms, deadline) = (Some(milliseconds(started)), Instant::now() + LINGER);
            }
        }
        tap.received(chunk, last_event_ms.is_some());
    };
    if interruption.is_some() && last_event_ms.is_none() {
        tap.broke();
    }

    let latency_ms = last_event_ms.or(Some(milliseconds(started)));
    let advice =
        if status.is_success() { RetryHint::default() } else { RetryHint::read(response.headers(), &body) };
    let response = Response::new(status.as_u16(), content_type, body.into());
    let result = match (wire::decode_answer(request, &response), interruption) {
        _ if status.is_redirection() => {
            let message = format!(
                "HTTP {}: redirects are not followed; set the base URL to the final address",
                status.as_u16()
            );
            Err(Failure::new(FailureKind::Rejected, message))
        }
        (Err(cut), Some(cause)) if matches!(cut.kind, FailureKind::Incomplete | FailureKind::Malformed) => {
            Err(Failure { partial: cut.partial, ..cause })
        }
        // Nothing shows whether the body of an auxiliary call is whole.
        (Ok(_), Some(cause)) if request.head().history_field.is_none() => Err(cause),
        // A whole reply is paid for, however its connection ended.
        (result, _) => result,
    };
    // Any other failure, a gateway's timeout too, may have left the model at work.
    let reach = match &result {
        Err(Failure { kind: FailureKind::RateLimit | FailureKind::Overloaded, partial: None, .. }) => {
            Reach::TurnedAway
        }
        _ => Reach::MaybeBilled,
    };
    let mut exchange = Exchange { response: Some(response), latency_ms, first_token_ms, ..result.into() };
    if let Some(reply) = exchange.received_mut() {
        reply.surcharges.region = route.url.host_str().and_then(super::supplement::region);
    }
    Transfer { exchange, reach, advice }
}

fn hung_up() -> Failure {
    Failure::new(FailureKind::Cancelled, "the client hung up before the reply was whole")
}

fn too_slow(route: &Route) -> Failure {
    Failure::new(FailureKind::Timeout, format!("no whole reply within {:?}", route.timeout))
}

fn milliseconds(since: Instant) -> u64 {
    since.elapsed().as_millis() as u64
}
