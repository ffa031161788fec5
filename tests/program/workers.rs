//! `agent.io: jsonl`.

use serde_json::{Value, json};

use crate::program::shop::*;

/// A worker that logs its starts and lines, and runs `before` ahead of each answer.
fn worker(before: &str) -> String {
    format!(
        r#"echo "start$WHO" >> starts
while read -r line; do
  printf '%s\n' "$line" >> lines
  trial=$(field trial "$line") input=$(field input "$line")
  output=$(ask "$input$WHO") || {{ echo '{{"error": "refused"}}'; continue; }}
  {before}
  echo "{{\"trial\": \"$trial\", \"output\": \"$output\"}}"
done
echo end >> starts"#
    )
}

const ABC: &str = "cases:
  - { input: a, expect: [{ equals: re a }] }
  - { input: b, expect: [{ equals: re b }] }
  - { input: c, expect: [{ equals: re c }] }";
const PASS: &str = "pass/answered/1";

#[test]
fn one_start_serves_every_trial_even_stale_ones_and_ends_with_the_run() {
    let shop = Shop::new("io: jsonl", &worker(""), ABC);
    assert_eq!(shop.trials("run --record -j 1", 0), [PASS; 3].join(" "));
    assert_eq!(shop.read("suites/starts"), "start\nend\n");
    shop.write("suites/starts", "").edit(SUITE, "{ input: a,", "{ name: a, input: x,");
    assert_eq!(shop.trials("run -j 1", 3), format!("stale/null/0 {PASS} {PASS}"));
    assert_eq!(shop.read("suites/starts"), "start\nend\n");
}

#[test]
fn a_conversation_carries_its_history_and_checks_each_turn() {
    let case = r#"cases:
  - history:
      - { role: user, content: 查一下 }
      - { role: assistant, tool_calls: [{ id: c1, name: look, arguments: { id: 7 } }] }
      - { role: tool, content: found }
    turns:
      - { input: one, expect: [{ equals: re one }, { max_rounds: 1 }] }
      - { input: two, expect: [{ equals: re two }, { max_rounds: 1 }] }"#;
    let shop = Shop::new("io: jsonl", &worker(""), case);
    assert_eq!(shop.trials("run --record", 0), "pass/answered/2");
    let lines: Vec<Value> = shop.read("suites/lines").lines().map(|line| line.parse().unwrap()).collect();
    let call =
        json!({ "id": "c1", "type": "function", "function": { "name": "look", "arguments": r#"{"id":7}"# } });
    let history = json!([
        { "role": "user", "content": "查一下" },
        { "role": "assistant", "content": "", "tool_calls": [call] },
        { "role": "tool", "tool_call_id": "c1", "content": "found" },
        { "role": "user", "content": "one" },
        { "role": "assistant", "content": "re one" },
    ]);
    assert_eq!(
        lines[1],
        json!({ "trial": lines[0]["trial"], "turn": 2, "input": "two", "history": history })
    );
    shop.edit(SUITE, "equals: re one", "equals: re two");
    assert_eq!(shop.trials("run", 1), "fail/answered/2");
}

#[test]
fn stray_prints_are_no_answers() {
    let noise = r#"echo loading; echo '{"level": "warn", "error": "slow"}'
        echo '{"trial": "trial-0", "output": "old"}'; printf 'no line end'"#;
    let shop = Shop::new("io: jsonl", &worker(noise), ABC);
    shop.run("run --record -j 1").exits(0);
    shop.edit(SUITE, "equals: re b", "equals: other");
    shop.run("run").exits(1).says("loading");
}

#[test]
fn a_worker_that_fails_dies_or_hangs_costs_only_its_own_trial() {
    let mishaps = [
        (r#"echo '{"error": "KeyError"}'; continue"#, "crashed", "KeyError", 1),
        ("echo Segfault >&2; exit 9", "crashed", "The worker exited with code 9", 2),
        ("sleep 600 & exit 0", "crashed", "The worker exited with code 0", 2),
        ("sleep 600", "seconds", "no answer line in time", 2),
    ];
    for (mishap, ending, said, starts) in mishaps {
        let script = worker(&format!(r#"if [ "$input" = b ]; then {mishap}; fi"#));
        let shop = Shop::new("io: jsonl, budget: { seconds: 4 }", &script, ABC);
        assert_eq!(shop.trials("run --record -j 1", 1), format!("{PASS} fail/{ending}/1 {PASS}"));
        assert_eq!(shop.read("suites/starts").matches("start").count(), starts, "{mishap}");
        shop.run("run").exits(1).says(said);
    }
}

#[test]
fn a_worker_that_leaves_after_each_answer_is_started_again() {
    let script = r#"read -r line; echo "{\"output\": \"$(ask "$(field input "$line")")\"}""#;
    assert_eq!(Shop::new("io: jsonl", script, ABC).trials("run --record -j 1", 0), [PASS; 3].join(" "));
}

#[test]
fn a_late_call_of_an_earlier_trial_is_turned_away() {
    let late = r#"if [ -n "$last" ]; then (export TRACE="$last"; ask late 2>> refusals); fi; last=$trial"#;
    let shop = Shop::new("io: jsonl", &worker(late), ABC);
    assert_eq!(shop.trials("run --record -j 1", 0), [PASS; 3].join(" "));
    assert_eq!(shop.bought(), ["a", "b", "c"]);
    assert_eq!(shop.read("suites/refusals").matches("a trial that has ended").count(), 2);
}

#[test]
fn cases_with_the_same_variables_share_a_worker() {
    let cases = "cases:
  - { input: a, env: { WHO: 1 }, expect: [{ equals: re a1 }] }
  - { input: b, env: { WHO: 2 }, expect: [{ equals: re b2 }] }
  - { input: c, env: { WHO: 1 }, expect: [{ equals: re c1 }] }";
    let shop = Shop::new("io: jsonl", &worker(""), cases);
    shop.run("run --record -j 1").exits(0);
    assert_eq!(shop.read("suites/starts"), "start1\nend\nstart2\nend\n");
}

#[test]
fn a_worker_that_ignores_the_end_of_its_input_does_not_outlive_the_run() {
    let shop = Shop::new("io: jsonl", &format!("exec 3> alive; {}; sleep 600", worker("")), HELLO);
    let lifeline = shop.lifeline();
    shop.run("run --record").exits(0);
    assert_eq!(lifeline.join().unwrap(), "");
}
