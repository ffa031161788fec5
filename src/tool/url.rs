//! A tool behind a URL: the arguments are POSTed as JSON, and the body is the result.

use std::error::Error;
use std::sync::OnceLock;

use reqwest::{Client, redirect};
use serde_json::Value;
use url::{Host, Url};

use super::process::{Exit, Limits};
use super::{Output, StartError};

pub(super) async fn post(address: &str, arguments: &Value, limits: Limits) -> Result<Output, StartError> {
    let url =
        Url::parse(address).map_err(|error| StartError(format!("the tool's URL is not valid: {error}")))?;
    // The rest of a URL may hold a token.
    let origin = url.origin().ascii_serialization();
    match exchange(url, arguments, limits).await {
        Ok(output) => Ok(output),
        Err(error) if error.is_connect() || error.is_builder() => {
            let error = error.without_url();
            let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
            Err(StartError(format!("cannot reach {origin}: {}", cause.unwrap_or(&error))))
        }
        Err(error) if error.is_timeout() => Ok(Output::failure(&Exit::TimedOut.describe(limits), "")),
        Err(_) => Ok(Output::failure("broke off before its answer was whole", "")),
    }
}

async fn exchange(url: Url, arguments: &Value, limits: Limits) -> reqwest::Result<Output> {
    let mut response = client(&url)?.post(url).json(arguments).timeout(limits.time).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limits.stdout_bytes {
            return Ok(Output::failure(&Exit::TooMuchOutput.describe(limits), ""));
        }
        body.extend_from_slice(&chunk);
    }
    let content = String::from_utf8_lossy(&body).into_owned();
    Ok(match response.status() {
        status if status.is_success() => Output { content, is_error: false },
        status => Output::failure(&format!("answered with HTTP {}", status.as_u16()), &content),
    })
}

fn client(url: &Url) -> reqwest::Result<&'static Client> {
    static CLIENTS: [[OnceLock<Client>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
    let plain = url.scheme() == "http";
    let loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let shared = &CLIENTS[usize::from(plain)][usize::from(loopback)];
    if let Some(client) = shared.get() {
        return Ok(client);
    }
    let mut builder = Client::builder().redirect(redirect::Policy::none());
    if loopback {
        builder = builder.no_proxy();
    }
    if plain && loopback {
        // Loading the system's root certificates takes longer than most calls.
        builder = builder.tls_certs_only([]);
    }
    let client = builder.build()?;
    Ok(shared.get_or_init(|| client))
}
