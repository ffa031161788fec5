//! A project whose scripted model makes given calls, one a round, and then answers.

use std::fmt::Write;

use crate::support::{Answer, Project, Ran, Seen, Server};

pub const SUITE: &str = "suites/s.yaml";

/// A case that passes once the model has made its calls.
pub const CASE: &str = "cases: [{ name: c, input: Go., expect: [{ contains: done }] }]\n";

pub struct ScriptedCalls {
    pub project: Project,
    pub server: Server,
}

impl ScriptedCalls {
    pub fn new(suite: &str, calls: &[(&str, &str)]) -> Self {
        Self::with_others(suite, calls, |_| Answer::raw(404, ""))
    }

    /// `others` answers the requests that are not for the model.
    pub fn with_others(
        suite: &str,
        calls: &[(&str, &str)],
        mut others: impl FnMut(&Seen) -> Answer + Send + 'static,
    ) -> Self {
        let calls: Vec<_> =
            calls.iter().map(|(name, arguments)| (name.to_string(), arguments.to_string())).collect();
        let server = Server::start(move |seen| match calls.get(seen.round() - 1) {
            _ if !seen.is_chat() => others(seen),
            Some((name, arguments)) => Answer::call(name, arguments),
            None => Answer::text("done"),
        });
        let project = Project::new();
        project.write(SUITE, server.suite(suite));
        Self { project, server }
    }

    /// The tool results in the last request since the server's were taken.
    pub fn results(&self) -> Vec<String> {
        let last = self.server.take().into_iter().rfind(Seen::is_chat).expect("the model was asked");
        last.said_by("tool").into_iter().map(Into::into).collect()
    }

    /// [`Self::results`], numbered for a snapshot.
    pub fn told(&self) -> String {
        self.results().iter().zip(1..).fold(String::new(), |mut told, (result, number)| {
            _ = writeln!(told, "{number}. {result}");
            told
        })
    }

    /// Records, checks that a replay gives the same trials, and returns the replay's report.
    #[track_caller]
    pub fn record(&self, code: i32) -> Ran {
        let recorded = self.project.run("run --record --json").exits(code).json();
        assert_eq!(self.replay("run --json").exits(code).json()["results"], recorded["results"]);
        self.replay("run")
    }

    /// Runs with no program to start and no folder to write in, and checks that nothing is called.
    #[track_caller]
    pub fn replay(&self, line: &str) -> Ran {
        let (requests, files) = (self.server.count(), self.project.files());
        let ran = self.project.run_with(line, &[("PATH", "/nonexistent"), ("TMPDIR", "/nonexistent")]);
        assert_eq!(self.server.count(), requests);
        assert!(self.project.files() == files, "a replay changed a file");
        ran
    }
}
