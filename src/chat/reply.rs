//! What came back from a provider: the decoded view beside its own bytes.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::{Message, Protocol, Surcharges, Usage, Usd, is_default};

/// Why the model stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    #[default]
    Finished,
    ToolCalls,
    /// It reached the output limit, so its last part may be incomplete.
    CutOff,
    Refused,
    /// A server-side tool paused the turn; sending the history again continues it.
    Paused,
}

/// What a model answered, and what that took.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub message: Message,
    /// The rest of what a request with `n` got.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_choices: Vec<Message>,
    #[serde(skip_serializing_if = "is_default")]
    pub stop: Stop,
    /// The provider's own word for `stop`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// `None` means unknown, never zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "is_default")]
    pub surcharges: Surcharges,
    /// The charge that the provider itself reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed: Option<Usd>,
    /// The model version that the provider reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Reply {
    /// Whether the model is still at work in the background, so that this is only a receipt.
    pub fn is_pending(&self) -> bool {
        self.stop == Stop::Paused && matches!(self.stop_reason.as_deref(), Some("queued" | "in_progress"))
    }
}

/// The kinds of failure that callers treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    RateLimit,
    Overloaded,
    Timeout,
    Connection,
    /// The reply ended before it was whole.
    Incomplete,
    /// The caller stopped waiting before the reply was whole.
    Cancelled,
    /// The reply is not in the provider's protocol.
    Malformed,
    Auth,
    Quota,
    ContextOverflow,
    /// The provider's content filter refused the request, or what the model wrote.
    Filtered,
    /// The provider rejected this request.
    Rejected,
    /// Nothing was sent: no key is set, or the address is not valid.
    Unconfigured,
    /// Nothing was sent: the provider had already refused the key, run out of quota or gone down, or
    /// the request cannot be put to it.
    Halted,
    /// Nothing was sent: the recording does not hold this request.
    NotRecorded,
    /// The trace file could not be read or written.
    Store,
}

impl FailureKind {
    /// Whether the same request may succeed a moment later.
    pub fn is_transient(self) -> bool {
        use FailureKind::*;
        matches!(self, RateLimit | Overloaded | Timeout | Connection | Incomplete | Cancelled)
    }
}

/// Why a call gave no reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// What arrived before the failure. It is shown and priced, never scored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<Box<Reply>>,
    /// No connection was made, or the provider was too busy to start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unbilled: bool,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), partial: None, is_unbilled: false }
    }
}

/// An HTTP body, after any content encoding is undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Text(String),
    Base64(String),
}

impl Body {
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Text(text) => text.as_bytes().into(),
            Self::Base64(encoded) => BASE64_STANDARD.decode(encoded).unwrap_or_default().into(),
        }
    }

    pub(super) fn stored(&self) -> &str {
        let (Self::Text(text) | Self::Base64(text)) = self;
        text
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes)
            .map_or_else(|error| Self::Base64(BASE64_STANDARD.encode(error.as_bytes())), Self::Text)
    }
}

/// The provider's own answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    pub content_type: String,
    pub body: Body,
    /// Its other headers. They are kept only for a host that is no model provider.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
}

impl Response {
    pub fn new(status: u16, content_type: impl Into<String>, body: Body) -> Self {
        Self { status, content_type: content_type.into(), body, headers: Vec::new() }
    }
}

/// A try that failed and was followed by another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub failure: Failure,
    pub status: Option<u16>,
    pub latency_ms: u64,
}

/// A change that made a server take a request that it had rejected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mend {
    UseResponses,
    RenameLimit,
    LowerLimit(u64),
    /// A parameter, by its neutral name.
    LeaveOut(String),
    AskForTool,
    AskForJson,
    ThinkingOff,
    FillReasoning,
    DropReasoning,
    PlainToolNames,
}

/// How the request that a provider got differs from the one that was asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adapted {
    /// The protocol that it was sent in.
    pub protocol: Protocol,
    /// The provider that it was written for, if that was for another model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written_for: Option<String>,
    /// What the model was not given as it was asked, in words for the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mends: Vec<Mend>,
}

/// The outcome of sending one request, with its earlier attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub result: Result<Reply, Failure>,
    /// `None` when nothing came back, or when an imported trace did not keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<Response>,
    /// Of the last attempt alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// With this, `response` is in the form that was asked for, which may not be the provider's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapted: Option<Box<Adapted>>,
}

impl Exchange {
    /// The reply, or the part of it that arrived before a failure.
    pub fn received(&self) -> Option<&Reply> {
        self.result.as_ref().map_or_else(|failure| failure.partial.as_deref(), Some)
    }

    pub(crate) fn received_mut(&mut self) -> Option<&mut Reply> {
        self.result.as_mut().map_or_else(|failure| failure.partial.as_deref_mut(), Some)
    }

    /// What the model was not given as it was asked.
    pub fn losses(&self) -> &[String] {
        self.adapted.as_ref().map_or(&[], |adapted| &adapted.losses)
    }

    /// Whether the call never left this machine, so that there is nothing to record or pay for.
    pub fn was_unsent(&self) -> bool {
        let kind = self.result.as_ref().err().map(|failure| failure.kind);
        matches!(kind, Some(FailureKind::Unconfigured | FailureKind::Halted)) && self.attempts.is_empty()
    }

    /// Every failed try, the last included.
    pub fn into_attempts(mut self) -> Vec<Attempt> {
        let (status, latency_ms) =
            (self.response.map(|response| response.status), self.latency_ms.unwrap_or(0));
        self.attempts.extend(self.result.err().map(|failure| Attempt { failure, status, latency_ms }));
        self.attempts
    }
}

impl From<Result<Reply, Failure>> for Exchange {
    fn from(result: Result<Reply, Failure>) -> Self {
        let (response, latency_ms, first_token_ms, attempts, adapted) = Default::default();
        Self { result, response, latency_ms, first_token_ms, attempts, adapted }
    }
}

impl From<Reply> for Exchange {
    fn from(reply: Reply) -> Self {
        Ok(reply).into()
    }
}

impl From<Failure> for Exchange {
    fn from(failure: Failure) -> Self {
        Err(failure).into()
    }
}
