//! A scripted stand-in for a model provider and for URL tools, on the loopback interface.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Uri};
use bytes::Bytes;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::{Answer, wait_until};

/// Stops when it is dropped.
pub struct Server {
    origin: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    runtime: Option<Runtime>,
}

/// A request that the server received.
#[derive(Clone, Debug)]
pub struct Seen {
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub text: String,
    /// `null` when the body is not JSON.
    pub body: Value,
}

impl Server {
    /// `script` answers every request, one at a time, whatever its path.
    pub fn start(script: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (seen, script) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(script)));
        let log = Arc::clone(&seen);
        let handler = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let text = String::from_utf8_lossy(&body).into_owned();
            let body = serde_json::from_str(&text).unwrap_or_default();
            let request = Seen { path: uri.to_string(), headers, text, body };
            let answer = script.lock().unwrap()(&request);
            log.lock().unwrap().push(request.clone());
            answer.respond(&request).await
        };
        let routes = axum::Router::new().fallback(handler).layer(DefaultBodyLimit::disable());
        runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await });
        Self { origin, seen, runtime: Some(runtime) }
    }

    /// `url("/v1")` is the base URL of the provider.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// A suite whose model is `scripted/model`, served here with no key, at $1 and $10 per million
    /// tokens. `$SERVER` in `rest` stands for this server's address.
    pub fn suite(&self, rest: &str) -> String {
        let head = "\
providers: { scripted: { protocol: openai-chat, base_url: \"$SERVER/v1\" } }
prices: { scripted/model: { input: 1, output: 10 } }
model: scripted/model
";
        format!("{head}{}", rest.trim_start_matches('\n')).replace("$SERVER", &self.origin)
    }

    /// The requests since the last call of this.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    /// How many requests [`Self::take`] would give.
    pub fn count(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        wait_until(&format!("the server has {count} requests"), || self.count() >= count);
    }
}

impl Drop for Server {
    // Unlike a plain drop, this is allowed in an async test too.
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

/// An address that refuses connections for as long as the socket is kept.
pub fn closed_url() -> (String, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), socket)
}

/// These read an `openai-chat` request.
impl Seen {
    pub fn is_chat(&self) -> bool {
        self.path.ends_with("/chat/completions")
    }

    /// The text of each message from `role`.
    pub fn said_by(&self, role: &str) -> Vec<&str> {
        let messages = self.body["messages"].as_array().into_iter().flatten();
        let messages = messages.filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap_or_default()).collect()
    }

    pub fn system(&self) -> &str {
        self.said_by("system").first().unwrap_or(&"")
    }

    /// The user's last message.
    pub fn input(&self) -> &str {
        self.said_by("user").last().unwrap_or(&"")
    }

    /// The last tool result.
    pub fn result(&self) -> Option<&str> {
        self.said_by("tool").pop()
    }

    /// From 1.
    pub fn round(&self) -> usize {
        self.said_by("assistant").len() + 1
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
