//! Sorts providers' errors into classes. Vendors borrow each other's shapes and words, so the
//! rules are the same for every protocol.

use serde_json::Value;

use super::lenient::Lenient;
use crate::chat::{Failure, FailureKind};

const LONGEST_MESSAGE: usize = 600;

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "billing_not_active",
    "billing_hard_limit",
    "billing_error",
    "exceeded_current_quota",
    "credit balance",
    "insufficient balance",
    "insufficient credits",
    "specified api usage limits",
    "used all available credits",
    "arrearage",
    "accountoverdue",
    "余额不足",
];
const BAD_KEY: &[&str] = &[
    "invalid_api_key",
    "api_key_invalid",
    "authentication_error",
    "unauthenticated",
    "api key not valid",
    "api key expired",
    "incorrect api key",
    "invalid api key",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "too_many_prompt_tokens",
    "exceed_context_size",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "exceed context limit",
    "exceeds the context window",
    "exceeds the maximum number of tokens",
    "exceeds the available context size",
    "exceeded model token limit",
    "prompt exceeds max length",
    "range of input length",
    "exceed max message tokens",
    "reduce the length of the messages",
    "prompt_too_long",
    "context length exceeded",
    "maximum context limit",
    "maximum input length",
    "maximum allowed input length",
    "input tokens exceed the configured limit",
    "longer than the model's context length",
    "greater than the context length",
    "larger than the max context size",
    "context window exceeds limit",
    "exceeds model context window",
    "`inputs` tokens + `max_new_tokens` must be",
    "input tokens, limit is",
    "prompt token count of",
];
/// The codes with which Azure, OpenAI, Kimi, Qwen and GLM say that their content filter refused a call.
const FILTER_CODES: &[&str] = &[
    "content_filter",
    "responsibleaipolicyviolation",
    "content_policy_violation",
    "data_inspection_failed",
    "datainspectionfailed",
    "1301",
];
/// How Doubao and DeepSeek say it.
const FILTER_WORDS: &[&str] = &["sensitivecontentdetected", "content exists risk"];
/// A 403 for one request's content says nothing about the key.
const MODERATED: &[&str] = &["moderation", "flagged", "content_policy", "guardrail", "violates usage"];
const TOO_FAST: &[&str] = &["rate_limit", "rate limit", "resource_exhausted", "too_many_requests"];
const REQUEST_FAULT: &[&str] =
    &["invalid", "not_found", "bad_request", "policy", "filter", "tool_use_failed"];

/// Whether a body or stream event reports an error, whatever its HTTP status.
pub(super) fn is_error(body: &Value) -> bool {
    let error = &error_holder(body)["error"];
    error.as_object().is_some_and(|fields| fields.values().any(|value| !value.is_null() && value != ""))
        || error.word().is_some()
        || body["type"] == "error"
        || body["object"] == "error"
}

/// OpenRouter puts an error that arose while the model wrote beside that choice.
fn error_holder(body: &Value) -> &Value {
    let choice = &body["choices"][0];
    if body["error"].is_null() && !choice["error"].is_null() { choice } else { body }
}

/// The failure that an error body stands for. `status` may be 200.
pub(super) fn classify(status: u16, body: &Value) -> Failure {
    let body = error_holder(body.list().first().unwrap_or(body));
    let error = if body["error"].is_object() { &body["error"] } else { body };
    let mut said = error.either(&["message", "error", "detail", "msg"]).written();
    if said.is_empty() {
        said = error.written();
    }
    // OpenRouter keeps the upstream provider's words apart from its own.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        said = format!("{said}: {upstream}");
    }
    let labels = ["type", "code", "status"].map(|name| error[name].written()).join(" ");
    let reasons = error["details"].list().iter().map(|detail| detail["reason"].text());
    let clues = format!("{labels} {} {said}", reasons.collect::<String>()).to_lowercase();

    let failed = !(200..300).contains(&status);
    let inner = error.either(&["status_code", "code"]).number().filter(|code| (400..600).contains(code));
    let code = if failed { Some(status.into()) } else { inner };
    let is_filtered = labels.to_lowercase().split(' ').any(|label| FILTER_CODES.contains(&label))
        || FILTER_WORDS.iter().any(|words| clues.contains(words));
    let kind = match code {
        _ if is_daily_quota(error) => FailureKind::Quota,
        None | Some(400 | 403 | 451) if is_filtered => FailureKind::Filtered,
        _ => kind(code, &clues),
    };
    let said = excerpt(&said);
    let message = match (failed, said.is_empty()) {
        (true, true) => format!("HTTP {status}"),
        (true, false) => format!("HTTP {status}: {said}"),
        (false, _) => format!("the reply holds an error: {said}"),
    };
    Failure::new(kind, message)
}

fn kind(status: Option<u64>, clues: &str) -> FailureKind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| clues.contains(phrase));
    match status {
        Some(402) => FailureKind::Quota,
        // Qwen words its limit of tokens per minute as a spent quota; only its link tells them apart.
        _ if says(&["error-code#token-limit"]) && !says(&["free allocated quota"]) => FailureKind::RateLimit,
        _ if says(NO_CREDIT) => FailureKind::Quota,
        Some(429) => FailureKind::RateLimit,
        Some(401 | 407) => FailureKind::Auth,
        _ if says(OVERFLOW) => FailureKind::ContextOverflow,
        Some(403) if !says(MODERATED) => FailureKind::Auth,
        Some(400) | None if says(BAD_KEY) => FailureKind::Auth,
        Some(408 | 504 | 524) => FailureKind::Timeout,
        Some(501 | 505) => FailureKind::Rejected,
        Some(409 | 498 | 500..) => FailureKind::Overloaded,
        Some(_) => FailureKind::Rejected,
        None if says(TOO_FAST) => FailureKind::RateLimit,
        None if says(REQUEST_FAULT) => FailureKind::Rejected,
        None => FailureKind::Overloaded,
    }
}

/// Gemini words its per-minute and per-day limits alike; only the quota's id tells them apart.
fn is_daily_quota(error: &Value) -> bool {
    let mut violations = error["details"].list().iter().flat_map(|detail| detail["violations"].list());
    violations.any(|violation| violation["quotaId"].text().contains("PerDay"))
}

/// Text from a server as one short line. Of a web page, only its title.
pub(super) fn excerpt(text: &str) -> String {
    if text.trim_start().starts_with('<') {
        let title = text.split_once("<title>").and_then(|(_, rest)| rest.split_once('<'));
        return title.map_or("a web page".into(), |(title, _)| format!("a web page, \"{}\"", excerpt(title)));
    }
    let mut line = String::new();
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        let room = LONGEST_MESSAGE.saturating_sub(line.len());
        if word.len() > room {
            // Half of a key would escape masking, so a cut never falls inside a run of ASCII.
            let start = &word[..word.floor_char_boundary(room)];
            return line + start.trim_end_matches(|c: char| c.is_ascii()) + "…";
        }
        line.extend([word, " "]);
    }
    line.trim_end().to_owned()
}
