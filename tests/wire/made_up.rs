//! Every body here is made up from the protocols' documentation.

use evalharness::chat::Protocol::{Anthropic, Gemini, OpenaiChat, OpenaiResponses};
use evalharness::chat::{Body, Failure, FailureKind, Message, Protocol, Reply, Response, Stop};
use evalharness::wire::{self, Dialog, Opening};
use serde_json::{Value, json};

fn decode(protocol: Protocol, status: u16, body: &str) -> Result<Reply, Failure> {
    wire::decode_response(protocol, &Response::new(status, "", Body::Text(body.into())))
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
        (OpenaiChat, 400, r#"{"error":{"code":"data_inspection_failed"}}"#, Filtered),
        (OpenaiChat, 400, r#"{"error":{"message":"Content Exists Risk"}}"#, Filtered),
        (OpenaiChat, 400, r#"{"error":{"message":"Unknown parameter: content_filter"}}"#, Rejected),
        (
            OpenaiChat,
            429,
            r#"{"error":{"code":"insufficient_quota","message":"error-code#token-limit"}}"#,
            RateLimit,
        ),
        (OpenaiChat, 429, r#"{"error":{"code":"insufficient_quota"}}"#, Quota),
        (OpenaiChat, 400, r#"{"type":"invalid_request_prompt_too_long"}"#, ContextOverflow),
        (OpenaiChat, 422, r#"{"error":"`inputs` tokens + `max_new_tokens` must be <= 9"}"#, ContextOverflow),
        (Anthropic, 200, r#"{"content":[],"stop_reason":"new"}"#, Malformed),
        (Anthropic, 200, r#"{"content":[],"stop_reason":"server_timeout"}"#, Incomplete),
        (Gemini, 200, r#"{"candidates":[{"finishReason":"OTHER"}]}"#, Malformed),
        (OpenaiResponses, 200, r#"{"output":[],"status":"new"}"#, Malformed),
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
        "usage": {"input_tokens": 5, "output_tokens": 1, "iterations": [{"type": "compaction", "input_tokens": 90}, {"type": "message", "input_tokens": 5}]},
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
    let mut dialog = Dialog::new(&crate::wire::model(OpenaiChat), &Opening::default());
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
        wire::with_model(&request, &crate::wire::model(Gemini)).head().path,
        "/v1beta/models/small:generateContent"
    );

    let moved =
        wire::moved(&wire::with_system(&request, "Be brief."), &crate::wire::model(Anthropic), &[]).request;
    let expected = json!({"model": "small", "max_tokens": 9, "system": "Be brief.", "messages": [
        {"role": "user", "content": [{"type": "text", "text": "hi"}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c00001000", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c00001000", "content": "ok"}]},
    ]});
    assert_eq!(serde_json::from_slice::<Value>(&moved.body()).unwrap(), expected);
}

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

#[test]
fn streamed_calls_that_share_an_index_stay_apart() {
    let (one, two) = (r#"{"q":1}"#, r#"{"q":2}"#);
    for (id, pieces, expected) in [
        ("", &[("a", one), ("a", two)][..], &[one, two][..]),
        ("same", &[("a", one), ("b", two)], &[one, two]),
        ("", &[("a", ""), ("", one), ("a", ""), ("", two)], &[one, two]),
        ("", &[("a", r#"{"q""#), ("a", ":1}"), ("a", "")], &[one]),
        ("same", &[("a", one), ("a", one)], &[one]),
    ] {
        let chunk = |(name, arguments): &(&str, &str)| {
            let call = json!({"index": 0, "id": id, "function": {"name": name, "arguments": arguments}});
            json!({"choices": [{"delta": {"tool_calls": [call]}}]})
        };
        let body = stream(&pieces.iter().map(chunk).collect::<Vec<_>>()) + "data: [DONE]\n\n";
        let reply = decode(OpenaiChat, 200, &body).unwrap();
        assert_eq!(reply.message.tool_calls().map(|call| &call.arguments).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn half_an_answer_before_an_error_is_no_answer() {
    let start = stream(&[json!({"choices": [{"delta": {"content": "Half"}}]})]);
    for error in [
        r#"data: {"choices":[{"delta":{},"error":{"message":"upstream died"}}]}"#,
        "event: error\ndata: {\"message\":\"upstream died\"}",
        "event: error\ndata: upstream died",
        r#"error: {"code":500,"message":"upstream died"}"#,
        r#"{"error":{"message":"upstream died"}}"#,
    ] {
        let failure = decode(OpenaiChat, 200, &format!("{start}{error}\n\ndata: [DONE]\n\n")).unwrap_err();
        assert_eq!(failure.message, "the reply holds an error: upstream died", "{error}");
        assert_eq!(failure.partial.unwrap().message.text(), "Half");
    }
    let whole = json!({"choices": [{"message": {"content": "Half"}, "error": {"code": 502}}]});
    assert_eq!(decode(OpenaiChat, 200, &whole.to_string()).unwrap_err().kind, FailureKind::Overloaded);
}

#[test]
fn a_reply_that_holds_nothing_is_an_answer_only_if_it_says_so() {
    use FailureKind::*;
    let chat = |reason: Value| json!({"choices": [{"message": {"content": ""}, "finish_reason": reason}]});
    let gemini = |reason: Value| json!({"candidates": [{"finishReason": reason}]});
    for (protocol, body, expected) in [
        (OpenaiChat, chat("stop".into()), Ok(Stop::Finished)),
        (OpenaiChat, chat(Value::Null), Err(Incomplete)),
        (OpenaiChat, chat("tool_calls".into()), Err(Incomplete)),
        (OpenaiChat, json!({"code": 401, "msg": "no such token"}), Err(Auth)),
        (OpenaiChat, json!({"base_resp": {"status_msg": "insufficient balance"}}), Err(Quota)),
        (Gemini, gemini(Value::Null), Err(Incomplete)),
        (Gemini, gemini("MALFORMED_FUNCTION_CALL".into()), Ok(Stop::CutOff)),
        (Anthropic, json!({"content": null, "stop_reason": "refusal"}), Ok(Stop::Refused)),
    ] {
        let decoded = decode(protocol, 200, &body.to_string());
        assert_eq!(decoded.map(|reply| reply.stop).map_err(|failure| failure.kind), expected, "{body}");
    }
}

#[test]
fn a_responses_stream_ends_as_its_last_event_is_named() {
    let ending = |last: &str| {
        let events = [json!({"type": "response.output_text.delta", "delta": "Half"}), json!({"type": last})];
        decode(OpenaiResponses, 200, &stream(&events)).map(|reply| reply.stop).map_err(|failure| failure.kind)
    };
    assert_eq!(ending("response.completed"), Ok(Stop::Finished));
    assert_eq!(ending("response.incomplete"), Ok(Stop::CutOff));
    assert_eq!(ending("response.failed"), Err(FailureKind::Incomplete));
}

#[test]
fn a_count_that_is_absent_is_unknown_and_output_includes_reasoning() {
    for (protocol, usage, expected) in [
        (OpenaiChat, json!({"prompt_tokens": 5, "completion_tokens": null}), None),
        (OpenaiChat, json!({"prompt_tokens": 5, "total_tokens": 5}), Some((5, 0))),
        (
            OpenaiChat,
            json!({"prompt_tokens": 5, "completion_tokens": 2, "reasoning_tokens": 50}),
            Some((5, 52)),
        ),
        (Anthropic, json!({"input_tokens": 5}), None),
    ] {
        let decoded = wire::decode_usage(protocol, &usage);
        assert_eq!(decoded.map(|usage| (usage.input, usage.output)), expected, "{usage}");
    }
    let gemini = json!({
        "candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 5},
    });
    assert_eq!(decode(Gemini, 200, &gemini.to_string()).unwrap().usage, None);
}

#[test]
fn zeros_late_in_a_stream_erase_no_count() {
    let chat = [
        json!({
            "choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 5},
        }),
        json!({"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 0}}),
    ];
    let anthropic = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 90}}}),
        json!({"type": "content_block_start", "content_block": {"type": "text", "text": "Hi"}}),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 5},
        }),
    ];
    for (protocol, events) in [(OpenaiChat, &chat[..]), (Anthropic, &anthropic)] {
        let reply = decode(protocol, 200, &stream(events)).unwrap();
        let usage = reply.usage.unwrap();
        assert_eq!((reply.message.text().as_str(), usage.input, usage.output), ("Hi", 100, 5));
    }
}
