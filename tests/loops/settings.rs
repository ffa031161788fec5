//! What a suite may say about its loops.

use crate::loops::shop::*;

#[test]
fn keys_that_could_have_no_effect_are_refused() {
    let agents = [
        "{ loop: react, plan: { max_steps: 2 } }",
        "{ loop: plan, prompts: { critic: Be harsh. } }",
        "{ loop: plan, prompts: { step: 'Do {step}.' } }",
        "{ prompts: { wrapup: Stop. } }",
        "{ loop: plan, plan: { step: { budget: { rounds: 2 } } } }",
        "{ loop: plan, plan: { step: raect } }",
        "{ model: scripted/other }",
        "{ context: { keep_rounds: 0 } }",
        "{ context: { keep_rounds: 2, model: scripted/small } }",
        "{ fallback: nowhere/model }",
        "{ loop: reflect, reflect: { until: [{ judge: { rubric: Good, model: scripted/model } }] } }",
        "{ loop: router }",
        "{ loop: router, router: { routes: { wake: {}, Wake: {} } } }",
        "{ loop: router, router: { routes: { wake: {}, sleep: {} }, default: slep } }",
        "{ loop: router, router: { routes: { a: {}, b: {} }, rules: [{ regex: '(', route: a }] } }",
    ];
    let refusal = |agent: &str| {
        let ran = Shop::new(&with_case(agent), []).project.run("run").exits(2);
        format!("{agent}\n  {}\n", ran.stderr.lines().next().unwrap())
    };
    insta::assert_snapshot!(agents.map(refusal).concat());
}

#[test]
fn a_changed_prompt_is_stale_and_then_reported_as_the_change() {
    let shop = Shop::scripted(&with_case("{ loop: reflect, prompts: { critic: Be fair. } }"), |seen| {
        say(if seen.system().is_empty() { "Done" } else { "APPROVED" })
    });
    shop.play();
    shop.project.run("accept").exits(0);
    shop.project.edit(SUITE, "Be fair.", "Be harsh.").run("run").exits(3).says("from round 2");
    shop.play().ends("answered", "Done", 1);
    shop.project.run("run").exits(0).says("prompt");
}
