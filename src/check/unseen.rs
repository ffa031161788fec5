//! Rounds and tool calls that a trace may hide. A verdict that more of them could change is an error.

use std::collections::HashSet;

use super::scope::Scope;
use super::{Limit, Order, Selector, Source, Test};
use crate::trace::{Gap, Purpose, Step};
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
            Self::NoSecrets => return holds.then(|| undecoded(scope)).flatten(),
            _ => true,
        };
        let no_tools = || scope.evidence.trace.header.gaps.contains(&Gap::ToolCalls).then(|| NO_TOOLS.into());
        (!is_settled).then(|| undecoded(scope).or_else(no_tools)).flatten()
    }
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
