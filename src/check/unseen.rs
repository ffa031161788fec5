//! Rounds and tool calls that a trace may hide. A verdict that more of them could change is an error.

use std::collections::HashSet;

use super::scope::Scope;
use super::{Limit, Order, Selector, Source, Test};
use crate::trace::{AGENT_HEADER, Gap, Purpose, Step, has_several_agents};
use crate::wire;

const NO_TOOLS: &str = "the program offers the model no tool and wraps none, so no call could be seen; \
    wrap its functions with the `tool` helper";

impl Test {
    /// Why this simple test cannot be relied on to hold, or not to, as it seems to.
    pub(super) fn doubt(&self, scope: &Scope<'_>, holds: bool) -> Option<String> {
        let is_settled = match self {
            Self::Called(_, times) if holds => times.max.is_none(),
            Self::Called(_, times) => times.contain(0),
            Self::Value(Selector { source: Source::Arguments(_) | Source::Result(_), every, .. }, _) => {
                holds != *every
            }
            Self::Route(Order::InOrder | Order::AtLeast, _) => holds,
            Self::Route(Order::Only, _) | Self::Limit(Limit::ToolCalls(_)) | Self::NoLoops => !holds,
            Self::Route(..) => false,
            Self::Limit(Limit::Rounds(_)) => return holds.then(|| unknown_endpoint(scope)).flatten(),
            Self::Limit(Limit::Tokens(_) | Limit::Cost(_)) => {
                return holds.then(|| unclaimed_spending(scope)).flatten();
            }
            Self::NoSecrets => return holds.then(|| undecoded(scope)).flatten(),
            _ => true,
        };
        let tool = match self {
            Self::Called(call, _) => Some(call.tool.as_str()),
            Self::Value(Selector { source: Source::Arguments(tool) | Source::Result(tool), .. }, _) => {
                Some(&**tool)
            }
            _ => None,
        };
        (!is_settled)
            .then(|| undecoded(scope).or_else(|| unclaimed_tool(scope, tool)).or_else(|| no_tools(scope)))
            .flatten()
    }
}

fn no_tools(scope: &Scope<'_>) -> Option<String> {
    let shows_none = || {
        scope.calls().is_empty() && !scope.steps.iter().filter_map(Step::round).any(|round| round.has_tools())
    };
    match scope.agent {
        _ if scope.lacks(Gap::ToolCalls) => Some(NO_TOOLS.into()),
        Some(name) if shows_none() => Some(format!(
            "`{name}` offers the model no tool, so no call of its own could be seen; wrap its functions with \
             the `tool` helper, and check without `agent`"
        )),
        _ => None,
    }
}

/// The steps of all the agents in the turn or trace, if the scope is one of several agents' part of them.
fn shared_steps<'a>(scope: &Scope<'a>) -> &'a [Step] {
    if scope.agent.is_some() && has_several_agents(scope.of_all_agents) { scope.of_all_agents } else { &[] }
}

fn unclaimed_tool(scope: &Scope<'_>, tool: Option<&str>) -> Option<String> {
    let mut runs = shared_steps(scope).iter().filter_map(Step::tool);
    let run = runs.find(|run| run.round.is_none() && tool.is_none_or(|tool| run.call.name == tool))?;
    Some(format!("no round asked for a call to `{}`, so nothing tells which agent made it", run.call.name))
}

fn unclaimed_spending(scope: &Scope<'_>) -> Option<String> {
    let mut calls = shared_steps(scope).iter().filter_map(Step::model_call);
    let call =
        calls.find(|call| call.purpose == Purpose::Auxiliary && call.agent.is_none() && !call.is_free())?;
    Some(format!("a call to {} names no agent; send `{AGENT_HEADER}` with it", call.request.model()))
}

fn unknown_endpoint(scope: &Scope<'_>) -> Option<String> {
    let endpoint = scope.steps.iter().find_map(|step| step.model_call()?.unknown_endpoint())?;
    Some(format!("{endpoint} is not decoded, and may hold rounds and tool calls"))
}

pub(super) const NO_START: &str = "the trace lacks the first rounds of its turn";

fn undecoded(scope: &Scope<'_>) -> Option<String> {
    if scope.lacks(Gap::Start) {
        return Some(NO_START.into());
    }
    let mut known = HashSet::new();
    let mut unread = scope.steps.iter().filter_map(Step::model_call).filter_map(|call| {
        let (head, reply) = (call.request.head(), call.reply()?);
        if let Some((_, id)) =
            wire::fetched_reply(&head.method, &head.path).filter(|_| call.purpose == Purpose::Auxiliary)
        {
            return (!known.contains(id))
                .then(|| format!("the program fetched the reply {id}, which it did not ask for here"));
        }
        known.extend(reply.id.as_deref());
        match reply.is_pending() {
            true => Some("a reply was left running in the background".to_owned()),
            false => wire::unknown_block(call).map(|kind| format!("a reply's `{kind}` block is not decoded")),
        }
    });
    unknown_endpoint(scope).or_else(|| Some(format!("{}, and it may hold tool calls", unread.next()?)))
}
