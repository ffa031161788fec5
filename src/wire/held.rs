//! Puts back into a request the history that its provider holds.

use std::collections::HashMap;

use super::lenient::Lenient;
use super::{Dialog, PREVIOUS_FIELDS, decode_response, previous_response_id};
use crate::chat::{Json, Message, Protocol, Request};
use crate::trace::ModelCall;

/// A thread of Anthropic's keeps these too.
const THREAD_FIELDS: [&str; 2] = ["system", "tools"];

/// Whether a server holds the start of the request's conversation.
pub fn continues_held(request: &Request) -> bool {
    previous_response_id(request).is_some() || is_stored(request)
}

fn is_stored(request: &Request) -> bool {
    request.model().protocol == Protocol::OpenaiResponses
        && request.head().field("conversation").is_some_and(|id| id.as_str() != "null")
}

/// The calls whose history a server holds for the request, the latest first. The error is a sentence for the user.
pub fn continued_calls<'a>(request: &Request, calls: &[&'a ModelCall]) -> Result<Vec<&'a ModelCall>, String> {
    let (mut earlier, mut chain) = (calls, Vec::<&ModelCall>::new());
    while let Some(id) = previous_response_id(chain.last().map_or(request, |call| &call.request)) {
        let answered =
            earlier.iter().rposition(|call| call.reply().is_some_and(|reply| reply.id.as_ref() == Some(&id)));
        let index = answered.ok_or_else(|| held_by_server(&format!("the response {id}")))?;
        chain.push(earlier[index]);
        earlier = &earlier[..index];
    }
    let mut requests = chain.iter().map(|call| &call.request).chain([request]);
    if requests.any(is_stored) {
        return Err(held_by_server("a stored conversation"));
    }
    Ok(chain)
}

/// The request with all of its history, rebuilt from `calls`. It fails as [`continued_calls`] does.
pub fn whole_request(request: &Request, calls: &[&ModelCall]) -> Result<Request, String> {
    let (chain, protocol) = (continued_calls(request, calls)?, request.model().protocol);
    let requests = || chain.iter().map(|call| &call.request).chain([request]);
    if chain.is_empty() {
        return Ok(with_referred_items(request.clone(), calls));
    }
    let mut head = request.head().clone();
    head.fields.retain(|(name, _)| !PREVIOUS_FIELDS.contains(&name.as_str()) && name != "thread");
    for name in THREAD_FIELDS.into_iter().filter(|_| protocol == Protocol::Anthropic) {
        let kept =
            requests().find_map(|request| request.head().field(name)).filter(|_| head.field(name).is_none());
        head.fields.extend(kept.map(|value| (name.into(), value.clone())));
    }
    let mut whole = Request::new(head, Default::default());
    for call in chain.iter().rev() {
        whole.history.extend(call.request.history.items().into_iter().cloned());
        let mut dialog = Dialog::resume(whole);
        as_given(call).iter().for_each(|reply| dialog.push(reply));
        whole = dialog.request().clone();
    }
    whole.history.extend(request.history.items().into_iter().cloned());
    Ok(with_referred_items(whole, calls))
}

fn held_by_server(what: &str) -> String {
    format!(
        "this round continues {what}, which the provider kept and the trace does not hold, so its history cannot be rebuilt"
    )
}

/// A reply as its caller got it, which for a translated one is not as the provider gave it.
fn as_given(call: &ModelCall) -> Option<Message> {
    let (protocol, reply) = (call.request.model().protocol, call.reply()?);
    let is_translated = call.exchange.adapted.as_ref().is_some_and(|adapted| adapted.protocol != protocol);
    let response = call.exchange.response.as_ref().filter(|_| is_translated);
    let given = response.and_then(|response| decode_response(protocol, response).ok());
    Some(given.map_or_else(|| reply.message.clone(), |given| given.message))
}

/// In Responses, an id may stand for an item of an earlier reply. One that is not found stays.
fn with_referred_items(request: Request, calls: &[&ModelCall]) -> Request {
    let referred = |item: &Json| {
        let item = item.as_str().contains("item_reference").then(|| item.value())?;
        item["id"].word().filter(|_| item["type"] == "item_reference")
    };
    let items = request.history.items();
    if !items.iter().any(|item| referred(item).is_some()) {
        return request;
    }
    let given = calls.iter().filter_map(|call| as_given(call)?.native).flat_map(|native| native.items);
    let by_id: HashMap<String, Json> =
        given.filter_map(|item| Some((item.value()["id"].word()?, item))).collect();
    let found = |item: &Json| referred(item).and_then(|id| by_id.get(&id)).unwrap_or(item).clone();
    request.with_history(items.into_iter().map(found).collect())
}
