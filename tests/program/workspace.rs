//! A program that works on files: in its own copy of a workspace, or in the project.

use serde_json::json;

use crate::program::shop::*;
use crate::support::{Answer, Project, Seen, Server};

const FILES: &str = r#"workspace: { files: { notes.txt: "old\n", kept.txt: kept } }
cases:
  - name: edit
    input: hello
    expect: [{ file: notes.txt, equals: "old\nnew\n" }, { unchanged: kept.txt }, { not: { exists: agent.sh } }]
"#;

/// The model names the file by the path that the program gave it.
const EDIT: &str = r#"path=$(ask "$PWD/notes.txt") && echo new >> "${path#re }""#;

/// Asks for a stream, and appends to the file that its pieces name.
const STREAMING: &str = r#"
import json, os, urllib.request
body = {"model": "model", "stream": True, "messages": [{"role": "user", "content": os.getcwd() + "/notes.txt"}]}
url = os.environ["SCRIPTED_BASE_URL"] + "/chat/completions"
events = urllib.request.urlopen(url, json.dumps(body).encode()).read().decode().split("data: ")[1:-1]
path = "".join(json.loads(event)["choices"][0]["delta"].get("content") or "" for event in events)
open(path, "a").write("new\n")
print(path)
"#;

/// Repeats the input in pieces of three characters.
fn in_pieces(seen: &Seen) -> Answer {
    let letters: Vec<char> = seen.input().chars().collect();
    let deltas =
        letters.chunks(3).map(|piece| json!({"index": 0, "delta": {"content": String::from_iter(piece)}}));
    let last = json!({"index": 0, "delta": {}, "finish_reason": "stop"});
    let events = deltas.chain([last]).map(|choice| format!("data: {}\n\n", json!({"choices": [choice]})));
    Answer::raw(200, events.collect::<String>() + "data: [DONE]\n\n")
        .header("content-type", "text/event-stream")
}

#[test]
fn each_trial_edits_its_own_copy_and_checks_see_it() {
    let shop = Shop::new("", EDIT, &format!("trials: 2\n{FILES}"));
    shop.run("run --record").exits(0);
    let (files, sent) = (shop.files(), shop.bought());
    assert!(sent[0] != sent[1] && sent.iter().all(|path| path.ends_with("/workspace/notes.txt")), "{sent:?}");
    assert!(sent.iter().all(|path| !std::path::Path::new(path).exists()));
    shop.run("run").exits(0);
    shop.run("show shop/edit").exits(0).says("/_evalharness/workspace/notes.txt").says("1 changed");
    assert!(shop.files() == files && shop.bought().is_empty());

    shop.edit(SCRIPT, "echo new", "rm kept.txt; echo new");
    shop.run("run").exits(1).says("the file kept.txt is unchanged");
}

#[test]
fn a_recording_that_goes_live_again_sends_this_runs_paths() {
    let shop = Shop::new("", &format!("{EDIT}; ask \"$path\""), FILES);
    shop.run("run --record").exits(0);
    shop.bought();
    shop.edit(SCRIPT, "ask \"$path\"", "echo \"$PWD\" > \"$HOME/last\"; ask \"$path!\"");
    shop.run("run --record").exits(0);
    assert_eq!(shop.bought(), [format!("re {}/notes.txt!", shop.read("last").trim())]);
}

#[test]
fn a_replay_elsewhere_never_touches_the_checkout_that_recorded_it() {
    let (home, server) = (Project::new(), Server::start(in_pieces));
    let suite = server.suite(
        "agent: { command: [python3, agent.py] }\ncases: [{ input: hi, expect: [{ contains: notes }] }]",
    );
    home.write("项目 一/suites/s.yaml", suite.replace("model: scripted/model\n", ""));
    home.write("项目 一/suites/agent.py", STREAMING);
    let run_in =
        |folder: &str, line: &str| home.start(home.command(line).current_dir(home.path(folder))).wait();
    run_in("项目 一", "run --record").exits(0);
    for (name, content) in home.files() {
        home.write(&name.replace("项目 一", "other"), content);
    }
    run_in("other", "run").exits(0);
    assert_eq!(
        [home.read("项目 一/suites/notes.txt"), home.read("other/suites/notes.txt")],
        ["new\n", "new\nnew\n"]
    );
    run_in("other/suites", "replay s/hi -- python3 agent.py").exits(0);
    assert_eq!((home.read("项目 一/suites/notes.txt"), server.take().len()), ("new\n".into(), 1));
}

