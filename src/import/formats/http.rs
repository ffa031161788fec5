//! Recorded HTTP traffic, of which the calls to a conversation endpoint make one trace.

use std::collections::HashMap;
use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use url::Url;

use crate::chat::{Digester, Exchange, Failure, FailureKind, Message, Protocol, Reply, Request, Response};
use crate::import::call::{Call, Pool, Run};
use crate::import::{model, usage};
use crate::trace::{AGENT_HEADER, Purpose, agent_name_in_header};
use crate::upstream::MAX_RESPONSE_BYTES;
use crate::wire::{self, lenient::Lenient};

const OLLAMA_PORT: u16 = 11434;

#[derive(Default)]
pub(super) struct Side {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Interaction {
    pub method: String,
    pub url: String,
    pub request: Side,
    /// 0 when nothing came back.
    pub status: u16,
    pub response: Side,
    pub start: Option<i64>,
    pub end: Option<i64>,
}

/// Gives the run that the good interactions make, and what is wrong with the others.
pub(super) fn read(
    format: &'static str,
    interactions: impl Iterator<Item = Interaction>,
) -> (Run, Vec<String>) {
    let (mut run, mut pool, mut problems) = (Run { format, ..Run::default() }, Pool::default(), Vec::new());
    // The place of each round that went on in the background, by the id of its reply.
    let mut receipts = HashMap::new();
    for (place, interaction) in interactions.enumerate() {
        let Some(url) = address(&interaction.url) else { continue };
        run.secrets.extend(credentials(&url, &interaction.request));
        let fetched = wire::fetched_reply(&interaction.method.to_ascii_uppercase(), url.path());
        let waiting = fetched.and_then(|(protocol, id)| Some((protocol, *receipts.get(id)?)));
        let read = match waiting {
            Some((protocol, round)) => poll(&url, protocol, interaction, &mut run.calls[round]).map(Some),
            None => call(&url, interaction, &mut pool),
        };
        match read {
            Ok(call) => {
                let reply = call.as_ref().filter(|call| call.purpose.is_round()).and_then(reply_of);
                let receipt = reply.filter(|reply| reply.is_pending()).and_then(|reply| reply.id.clone());
                receipts.extend(receipt.map(|id| (id, run.calls.len())));
                run.calls.extend(call);
            }
            Err(cause) => problems.push(format!("entry {}: {cause}", place + 1)),
        }
    }
    run.secrets.sort_unstable();
    run.secrets.dedup();
    if run.calls.iter().all(|call| call.start.is_some()) {
        run.calls.sort_by_key(|call| call.start);
    }
    let first = run
        .calls
        .iter()
        .find(|call| call.purpose.is_round())
        .or(run.calls.first())
        .map(|call| call.key.as_str())
        .unwrap_or_default();
    run.identity = Digester::default().text("http").text(first).finish();
    (run, problems)
}

/// Recorders put a placeholder where a base URL was private, and some keep only the path.
fn address(written: &str) -> Option<Url> {
    Url::parse(written).ok().or_else(|| {
        let rest = written.split_once("://").map_or(written, |(_, rest)| rest);
        Url::parse(&format!("http://unknown.invalid{}", &rest[rest.find('/')?..])).ok()
    })
}

fn credentials(url: &Url, request: &Side) -> impl Iterator<Item = String> {
    let named = wire::credentials(request.headers(), url.query().unwrap_or_default());
    named.into_iter().map(|(_, value)| value).chain(url.password().map(str::to_owned))
}

/// The name of a model API that has no codec here. Passing over its calls would understate a trace.
fn foreign_api(url: &Url) -> Option<&'static str> {
    let is_bedrock = url.host_str()?.starts_with("bedrock-runtime") && !url.path().contains("embed");
    match url.path() {
        path if is_bedrock && path.starts_with("/model/") => Some("Bedrock's own API"),
        "/api/chat" | "/api/generate" if url.port() == Some(OLLAMA_PORT) => Some("Ollama's own API"),
        "/v1/completions" => Some("the legacy Completions API"),
        _ => None,
    }
}

/// Whether a response counts tokens that a model wrote, which those for embeddings do not.
fn has_generated(response: &Side) -> bool {
    let body =
        response.decoded().ok().and_then(|body| serde_json::from_slice::<serde_json::Value>(&body).ok());
    let counts = body.and_then(|body| usage::read(body.either(&["usage", "usageMetadata"])));
    counts.is_some_and(|counts| counts.output > 0)
}

