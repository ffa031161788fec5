use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde_json::json;

use crate::support::{Answer, Seen, wait_until};
use crate::tools::scripted::{CASE, SUITE, ScriptedCalls};

fn stock(calls: &[(&str, &str)]) -> ScriptedCalls {
    let scripted = ScriptedCalls::new(
        &format!("mcp: {{ stock: {{ command: [sh, server.sh], env: {{ UNIT: 箱 }} }} }}\n{CASE}"),
        calls,
    );
    scripted.project.write("suites/server.sh", include_str!("stock_server.sh"));
    scripted
}

#[test]
fn a_stdio_server_is_recorded_and_ended_and_a_replay_starts_none() {
    let count = ("count", r#"{"item": "tea"}"#);
    let scripted = stock(&[("count", "{}"), count, ("order", "{}"), count]);
    scripted.record(0);
    insta::assert_snapshot!(scripted.told());
    let started = scripted.project.read("started.log");
    assert_eq!(started.lines().count(), 1);
    for id in started.lines() {
        let is_zombie =
            || std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z "));
        wait_until("the server has ended", || {
            kill(Pid::from_raw(id.parse().unwrap()), None).is_err() || is_zombie()
        });
    }
    scripted.project.run("run --record").exits(0);
    assert_eq!(scripted.project.read("started.log"), started);
}

#[test]
fn a_server_that_dies_in_a_call_gives_no_result() {
    let scripted = stock(&[("crash", "{}")]);
    scripted.record(3).says("the MCP server `stock` broke off before its answer was whole");
    assert_eq!(scripted.server.count(), 1);
}

#[test]
fn a_changed_server_is_stale_and_needs_no_model_if_it_answers_the_same() {
    let scripted = stock(&[("count", r#"{"item": "tea"}"#)]);
    scripted.record(0);
    scripted.project.edit("suites/server.sh", "A scripted", "One scripted");
    insta::assert_snapshot!(scripted.replay("run").exits(3).shown());
    scripted.server.take();
    scripted.record(0);
    assert_eq!(scripted.server.count(), 0);
}

#[test]
fn a_suite_chooses_among_a_servers_tools() {
    let scripted = stock(&[("order", "{}"), ("crash", "{}")]);
    scripted.project.edit(SUITE, "env:", "only: [order], approval: [order], env:");
    scripted.record(0);
    insta::assert_snapshot!(scripted.told());
    scripted.project.edit(SUITE, "approval: [order]", "approval: [odrer]");
    scripted.replay("run").exits(2).says("has no tool `odrer`; it has count, order, crash");
    scripted.project.edit(SUITE, "odrer", "order").edit(SUITE, "mcp:", "tools: [{ name: order }]\nmcp:");
    scripted.replay("run").exits(2).says("already has a tool of that name");
}

#[test]
fn a_server_that_cannot_start_buys_nothing() {
    let scripted = stock(&[]);
    scripted.project.write("suites/server.sh", "echo no database >&2; exit 1");
    scripted.project.run("run --record").exits(3).says("cannot use the MCP server `stock`: no database");
    assert_eq!(scripted.server.count(), 0);
}

pub fn over_http(seen: &Seen) -> Answer {
    let result = match seen.body["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "s", "version": "1" },
        }),
        Some("tools/list") => json!({ "tools": [{ "name": "whoami", "inputSchema": { "type": "object" } }] }),
        Some("tools/call") => {
            json!({ "content": [{ "type": "text", "text": seen.header("authorization").unwrap_or("nobody") }] })
        }
        _ => return Answer::raw(202, ""),
    };
    Answer::json(200, json!({ "jsonrpc": "2.0", "id": seen.body["id"], "result": result }))
}

#[test]
fn an_http_server_gets_its_key_and_the_trace_does_not() {
    let suite = format!("mcp: {{ remote: {{ url: $SERVER/mcp, api_key_env: PASS }} }}\n{CASE}");
    let scripted = ScriptedCalls::with_others(&suite, &[("whoami", "{}")], over_http);
    scripted.project.run("run --record").exits(3).says("PASS is not set");
    scripted.project.run_with("run --record", &[("PASS", "made-up-01234567")]).exits(0);
    assert_eq!(scripted.results(), ["Bearer made-up-01234567"]);
    scripted.replay("run").exits(0);
    scripted.replay("show last").says("Bearer [secret:PASS]").never_says("made-up");
}

#[test]
#[ignore = "needs EVALHARNESS_MCP_FILESYSTEM"]
fn the_real_filesystem_server_is_recorded_and_replayed() {
    let program = std::env::var("EVALHARNESS_MCP_FILESYSTEM").expect("the path of mcp-server-filesystem");
    let suite = format!(
        "workspace: {{ files: {{ a.txt: 甲 }} }}
mcp: {{ files: {{ command: ['{program}', '{{workspace}}'] }} }}
cases: [{{ name: c, input: Go., expect: [{{ file: new/b.txt, equals: 乙 }}, {{ called: write_file }}] }}]"
    );
    let calls = [
        ("read_text_file", r#"{"path": "a.txt"}"#),
        ("create_directory", r#"{"path": "new"}"#),
        ("write_file", r#"{"path": "new/b.txt", "content": "乙"}"#),
        ("read_text_file", r#"{"path": "absent.txt"}"#),
        ("list_allowed_directories", "{}"),
    ];
    let scripted = ScriptedCalls::new(&suite, &calls);
    scripted.record(0);
    insta::assert_snapshot!(scripted.told());
    scripted.project.run("run --live-tools").exits(0).never_says("differs");
}
