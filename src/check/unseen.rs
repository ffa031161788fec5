//! Tool calls that a trace may hide. A check that would pass because a call is absent cannot rely on it.

use super::scope::Scope;
use crate::chat::Part;
use crate::trace::{Gap, Purpose, Step};

/// The endpoints, apart from conversations, that are known to run no tool.
const HARMLESS: &[&str] = &[
    "embed",
    "rerank",
    "moderation",
    "token",
    "/models",
    "/files",
    "/uploads",
    "/audio",
    "/images",
    "/ocr",
    "/vector_stores",
    "/conversations",
    "/compact",
    "/traces",
    "cachedcontents",
    "/api/tags",
    "/api/show",
];

/// Why a call to `tool`, or to any tool, could have been made without showing in the trace.
pub(super) fn unseen_calls(scope: &Scope<'_>, tool: Option<&str>) -> Option<String> {
    if scope.evidence.trace.header.gaps.contains(&Gap::ToolCalls) {
        return Some(
            "the program offers the model no tool and wraps none, so no call could be seen; \
                     wrap its functions with the `tool` helper"
                .into(),
        );
    }
    scope.steps.iter().filter_map(Step::model_call).find_map(|call| {
        let (head, reply) = (call.request.head(), call.reply()?);
        if call.purpose == Purpose::Auxiliary {
            let path = head.path.split('?').next().unwrap_or_default();
            let is_known = HARMLESS.iter().any(|known| path.to_ascii_lowercase().contains(known));
            return (!is_known)
                .then(|| format!("{} {path} is not decoded, and may hold tool calls", head.method));
        }
        let tool = tool?;
        let names_it = |part: &Part| {
            let Part::Other(block) = part else { return false };
            let block = block.value();
            block["name"] == tool
                || block["type"].as_str().and_then(|kind| kind.strip_suffix("_call")) == Some(tool)
        };
        reply
            .message
            .parts
            .iter()
            .any(names_it)
            .then(|| format!("the provider ran `{tool}` itself, and such calls are not decoded"))
    })
}
