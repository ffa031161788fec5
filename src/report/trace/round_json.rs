//! All that one round sent and received, for programs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value};

use super::context::RoundInContext;
use crate::chat::{Body, Json, Message, Protocol, Response, ToolSchema};
use crate::trace::{RoundView, Trace};

#[derive(Serialize)]
struct RoundJson<'a> {
    id: &'a str,
    #[serde(flatten)]
    round: RoundView<'a>,
    request: RequestJson<'a>,
    response: Option<ResponseJson<'a>>,
}

#[derive(Serialize)]
struct RequestJson<'a> {
    protocol: Protocol,
    method: &'a str,
    path: &'a str,
    headers: BTreeMap<&'a str, &'a str>,
    system: Option<String>,
    tools: Vec<ToolSchema>,
    params: Map<String, Value>,
    messages: Vec<Message>,
    /// The index of the first message that is new, changed or moved since the round that this one goes on from.
    first_new_message: usize,
    body: Json,
}

#[derive(Serialize)]
struct ResponseJson<'a> {
    status: u16,
    content_type: &'a str,
    body: Json,
}

/// The round as `show --json` has it, with its `request` and `response`. Fails as [`super::trace_round`] does.
pub fn trace_round_json(trace: &Trace, number: usize, out: &mut dyn Write) -> io::Result<()> {
    let RoundInContext { round, prompt, untouched, calls, .. } = RoundInContext::of(trace, number)?;
    let head = round.request.head();
    let request = RequestJson {
        protocol: head.model.protocol,
        method: &head.method,
        path: &head.path,
        headers: head.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect(),
        system: prompt.system,
        tools: prompt.tools,
        params: prompt.params,
        messages: prompt.messages.into_iter().map(|message| Message { native: None, ..message }).collect(),
        first_new_message: untouched,
        body: body_json(&round.request.body().into()),
    };
    let response = round.exchange.response.as_ref().map(|Response { status, content_type, body, .. }| {
        ResponseJson { status: *status, content_type, body: body_json(body) }
    });
    let round = RoundView::of(round, Some(number), &calls);
    serde_json::to_writer_pretty(&mut *out, &RoundJson { id: trace.id(), round, request, response })?;
    writeln!(out)
}

/// JSON as itself, other text (such as a stream) as a string, and bytes as `{"base64": …}`.
fn body_json(body: &Body) -> Json {
    match body {
        Body::Text(text) => Json::parse(text).unwrap_or_else(|_| Json::of(text)),
        Body::Base64(_) => Json::of(body),
    }
}
