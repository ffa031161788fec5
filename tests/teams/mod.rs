//! Shards, git branches, pruning and the first minute, through the real binary against a scripted model.

mod branches;
mod first_minute;
mod pruning;
mod shards;

use crate::support::{Answer, Project, Server};

/// Answers "done" after some text that is new every time, as a real model's is.
fn model() -> Server {
    let mut random = fastrand::Rng::with_seed(1);
    Server::start(move |seen| {
        let filler: String = std::iter::repeat_with(|| random.alphanumeric()).take(400).collect();
        Answer::text(if seen.system().contains("worse") { filler } else { format!("done {filler}") })
    })
}

fn write_suite(project: &Project, server: &Server, cases: impl IntoIterator<Item = usize>) {
    let cases: String =
        cases.into_iter().map(|n| format!("  - {{ name: c{n}, input: task {n} }}\n")).collect();
    let suite = format!("agent: {{ system: Be good. }}\nexpect: [{{ contains: 'done ' }}]\ncases:\n{cases}");
    project.write("suites/a.yaml", server.suite(&suite));
}

fn traces(project: &Project) -> usize {
    project.run("list --json").exits(0).json().as_array().unwrap().len()
}
