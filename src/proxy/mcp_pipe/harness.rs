//! Finds the harness that this process runs under, and posts to its endpoints.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::proxy::routes::URL_VARIABLE;
use crate::upstream::Clients;

pub struct Harness {
    url: String,
    client: reqwest::Client,
}

impl Harness {
    /// `None` outside one. MCP clients hide their variables from a server, so its ancestors' are read too.
    pub fn find() -> Result<Option<Self>, String> {
        let own = std::env::var(URL_VARIABLE).ok().filter(|url| !url.is_empty());
        let Some(url) = own.or_else(inherited) else { return Ok(None) };
        let parsed = url.parse().map_err(|_| format!("{URL_VARIABLE} holds no URL"))?;
        let client = Clients::default().for_url(&parsed).map_err(|failure| failure.message)?.clone();
        Ok(Some(Self { url, client }))
    }

    /// The error is the harness's own message.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, String> {
        let lost = |error: reqwest::Error| format!("evalharness does not answer: {}", error.without_url());
        let response =
            self.client.post(format!("{}{path}", self.url)).json(body).send().await.map_err(lost)?;
        if response.status().is_success() {
            return response.json().await.map_err(lost);
        }
        let refusal: Value = response.json().await.map_err(lost)?;
        Err(refusal["error"]["message"].as_str().unwrap_or_default().into())
    }
}

#[cfg(unix)]
fn inherited() -> Option<String> {
    let mut id = std::os::unix::process::parent_id();
    while id > 0 {
        let (parent, text) = read(id)?;
        let mut urls =
            text.split(['\0', ' ']).filter_map(|word| word.strip_prefix(URL_VARIABLE)?.strip_prefix('='));
        let variable = urls.rfind(|url| !url.is_empty()).map(|url| url.trim().to_owned());
        if let Some(url) = super::AddressFile::read(id).or(variable) {
            return Some(url);
        }
        id = parent;
    }
    None
}

#[cfg(not(unix))]
fn inherited() -> Option<String> {
    None
}

/// A process's parent, and its variables as far as it lets them be read.
#[cfg(unix)]
fn read(id: u32) -> Option<(u32, String)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if cfg!(target_os = "linux") {
        let status = text(&std::fs::read(format!("/proc/{id}/status")).ok()?);
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
        return Some((parent, text(&std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default())));
    }
    let mut ps = std::process::Command::new("/bin/ps");
    let printed = text(
        &ps.args(["-wwE", "-o", "ppid=", "-o", "command=", "-p", &id.to_string()]).output().ok()?.stdout,
    );
    let (parent, rest) = printed.trim_start().split_once(' ')?;
    Some((parent.parse().ok()?, rest.into()))
}
