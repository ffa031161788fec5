//! Stands between a program and its own stdio MCP server, as a client of the tool endpoint.
//!
//! It runs in a process of its own, which the program starts. A replay never starts the server.

#[cfg(unix)]
mod address_file;
mod harness;
mod server;
mod settings;

use std::io::Write;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinSet;

#[cfg(unix)]
pub use self::address_file::AddressFile;
pub use self::harness::Harness;
use self::server::Server;
use super::mcp::{Query, Verdict};
use crate::chat::Json;

const INVALID_REQUEST: i32 = -32600;
const NO_SUCH_METHOD: i32 = -32601;
const INTERNAL_ERROR: i32 = -32603;

pub struct McpPipe {
    harness: Harness,
    server: Server,
    name: String,
    /// What the client puts before a tool's name when it offers that tool to a model.
    prefix: String,
    code: String,
}

impl McpPipe {
    /// `argv` is not empty.
    pub fn new(
        harness: Harness,
        argv: Vec<String>,
        name: Option<String>,
        prefix: String,
        ignored_variables: &[String],
    ) -> Result<Self, String> {
        let (name, code) =
            (name.unwrap_or_else(|| server::name(&argv)), server::code(&argv, ignored_variables)?);
        Ok(Self { harness, server: Server::new(argv), name, prefix, code })
    }

    /// Answers the client until it closes this process's input.
    pub async fn serve(self) {
        let (pipe, mut calls) = (Arc::new(self), JoinSet::new());
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            match serde_json::from_slice::<Value>(&line) {
                Ok(message) if message["method"].is_string() && !message["id"].is_null() => {
                    calls.spawn(Arc::clone(&pipe).respond(message));
                }
                Ok(message @ Value::Object(_)) => pipe.server.tell(&message).await,
                _ if line.trim_ascii().is_empty() => {}
                // It may hold a tool call, so it is not passed on.
                _ => {
                    reply(&Value::Null, failure(INVALID_REQUEST, "evalharness takes one JSON object a line"))
                }
            }
            while calls.try_join_next().is_some() {}
        }
        calls.join_all().await;
        pipe.server.close().await;
    }

    async fn respond(self: Arc<Self>, request: Value) {
        let answer = match request["method"].as_str().unwrap_or_default() {
            "ping" => Ok(json!({"result": {}})),
            // It stays open for good, so there is no answer to record.
            "subscriptions/listen" => Ok(failure(NO_SUCH_METHOD, "evalharness carries no subscription")),
            "tools/call" => self.call_tool(&request).await,
            method => self.query(method, &request).await,
        };
        reply(&request["id"], answer.unwrap_or_else(|message| failure(INTERNAL_ERROR, &message)));
    }

    async fn query(&self, method: &str, request: &Value) -> Result<Value, String> {
        let mut params = request["params"].as_object().cloned().unwrap_or_default();
        params.retain(|name, _| !matches!(name.as_str(), "_meta" | "clientInfo"));
        let (server, code) = (self.name.clone(), self.code.clone());
        let mut query =
            Query { server, method: method.into(), params: Json::of(&params), code, answer: None };
        let answer = loop {
            match self.harness.post("/mcp", &query).await? {
                Verdict { answer: Some(answer) } => break answer.value(),
                Verdict { answer: None } => query.answer = Some(Json::of(&self.server.ask(request).await?)),
            }
        };
        if let Some(tools) = answer["result"]["tools"].as_array() {
            let names: Vec<_> = tools.iter().map(|tool| self.known_as(tool)).collect();
            self.harness.post::<Value>("/tools/wrapped", &json!({"names": names})).await?;
        }
        Ok(answer)
    }

    fn known_as(&self, tool: &Value) -> String {
        format!("{}{}", self.prefix, tool["name"].as_str().unwrap_or_default())
    }

    /// Goes by what was recorded even while recording, so that a replay takes the same path.
    async fn call_tool(&self, request: &Value) -> Result<Value, String> {
        let params = &request["params"];
        let arguments =
            Some(&params["arguments"]).filter(|given| !given.is_null()).cloned().unwrap_or(json!({}));
        let begin = json!({"name": self.known_as(params), "arguments": arguments, "code": self.code});
        let mut order: Value = self.harness.post("/tools/begin", &begin).await?;
        if order["action"] == "run" {
            let call = order["call"].take();
            order = to_recorded(self.server.ask(request).await?);
            order["call"] = call;
            self.harness.post::<Value>("/tools/end", &order).await?;
        }
        Ok(from_recorded(order))
    }
}

/// An answer that is only text is kept as that text, so that checks and reports read it as the model does.
fn to_recorded(mut answer: Value) -> Value {
    if let Some(result) = answer.get_mut("result").and_then(Value::as_object_mut) {
        result.entry("isError").or_insert(false.into());
        result.entry("resultType").or_insert("complete".into());
    }
    let result = &answer["result"];
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let texts: Vec<&str> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
    match texts[..] {
        _ if result["isError"] == true => json!({"error": texts.join("\n")}),
        [text] if answer == of_text(text, false) => json!({"result": text}),
        _ => json!({"result": answer}),
    }
}

fn from_recorded(mut order: Value) -> Value {
    if let Some(error) = order["error"].as_str() {
        return of_text(error, true);
    }
    match (order["text"].take(), order["result"].take()) {
        // A canned result. A client insists on the structured form if the tool declares one.
        (Value::String(text), result) => {
            let mut answer = of_text(&text, false);
            answer["result"]["structuredContent"] =
                if result.is_object() { result } else { json!({"result": result}) };
            answer
        }
        (_, Value::String(text)) => of_text(&text, false),
        (_, answer) => answer,
    }
}

/// Newer versions of the protocol require `resultType`, and older ones pass over it.
fn of_text(text: &str, is_error: bool) -> Value {
    let content = [json!({"type": "text", "text": text})];
    json!({"result": {"content": content, "isError": is_error, "resultType": "complete"}})
}

fn failure(code: i32, message: &str) -> Value {
    json!({"error": {"code": code, "message": message}})
}

fn reply(id: &Value, answer: Value) {
    let field = if answer["error"].is_null() { "result" } else { "error" };
    tell_client(&json!({"jsonrpc": "2.0", "id": id, field: answer[field]}));
}

/// A client that has gone closes this process's input too.
fn tell_client(message: &Value) {
    _ = std::io::stdout().lock().write_all(format!("{message}\n").as_bytes());
}
