//! Budgets, timeouts and Ctrl-C.

use crate::program::shop::*;
use crate::support::Latch;

#[test]
fn the_round_budget_holds_at_the_proxy() {
    let shop = Shop::new("budget: { rounds: 2 }", "ask a; ask b; ask c; ask d; echo re hello", HELLO);
    assert_eq!(shop.trials("run --record", 1), "fail/rounds/2");
    assert_eq!(shop.bought(), ["a", "b"]);
    assert_eq!(shop.trials("run", 1), "fail/rounds/2");
}

#[test]
fn a_timeout_ends_the_whole_group_and_replays_to_the_same_result() {
    let script = "ask one >&2; test -e fast || { sleep 600 > alive & wait; }; ask hello";
    let shop = Shop::new("budget: { seconds: 4 }", script, HELLO);
    let lifeline = shop.lifeline();
    let recorded = shop.run("run --record --json").exits(1).json();
    assert_eq!(lifeline.join().unwrap(), "");
    assert_eq!(shop.bought(), ["one"]);
    assert_eq!(shop.trials("run", 1), "fail/seconds/1");

    // However fast the replay is, it gets no further and buys nothing.
    shop.write("suites/fast", "");
    for line in ["run --json", "run --record --json"] {
        assert_eq!(shop.run(line).exits(1).json()["results"], recorded["results"]);
    }
    assert!(shop.bought().is_empty());
    insta::assert_snapshot!(shop.run("run").shown());

    shop.edit(SUITE, "seconds: 4", "seconds: 60");
    assert_eq!(shop.trials("run", 3), "stale/null/1");
    assert_eq!(shop.trials("run --record", 0), "pass/answered/2");
    assert_eq!(shop.bought(), ["hello"]);
}

#[test]
fn a_call_that_a_timeout_cut_short_counts_and_is_not_bought_again() {
    let slow = |seen: &_| match echo(seen) {
        answer if seen.input() == "hello" => answer.held(&Latch::default()),
        answer => answer,
    };
    let shop = Shop::served_by(slow, "budget: { seconds: 4 }", "ask one >&2; ask hello", HELLO);
    for line in ["run --record", "run", "run --record"] {
        assert_eq!(shop.trials(line, 1), "fail/seconds/2", "{line}");
    }
    assert_eq!(shop.bought(), ["hello", "one"]);
}

#[test]
fn a_model_that_never_replies_is_an_error() {
    let silent = |seen: &_| echo(seen).held(&Latch::default());
    let shop = Shop::served_by(silent, "budget: { seconds: 1 }", "ask hello", HELLO);
    shop.run("run --record").exits(3).says("timed out after 1 s with no reply from a model");
}

#[test]
fn ctrl_c_ends_the_whole_group_and_keeps_the_calls() {
    for io in ["io: text", "io: jsonl"] {
        let script = r#"read -r _; ask one >&2; test -e fast || { sleep 600 > alive & touch waiting; wait; }
            echo "{\"output\": \"$(ask two)\"}""#;
        let shop = Shop::new(io, script, "cases: [{ input: hi, expect: [{ contains: re two }] }]");
        let lifeline = shop.lifeline();
        let running = shop.spawn("run --record");
        crate::support::wait_until("it waits", || shop.path("suites/waiting").exists());
        running.interrupt().exits(130);
        assert_eq!(lifeline.join().unwrap(), "");
        shop.write("suites/fast", "");
        assert_eq!(shop.trials("run", 3), "missing/null/1");
        assert_eq!(shop.trials("run --record", 0), "pass/answered/2");
        assert_eq!(shop.bought(), ["one", "two"]);
    }
}
