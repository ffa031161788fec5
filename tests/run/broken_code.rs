//! A checker, a tool or a suite that no longer works must not look like a pass.
#![cfg(unix)]

use crate::program::shop::{HELLO, SCRIPT, Shop};
use crate::support::{Answer, Project, Server};

const SUITE: &str = "suites/a.yaml";

#[test]
fn a_checker_that_crashes_is_an_error_and_cannot_be_accepted() {
    let (project, server) = (Project::new(), Server::start(|_| Answer::text("done")));
    project
        .write(SUITE, server.suite("cases: [{ name: a, input: hi, expect: [{ command: [sh, tone.sh] }] }]"));
    let checker = |last: &str| {
        let trace = r#"Traceback (most recent call last):\n  File "tone.py", line 1, in <module>\n"#;
        project.write("suites/tone.sh", format!("echo checking; printf '{trace}{last}\\n' >&2; exit 1"))
    };
    checker("ModuleNotFoundError: No module named tone")
        .run("run --record")
        .exits(3)
        .says("No module named tone");
    project.run("accept").exits(3).says("1 in error");
    checker("AssertionError: too curt").run("run").exits(1);
    project.write("suites/tone.sh", "echo too curt >&2; exit 1").run("run").exits(1).says("too curt");
}

#[test]
fn an_edit_to_a_module_that_a_tool_imports_makes_its_calls_stale() {
    let server = Server::start(|seen| seen.result().map_or_else(|| Answer::call("look", "{}"), Answer::text));
    let project = Project::new();
    let suite = "tools: [{ name: look, command: [sh, look.sh] }]\n\
                 cases: [{ name: a, input: hi, expect: [{ contains: transit }] }]";
    project.write(SUITE, server.suite(suite)).write("suites/look.sh", ". ./shop.sh\nstatus\n");
    project.write("suites/shop.sh", "status() { echo in transit; }\n").run("run --record").exits(0);
    project.write("suites/unused.sh", "exit 1").run("run").exits(0);
    server.take();

    project
        .edit("suites/shop.sh", "echo", "command echo")
        .run("run")
        .exits(3)
        .says("the code of the tool `look`");
    // The result is the same, so the model is not asked again.
    project.run("run --record").exits(0);
    assert_eq!(server.count(), 0);
    project.run("run").exits(0);
    std::fs::remove_file(project.path("suites/shop.sh")).unwrap();
    project.run("run").exits(3);
}

#[test]
fn a_wrapped_function_is_stale_once_its_code_differs_from_the_recorded_code() {
    let script = r#"order=$(post "$EVALHARNESS_URL/tools/begin" '{"name": "look"}') || exit
        call=$(field call "$order")
        [ -z "$call" ] || post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$call\", \"result\": 1}" >&2
        ask hello"#;
    let shop = Shop::new("", script, HELLO);
    shop.run("run --record").exits(0);
    // A recording that does not say what its code was still answers.
    shop.edit(SCRIPT, r#""look"}"#, r#""look", "code": "return 1"}"#).run("run").exits(0);
    shop.run("run --rerecord").exits(0);
    shop.edit(SCRIPT, "return 1", "return 2").run("run").exits(3).says("the code of the tool `look`");
}

#[test]
fn a_run_that_is_refused_leaves_no_old_report() {
    let (project, server) = (Project::new(), Server::start(|_| Answer::text("done")));
    project.write(SUITE, server.suite("cases: [{ name: a, input: hi, expect: [{ equals: done }] }]"));
    project.write("broken/b.yaml", "cases: [").write("notes.txt", "mine");
    let outputs = "-o r.xml --output r.json --output=r.md -or.html -o r.csv";
    let reports = || project.files().into_keys().filter(|name| name.starts_with("r.")).count();
    for refused in ["run broken", "run --jobs 0", "compare --nonsense", "run -o notes.txt", "merge gone.json"]
    {
        project.run(&format!("run --record {outputs}")).exits(0);
        assert_eq!(reports(), 5);
        project.run(&format!("{refused} {outputs}")).exits(2);
        assert_eq!(reports(), 0, "{refused}");
    }
    assert_eq!(project.read("notes.txt"), "mine");
    project.run("run --shard 1/1 -o shard.json").exits(0);
    project.run("merge shard.json -o shard.json").exits(0);
}
