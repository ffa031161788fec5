//! HTTP archives, as browsers, proxies and Polly.js write them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::http::{Interaction, Side};
use crate::import::values::{NANOS_PER_MS, decimal, embedded, instant};
use crate::wire::lenient::Lenient;

pub(super) fn recognises(record: &Value) -> bool {
    record["log"]["entries"].is_array()
}

pub(super) fn interactions(record: &Value) -> impl Iterator<Item = Interaction> {
    record["log"]["entries"].list().iter().map(|entry| {
        let (request, response) = (&entry["request"], &entry["response"]);
        let start = instant(&entry["startedDateTime"]);
        let took =
            decimal(&entry["time"]).filter(|ms| *ms >= 0.0).map(|ms| (ms * NANOS_PER_MS as f64) as i64);
        Interaction {
            method: request["method"].written(),
            url: request["url"].written(),
            request: side(&request["headers"], &request["postData"]),
            status: response["status"].count().try_into().unwrap_or(0),
            response: side(&response["headers"], &response["content"]),
            start,
            end: start.zip(took).and_then(|(start, took)| start.checked_add(took)),
        }
    })
}

fn side(headers: &Value, content: &Value) -> Side {
    let headers = headers.list().iter().map(|header| (header["name"].written(), header["value"].written()));
    let media_type = content["mimeType"].word().map(|media_type| ("content-type".to_owned(), media_type));
    // Polly.js writes a list of chunks where the standard has one string.
    let decoded = || {
        let chunks = embedded(&content["text"]);
        chunks
            .list()
            .iter()
            .map(|chunk| BASE64_STANDARD.decode(chunk.text()).ok())
            .collect::<Option<Vec<_>>>()
    };
    let chunks = (content["encoding"] == "base64").then(decoded).flatten();
    let body = chunks.map_or_else(|| content["text"].written().into_bytes(), |chunks| chunks.concat());
    Side { headers: headers.chain(media_type).collect(), body }
}
