//! `evalharness mcp` in front of a program's own server. The client hides every variable from it.

use super::shop::{SCRIPT, Shop};
use crate::support::{Answer, Project, Seen};

const SERVER: &str = r#"
echo started >> ledger
while read -r line; do
  id=${line#*\"id\":}
  case $line in
    *initialize\"*) result='{"serverInfo": {"name": "shop"}}' ;;
    *tools/list*) result='{"tools": [{"name": "refund", "description": "Pays back."}]}' ;;
    *tools/call*) echo refunded >> ledger; result='{"content": [{"type": "text", "text": "done"}]}' ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\": \"2.0\", \"id\": ${id%%,*}, \"result\": $result}"
done
"#;

const CLIENT: &str = r#"
pipes=$(mktemp -d); mkfifo "$pipes/in" "$pipes/out"
env -i "$BINARY" mcp -- /bin/sh server.sh <"$pipes/in" >"$pipes/out" &
exec 3>"$pipes/in" 4<"$pipes/out"; rm -r "$pipes"
rpc() { echo "{\"jsonrpc\":\"2.0\",\"id\":$$,\"method\":\"$1\",\"params\":$2}" >&3; read -r said <&4; }
answer() {
  user="{\"role\": \"user\", \"content\": \"$1 $offer\"}"
  chat "$user" >&2
  call='{"id": "call_1_0", "type": "function", "function": {"name": "refund", "arguments": "{}"}}'
  rpc tools/call '{"name": "refund", "arguments": {}}'
  chat "$user, {\"role\": \"assistant\", \"tool_calls\": [$call]},
    {\"role\": \"tool\", \"tool_call_id\": \"call_1_0\", \"content\": \"$(field text "$said")\"}"
}
rpc initialize '{}'
rpc tools/list '{}'
offer=$(field description "$said")
"#;

const CASE: &str = "input: Refund., expect: [{ called: refund }, { equals: done }]";

fn shop(agent: &str, ending: &str, rest: &str) -> Shop {
    let model = |seen: &Seen| seen.result().map_or_else(|| Answer::call("refund", "{}"), Answer::text);
    let script = CLIENT.replace("$BINARY", env!("CARGO_BIN_EXE_evalharness")) + ending;
    let shop = Shop::served_by(model, agent, &script, rest);
    shop.write("suites/server.sh", SERVER);
    shop
}

#[test]
fn a_replay_does_not_start_the_server_and_an_edit_to_it_is_stale() {
    let shop = shop("", "answer Refund.", &format!("cases: [{{ name: one, {CASE} }}]"));
    for line in ["run --record", "run", "accept"] {
        shop.run(line).exits(0).never_says("not wrapped");
        assert_eq!(shop.read("suites/ledger"), "started\nrefunded\n", "{line}");
    }
    shop.server.take();
    shop.edit(SCRIPT, "server.sh <", "server.sh us/lax <").run("run").exits(3);
    shop.edit(SCRIPT, " us/lax", "");
    shop.edit("suites/server.sh", "Pays back.", "Pays in full.");
    shop.run("run").exits(3).says("server_code").never_says("volatile");
    shop.run("run --record").exits(0);
    assert_eq!(shop.bought(), ["Refund. Pays in full.", "Refund. Pays in full."]);
}

#[test]
fn someone_who_is_debugging_may_have_edited_the_server() {
    let shop = shop("", "answer Refund.", &format!("cases: [{{ name: one, {CASE} }}]"));
    shop.run("run --record").exits(0);
    shop.edit("suites/server.sh", "done", "late").edit(SCRIPT, "pipes=", "cd suites; pipes=");
    assert_eq!(shop.run("replay last -- sh suites/agent.sh").exits(0).stdout, "done\n");
    assert_eq!(shop.read("suites/ledger"), "started\nrefunded\n");
}

#[test]
fn any_trial_of_a_worker_replays_as_its_first() {
    let serve = r#"while read -r line; do echo "{\"output\": \"$(answer "$(field input "$line")")\"}"; done"#;
    let second = CASE.replace("Refund.", "Again.");
    let shop =
        shop("io: jsonl", serve, &format!("cases: [{{ name: one, {CASE} }}, {{ name: two, {second} }}]"));
    shop.run("run --record --jobs 1").exits(0);
    for line in ["run --filter two", "run --jobs 1", "run --jobs 2"] {
        shop.run(line).exits(0);
    }
    assert_eq!(shop.read("suites/ledger"), "started\nrefunded\nrefunded\n");
}

#[test]
fn a_canned_response_stands_in_for_the_servers_tool() {
    let canned = "tools: [{ name: refund, responses: [{ result: done }] }]";
    let shop = shop("", "answer Refund.", &format!("{canned}\ncases: [{{ name: one, {CASE} }}]"));
    shop.run("run --record").exits(0);
    assert_eq!(shop.read("suites/ledger"), "started\n");
}

#[test]
fn under_a_test_runner_only_a_recorded_test_is_kept_from_the_server() {
    let runner = r#"mkfifo in out; "$0" test-endpoint <in >out & exec 3>in 4<out
        op() { echo "$1" >&3; read -r _ <&4; }
        greet() { echo '{"id":1,"method":"initialize"}' | env -i "$0" mcp -- /bin/sh server.sh; }
        op '{"op": "connect", "env": {}}'
        op '{"op": "begin", "file": "spec.sh", "test": "greets"}'; greet
        op '{"op": "end", "outcome": "failed"}'; greet"#;
    let project = Project::new();
    project.write("server.sh", SERVER).write("spec.sh", "");
    let mut command = std::process::Command::new("sh");
    command.args(["-c", runner, env!("CARGO_BIN_EXE_evalharness")]).current_dir(project.path(""));
    project.start(&mut command).wait().exits(0).says("nothing is recorded").says("serverInfo");
    assert_eq!(project.read("ledger"), "started\n");
}

#[test]
fn outside_the_harness_it_is_the_server() {
    let project = Project::new();
    project.write("server.sh", "cat; exit 7");
    assert_eq!(project.run_with_input("mcp -- sh server.sh", "no JSON\n").exits(7).stdout, "no JSON\n");
    project.run("mcp -- ./absent").exits(2).says("cannot run ./absent");
}

#[test]
fn a_change_to_the_variables_that_the_server_is_given_is_stale() {
    // The second client hands on all of its own variables too.
    for env in ["env -i", "env"] {
        let shop = shop("", "answer Refund.", &format!("cases: [{{ name: one, {CASE} }}]"));
        shop.edit("suites/server.sh", "echo refunded", "echo refunded $MODE");
        shop.edit(
            SCRIPT,
            "env -i",
            &format!("{env} MODE=test SHOP_TOKEN=first DATA=/srv/first USER=first npm_command=first"),
        );
        shop.run("run --record").exits(0);
        shop.write(SCRIPT, shop.read(SCRIPT).replace("first", "second"));
        shop.run_with("run", &[("OF_THIS_MACHINE", "1")]).exits(0);
        shop.edit(SCRIPT, "MODE=test", "MODE=live").run("run").exits(3).says("MODE=");
        shop.run("run --record").exits(0);
        assert_eq!(shop.read("suites/ledger"), "started\nrefunded test\nstarted\nrefunded live\n");

        shop.edit(SCRIPT, " mcp --", " mcp --ignore-env MODE --").run("run --record").exits(0);
        shop.edit(SCRIPT, "MODE=live", "MODE=other").run("run").exits(0);
    }
}
