//! Finds spans and log records in OTLP, Tempo, Jaeger, Zipkin, tables and plain lists.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::import::values::instant;
use crate::wire::lenient::{Lenient, elements, entries};

const RESOURCES: &[&str] = &["resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"];
const SCOPES: &[&str] =
    &["scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs"];
const RECORDS: &[&str] = &["spans", "logRecords", "log_records"];
const TRACE_ID: &[&str] = &["traceId", "traceID", "trace_id"];
const PARENT_ID: &[&str] = &["parentSpanId", "parentSpanID", "parent_span_id", "parent_id", "parentId"];
const NO_IDS: &str = "a span has no trace id or no span id";
const SPAN_ID: &[&str] = &["spanId", "spanID", "span_id"];
/// Some exporters nest the attributes of these namespaces instead of joining their names with dots.
const NAMESPACES: &[&str] = &["gen_ai", "llm", "openinference", "input", "output", "tool", "session"];
const DOCUMENTS: &[&str] = &["value", "arguments", "result", "parameters", "invocation_parameters"];

/// A span or a log record, whatever held it.
pub(super) struct Entry {
    pub trace: String,
    pub span: String,
    pub parent: Option<String>,
    pub name: String,
    /// The instrumentor that wrote it.
    pub library: String,
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub error: Option<String>,
    pub attributes: Value,
    /// How many attributes its SDK left out.
    pub dropped: u64,
    /// The attributes of the service that sent it.
    pub resource: Rc<Value>,
    /// A span's events, or the one that a log record is: each a name and its fields.
    pub events: Vec<(String, Value)>,
}

pub(in crate::import) fn recognises(record: &Value) -> bool {
    record.either(RESOURCES).is_array() || is_entry(record)
}

fn is_entry(record: &Value) -> bool {
    let has_id = |fields: &Value| fields.either(SPAN_ID).is_string();
    let attributes = record.either(&["attributes", "tags"]);
    // Zipkin and the JavaScript SDK call a span's id just `id`.
    let has_short_id = record["traceId"].is_string() && record["id"].is_string() && attributes.is_object();
    (has_id(record) || has_id(context(record)) || has_short_id) && !attributes.is_null() || is_row(record)
}

/// A span as a table's row, such as a Phoenix data frame's, with a column for each attribute.
fn is_row(record: &Value) -> bool {
    record["context.trace_id"].is_string()
}

fn from_row(row: Value) -> Value {
    let mut span = Value::Null;
    for (column, value) in entries(row).filter(|(_, value)| !value.is_null()) {
        match column.split_once('.') {
            Some((group, key)) if value.is_array() => flatten(key.into(), value, span.slot(group).object()),
            Some((group, key)) => *span.slot(group).slot(key) = value,
            None => *span.slot(&column) = value,
        }
    }
    span
}

fn context(record: &Value) -> &Value {
    record.either(&["context", "spanContext"])
}

fn take_lists(mut holder: Value, names: &[&str]) -> Vec<Value> {
    names.iter().flat_map(|name| elements(holder.extract(name))).collect()
}

/// A span that has no ids is an error. A log record that has none belongs to no call.
pub(super) fn entries_of(record: Value) -> Vec<Result<Entry, String>> {
    let found = match is_entry(&record) {
        true if is_row(&record) => vec![(Rc::default(), from_row(record))],
        true => vec![(Rc::default(), record)],
        false => (take_lists(record, RESOURCES).into_iter())
            .flat_map(|mut batch| {
                let resource = Rc::new(take_attributes(&mut batch.extract("resource")));
                let scopes = take_lists(batch, SCOPES).into_iter();
                let records = scopes.flat_map(|scope| {
                    let library = scope.either(&["scope", "instrumentationLibrary"])["name"].clone();
                    let mut records = take_lists(scope, RECORDS);
                    records
                        .iter_mut()
                        .for_each(|record| *record.slot("scope").slot("name") = library.clone());
                    records
                });
                records.map(move |record| (Rc::clone(&resource), record))
            })
            .collect(),
    };
    let read = |(resource, record): (Rc<Value>, Value)| {
        let is_log = record.either(&["name", "operationName"]).is_null();
        entry(record, resource, is_log).map(Ok).or_else(|| (!is_log).then(|| Err(NO_IDS.into())))
    };
    found.into_iter().filter_map(read).collect()
}

/// One span or log record as an export request of its own.
pub(in crate::import) struct Single {
    pub trace: String,
    /// It is the span that ends last.
    pub is_root: bool,
    pub json: String,
}

/// Takes an export request apart. A log record outside any span is left out.
pub(in crate::import) fn singles(request: Value) -> Result<Vec<Single>, String> {
    if !request.either(RESOURCES).is_array() && request != json!({}) {
        return Err("this is no OTLP export request".into());
    }
    let mut singles = Vec::new();
    for mut batch in take_lists(request, RESOURCES) {
        let resource = batch.extract("resource");
        for mut scope in take_lists(batch, SCOPES) {
            let library = scope.extract("scope");
            for record in take_lists(scope, RECORDS) {
                let is_span = !record["name"].is_null();
                match id(record.either(TRACE_ID)).filter(|_| id(record.either(SPAN_ID)).is_some()) {
                    None if is_span => return Err(NO_IDS.into()),
                    None => {}
                    Some(trace) => {
                        let is_root = is_span && id(record.either(PARENT_ID)).is_none();
                        let scopes = json!([{ "scope": library, "spans": [record] }]);
                        let json =
                            json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": scopes }] });
                        singles.push(Single { trace, is_root, json: json.to_string() });
                    }
                }
            }
        }
    }
    Ok(singles)
}

