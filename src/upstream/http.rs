//! Asks real providers.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::clients::{Clients, is_loopback};
use super::retry::{Next, Retries, warn_of_failure};
use super::throttle::Throttle;
use super::transfer::{Route, Transfer, transfer};
use super::{Endpoint, Endpoints, Environment, Provider};
use crate::chat::{Attempt, Exchange, Failure, FailureKind, Head, Model, Protocol, Request};
use crate::wire::{Adapter, Dialog, Earlier, Opening};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// A model on this machine's CPU may queue and think for much longer.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const STALL_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const ANTHROPIC_VERSION: &str = "2023-06-01";
/// Anything shorter is a stand-in such as `x`, and hiding it would garble a message.
const SHORTEST_SECRET: usize = 8;

/// Sends each request to the provider that its model names. Share one across a run.
#[derive(Debug)]
pub struct HttpProvider {
    endpoints: Endpoints,
    environment: Environment,
    throttles: HashMap<String, Throttle>,
    clients: Clients,
    stop: CancellationToken,
}

impl HttpProvider {
    /// Cheap: no client is built until the first call.
    pub fn new(endpoints: Endpoints, environment: Environment) -> Self {
        let throttles =
            endpoints.iter().map(|endpoint| (endpoint.name.clone(), Throttle::default())).collect();
        Self {
            endpoints,
            environment,
            throttles,
            clients: Clients::default(),
            stop: CancellationToken::new(),
        }
    }

    /// Once `stop` is cancelled, no further attempt starts.
    pub(crate) fn until(self, stop: &CancellationToken) -> Self {
        Self { stop: stop.clone(), ..self }
    }

    /// Fails as `Unconfigured` when a call to `model` could not be sent. Sends nothing.
    pub fn check(&self, model: &Model) -> Result<(), Failure> {
        self.route(Dialog::new(model, &Opening::default()).request().head()).map(drop)
    }

    fn route(&self, head: &Head) -> Result<(&Endpoint, Route), Failure> {
        let provider = &head.model.provider;
        let unconfigured = |message| Failure::new(FailureKind::Unconfigured, message);
        let endpoint =
            self.endpoints.get(provider).ok_or_else(|| unconfigured(self.endpoints.unknown(provider)))?;
        let url = endpoint.url(&self.environment, &head.path)?;
        let headers = request_headers(endpoint, endpoint.key(&self.environment), head)
            .map_err(|problem| unconfigured(format!("{provider}: {problem}")))?;
        let (timeout, stall_timeout) =
            if is_loopback(&url) { (LOCAL_TIMEOUT, LOCAL_TIMEOUT) } else { (TIMEOUT, STALL_TIMEOUT) };
        let timeout = endpoint.timeout.unwrap_or(timeout);
        Ok((
            endpoint,
            Route { url, headers, timeout, stall_timeout: endpoint.stall_timeout.unwrap_or(stall_timeout) },
        ))
    }

    /// Names the provider and what to do, and hides any credential that the server echoed.
    fn explain(&self, endpoint: &Endpoint, route: &Route, failure: &mut Failure) {
        let key = endpoint.key(&self.environment);
        let advice = match (failure.kind, key) {
            (FailureKind::Auth, Some((variable, _))) => format!(" (check {variable})"),
            (FailureKind::Auth, None) => " (no key was sent)".into(),
            (FailureKind::Connection, _) if endpoint.name == "llamacpp" && route.url.port() == Some(9931) => {
                " (older builds listen on 8080: set LLAMACPP_BASE_URL=http://127.0.0.1:8080)".into()
            }
            _ => String::new(),
        };
        let secrets = [key.map(|(_, key)| key), route.url.password(), Some(route.url.username())];
        for secret in secrets.into_iter().flatten().filter(|secret| secret.len() >= SHORTEST_SECRET) {
            failure.message = failure.message.replace(secret, "[hidden]");
        }
        failure.message = format!("{}: {}{advice}", endpoint.name, failure.message);
    }

