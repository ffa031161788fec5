//! What the scripted server sends. It is written by hand, apart from the codecs under test.

use axum::body::Body;
use axum::response::Response;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Seen;

pub struct Answer {
    content: Content,
    /// Input and output tokens.
    usage: Option<(u64, u64)>,
    finish_reason: &'static str,
    headers: Vec<(&'static str, String)>,
    latch: Option<Latch>,
}

enum Content {
    Text(String),
    Calls(Vec<(String, String)>),
    Raw(u16, Body),
}

/// Holds answers back until it is released.
#[derive(Clone, Default)]
pub struct Latch(CancellationToken);

impl Latch {
    pub fn release(&self) {
        self.0.cancel();
    }
}

impl Answer {
    fn new(content: Content, finish_reason: &'static str) -> Self {
        Self { content, usage: Some((100, 10)), finish_reason, headers: Vec::new(), latch: None }
    }

    /// An `openai-chat` reply of 100 input and 10 output tokens, streamed if the request asks for that.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()), "stop")
    }

    /// `arguments` is a JSON value, or text that need not be valid.
    pub fn call(name: &str, arguments: impl ToString) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, impl ToString)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.to_owned(), arguments.to_string()));
        Self::new(Content::Calls(calls.collect()), "tool_calls")
    }

    /// Exactly this body, which may be a stream.
    pub fn raw(status: u16, body: impl Into<Body>) -> Self {
        Self::new(Content::Raw(status, body.into()), "")
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::raw(status, body.to_string()).header("content-type", "application/json")
    }

    /// A provider's error.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({ "error": { "message": message } }))
    }

    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    pub fn without_usage(self) -> Self {
        Self { usage: None, ..self }
    }

    pub fn finish_reason(self, finish_reason: &'static str) -> Self {
        Self { finish_reason, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn held(self, latch: &Latch) -> Self {
        Self { latch: Some(latch.clone()), ..self }
    }

    pub(super) async fn respond(self, request: &Seen) -> Response {
        if let Some(Latch(released)) = &self.latch {
            released.cancelled().await;
        }
        let response = self
            .headers
            .into_iter()
            .fold(Response::builder(), |response, (name, value)| response.header(name, value));
        let streamed = request.body["stream"] == true;
        let message = match self.content {
            Content::Raw(status, body) => return response.status(status).body(body).unwrap(),
            Content::Text(text) => json!({ "role": "assistant", "content": text }),
            Content::Calls(calls) => {
                let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
                    let id = format!("call_{}_{index}", request.round());
                    let mut call = json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
                    if streamed {
                        call["index"] = index.into();
                    }
                    call
                });
                json!({ "role": "assistant", "content": null, "tool_calls": calls.collect::<Value>() })
            }
        };
        let (object, key) =
            if streamed { ("chat.completion.chunk", "delta") } else { ("chat.completion", "message") };
        let mut reply = json!({
            "id": "scripted", "object": object, "created": 0, "model": "scripted-1",
            "choices": [{ "index": 0, key: message, "finish_reason": self.finish_reason }],
        });
        if let Some((input, output)) = self.usage {
            reply["usage"] = json!({ "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output });
        }
        let (content_type, body) = match streamed {
            true => ("text/event-stream", format!("data: {reply}\n\ndata: [DONE]\n\n")),
            false => ("application/json", reply.to_string()),
        };
        response.header("content-type", content_type).body(body.into()).unwrap()
    }
}
