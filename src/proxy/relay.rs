//! The provider behind one proxied call: it sends the call on once, with the caller's own credentials.
//! Only a call for another model than the program named is adapted.

use async_trait::async_trait;
use axum::body::Bytes;
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, EXPECT, HOST, HeaderMap, HeaderName, HeaderValue, VIA,
};
use url::Url;

use super::adapted_response::AdaptedResponse;
use super::call::Call;
use super::credentials::in_response;
use super::exchange::Watcher;
use super::logins::Logins;
use super::response_stream::{ResponseSender, end_to_end};
use super::routes::{Route, Routes};
use crate::chat::{Exchange, Failure, FailureKind, Head, Model, Request};
use crate::runtime::Runtime;
use crate::trace::{Purpose, Step};
use crate::upstream::{self, Clients, Provider};
use crate::wire::{self, Adapter, Earlier};

pub(super) struct Relay<'a> {
    pub call: &'a Call,
    pub runtime: &'a Runtime,
    pub logins: &'a Logins,
    pub routes: &'a Routes,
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
        self.send_after(restored, Earlier::default()).await
    }

    async fn send_after(&self, restored: &Request, earlier: Earlier) -> Exchange {
        let request = if self.restores { restored } else { &self.call.request };
        let sending = async {
            if self.call.purpose().is_round() && request.model() != self.call.original.request.model() {
                return self.send_adapted(request, earlier).await;
            }
            let (url, (mut headers, body)) = (self.url(request)?, self.message(request)?);
            let client = self.clients.for_url(&url)?;
            if self.call.purpose() != Purpose::Http {
                return Ok(upstream::relay(client, url, headers, body, request, self.sender).await);
            }
            self.logins.renew(&mut headers, self.runtime, self.clients).await?;
            let watcher = Watcher::new(self.sender, request);
            let exchange = upstream::relay(client, url, headers, body, request, &watcher).await;
            let exchange = watcher.conclude(exchange);
            let given = exchange.response.as_ref().map(in_response).unwrap_or_default();
            self.runtime.with_masks(|masks| given.iter().for_each(|(name, value)| masks.add(name, value)));
            Ok(exchange)
        };
        sending.await.unwrap_or_else(|failure: Failure| failure.into())
    }
}

