//! A program's call to a provider or a recorded host: as it came, and as it is recorded.

use axum::body::Bytes;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use hyper::http::request::Parts;
use memchr::memmem;
use url::{Position, Url};

use super::credentials::in_request;
use super::exchange;
use super::hosts::HostPattern;
use super::reply::Refusal;
use super::request_guard::decompress;
use super::routes::Routes;
use super::swap::replacement;
use crate::chat::{Digest, Request};
use crate::trace::{AGENT_HEADER, AgentName, Purpose, agent_name_in_header};
use crate::wire;

const LABEL_HEADER: &str = "x-evalharness-trace";
/// The headers and the parameter that vendors take their key in.
const KEY_PLACES: &[&str] = &["authorization", "x-api-key", "api-key", "x-goog-api-key", "key"];

/// The number of the connection that a request came on, as an extension of the request.
#[derive(Clone, Copy)]
pub(super) struct Connection(pub u64);

fn connection(head: &Parts) -> Option<u64> {
    head.extensions.get().map(|Connection(number)| *number)
}

pub(super) struct Call {
    pub request: Request,
    /// The index of the route that it goes to. A host that is no known provider has none.
    pub route: Option<usize>,
    pub original: Original,
    /// The keys that the program sent, each with a name for its placeholder.
    pub credentials: Vec<(String, String)>,
}

/// The call as the program made it.
pub(super) struct Original {
    pub request: Request,
    /// With its query, credentials and all.
    pub path: String,
    /// Where it was sent, if that was not to a base URL on the proxy.
    pub url: Option<Url>,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub connection: Option<u64>,
}

impl Call {
    /// A call to one of the base URLs on the proxy.
    pub fn read(routes: &Routes, path: &str, head: Parts, body: Bytes) -> Result<Self, Refusal> {
        let (index, path) = routes.resolve(path).ok_or_else(|| {
            let message = "this path names no provider; use the base URLs that the proxy sets or prints";
            Refusal::new(StatusCode::NOT_FOUND, message)
        })?;
        Self::on_route(routes, index, path, head, body)
    }

    /// `path` is from the provider's base URL on.
    pub fn on_route(
        routes: &Routes,
        index: usize,
        path: String,
        head: Parts,
        body: Bytes,
    ) -> Result<Self, Refusal> {
        let endpoint = &routes.get(index).endpoint;
        let plain = with_fixed_boundary(&head.headers, decompress(&head.headers, &body)?);
        let (method, headers) = (head.method.as_str(), readable(&head.headers));
        let request = wire::parse_request(&endpoint.name, endpoint.protocol, method, &path, headers, &plain);
        let key_name = endpoint.key_variables.first().map_or("API_KEY", String::as_str);
        let credentials = credentials(key_name, &head.headers, &path);
        let original =
            Original { request, path, url: None, connection: connection(&head), headers: head.headers, body };
        Self { route: Some(index), ..Self::new(original, credentials) }.swapped(routes)
    }

    /// A call to a host that is recorded. If it asks a model, it is a round like any other.
    pub fn to_host(routes: &Routes, url: Url, head: Parts, body: Bytes) -> Result<Self, Refusal> {
        let plain = with_fixed_boundary(&head.headers, decompress(&head.headers, &body)?);
        let (host, method) = (HostPattern::of(&url).to_string(), head.method.as_str());
        let path = url[Position::BeforePath..Position::AfterQuery].to_owned();
        let to_model = wire::conversation_protocol(&path)
            .map(|protocol| {
                wire::parse_request(&host, protocol, method, &path, readable(&head.headers), &plain)
            })
            .filter(|request| !request.history.is_empty() && !request.model().name.is_empty());
        let credentials = match to_model {
            Some(_) => credentials("API_KEY", &head.headers, &path),
            None => in_request(&url, &exchange::as_text(&head.headers), &plain),
        };
        let request = to_model.unwrap_or_else(|| exchange::request(&url, method, &head.headers, &plain));
        let original = Original {
            request,
            path,
            url: Some(url),
            connection: connection(&head),
            headers: head.headers,
            body,
        };
        let call = Self::new(original, credentials);
        if call.purpose() == Purpose::Http { Ok(call) } else { call.swapped(routes) }
    }

    fn new(original: Original, credentials: Vec<(String, String)>) -> Self {
        Self { request: original.request.clone(), route: None, original, credentials }
    }

    /// The same call, which the program sent to the provider's own address.
    pub fn sent_to(mut self, url: Url) -> Self {
        self.original.url = Some(url);
        self
    }

    fn swapped(mut self, routes: &Routes) -> Result<Self, Refusal> {
        if let Some(model) = replacement(&routes.swaps, &self.request) {
            if model.provider != self.request.model().provider {
                let unknown = || Refusal::bad_request(format!("{model} has no known provider"));
                self.route = Some(routes.of_provider(&model.provider).ok_or_else(unknown)?);
            }
            self.request = wire::with_model(&self.request, &model);
        }
        Ok(self)
    }

    pub fn purpose(&self) -> Purpose {
        match (&self.request.head().history_field, self.route) {
            (Some(_), _) => Purpose::Agent,
            (None, Some(_)) => Purpose::Auxiliary,
            (None, None) => Purpose::Http,
        }
    }

    /// The name that the program gives the agent, or else the one that its prompt and tools give it.
    pub fn agent(&self) -> Option<AgentName> {
        let header = self.original.headers.get(AGENT_HEADER);
        let given = header.and_then(|name| agent_name_in_header(name.as_bytes()));
        given.or_else(|| self.purpose().is_round().then(|| wire::agent_name(&self.request)))
    }

    /// Whether `sent` goes to a provider that the program did not choose.
    pub fn is_rerouted(&self, sent: &Request) -> bool {
        sent.model().provider != self.original.request.model().provider
    }
}

/// The application's own id for the conversation that a request is part of.
pub(super) fn label(headers: &HeaderMap) -> Option<&str> {
    str::from_utf8(headers.get(LABEL_HEADER)?.as_bytes()).ok().filter(|label| !label.is_empty())
}

fn readable(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
}

/// The vendor's key is named after its variable, so that a new one still matches. Any other value is
/// only likely to be a credential, so a few digits of its digest keep it apart from the next.
fn credentials(variable: &str, headers: &HeaderMap, path: &str) -> Vec<(String, String)> {
    let named = |(place, value): (String, String)| match KEY_PLACES.contains(&place.as_str()) {
        true => (variable.to_owned(), value),
        false => (format!("credential-{:04x}", Digest::of(&value).0 as u16), value),
    };
    let query = path.split_once('?').unwrap_or_default().1;
    wire::credentials(readable(headers), query).into_iter().map(named).collect()
}

/// Clients draw a multipart boundary at random, which would make each upload a new question.
fn with_fixed_boundary(headers: &HeaderMap, body: Bytes) -> Bytes {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let boundary = kind.split(';').find_map(|parameter| parameter.trim().strip_prefix("boundary="));
    let Some(boundary) = boundary else { return body };
    let delimiter = format!("--{}", boundary.trim_matches('"'));
    let (mut fixed, mut from) = (Vec::with_capacity(body.len()), 0);
    for at in memmem::find_iter(&body, &delimiter) {
        fixed.extend_from_slice(&body[from..at]);
        fixed.extend_from_slice(b"--boundary");
        from = at + delimiter.len();
    }
    fixed.extend_from_slice(&body[from..]);
    fixed.into()
}
