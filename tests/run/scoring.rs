//! The figures, the baseline and the gate, as a run reports them.

use serde_json::json;

use crate::run::desk::*;
use crate::support::Answer;

#[test]
fn the_report_has_the_documented_shape() {
    let desk = Desk::recorded();
    let report = desk.replay(0, "pass pass").json();
    assert_eq!(report["verdict"], "pass");
    let expected = json!({
        "suite": "desk", "variant": "scripted/model",
        "pass_rate": 1, "pass_hat_k": [1], "mean_rounds": 3, "cost_usd": 0.0012,
        "usage": { "input": 600, "cache_read": 0, "cache_write": 0, "output": 60, "reasoning": 0 },
        "trials": [
            { "case": "first", "trial": 1, "ending": "answered", "rounds": 3, "output": "Done." },
            { "case": "second" },
        ],
    });
    assert!(evalharness::chat::holds(&report["results"][0], &expected), "{report:#}");
    insta::assert_snapshot!(desk.run("run").shown());
}

#[test]
fn a_failure_shows_what_was_expected_and_passes_once_accepted() {
    let desk = Desk::new();
    desk.edit(PROMPT, "polite", "rude").edit(SUITE, "name: second", "name: 第二件");
    desk.run("run --record").exits(1);
    assert!(!desk.path(BASELINE).exists(), "recording accepted");
    insta::assert_snapshot!(desk.run("run").exits(1).shown());
    desk.run("accept").exits(0);
    desk.run("run").exits(0);
}

#[test]
fn a_measured_failure_outranks_a_missing_trial() {
    let desk = Desk::recorded();
    desk.edit(SUITE, "input: A }", "input: A, expect: [{ max_rounds: 2 }] }");
    desk.edit(SUITE, CASE_B, "  - { name: third, input: C }\n");
    assert_eq!(desk.replay(1, "fail missing").json()["verdict"], "fail");
}

#[test]
fn unknown_usage_is_null_and_leaves_the_run_incomplete() {
    let desk = Desk::recorded();
    desk.answer("B3", || Answer::text("Done.").without_usage());
    let result = desk.run("run --rerecord --json").exits(3).json()["results"][0].take();
    assert_eq!([result.get("usage"), result.get("cost_usd")], [Some(&json!(null)); 2]);
}

#[test]
fn more_tokens_trip_the_gate_and_a_new_price_does_not() {
    let desk = Desk::recorded();
    desk.edit(SUITE, "input: 1, output: 10", "input: 10, output: 100");
    assert_eq!(desk.replay(0, "pass pass").json()["results"][0]["cost_usd"], 0.012);
    desk.answer("B3", || Answer::text("Done.").usage(900, 10));
    desk.run("run --rerecord").exits(1).says("tokens");
}

#[test]
fn inputs_and_answers_stay_data() {
    const TEXT: &str = "{{ 7 * 7 }} ${HOME} $(touch made) \u{1b}[2J";
    let desk = Desk::new();
    desk.edit(SUITE, "input: B", &format!("input: {}", json!(TEXT)));
    desk.except(|seen| (seen.round() == 3).then(|| Answer::text(seen.input())));
    if cfg!(unix) {
        desk.book_with("[sh, -c, cat]");
    }
    assert_eq!(trials(&desk.run("run --record --json").exits(1))[1]["output"], TEXT);
    assert!(!desk.path("suites/made").exists());
    for line in ["run", "show desk/second", "show desk/second --round 3"] {
        desk.run_with(line, &[("CLICOLOR_FORCE", "1")]).says("7 * 7").never_says("\u{1b}[2J");
    }
}

#[test]
fn a_tier_prices_the_whole_of_each_request_above_it_in_every_command() {
    let desk = Desk::new();
    desk.edit(SUITE, "output: 10 }", "output: 10, tiers: [{ above: 100, input: 2, output: 20 }] }");
    desk.answer("B3", || Answer::text("Done.").usage(101, 10));
    let trials = trials(&desk.record(EVERYTHING));
    assert_eq!([&trials[0]["cost_usd"], &trials[1]["cost_usd"]], [0.0006, 0.000802]);
    assert_eq!(desk.run("list --json").json()[1]["cost_usd"], 0.000802);
    assert_eq!(desk.run("show desk/second --json").json()["rounds"][2]["cost_usd"], 0.000402);
}

#[test]
fn several_suites_give_a_report_that_is_short() {
    let desk = Desk::new();
    desk.edit(PROMPT, "polite", "rude");
    desk.answer("A2", || Answer::call("book", "{'id': 'A'}"));
    for name in ["north", "south"] {
        desk.write(&format!("suites/{name}.yaml"), "extends: desk.yaml");
    }
    desk.run("run --record").exits(1);
    desk.run("accept").exits(0);
    desk.run("run suites/north.yaml").says("a reply was repaired").says("95% interval");
    insta::assert_snapshot!(desk.run("run").exits(0).shown());
}
