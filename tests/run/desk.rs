//! The scripted agent that these tests share. Each case takes three rounds: the model calls the
//! canned tool `look`, then the URL tool `book`, then answers.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Answer, Project, Ran, Seen, Server};

pub const SUITE: &str = "suites/desk.yaml";
pub const PROMPT: &str = "suites/prompt.md";
pub const TRACES: &str = "traces/desk.db";
pub const BASELINE: &str = "suites/desk.snap";

pub const CASE_A: &str = "  - { name: first, input: A }\n";
pub const CASE_B: &str = "  - { name: second, input: B }\n";

/// What recording the suite from nothing asks for.
pub const EVERYTHING: &str = "A1 A2 A-book A3 B1 B2 B-book B3";

const REST: &str = "
params: { temperature: 0 }
agent:
  system: { file: prompt.md }
tools:
  - name: look
    description: Look up a parcel.
    parameters: { type: object, properties: { id: { type: string } }, required: [id] }
    responses:
      - { when: { id: A }, result: in transit }
      - result: waiting
  - name: book
    description: Book a courier.
    parameters: { type: object }
    url: $SERVER/book
expect:
  - contains: Done
cases:
";

type Exception = Box<dyn FnMut(&Seen) -> Option<Answer> + Send>;

pub struct Desk {
    project: Project,
    pub server: Server,
    exception: Arc<Mutex<Exception>>,
}

impl Desk {
    pub fn new() -> Self {
        let exception = Arc::new(Mutex::<Exception>::new(Box::new(|_| None)));
        let shared = Arc::clone(&exception);
        let server = Server::start(move |seen| shared.lock().unwrap()(seen).unwrap_or_else(|| usual(seen)));
        let project = Project::new();
        project.write(SUITE, server.suite(&format!("{REST}{CASE_A}{CASE_B}")));
        project.write(PROMPT, "You run a parcel desk.\nBe polite to the customer.\n");
        Self { project, server, exception }
    }

    /// With its recordings and baseline.
    pub fn recorded() -> Self {
        let desk = Self::new();
        desk.record(EVERYTHING);
        desk.run("accept").exits(0);
        desk
    }

    /// From now on, `exception` may answer in place of the usual script.
    pub fn except(&self, exception: impl FnMut(&Seen) -> Option<Answer> + Send + 'static) {
        *self.exception.lock().unwrap() = Box::new(exception);
    }

    /// From now on, the request with this [`label`] gets another answer.
    pub fn answer(&self, wanted: &'static str, answer: impl Fn() -> Answer + Send + 'static) {
        self.except(move |seen| (label(seen) == wanted).then(&answer));
    }

    pub fn as_usual(&self) {
        self.except(|_| None);
    }

    /// Adds a top-level line to the suite.
    pub fn set(&self, line: &str) {
        self.edit(SUITE, "\ncases:", &format!("\n{line}\ncases:"));
    }

    /// Makes `book` a command.
    pub fn book_with(&self, command: &str) {
        self.edit(SUITE, &format!("url: {}", self.server.url("/book")), &format!("command: {command}"));
    }

    /// The labels of the requests since the last call of this, case by case.
    pub fn bought(&self) -> String {
        let mut labels: Vec<_> = self.server.take().iter().map(label).collect();
        labels.sort_by_key(|label| label.chars().next());
        labels.join(" ")
    }

    /// Records, which must pass and ask for exactly `labels`.
    #[track_caller]
    pub fn record(&self, labels: &str) -> Ran {
        let ran = self.run("run --record -j 1 --json").exits(0);
        assert_eq!(self.bought(), labels);
        ran
    }

    /// Replays, which must give `code` and these statuses, and ask for nothing.
    #[track_caller]
    pub fn replay(&self, code: i32, statuses: &str) -> Ran {
        let ran = self.run("run --json").exits(code);
        assert_eq!(column(&ran, "status"), statuses);
        assert_eq!((self.bought().as_str(), &ran.json()["live_calls"]), ("", &json!(0)));
        ran
    }
}

impl Deref for Desk {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn usual(seen: &Seen) -> Answer {
    match seen.round() {
        _ if !seen.is_chat() => Answer::raw(200, "booked"),
        1 => Answer::call("look", json!({ "id": seen.input() })),
        2 => Answer::call("book", json!({ "id": seen.input() })),
        _ if seen.system().contains("rude") && seen.input() == "B" => Answer::text("No."),
        _ => Answer::text("Done."),
    }
}

/// `A2` is round 2 for the input `A`, and `A-book` its call of the URL tool.
pub fn label(seen: &Seen) -> String {
    match seen.body["id"].as_str() {
        Some(id) => format!("{id}-book"),
        None => format!("{}{}", seen.input(), seen.round()),
    }
}

/// The trials of a `--json` report.
pub fn trials(ran: &Ran) -> Value {
    ran.json()["results"][0]["trials"].take()
}

/// One field of every trial.
pub fn column(ran: &Ran, field: &str) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    trials(ran).as_array().unwrap().iter().map(|trial| text(&trial[field])).collect::<Vec<_>>().join(" ")
}
