//! A call to a model, or another HTTP exchange, as a trace holds it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{AgentName, Ending, StepId, endpoints};
use crate::chat::{
    Exchange, Failure, FailureKind, Prices, Protocol, Rates, Reply, Request, Surcharges, ToolCall, Usage,
    Usd, is_default,
};

/// Why a model was called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    #[default]
    Agent,
    Planner,
    Merge,
    Critic,
    Router,
    Summary,
    Progress,
    WrapUp,
    Judge,
    SimulatedUser,
    /// A call to the same API that is no conversation: embeddings, model lists, token counts.
    Auxiliary,
    /// An exchange with a host that is no model provider, which `Model::provider` names. It is free.
    Http,
}

impl Purpose {
    /// Whether it counts as one of the agent's rounds. The others are counted and priced apart.
    pub fn is_round(self) -> bool {
        !matches!(self, Self::Judge | Self::SimulatedUser | Self::Auxiliary | Self::Http)
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One HTTP call, usually to a model. It is a round if its purpose says so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelCall<R = Request> {
    pub id: StepId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub purpose: Purpose,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    /// When its first attempt began, in milliseconds since the trace did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_ms: Option<u64>,
    /// When its last attempt ended. Format 1 lacks it, so read it through [`Self::ended_ms`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_ms: Option<u64>,
    /// Counts up with each connection to the proxy. It tells apart identical requests that come at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<u64>,
    pub request: R,
    pub exchange: Exchange,
    /// The rates in force when it was bought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
    /// What it cost when it was bought. `None` means unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Usd>,
}

impl<R> ModelCall<R> {
    /// The same round with its request in another form.
    pub fn try_map_request<New, E>(
        self,
        convert: impl FnOnce(R, &Exchange) -> Result<New, E>,
    ) -> Result<ModelCall<New>, E> {
        let Self { id, purpose, agent, at_ms, end_ms, connection, request, exchange, rates, cost } = self;
        let request = convert(request, &exchange)?;
        Ok(ModelCall { id, purpose, agent, at_ms, end_ms, connection, request, exchange, rates, cost })
    }
}

impl ModelCall {
    /// A round with a fresh id, not yet timed or priced.
    pub fn new(purpose: Purpose, request: Request, exchange: Exchange) -> Self {
        let (agent, at_ms, end_ms, connection, rates, cost) = Default::default();
        Self {
            id: fastrand::u32(..),
            purpose,
            agent,
            at_ms,
            end_ms,
            connection,
            request,
            exchange,
            rates,
            cost,
        }
    }

    pub fn ended_ms(&self) -> Option<u64> {
        self.end_ms.or_else(|| self.at_ms?.checked_add(self.exchange.latency_ms?))
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.exchange.result.as_ref().err()
    }

    pub fn is_cancelled(&self) -> bool {
        self.failure().is_some_and(|failure| failure.kind == FailureKind::Cancelled)
    }

    /// Whether it failed, other than by its client's choice or as a call that clients do without.
    pub fn went_wrong(&self) -> bool {
        self.failure().is_some() && !self.is_cancelled() && !self.is_not_offered()
    }

    /// Whether it failed in a way that SDKs answer by sending the call again.
    pub fn is_retryable(&self) -> bool {
        let status = self.exchange.response.as_ref().map(|response| response.status);
        self.failure().is_some_and(|failure| {
            failure.kind.is_transient() || matches!(status, Some(408 | 409 | 429 | 500..))
        })
    }

    /// Whether sending `request` is another attempt at this call, and so no new round.
    pub fn is_retried_by(&self, request: &Request) -> bool {
        self.is_retryable() && self.request.digest() == request.digest()
    }

    /// Whether it got the answer that `failed` did not, by asking the same of another model. The client
    /// has then moved on, and to send the failed request again is no retry.
    pub fn stands_in_for(&self, failed: &Self) -> bool {
        self.reply().is_some()
            && self.purpose.is_round()
            && self.request.history == failed.request.history
            && self.request.model() != failed.request.model()
            && self.at_ms >= failed.ended_ms()
    }

    /// Takes in the failed call that this one retried.
    pub fn follow_attempt(&mut self, failed: &Self) {
        let later = std::mem::replace(&mut self.exchange.attempts, failed.exchange.clone().into_attempts());
        self.exchange.attempts.extend(later);
        self.at_ms = failed.at_ms.or(self.at_ms);
        self.connection = failed.connection;
    }

    pub fn reply(&self) -> Option<&Reply> {
        self.exchange.result.as_ref().ok()
    }

    /// The tool calls that it asks for, if it is a round.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        let reply = self.reply().filter(|_| self.purpose.is_round());
        // A program may act on any of its choices. A built-in loop takes the first.
        let others =
            reply.filter(|_| self.agent.is_some()).into_iter().flat_map(|reply| &reply.other_choices);
        reply.map(|reply| &reply.message).into_iter().chain(others).flat_map(|message| message.tool_calls())
    }

    /// Whether it offers tools, or shows by calling one that it did.
    pub fn has_tools(&self) -> bool {
        self.request.head().field("tools").is_some() || self.tool_calls().next().is_some()
    }

    /// What the agent saw and lived with replays. What stopped the measurement does not.
    pub fn replays(&self) -> bool {
        self.failure().is_none() || self.brake().is_some()
    }

    /// The ending that its failure stands for, if that is the provider's answer to what was asked.
    pub(crate) fn brake(&self) -> Option<Ending> {
        match self.failure()?.kind {
            FailureKind::ContextOverflow => Some(Ending::ContextOverflow),
            FailureKind::Filtered => Some(Ending::Refused),
            _ => None,
        }
    }

    /// Whether the provider turned the call down or never got it, and so billed nothing.
    pub fn was_declined(&self) -> bool {
        let is_rejected = self.exchange.response.as_ref().is_some_and(|response| response.status >= 400);
        self.exchange.received().is_none() && (is_rejected || self.never_arrived())
    }

    /// Whether its last attempt did not reach the provider.
    pub fn never_arrived(&self) -> bool {
        self.failure().is_some_and(|failure| {
            matches!(failure.kind, FailureKind::Unconfigured | FailureKind::Halted)
                || failure.is_unbilled && self.exchange.response.is_none()
        })
    }

    /// Whether it is of a kind that providers do not bill. A call to an endpoint not known here may be.
    pub fn is_free(&self) -> bool {
        match self.purpose {
            Purpose::Http => true,
            Purpose::Auxiliary => endpoints::is_free(self.request.head()),
            _ => false,
        }
    }

    /// Whether it is a free call that the provider does not offer, such as for a list of models. Asking again
    /// cures nothing, and clients do without.
    pub fn is_not_offered(&self) -> bool {
        let status = self.exchange.response.as_ref().map(|response| response.status);
        let is_withheld = status == Some(403) && self.request.head().method == "GET";
        self.purpose == Purpose::Auxiliary
            && self.is_free()
            && (is_withheld || matches!(status, Some(404 | 405)))
    }

    /// Its method and path, if it was answered at an endpoint that may hold rounds or tool calls.
    pub fn unknown_endpoint(&self) -> Option<String> {
        let is_answered = self.purpose == Purpose::Auxiliary && self.reply().is_some();
        is_answered.then(|| endpoints::unknown(self.request.head())).flatten()
    }

    /// Whether its usage is unknown because it is a stream that did not ask for it.
    pub fn streams_without_usage(&self) -> bool {
        let head = self.request.head();
        self.reply().is_some_and(|reply| reply.usage.is_none())
            && self.purpose.is_round()
            && head.model.protocol == Protocol::OpenaiChat
            && head.field("stream").is_some_and(|stream| stream.as_str() == "true")
            && head.field("stream_options").is_none_or(|options| options.value()["include_usage"] != true)
    }

    /// `None` means unknown.
    pub fn usage(&self) -> Option<Usage> {
        match self.exchange.received() {
            _ if self.is_free() => Some(Usage::default()),
            Some(reply) => reply.usage,
            None => self.was_declined().then(Usage::default),
        }
    }

    /// The rates and cost at the user's own `prices` where they name this model, else as bought.
    pub fn priced(&self, prices: &Prices) -> (Option<Rates>, Option<Usd>) {
        if self.was_declined() || self.is_free() {
            return (None, Some(Usd::default()));
        }
        let (reply, ordinary) = (self.exchange.received(), Surcharges::default());
        let surcharges = reply.map_or(&ordinary, |reply| &reply.surcharges);
        match prices.quote(self.request.model(), self.usage(), surcharges, self.rates) {
            Some((rates, cost)) => (Some(rates), cost.or_else(|| reply?.billed)),
            None => (self.rates, self.cost),
        }
    }
}
