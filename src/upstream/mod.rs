//! HTTP to the vendors: their addresses, keys, retries and prices.

mod catalogue;
mod clients;
mod endpoint;
mod env_file;
mod environment;
mod http;
mod offline_keys;
mod retry;
mod supplement;
mod throttle;
mod transfer;
mod vendors;

use async_trait::async_trait;

pub use catalogue::quote;
internal_use!({ catalogue::Quote });
pub(crate) use clients::is_loopback;
pub use clients::{Clients, OwnProxy};
pub use endpoint::{Endpoint, Endpoints};
pub use environment::{EnvFileError, Environment};
pub use http::HttpProvider;
pub(crate) use http::request_headers;
pub(crate) use retry::warn_of_failure;
pub use transfer::MAX_RESPONSE_BYTES;
pub(crate) use transfer::{Tap, relay};

use crate::chat::{Exchange, Failure, Reply, Request};
use crate::wire::Earlier;

/// Anything that can answer a request.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Sends one request, and tells all that happened.
    async fn send(&self, request: &Request) -> Exchange;

    /// As [`Self::send`], with what the trial's earlier calls to this model have shown.
    async fn send_after(&self, request: &Request, _earlier: Earlier) -> Exchange {
        self.send(request).await
    }

    /// Sends one request, and returns only the reply.
    async fn complete(&self, request: &Request) -> Result<Reply, Failure> {
        self.send(request).await.result
    }
}