fn call(url: &Url, interaction: Interaction, pool: &mut Pool) -> Result<Option<Call>, String> {
    let Interaction { method, request: sent, status, response: received, start, end, .. } = interaction;
    if !method.eq_ignore_ascii_case("POST") {
        return Ok(None);
    }
    let is_compaction = url.path().ends_with("/responses/compact");
    let conversation = wire::conversation_protocol(url.path());
    let Some(protocol) = conversation.or(is_compaction.then_some(Protocol::OpenaiResponses)) else {
        let api = foreign_api(url).or_else(|| has_generated(&received).then(|| url.path()));
        return api.map_or(Ok(None), |api| Err(format!("import does not read calls to {api}")));
    };
    let provider = model::provider_at(url.host_str().unwrap_or_default(), protocol).unwrap_or_default();
    let request = wire::parse_request(
        &provider,
        protocol,
        &method,
        &relative_path(url, protocol),
        sent.headers(),
        &sent.decoded()?,
    );
    // Many an application has an endpoint called `messages` or `responses`.
    let is_plainly_a_models = protocol == Protocol::OpenaiChat || !provider.is_empty();
    let lacks_history =
        request.history.is_empty() && !is_compaction && wire::previous_response_id(&request).is_none();
    if request.model().name.is_empty() && !is_plainly_a_models || lacks_history {
        return match provider.is_empty() {
            true => Ok(None),
            false => Err("the body of a model request is missing or is not JSON".into()),
        };
    }
    let body = received.decoded()?;
    let key =
        Digester::default().digest(request.digest()).text(&body).number(start.or(end).unwrap_or(0) as u64);
    let exchange = exchange(&request, status, received.header("content-type"), body);
    let purpose = if is_compaction { Purpose::Auxiliary } else { Purpose::Agent };
    let agent = agent_name_in_header(sent.header(AGENT_HEADER).as_bytes());
    let mut call = Call { key: key.finish().to_string(), purpose, agent, start, end, ..Call::default() };
    call.output = exchange.response.as_ref().and(exchange.received()).map(|reply| reply.message.clone());
    hear(&mut call, &request, pool);
    Ok(Some(Call { wire: Some(Box::new((request, exchange))), ..call }))
}

fn reply_of(call: &Call) -> Option<&Reply> {
    call.wire.as_ref()?.1.result.as_ref().ok()
}

/// A call that asks after a background round. Once it has the reply, the round takes that.
fn poll(url: &Url, protocol: Protocol, interaction: Interaction, round: &mut Call) -> Result<Call, String> {
    let Interaction { request: sent, status, response: received, start, end, .. } = interaction;
    let provider = model::provider_at(url.host_str().unwrap_or_default(), protocol).unwrap_or_default();
    let request =
        wire::parse_request(&provider, protocol, "GET", &relative_path(url, protocol), sent.headers(), &[]);
    let exchange = exchange(&request, status, received.header("content-type"), received.decoded()?);
    let finished = exchange.result.as_ref().ok().filter(|reply| reply.id.is_some() && !reply.is_pending());
    if let Some((reply, wire)) = finished.zip(round.wire.as_mut()) {
        (round.output, round.end) = (Some(reply.message.clone()), end.or(round.end));
        wire.1.result = Ok(reply.clone());
    }
    let (key, wire) = (format!("{} poll", round.key), Some(Box::new((request, exchange))));
    Ok(Call { key, purpose: Purpose::Auxiliary, start, end, wire, ..Call::default() })
}

fn exchange(request: &Request, status: u16, content_type: &str, body: Vec<u8>) -> Exchange {
    match status {
        0 => Failure::new(FailureKind::Connection, "no response was recorded").into(),
        // Browsers can save traffic without its content.
        200..300 if body.is_empty() => Reply::default().into(),
        _ => {
            let response = Response::new(status, content_type, body.into());
            let result = wire::decode_answer(request, &response);
            Exchange { response: Some(response), ..result.into() }
        }
    }
}

fn hear(call: &mut Call, request: &Request, pool: &mut Pool) {
    let messages = wire::decode_request(request).messages;
    messages.into_iter().for_each(|message| call.hear(&Message { native: None, ..message }, pool));
}

/// The path without the part that belongs to the provider's base URL.
fn relative_path(url: &Url, protocol: Protocol) -> String {
    let starts: &[&str] = match protocol {
        Protocol::OpenaiChat => &["/openai/deployments/", "/chat/completions"],
        Protocol::OpenaiResponses => &["/responses"],
        Protocol::Anthropic => &["/v1/messages"],
        Protocol::Gemini | Protocol::GeminiInteractions => &["/v1beta/", "/v1/"],
    };
    let start = starts.iter().find_map(|start| url.path().rfind(start)).unwrap_or(0);
    url[url::Position::BeforePath..url::Position::AfterQuery][start..].to_owned()
}

impl Side {
    fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    fn header(&self, wanted: &str) -> &str {
        self.headers().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map_or("", |(_, value)| value)
    }

    /// Most recorders undo the content encoding and keep its header, so text is taken as it is.
    fn decoded(&self) -> Result<Vec<u8>, String> {
        let bytes = self.body.as_slice();
        let failed = |error| format!("a compressed body is damaged: {error}");
        let decoder: Box<dyn Read + '_> = match self.header("content-encoding").to_ascii_lowercase().as_str()
        {
            _ if bytes.starts_with(&[0x1f, 0x8b]) => Box::new(MultiGzDecoder::new(bytes)),
            _ if str::from_utf8(bytes).is_ok() => return Ok(self.body.clone()),
            "deflate" => Box::new(ZlibDecoder::new(bytes)),
            "br" => Box::new(brotli_decompressor::Decompressor::new(bytes, 4096)),
            "zstd" => Box::new(zstd::Decoder::new(bytes).map_err(failed)?),
            _ => return Ok(self.body.clone()),
        };
        let mut plain = Vec::new();
        decoder.take(MAX_RESPONSE_BYTES as u64 + 1).read_to_end(&mut plain).map_err(failed)?;
        match plain.len() > MAX_RESPONSE_BYTES {
            true => Err(format!("a body is over the limit of {} MB", MAX_RESPONSE_BYTES >> 20)),
            false => Ok(plain),
        }
    }
}
