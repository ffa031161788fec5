//! A suite of one case, whose model gives scripted replies in order.

use serde_json::{Value, json};

use crate::support::{Answer, Project, Seen, Server};

pub const SUITE: &str = "suites/shop.yaml";

const TOOLS: &str = "
tools:
  - name: look
    description: Look up an order.
    parameters: { type: object, properties: { id: { type: string } } }
    read_only: true
    responses:
      - { when: { id: lost }, error: no such order }
      - { when: { id: gone }, error: no such order }
      - { when: { id: long }, result: 一二三四五六七八九十甲乙丙丁 }
      - result: in transit
  - { name: status, description: Ask again., polls: true, responses: [{ result: pending }] }
";

pub struct Shop {
    pub project: Project,
    pub server: Server,
}

/// What a recording asked and gave.
pub struct Played {
    pub requests: Vec<Seen>,
    pub trial: Value,
    /// The trace, as `show` prints it.
    pub trace: String,
}

pub fn say(text: &str) -> Answer {
    Answer::text(text)
}

pub fn look(id: &str) -> Answer {
    Answer::call("look", json!({ "id": id }))
}

/// Records and replays `agent` on a question whose answer must hold "Done".
#[track_caller]
pub fn play(agent: &str, replies: impl IntoIterator<Item = Answer>) -> Played {
    Shop::new(&with_case(agent), replies).play()
}

pub fn with_case(agent: &str) -> String {
    format!("agent: {agent}\ncases: [{{ name: a, input: Where is it?, expect: [{{ contains: Done }}] }}]\n")
}

impl Shop {
    pub fn new(rest: &str, replies: impl IntoIterator<Item = Answer>) -> Self {
        let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
        Self::scripted(rest, move |_| {
            replies.next().unwrap_or_else(|| Answer::error(400, "the script is over"))
        })
    }

    pub fn scripted(rest: &str, script: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        let (server, project) = (Server::start(script), Project::new());
        project.write(SUITE, server.suite(&format!("{TOOLS}{rest}")));
        Self { project, server }
    }

    /// Records, then makes sure that a replay and a second recording give the same with no call.
    #[track_caller]
    pub fn play(&self) -> Played {
        let recorded = self.project.run("run --record --json -j 1");
        assert!(matches!(recorded.code, Some(0 | 1)), "{}", recorded.all());
        let (requests, results) = (self.server.take(), recorded.json()["results"].take());
        for again in ["run --json", "run --record --json"] {
            assert_eq!(self.project.run(again).json()["results"], results, "{again}");
            assert_eq!(self.server.count(), 0, "{again}");
        }
        let trial = results[0]["trials"][0].clone();
        let trace =
            trial["trace"].as_str().map(|id| self.project.run(&format!("show {id}")).exits(0).shown());
        Played { requests, trial, trace: trace.unwrap_or_default() }
    }
}

impl Played {
    /// Asserts the ending, the output and the number of requests.
    #[track_caller]
    pub fn ends(self, ending: &str, output: &str, requests: usize) -> Self {
        let found = (self.trial["ending"].as_str(), self.trial["output"].as_str(), self.requests.len());
        assert_eq!(found, (Some(ending), Some(output), requests), "\n{}", self.trace);
        self
    }

    /// The trace, then the messages of the requests with these numbers, from 1.
    pub fn with_requests(&self, numbers: &[usize]) -> String {
        let mut text = self.trace.clone();
        for number in numbers {
            text += &format!("\n--- request {number}\n");
            for message in self.requests[number - 1].body["messages"].as_array().unwrap() {
                let content = message["content"].as_str().unwrap_or("(tool calls)");
                text += &format!("[{}] {content}\n", message["role"].as_str().unwrap());
            }
        }
        text
    }
}
