//! Recorded HTTP traffic, of which the calls to a conversation endpoint make one trace.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use url::Url;

use crate::chat::{
    Digester, Exchange, Failure, FailureKind, Message, Protocol, Reply, Request, Response, Role,
};
use crate::import::call::{Call, Place, Pool, Run};
use crate::import::model;
use crate::provider::MAX_RESPONSE_BYTES;
use crate::wire;

const CREDENTIAL_WORDS: &[&str] = &["auth", "key", "token", "secret", "password", "cookie", "signature"];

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
    for (place, interaction) in interactions.enumerate() {
        let Ok(url) = Url::parse(&interaction.url) else { continue };
        run.secrets.extend(credentials(&url, &interaction.request.headers));
        match call(&url, interaction, &mut pool) {
            Ok(call) => run.calls.extend(call),
            Err(cause) => problems.push(format!("entry {}: {cause}", place + 1)),
        }
    }
    run.secrets.sort_unstable();
    run.secrets.dedup();
    if run.calls.iter().all(|call| call.start.is_some()) {
        run.calls.sort_by_key(|call| call.start);
    }
    let first = run.calls.first().map(|call| call.key.as_str()).unwrap_or_default();
    run.identity = Digester::default().text("http").text(first).finish();
    (run, problems)
}

fn credentials(url: &Url, headers: &[(String, String)]) -> Vec<String> {
    let parameters = url.query_pairs().map(|(name, value)| (name.into_owned(), value.into_owned()));
    let named = headers.iter().cloned().chain(parameters).filter(|(name, _)| {
        // HTTP/2 calls the host `:authority`.
        !name.starts_with(':') && CREDENTIAL_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word))
    });
    let values = named.filter_map(|(_, value)| Some(value.rsplit(' ').next()?.to_owned()));
    values.chain(url.password().map(str::to_owned)).collect()
}

fn call(url: &Url, interaction: Interaction, pool: &mut Pool) -> Result<Option<Call>, String> {
    let Interaction { method, request: sent, status, response: received, start, end, .. } = interaction;
    let Some(protocol) =
        wire::conversation_protocol(url.path()).filter(|_| method.eq_ignore_ascii_case("POST"))
    else {
        return Ok(None);
    };
    let provider = model::provider_at(url.host_str().unwrap_or_default(), protocol).unwrap_or_default();
    let headers = sent.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let request = wire::parse_request(
        &provider,
        protocol,
        &method,
        &relative_path(url, protocol),
        headers,
        &sent.decoded()?,
    );
    // Many an application has an endpoint called `messages` or `responses`.
    if request.model().name.is_empty() || request.history.is_empty() {
        return match provider.is_empty() {
            true => Ok(None),
            false => Err("the body of a model request is missing or is not JSON".into()),
        };
    }
    let body = received.decoded()?;
    let key =
        Digester::default().digest(request.digest()).text(&body).number(start.or(end).unwrap_or(0) as u64);
    let exchange = exchange(protocol, status, received.header("content-type"), body);
    let mut call = Call { key: key.finish().to_string(), start, end, ..Call::default() };
    call.output = exchange.response.as_ref().and(exchange.received()).map(|reply| reply.message.clone());
    hear(&mut call, &request, pool);
    Ok(Some(Call { wire: Some(Box::new((request, exchange))), ..call }))
}

fn exchange(protocol: Protocol, status: u16, content_type: &str, body: Vec<u8>) -> Exchange {
    match status {
        0 => Failure::new(FailureKind::Connection, "no response was recorded").into(),
        // Browsers can save traffic without its content.
        200..300 if body.is_empty() => Reply::default().into(),
        _ => {
            let response = Response { status, content_type: content_type.to_owned(), body: body.into() };
            let result = wire::decode_response(protocol, &response);
            Exchange { response: Some(response), ..result.into() }
        }
    }
}

fn hear(call: &mut Call, request: &Request, pool: &mut Pool) {
    let messages = wire::decode_request(request).messages;
    // The provider holds the earlier turns, so the history cannot show that this one follows them.
    if wire::previous_response_id(request).is_some() {
        let question = messages.last().filter(|last| last.role == Role::User);
        call.place = question.map_or(Place::Continues, |question| Place::Opens(question.text()));
    }
    messages.into_iter().for_each(|message| call.hear(&Message { native: None, ..message }, pool));
}

/// The path without the part that belongs to the provider's base URL.
fn relative_path(url: &Url, protocol: Protocol) -> String {
    let starts: &[&str] = match protocol {
        Protocol::OpenaiChat => &["/openai/deployments/", "/chat/completions"],
        Protocol::OpenaiResponses => &["/responses"],
        Protocol::Anthropic => &["/v1/messages"],
        Protocol::Gemini => &["/v1beta/", "/v1/"],
    };
    let start = starts.iter().find_map(|start| url.path().rfind(start)).unwrap_or(0);
    url[url::Position::BeforePath..url::Position::AfterQuery][start..].to_owned()
}

impl Side {
    fn header(&self, wanted: &str) -> &str {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map_or("", |(_, value)| value)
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
