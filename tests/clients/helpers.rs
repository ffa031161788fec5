//! The Python and TypeScript helpers, each under the same suite.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::clients::{ROOT, command};
use crate::support::{Answer, Project, Server};

const CASES: &str = r#"
cases:
  - { name: sync, input: refund A1, expect: [{ equals: '2026-08-24' }, { called: { tool: refund, args: { order: A1 } } }] }
  - { name: async, input: notify A2, expect: [{ equals: '"42"' }] }
  - { name: raises, input: charge A3, expect: [{ equals: 'declined: no funds (51)' }] }
  - name: canned
    input: notify A4
    tools: [{ name: notify, responses: [{ result: sent }] }]
    expect: [{ equals: '"sent"' }]
"#;

fn tools_run_only_while_recording(file: &str) {
    let (project, server) = (Project::new(), Server::start(|seen| Answer::text(seen.input())));
    let env = format!("{{ PYTHONPATH: '{ROOT}/helpers/python' }}");
    let agent = format!("agent: {{ command: {}, io: jsonl, env: {env} }}", command(file));
    project.write("suites/tools.yaml", server.suite(&format!("{agent}{CASES}")));
    let ledger = "refund A1\nnotify A2\ncharge A3\n";

    project.run("run --record -j 1").exits(0);
    assert_eq!((project.read("suites/ledger").as_str(), server.take().len()), (ledger, 4));
    project.run("run").exits(0).never_says("not wrapped");
    project.run("run --record").exits(0);
    assert_eq!((project.read("suites/ledger").as_str(), server.count()), (ledger, 0));

    project.edit("suites/tools.yaml", "input: refund A1", "input: refund A9");
    project.run("run").exits(3);
    assert_eq!(project.read("suites/ledger"), ledger);
    project.run("run --live-tools --filter async").exits(0);
    assert_eq!(project.read("suites/ledger"), format!("{ledger}notify A2\n"));
}

fn tools_just_run_outside_the_harness(file: &str) {
    let (project, server) = (Project::new(), Server::start(|seen| Answer::text(seen.input())));
    let argv: Vec<String> = serde_json::from_str(&command(file)).unwrap();
    let mut program = Command::new(&argv[0]);
    program.args(&argv[1..]).current_dir(project.path("")).env_clear();
    program.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    program.env("PYTHONPATH", format!("{ROOT}/helpers/python")).env("SCRIPTED_BASE_URL", server.url("/v1"));
    let mut child =
        program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = r#"{"trial": "t", "turn": 1, "input": "refund A1", "history": []}"#;
    writeln!(child.stdin.take().unwrap(), "{line}").unwrap();
    let printed: serde_json::Value =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(printed, serde_json::json!({ "trial": "t", "output": "2026-08-24" }));
    assert_eq!(project.read("ledger"), "refund A1\n");
}

/// `edits` are replacements in the program, each with the exit code of a replay after it.
fn edits_make_calls_stale(file: &str, source: &str, edits: &[(&str, &str, i32)]) {
    let (project, server) = (Project::new(), Server::start(|seen| Answer::text(seen.input())));
    let path = format!("suites/{file}");
    let mut argv: Vec<String> = serde_json::from_str(&command(file)).unwrap();
    *argv.last_mut().unwrap() = file.into();
    let env = format!("{{ PYTHONPATH: '{ROOT}/helpers/python' }}");
    let cases = "cases: [{ name: a, input: hi, expect: [{ equals: in transit }] }]";
    project.write(
        "suites/tools.yaml",
        server.suite(&format!("agent: {{ command: {argv:?}, env: {env} }}\n{cases}")),
    );
    project.write("suites/package.json", r#"{"type": "module"}"#);
    project.write(&path, source.replace("$ROOT", ROOT)).run("run --record").exits(0);
    for (old, new, code) in edits {
        project.write(&path, source.replace("$ROOT", ROOT)).edit(&path, old, new).run("run").exits(*code);
    }
}

const PYTHON: &str = r#"
import json, os, urllib.request
import evalharness

@evalharness.tool
def look():
    """Finds an order."""
    # The one order.
    return status()

def status():
    return "in transit"

def unused():
    return 1

body = json.dumps({"model": "model", "messages": [{"role": "user", "content": "hi"}]})
urllib.request.urlopen(os.environ["SCRIPTED_BASE_URL"] + "/chat/completions", body.encode())
print(look())
"#;

const TYPESCRIPT: &str = r#"
import { tool } from "$ROOT/helpers/typescript/evalharness.ts";

const look = tool("look", (): string => "in transit");
const unused = 1;
const body = JSON.stringify({ model: "model", messages: [{ role: "user", content: "hi" }] });
void fetch(`${process.env.SCRIPTED_BASE_URL}/chat/completions`, { method: "POST", body }).then(() => console.log(look()));
"#;

#[test]
#[ignore = "needs Python"]
fn python() {
    let edits = [
        ("return status()", "return status(1)", 3),
        ("in transit", "lost", 3),
        ("Finds an", "Looks up\n    an", 0),
        ("The one", "One", 0),
        ("return 1", "return 2", 0),
        ("\n", "\r\n", 0),
    ];
    edits_make_calls_stale("edited.py", PYTHON, &edits);
    tools_run_only_while_recording("wrapped.py");
    tools_just_run_outside_the_harness("wrapped.py");
}

#[test]
#[ignore = "needs Node and tsx"]
fn typescript() {
    edits_make_calls_stale("edited.ts", TYPESCRIPT, &[("in transit", "lost", 3), ("= 1", "= 2", 0)]);
    tools_run_only_while_recording("wrapped.ts");
    tools_just_run_outside_the_harness("wrapped.ts");
}
