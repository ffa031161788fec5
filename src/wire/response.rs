//! Reads and writes providers' responses, streamed or not.

use serde_json::Value;

use super::codec::Assembled;
use super::failure::{classify, excerpt, is_error};
use super::lenient::{Lenient, elements};
use super::prompt::is_streamed;
use super::{choices, codec_of, fetched_reply, openai, sse, stop};
use crate::chat::{Body, Failure, FailureKind, Json, Part, Protocol, Reply, Request, Response, Stop, Usage};

const JSON: &str = "application/json";

/// Decodes the response of a conversation endpoint. What arrived before a failure is its `partial`.
pub fn decode_response(protocol: Protocol, response: &Response) -> Result<Reply, Failure> {
    let bytes = response.body.bytes();
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let parsed = serde_json::from_str::<Value>(text);
    if !(200..300).contains(&response.status) {
        return Err(classify(response.status, &parsed.unwrap_or_else(|_| text.into())));
    }
    let foreign = || {
        Failure::new(
            FailureKind::Malformed,
            format!("the reply is not in the {protocol} protocol: {}", excerpt(text)),
        )
    };
    let (body, failure) = match parsed {
        // Without `alt=sse`, Gemini streams the elements of one array.
        Ok(events @ Value::Array(_)) if protocol == Protocol::Gemini => {
            assemble(protocol, elements(events).collect(), false)
        }
        Ok(body) => (body, None),
        Err(_) if ["data:", "event:", "id:", "retry:", ":"].iter().any(|start| text.starts_with(start)) => {
            read_stream(protocol, text)
        }
        Err(error) if error.is_eof() => return Err(ended_early()),
        Err(_) => return Err(foreign()),
    };
    let failure = failure.or_else(|| is_error(&body).then(|| classify(response.status, &body)));
    let reply = decode_reply(protocol, &body);
    match failure.or_else(|| broken_off(reply.as_ref()?)) {
        Some(failure) => {
            let partial = reply.filter(|reply| reply.usage.is_some() || !reply.message.parts.is_empty());
            Err(Failure { partial: partial.map(Box::new), ..failure })
        }
        // Some vendors refuse a key, or an empty account, with a 200 in a shape of their own.
        None => reply.ok_or_else(|| match classify(response.status, &body) {
            refusal @ Failure { kind: FailureKind::Auth | FailureKind::Quota, .. } => refusal,
            _ => foreign(),
        }),
    }
}

/// Decodes a whole body that is parsed already. `None` when it is no reply in this protocol.
pub(crate) fn decode_reply(protocol: Protocol, body: &Value) -> Option<Reply> {
    Some(Reply { other_choices: choices::decode(protocol, body), ..codec_of(protocol).decode_reply(body)? })
}

fn ended_early() -> Failure {
    Failure::new(FailureKind::Incomplete, "the reply ended before the model had finished")
}

fn broken_off(reply: &Reply) -> Option<Failure> {
    let is_blank = reply.stop == Stop::Finished
        && reply.message.parts.iter().all(|part| matches!(part, Part::Text(text) if text.is_empty()));
    let message = match reply.stop_reason.as_deref() {
        Some(reason) if stop::is_broken_off(reason) => {
            format!("the provider broke off its reply ({reason})")
        }
        Some(reason) if reply.stop == Stop::CutOff && stop::known(reason).is_none() => {
            let message = format!(
                "the reply stopped for an unknown reason ({}), so it may not be whole",
                excerpt(reason)
            );
            return Some(Failure::new(FailureKind::Malformed, message));
        }
        Some("tool_calls" | "tool_use") if is_blank => {
            "the reply announces a tool call and holds none".into()
        }
        None if is_blank => "the reply is empty and gives no reason for stopping".into(),
        _ => return None,
    };
    Some(Failure::new(FailureKind::Incomplete, message))
}

fn read_stream(protocol: Protocol, text: &str) -> (Value, Option<Failure>) {
    let mut decoder = sse::Decoder::default();
    let mut data = decoder.feed(text.as_bytes());
    let closed = data.len();
    data.extend(decoder.finish());
    let (mut events, mut garbled) = (Vec::new(), None);
    for (index, data) in data.iter().take_while(|data| *data != sse::DONE).enumerate() {
        match serde_json::from_str(data) {
            Ok(event) => events.push(event),
            Err(_) if index < closed && data.starts_with('{') => garbled = garbled.or(Some(data)),
            // A keep-alive word, or an event that the end of the stream cut short.
            Err(_) => {}
        }
    }
    let (body, failure) = assemble(protocol, events, data.iter().any(|data| data == sse::DONE));
    let garbled = garbled.map(|data| format!("an event in the stream is not JSON: {}", excerpt(data)));
    (body, garbled.map(|message| Failure::new(FailureKind::Malformed, message)).or(failure))
}

