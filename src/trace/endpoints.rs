//! What is known of the endpoints that are no conversation.

use crate::chat::Head;

/// Parts of the paths that count tokens, moderate, or keep files and conversations.
const FREE: &[&str] = &[
    "count_tokens",
    "countTokens",
    "input_tokens",
    "tokenize",
    "detokenize",
    "moderations",
    "files",
    "uploads",
    "vector_stores",
    "conversations",
    "cancel",
    "show",
];
/// Parts of other paths at which no model takes a turn or calls a tool.
const WITHOUT_ROUNDS: &[&str] =
    &["audio", "images", "ocr", "compact", "traces", "cachedContents", "input_items", "tags"];

fn route(head: &Head) -> &str {
    head.path.split('?').next().unwrap_or_default()
}

fn parts(head: &Head) -> impl DoubleEndedIterator<Item = &str> {
    route(head).split(['/', ':'])
}

/// OpenAI only stores messages at `/conversations`, but Mistral runs a model and its tools there.
fn runs_conversation(head: &Head) -> bool {
    parts(head).any(|part| part == "conversations")
        && ["model", "agent_id", "inputs", "from_entry_id"].into_iter().any(|name| head.field(name).is_some())
}

pub(super) fn is_free(head: &Head) -> bool {
    head.method != "POST"
        || !runs_conversation(head)
            && parts(head).any(|part| FREE.contains(&part))
            && parts(head).next_back() != Some("search")
}

/// The method and path, unless they are known to hold no round. A fetch of a stored reply is known.
pub(super) fn unknown(head: &Head) -> Option<String> {
    let last = parts(head).next_back().unwrap_or_default().to_ascii_lowercase();
    let is_known = |part: &str| {
        FREE.contains(&part)
            || WITHOUT_ROUNDS.contains(&part)
            || head.method != "POST" && ["models", "responses", "interactions"].contains(&part)
    };
    let is_known = head.method == "DELETE"
        || last.contains("embed")
        || last.contains("rerank")
        || parts(head).any(is_known);
    (!is_known || runs_conversation(head)).then(|| format!("{} {}", head.method, route(head)))
}
