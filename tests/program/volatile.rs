//! A program whose requests differ from run to run.

use crate::program::shop::*;
use crate::support::{Answer, Ran, Seen};

const CASES: &str = "cases: [{ name: hello, input: hello, expect: [{ contains: hello }] }]\n";

/// Each of its rounds holds something else that differs.
const CHANGING: &str = r#"set -e
ask "It is $NOW." >&2
ask "The tests passed in ${TOOK}s. Import only [$SET]." >&2
ask "Session id: $SESSION. ${MORE:-}$(cat)""#;

fn run_at(shop: &Shop, line: &str, run: usize, more: &str) -> Ran {
    let variables = [
        ("NOW", ["2020-08-24T09:00:00Z", "2020-08-25T17:30:02Z", "2021-01-01T00:00:00Z"][run]),
        ("TOOK", ["0.05", "0.07", "1.20"][run]),
        ("SET", ["re, os, io", "os, re, io", "io, os, re"][run]),
        ("SESSION", ["k3", "z9", "q1"][run]),
        ("MORE", more),
    ];
    shop.run_with(line, &variables)
}

#[test]
fn one_run_finds_every_difference_and_one_paste_ends_them() {
    let shop = Shop::new("", CHANGING, CASES);
    run_at(&shop, "run --record", 0, "").exits(0);
    let (files, stale) = (shop.files(), run_at(&shop, "run", 1, "").exits(3).never_says("--record"));
    insta::assert_snapshot!(stale.shown());
    let trial = run_at(&shop, "run --json", 1, "").json()["results"][0]["trials"][0].take();
    assert_eq!((&trial["status"], &trial["stale"]["only_volatile"]), (&"stale".into(), &true.into()));
    assert!(shop.files() == files);

    shop.write(SUITE, shop.read(SUITE) + &stale.volatile_lines());
    run_at(&shop, "run", 1, "").exits(0);
    run_at(&shop, "run", 2, "").exits(0);
    assert_eq!(shop.bought().len(), 3);
}

#[test]
fn an_edit_behind_such_differences_is_shown_and_needs_recording() {
    let shop = Shop::new("", CHANGING, CASES);
    run_at(&shop, "run --record", 0, "").exits(0);
    let stale = run_at(&shop, "run", 1, "Be brief. ").exits(3);
    stale.says("from round 3").says("Be brief.").says("volatile: [").says("--record");
}

#[test]
fn a_wrapped_tools_arguments_are_covered_too() {
    let script = r#"set -e
ask hello
order=$(post "$EVALHARNESS_URL/tools/begin" "{\"name\": \"log\", \"arguments\": {\"at\": \"$NOW\"}}")
[ "$(field action "$order")" = run ] || exit 0
echo ran >> ledger
post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$(field call "$order")\", \"result\": \"done\"}" >&2"#;
    let shop = Shop::new("", script, CASES);
    run_at(&shop, "run --record", 0, "").exits(0);
    let stale = run_at(&shop, "run", 1, "").exits(3).says("the arguments of `log`").never_says("--record");
    shop.write(SUITE, shop.read(SUITE) + &stale.volatile_lines());
    run_at(&shop, "run", 2, "").exits(0);
    assert_eq!(shop.read("suites/ledger"), "ran\n");
}

#[test]
fn a_tools_output_can_be_ignored_and_the_report_says_so() {
    let script = r#"set -e
user='{"role": "user", "content": "hello"}'
chat "$user" >&2
call='{"id": "call_1_0", "type": "function", "function": {"name": "bash", "arguments": "{}"}}'
chat "$user, {\"role\": \"assistant\", \"tool_calls\": [$call]},
  {\"role\": \"tool\", \"tool_call_id\": \"call_1_0\", \"content\": \"$MORE\"}""#;
    let model =
        |seen: &Seen| seen.result().map_or_else(|| Answer::call("bash", "{}"), |_| Answer::text("hello"));
    let shop = Shop::served_by(model, "", script, &format!("{CASES}volatile: [{{ result_of: look }}]"));
    run_at(&shop, "run --record", 0, "one thing").exits(0).never_says("ignores");
    run_at(&shop, "run", 0, "another").exits(3).says("the result of `bash` changed");
    shop.edit(SUITE, "look", "bash");
    run_at(&shop, "run", 0, "another")
        .exits(0)
        .says("what `bash` returns is not compared with the recording");
    shop.edit(SUITE, "bash", "bash, order_of: tools");
    shop.run("run").exits(2).says("exactly one of");
}
