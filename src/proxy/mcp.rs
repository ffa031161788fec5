//! Records what a program's own MCP server answers beside its tools: its greeting, lists and resources.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::Session;
use super::session::Mode;
use crate::chat::{
    Body, Exchange, Failure, FailureKind, Head, History, Json, Model, Protocol, Reply, Request, Response,
};
use crate::runtime::{Ask, Begun, Halt, Runtime};
use crate::trace::{ModelCall, Purpose, Step};

const SCHEME: &str = "mcp://";

/// A request of the program's to its server, as `evalharness mcp` passes it on.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Query {
    pub server: String,
    pub method: String,
    pub params: Json,
    /// Any text that changes when the server does.
    pub code: String,
    /// What the real server answered, if it has been asked.
    pub answer: Option<Json>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Verdict {
    /// `None` means that the real server is to be asked, and the query sent again with its answer.
    pub answer: Option<Json>,
}

/// The greetings and lists that a program has been given. A worker asks for them in its first trial alone.
#[derive(Default)]
pub(super) struct Introductions(Mutex<Vec<(Request, Json)>>);

impl Query {
    pub fn request(&self) -> Request {
        let head = Head {
            model: Model::new("mcp", &self.server, Protocol::default()),
            method: "MCP".into(),
            path: format!("{SCHEME}{}/{}", self.server, self.method),
            fields: vec![
                ("params".into(), self.params.clone()),
                ("server_code".into(), Json::of(&self.code)),
            ],
            ..Head::default()
        };
        Request::new(head, History::default())
    }
}

/// The request as it is matched for someone who is debugging, and is likely to have edited the server.
pub(super) fn without_code(request: &Request) -> Option<Request> {
    let mut head = request.head().path.starts_with(SCHEME).then(|| request.head().clone())?;
    head.fields.truncate(1);
    Some(Request::new(head, History::default()))
}

fn answered(request: &Request, answer: &Json) -> ModelCall {
    let response = Some(Response::new(200, "application/json", Body::Text(answer.to_string())));
    let unsent: Exchange = Failure::new(FailureKind::Halted, "").into();
    let exchange = Exchange { result: Ok(Reply::default()), response, latency_ms: Some(0), ..unsent };
    ModelCall::new(Purpose::Http, request.clone(), exchange)
}

impl Session {
    /// A run that may call a tool for real always asks the server, which must have been greeted by then.
    pub(super) fn answer_query(&self, query: &Query, request: &Request) -> Result<Option<Json>, Halt> {
        if query.answer.is_none() && self.runtime.is_live() {
            return Ok(None);
        }
        let edited = without_code(request).filter(|_| matches!(self.mode, Mode::Replay { .. }));
        let request = edited.as_ref().unwrap_or(request);
        let played = match (self.runtime.begin_model(Ask::new(Purpose::Http, request))?, &query.answer) {
            (Begun::Played(played), _) => played,
            (Begun::Live(lease), Some(answer)) => {
                let kept = self.runtime.finish_model(&lease, answered(request, answer));
                kept.map(drop).or_else(|halt| self.tolerate(halt))?;
                return Ok(Some(answer.clone()));
            }
            (Begun::Live(_), None) => return Ok(None),
        };
        let body = played.exchange.response.as_ref().map(|response| response.body.bytes());
        let text = String::from_utf8_lossy(body.as_deref().unwrap_or_default()).into_owned();
        let answer = self.runtime.with_masks(|masks| Json::parse(&masks.reveal(&text)));
        answer
            .map(Some)
            .map_err(|_| Halt::Error(format!("the recording of {} is no JSON", request.head().path)))
    }
}

impl Introductions {
    pub fn remember(&self, query: &Query, request: Request, answer: &Json) {
        let mut known = self.0.lock().expect("a list does not panic");
        let is_one =
            matches!(&*query.method, "initialize" | "server/discover") || query.method.ends_with("/list");
        if is_one && known.iter().all(|(other, _)| *other != request) {
            known.push((request, answer.clone()));
        }
    }

    /// Adds them to a new recording that lacks them, so that it replays as a worker's first trial too.
    pub fn add_to(&self, runtime: &Runtime) {
        let known = self.0.lock().expect("a list does not panic");
        for (request, answer) in known.iter().filter(|_| runtime.is_writing()) {
            let masked = runtime.with_masks(|masks| masks.request(request));
            let is_it = |step: &Step| step.model_call().is_some_and(|call| call.request == masked);
            if !runtime.with_steps(|steps| steps.iter().any(is_it)) {
                runtime.add(Step::Model(answered(request, answer).into()));
            }
        }
    }
}
