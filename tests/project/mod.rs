//! The `project` module: the library's way to a project's files, names of traces, and the project's root.

mod library;
mod names;
mod root;

use crate::support::{Project, Server};

const CHAT: &str = r#"[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]"#;
const SUITE: &str = "suites/a.yaml";

fn write_suite(project: &Project, server: &Server) {
    let cases = "cases: [{ name: one, input: first }, { name: two, input: second }]\n";
    project.write(
        SUITE,
        server.suite(&format!("agent: {{ system: Be good. }}\nexpect: [{{ contains: done }}]\n{cases}")),
    );
}
