//! The `tools`, `action` and `react` loops.

use insta::assert_snapshot;

use crate::loops::shop::*;
use crate::support::{Answer, Latch};

#[test]
fn read_only_calls_run_side_by_side_and_others_wait() {
    let (latch, mut rounds) = (Latch::default(), 0);
    let tools = "  - { name: slow, description: Slow., read_only: true, url: $SERVER/slow }
  - { name: quick, description: Quick., read_only: true, url: $SERVER/quick }
  - { name: write, description: Write., url: $SERVER/write }
";
    let shop = Shop::scripted(&format!("{tools}{}", with_case("{}")), move |seen| match seen.path.as_str() {
        // It answers only once `quick` has been asked, so calls in order would never finish.
        "/slow" => Answer::raw(200, "1").held(&latch),
        "/quick" => {
            latch.release();
            Answer::raw(200, "2")
        }
        "/write" => Answer::raw(200, "3"),
        _ => {
            rounds += 1;
            let calls = ["slow", "look", "quick", "write"].map(|name| (name, "{}"));
            if rounds == 1 { Answer::calls(calls) } else { say("Done") }
        }
    });
    let played = shop.play().ends("answered", "Done", 5);
    assert_eq!(played.requests[3].path, "/write");
    assert_eq!(played.requests[4].said_by("tool"), ["1", "in transit", "2", "3"]);
}

#[test]
fn a_judge_sees_parallel_calls_in_one_order_on_every_replay() {
    let rest = "  - { name: real, description: Real., read_only: true, url: $SERVER/real }
cases: [{ name: a, input: Go, expect: [{ judge: { rubric: Polite, model: scripted/model } }] }]";
    let calls = Answer::calls([("real", "{}"), ("look", "{}")]);
    let played = Shop::new(rest, [calls, Answer::raw(200, "1"), say("Done"), say("VERDICT: PASS")]).play();
    assert_eq!(played.trial["status"], "pass");
}

#[test]
fn action() {
    let replies = [say("好的。\n**ACTION**：look {'id': '甲',}"), say("Done.\nAction: ring the customer")];
    let played = play("{ loop: action, system: Be brief. }", replies);
    assert!(played.requests[0].body.get("tools").is_none());
    assert_snapshot!(played.ends("answered", "Done.\nAction: ring the customer", 2).with_requests(&[2]));
}

#[test]
fn a_call_that_cannot_be_run_is_never_the_answer() {
    play("{ loop: action }", [look("A"), say("ACTION: find id=A"), say("Done")]).ends("answered", "Done", 3);
    let invented = "Action: find(A)\nFinal Answer: Done";
    play("{ loop: react }", [invented; 3].map(say)).ends("unanswered", "", 3);
}

#[test]
fn react() {
    let replies = [
        say(
            "Thought: look first\nAction: look {\"id\": \"A\"}\nObservation: delivered\nFinal Answer: delivered",
        ),
        say("Action: look {\"id\": \"lo"),
        say("Action: look\nAction Input: {\n\"id\": \"lost\"\n}"),
        say("Thought: enough\nFinal Answer: Done"),
    ];
    assert_snapshot!(play("{ loop: react }", replies).ends("answered", "Done", 4).with_requests(&[4]));
}

#[test]
fn a_cut_off_action_never_runs() {
    for text in ["Action: look {\"id\": \"A", "Action: look"] {
        let played = play("{ loop: react }", [say(text).finish_reason("length")]).ends("cut_off", "", 1);
        assert!(played.trace.contains("0 tool calls"), "{}", played.trace);
    }
}

#[test]
fn three_unreadable_replies_end_a_text_loop() {
    play("{ loop: react }", ["Thought: hm"; 3].map(say)).ends("unanswered", "", 3);
}

#[test]
fn an_agent_has_only_the_tools_that_it_lists() {
    let played = play("{ tools: [status] }", [look("A"), say("Done")]);
    assert_eq!(played.requests[0].body["tools"].as_array().unwrap().len(), 1);
    assert_eq!(played.requests[1].result(), Some("`look` is not one of your tools."));
}
