//! OTLP's protobuf, as the JSON that the other readers take. Only the fields that they read are declared.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde_json::{Value, json};

/// Requests for traces and for logs have the same three outer layers.
#[derive(Message)]
struct Export {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<OfResource>,
}

#[derive(Message)]
struct OfResource {
    #[prost(message, optional, tag = "1")]
    resource: Option<Pairs>,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<OfScope>,
}

#[derive(Message)]
struct OfScope {
    #[prost(message, optional, tag = "1")]
    scope: Option<Scope>,
    /// Spans or log records, still encoded.
    #[prost(bytes = "vec", repeated, tag = "2")]
    records: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Scope {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message)]
struct Span {
    #[prost(bytes = "vec", tag = "1")]
    trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    span_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    name: String,
    #[prost(fixed64, tag = "7")]
    start: u64,
    #[prost(fixed64, tag = "8")]
    end: u64,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Pair>,
    #[prost(uint32, tag = "10")]
    dropped_attributes: u32,
    #[prost(message, repeated, tag = "11")]
    events: Vec<Event>,
    #[prost(message, optional, tag = "15")]
    status: Option<Status>,
}

#[derive(Message)]
struct Event {
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "3")]
    attributes: Vec<Pair>,
}

/// A span's status. Its message is also where an error's is in a response.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
    #[prost(int32, tag = "3")]
    code: i32,
}

#[derive(Message)]
struct LogRecord {
    #[prost(fixed64, tag = "1")]
    time: u64,
    #[prost(message, optional, tag = "5")]
    body: Option<AnyValue>,
    #[prost(message, repeated, tag = "6")]
    attributes: Vec<Pair>,
    #[prost(bytes = "vec", tag = "9")]
    trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "10")]
    span_id: Vec<u8>,
    #[prost(string, tag = "12")]
    event_name: String,
}

#[derive(Message)]
struct Pairs {
    #[prost(message, repeated, tag = "1")]
    pairs: Vec<Pair>,
}

#[derive(Message)]
struct Pair {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message)]
struct Items {
    #[prost(message, repeated, tag = "1")]
    items: Vec<AnyValue>,
}

/// One field is set.
#[derive(Message)]
struct AnyValue {
    /// Bytes, since an exporter that shortens a text may cut a character in two.
    #[prost(bytes = "vec", optional, tag = "1")]
    text: Option<Vec<u8>>,
    #[prost(bool, optional, tag = "2")]
    truth: Option<bool>,
    #[prost(int64, optional, tag = "3")]
    integer: Option<i64>,
    #[prost(double, optional, tag = "4")]
    decimal: Option<f64>,
    #[prost(message, optional, tag = "5")]
    list: Option<Items>,
    #[prost(message, optional, tag = "6")]
    object: Option<Pairs>,
    #[prost(bytes = "vec", optional, tag = "7")]
    bytes: Option<Vec<u8>>,
}

fn plain(value: AnyValue) -> Value {
    match value {
        AnyValue { text: Some(text), .. } => String::from_utf8_lossy(&text).into(),
        AnyValue { truth: Some(truth), .. } => truth.into(),
        AnyValue { integer: Some(integer), .. } => integer.into(),
        AnyValue { decimal: Some(decimal), .. } => decimal.into(),
        AnyValue { list: Some(list), .. } => list.items.into_iter().map(plain).collect(),
        AnyValue { object: Some(fields), .. } => object(fields.pairs),
        AnyValue { bytes, .. } => bytes.map(|bytes| BASE64_STANDARD.encode(bytes)).into(),
    }
}

fn object(pairs: Vec<Pair>) -> Value {
    pairs.into_iter().map(|pair| (pair.key, pair.value.map(plain))).collect()
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The two kinds give their first field, and their ids, different wire types, so neither reads as the other.
fn record(bytes: &[u8]) -> Result<Value, prost::DecodeError> {
    let span = match Span::decode(bytes) {
        Ok(span) => span,
        Err(error) => {
            let log = LogRecord::decode(bytes).map_err(|_| error)?;
            return Ok(json!({
                "traceId": hex(&log.trace_id), "spanId": hex(&log.span_id), "eventName": log.event_name,
                "attributes": object(log.attributes), "body": log.body.map(plain),
            }));
        }
    };
    let event = |event: Event| json!({ "name": event.name, "attributes": object(event.attributes) });
    Ok(json!({
        "traceId": hex(&span.trace_id), "spanId": hex(&span.span_id), "parentSpanId": hex(&span.parent_span_id),
        "name": span.name, "startTimeUnixNano": span.start, "endTimeUnixNano": span.end,
        "attributes": object(span.attributes), "droppedAttributesCount": span.dropped_attributes,
        "events": span.events.into_iter().map(event).collect::<Value>(),
        "status": span.status.map(|status| json!({ "code": status.code, "message": status.message })),
    }))
}

/// One export request, or several that were written one after another.
pub fn decode_otlp(bytes: &[u8]) -> Result<Value, String> {
    let of_scope = |scope: OfScope| {
        let records = scope.records.iter().map(|bytes| record(bytes)).collect::<Result<Value, _>>()?;
        Ok(json!({ "scope": { "name": scope.scope.unwrap_or_default().name }, "spans": records }))
    };
    let of_resource = |batch: OfResource| {
        let scopes = batch.scopes.into_iter().map(of_scope).collect::<Result<Value, prost::DecodeError>>()?;
        let attributes = object(batch.resource.unwrap_or_default().pairs);
        Ok(json!({ "resource": { "attributes": attributes }, "scopeSpans": scopes }))
    };
    let resources = Export::decode(bytes)
        .and_then(|export| export.resources.into_iter().map(of_resource).collect::<Result<Value, _>>());
    resources
        .map(|all| json!({ "resourceSpans": all }))
        .map_err(|error| format!("not valid OTLP protobuf: {error}"))
}

/// The body of a response that turns a request down.
pub fn encode_otlp_error(message: &str) -> Vec<u8> {
    Status { message: message.to_owned(), code: 0 }.encode_to_vec()
}

/// A request starts with the byte of a line feed, and soon has one that no text has.
pub(in crate::import) fn starts_protobuf(start: &[u8]) -> bool {
    let is_binary = |byte: &u8| *byte < b' ' && !byte.is_ascii_whitespace();
    start.starts_with(b"\n") && start.iter().any(is_binary) && !start.trim_ascii_start().starts_with(b"{\"")
        || is_framed(start)
}

/// The collector's file exporter writes each request after its length, in four bytes.
fn is_framed(start: &[u8]) -> bool {
    matches!(start, [0..=7, _, _, _, b'\n', ..])
}

/// The requests in a file.
pub(in crate::import) fn requests(mut file: &[u8]) -> Vec<Result<Value, String>> {
    if !is_framed(file) {
        return vec![decode_otlp(file)];
    }
    let mut requests = Vec::new();
    while !file.is_empty() {
        let framed = file
            .split_first_chunk()
            .and_then(|(len, rest)| rest.split_at_checked(u32::from_be_bytes(*len) as usize));
        requests.push(
            framed.map_or(Err("the file ends inside a request".into()), |(request, _)| decode_otlp(request)),
        );
        file = framed.map_or(&[], |(_, rest)| rest);
    }
    requests
}
