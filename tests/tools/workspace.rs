use crate::tools::scripted::{CASE, SUITE, ScriptedCalls};

const FILES: &str = "
workspace: ../fixtures/w
tools: [{ builtin: list_files }, { builtin: read_file }, { builtin: write_file }]
";

fn scripted(suite: &str, calls: &[(&str, &str)]) -> ScriptedCalls {
    let scripted = ScriptedCalls::new(suite, calls);
    scripted.project.write("fixtures/w/a.txt", "甲\n").write("fixtures/w/in/b.bin", [0xff, 0]);
    scripted
}

#[test]
fn the_file_tools_cannot_leave_the_workspace() {
    let calls = [
        ("write_file", r#"{"path": "out/./new.txt", "content": "乙"}"#),
        ("read_file", r#"{"path": "../../suites/s.yaml"}"#),
        ("list_files", "{}"),
        ("write_file", r#"{"path": "in/../../escaped", "content": ""}"#),
        ("read_file", r#"{"path": "in/../out/new.txt"}"#),
        ("write_file", r#"{"path": "a.txt/inner", "content": ""}"#),
        ("list_files", r#"{"path": "in/"}"#),
        ("read_file", r#"{"path": "in/b.bin"}"#),
        ("write_file", r#"{"path": "in", "content": ""}"#),
        ("list_files", r#"{"path": "/"}"#),
    ];
    let scripted = scripted(&format!("{FILES}{CASE}"), &calls);
    scripted.record(0);
    insta::assert_snapshot!(scripted.told());
    assert_eq!(scripted.project.files().keys().filter(|name| name.starts_with("fixtures/")).count(), 2);
}

#[test]
fn checks_see_the_files_as_each_turn_left_them() {
    let cases = r#"
cases:
  - name: c
    workspace: { files: { own.txt: mine } }
    turns: [{ input: Go., expect: [{ exists: n.json }] }]
    expect:
      - { file: n.json, path: $.kg, number: 2 }
      - { file: own.txt, equals: mine }
      - unchanged: in/b.bin
      - not: { exists: gone.txt }
      - { file: n.json, contains: lb }
      - { file: gone.txt, regex: . }
      - exists: gone.txt
      - unchanged: ./a.txt
"#;
    let calls = [
        ("write_file", r#"{"path": "n.json", "content": "{\"kg\": 2}"}"#),
        ("write_file", r#"{"path": "a.txt", "content": ""}"#),
    ];
    insta::assert_snapshot!(scripted(&format!("{FILES}{cases}"), &calls).record(1).shown());
}

#[test]
fn other_starting_files_are_stale_and_other_line_ends_are_not() {
    let scripted = scripted(&format!("{FILES}{CASE}"), &[("read_file", r#"{"path": "a.txt"}"#)]);
    scripted.record(0);
    scripted.project.write("fixtures/w/a.txt", "甲\r\n").write("fixtures/w/.DS_Store", "");
    scripted.replay("run").exits(0);
    scripted.project.write("fixtures/w/c.txt", "");
    scripted.replay("run").exits(3).says("the tool `read_file`");
    scripted.server.take();
    scripted.project.run("run --record").exits(0);
    assert_eq!(scripted.server.count(), 0);
}

#[test]
fn mistakes_are_refused_with_their_place() {
    let with_check = |check: &str| CASE.replace("{ contains: done }", check);
    let suites = [
        format!("workspace: ../absent\n{CASE}"),
        format!("workspace: {{ files: {{ ../x: y }} }}\n{CASE}"),
        with_check("{ exists: a.txt }"),
        FILES.to_owned() + &with_check("{ unchanged: typo.txt }"),
        FILES.to_owned() + &with_check("{ file: /a.txt, contains: x }"),
        format!("tools: [{{ builtin: read_file, sandbox: false }}]\n{CASE}"),
        format!("tools: [{{ description: Nameless. }}]\n{CASE}"),
        format!("mcp: {{ x: {{ timeout: 1 }} }}\n{CASE}"),
    ];
    let first_lines = suites
        .map(|suite| scripted(&suite, &[]).replay("run").exits(2).shown().lines().nth(1).unwrap().to_owned());
    insta::assert_snapshot!(first_lines.join("\n"));
}

#[cfg(unix)]
mod commands {
    use super::*;

    const KEY: (&str, &str) = ("SHOP_API_KEY", "made-up-value-0123456789");

    /// `make` changes the workspace, and `look` reads it.
    fn scripts(make: &str, look: &str) -> ScriptedCalls {
        let tools = "
workspace: ../fixtures/w
tools:
  - { name: make, command: [sh, make.sh, '{workspace}'] }
  - { name: look, command: [sh, look.sh] }
  - builtin: read_file
";
        let calls = [("make", "{}"), ("look", "{}"), ("read_file", r#"{"path": "link"}"#)];
        let scripted = scripted(&format!("{tools}{CASE}"), &calls);
        scripted.project.write("suites/make.sh", format!("echo >>../made.log; cd \"$1\"\n{make}\n"));
        scripted.project.write("suites/look.sh", format!("cd \"$EVALHARNESS_WORKSPACE\"\n{look}\n"));
        scripted
    }

    #[test]
    fn going_live_lays_out_what_the_played_calls_did() {
        let make = "rm -r in; mkdir empty; echo 'echo ran' >in; chmod +x in; ln -s \"$1/a.txt\" link; printf '\\377' >raw";
        let scripted = scripts(make, "true");
        scripted.record(0);
        scripted.project.edit("suites/look.sh", "true", "pwd; ls -F; ./in; cat link; od -An -tx1 raw");
        scripted.record(0);
        insta::assert_snapshot!(scripted.told());
        assert_eq!(scripted.project.read("made.log"), "\n");
    }

    #[test]
    fn a_call_that_leaves_other_files_makes_later_ones_run_again() {
        let scripted = scripts("echo one >n", "cat n");
        scripted.record(0);
        scripted.project.edit("suites/make.sh", "one", "two");
        scripted.record(0);
        assert_eq!(scripted.results()[1], "two");
    }

    #[test]
    fn a_secret_in_a_file_is_masked_and_then_restored_or_refused() {
        let scripted = scripts("printf %s \"$SHOP_API_KEY\" >key", "true");
        scripted.project.run_with("run --record", &[KEY]).exits(0);
        scripted.project.edit(SUITE, "{ contains: done }", "{ file: key, equals: x }");
        scripted.replay("run").exits(3).says("set SHOP_API_KEY");
        scripted.project.run_with("run", &[KEY]).exits(1).says("[secret:SHOP_API_KEY]").never_says(KEY.1);
        scripted.project.edit("suites/look.sh", "true", "wc -c <key");
        scripted
            .project
            .run("run --record")
            .exits(3)
            .says("does not know the value that it masks; set SHOP_API_KEY");
        scripted.project.run_with("run --record", &[KEY]).exits(1);
        assert_eq!(scripted.results()[1].trim(), KEY.1.len().to_string());
    }

    #[test]
    fn changes_past_the_limit_are_undone() {
        let scripted = scripts("rm a.txt; head -c 34000000 /dev/zero >big", "ls");
        scripted.record(0);
        insta::assert_snapshot!(scripted.told());
    }

    #[test]
    fn live_tools_show_other_changes_and_the_suggested_command_records_them() {
        let scripted = scripts("echo \"$WORD\" >n", "true");
        scripted.project.run_with("run --record", &[("WORD", "one")]).exits(0);
        scripted.project.edit(SUITE, "{ contains: done }", "{ file: n, equals: two }");
        insta::assert_snapshot!(scripted.project.run_with("run --live-tools", &[("WORD", "two")]).shown());
        scripted.replay("run").exits(1);
        scripted
            .project
            .run_with("run --record --live-tools", &[("WORD", "two")])
            .exits(0)
            .says("new result was recorded");
        scripted.replay("run").exits(0);
    }

    #[test]
    fn a_link_among_the_starting_files_is_refused() {
        let scripted = scripted(&format!("{FILES}{CASE}"), &[]);
        std::os::unix::fs::symlink(scripted.project.path(SUITE), scripted.project.path("fixtures/w/out"))
            .unwrap();
        scripted.project.run("run").exits(2).says("out is a link");
    }
}
