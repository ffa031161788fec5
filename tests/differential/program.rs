//! A scripted agent of several agents. This test binary runs as the program, and serves its model.
//!
//! Each user message lists what happens in its turn, so that any run of the agent does the same.

use std::env::var;
use std::sync::Mutex;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Answer, Seen};

/// What a turn may hold, beside the main agent's answer.
pub const EVENTS: &[&str] =
    &["guard", "tools", "delegate", "branches", "retry", "refuse", "title", "suggest"];

const MAIN: &str = "You help with parcels.";

/// Answers the agent. A refusal is in the words of the protocol, and an overload comes on a first try.
pub fn model(seen: &Seen) -> Answer {
    assert_eq!(seen.header("x-evalharness-agent"), None);
    let (input, last) = (seen.input(), seen.body["messages"].as_array().unwrap().last().unwrap());
    let happens = |event: &str| input.contains(event);
    let answer = match (seen.system(), last["role"] == "tool") {
        _ if seen.header("x-try") == Some("first") => Answer::error(503, "overloaded"),
        (MAIN, false) if happens("tools") || happens("delegate") || happens("branches") => {
            let tracks = ["上海", "Oslo"].map(|city| ("track", json!({ "city": city, "for": input })));
            let tracks = tracks.into_iter().filter(|_| happens("tools"));
            let others = ["delegate", "branches"].into_iter().filter(|name| happens(name));
            Answer::calls(tracks.chain(others.map(|name| (name, json!({})))))
        }
        (MAIN, _) if happens("refuse") => {
            let message =
                json!({ "role": "assistant", "content": null, "refusal": format!("不行: {input}") });
            let choices = json!([{ "index": 0, "message": message, "finish_reason": "stop" }]);
            let usage = json!({ "prompt_tokens": 90, "completion_tokens": 3 });
            Answer::json(200, json!({ "model": "scripted-1", "choices": choices, "usage": usage }))
        }
        // Both branches get the same call id.
        ("You search.", false) => Answer::call("search", json!({ "for": input })),
        (MAIN, _) => Answer::text(format!("re {input}")),
        (system, _) => Answer::text(format!("{system} Done with {input}")),
    };
    answer.usage(seen.text.len() as u64, 7)
}

#[derive(Default)]
struct Agent {
    client: reqwest::Client,
    /// Its own account of its traffic, as the entries of a HAR file.
    entries: Mutex<Vec<Value>>,
}

fn said(role: &str, text: &str) -> Value {
    json!({ "role": role, "content": text })
}

fn result(call: &Value, text: &str) -> Value {
    json!({ "role": "tool", "tool_call_id": call["id"], "content": text })
}

impl Agent {
    async fn post(&self, headers: &[(&str, &str)], body: &Value) -> Value {
        let url = format!("{}/chat/completions", var("OPENAI_BASE_URL").unwrap());
        let request = self.client.post(url).json(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let started = jiff::Timestamp::now();
        let response = request.send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        let headers: Value =
            headers.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
        // The file is only read, so it can name the vendor whose prices apply.
        let url = "https://api.openai.com/v1/chat/completions";
        self.entries.lock().unwrap().push(json!({
            "startedDateTime": started, "time": 1,
            "request": { "method": "POST", "url": url, "headers": headers, "postData": { "text": body.to_string() } },
            "response": { "status": status, "content": { "mimeType": "application/json", "text": text } },
        }));
        serde_json::from_str::<Value>(&text).unwrap()["choices"][0]["message"].clone()
    }

    async fn ask(&self, name: &str, system: &str, messages: &[Value], fails_first: bool) -> Value {
        let messages = [&[said("system", system)], messages].concat();
        let mut body = json!({ "model": "gpt-4o-mini", "messages": messages });
        if system == MAIN {
            let tool = |name| json!({ "type": "function", "function": { "name": name } });
            body["tools"] = ["track", "delegate", "branches"].map(tool).into();
        }
        let agent = ("x-evalharness-agent", name);
        if fails_first && let reply @ Value::Object(_) = self.post(&[agent, ("x-try", "first")], &body).await
        {
            return reply;
        }
        self.post(&[agent], &body).await
    }

    async fn run_tool(&self, call: &Value, input: &str) -> String {
        match call["function"]["name"].as_str().unwrap() {
            // A sub-agent that holds a conversation of its own.
            "delegate" => {
                let mut messages = vec![said("user", &format!("Look into {input}"))];
                messages.push(self.ask("researcher", "You research.", &messages, false).await);
                messages.push(said("user", "Go deeper."));
                self.ask("researcher", "You research.", &messages, false).await["content"].to_string()
            }
            "branches" => {
                let branch = async |side: &str| {
                    let mut messages = vec![said("user", &format!("{side} of {input}"))];
                    let asked = self.ask(side, "You search.", &messages, false).await;
                    let found = result(&asked["tool_calls"][0], &format!("found {side}"));
                    messages.extend([asked, found]);
                    self.ask(side, "You search.", &messages, side == "west").await["content"].to_string()
                };
                join_all(["east", "west"].map(branch)).await.concat()
            }
            _ => format!("at {}", call["function"]["arguments"]),
        }
    }

    async fn turn(&self, messages: &mut Vec<Value>, input: &str) -> Value {
        let happens = |event: &str| input.contains(event);
        if happens("guard") {
            self.ask("", "You guard.", &[said("user", &format!("Is this safe? {input}"))], false).await;
        }
        messages.push(said("user", input));
        let reply = loop {
            let reply = self.ask("", MAIN, messages, happens("retry")).await;
            messages.push(reply.clone());
            let Some(calls) = reply["tool_calls"].as_array() else { break reply };
            for call in calls.iter().rev() {
                messages.push(result(call, &self.run_tool(call, input).await));
            }
        };
        if happens("title") {
            self.ask("", "You write titles.", &[said("user", "A title, please.")], false).await;
        }
        if happens("suggest") {
            let shown = [messages.as_slice(), &[said("user", "What might they ask next?")]].concat();
            self.ask("", "You suggest questions.", &shown, false).await;
        }
        if reply["refusal"].is_string() { reply["refusal"].clone() } else { reply["content"].clone() }
    }
}

/// A worker: a question a line, and then its HAR file.
#[tokio::test]
#[ignore = "no test: the scripted agent"]
async fn agent() {
    let Ok(har) = var("HAR_FILE") else { return };
    let (agent, mut messages) = (Agent::default(), Vec::new());
    for line in std::io::stdin().lines() {
        let question: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if question["turn"] == 1 {
            messages.clear();
        }
        let output = agent.turn(&mut messages, question["input"].as_str().unwrap()).await;
        println!("\n{}", json!({ "trial": question["trial"], "output": output }));
    }
    let entries = agent.entries.into_inner().unwrap();
    std::fs::write(har, json!({ "log": { "entries": entries } }).to_string()).unwrap();
}
