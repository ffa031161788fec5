//! What can be asked of a runtime, and what it gives back.

use std::sync::Arc;

use super::Halt;
use super::spend_limit::UnderWay;
use crate::chat::{Digest, Reply, Request};
use crate::trace::{AgentName, ModelCall, Purpose, Step, StepId, ToolRun};

/// Something that a recording may answer. Its text is not yet masked.
#[derive(Clone)]
pub enum Call {
    /// A request to a model, or another HTTP exchange.
    Model(Ask),
    /// A run whose result is still blank.
    Tool(Arc<ToolRun>),
    Approval(String),
    /// Which tools an MCP server offers.
    ToolList {
        server: String,
        definition: Digest,
        code: Digest,
    },
}

#[derive(Clone)]
pub struct Ask {
    pub purpose: Purpose,
    pub request: Request,
    pub agent: Option<AgentName>,
    /// See [`ModelCall::connection`].
    pub connection: Option<u64>,
    /// The caller goes on after a failure, so a recorded one is played like an answer.
    pub survives_failure: bool,
    /// The caller does its own retrying, so a failed attempt is played if it may have been given up on.
    pub meets_attempts: bool,
    /// It is asked in place of a call that failed, whose round it uses in the budget.
    pub is_fallback: bool,
}

impl Ask {
    pub fn new(purpose: Purpose, request: &Request) -> Self {
        let (agent, connection, survives_failure, meets_attempts, is_fallback) = Default::default();
        Self {
            purpose,
            request: request.clone(),
            agent,
            connection,
            survives_failure,
            meets_attempts,
            is_fallback,
        }
    }
}

pub enum Begun<T = Step> {
    /// It is in the trace, and nothing is left to do.
    Played(T),
    Live(Box<Lease>),
}

impl<T> Begun<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Begun<U> {
        match self {
            Self::Played(played) => Begun::Played(convert(played)),
            Self::Live(lease) => Begun::Live(lease),
        }
    }
}

/// Permission to make a call for real. Give it back with the result.
pub struct Lease {
    pub(super) call: Call,
    /// With `--live-tools`, the recorded result to compare with.
    pub(super) recorded: Option<Step>,
    /// The failed call that this one is a retry of.
    pub(super) retried: Option<StepId>,
    pub(super) at_ms: u64,
    /// What a program's workspace held when its wrapped tool began.
    #[cfg(feature = "suites")]
    pub(super) files: Option<crate::tool::Tree>,
    pub(super) _under_way: UnderWay,
}

impl Lease {
    pub(super) fn ask(&self) -> &Ask {
        let Call::Model(ask) = &self.call else { panic!("this lease is not for a model call") };
        ask
    }

    /// The tool call that this lease is for, with no result.
    pub fn tool(&self) -> &Arc<ToolRun> {
        let Call::Tool(asked) = &self.call else { panic!("this lease is not for a tool call") };
        asked
    }
}

/// A call that the model answered.
#[derive(Clone)]
pub struct Answered(Arc<ModelCall>);

impl Answered {
    pub fn of(call: Arc<ModelCall>) -> Result<Self, Halt> {
        match call.failure() {
            None => Ok(Self(call)),
            Some(failure) => Err(call.brake().map_or_else(|| failure.into(), Halt::Brake)),
        }
    }

    pub fn id(&self) -> StepId {
        self.0.id
    }

    pub fn reply(&self) -> &Reply {
        self.0.reply().expect("only an answered call is wrapped")
    }
}
