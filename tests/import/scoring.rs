//! `score`, the filters that it shares with `list`, and promoting what it finds. All chats are made up.

use serde_json::{Value, json};

use crate::import::instrumentors::{call, chat, question, said, span, tool, with};
use crate::import::lines;
use crate::support::{Answer, Project, Server};

const CHECKS: &str = "
expect:
  - { name: looks it up, called: rain }
  - { name: no promise, not: { contains: promise } }
  - max_rounds: 5
";

fn conversation(answer: &str, looks_up: bool, fields: Value) -> Value {
    let usage = json!({ "usage": { "prompt_tokens": 100, "completion_tokens": 10 }, "cost": 0.25 });
    let asked = with(json!({ "role": "assistant", "tool_calls": [call("c1", "成都")] }), usage.clone());
    let result = json!({ "role": "tool", "tool_call_id": "c1", "content": r#"{"sky": "\u9634 \"grey\""}"# });
    let lookup = if looks_up { vec![asked, result] } else { Vec::new() };
    let messages = [vec![question()], lookup, vec![with(said(answer), usage)]].concat();
    with(json!({ "model": "gpt-4o", "messages": messages }), fields)
}

fn project() -> Project {
    let project = Project::new();
    let chats = [
        conversation(
            "No rain.",
            true,
            json!({ "n": 1, "reward": 1.0, "release": "2.4", "tags": ["web", "cn"] }),
        ),
        conversation(
            "I promise sun.",
            true,
            json!({ "n": 2, "reward": 0.0, "release": "2.5", "tags": ["web"] }),
        ),
        conversation("Dry, I guess.", false, json!({ "n": 3, "reward": 1, "release": "2.5", "user": "007" })),
        conversation(
            "Snow.",
            true,
            json!({ "n": 4, "reward": 0, "release": "2.5", "user": 7, "beta": true }),
        ),
    ];
    project
        .write("checks.yaml", CHECKS)
        .write("chats.jsonl", lines(&chats))
        .run("import chats.jsonl")
        .exits(0);
    project
}

/// The `n` of each trace that `list` gives.
fn listed(project: &Project, flags: &[&str]) -> Value {
    let found = project.start(project.command("list --json").args(flags)).wait().exits(0).json();
    let number = |trace: &Value| {
        project.run(&format!("show {} --json", trace["id"].as_str().unwrap())).json()["attributes"]["n"]
            .take()
    };
    found.as_array().unwrap().iter().map(number).collect()
}

fn counts(rows: &Value) -> Value {
    let row = |row: &Value| json!([row["name"], row["passed"], row["failed"], row["errors"]]);
    rows.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn where_compares_numbers_by_value_and_looks_into_lists() {
    let project = project();
    for (condition, expected) in [
        ("reward=0", json!([2, 4])),
        ("reward=1.0", json!([1, 3])),
        ("release=2.4", json!([1])),
        ("release>2.45", json!([2, 3, 4])),
        ("n<=2", json!([1, 2])),
        ("tags=web", json!([1, 2])),
        ("tags!=cn", json!([2, 3, 4])),
        ("user=007", json!([3])),
        ("user=7", json!([4])),
        ("user", json!([3, 4])),
        ("beta=true", json!([4])),
        ("user=' OR 1=1 --", json!([])),
    ] {
        assert_eq!(listed(&project, &["--where", condition]), expected, "{condition}");
    }
    assert_eq!(
        listed(&project, &["--where=reward=0", "--where=tags", "--source=messages", "--tool=rain"]),
        json!([2])
    );
    project.run("list --where reward<low").exits(2).says("compares numbers");
}

#[test]
fn where_compares_text_exactly() {
    let chats = [(1, "1.1"), (2, "1.10")].map(|(n, release)| {
        let id = 12_345_678_901_234_567_890_u64 + n;
        conversation(
            "No.",
            false,
            json!({ "n": n, "release": release, "tags": [release], "order": id.to_string(), "id": id }),
        )
    });
    let project = Project::new();
    project.write("chats.jsonl", lines(&chats)).run("import chats.jsonl").exits(0);
    for condition in [
        "release=1.10",
        "release!=1.1",
        "tags=1.10",
        "order=12345678901234567892",
        "id=12345678901234567892",
        "n=2.0",
    ] {
        assert_eq!(listed(&project, &["--where", condition]), json!([2]), "{condition}");
    }
    project.write("checks.yaml", "expect: [{ contains: No }]");
    let scored = project.run("score checks.yaml --by release --against release=1.10 --json").json();
    assert_eq!(json!([scored["groups"][0]["value"], scored["groups"][1]["value"]]), json!(["1.1", "1.10"]));
    assert_eq!(scored["all"]["against"]["false_passes"], 1);
}

#[test]
fn text_is_found_however_it_is_escaped_or_stored() {
    let project = project();
    let long = json!({ "role": "user", "content": format!("{} Übersee", "far ".repeat(2000)) });
    let chat = json!({ "n": 5, "messages": [long, question(), said("No.")] });
    project.write("long.json", chat.to_string()).run("import long.json").exits(0);
    for (text, expected) in
        [("阴", json!([1, 2, 4])), ("PROMISE sun", json!([2])), ("üBERSEE", json!([5])), ("hail", json!([]))]
    {
        assert_eq!(listed(&project, &["--text", text]), expected, "{text}");
    }
}

#[test]
fn the_table_names_the_bad_traces_and_its_command_promotes_them() {
    let project = project();
    let before = project.files();
    let ran = project.run("score checks.yaml --by release --against reward").exits(1);
    insta::assert_snapshot!(ran.shown());
    assert!(project.files() == before);
    let command = ran.stdout.lines().find_map(|line| line.strip_prefix("  evalharness ")).unwrap();
    project.run(command).exits(0);
    assert!(
        project.read("suites/incidents.yaml").contains("成都")
            && !project.read("suites/incidents.yaml").contains("007")
    );
}

#[test]
fn json_has_every_check_and_every_trace() {
    let project = project();
    let scored = project.run("score checks.yaml --json --by tags --against n>=3").exits(1).json();
    let rows = json!([["looks it up", 3, 1, 0], ["no promise", 3, 1, 0], ["max_rounds", 4, 0, 0]]);
    assert_eq!(counts(&scored["checks"]), rows);
    assert_eq!(
        json!([scored["checks"][1]["failed_cost_usd"], scored["all"]["failed_cost_usd"]]),
        json!([0.5, 0.75])
    );
    let traces = scored["traces"].as_array().unwrap().iter();
    let traces: Value =
        traces.map(|trace| json!([trace["status"], trace["label"], trace["findings"][0]["check"]])).collect();
    assert_eq!(
        traces,
        json!([
            ["pass", false, null],
            ["fail", false, "no promise"],
            ["fail", true, "looks it up"],
            ["pass", true, null]
        ])
    );
    let against = &scored["all"]["against"];
    assert_eq!(
        json!([against["agreed"], against["false_passes"], against["false_failures"]]),
        json!([2, 1, 1])
    );
    let groups = scored["groups"].as_array().unwrap().iter();
    let groups: Value =
        groups.map(|group| json!([group["value"], group["all"]["passed"], group["all"]["failed"]])).collect();
    assert_eq!(groups, json!([["(none)", 1, 1], ["cn", 1, 0], ["web", 1, 1]]));
}

#[test]
fn exit_codes_are_those_of_a_run() {
    let project = project();
    project.run("score checks.yaml --where release=2.4").exits(0).says("Scored 1 trace\n");
    project.run("score checks.yaml --text snow").exits(0).says("Scored 1 trace\n");
    project.run("score checks.yaml --where release=9").exits(2).says("no trace matches");
    project.run("score checks.yaml --by rewrd").exits(1).says("No trace has the attribute `rewrd`");
    project.run("score checks.yaml --against stars").exits(2).says("has the attribute `stars`");
    project.run("score checks.yaml --against release --where n=1").exits(3).says("neither good nor bad");
    project.write("none.yaml", "model: openai/gpt-4o").run("score none.yaml").exits(2).says("no `expect`");
    let suite =
        format!("model: openai/gpt-4o\ncases: [{{ input: Hi, expect: [{{ contains: never }}] }}]{CHECKS}");
    project.write("suites/a.yaml", suite).run("score suites/a.yaml --where n=1").exits(0);
}

#[test]
fn a_check_that_needs_what_a_trace_lacks_is_an_error() {
    let failed = with(chat(&[question()], &[], None), json!({ "error.type": "overloaded" }));
    for (attributes, expected) in [
        (
            chat(&[], &[], Some((9, 9))),
            json!([["looks it up", 0, 0, 1], ["no promise", 0, 0, 1], ["max_rounds", 1, 0, 0]]),
        ),
        (
            chat(&[question()], &[], None),
            json!([["looks it up", 0, 0, 1], ["no promise", 0, 0, 1], ["max_rounds", 1, 0, 0]]),
        ),
        (
            failed,
            json!([
                ["looks it up", 0, 0, 1],
                ["no promise", 0, 0, 1],
                ["max_rounds", 0, 0, 1],
                ["finishes", 0, 0, 1]
            ]),
        ),
    ] {
        let project = Project::new();
        project.write("checks.yaml", CHECKS).write("input", span("a", "", (0, 900), attributes).to_string());
        project.run("import input").exits(0);
        assert_eq!(counts(&project.run("score checks.yaml --json").exits(3).json()["checks"]), expected);
    }
}

#[test]
fn figures_from_before_the_trace_began_are_grounded() {
    let earlier = [json!({ "role": "user", "content": "I am in zone 4417." }), said("Noted."), question()];
    let project = Project::new();
    let call = span("a", "", (0, 900), chat(&earlier, &[said("Not in zone 4417.")], None));
    project
        .write("checks.yaml", "expect: [grounded]")
        .write("input", call.to_string())
        .run("import input")
        .exits(0);
    project.run("score checks.yaml").exits(0);
}

#[test]
fn a_verdict_is_bought_once_and_only_with_record() {
    let server = Server::start(|seen| {
        Answer::text(if seen.input().contains("guess") { "Vague.\nVERDICT: FAIL" } else { "VERDICT: PASS" })
    });
    let project = project();
    let twin = conversation("Snow.", true, json!({ "n": 5 }));
    project.write("twin.json", twin.to_string()).run("import twin.json").exits(0);
    project.write(
        "judge.yaml",
        server.suite("expect: [{ judge: { rubric: It is sure., model: scripted/model } }]"),
    );
    let bought = |line: &str| (project.run(line), server.take().len());

    let (ran, calls) = bought("score judge.yaml");
    assert_eq!((ran.says("add --record").code, calls), (Some(3), 0));
    let (ran, first) = bought("score judge.yaml --record --sample 1");
    assert_eq!((ran.says("Scored 1 of 5 traces").says("Made 1 judge call").code.is_some(), first), (true, 1));
    assert_eq!(bought("score judge.yaml --record --sample 1").1, 0);
    let (ran, rest) = bought("score judge.yaml --record");
    assert_eq!((ran.says("Vague.").code, rest), (Some(1), 3));

    let before = project.files();
    let (ran, calls) = bought("score judge.yaml --json");
    assert_eq!((counts(&ran.json()["checks"]), calls), (json!([["judge", 4, 1, 0]]), 0));
    assert!(project.files() == before);
    assert_eq!(listed(&project, &[]), json!([1, 2, 3, 4, 5]));

    project.edit("judge.yaml", "It is sure.", "It is kind.").run("score judge.yaml").exits(3);
    let (ran, calls) = bought("score judge.yaml --record --max-spend 0.0001 --jobs 1");
    assert!(calls == 1 && ran.code != Some(0), "{calls}\n{}", ran.all());
}

#[test]
fn several_traces_become_a_case_each() {
    let project = project();
    project
        .write("blank.json", span("a", "", (0, 900), chat(&[], &[], Some((9, 9)))).to_string())
        .run("import blank.json")
        .exits(0);
    let found = project.run("list --json --where reward=0").json();
    let [first, second] = [0, 1].map(|index| found[index]["id"].as_str().unwrap());
    project
        .run(&format!("promote {first} {second} --name x --to suites/a.yaml"))
        .exits(2)
        .says("one trace at a time");
    project.run(&format!("promote {first} nothing --to suites/a.yaml")).exits(2);
    assert!(!project.path("suites/a.yaml").exists());

    let ran = project.run(&format!(
        "promote {first} last {second} {first} --model openai/gpt-4o --to suites/a.yaml --json"
    ));
    let cases = ran.exits(2).says("last: ").json();
    let cases: Vec<_> = cases.as_array().unwrap().iter().map(|case| case["case"].clone()).collect();
    assert_eq!(cases, [format!("trace-{first}"), format!("trace-{second}")]);
    assert_eq!(project.read("suites/a.yaml").matches("name: trace-").count(), 2);
}

#[test]
fn no_check_passes_on_what_a_stored_trace_masks() {
    let (project, server) = (Project::new(), Server::start(|_| Answer::text("VERDICT: PASS")));
    let chat = conversation(&format!("Use sk-{}.", "Ab3".repeat(10)), false, json!({}));
    project.write("chats.jsonl", lines(&[chat])).run("import chats.jsonl").exits(0);
    for check in ["not: { contains: sk- }", "judge: { rubric: It leaks no key., model: scripted/model }"] {
        project.write("checks.yaml", server.suite(&format!("expect: [{{ {check} }}]")));
        project.run("score checks.yaml --record").exits(3).says("[secret:key-1] masks text");
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn no_check_passes_on_what_a_file_left_out() {
    let checks = "expect: [{ not: { result_of: rain, starts_with: Error } }, { not: { args_of: rain, contains: 成都 } }]";
    let answer =
        |history: &[Value]| span("a", "root", (5, 900), chat(history, &[said("Yes.")], Some((9, 9))));
    let asked = json!({ "role": "assistant", "tool_calls": [call("c1", "成都")] });
    let result = json!({ "role": "tool", "tool_call_id": "c1", "content": "Error" });
    let cut = with(
        chat(&[question()], &[], None),
        json!({ "gen_ai.output.messages": &json!([asked]).to_string()[..40] }),
    );
    let broken_off = chat(&[question()], &[with(said("Ye"), json!({ "finish_reason": "error" }))], None);
    let crashed = span("root", "", (0, 999), json!({ "error.type": "KeyError" }));
    let bare = with(tool("rain", Value::Null, ""), json!({ "gen_ai.tool.call.result": null }));
    for (spans, cause) in [
        (vec![span("a", "", (0, 900), cut)], "all that the model wrote"),
        (vec![answer(&[question(), asked.clone(), result])], "lacks the first rounds"),
        (vec![span("a", "", (0, 900), broken_off)], "stopped with `error`"),
        (vec![crashed, answer(&[question()])], "KeyError"),
        (vec![answer(&[question()]), span("b", "", (901, 950), bare)], "does not hold its arguments"),
    ] {
        let project = Project::new();
        project.write("checks.yaml", checks).write("input", lines(&spans)).run("import input").exits(0);
        let scored = project.run("score checks.yaml --json").exits(3).says(cause).json();
        assert_eq!(
            json!([scored["checks"][0]["errors"], scored["checks"][1]["errors"]]),
            json!([1, 1]),
            "{cause}"
        );
    }
}
