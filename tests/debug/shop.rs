//! The scripted agent that these tests share, and traces written by hand.
//!
//! In the case `move`, the model calls the canned tool `look`, then the URL tool `book`, then answers.
//! A careful system prompt makes it answer in place of booking. The case `greet` takes one round.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use evalharness::chat::{Message, Protocol, Reply};
use evalharness::trace::{Header, ModelCall, Outcome, Purpose, Source, Step, Trace};
use evalharness::{store, wire};
use serde_json::{Value, json};

use crate::support::{Answer, Project, Seen, Server};

pub const SUITE: &str = "suites/shop.yaml";

const REST: &str = "
params: { temperature: 0 }
agent:
  system: You run a parcel desk.
tools:
  - name: look
    description: Look up a parcel.
    parameters: { type: object, properties: { id: { type: string } } }
    responses: [{ result: 已发货 }]
  - name: book
    description: Book a courier.
    parameters: { type: object }
    url: $SERVER/book
cases:
  - { name: move, input: Move parcel A., expect: [{ contains: Done }] }
  - { name: greet, input: Hello, expect: [{ contains: Hi }] }
";

type Exception = Box<dyn FnMut(&Seen) -> Option<Answer> + Send>;

pub struct Shop {
    project: Project,
    pub server: Server,
    exception: Arc<Mutex<Exception>>,
}

impl Shop {
    pub fn new() -> Self {
        let exception = Arc::new(Mutex::<Exception>::new(Box::new(|_| None)));
        let shared = Arc::clone(&exception);
        let server = Server::start(move |seen| shared.lock().unwrap()(seen).unwrap_or_else(|| usual(seen)));
        let project = Project::new();
        project.write(SUITE, server.suite(REST)).write("careful.md", "Be careful.");
        Self { project, server, exception }
    }

    pub fn recorded() -> Self {
        let shop = Self::new();
        shop.record();
        shop
    }

    pub fn record(&self) {
        self.run("run suites/shop.yaml --record -j 1").never_says("error:");
        self.server.take();
    }

    /// From now on, `exception` may answer in place of the usual script.
    pub fn except(&self, exception: impl FnMut(&Seen) -> Option<Answer> + Send + 'static) {
        *self.exception.lock().unwrap() = Box::new(exception);
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).exits(0).json()
    }

    /// Adds a trace as the proxy would have left it.
    pub fn keep(&self, header: Header, rounds: Vec<ModelCall>) {
        let trace = trace(header, rounds);
        store::edit(&self.path("traces/local/traces.db"), |editor| editor.insert(&trace)).unwrap();
    }
}

impl Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn usual(seen: &Seen) -> Answer {
    match seen.round() {
        _ if seen.path == "/book" => Answer::raw(200, "booked"),
        _ if seen.input() == "Hello" => Answer::text("Hi."),
        1 => Answer::call("look", json!({ "id": "A" })),
        2 if seen.system().contains("careful") => Answer::text("It has left already."),
        2 => Answer::call("book", json!({ "id": "A" })),
        _ => Answer::text("Done."),
    }
}

pub fn trace(header: Header, rounds: Vec<ModelCall>) -> Trace {
    let steps = rounds.into_iter().map(|round| Step::Model(Arc::new(round))).collect();
    Trace { header, steps, outcome: Some(Outcome::default()) }
}

pub fn header(id: &str) -> Header {
    Header { id: id.into(), source: Source::Proxy, started_ms: Some(1_787_565_600_000), ..Header::default() }
}

/// A call to `provider` on `path`, with its reply.
pub fn round(provider: &str, path: &str, body: Value, reply: Message) -> ModelCall {
    let request =
        wire::parse_request(provider, Protocol::OpenaiChat, "POST", path, [], body.to_string().as_bytes());
    ModelCall::new(Purpose::Agent, request, Reply { message: reply, ..Reply::default() }.into())
}

/// A round in which the user and the model take turns to say `lines`. The last one is the reply.
pub fn chat(provider: &str, lines: &[&str]) -> ModelCall {
    let (reply, earlier) = lines.split_last().unwrap();
    let roles = ["user", "assistant"].into_iter().cycle();
    let messages: Value =
        roles.zip(earlier).map(|(role, text)| json!({ "role": role, "content": text })).collect();
    round(
        provider,
        "/v1/chat/completions",
        json!({ "model": "m", "messages": messages }),
        Message::assistant(*reply),
    )
}
