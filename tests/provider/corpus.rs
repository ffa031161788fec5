//! The built-in loop against a loopback server that plays real conversations.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Answer, Project, Server};

/// Tool calls in every exchange but the last, which answers.
fn is_tool_loop(exchanges: &[Value]) -> bool {
    let calls = |exchange: &Value| exchange["expect"]["tool_calls"].as_array().map_or(0, Vec::len);
    exchanges.iter().all(|exchange| exchange["expect"]["error"] == false)
        && exchanges.split_last().is_some_and(|(last, rest)| {
            calls(last) == 0 && !rest.is_empty() && rest.iter().all(|exchange| calls(exchange) > 0)
        })
}

fn record_and_replay(protocol: &str, exchanges: Vec<Value>) {
    let responses: Vec<Value> = exchanges.iter().map(|exchange| exchange["response"].clone()).collect();
    let stream = responses[0]["content_type"].as_str().unwrap().contains("event-stream");
    let mut responses = responses.into_iter();
    let server = Server::start(move |_| {
        let response = responses.next().unwrap();
        Answer::raw(200, response["body"].as_str().unwrap().to_owned())
            .header("content-type", response["content_type"].as_str().unwrap())
    });
    let calls = exchanges.iter().flat_map(|exchange| exchange["expect"]["tool_calls"].as_array().unwrap());
    let names: std::collections::BTreeSet<_> = calls.map(|call| call["name"].as_str().unwrap()).collect();
    let tools =
        names.iter().map(|name| json!({"name": name, "description": name, "responses": [{"result": "ok"}]}));
    let suite = json!({
        "providers": {"played": {"protocol": protocol, "base_url": server.url("")}},
        "model": "played/model",
        "agent": {"stream": stream},
        "tools": tools.collect::<Vec<_>>(),
        "cases": [{"name": "a", "input": "Go on.", "expect": [{"max_rounds": exchanges.len()}]}],
    });
    let project = Project::new();
    let recorded =
        project.write("suites/a.yaml", suite.to_string()).run("run --record --json").exits(0).json();
    drop(server);
    assert_eq!(project.run("run --json").exits(0).json()["results"], recorded["results"]);
    assert_eq!(recorded["results"][0]["trials"][0]["output"], exchanges.last().unwrap()["expect"]["text"]);
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_tool_loops_record_and_replay_in_every_protocol() {
    let wire = PathBuf::from(std::env::var_os("EVALHARNESS_CORPUS").unwrap()).join("wire");
    for protocol in ["gemini", "anthropic", "openai-responses", "openai-chat"] {
        let mut played = 0;
        for entry in wire.join(protocol).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let file: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            let exchanges = file["exchanges"].as_array().unwrap();
            if is_tool_loop(exchanges) {
                println!("{}", path.display());
                record_and_replay(protocol, exchanges.clone());
                played += 1;
            }
        }
        assert!(played >= 3, "{protocol}: {played}");
    }
}