fn assemble(protocol: Protocol, events: Vec<Value>, done: bool) -> (Value, Option<Failure>) {
    let error = events.iter().find(|event| is_error(event)).map(|event| classify(200, event));
    let others = choices::assemble(protocol, &events);
    let Assembled { mut body, whole } = codec_of(protocol).assemble(events);
    choices::add(protocol, &mut body, others);
    // A few Chat Completions servers never give a reason for stopping, and only say `[DONE]`.
    let whole = whole || (done && body["choices"][0].is_object());
    (body, error.or_else(|| (!whole).then(ended_early)))
}

/// Decodes the response to any call. An auxiliary one, such as for embeddings, gives a reply with
/// no message, and with usage where the body has it. One that fetches a stored reply gives that.
pub fn decode_answer(request: &Request, response: &Response) -> Result<Reply, Failure> {
    let (head, protocol) = (request.head(), request.model().protocol);
    if head.history_field.is_some() || !(200..300).contains(&response.status) {
        return decode_response(protocol, response);
    }
    // The fetch has worked, whatever has become of the reply.
    if let Some((protocol, _)) = fetched_reply(&head.method, &head.path) {
        return Ok(decode_response(protocol, response).unwrap_or_default());
    }
    let body = if head.method == "POST" { serde_json::from_slice(&response.body.bytes()).ok() } else { None };
    let body: Value = body.unwrap_or_default();
    let usage = body.either(&["usage", "usageMetadata"]);
    // Ollama, Voyage and others count only what they embedded or ranked.
    let input = [&usage["total_tokens"], &usage["prompt_tokens"], &body["prompt_eval_count"]];
    let only_input = input.into_iter().find_map(Lenient::number).filter(|count| *count > 0);
    let only_input =
        only_input.map(|input| Usage { input, output: body["eval_count"].count(), ..Usage::default() });
    Ok(Reply {
        usage: decode_usage(protocol, usage).or(only_input),
        ..openai::with_billing(Reply::default(), &body, usage)
    })
}

/// Reads a protocol's usage object. `None` when it holds no counts.
pub fn decode_usage(protocol: Protocol, usage: &Value) -> Option<Usage> {
    codec_of(protocol).decode_usage(usage)
}

/// The response that a provider would send for `reply`, streamed if `request` asks for that.
pub fn encode_response(request: &Request, reply: &Reply) -> Response {
    let model = request.model();
    let codec = codec_of(model.protocol);
    let mut reply = reply.clone();
    reply.model.get_or_insert_with(|| model.name.clone());
    reply.id.get_or_insert_with(|| format!("reply_{}", request.digest().short()));
    if reply.stop == Stop::Finished && reply.message.tool_calls().next().is_some() {
        reply.stop = Stop::ToolCalls;
    }
    let items = match reply.message.native.as_ref().filter(|native| native.protocol == model.protocol) {
        Some(native) => native.items.iter().map(Json::value).collect(),
        None => {
            // Another protocol's reason for stopping would mean nothing in this one.
            reply.stop_reason = None;
            let mut dialog = super::Dialog::resume(request.clone());
            dialog.push(&reply.message);
            let (_, added) = dialog.request().history.since(|start| start.len() <= request.history.len());
            added.into_iter().map(Json::value).collect()
        }
    };
    let mut body = codec.encode_reply(&reply, items);
    choices::add(model.protocol, &mut body, choices::encode(model.protocol, &reply));
    let path = &request.head().path;
    let (content_type, text) = match is_streamed(request) {
        false => (JSON, body.to_string()),
        true if model.protocol == Protocol::Gemini && !path.contains("alt=sse") => {
            (JSON, format!("[{body}]"))
        }
        true => ("text/event-stream", codec.stream(body)),
    };
    Response::new(200, content_type, Body::Text(text))
}

/// An error in the shape that the protocol's SDKs read.
pub fn encode_error(protocol: Protocol, status: u16, message: &str) -> Response {
    let body = codec_of(protocol).encode_error(status, message);
    Response::new(status, JSON, Body::Text(body.to_string()))
}

/// Follows a stream as it arrives, in chunks that may be cut anywhere.
#[derive(Debug)]
pub struct StreamWatcher {
    protocol: Protocol,
    decoder: sse::Decoder,
    started: bool,
    finished: bool,
}

impl StreamWatcher {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, decoder: sse::Decoder::default(), started: false, finished: false }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        let codec = codec_of(self.protocol);
        for data in self.decoder.feed(chunk) {
            let event: Value = serde_json::from_str(&data).unwrap_or_default();
            self.started = self.started || codec.has_token(&event);
            self.finished |= data == sse::DONE || codec.is_last(&event) || is_error(&event);
        }
    }

    /// Whether the first token has arrived: text, reasoning or the start of a tool call.
    pub fn started(&self) -> bool {
        self.started
    }

    /// Whether the event that closes the stream has arrived, be it an error.
    pub fn finished(&self) -> bool {
        self.finished
    }
}
