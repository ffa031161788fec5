//! The `plan`, `reflect` and `router` loops.

use insta::assert_snapshot;

use crate::loops::shop::*;

const TWO_STEPS: &str = r#"{"steps": ["Find it", "Check it"]}"#;

#[test]
fn plan() {
    let replies = [
        say("I will look."),
        say("Here [as asked]:\n```json\n{\"steps\": [\"Find it\", \"Check it\",]}\n```"),
        look("lost"),
        say("FAILED: no such order"),
        say(r#"["Try order A"]"#),
        look("A"),
        say("In transit"),
        say("Done"),
    ];
    assert_snapshot!(play("{ loop: plan }", replies).ends("answered", "Done", 8).with_requests(&[5, 7, 8]));
}

#[test]
fn a_plan_is_made_again_every_few_steps_and_only_so_often_after_failures() {
    let replies = [TWO_STEPS, "Found", r#"{"steps": []}"#, "Done"].map(say);
    play("{ loop: plan, plan: { replan_every: 1 } }", replies).ends("answered", "Done", 4);
    let replies = [say(TWO_STEPS), look("A"), say("Sorry")];
    play("{ loop: plan, plan: { step_rounds: 1, max_replans: 0 } }", replies).ends("no_progress", "Sorry", 3);
}

#[test]
fn a_cut_off_or_overlong_plan_never_runs() {
    play("{ loop: plan }", [say(r#"{"steps": ["Find it", "Che"#).finish_reason("length")])
        .ends("cut_off", "", 1);
    play("{ loop: plan, plan: { max_steps: 1 } }", [TWO_STEPS; 3].map(say)).ends("unanswered", "", 3);
}

#[test]
fn a_plan_waits_for_approval() {
    let agent = "{ loop: plan, plan: { approve: true } }";
    assert_snapshot!(play(agent, [say(TWO_STEPS)]).ends("denied", "", 1).trace);
    play(&format!("{agent}\napprove: true"), [TWO_STEPS, "1", "2", "Done"].map(say))
        .ends("answered", "Done", 4);
}

#[test]
fn nested_loops_wrap_up_once_with_all_that_they_have() {
    let agent = "{ loop: reflect, budget: { rounds: 3 }, reflect: { draft: { loop: plan, plan: { step: action } } } }";
    let played = play(agent, [TWO_STEPS, "Found", "ACTION: look {}", "Done"].map(say));
    assert_snapshot!(played.ends("rounds", "Done", 4).with_requests(&[4]));
}

#[test]
fn reflect() {
    let replies = [
        look("A"),
        say("Lost"),
        say("Not approved: it is in transit.\nSCORE: 2"),
        say("Done"),
        say("**APPROVED**"),
    ];
    let played = play("{ loop: reflect, prompts: { critic: Check the facts. } }", replies);
    assert_snapshot!(played.ends("answered", "Done", 5).with_requests(&[3, 4]));
}

#[test]
fn reflection_ends_at_its_limit_or_on_a_flat_score_or_a_spent_budget() {
    let agent = "{ loop: reflect, reflect: { max_rewrites: 1, rewrite: action } }";
    play(agent, ["1", "不通过", "2"].map(say)).ends("answered", "2", 3);
    let replies = ["1", "SCORE: 4", "2", "SCORE: 6", "3", "SCORE: 6", "4", "SCORE: 5"].map(say);
    play("{ loop: reflect, reflect: { max_rewrites: 9 } }", replies).ends("answered", "2", 8);
    play("{ loop: reflect, budget: { rounds: 2 } }", ["1", "SCORE: 4"].map(say)).ends("rounds", "1", 2);
}

#[test]
fn an_objective_check_overrules_the_critic() {
    let agent = "{ loop: reflect, reflect: { until: [{ contains: Done }] } }";
    let played = play(agent, ["Soon", "APPROVED", "Done"].map(say));
    assert_snapshot!(played.ends("answered", "Done", 3).with_requests(&[3]));
}

fn router(more: &str) -> String {
    let routes =
        "要: { description: urgent, agent: { system: On call., model: scripted/big } }, 不要: { idle: true }";
    format!("{{ loop: router, router: {{ routes: {{ {routes} }}, {more} }} }}")
}

#[test]
fn a_label_picks_the_route() {
    let played = play(&router(""), ["我觉得需要", "要。", "Done"].map(say)).ends("answered", "Done", 3);
    assert_eq!(played.requests[2].body["model"], "big");
    assert_snapshot!(played.with_requests(&[2, 3]));
    play(&router(""), [say("不要")]).ends("idle", "", 1);
    play(&router(""), ["也许", "也许"].map(say)).ends("unanswered", "", 2);
    play(&router("default: 要"), ["也许", "Done"].map(say)).ends("answered", "Done", 2);
}

#[test]
fn a_rule_needs_no_model() {
    let rules =
        "rules: [{ regex: ^it, route: 要 }, { contains: [x, 'IT?'], ignore_case: true, route: 不要 }]";
    play(&router(rules), []).ends("idle", "", 0);
}

#[test]
fn a_later_turn_sees_the_earlier_ones() {
    let rest =
        format!("agent: {}\ncases: [{{ turns: [One, Two], expect: [{{ contains: Done }}] }}]", router(""));
    let played = Shop::new(&rest, ["要", "First", "要", "Done"].map(say)).play();
    assert_eq!(played.requests[2].input(), "User: One\nAssistant: First\nUser: Two");
    assert_eq!(played.requests[3].said_by("user"), ["One", "Two"]);
}

#[test]
fn an_apostrophe_before_a_plan_does_not_hide_it() {
    play("{ loop: plan }", ["[Here's the plan]\n['Look']", "Found", "Done"].map(say))
        .ends("answered", "Done", 3);
}

#[test]
fn a_silent_critic_approves_unless_it_was_cut_off() {
    play("{ loop: reflect }", ["Done", ""].map(say)).ends("answered", "Done", 2);
    play("{ loop: reflect }", [say("Done"), say("").finish_reason("length")]).ends("cut_off", "Done", 2);
}
