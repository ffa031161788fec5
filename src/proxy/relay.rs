//! The provider behind one proxied call: it sends the call on once, with the caller's own credentials.

use async_trait::async_trait;
use axum::body::Bytes;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, EXPECT, HOST, HeaderMap, HeaderValue, VIA};

use super::call::Call;
use super::response_stream::{ResponseSender, end_to_end};
use super::routes::Route;
use crate::chat::{Exchange, Failure, FailureKind, Request};
use crate::upstream::{self, Clients, Provider};

pub(super) struct Relay<'a> {
    pub call: &'a Call,
    pub route: &'a Route,
    pub clients: &'a Clients,
    /// Lets a server that others can name notice its own request coming back.
    pub via: Option<&'a HeaderValue>,
    pub sender: &'a ResponseSender,
    /// Whether the program may have been played masked text, which the provider must get unmasked.
    pub restores: bool,
}

#[async_trait]
impl Provider for Relay<'_> {
    async fn send(&self, restored: &Request) -> Exchange {
        let request = if self.restores { restored } else { &self.call.request };
        let sending = async {
            let url = self.route.url(&self.path(request))?;
            let (headers, body) = self.message(request)?;
            Ok(upstream::relay(self.clients.for_url(&url)?, url, headers, body, request, self.sender).await)
        };
        sending.await.unwrap_or_else(|failure: Failure| failure.into())
    }
}

impl Relay<'_> {
    fn path(&self, request: &Request) -> String {
        let original = &self.call.original.path;
        let route = |path: &str| path.find('?').unwrap_or(path.len());
        let path = &request.head().path;
        if self.call.is_rerouted() {
            return path.clone();
        }
        // A swap may have changed the model in the path; the query still has the caller's key.
        format!("{}{}", &path[..route(path)], &original[route(original)..])
    }

    fn message(&self, request: &Request) -> Result<(HeaderMap, Bytes), Failure> {
        let original = &self.call.original;
        let mut headers = if self.call.is_rerouted() { self.own_headers(request)? } else { self.forwarded() };
        if let Some(via) = self.via {
            headers.append(VIA, via.clone());
        }
        if request.digest() == original.request.digest() {
            return Ok((headers, original.body.clone()));
        }
        headers.remove(CONTENT_ENCODING);
        Ok((headers, request.body().into()))
    }

    fn forwarded(&self) -> HeaderMap {
        let sent = &self.call.original.headers;
        let mut headers = end_to_end(sent);
        let ours = sent.keys().filter(|name| name.as_str().starts_with("x-evalharness-"));
        // The reply has to be read here, so only encodings known here may be offered.
        ours.chain(&[HOST, EXPECT, ACCEPT_ENCODING]).for_each(|name| _ = headers.remove(name));
        headers
    }

    /// No header of the caller's may reach a provider that it did not choose.
    fn own_headers(&self, request: &Request) -> Result<HeaderMap, Failure> {
        let endpoint = &self.route.endpoint;
        let key = self.route.key.as_ref().map(|(variable, key)| (variable.as_str(), key.as_str()));
        upstream::request_headers(endpoint, key, request.head()).map_err(|problem| {
            Failure::new(FailureKind::Unconfigured, format!("{}: {problem}", endpoint.name))
        })
    }
}
