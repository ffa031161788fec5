//! Real providers' traffic, recorded and replayed.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::proxy::program::{Proxied, send, shown};
use crate::support::{Answer, Project, Server};

fn conversations() -> Vec<PathBuf> {
    let root = Path::new(&std::env::var("EVALHARNESS_CORPUS").unwrap()).join("wire");
    let folders = root.read_dir().unwrap().filter_map(|entry| entry.unwrap().path().read_dir().ok());
    folders.flatten().map(|entry| entry.unwrap().path()).collect()
}

fn check(file: &Path) {
    let conversation: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let exchanges = conversation["exchanges"].as_array().unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let status = |exchange: &Value| exchange["response"]["status"].as_u64().unwrap() as u16;
    let mut script = exchanges.clone().into_iter();
    let model = Server::start(move |_| {
        let exchange = script.next().unwrap();
        let response = &exchange["response"];
        Answer::raw(status(&exchange), text(&response["body"]))
            .header("content-type", &text(&response["content_type"]))
    });
    let variable = match conversation["protocol"].as_str().unwrap() {
        "anthropic" => "ANTHROPIC_BASE_URL",
        "gemini" => "GOOGLE_GEMINI_BASE_URL",
        _ => "OPENAI_BASE_URL",
    };
    // A rate limit that the client got over is an attempt, which replay skips.
    let is_attempt = |at: usize| {
        status(&exchanges[at]) == 429
            && exchanges[at + 1..].iter().any(|later| later["request"] == exchanges[at]["request"])
    };
    let rounds: Vec<_> =
        (0..exchanges.len()).filter(|at| !is_attempt(*at)).map(|at| &exchanges[at]).collect();
    let project = Project::new();
    for (line, exchanges) in
        [("record", exchanges.iter().collect()), ("replay last --live-tools", rounds.clone())]
    {
        let program = Proxied::start(&project, line, &model.url(""), &[]);
        for exchange in exchanges {
            let (path, body) =
                (text(&exchange["request"]["path"]), format!("{:#}", exchange["request"]["body"]));
            // Some paths have a stand-in such as `<PROJECT>`, which no client sends unescaped.
            let path = path.replace('<', "%3C").replace('>', "%3E");
            let got = send(program.post(variable, &path).body(body.clone()));
            assert_eq!(
                (got.status, got.text),
                (status(exchange), text(&exchange["response"]["body"])),
                "{line}"
            );
            let seen: Vec<_> = model.take().into_iter().map(|seen| (seen.path, seen.text)).collect();
            assert_eq!(seen, Vec::from_iter((line == "record").then_some((path, body))));
        }
        program.exit(0).exits(0);
    }
    let trace = shown(&project, "last");
    assert_eq!(trace["totals"]["rounds"], rounds.len());
    for (round, exchange) in trace["rounds"].as_array().unwrap().iter().zip(rounds) {
        let expect = &exchange["expect"];
        assert_eq!(round["error"].is_string(), expect["error"] == true);
        let [text, said] = [&round["text"], &expect["text"]].map(|text| text.as_str().unwrap_or_default());
        // What is in a `<think>` block is reasoning, also when the reply ends inside it.
        match said.strip_prefix("<think>") {
            Some(rest) => assert_eq!(text.trim(), rest.split_once("</think>").unwrap_or_default().1.trim()),
            None => assert_eq!(text, said),
        }
        // The corpus lists the client's calls alone. Those that the provider ran come before them.
        let calls = round["tool_calls"].as_array().unwrap();
        let listed = expect["tool_calls"].as_array().map_or(0, Vec::len);
        let (providers, calls) = calls.split_at(calls.len().saturating_sub(listed));
        assert!(providers.iter().all(|call| call["origin"] != "observed"), "{providers:?}");
        let calls = calls.iter();
        let calls: Value =
            calls.map(|call| json!({ "name": call["name"], "arguments": call["arguments"] })).collect();
        assert!(calls == expect["tool_calls"] || expect["error"] == true, "{calls}");
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn every_corpus_conversation_passes_through_byte_for_byte_and_replays() {
    let files = conversations();
    assert!(!files.is_empty());
    let failed: Vec<_> =
        files.iter().filter(|file| std::panic::catch_unwind(|| check(file)).is_err()).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}
