//! Your own agent loop in Rust, recorded once and then replayed.
//!
//!     cargo run --example own_loop                                   # replay: no key, no network
//!     cargo run --example own_loop -- --record llamacpp/smollm3-3b   # buy what the recording lacks

use evalharness::chat::{Failure, Json, Message, Model, ToolCall, ToolResult, ToolSchema};
use evalharness::provider::{
    Endpoints, Environment, HttpProvider, Provider, RecordingProvider, ReplayProvider,
};
use evalharness::wire::{Dialog, Opening};
use serde_json::json;

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/own_loop.db");
const RECORDED_MODEL: &str = "llamacpp/smollm3-3b";
const QUESTION: &str = "How many of item A-17 are in stock?";

/// The loop knows nothing of recording: it has a provider and a way to run tools.
async fn agent(
    provider: &impl Provider,
    run_tool: impl AsyncFn(&ToolCall) -> Result<ToolResult, Failure>,
    model: &Model,
    question: &str,
) -> Result<String, Failure> {
    let parameters =
        json!({"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]});
    let tools = [ToolSchema {
        name: "stock".into(),
        description: "Count the stock of an item.".into(),
        parameters: Json::of(&parameters),
    }];
    let opening = Opening {
        system: Some("Use the tool, then answer in one sentence."),
        tools: &tools,
        ..Opening::default()
    };
    let mut dialog = Dialog::new(model, &opening);
    dialog.push(&Message::user(question));
    for _ in 0..8 {
        let message = provider.complete(dialog.request()).await?.message;
        let mut results = Vec::new();
        for call in message.tool_calls() {
            results.push(run_tool(call).await?);
        }
        if results.is_empty() {
            return Ok(message.text());
        }
        dialog.push(&message);
        dialog.push(&Message::results(results));
    }
    Ok("I could not find out.".into())
}

async fn stock(call: &ToolCall) -> Result<String, String> {
    match call.arguments_value()["item"].as_str() {
        Some("A-17") => Ok(json!({"in_stock": 42}).to_string()),
        _ => Err("no such item".into()),
    }
}

async fn record(
    path: &str,
    provider: impl Provider,
    model: &Model,
    question: &str,
) -> Result<String, Failure> {
    let recording = RecordingProvider::open(path, "stock", provider)?;
    let run_tool = async |call: &ToolCall| recording.tool(call, async || stock(call).await).await;
    let answer = agent(&recording, run_tool, model, question).await?;
    recording.finish(&answer)?;
    Ok(answer)
}

async fn replay(path: &str, model: &Model, question: &str) -> Result<String, Failure> {
    let replay = ReplayProvider::open(path, "stock")?;
    let answer = agent(&replay, async |call: &ToolCall| replay.tool(call), model, question).await?;
    replay.finish(&answer)?;
    Ok(answer)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let endpoints = Endpoints::default();
    let model = endpoints.model(arguments.get(1).map_or(RECORDED_MODEL, String::as_str))?;
    let answer = match arguments.first().map(String::as_str) {
        Some("--record") => {
            record(RECORDING, HttpProvider::new(endpoints, Environment::of_process()), &model, QUESTION)
                .await?
        }
        _ => replay(RECORDING, &model, QUESTION).await?,
    };
    println!("{answer}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use evalharness::chat::{Exchange, FailureKind, Part, Reply, Request, Role};

    use super::*;

    /// Scripted: it calls the tool, then repeats the result.
    struct Scripted<'a>(&'a AtomicUsize);

    #[async_trait::async_trait]
    impl Provider for Scripted<'_> {
        async fn send(&self, request: &Request) -> Exchange {
            self.0.fetch_add(1, Ordering::Relaxed);
            let messages = evalharness::wire::decode_request(request).messages;
            let call =
                ToolCall { id: "1".into(), name: "stock".into(), arguments: r#"{"item":"A-17"}"#.into() };
            let part = match messages.iter().flat_map(Message::tool_results).next() {
                Some(result) => Part::Text(result.content.clone()),
                None => Part::ToolCall(call),
            };
            Reply { message: Message::new(Role::Assistant, vec![part]), ..Reply::default() }.into()
        }
    }

    fn model() -> Model {
        Endpoints::default().model(RECORDED_MODEL).unwrap()
    }

    #[tokio::test]
    async fn the_shipped_recording_replays() {
        assert!(replay(RECORDING, &model(), QUESTION).await.unwrap().contains("42"));
    }

    #[tokio::test]
    async fn a_loop_is_bought_once_and_a_new_question_is_never_given_the_old_answer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("agent.db");
        let (path, calls) = (path.to_str().unwrap(), AtomicUsize::new(0));
        for _ in 0..2 {
            assert_eq!(
                record(path, Scripted(&calls), &model(), QUESTION).await.unwrap(),
                r#"{"in_stock":42}"#
            );
            assert_eq!(calls.load(Ordering::Relaxed), 2);
        }
        assert_eq!(replay(path, &model(), QUESTION).await.unwrap(), r#"{"in_stock":42}"#);

        let miss = replay(path, &model(), "How many of item B-2 are in stock?").await.unwrap_err();
        assert_eq!(miss.kind, FailureKind::NotRecorded);
        assert!(
            miss.message.contains("the user's message changed") && miss.message.contains("B-2"),
            "{miss}"
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
