//! Makes a recorded request fit to be sent again.
//!
//! A trace may come from anywhere. It can name one of the user's providers, and no more: the method, the
//! path and the headers are our own.

use crate::chat::{Head, Model, Protocol, Request};
use crate::trace::{Gap, ModelCall, Trace};
use crate::upstream::{Endpoint, Endpoints, Environment};
use crate::wire::{self, Dialog, Opening};

/// The round's request with all of its history, where a server held a part of it.
pub(super) fn whole_request(trace: &Trace, round: &ModelCall) -> Result<Request, String> {
    if trace.header.gaps.contains(&Gap::Content) {
        return Err(format!("trace {} holds no message content: capture was off", trace.id()));
    }
    if round.request.head().history_field.is_none() {
        return Err("this round's request is not a conversation".into());
    }
    if round.request.history.is_empty() && trace.header.gaps.contains(&Gap::Inputs) {
        return Err(format!("trace {} does not hold this round's input", trace.id()));
    }
    let rounds: Vec<&ModelCall> = trace.exchanges().map(|round| &**round).collect();
    let (mut earlier, mut chain) = (rounds.as_slice(), vec![round]);
    while let Some(id) = chain.last().and_then(|round| wire::previous_response_id(&round.request)) {
        let answered = earlier
            .iter()
            .rposition(|round| round.reply().is_some_and(|reply| reply.id.as_ref() == Some(&id)));
        let index = answered.ok_or_else(|| held_by_server(&format!("the response {id}")))?;
        chain.push(earlier[index]);
        earlier = &earlier[..index];
    }
    let is_responses = round.request.model().protocol == Protocol::OpenaiResponses;
    if is_responses
        && chain
            .iter()
            .any(|round| round.request.head().field("conversation").is_some_and(|id| id.as_str() != "null"))
    {
        return Err(held_by_server("a stored conversation"));
    }
    let Some((first, later)) = chain.split_last().filter(|(_, later)| !later.is_empty()) else {
        return Ok(round.request.clone());
    };
    let mut head = round.request.head().clone();
    head.fields.retain(|(name, _)| !wire::PREVIOUS_FIELDS.contains(&name.as_str()));
    let (mut request, mut answered) = (Request::new(head, first.request.history.clone()), *first);
    for next in later.iter().rev() {
        let mut dialog = Dialog::resume(request);
        answered.reply().into_iter().for_each(|reply| dialog.push(&reply.message));
        request = dialog.request().clone();
        request.history.extend(next.request.history.items().into_iter().cloned());
        answered = next;
    }
    Ok(request)
}

fn held_by_server(what: &str) -> String {
    format!(
        "this round continues {what}, which the provider kept and the trace does not hold, so its history cannot be rebuilt"
    )
}

/// The round's own model, if its provider is one of `endpoints`.
pub fn own_model(trace: &Trace, round: &ModelCall, endpoints: &Endpoints) -> Option<Model> {
    let model = round.request.model();
    let endpoint = endpoints.get(&model.provider).filter(|_| !model.name.is_empty())?;
    // A rebuilt request is in whichever protocol its importer chose.
    let protocol =
        if trace.header.gaps.contains(&Gap::WireForm) { endpoint.protocol } else { model.protocol };
    Some(Model { protocol, ..model.clone() })
}

/// Reads the `provider/name` that the user typed. `<PROVIDER>_BASE_URL` is enough to declare a provider.
pub(super) fn typed_model(
    written: &str,
    endpoints: &mut Endpoints,
    environment: &Environment,
) -> Result<Model, String> {
    let name = written.trim().split_once('/').map_or("", |(provider, _)| provider);
    let mut endpoint = Endpoint { name: name.into(), key_optional: true, ..Endpoint::default() };
    let variable = endpoint.base_url_variables().remove(0);
    if endpoints.model(written).is_err() && !name.is_empty() && environment.get(&variable).is_some() {
        endpoint.key_variables.push(variable.replace("_BASE_URL", "_API_KEY"));
        endpoints.insert(endpoint);
    }
    let is_undeclared = !name.is_empty() && endpoints.get(name).is_none();
    let hint = if is_undeclared {
        format!("\nFor an OpenAI-compatible server of your own, set {variable}.")
    } else {
        String::new()
    };
    endpoints.model(written).map_err(|why| format!("--model: {why}{hint}"))
}

/// The request for `model`, on the protocol's own path.
pub fn addressed(request: &Request, model: &Model) -> Result<Request, String> {
    let is_plain = |part: &str| {
        !part.starts_with('.') && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c))
    };
    if model.protocol == Protocol::Gemini && !model.name.split('/').all(is_plain) {
        return Err(format!("{:?} cannot be the name of a Gemini model; give one with --model", model.name));
    }
    // Coming from no provider, it gets the path and the `model` field that this one expects.
    let unaddressed = Head {
        model: Model { provider: String::new(), ..request.model().clone() },
        ..request.head().clone()
    };
    let request = wire::with_model(&Request::new(unaddressed, request.history.clone()), model);
    let opening = Opening { stream: wire::is_streamed(&request), ..Opening::default() };
    let path = Dialog::new(model, &opening).request().head().path.clone();
    let given = request.head().headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let headers = wire::parse_request("", model.protocol, "POST", &path, given, b"{}").head().headers.clone();
    let head = Head { method: "POST".into(), path, headers, ..request.head().clone() };
    Ok(Request::new(head, request.history))
}
