//! The tools that a program runs itself.

use crate::program::shop::*;
use crate::support::{Answer, Seen};

const REFUND: &str = "cases:
  - name: refund
    input: Refund A1.
    expect: [{ called: { tool: refund, args: { order: A1 } } }, { equals: done }]
";

const UNWRAPPED: &str = "refund() { echo A1 >> ledger; echo done; }";

const WRAPPED: &str = r#"
post "$EVALHARNESS_URL/tools/wrapped" '{"names": ["refund"]}' >&2
refund() {
  order=$(post "$EVALHARNESS_URL/tools/begin" '{"name": "refund", "arguments": {"order": "A1"}}') || return
  if [ "$(field action "$order")" != run ]; then field result "$order"; return; fi
  echo A1 >> ledger
  post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$(field call "$order")\", \"result\": \"done\"}" >&2
  echo done
}"#;

const LOOP: &str = r#"
set -e
user='{"role": "user", "content": "Refund A1."}'
chat "$user" >&2
call='{"id": "call_1_0", "type": "function", "function": {"name": "refund", "arguments": "{\"order\":\"A1\"}"}}'
result=$(refund)
chat "$user, {\"role\": \"assistant\", \"tool_calls\": [$call]},
  {\"role\": \"tool\", \"tool_call_id\": \"call_1_0\", \"content\": \"$result\"}"
"#;

fn shop(tool: &str, more: &str) -> Shop {
    let model =
        |seen: &Seen| seen.result().map_or_else(|| Answer::call("refund", r#"{"order":"A1"}"#), Answer::text);
    Shop::served_by(model, "", &format!("{tool}{LOOP}"), &format!("{REFUND}{more}"))
}

#[test]
fn a_wrapped_tool_runs_while_recording_and_never_in_replay() {
    let shop = shop(WRAPPED, "");
    for line in ["run --record", "run", "run --record", "accept"] {
        shop.run(line).exits(0).never_says("not wrapped");
        assert_eq!(shop.read("suites/ledger"), "A1\n", "{line}");
    }
    shop.edit(SCRIPT, r#""arguments": {"order": "A1"}"#, r#""arguments": {"order": "B2"}"#);
    shop.run("run").exits(3).says("the arguments of `refund`");
    assert_eq!(shop.read("suites/ledger"), "A1\n");
}

#[test]
fn every_command_that_runs_an_unwrapped_tool_names_it() {
    let shop = shop(UNWRAPPED, "");
    shop.run("run --record").exits(0);
    for line in ["accept", "prune"] {
        shop.run(line).exits(0).says("tools that it has not wrapped, for real: `refund`");
    }
    shop.run("replay last").exits(0).says("`refund` is not wrapped with the `tool` helper");
    shop.edit(SCRIPT, "echo done", "echo late");
    shop.run("run").exits(3).says("`refund` is not wrapped with the `tool` helper");
}

#[test]
fn an_unwrapped_tool_runs_every_time_and_the_report_says_so() {
    let shop = shop(UNWRAPPED, "");
    shop.run("run --record").exits(0);
    insta::assert_snapshot!(shop.run("run").exits(0).shown());
    assert_eq!(shop.read("suites/ledger"), "A1\nA1\n");
}

#[test]
fn canned_responses_stand_in_for_a_wrapped_tool_and_withhold_an_unwrapped_one() {
    let canned = "    tools: [{ name: refund, responses: [{ result: done }] }]
tools: [{ name: other, responses: [{ result: unused }] }]";
    let (wrapped, unwrapped) = (shop(WRAPPED, canned), shop(UNWRAPPED, canned));
    for line in ["run --record", "run"] {
        wrapped.run(line).exits(0);
        unwrapped.run(line).exits(3).says("has not wrapped that tool");
    }
    assert!(!wrapped.path("suites/ledger").exists() && !unwrapped.path("suites/ledger").exists());
}

#[test]
fn faults_that_could_not_reach_an_unwrapped_tool_withhold_it() {
    let shop = shop(UNWRAPPED, "tools: [{ name: refund, faults: { error: 100% } }]");
    shop.run("run --record").exits(3).says("has faults for `refund`");
    assert!(!shop.path("suites/ledger").exists());
}

#[test]
fn a_fault_takes_the_place_of_a_wrapped_tool() {
    let shop = shop(
        &WRAPPED.replace("field result", "field error"),
        "tools: [{ name: refund, faults: { error: 100% } }]",
    );
    for line in ["run --record", "run"] {
        shop.run(line).exits(1).says("503");
    }
    assert_eq!(shop.server.count(), 2);
    assert!(!shop.path("suites/ledger").exists());
}
