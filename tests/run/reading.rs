//! `list` and `show`.

use std::process::Stdio;

use evalharness::chat::holds;
use serde_json::json;

use crate::run::desk::*;

#[test]
fn list_gives_the_oldest_first() {
    let desk = Desk::recorded();
    let listed = desk.run("list --json").exits(0).json();
    let first = json!({ "case": "first", "rounds": 3, "tool_calls": 2, "usage": { "input": 300 }, "cost_usd": 0.0006 });
    assert!(holds(&listed, &json!([first, { "case": "second" }])), "{listed:#}");
    insta::assert_snapshot!(desk.run("list").exits(0).shown());
}

#[test]
fn show_gives_the_timeline_and_one_round() {
    let desk = Desk::recorded();
    insta::assert_snapshot!("timeline", desk.run("show desk/first").exits(0).shown());
    insta::assert_snapshot!("round", desk.run("show desk/first --round 2").exits(0).shown());
    let shown = desk.run("show desk/first --json").exits(0).json();
    let round = json!({
        "model": "scripted/model", "text": "", "usage": { "output": 10 }, "cost_usd": 0.0002, "error": null,
        "tool_calls": [{ "name": "look", "arguments": { "id": "A" }, "result": "in transit" }],
    });
    assert!(holds(&shown["rounds"], &json!([round, {}, { "text": "Done.", "tool_calls": [] }])), "{shown:#}");
}

#[test]
fn a_round_is_shown_as_it_was_sent() {
    let desk = Desk::new();
    desk.run("run --record --filter first").exits(0);
    let shown = desk.run("show last --round 3 --json").exits(0).json();
    assert_eq!(shown["request"]["body"], desk.server.take()[3].body);
}

#[test]
fn a_trace_is_found_by_id_prefix_case_or_last() {
    let desk = Desk::recorded();
    let id = trials(&desk.replay(0, "pass pass"))[1]["trace"].as_str().unwrap().to_owned();
    for name in [&id, &id[..7], "desk/second", "last", "last --db traces/desk.db"] {
        assert_eq!(desk.run(&format!("show {name} --json")).exits(0).json()["id"], id);
    }
    desk.start(desk.command("show last").current_dir(desk.path("suites"))).wait().exits(0).says(&id);
    desk.run("show desk/absent").exits(2).says("desk/absent");
    desk.run("show last --round 4").exits(2).says("3 rounds");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let desk = Desk::recorded();
    desk.edit(PROMPT, "polite", "brisk");
    for (line, code) in [("list", 0), ("list --json", 0), ("show last", 0), ("run", 3), ("run --json", 3)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = desk.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((line, ended.status.code(), str::from_utf8(&ended.stderr)), (line, Some(code), Ok("")));
    }
}