impl Relay<'_> {
    async fn send_adapted(&self, asked: &Request, earlier: Earlier) -> Result<Exchange, Failure> {
        let mut adapter = self.adapter(asked)?.after(earlier);
        loop {
            let request = adapter.request();
            let (url, (headers, body)) = (self.url(request)?, self.message(request)?);
            let response = AdaptedResponse::new(self.sender, &adapter);
            let client = self.clients.for_url(&url)?;
            let exchange = upstream::relay(client, url, headers, body, request, &response).await;
            if !adapter.mend(&exchange) {
                let mut exchange = adapter.answer(exchange);
                response.conclude(&mut exchange, asked.model().protocol);
                return Ok(exchange);
            }
        }
    }

    fn adapter(&self, asked: &Request) -> Result<Adapter, Failure> {
        let (named, mut model) = (self.call.original.request.model(), asked.model().clone());
        if self.call.is_rerouted(asked) {
            model.protocol = self.route(asked)?.endpoint.protocol_for(model.protocol);
        }
        let refused =
            |why: String| Failure::new(FailureKind::Halted, format!("{model} was not asked: {why}"));
        let whole = if model.protocol == named.protocol {
            asked.clone()
        } else {
            self.whole(asked).map_err(refused)?
        };
        let author = Model { provider: named.provider.clone(), ..asked.model().clone() };
        let written = Request::new(Head { model: author, ..whole.head().clone() }, whole.history);
        let own_turns = self.runtime.own_turns(&model);
        let moved = wire::moved(&written, &model, &own_turns);
        match &moved.refusal {
            Some(what) => Err(refused(format!("{what} cannot be carried over from {}", named.provider))),
            None => Ok(Adapter::of_moved(asked, moved, Some(own_turns))),
        }
    }

    /// With the history that the program takes its provider to hold.
    fn whole(&self, asked: &Request) -> Result<Request, String> {
        let whole = self.runtime.with_steps(|steps| {
            let calls: Vec<_> = steps.iter().filter_map(Step::model_call).map(|call| &**call).collect();
            wire::whole_request(asked, &calls)
        })?;
        if whole.digest() == asked.digest() {
            return Ok(whole);
        }
        self.runtime.with_masks(|masks| masks.restore_request(&whole)).map_err(|lost| lost.to_string())
    }

    /// A call goes where its program sent it, unless it is now for another provider.
    fn url(&self, request: &Request) -> Result<Url, Failure> {
        let original = &self.call.original;
        let Some(mut url) = original.url.clone().filter(|_| !self.call.is_rerouted(request)) else {
            return self.route(request)?.url(&self.path(request));
        };
        if self.is_translated(request) {
            // Azure's Responses is not under a deployment.
            let root = url.path().split_once("/deployments/").map(|(root, _)| format!("{root}/v1"));
            let root = root.unwrap_or_else(|| url.path().replace("/chat/completions", ""));
            url.set_path(&(root + &request.head().path));
            url.set_query(None);
            return Ok(url);
        }
        // A swap may have changed the model in the path.
        let (before, after) = (&original.request.model().name, &request.model().name);
        if before != after {
            let named = |name: &str, (start, end): (&str, &str)| format!("{start}{name}{end}");
            for place in [("/models/", ":"), ("/deployments/", "/")] {
                url.set_path(&url.path().replacen(&named(before, place), &named(after, place), 1));
            }
        }
        Ok(url)
    }

    /// At the program's own provider, that is only ever from Chat Completions to Responses.
    fn is_translated(&self, request: &Request) -> bool {
        request.model().protocol != self.call.original.request.model().protocol
    }

    /// The runtime may have put the accepted model back, which can be at another provider.
    fn route(&self, request: &Request) -> Result<&Route, Failure> {
        let provider = &request.model().provider;
        let is_as_read = *provider == self.call.request.model().provider;
        let index = if is_as_read { self.call.route } else { self.routes.of_provider(provider) };
        let unknown = || Failure::new(FailureKind::Unconfigured, format!("unknown provider `{provider}`"));
        index.map(|index| self.routes.get(index)).ok_or_else(unknown)
    }

    fn path(&self, request: &Request) -> String {
        let original = &self.call.original.path;
        let route = |path: &str| path.find('?').unwrap_or(path.len());
        let path = &request.head().path;
        if self.call.is_rerouted(request) || self.is_translated(request) {
            return path.clone();
        }
        // A swap may have changed the model in the path; the query still has the caller's key.
        format!("{}{}", &path[..route(path)], &original[route(original)..])
    }

    fn message(&self, request: &Request) -> Result<(HeaderMap, Bytes), Failure> {
        let original = &self.call.original;
        let mut headers =
            if self.call.is_rerouted(request) { self.own_headers(request)? } else { self.forwarded(request) };
        if let Some(via) = self.via {
            headers.append(VIA, via.clone());
        }
        if request.digest() == original.request.digest() {
            return Ok((headers, original.body.clone()));
        }
        headers.remove(CONTENT_ENCODING);
        Ok((headers, request.body().into()))
    }

    fn forwarded(&self, request: &Request) -> HeaderMap {
        let sent = &self.call.original.headers;
        let mut headers = end_to_end(sent);
        let ours = sent.keys().filter(|name| name.as_str().starts_with("x-evalharness-"));
        // The reply has to be read here, so only encodings known here may be offered.
        ours.chain(&[HOST, EXPECT, ACCEPT_ENCODING]).for_each(|name| _ = headers.remove(name));
        let (as_sent, wanted) = (&self.call.original.request.head().headers, &request.head().headers);
        if as_sent != wanted {
            as_sent.iter().for_each(|(name, _)| _ = headers.remove(name));
            headers.extend(
                wanted.iter().filter_map(|(name, value)| {
                    Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
                }),
            );
        }
        headers
    }

    /// No header of the caller's may reach a provider that it did not choose.
    fn own_headers(&self, request: &Request) -> Result<HeaderMap, Failure> {
        let Route { endpoint, key, .. } = self.route(request)?;
        let key = key.as_ref().map(|(variable, key)| (variable.as_str(), key.as_str()));
        upstream::request_headers(endpoint, key, request.head()).map_err(|problem| {
            Failure::new(FailureKind::Unconfigured, format!("{}: {problem}", endpoint.name))
        })
    }
}
