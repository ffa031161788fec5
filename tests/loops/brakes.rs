//! Budgets with their last round, repetition, and the progress gate.

use insta::assert_snapshot;

use crate::loops::shop::*;
use crate::support::Answer;

#[test]
fn a_spent_budget_earns_one_round_with_tools_off() {
    for (budget, ending) in [("rounds: 2", "rounds"), ("tokens: 200", "tokens"), ("usd: 0.0003", "usd")] {
        let played = play(&format!("{{ budget: {{ {budget} }} }}"), [look("A"), look("B"), say("Done")]);
        let played = played.ends(ending, "Done", 3);
        assert_eq!(
            (&played.requests[2].body["tool_choice"], &played.trial["status"]),
            (&"none".into(), &"fail".into())
        );
    }
}

#[test]
fn calls_past_the_budget_still_get_a_result() {
    let calls = Answer::calls([("look", "{}"), ("status", "{}"), ("look", r#"{"id":"B"}"#)]);
    let played = play("{ budget: { tool_calls: 1 } }", [calls, say("Done")]);
    assert_snapshot!(played.ends("tool_calls", "Done", 2).with_requests(&[2]));
}

/// An injected timeout takes its minute from the budget, and nothing waits.
fn three_slow_calls(read_only: bool) -> Played {
    let keys =
        format!("read_only: {read_only}, responses: [{{ result: late }}], faults: {{ timeout: 100% }}");
    let agent = with_case("{ budget: { seconds: 100 } }");
    let calls = Answer::calls([("slow", "{}"); 3]);
    Shop::new(&format!("  - {{ name: slow, description: Slow., {keys} }}\n{agent}"), [calls, say("Done")])
        .play()
}

#[test]
fn spent_time_stops_a_round_between_calls_and_earns_a_last_one() {
    let last = &three_slow_calls(false).ends("seconds", "Done", 2).requests[1];
    assert_eq!(last.body["tool_choice"], "none");
    let ran = last.said_by("tool").into_iter().map(|result| !result.contains("not run"));
    assert_eq!(Vec::from_iter(ran), [true, true, false]);
}

#[test]
fn calls_side_by_side_take_the_time_of_the_longest() {
    three_slow_calls(true).ends("answered", "Done", 2);
}

#[test]
fn the_last_round_can_be_turned_off_and_a_finished_answer_needs_none() {
    play("{ wrap_up: false, budget: { rounds: 1 } }", [look("A")]).ends("rounds", "", 1);
    play("{ budget: { rounds: 1, tokens: 1 } }", [say("Done")]).ends("answered", "Done", 1);
}

#[test]
fn a_text_loop_wraps_up_too() {
    let agent = "{ loop: react, budget: { rounds: 1 } }";
    play(agent, ["Action: look {}", "Final Answer: Done"].map(say)).ends("rounds", "Done", 2);
    play(agent, ["Action: look {}", "Action: status {}"].map(say)).ends("rounds", "", 2);
}

#[test]
fn the_same_call_earns_a_hint_and_then_ends_the_loop() {
    let spellings = [r#"{"id":"A","n":1}"#, r#"{"n": 1, "id": "A"}"#, r#"{ "id":"A", "n":1 }"#];
    let played = play("{}", spellings.map(|arguments| Answer::call("look", arguments)));
    assert_snapshot!(played.ends("repeating", "", 3).with_requests(&[3]));
}

#[test]
fn damaged_arguments_repeat_the_call_that_they_are_repaired_to() {
    let spellings = [r#"{"id":"A"}"#, r#"{"id":"A",}"#, "{'id': 'A'}"];
    play("{}", spellings.map(|arguments| Answer::call("look", arguments))).ends("repeating", "", 3);
}

#[test]
fn a_cycle_ends_on_its_third_lap() {
    play("{}", ["A", "B", "A", "B", "A", "B"].map(look)).ends("repeating", "", 6);
    play("{ loop: action }", ["ACTION: look {}"; 3].map(say)).ends("repeating", "", 3);
}

#[test]
fn polling_and_copies_within_one_reply_are_not_repetition() {
    let polls = [(); 4].map(|()| Answer::call("status", "{}"));
    let played = play("{}", polls.into_iter().chain([Answer::calls([("look", "{}"); 3]), say("Done")]));
    assert!(!played.ends("answered", "Done", 6).trace.contains("hint"));
}

#[test]
fn failures_in_a_row_are_pointed_out() {
    let played = play("{}", [look("lost"), look("gone"), look("A"), look("lost"), say("Done")]);
    assert_snapshot!(played.ends("answered", "Done", 5).with_requests(&[5]));
}

#[test]
fn two_scores_without_a_rise_end_the_loop() {
    let scores = ["SCORE: 3", "SCORE: 2", "评分：5", "no idea", "SCORE: 5", "4"];
    let replies = scores.iter().zip(0..).flat_map(|(score, id)| [look(&id.to_string()), say(score)]);
    let played = play("{ progress: { every: 1, model: scripted/small } }", replies);
    assert_snapshot!(played.ends("no_progress", "", 12).with_requests(&[2]));
}