fn entry(mut record: Value, resource: Rc<Value>, is_log: bool) -> Option<Entry> {
    let either_id = |names| id(record.either(names)).or_else(|| id(context(&record).either(names)));
    let (trace, span) = (either_id(TRACE_ID)?, either_id(SPAN_ID).or_else(|| id(&record["id"]))?);
    let parent = id(record.either(PARENT_ID))
        .or_else(|| id(&record["parentSpanContext"]["spanId"]))
        .or_else(|| id(&record["references"][0]["spanID"]));
    let start = instant(record.either(&[
        "startTimeUnixNano",
        "start_time_unix_nano",
        "startTime",
        "start_time",
        "timestamp",
    ]));
    let after_duration =
        || start?.checked_add(i64::try_from(record["duration"].number()?).ok()?.checked_mul(1_000)?);
    let end = instant(record.either(&["endTimeUnixNano", "end_time_unix_nano", "endTime", "end_time"]))
        .or_else(after_duration);
    let mut attributes = take_attributes(&mut record);
    if let Some(kind) = record["span_kind"].word() {
        attributes.object().entry("openinference.span.kind").or_insert(kind.into());
    }
    let error = error(&record, &attributes);
    let name = record.either(&["name", "operationName", "eventName", "event_name"]).written();
    let scope = record.either(&["scope", "instrumentationScope", "instrumentation_scope"]);
    let library = scope["name"].word().unwrap_or_else(|| attributes["otel.scope.name"].written());
    let dropped = record.either(&["droppedAttributesCount", "dropped_attributes_count"]).count();
    let events = match is_log {
        true => {
            let mut fields = attributes.clone();
            fields.overlay(plain(record.extract("body")));
            vec![(attributes["event.name"].word().unwrap_or_else(|| name.clone()), fields)]
        }
        false => take_lists(record, &["events", "span_events", "logs"]).into_iter().map(event).collect(),
    };
    Some(Entry {
        trace,
        span,
        parent,
        name,
        library,
        start,
        end,
        error,
        attributes,
        dropped,
        resource,
        events,
    })
}

fn event(mut event: Value) -> (String, Value) {
    let fields = take_attributes(&mut event);
    (event.either(&["name", "event_name"]).word().unwrap_or_else(|| fields["event"].written()), fields)
}

fn error(record: &Value, attributes: &Value) -> Option<String> {
    let status = &record["status"];
    let stated = attributes.either(&["otel.status_code", "langfuse.observation.level"]);
    let codes = [status.either(&["code", "status_code"]), &record["status_code"], stated];
    let failed =
        codes.iter().any(|code| **code == 2 || code.text().ends_with("ERROR")) || attributes["error"] == true;
    let messages = [
        status.either(&["message", "description"]),
        &record["status_message"],
        attributes.either(&["otel.status_description", "langfuse.observation.status_message", "error.type"]),
    ];
    (failed || attributes["error.type"].is_string()).then(|| {
        messages.into_iter().find_map(Lenient::word).unwrap_or_else(|| "the span ended with an error".into())
    })
}

/// One spelling for an id, whether it is written in hex or, as protobuf's JSON has it, in base64.
fn id(written: &Value) -> Option<String> {
    let text = written.as_str()?;
    let bytes = BASE64_STANDARD
        .decode(text)
        .ok()
        .filter(|bytes| text.ends_with('=') && matches!(bytes.len(), 8 | 16));
    let hex = bytes.map_or_else(
        || text.to_ascii_lowercase(),
        |bytes| bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    );
    Some(hex.trim_start_matches("0x").trim_start_matches('0').to_owned()).filter(|id| !id.is_empty())
}

fn take_attributes(holder: &mut Value) -> Value {
    let mut flat = Map::new();
    for name in ["attributes", "tags", "fields"] {
        let written = holder.extract(name);
        for (key, value) in entries(if written.is_array() { pairs(written) } else { written }) {
            match NAMESPACES.contains(&key.as_str()) {
                true => flatten(key, value, &mut flat),
                false => _ = flat.insert(key, value),
            }
        }
    }
    flat.into()
}

fn flatten(key: String, value: Value, flat: &mut Map<String, Value>) {
    let has_dots =
        |item: &Value| item.as_object().is_some_and(|item| item.keys().any(|name| name.contains('.')));
    if value.as_array().is_some_and(|items| items.iter().any(has_dots)) && !is_document(&key) {
        return elements(value)
            .enumerate()
            .for_each(|(place, item)| flatten(format!("{key}.{place}"), item, flat));
    }
    if !value.is_object() || is_document(&key) {
        flat.insert(key, value);
        return;
    }
    entries(value).for_each(|(name, inner)| flatten(format!("{key}.{name}"), inner, flat));
}

fn is_document(key: &str) -> bool {
    key.rsplit('.').next().is_some_and(|last| DOCUMENTS.contains(&last))
}

fn pairs(list: Value) -> Value {
    elements(list).map(|mut pair| (pair["key"].written(), plain(pair.extract("value")))).collect()
}

/// An OTLP `AnyValue` as plain JSON. What is plain already stays as it is.
fn plain(mut value: Value) -> Value {
    let only = value.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.keys().next());
    let Some(tag) = only.cloned() else { return value };
    match tag.strip_suffix("Value").or(tag.strip_suffix("_value")) {
        Some("array") => elements(value.extract(&tag).extract("values")).map(plain).collect(),
        Some("kvlist") => pairs(value.extract(&tag).extract("values")),
        Some("int") => value[&tag].text().parse::<i64>().map_or_else(|_| value.extract(&tag), Value::from),
        Some("string" | "bool" | "double" | "bytes") => value.extract(&tag),
        _ => value,
    }
}
