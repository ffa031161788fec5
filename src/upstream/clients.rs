//! HTTP clients that are safe to send a key through.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, redirect};
use url::{Host, Url};

use crate::chat::{Failure, FailureKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Clients that follow no redirect, and reach this machine without the system's proxy. Each is
/// built on first use, since loading root certificates is slow.
#[derive(Debug, Default)]
pub struct Clients {
    plain_loopback: OnceLock<Result<Client, Failure>>,
    secure_loopback: OnceLock<Result<Client, Failure>>,
    remote: OnceLock<Result<Client, Failure>>,
}

impl Clients {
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
            (false, _) => self.remote.get_or_init(|| build(builder())),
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
