//! HTTP clients that are safe to send a key through.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, NoProxy, Proxy, redirect};
use url::{Host, Url};

use super::Environment;
use crate::chat::{Failure, FailureKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Clients that follow no redirect, and reach this machine without the system's proxy. Each is
/// built on first use, since loading root certificates is slow.
#[derive(Debug, Default)]
pub struct Clients {
    plain_loopback: OnceLock<Result<Client, Failure>>,
    secure_loopback: OnceLock<Result<Client, Failure>>,
    remote: OnceLock<Result<Client, Failure>>,
    /// `None` leaves the choice to the system.
    own_proxy: Option<OwnProxy>,
}

/// The proxy that the user's variables name. An empty address means none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OwnProxy {
    pub http: String,
    pub https: String,
    pub except: String,
}

impl OwnProxy {
    /// `None` if no variable names one. An address that is not `usable` is taken as none.
    pub fn of(environment: &Environment, usable: impl Fn(&str) -> bool) -> Option<Self> {
        let get = |name: &str| environment.get(name).or_else(|| environment.get(&name.to_lowercase()));
        let [http, https] = ["HTTP_PROXY", "HTTPS_PROXY"].map(|name| get(name).or_else(|| get("ALL_PROXY")));
        let kept = |url: Option<&str>| url.filter(|url| usable(url)).unwrap_or_default().to_owned();
        let except = get("NO_PROXY").unwrap_or_default().into();
        http.or(https).map(|_| Self { http: kept(http), https: kept(https), except })
    }

    fn apply(&self, builder: reqwest::ClientBuilder) -> reqwest::ClientBuilder {
        let proxies = [Proxy::http(&self.http), Proxy::https(&self.https)].into_iter().flatten();
        let except = |proxy: Proxy| proxy.no_proxy(NoProxy::from_string(&self.except));
        proxies.map(except).fold(builder.no_proxy(), reqwest::ClientBuilder::proxy)
    }
}

/// Its addresses may hold a password.
impl fmt::Debug for OwnProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnProxy").finish_non_exhaustive()
    }
}

impl Clients {
    pub fn through(own_proxy: Option<OwnProxy>) -> Self {
        Self { own_proxy, ..Self::default() }
    }

    pub fn own_proxy(&self) -> Option<&OwnProxy> {
        self.own_proxy.as_ref()
    }

    pub fn for_url(&self, url: &Url) -> Result<&Client, Failure> {
        let builder = || {
            Client::builder()
                .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
                .redirect(redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
        };
        let build = |builder: reqwest::ClientBuilder| {
            let failure = |error| {
                Failure::new(FailureKind::Unconfigured, format!("cannot set up HTTP: {}", root_cause(error)))
            };
            builder.build().map_err(failure)
        };
        let client = match (is_loopback(url), url.scheme()) {
            (true, "http") => {
                self.plain_loopback.get_or_init(|| build(builder().no_proxy().tls_certs_only([])))
            }
            (true, _) => self.secure_loopback.get_or_init(|| build(builder().no_proxy())),
            (false, _) => self.remote.get_or_init(|| match &self.own_proxy {
                Some(proxy) => build(proxy.apply(builder())),
                None => build(builder()),
            }),
        };
        client.as_ref().map_err(Failure::clone)
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}

/// The error's root cause, without the URL and any credentials in it.
pub(super) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
