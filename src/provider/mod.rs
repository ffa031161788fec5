//! Where answers come from: a provider over HTTP, a recording, or both.

mod catalogue;
mod clients;
mod endpoint;
mod environment;
mod gate;
mod http;
mod recording;
mod retry;
mod supplement;
mod tape;
mod transfer;
mod vendors;

use async_trait::async_trait;

pub use catalogue::{Quote, quote};
pub use clients::Clients;
pub(crate) use clients::is_loopback;
pub use endpoint::{Endpoint, Endpoints};
pub use environment::{EnvFileError, Environment};
pub use http::HttpProvider;
pub(crate) use http::request_headers;
pub use recording::{RecordingProvider, ReplayProvider, TraceFile};
pub use tape::{Miss, Stale, Tape, TapeError};
pub use transfer::MAX_RESPONSE_BYTES;
pub(crate) use transfer::{Tap, relay};

use crate::chat::{Exchange, Failure, Reply, Request};

/// Anything that can answer a request.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Sends one request, and tells all that happened.
    async fn send(&self, request: &Request) -> Exchange;

    /// Sends one request, and returns only the reply.
    async fn complete(&self, request: &Request) -> Result<Reply, Failure> {
        self.send(request).await.result
    }
}