#[test]
fn a_check_that_looks_for_the_real_path_still_finds_it() {
    let shop = Shop::new("", r#"ask "$PWD/orders""#, "cases: [{ input: hi, expect: [{ not: CHECK }] }]");
    let (suite, path) = (shop.read(SUITE), shop.path("suites").display().to_string());
    let top = &path[..=path[1..].find('/').unwrap() + 1];
    for check in [json!({"contains": path}), json!({"contains": top}), json!({"regex": format!("{top}.")})] {
        shop.write(SUITE, suite.replace("CHECK", &check.to_string()));
        for line in ["run --record", "run"] {
            assert_eq!(shop.trials(line, 1), "fail/answered/1", "{check}");
        }
    }
}

#[test]
fn what_a_wrapped_tool_wrote_is_written_again_without_it() {
    let script = r#"set -e
ask hello >&2
order=$(post "$EVALHARNESS_URL/tools/begin" '{"name": "append"}')
if [ "$(field action "$order")" = run ]; then
  echo ran >> "$HOME/ledger"; echo new >> notes.txt; mkdir out; echo "$PWD" > out/where; rm gone.txt
  post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$(field call "$order")\", \"result\": \"done\"}" >&2
fi
[ "$(cat out/where)" = "$PWD" ] && [ ! -e gone.txt ]"#;
    let shop = Shop::new("", script, &FILES.replace("kept.txt: kept", "kept.txt: kept, gone.txt: x"));
    shop.run("run --record").exits(0);
    shop.run("run").exits(0);
    assert_eq!(shop.read("ledger"), "ran\n");
    shop.edit(SUITE, "gone.txt: x", "gone.txt: y");
    shop.run("run").exits(3).says("the tool `append` (its definition or its files)");
}

#[test]
fn a_worker_finds_the_starting_files_in_every_trial() {
    let script = format!(
        r#"echo start >> "$HOME/starts"
while read -r line; do {EDIT}; echo '{{"output": "done"}}'; done"#
    );
    let turns = r#"  - name: turns
    turns:
      - { input: one, expect: [{ file: notes.txt, equals: "old\nnew\n" }] }
      - { input: two, expect: [{ file: notes.txt, equals: "old\nnew\nnew\n" }] }"#;
    let shop = Shop::new("io: jsonl", &script, &format!("trials: 2\n{FILES}{turns}"));
    shop.run("run --record -j 1").exits(0);
    assert_eq!(shop.read("starts"), "start\n");
    shop.run("run -j 2").exits(0);
}

#[test]
fn the_command_is_found_from_the_suites_folder() {
    let script = r#"ask hello >&2; cat "${1#--rules=}" "$2" "$PROMPTS/rules.txt" "$RULES""#;
    let cases = "workspace: { files: { own.txt: B } }\ncases: [{ input: hi, expect: [{ equals: ABAA }] }]";
    let shop = Shop::new("env: { PROMPTS: '{suite}', RULES: ../suites/rules.txt }", script, cases);
    shop.write("suites/rules.txt", "A").edit(
        SUITE,
        "agent.sh]",
        "agent.sh, --rules=rules.txt, '{workspace}/own.txt']",
    );
    shop.run("run --record").exits(0);

    shop.write("suites/start.py", "import os, sys\nos.execvp('sh', ['sh', *sys.argv[1:]])");
    shop.edit(SUITE, "[sh,", "[python3, -B, -m, start,").run("run").exits(0);

    shop.edit(SUITE, "own.txt: B", "rules.txt: B").run("run").exits(2).says("write '{suite}/rules.txt' or");
}

#[test]
fn a_workspace_that_cannot_be_read_passes_no_check_on_files() {
    let shop = Shop::new("", &format!("{EDIT}; dd if=/dev/null of=big bs=1048576 seek=40"), FILES);
    shop.run("run --record").exits(3).says("could not be read").says("at most 32 MB");
}

#[test]
fn a_word_that_leads_to_the_originals_of_the_workspace_is_refused() {
    for (word, copy) in [("../repo", "'{workspace}'"), ("--edit=../repo/src/a.py", "'{workspace}/src/a.py'")]
    {
        let shop = Shop::new("", "ask hello", &format!("workspace: ../repo\n{HELLO}"));
        shop.write("repo/src/a.py", "").edit(SUITE, "agent.sh]", &format!("agent.sh, {word}]"));
        shop.run("run --record").exits(2).says(copy);
        shop.edit(SUITE, &format!("{word}]"), &format!("{copy}]")).run("run --record").exits(0);
    }
}
