//! Real traffic, from the folder that `EVALHARNESS_CORPUS` names.

use std::path::PathBuf;

use evalharness::chat::{Body, Protocol, Rates, Reply, Request, Response};
use evalharness::wire::{self, Dialog, StreamWatcher};
use serde_json::{Value, json};

struct Recorded {
    name: String,
    request: Request,
    sent: Value,
    response: Response,
    expect: Value,
}

fn exchanges() -> Vec<Recorded> {
    let root = PathBuf::from(std::env::var_os("EVALHARNESS_CORPUS").expect("EVALHARNESS_CORPUS is set"))
        .join("wire");
    let mut all = Vec::new();
    for file in crate::wire::PROTOCOLS
        .iter()
        .flat_map(|protocol| root.join(protocol.name()).read_dir().into_iter().flatten())
    {
        let path = file.unwrap().path();
        let conversation: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let protocol: Protocol = serde_json::from_value(conversation["protocol"].clone()).unwrap();
        for (index, exchange) in conversation["exchanges"].as_array().unwrap().iter().enumerate() {
            let text = |pointer| exchange.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let sent = exchange["request"]["body"].clone();
            all.push(Recorded {
                name: format!("{} #{index}", path.strip_prefix(&root).unwrap().display()),
                request: wire::parse_request(
                    "",
                    protocol,
                    "POST",
                    text("/request/path"),
                    [],
                    sent.to_string().as_bytes(),
                ),
                sent,
                response: Response {
                    status: exchange["response"]["status"].as_u64().unwrap() as u16,
                    content_type: text("/response/content_type").into(),
                    headers: Vec::new(),
                    body: Body::Text(text("/response/body").into()),
                },
                expect: exchange["expect"].clone(),
            });
        }
    }
    assert!(!all.is_empty());
    all
}

fn summary(reply: &Reply) -> Value {
    let calls = reply
        .message
        .tool_calls()
        .map(|call| json!({"name": call.name, "arguments": call.arguments_value()}));
    json!({"text": reply.message.text(), "tool_calls": calls.collect::<Value>(), "usage": reply.usage, "refusal": reply.message.refusal()})
}

