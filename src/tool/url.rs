//! A tool behind a URL: the arguments are POSTed as JSON, and the body is the result.

use std::error::Error;
use std::sync::LazyLock;

use reqwest::Client;
use serde_json::Value;
use url::Url;

use super::process::{Exit, Limits};
use super::{Output, StartError};
use crate::upstream::Clients;

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

pub(super) fn client_for(address: &str) -> Result<(&'static Client, Url), StartError> {
    let url =
        Url::parse(address).map_err(|error| StartError(format!("the tool's URL is not valid: {error}")))?;
    Ok((CLIENTS.for_url(&url).map_err(|failure| StartError(failure.message))?, url))
}

pub(super) async fn post(address: &str, arguments: &Value, limits: Limits) -> Result<Output, StartError> {
    let (client, url) = client_for(address)?;
    // The rest of a URL may hold a token.
    let origin = url.origin().ascii_serialization();
    match exchange(client, url, arguments, limits).await {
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

async fn exchange(client: &Client, url: Url, arguments: &Value, limits: Limits) -> reqwest::Result<Output> {
    let mut response = client.post(url).json(arguments).timeout(limits.time).send().await?;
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