    async fn send_adapted(&self, mut adapter: Adapter) -> Exchange {
        let mut attempts = Vec::new();
        loop {
            let exchange = self.call(adapter.request(), &mut attempts).await.unwrap_or_else(Exchange::from);
            if !adapter.mend(&exchange) {
                return adapter.answer(Exchange { attempts, ..exchange });
            }
        }
    }

    /// Tries until there is an outcome. The failed tries before it go into `attempts`.
    async fn call(&self, request: &Request, attempts: &mut Vec<Attempt>) -> Result<Exchange, Failure> {
        let (endpoint, route) = self.route(request.head())?;
        let (client, throttle) = (self.clients.for_url(&route.url)?, &self.throttles[&endpoint.name]);
        let mut retries = Retries::up_to(endpoint.retries);
        loop {
            let stopped = || Failure::new(FailureKind::Halted, "the run was stopped");
            self.stop.run_until_cancelled(throttle.enter()).await.ok_or_else(stopped)??;
            let started = Instant::now();
            let Transfer { mut exchange, reach, advice } = transfer(client, &route, request).await;
            let Err(failure) = &mut exchange.result else {
                throttle.answered();
                return Ok(exchange);
            };
            self.explain(endpoint, &route, failure);
            match retries.after(failure, reach, advice) {
                Next::Retry(wait) => {
                    let failure = failure.clone();
                    warn_of_failure(request.model(), &exchange);
                    let is_rate_limit = failure.kind == FailureKind::RateLimit;
                    attempts.push(Attempt {
                        failure,
                        status: exchange.response.map(|response| response.status),
                        latency_ms: exchange.latency_ms.unwrap_or_default(),
                    });
                    if throttle.has_answered() || is_rate_limit || advice.wait.is_some() {
                        throttle.slow_down(wait, started);
                    } else {
                        // The provider may be down, which is slow to find out one call at a time.
                        self.stop.run_until_cancelled(sleep(wait)).await;
                    }
                    continue;
                }
                Next::Return => throttle.answered(),
                Next::GiveUp => throttle.gave_up(failure),
                Next::Halt => failure.message = throttle.halt(failure),
            }
            return Ok(exchange);
        }
    }
}

/// The headers of a call of our own. `key` is the variable that holds the key, and the key.
pub(crate) fn request_headers(
    endpoint: &Endpoint,
    key: Option<(&str, &str)>,
    head: &Head,
) -> Result<HeaderMap, String> {
    let protocol = head.model.protocol;
    let mut headers = HeaderMap::new();
    let mut set = |name: &str, value: &str, sensitive| {
        let mut value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii())?;
        value.set_sensitive(sensitive);
        headers.insert(HeaderName::try_from(name).ok()?, value);
        Some(())
    };
    set("content-type", "application/json", false);
    if protocol == Protocol::Anthropic {
        set("anthropic-version", ANTHROPIC_VERSION, false);
    }
    for (name, value) in &head.headers {
        set(name, value, false).ok_or_else(|| format!("the request's header {name:?} is not valid"))?;
    }
    match key {
        Some((variable, key)) => match (&endpoint.key_header, protocol) {
            (Some(name), _) => set(name, key, true),
            (None, Protocol::Anthropic) if !variable.ends_with("AUTH_TOKEN") => set("x-api-key", key, true),
            (None, Protocol::Gemini | Protocol::GeminiInteractions) => set("x-goog-api-key", key, true),
            (None, _) => set("authorization", &format!("Bearer {key}"), true),
        }
        .ok_or_else(|| format!("{variable} holds a character that no key has"))?,
        None if endpoint.key_optional || endpoint.key_variables.is_empty() => {}
        None => {
            return Err(format!(
                "no API key; set {}, or load it with --env-file",
                endpoint.key_variables.join(" or ")
            ));
        }
    }
    Ok(headers)
}

#[async_trait]
impl Provider for HttpProvider {
    async fn send(&self, request: &Request) -> Exchange {
        self.send_adapted(Adapter::new(request)).await
    }

    async fn send_after(&self, request: &Request, earlier: Earlier) -> Exchange {
        self.send_adapted(Adapter::new(request).after(earlier)).await
    }
}
