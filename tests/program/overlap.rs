//! A program whose calls overlap replays to the verdict of its recording.

use crate::program::shop::*;
use crate::support::{Answer, Latch, Seen};

/// Waits in a script until the model has its first request.
const ASKED: &str = "until [ -e asked ]; do sleep 0.05; done";

fn record(shop: &Shop, code: i32) {
    let running = shop.spawn("run --record");
    shop.server.wait_for(1);
    shop.write("suites/asked", "");
    running.wait().exits(code);
}

/// Holds the answer to `slow` until `release` has been asked.
fn holding(slow: &'static str, release: &'static str) -> impl FnMut(&Seen) -> Answer + Send {
    let (latch, mut is_first) = (Latch::default(), true);
    move |seen| {
        if seen.input() == release {
            latch.release();
        }
        if seen.input() == slow && std::mem::take(&mut is_first) {
            Answer::text("slow").held(&latch)
        } else {
            echo(seen)
        }
    }
}

#[test]
fn what_happened_during_a_slow_call_happens_again() {
    let script = format!("({ASKED}; sleep 0.3; ask one; ask two) >/dev/null 2>&1 & ask guard");
    let cases = "cases: [{ input: hello, expect: [{ max_rounds: 1 }] }]";
    let shop = Shop::served_by(holding("guard", "two"), "", &script, cases);
    record(&shop, 1);
    assert_eq!(shop.trials("run", 1), "fail/answered/3");
}

#[test]
fn identical_requests_in_flight_keep_their_own_answers() {
    let script = format!(
        "ask same > a & {ASKED}; sleep 1.5; ask same > b; ask go >&2; wait; ask \"$(cat a) $(cat b)\""
    );
    let cases = "cases: [{ input: hello, expect: [{ contains: re slow }] }]";
    let shop = Shop::served_by(holding("same", "go"), "", &script, cases);
    record(&shop, 0);
    assert_eq!(shop.trials("run", 0), "pass/answered/4");
}

#[test]
fn a_call_that_the_program_leaves_behind_is_cancelled_and_replays_so() {
    let script = "ask late >/dev/null 2>&1 & until [ -e asked ]; do sleep 0.05; done; ask hello";
    let shop = Shop::served_by(holding("late", "never"), "", script, HELLO);
    record(&shop, 0);
    assert_eq!(shop.trials("run", 0), "pass/answered/2");
    shop.run("show last --json").says("cancelled");

    // A program that now waits for that call needs its answer.
    shop.bought();
    shop.write(SCRIPT, shop.read(SCRIPT).replace(script, "ask late >&2; ask hello"));
    shop.run("run").exits(3);
    shop.run("run --record").exits(0);
    assert_eq!(shop.bought(), ["late"]);
}

#[test]
fn recorded_rounds_that_go_unplayed_are_named() {
    let shop = Shop::new("", "ask check >&2; ask hello", HELLO);
    shop.run("run --record").exits(0).never_says("unplayed");
    shop.edit(SCRIPT, "ask check >&2; ", "");
    shop.run("run").exits(0).says("recorded rounds went unplayed").says("1 round");
}

#[test]
fn a_check_on_absent_calls_is_an_error_where_none_could_be_seen() {
    let cases = "cases: [{ input: hello, expect: [{ not: { called: refund } }] }]";
    Shop::new("", "ask hello", cases).run("run --record").exits(3).says("wrap its functions");
}
