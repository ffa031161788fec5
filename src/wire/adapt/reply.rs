//! Gives a provider's outcome the form that the caller asked for.

use std::collections::HashSet;

use super::names::is_plain;
use crate::chat::{Exchange, FailureKind, Message, Part, Protocol, Reply, Request, Response, Stop};
use crate::wire::draft::Losses;
use crate::wire::provider_tools::kind;
use crate::wire::translate::{is_reasoning_state, takes_any_arguments};
use crate::wire::{codec_of, decode_request, encode_error, encode_response};

/// Makes the parts of a reply those that the caller gets. Its native form stays the provider's.
pub(super) fn fit(asked: &Request, sent: &Request, reply: &mut Reply, losses: &mut Losses) {
    let model = asked.model();
    reply.id.get_or_insert_with(new_id);
    put_text_first(&mut reply.message);
    let mut ids = HashSet::new();
    for part in &mut reply.message.parts {
        match part {
            Part::ToolCall(call) => {
                let is_taken =
                    codec_of(model.protocol).accepts_id(model, &call.id) && call.id.chars().all(is_plain);
                if call.id.is_empty() || !is_taken || !ids.insert(call.id.clone()) {
                    // Nine letters and digits suit every client.
                    call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
                }
            }
            Part::Image(_) => losses.add("an image in its reply is not passed on"),
            Part::Other(block) if !is_reasoning_state(&block.value()) => {
                losses
                    .add(format!("a block of type `{}` in its reply is not passed on", kind(&block.value())));
            }
            _ => {}
        }
    }
    // To pass such a call on as `{}` would run the tool with arguments that the model never wrote.
    let is_unfit = |part: &mut Part| part.tool_call().is_some_and(|call| !call.arguments_value().is_object());
    if !takes_any_arguments(model.protocol) && reply.message.parts.extract_if(.., is_unfit).count() > 0 {
        reply.stop = Stop::CutOff;
        losses.add(
            "a tool call whose arguments are no JSON object is withheld, and the reply counts as cut off",
        );
    } else if reply.stop == Stop::CutOff && sent.model().protocol == Protocol::Anthropic {
        let params = decode_request(asked).params;
        if ["max_tokens", "max_completion_tokens"]
            .iter()
            .all(|name| params.get(*name).is_none_or(|it| it.is_null()))
        {
            losses.add("Anthropic requires an output limit, so one was added, and the reply was cut off");
        }
    }
}

/// It is random, since identical requests may be under way at once.
pub(super) fn new_id() -> String {
    format!("reply_{:016x}", fastrand::u64(..))
}

/// A translated stream has one text, and then the tool calls.
fn put_text_first(message: &mut Message) {
    let text = Some(message.text()).filter(|text| !text.is_empty());
    message.parts.retain(|part| !matches!(part, Part::Text(_)));
    let after_reasoning = message.parts.iter().take_while(|part| matches!(part, Part::Reasoning(_))).count();
    message.parts.splice(after_reasoning..after_reasoning, text.map(Part::Text));
}

/// `None` for a reply that broke off. An error status would say that it was not billed.
pub(super) fn response(asked: &Request, exchange: &Exchange, is_translated: bool) -> Option<Response> {
    let failure = match &exchange.result {
        Ok(reply) => return Some(encode_response(asked, reply)),
        Err(failure) => failure,
    };
    let (protocol, given) = (asked.model().protocol, exchange.response.as_ref()?);
    let status = match (given.status, failure.kind) {
        (400.., _) if !is_translated => return Some(given.clone()),
        (400.., _) => given.status,
        (_, FailureKind::ContextOverflow | FailureKind::Filtered) => 400,
        _ => return None,
    };
    // Frameworks shorten their history when they meet their own vendor's words for this.
    let start = match (failure.kind, protocol) {
        (FailureKind::ContextOverflow, Protocol::Anthropic) => "prompt is too long: ",
        (FailureKind::ContextOverflow, Protocol::OpenaiChat | Protocol::OpenaiResponses) => {
            "context_length_exceeded: "
        }
        (FailureKind::ContextOverflow, _) => "the input exceeds the maximum number of tokens: ",
        _ => "",
    };
    Some(encode_error(protocol, status, &format!("{start}{failure}")))
}
