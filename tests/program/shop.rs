//! A project whose agent is a script, and a model that repeats what it is told.

use std::fs::File;
use std::ops::Deref;

use crate::program::client;
use crate::support::{Answer, Project, Seen, Server};

pub const SUITE: &str = "suites/shop.yaml";
pub const SCRIPT: &str = "suites/agent.sh";
pub const HELLO: &str = "cases: [{ name: hello, input: hello, expect: [{ equals: re hello }] }]";

pub struct Shop {
    project: Project,
    pub server: Server,
}

pub fn echo(seen: &Seen) -> Answer {
    Answer::text(format!("re {}", seen.input()))
}

impl Shop {
    /// `agent` holds more keys for `agent`, and `rest` the rest of the suite.
    pub fn new(agent: &str, script: &str, rest: &str) -> Self {
        Self::served_by(echo, agent, script, rest)
    }

    pub fn served_by(
        model: impl FnMut(&Seen) -> Answer + Send + 'static,
        agent: &str,
        script: &str,
        rest: &str,
    ) -> Self {
        let (project, server) = (Project::new(), Server::start(model));
        let suite = server.suite(&format!("agent: {{ command: [sh, agent.sh], {agent} }}\n{rest}"));
        project.write(SUITE, suite.replace("model: scripted/model\n", ""));
        project.write(SCRIPT, format!("{}\n{script}", client::functions()));
        Self { project, server }
    }

    /// Runs `line`, and gives each trial as `status/ending/rounds`.
    #[track_caller]
    pub fn trials(&self, line: &str, code: i32) -> String {
        let report = self.run(&format!("{line} --json")).exits(code).json();
        let results = report["results"].as_array().unwrap().iter();
        let trials = results.flat_map(|result| result["trials"].as_array().unwrap());
        let shown =
            trials.map(|trial| format!("{}/{}/{}", trial["status"], trial["ending"], trial["rounds"]));
        shown.collect::<Vec<_>>().join(" ").replace('"', "")
    }

    /// The inputs that reached the model since the last call of this, sorted.
    pub fn bought(&self) -> Vec<String> {
        let mut inputs: Vec<_> = self.server.take().iter().map(|seen| seen.input().to_owned()).collect();
        inputs.sort();
        inputs
    }

    /// Makes the pipe `suites/alive`. The thread ends when all that opened it for writing have died.
    pub fn lifeline(&self) -> std::thread::JoinHandle<String> {
        let path = self.path("suites/alive");
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        std::thread::spawn(|| std::io::read_to_string(File::open(path).unwrap()).unwrap())
    }
}

impl Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}
