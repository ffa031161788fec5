//! A pure codec per protocol, in both directions: bytes in, values out.

mod sse;

pub(crate) mod content;
mod credentials;
mod effort;
mod failure;
mod fields;
pub(crate) mod lenient;
mod params;
mod rules;
pub(crate) mod stop;

mod codec;
mod openai;

mod anthropic;
mod gemini;
mod gemini_interactions;
mod openai_chat;
mod openai_responses;

#[cfg(feature = "suites")]
mod attachments;
mod choices;
mod dialog;
mod pairing;
mod parse;
mod prompt;
mod provider_tools;
mod response;
mod results;
mod rewrite;

mod draft;
mod held;
mod translate;

mod adapt;

#[cfg(feature = "suites")]
pub(crate) use attachments::turn_messages;
pub use codec::Opening;
pub use dialog::Dialog;
pub(crate) use prompt::decode_item;
pub use prompt::{Prompt, decode_request};
pub(crate) use response::decode_reply;
internal_use!({
    adapt::{Adapter, Earlier, LiveText},
    credentials::credentials,
    fields::{BOOKKEEPING_FIELDS, PREVIOUS_FIELDS, holds_credentials, is_credential_key, is_opaque_key, is_payload_key},
    held::{continued_calls, continues_held, whole_request},
    pairing::paired,
    parse::{conversation_protocol, fetched_reply, parse_request, previous_response_id},
    prompt::{agent_name, decode_items, decode_tools, input, is_streamed, turns},
    provider_tools::{provider_runs, unknown_block},
    response::{StreamWatcher, decode_answer, decode_response, decode_usage, encode_error, encode_response},
    results::without_results,
    rewrite::{with_model, with_system},
    rules::vendor,
    translate::{Moved, moved, own_turns, recorded_for},
});

use crate::chat::Protocol;

fn codec_of(protocol: Protocol) -> &'static dyn codec::Codec {
    match protocol {
        Protocol::OpenaiChat => &openai_chat::OpenaiChat,
        Protocol::OpenaiResponses => &openai_responses::OpenaiResponses,
        Protocol::Anthropic => &anthropic::Anthropic,
        Protocol::Gemini => &gemini::Gemini,
        Protocol::GeminiInteractions => &gemini_interactions::GeminiInteractions,
    }
}