fn replies() -> impl Iterator<Item = (Reply, Recorded)> {
    exchanges().into_iter().filter_map(|it| Some((wire::decode_answer(&it.request, &it.response).ok()?, it)))
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_responses_decode_as_expected() {
    let mut wrong = Vec::new();
    for Recorded { name, request, response, mut expect, .. } in exchanges() {
        let result = wire::decode_answer(&request, &response);
        let failed = result.is_err();
        let reply = result.unwrap_or_else(|failure| failure.partial.map(|reply| *reply).unwrap_or_default());
        let mut actual = summary(&reply);
        actual["error"] = failed.into();
        if !failed {
            actual["stop"] = json!(reply.stop_reason);
        }
        if let Some(corrected) = expect.get("usage_corrected") {
            expect["usage"] = corrected.clone();
        }
        for (field, value) in
            actual.as_object().unwrap().iter().filter(|(field, value)| expect[field] != **value)
        {
            wrong.push(format!("{name} {field}: {value} is not {}", expect[field]));
        }
        if let Some(billed) = expect["billed_usd"].as_f64()
            && reply.billed != Some(billed.into())
        {
            wrong.push(format!("{name}: billed {:?} is not {billed}", reply.billed));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_costs_match_at_plain_rates() {
    for (reply, it) in replies()
        .filter(|(_, it)| it.expect["price"]["plain"] == true && it.expect["usage_corrected"].is_null())
    {
        let rate = |name: &str| it.expect["price"]["rates"][format!("{name}_mtok")].as_f64();
        let rates = Rates {
            input: rate("input").unwrap_or_default(),
            output: rate("output").unwrap_or_default(),
            cache_read: rate("cache_read"),
            cache_write: rate("cache_write"),
            ..Rates::default()
        };
        let cost = rates.cost(reply.usage.unwrap_or_default()).dollars();
        assert!((cost - it.expect["cost_usd"].as_f64().unwrap()).abs() < 1e-9, "{}: {cost}", it.name);
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_streams_are_followed_however_they_are_cut() {
    for (reply, it) in replies().filter(|(_, it)| it.response.content_type.contains("event-stream")) {
        let (bytes, protocol) = (it.response.body.bytes(), it.request.model().protocol);
        let closes =
            protocol != Protocol::OpenaiChat || String::from_utf8_lossy(&bytes).contains("[DONE]\n\n");
        for size in [1, 7, 4096] {
            let mut watcher = StreamWatcher::new(protocol);
            bytes.chunks(size).for_each(|chunk| watcher.feed(chunk));
            assert!(watcher.started() || reply.message.parts.is_empty(), "{}", it.name);
            assert!(watcher.finished() || !closes, "{}", it.name);
        }
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_requests_survive_parsing_and_translation() {
    for Recorded { name, request, sent, .. } in exchanges() {
        if !sent["input"].is_string() {
            assert_eq!(serde_json::from_slice::<Value>(&request.body()).unwrap(), sent, "{name}");
        }
        let shape = |request: &Request| {
            let prompt = wire::decode_request(request);
            let calls: Vec<_> =
                prompt.messages.iter().flat_map(|it| it.tool_calls()).map(|call| call.name.clone()).collect();
            (
                prompt
                    .system
                    .unwrap_or_default()
                    .replace("Answer with JSON and nothing else.", "")
                    .trim()
                    .to_owned(),
                prompt.tools.into_iter().map(|tool| (tool.name, tool.description)).collect::<Vec<_>>(),
                calls,
                prompt.messages.iter().flat_map(|it| it.tool_results()).count(),
            )
        };
        for protocol in crate::wire::PROTOCOLS {
            assert_eq!(
                shape(&wire::moved(&request, &crate::wire::model(protocol), &[]).request),
                shape(&request),
                "{name} as {protocol}"
            );
        }
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_replies_survive_encoding_and_echo() {
    for (reply, it) in replies() {
        let again = wire::decode_answer(&it.request, &wire::encode_response(&it.request, &reply)).unwrap();
        assert_eq!((summary(&again), again.stop), (summary(&reply), reply.stop), "{}", it.name);

        let mut dialog = Dialog::resume(it.request.with_history(Default::default()));
        dialog.push(&reply.message);
        let echoed = wire::decode_request(dialog.request()).messages.pop().unwrap_or_default();
        assert_eq!(summary(&Reply { message: echoed, ..reply.clone() }), summary(&reply), "{}", it.name);
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_replies_reach_a_client_of_any_protocol() {
    for (reply, it) in replies() {
        for (protocol, stream) in crate::wire::PROTOCOLS.into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let asked =
                Dialog::new(&crate::wire::model(protocol), &wire::Opening { stream, ..Default::default() });
            let moved = wire::moved(asked.request(), it.request.model(), &[]);
            if protocol == it.request.model().protocol {
                continue;
            }
            let adapter = wire::Adapter::of_moved(asked.request(), moved, None);
            let mut exchange = adapter.answer(reply.clone().into());
            if let Some(mut live) = adapter.live_text() {
                let start: String =
                    it.response.body.bytes().chunks(97).map(|chunk| live.feed(chunk)).collect();
                if live.has_begun() {
                    let whole = start + &live.finish(&mut exchange).expect(&it.name);
                    assert_eq!(exchange.response.as_ref().unwrap().body, Body::Text(whole));
                }
            }
            if exchange.losses().iter().any(|loss| loss.contains("withheld")) {
                continue;
            }
            let given = wire::decode_answer(asked.request(), &exchange.response.unwrap()).unwrap();
            let said = |reply: &Reply| {
                let text = reply.message.text() + reply.message.refusal().unwrap_or_default();
                (
                    text.split_whitespace().collect::<String>(),
                    summary(reply)["tool_calls"].take(),
                    reply.usage.map(|it| it.output),
                )
            };
            assert_eq!(said(&given), said(&reply), "{} as {protocol}", it.name);
        }
    }
}

/// Whatever signature a real client sent back from one reply, our own echo of that reply holds too.
#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_signatures_are_echoed_as_real_clients_do() {
    let signature =
        regex::Regex::new(r#""(?:signature|thoughtSignature|encrypted_content)":"([^"]{16,})""#).unwrap();
    let mut seen = 0;
    for pair in exchanges().windows(2) {
        let Ok(reply) = wire::decode_answer(&pair[0].request, &pair[0].response) else { continue };
        let (echo, next) = (format!("{:?}", reply.message.native), pair[1].sent.to_string());
        let received = String::from_utf8_lossy(&pair[0].response.body.bytes()).into_owned();
        for found in signature.captures_iter(&next).filter(|found| received.contains(&found[1])) {
            assert!(echo.contains(&found[1]), "{}", pair[0].name);
            seen += 1;
        }
    }
    assert!(seen > 0);
}
