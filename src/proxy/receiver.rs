//! Receives OTLP over HTTP, and hands it to a collector.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::reply::{Refusal, Response};
use super::request_guard;
use super::server::ACCEPT_PAUSE;
use crate::import::{Collector, Unaccepted, encode_otlp_error};

const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";
/// This many bodies are in memory at once.
const MOST_AT_ONCE: usize = 4;
/// A sender that stalls must not keep the others waiting.
const LONGEST_UPLOAD: Duration = Duration::from_secs(30);

struct Receiver {
    collector: Arc<Collector>,
    room: Semaphore,
}

/// Serves on a loopback socket until it is dropped. Exporters often hide a refusal, so it is logged too.
pub async fn receive_otlp(listener: TcpListener, collector: Arc<Collector>) {
    let receiver = Arc::new(Receiver { collector, room: Semaphore::new(MOST_AT_ONCE) });
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let receiver = Arc::clone(&receiver);
        let service = service_fn(move |request| Arc::clone(&receiver).respond(request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Receiver {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let content_type = request.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let media_type =
            [PROTOBUF, JSON].into_iter().find(|known| content_type.starts_with(known.as_bytes()));
        let is_metrics = request.uri().path().ends_with("/v1/metrics");
        let (status, body) = match (self.take(request, media_type).await, media_type == Some(PROTOBUF)) {
            (Ok(()), true) => (StatusCode::OK, Body::empty()),
            (Ok(()), false) => (StatusCode::OK, "{}".into()),
            (Err(Refusal { status, message }), is_protobuf) => {
                if !is_metrics {
                    log::warn!("refused a request: {message}");
                }
                let as_json = || serde_json::json!({ "message": message }).to_string().into_bytes();
                (status, if is_protobuf { encode_otlp_error(&message) } else { as_json() }.into())
            }
        };
        let response =
            hyper::Response::builder().status(status).header(CONTENT_TYPE, media_type.unwrap_or(JSON));
        Ok(response.body(body).expect("the header is valid"))
    }

    async fn take(&self, request: Request<Incoming>, media_type: Option<&str>) -> Result<(), Refusal> {
        let (head, body) = request.into_parts();
        request_guard::check(&head, true)?;
        if head.method != Method::POST
            || !["/v1/traces", "/v1/logs"].iter().any(|end| head.uri.path().ends_with(end))
        {
            return Err(Refusal::new(StatusCode::NOT_FOUND, "only POST /v1/traces and /v1/logs are served"));
        }
        let unsupported = format!("the content type must be {PROTOBUF} or {JSON}");
        let is_protobuf =
            media_type.ok_or(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, unsupported))? == PROTOBUF;
        let _room = self.room.acquire().await;
        let body = tokio::time::timeout(LONGEST_UPLOAD, request_guard::read(body)).await;
        let body =
            body.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive"))??;
        let collector = Arc::clone(&self.collector);
        let received = tokio::task::spawn_blocking(move || {
            collector.receive(&request_guard::decompress(&head.headers, &body)?, is_protobuf).map_err(|why| {
                match why {
                    Unaccepted::Malformed(cause) => Refusal::bad_request(cause),
                    Unaccepted::Unavailable(cause) => Refusal::new(StatusCode::SERVICE_UNAVAILABLE, cause),
                }
            })
        });
        received.await.map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?
    }
}
