//! A provider's own tools, however a framework logs them. All traffic is made up.

use serde_json::{Value, json};

use crate::import::instrumentors::{chat, question, span, with};
use crate::support::Project;

const CHECKS: &str = "
expect:
  - calls: { exactly: [web_search, code_interpreter, refund] }
  - { result_of: refund, equals: ok }
  - equals: Dry.
";

#[test]
fn each_source_gives_the_calls_that_recorded_traffic_does() {
    let id = |start: &str| format!("{start}_{}", "a1".repeat(24));
    let items = json!([
        { "type": "web_search_call", "id": "w", "action": { "type": "search", "query": "rain" } },
        { "type": "code_interpreter_call", "id": "c", "code": "1" },
        { "type": "mcp_call", "id": "m", "name": "refund", "arguments": "{}", "output": "ok" },
    ]);
    let text = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Dry." }] });
    let output = [items.as_array().unwrap().clone(), vec![text]].concat();
    let body = json!({ "object": "response", "status": "completed", "output": output }).to_string();
    let sent = json!({ "model": "gpt-4o", "input": "Rain?" }).to_string();
    let cassette = json!({ "interactions": [{
        "request": { "method": "POST", "uri": "https://api.openai.com/v1/responses", "body": sent },
        "response": { "status": 200, "body": body },
    }] });
    let one_span = |reply: Value, more| {
        span("a", "", (0, 900), with(chat(&[question()], &[reply], Some((40, 7))), more))
    };
    let listed = ["web_search_call", "code_interpreter_call", "refund"]
        .map(|name| json!({ "id": name, "function": { "name": name } }));
    let renamed = json!({ "role": "assistant", "content": "Dry.", "tool_calls": listed });
    let server = json!({ "action": "call_tool", "tool_name": "refund", "tool_args": {} });
    let marked = json!({ "role": "assistant", "parts": [
        { "type": "tool_call", "id": "w", "name": "web_search", "builtin": true },
        { "type": "tool_call", "id": id("ci"), "name": "code_execution" },
        { "type": "tool_call", "id": "m", "name": "mcp_server:shop", "arguments": server, "builtin": true },
        { "type": "tool_call_response", "id": "m", "result": "ok", "builtin": true },
        { "type": "text", "content": "Dry." },
    ] });
    let of_langchain =
        json!({ "type": "ai", "content": "Dry.", "additional_kwargs": { "tool_outputs": items } });
    for source in [
        cassette,
        one_span(renamed, json!({ "output.value": body })),
        one_span(marked, json!({})),
        json!({ "messages": [question(), of_langchain] }),
    ] {
        let project = Project::new();
        project.write("input", source.to_string()).run("import input").exits(0);
        project.write("checks.yaml", CHECKS).run("score checks.yaml").exits(0);
    }
}

#[test]
fn a_search_is_known_by_its_name_its_id_or_its_citations() {
    for fields in [
        json!({ "tool_calls": [{ "id": "w", "function": { "name": "web_search_call" } }] }),
        json!({ "tool_calls": [{ "id": "srvtoolu_1", "name": "web_search", "args": {} }] }),
        json!({ "annotations": [{ "type": "url_citation" }] }),
    ] {
        let reply = with(json!({ "role": "assistant", "content": "Dry." }), fields);
        let project = Project::new();
        project.write("input", json!([question(), reply]).to_string()).run("import input").exits(0);
        let checks = "expect: [{ calls: { exactly: [web_search] } }, { equals: Dry. }]";
        project.write("checks.yaml", checks).run("score checks.yaml").exits(0);
    }
}
