//! Which requests the server reads at all.

use std::io::Read;

use axum::body::{Body, Bytes};
use hyper::StatusCode;
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_ENCODING, HOST, HeaderMap, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;

use super::reply::Refusal;
use super::routes::ip_of;

/// The largest request body, after decompression.
const MAX_BODY_BYTES: usize = 64 << 20;

/// Turns away browsers, and any request to a base URL that tries to choose where it goes.
pub(super) fn check(head: &Parts, is_loopback: bool) -> Result<(), Refusal> {
    let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
    if head.headers.contains_key(ORIGIN) || head.headers.contains_key("sec-fetch-site") {
        return forbidden("requests from web pages are refused");
    }
    // A page can have a name of its own resolve to this machine.
    if is_loopback && !names_this_machine(&head.headers) {
        return forbidden("the Host header must be localhost or a loopback address");
    }
    check_path(head.uri.path())
}

pub(super) fn check_path(path: &str) -> Result<(), Refusal> {
    match climbs(path) {
        true => Err(Refusal::new(StatusCode::FORBIDDEN, "a path may not hold `..`")),
        false => Ok(()),
    }
}

fn names_this_machine(headers: &HeaderMap) -> bool {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost") || ip_of(host).is_some_and(|ip| ip.is_loopback())
    })
}

/// Whether a server might read the path as leaving the provider's base URL.
fn climbs(path: &str) -> bool {
    let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    decoded.split(['/', '\\', ';']).any(|segment| segment == "..")
}

fn too_large() -> Refusal {
    let message = format!("the request is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20);
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

pub(super) async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    // Any other failure is a lost connection, with nobody left to read the answer.
    axum::body::to_bytes(Body::new(body), MAX_BODY_BYTES).await.map_err(|_| too_large())
}

/// The body with its content encoding undone.
pub(super) fn decompress(headers: &HeaderMap, body: &Bytes) -> Result<Bytes, Refusal> {
    let unreadable = |error| Refusal::bad_request(format!("the request cannot be decompressed: {error}"));
    let reader: Box<dyn Read> = match headers.get(CONTENT_ENCODING).map(|name| name.as_bytes()) {
        None | Some(b"identity") => return Ok(body.clone()),
        Some(b"gzip") => Box::new(flate2::read::GzDecoder::new(&body[..])),
        Some(b"deflate") => Box::new(flate2::read::ZlibDecoder::new(&body[..])),
        Some(b"zstd") => Box::new(zstd::Decoder::new(&body[..]).map_err(unreadable)?),
        Some(_) => {
            let message = "a request's content encoding must be gzip, deflate or zstd";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
    };
    let mut plain = Vec::new();
    reader.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut plain).map_err(unreadable)?;
    if plain.len() > MAX_BODY_BYTES { Err(too_large()) } else { Ok(plain.into()) }
}
