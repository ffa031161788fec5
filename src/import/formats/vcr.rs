//! Cassettes of vcrpy, Ruby's VCR and go-vcr, in YAML or JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::http::{Interaction, Side};
use crate::import::records::LARGEST_RECORD;
use crate::import::values::instant;
use crate::wire::lenient::Lenient;

const LISTS: &[&str] = &["interactions", "http_interactions"];

pub(super) fn recognises(record: &Value) -> bool {
    record.either(LISTS).is_array()
}

pub(in crate::import) fn starts_yaml_cassette(start: &[u8]) -> bool {
    let mut lines = start.split(|byte| *byte == b'\n');
    lines.any(|line| {
        LISTS.iter().any(|name| line.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b":")))
    })
}

/// A `!!binary` body stays base64.
pub(in crate::import) fn parse_yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        ignore_binary_tag_for_string: true,
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: LARGEST_RECORD / 8,
            max_nodes: LARGEST_RECORD / 16,
            max_total_scalar_bytes: LARGEST_RECORD,
            max_depth: 128,
        },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| format!("not valid YAML: {error}"))
}

pub(super) fn interactions(record: &Value) -> impl Iterator<Item = Interaction> {
    record.either(LISTS).list().iter().map(|entry| {
        let (request, response) = (&entry["request"], &entry["response"]);
        let status =
            response["status"].get("code").unwrap_or(response.either(&["status_code", "code", "status"]));
        Interaction {
            method: request["method"].written(),
            url: request.either(&["uri", "url"]).written(),
            request: side(request),
            status: status.count().try_into().unwrap_or(0),
            response: side(response),
            start: None,
            end: instant(&entry["recorded_at"]),
        }
    })
}

fn side(side: &Value) -> Side {
    let headers = side["headers"].as_object().into_iter().flatten();
    let headers =
        headers.flat_map(|(name, values)| values.list().iter().map(|value| (name.clone(), value.written())));
    let body = side.either(&["parsed_body", "body", "content"]);
    let wrapped = body.either(&["base64_string", "string"]);
    let text = if wrapped.is_string() { wrapped } else { body }.written();
    // No JSON document and no event stream is also valid base64.
    let binary = BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).ok();
    let is_binary = |bytes: &Vec<u8>| str::from_utf8(bytes).is_ok() || text.len() > 64;
    Side { headers: headers.collect(), body: binary.filter(is_binary).unwrap_or_else(|| text.into_bytes()) }
}
