//! Asks real providers.

use async_trait::async_trait;

use super::{Endpoints, Environment, Provider};
use crate::chat::{Exchange, Failure, Model, Request};

/// Sends each request to the provider that its model names. Share one across a run.
pub struct HttpProvider {}

impl HttpProvider {
    /// Cheap: no client is built until the first call.
    pub fn new(_endpoints: Endpoints, _environment: Environment) -> Self {
        todo!()
    }

    /// Fails as `Unconfigured` when a call to `model` could not be sent. Sends nothing.
    pub fn check(&self, _model: &Model) -> Result<(), Failure> {
        todo!()
    }
}

#[async_trait]
impl Provider for HttpProvider {
    async fn send(&self, _request: &Request) -> Exchange {
        todo!()
    }
}
