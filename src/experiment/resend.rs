//! Makes a recorded request fit to be sent again.
//!
//! A trace may come from anywhere. It can name one of the user's providers, and no more: the method, the
//! path and the headers are our own.

use crate::chat::{Head, Model, Protocol, Request};
use crate::trace::{Gap, ModelCall, Trace};
use crate::upstream::{Endpoint, Endpoints, Environment};
use crate::wire::{self, Adapter, Dialog, Earlier, Moved, Opening};

/// The round's request with all of its history, where a server held a part of it.
pub(super) fn whole_request(trace: &Trace, round: &ModelCall) -> Result<Request, String> {
    check_content(trace, round)?;
    let rounds: Vec<&ModelCall> = trace.exchanges().map(|round| &**round).collect();
    wire::whole_request(&round.request, &rounds)
}

/// Refuses a round whose question the trace does not have.
pub(super) fn check_content(trace: &Trace, round: &ModelCall) -> Result<(), String> {
    if trace.header.gaps.contains(&Gap::Content) {
        return Err(format!("trace {} holds no message content: capture was off", trace.id()));
    }
    if round.request.head().history_field.is_none() {
        return Err("this round's request is not a conversation".into());
    }
    if round.request.history.is_empty() && trace.header.gaps.contains(&Gap::Inputs) {
        return Err(format!("trace {} does not hold this round's input", trace.id()));
    }
    Ok(())
}

/// A round's request, or the whole of it, moved to `model` from the vendor that it was written for.
pub(super) fn moved(trace: &Trace, round: &ModelCall, request: &Request, model: &Model) -> Moved {
    let mut head = request.head().clone();
    if let Some(provider) = round.exchange.adapted.as_ref().and_then(|adapted| adapted.written_for.as_ref()) {
        head.model.provider.clone_from(provider);
    }
    let earlier = trace.exchanges().map(|call| &**call).take_while(|call| call.id != round.id);
    wire::moved(&Request::new(head, request.history.clone()), model, &wire::own_turns(earlier, model))
}

/// What a round that was adapted on its way out sent, by today's rules.
pub fn as_adapted(trace: &Trace, round: &ModelCall) -> Option<Request> {
    let adapted = round.exchange.adapted.as_ref()?;
    let model = Model { protocol: adapted.protocol, ..round.request.model().clone() };
    let whole = whole_request(trace, round).ok().filter(|_| model != *round.request.model());
    let moved = moved(trace, round, whole.as_ref().unwrap_or(&round.request), &model);
    let earlier = Earlier { mends: adapted.mends.clone(), ..Earlier::default() };
    Some(Adapter::new(&moved.request).after(earlier).request().clone())
}

/// The round's own model, if its provider is one of `endpoints`.
pub fn own_model(trace: &Trace, round: &ModelCall, endpoints: &Endpoints) -> Option<Model> {
    let model = round.request.model();
    let endpoint = endpoints.get(&model.provider).filter(|_| !model.name.is_empty())?;
    // A rebuilt request is in whichever protocol its importer chose.
    let sent_in = round.exchange.adapted.as_ref().map_or(model.protocol, |adapted| adapted.protocol);
    let protocol = if trace.header.gaps.contains(&Gap::WireForm) { endpoint.protocol } else { sent_in };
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
    let translated =
        (model.protocol != request.model().protocol).then(|| wire::moved(request, model, &[]).request);
    let request = translated.as_ref().unwrap_or(request);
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
