//! Tells each record's format from its content, and hands it to that format's reader.

mod http;
mod otel;

mod claude_code;
mod har;
mod langfuse;
mod langsmith;
mod messages;
mod own;
mod vcr;

use serde_json::Value;

pub use otel::protobuf::{decode_otlp, encode_otlp_error};
pub(super) use otel::protobuf::{requests as protobuf_requests, starts_protobuf};
pub(super) use otel::{Single, singles};
pub use own::write_jsonl;
pub(super) use vcr::{parse_yaml, starts_yaml_cassette};

use super::call::Run;
use super::spans::Spans;
use crate::trace::Trace;
use crate::wire::lenient::{Lenient, elements};

/// The formats, for a message.
pub const SUPPORTED: &str = "OpenTelemetry and OpenInference spans (OTLP JSON or protobuf, Tempo, Jaeger or a span list), Langfuse, \
     LangSmith, Claude Code transcripts, OpenAI and Anthropic message lists, HAR, VCR cassettes and evalharness's own export";

/// Under these names, an API's page or a results file lists its records.
const PAGES: &[&str] = &[
    "data",
    "spans",
    "runs",
    "traces",
    "trace",
    "items",
    "result",
    "results",
    "simulations",
    "conversations",
];

pub(super) enum Found {
    Run(Run),
    Exported(Trace),
}

pub(super) enum Rejected {
    /// It is in no format that we read.
    Unknown,
    Damaged(String),
}

/// Holds what only a later record, or a later file, can complete.
#[derive(Default)]
pub(super) struct Readers {
    /// Complete, and waiting to be taken.
    pub found: Vec<Found>,
    spans: Spans,
    halves: langsmith::Halves,
    lists: messages::Lists,
    transcript: Option<claude_code::Transcript>,
    /// Messages that are records of their own, and so together one list.
    loose: Vec<Value>,
}

impl Readers {
    pub fn read(&mut self, record: Value, text: &[u8]) -> Result<(), Rejected> {
        if own::recognises(&record) {
            self.found.push(Found::Exported(own::read(&record, text).map_err(Rejected::Damaged)?));
            return Ok(());
        }
        if messages::is_element(&record, !self.loose.is_empty()) {
            self.loose.push(record);
            return Ok(());
        }
        self.read_within(record, &Value::Null)
    }

    fn read_within(&mut self, record: Value, about: &Value) -> Result<(), Rejected> {
        let read = if otel::recognises(&record) {
            otel::read(record, &mut self.spans)
        } else if langsmith::recognises(&record) {
            self.halves.read(record, &mut self.spans)
        } else if langfuse::recognises(&record) {
            langfuse::read(&record, &mut self.spans)
        } else if messages::recognises(&record) {
            self.lists.read(&record, about).map(|run| self.found.push(Found::Run(run)))
        } else if claude_code::recognises(&record) {
            self.transcript.get_or_insert_default().read(record)
        } else if har::recognises(&record) {
            self.add_traffic(http::read("har", har::interactions(&record)))
        } else if vcr::recognises(&record) {
            self.add_traffic(http::read("vcr", vcr::interactions(&record)))
        } else if let Some(unpacked) = messages::unpacked(&record) {
            return self.read_within(unpacked, about);
        } else {
            return self.read_page(record);
        };
        read.map_err(Rejected::Damaged)
    }

    fn add_traffic(&mut self, (run, causes): (Run, Vec<String>)) -> Result<(), String> {
        self.found.push(Found::Run(run));
        together(causes.into_iter())
    }

    fn read_page(&mut self, mut page: Value) -> Result<(), Rejected> {
        let name = PAGES
            .iter()
            .find(|name| page[**name].is_array() || page[**name].is_object())
            .ok_or(Rejected::Unknown)?;
        let records: Vec<Value> = match page.extract(name) {
            list @ Value::Array(_) => elements(list).collect(),
            one => vec![one],
        };
        let read: Vec<_> = records.into_iter().map(|record| self.read_within(record, &page)).collect();
        if read.iter().all(|read| matches!(read, Err(Rejected::Unknown))) {
            return Err(Rejected::Unknown);
        }
        let causes = read.into_iter().enumerate().filter_map(|(place, read)| match read.err()? {
            Rejected::Unknown => Some(format!("{name}[{place}] is not like the other records")),
            Rejected::Damaged(cause) => Some(format!("{name}[{place}]: {cause}")),
        });
        together(causes).map_err(Rejected::Damaged)
    }

    /// A transcript holds many kinds of line that are no part of the conversation.
    pub fn has_transcript(&self) -> bool {
        self.transcript.is_some()
    }

    pub fn end_list(&mut self) -> Result<(), String> {
        if !self.loose.is_empty() {
            let list = Value::from(std::mem::take(&mut self.loose));
            self.found.push(Found::Run(self.lists.read(&list, &Value::Null)?));
        }
        Ok(())
    }

    pub fn end_file(&mut self) {
        self.lists = messages::Lists::default();
        self.found
            .extend(self.transcript.take().into_iter().flat_map(|lines| lines.into_runs()).map(Found::Run));
    }

    /// As [`Self::into_runs`], where the spans of some log records may have gone or be yet to come.
    pub fn into_received_runs(mut self) -> impl Iterator<Item = Run> {
        self.spans.count_logged_calls();
        self.into_runs()
    }

    /// The traces that are made of spans, which any file may have added to.
    pub fn into_runs(self) -> impl Iterator<Item = Run> {
        self.spans.into_runs()
    }
}

/// What is wrong within one record, as one cause.
fn together(mut causes: impl Iterator<Item = String>) -> Result<(), String> {
    let Some(first) = causes.next() else { return Ok(()) };
    Err(match causes.count() {
        0 => first,
        more => format!("{first} (and {more} more in this record)"),
    })
}

/// The name of a well-known format that we do not read.
pub(super) fn foreign(record: &Value) -> Option<&'static str> {
    match () {
        () if record["type"].is_string() && record["payload"].is_object() => Some("a Codex rollout"),
        () if record["schema_version"].text().starts_with("ATIF") => Some("an ATIF trajectory"),
        () if record["eval"].is_object() && record["plan"].is_object() => Some("an Inspect log"),
        () => None,
    }
}
