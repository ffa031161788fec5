//! Brakes on one trial, and the limit on a whole run's spending.

use serde_json::json;

use crate::run::desk::*;
use crate::support::Answer;

/// A model that never stops calling `look`, each time for another parcel, and gets no last round.
fn endless(budget: &str) -> Desk {
    let desk = Desk::new();
    desk.edit(SUITE, CASE_B, "").edit(
        SUITE,
        "agent:\n",
        &format!("agent:\n  wrap_up: false\n  budget: {{ {budget} }}\n"),
    );
    desk.except(|seen| Some(Answer::call("look", json!({ "id": seen.round().to_string() }))));
    desk
}

#[test]
fn each_brake_fails_the_trial_and_replays() {
    for (budget, ending, rounds) in [
        ("", "rounds", 20),
        ("rounds: 3", "rounds", 3),
        ("tool_calls: 2", "tool_calls", 3),
        ("tokens: 300", "tokens", 3),
        ("usd: 0.0005", "usd", 3),
    ] {
        let desk = endless(budget);
        let recorded = trials(&desk.run("run --record --json").exits(1));
        assert_eq!((recorded[0]["ending"].as_str(), desk.server.take().len()), (Some(ending), rounds));
        assert_eq!(trials(&desk.replay(1, "fail")), recorded);
    }
}

#[test]
fn a_case_may_expect_its_brake() {
    let desk = endless("rounds: 2");
    desk.edit(SUITE, "contains: Done", "ending: rounds");
    desk.record("A1 A2");
}

#[test]
fn a_larger_budget_buys_only_the_further_rounds_and_a_smaller_one_nothing() {
    let desk = endless("rounds: 2");
    desk.edit(SUITE, "contains: Done", "ending: rounds");
    desk.record("A1 A2");
    desk.edit(SUITE, "rounds: 2", "rounds: 4");
    desk.run("run").exits(3);
    desk.record("A3 A4");
    desk.edit(SUITE, "rounds: 4", "rounds: 3");
    assert_eq!(column(&desk.replay(0, "pass"), "rounds"), "3");
}

#[test]
fn max_spend_stops_the_run_and_the_next_one_goes_on() {
    let desk = Desk::new();
    let ran = desk.run("run --record -j 1 --max-spend 0.0007").exits(3).says("--max-spend");
    let bought = desk.bought();
    assert!(["A1 A2 A-book A3", "A1 A2 A-book A3 B1"].contains(&bought.as_str()), "{bought}\n{}", ran.all());
    desk.record(&EVERYTHING[bought.len() + 1..]);
}

#[test]
fn max_spend_holds_however_many_jobs_there_are() {
    let desk = Desk::new();
    let cases: String = (0..30).map(|n| format!("  - {{ name: case-{n}, input: C{n} }}\n")).collect();
    desk.edit(SUITE, CASE_B, &cases);
    desk.except(|_| Some(Answer::text("Done.").usage(1_000_000, 0)));
    let each = desk.run("run --record --filter first --json").json()["spent"]["cost_usd"].as_f64().unwrap();
    desk.server.take();
    desk.run(&format!("run --record -j 30 --max-spend {}", each * 4.5)).exits(3);
    assert_eq!(desk.server.take().len(), 5);
}

#[test]
fn max_spend_holds_when_short_replies_come_before_long_ones() {
    let desk = Desk::new();
    let cases: String = (0..30).map(|n| format!("  - {{ name: case-{n}, input: C{n} }}\n")).collect();
    desk.edit(SUITE, CASE_B, &cases);
    desk.except(|seen| (seen.round() == 2).then(|| Answer::text("Done.").usage(100, 20_000)));
    let spent =
        desk.run("run --record -j 30 --max-spend 0.5 --json").exits(3).json()["spent"]["cost_usd"].take();
    assert!((0.5..0.7).contains(&spent.as_f64().unwrap()), "{spent}");
}

#[test]
fn an_attempt_that_may_have_been_billed_counts_and_a_refused_connection_does_not() {
    let desk = Desk::new();
    let mut failures = vec![Answer::error(504, "gateway timeout"), Answer::error(429, "slow down")];
    desk.except(move |_| failures.pop().map(|failure| failure.header("retry-after", "0")));
    let spent = |ran: crate::support::Ran| json!([ran.json()["live_calls"], ran.json()["spent"]["cost_usd"]]);
    assert_eq!(spent(desk.run("run --record --filter first --json").exits(0)), json!([4, null]));
    let (closed, _socket) = crate::support::closed_url();
    desk.edit(SUITE, &desk.server.url("/v1"), &closed);
    assert_eq!(spent(desk.run("run --record --filter second --json").exits(3)), json!([0, 0.0]));
}

#[test]
fn a_dollar_limit_on_an_unpriced_model_is_refused() {
    let desk = Desk::new();
    desk.edit(SUITE, "model: scripted/model", "model: scripted/unpriced");
    desk.run("run --record --max-spend 1").exits(2).says("scripted/unpriced");
    assert_eq!(desk.bought(), "");
    assert_eq!(desk.record(EVERYTHING).json()["results"][0].get("cost_usd"), Some(&json!(null)));
    desk.edit(SUITE, "agent:\n", "agent:\n  budget: { usd: 1 }\n");
    desk.run("run --rerecord").exits(2).says("scripted/unpriced");
    assert_eq!(desk.bought(), "");
}
