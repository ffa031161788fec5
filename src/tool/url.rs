//! A tool behind a URL: the arguments are POSTed as JSON, and the body is the result.

use std::error::Error;
use std::sync::LazyLock;

use reqwest::Client;
use serde_json::Value;
use url::Url;

use super::process::{Exit, Limits};
use super::{Outage, Output, StartError};
use crate::upstream::Clients;

pub(super) const BROKE_OFF: &str = "broke off before its answer was whole";

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

pub(super) fn client_for(address: &str) -> Result<(&'static Client, Url), StartError> {
    let url =
        Url::parse(address).map_err(|error| StartError(format!("the tool's URL is not valid: {error}")))?;
    Ok((CLIENTS.for_url(&url).map_err(|failure| StartError(failure.message))?, url))
}

/// For a status that says the server is down or busy: whether the call may have run all the same.
pub(super) fn outage(status: u16) -> Option<bool> {
    match status {
        408 | 429 | 503 => Some(false),
        502 | 504 => Some(true),
        _ => None,
    }
}

pub(super) async fn post(address: &str, arguments: &Value, limits: Limits) -> Result<Output, Outage> {
    let (client, url) = client_for(address)?;
    // The rest of a URL may hold a token.
    let origin = url.origin().ascii_serialization();
    let (what_it_did, may_have_run) = match exchange(client, url, arguments, limits).await {
        Ok((status, output)) => match outage(status) {
            None => return Ok(output),
            Some(may_have_run) => (answered_with(status), may_have_run),
        },
        Err(error) if error.is_connect() || error.is_builder() => {
            let error = error.without_url();
            let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
            return Err(StartError(format!("cannot reach {origin}: {}", cause.unwrap_or(&error))).into());
        }
        Err(error) if error.is_timeout() => (Exit::TimedOut.describe(limits), true),
        Err(_) => (BROKE_OFF.into(), true),
    };
    Err(Outage { cause: format!("the tool at {origin} {what_it_did}"), may_have_run })
}

pub(super) fn answered_with(status: u16) -> String {
    format!("answered with HTTP {status}")
}

async fn exchange(
    client: &Client,
    url: Url,
    arguments: &Value,
    limits: Limits,
) -> reqwest::Result<(u16, Output)> {
    let mut response = client.post(url).json(arguments).timeout(limits.time).send().await?;
    let (status, mut body) = (response.status().as_u16(), Vec::new());
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limits.stdout_bytes {
            return Ok((status, Output::failure(&Exit::TooMuchOutput.describe(limits), "")));
        }
        body.extend_from_slice(&chunk);
    }
    let content = String::from_utf8_lossy(&body).into_owned();
    let output = match response.status().is_success() {
        true => Output { content, is_error: false },
        false => Output::failure(&answered_with(status), &content),
    };
    Ok((status, output))
}
