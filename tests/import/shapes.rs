//! The same calls in the other shapes that logs, exporters and recorders give them. All are made up.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::import::{imported, lines};
use crate::support::Project;

const CHAT: &str = "https://api.openai.com/v1/chat/completions";

fn question() -> Value {
    json!({ "role": "user", "content": "Where is A1?" })
}

fn request() -> Value {
    json!({ "model": "gpt-4o", "messages": [question()] })
}

fn reply() -> Value {
    json!({
        "choices": [{ "message": { "role": "assistant", "content": "Here." }, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": 30, "completion_tokens": 4 },
    })
}

fn entry(url: &str, request: &Value) -> Value {
    json!({
        "request": { "method": "POST", "url": url, "postData": { "text": request.to_string() } },
        "response": { "status": 200, "content": { "text": reply().to_string() } },
    })
}

fn har(entries: &[Value]) -> String {
    json!({ "log": { "entries": entries } }).to_string()
}

#[track_caller]
fn assert_one_counted_round(file: &str) {
    let trace = imported(file);
    let [round] = trace["rounds"].as_array().unwrap().as_slice() else { panic!("{file}\n{trace}") };
    let figures = json!([round["text"], round["usage"]["input"], round["usage"]["output"]]);
    assert_eq!(figures, json!(["Here.", 30, 4]), "{file}");
    assert!(!trace["gaps"].to_string().contains("content"), "{file}");
}

#[test]
fn a_logged_call_is_found_however_its_row_packs_it() {
    let observed = |name: &str, usage: Value| {
        let output = &reply()["choices"][0]["message"];
        let call =
            json!({ "id": "g", "type": "GENERATION", "input": [question()], "output": output, name: usage });
        json!({ "id": "t", "observations": [call] })
    };
    for row in [
        json!({ "request": request(), "response": reply() }),
        json!({ "request": { "body": request().to_string() }, "response": { "body": reply().to_string() } }),
        json!({ "messages": json!([question()]).to_string(), "response": reply() }),
        observed("usageDetails", reply()["usage"].take()),
        observed("usage", json!({ "promptTokens": 30, "completionTokens": 4 })),
    ] {
        assert_one_counted_round(&row.to_string());
    }
}

#[test]
fn a_span_is_found_in_zipkin_a_data_frame_and_jaegers_newer_api() {
    let tags = json!({
        "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": "30", "gen_ai.usage.output_tokens": "4",
        "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Where is A1?",
        "gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "Here.",
    });
    let span = json!({ "traceId": "a1", "spanId": "b1", "name": "chat", "attributes": tags });
    for file in [
        json!([{ "traceId": "a1", "id": "b1", "name": "chat", "timestamp": 1_780_000_000_000_000_u64, "tags": tags }]),
        json!({ "result": { "resourceSpans": [{ "scopeSpans": [{ "spans": [span] }] }] } }),
        json!([{
            "name": "chat", "span_kind": "LLM", "context.trace_id": "a1", "context.span_id": "b1",
            "attributes.llm.input_messages": [{ "message.role": "user", "message.content": "Where is A1?" }],
            "attributes.llm.output_messages": [{ "message.role": "assistant", "message.content": "Here." }],
            "attributes.llm.token_count.prompt": 30.0, "attributes.llm.token_count.completion": 4.0,
            "attributes.tool.name": null,
        }]),
    ] {
        assert_one_counted_round(&file.to_string());
    }
}

#[test]
fn a_bare_list_keeps_every_kind_of_element() {
    let answer = json!({ "role": "assistant", "content": "Here." });
    let lists = [
        json!([question(), { "type": "reasoning", "summary": [] },
            { "type": "function_call", "call_id": "1", "name": "track", "arguments": "{}" },
            { "type": "function_call_output", "call_id": "1", "output": "" }, answer]),
        json!([question(), { "role": "assistant", "tool_calls": [{ "id": "1", "function": { "name": "track" } }] },
            { "role": "tool", "tool_call_id": "1", "content": null }, answer]),
        json!([{ "type": "human", "data": { "content": "Where is A1?" } },
            { "type": "ai", "data": { "content": "", "tool_calls": [{ "id": "1", "name": "track", "args": {} }] } },
            { "type": "tool", "content": "", "tool_call_id": "1" }, { "type": "ai", "content": "Here." }]),
    ];
    for list in lists {
        let rounds = imported(list.to_string())["rounds"].take();
        let call = &rounds[0]["tool_calls"][0];
        assert_eq!(json!([call["name"], call["result"], rounds[1]["text"]]), json!(["track", "", "Here."]));
    }
}

#[test]
fn a_result_logged_under_another_id_still_answers_its_call() {
    let asked =
        json!({ "role": "assistant", "parts": [{ "type": "tool_call", "id": "fc_1", "name": "track" }] });
    let result = json!({ "role": "tool", "parts": [{ "type": "tool_call_response", "id": "call_1", "response": "held" }] });
    let span = |id: u8, input: Value, output: &Value| {
        let attributes = json!({ "gen_ai.operation.name": "chat", "gen_ai.input.messages": input, "gen_ai.output.messages": [output] });
        json!({ "trace_id": "a1", "span_id": format!("b{id}"), "name": "chat", "start_time": id, "attributes": attributes })
    };
    let answer = json!({ "role": "assistant", "content": "Held." });
    let spans = [span(1, json!([question()]), &asked), span(2, json!([question(), asked, result]), &answer)];
    let project = Project::new();
    project.write("input", lines(&spans)).run("import input").exits(0);
    assert_eq!(project.run("show last --json").json()["rounds"][0]["tool_calls"][0]["result"], "held");
    let sent = project.run("show last --round 2 --raw").exits(0).json()["messages"].take();
    assert_eq!(sent[1]["tool_calls"][0]["id"], sent[2]["tool_call_id"]);
}

#[test]
fn a_recorded_call_needs_neither_a_host_nor_a_model() {
    for url in ["<BASE_URL>/chat/completions", "https://<HOST>/v1/chat/completions", "/v1/chat/completions"] {
        assert_one_counted_round(&har(&[entry(url, &request())]));
    }
    let unnamed = json!({ "messages": [question()] });
    assert_one_counted_round(&har(&[entry("http://localhost:8080/v1/chat/completions", &unnamed)]));
}

#[test]
fn a_call_to_an_api_with_no_codec_is_reported() {
    for (url, api) in [
        ("https://bedrock-runtime.us-east-1.amazonaws.com/model/large/converse", "Bedrock"),
        ("http://localhost:11434/api/chat", "Ollama"),
        ("https://api.openai.com/v1/completions", "legacy Completions"),
    ] {
        let project = Project::new();
        project.write("input", har(&[entry(CHAT, &request()), entry(url, &request())]));
        project.run("import input").exits(2).says("entry 2").says(api).says("Added 1 trace");
    }
}

#[test]
fn an_overload_is_an_attempt_and_a_rejection_is_a_round() {
    for (status, rounds) in [(503, 1), (429, 1), (404, 2), (400, 2)] {
        let mut failed = entry(CHAT, &request());
        failed["response"] =
            json!({ "status": status, "content": { "text": r#"{"error":{"message":"no"}}"# } });
        let trace = imported(har(&[failed, entry(CHAT, &request())]));
        assert_eq!(trace["rounds"].as_array().unwrap().len(), rounds, "{status}");
    }
}

#[test]
fn a_body_is_read_in_each_content_encoding() {
    let plain = reply().to_string().into_bytes();
    let mut deflate = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    deflate.write_all(&plain).unwrap();
    // One uncompressed Brotli block, which starts with its length, and then the empty last one.
    let start = (1 << 20 | (plain.len() - 1) << 4).to_le_bytes();
    let brotli = [&start[..3], &plain, &[3]].concat();
    let zstd = zstd::encode_all(plain.as_slice(), 0).unwrap();
    for (encoding, body) in [("deflate", deflate.finish().unwrap()), ("br", brotli), ("zstd", zstd)] {
        let mut call = entry(CHAT, &request());
        call["response"]["headers"] = json!([{ "name": "Content-Encoding", "value": encoding }]);
        call["response"]["content"] = json!({ "encoding": "base64", "text": BASE64_STANDARD.encode(body) });
        assert_one_counted_round(&har(&[call]));
    }
}
