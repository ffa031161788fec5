//! Providers' reasons for stopping. Gateways pass them on from one protocol to another, so one table
//! serves all.

use crate::chat::Stop;

/// Whether a reply calls tools is told from its content, so those reasons are here too.
const FINISHED: &[&str] = &[
    "",
    "stop",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "complete",
    "completed",
    "finish_reason_unspecified",
    "tool_calls",
    "tool_call",
    "tool_use",
    "function_call",
    "requires_action",
];
const OUT_OF_ROOM: &[&str] = &[
    "length",
    "model_length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
    "incomplete",
    "continuation",
    "budget_exceeded",
];
/// The provider stopped the model short of an answer, or says to discard what it wrote.
const DISCARDED: &[&str] = &[
    "schema_enforcement_failed",
    "malformed_function_call",
    "malformed_response",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "missing_thought_signature",
    "language",
    "escalation",
    "no_image",
    "image_other",
];
const REFUSED: &[&str] = &[
    "refusal",
    "content_filter",
    "content_filtered",
    "sensitive",
    "guardrail_intervened",
    "error_toxic",
    "safety",
    "prohibited_content",
    "recitation",
    "image_safety",
    "image_prohibited_content",
    "image_recitation",
    "blocklist",
    "spii",
    "model_armor",
];
const PAUSED: &[&str] = &["pause_turn", "compaction", "queued", "in_progress", "requires_continuation"];
/// These blame the provider, so what came before is no answer.
const BROKEN_OFF: &[&str] = &[
    "error",
    "failed",
    "cancelled",
    "network_error",
    "insufficient_system_resource",
    "abort",
    "server_timeout",
];

fn is_in(reasons: &[&str], reason: &str) -> bool {
    reasons.iter().any(|known| known.eq_ignore_ascii_case(reason))
}

/// `None` for a reason that does not say what became of the reply.
pub(crate) fn known(reason: &str) -> Option<Stop> {
    let kinds = [
        (FINISHED, Stop::Finished),
        (OUT_OF_ROOM, Stop::CutOff),
        (DISCARDED, Stop::CutOff),
        (REFUSED, Stop::Refused),
        (PAUSED, Stop::Paused),
    ];
    kinds.into_iter().find(|(reasons, _)| is_in(reasons, reason)).map(|(_, stop)| stop)
}

/// A reply with any other reason is not whole.
pub(super) fn read(reason: &str) -> Stop {
    known(reason).unwrap_or(Stop::CutOff)
}

pub(crate) fn is_broken_off(reason: &str) -> bool {
    is_in(BROKEN_OFF, reason)
}
