//! Every body here is made up from the protocols' documentation.

use evalharness::chat::Protocol::{Anthropic, Gemini, OpenaiChat, OpenaiResponses};
use evalharness::chat::{Body, Failure, FailureKind, Message, Protocol, Reply, Response, Stop};
use evalharness::wire::{self, Dialog, Opening};
use serde_json::{Value, json};

fn decode(protocol: Protocol, status: u16, body: &str) -> Result<Reply, Failure> {
    wire::decode_response(
        protocol,
        &Response { status, content_type: String::new(), body: Body::Text(body.into()) },
    )
}

#[test]
fn errors_fall_into_classes() {
    use FailureKind::*;
    for (protocol, status, body, kind) in [
        (Anthropic, 529, r#"{"error":{"type":"overloaded_error"}}"#, Overloaded),
        (Anthropic, 400, r#"{"error":{"message":"Your credit balance is too low"}}"#, Quota),
        (Anthropic, 400, r#"{"error":{"message":"prompt is too long: 9 > 8"}}"#, ContextOverflow),
        (Anthropic, 200, r#"data: {"type":"error","error":{"type":"overloaded_error"}}"#, Overloaded),
        (Gemini, 429, r#"{"error":{"message":"Check your quota and billing"}}"#, RateLimit),
        (Gemini, 429, r#"{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}"#, Quota),
        (Gemini, 400, r#"[{"error":{"message":"API key not valid"}}]"#, Auth),
        (Gemini, 200, r#"data: {"error":{"code":503}}"#, Overloaded),
        (OpenaiChat, 200, r#"{"error":{"code":429,"message":"busy"}}"#, RateLimit),
        (OpenaiChat, 403, r#"{"error":{"message":"Input was flagged"}}"#, Rejected),
        (OpenaiChat, 200, r#"{"choices":[{"message":{},"finish_reason":"error"}]}"#, Incomplete),
        (OpenaiChat, 200, "data: {oops\n\ndata: [DONE]\n\n", Malformed),
        (
            OpenaiResponses,
            200,
            r#"data: {"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}"#,
            ContextOverflow,
        ),
    ] {
        assert_eq!(decode(protocol, status, body).unwrap_err().kind, kind, "{body}");
    }
}

#[test]
fn a_paused_turn_keeps_unknown_blocks_and_counts_compaction() {
    let body = json!({
        "content": [{"type": "novel", "x": 1}],
        "stop_reason": "pause_turn",
        "usage": {"input_tokens": 5, "iterations": [{"type": "compaction", "input_tokens": 90}, {"type": "message", "input_tokens": 5}]},
    });
    let reply = decode(Anthropic, 200, &body.to_string()).unwrap();
    assert_eq!((reply.stop, reply.usage.unwrap().input), (Stop::Paused, 95));
    assert_eq!(reply.message.native.unwrap().items[0].value()["content"], body["content"]);
}

#[test]
fn streamed_calls_without_ids_or_indexes_stay_apart_and_get_ids() {
    let chunk =
        |name| json!({"choices": [{"delta": {"tool_calls": [{"id": "", "function": {"name": name}}]}}]});
    let reply =
        decode(OpenaiChat, 200, &format!("data: {}\n\ndata: {}\n\ndata: [DONE]", chunk("a"), chunk("b")))
            .unwrap();
    let mut dialog = Dialog::new(&crate::model(OpenaiChat), &Opening::default());
    dialog.push(&reply.message);
    dialog.push(&Message::results(reply.message.tool_calls().map(|call| call.result("ok", false))));
    let messages = wire::decode_request(dialog.request()).messages;
    assert_eq!(messages[0].tool_calls().map(|call| &call.id).collect::<Vec<_>>(), ["c00000000", "c00000001"]);
    assert_eq!(
        messages[1].tool_results().map(|result| &result.id).collect::<Vec<_>>(),
        ["c00000000", "c00000001"]
    );
}

#[test]
fn a_parsed_request_loses_its_credentials_and_can_be_rewritten() {
    let body = json!({"generationConfig": {"maxOutputTokens": 9}, "contents": [
        {"parts": [{"text": "hi"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "f"}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"result": "ok"}}}]},
    ]});
    let (path, headers) = ("/v1beta/models/old:generateContent?key=k", [("x-goog-api-key", "k")]);
    let request =
        wire::parse_request("vendor", OpenaiChat, "POST", path, headers, body.to_string().as_bytes());
    assert_eq!((request.model().name.as_str(), request.head().headers.len()), ("old", 0));
    assert_eq!(
        wire::with_model(&request, &crate::model(Gemini)).head().path,
        "/v1beta/models/small:generateContent"
    );

    let moved = wire::with_model(&wire::with_system(&request, "Be brief."), &crate::model(Anthropic));
    let expected = json!({"model": "small", "max_tokens": 9, "system": "Be brief.", "messages": [
        {"role": "user", "content": [{"type": "text", "text": "hi"}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c00001000", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c00001000", "content": "ok"}]},
    ]});
    assert_eq!(serde_json::from_slice::<Value>(&moved.body()).unwrap(), expected);
}
