//! Decides which session a request belongs to.

use std::sync::Arc;

use serde_json::Value;

use super::Session;
use crate::chat::Request;
use crate::trace::ModelCall;

/// What a program asks for.
#[derive(Clone, Copy)]
pub(super) enum Incoming<'a> {
    Model(&'a Request),
    Tool { name: &'a str, arguments: &'a Value },
}

#[async_trait::async_trait]
pub(super) trait SessionRouter: Send + Sync {
    /// Comes before [`Self::session`], for a router that may have to wait to know the answer.
    async fn prepare(&self) {}

    /// `label` is the application's own id for the conversation.
    fn session(self: Arc<Self>, incoming: Incoming<'_>, label: Option<&str>) -> Arc<Session>;

    /// The open session that has this number.
    fn numbered(self: Arc<Self>, number: u64) -> Option<Arc<Session>>;

    /// Another session to try, when the first has turned the errand down.
    fn instead(&self, _errand: Incoming<'_>) -> Option<Arc<Session>> {
        None
    }

    /// Hears of a bought call before the client has the end of it.
    fn bought(&self, _session: &Session, _request: &Request, _round: &ModelCall) {}
}

/// A session that is attached alone takes everything.
impl SessionRouter for Session {
    fn session(self: Arc<Self>, _: Incoming<'_>, _: Option<&str>) -> Arc<Session> {
        self
    }

    fn numbered(self: Arc<Self>, number: u64) -> Option<Arc<Session>> {
        (self.number == number).then_some(self)
    }
}
