//! The suite's keys for a program.

use crate::program::shop::*;
use crate::support::Project;

#[test]
fn a_case_adds_to_its_variant_which_adds_to_the_agent() {
    let rest = "variants: { plain: {}, fancy: { env: { B: variant, C: variant } } }
expect: [{ contains: re }]
cases:
  - { name: bare, input: hi }
  - { dataset: rows.csv, input: hi, env: { C: '{{ c }}' } }";
    let shop = Shop::new("env: { A: 1.0, B: agent, C: agent }", r#"ask "$A $B $C""#, rest);
    shop.write("suites/rows.csv", "c\n$(case)\n");
    shop.run_with("run --record", &[("A", "outer")]).exits(0);
    assert_eq!(
        shop.bought(),
        ["1.0 agent $(case)", "1.0 agent agent", "1.0 variant $(case)", "1.0 variant variant"]
    );
}

#[test]
fn cases_that_differ_only_in_their_variables_keep_their_recordings_when_reordered() {
    let [a, b] = ["a", "b"].map(|user| {
        format!("  - {{ input: hi, env: {{ WHO: {user} }}, expect: [{{ equals: re {user} }}] }}\n")
    });
    let shop = Shop::new("", r#"ask "$WHO""#, &format!("cases:\n{a}{b}"));
    shop.run("run --record").exits(0);
    shop.edit(SUITE, &format!("{a}{b}"), &format!("{b}{a}"));
    shop.run("run").exits(0);
}

#[test]
fn a_program_and_a_built_in_loop_can_be_variants_of_one_suite() {
    let rest = format!(
        "variants: {{ mine: {{}}, plain: {{ model: scripted/model, agent: {{ loop: tools }} }} }}\n{HELLO}"
    );
    let shop = Shop::new("", "ask first >&2; ask hello", &rest);
    assert_eq!(shop.trials("compare --record", 0), "pass/answered/2 pass/answered/1");
}

#[test]
fn what_a_program_cannot_honour_is_refused() {
    let case = "cases: [{ input: hi, expect: [{ contains: x }] }]";
    let suites = [
        format!("agent: {{ command: [a], system: Be kind. }}\n{case}"),
        format!("agent: {{ command: [a] }}\nparams: {{ temperature: 0 }}\n{case}"),
        format!("agent: {{ command: [] }}\n{case}"),
        format!("agent: {{ command: [a], io: json }}\n{case}"),
        format!("agent: {{ command: [a], env: {{ OPENAI_BASE_URL: 'http://127.0.0.1:1' }} }}\n{case}"),
        format!("agent: {{ command: [a], env: {{ 'A=B': c }} }}\n{case}"),
        format!("model: openai/gpt-4o\nagent: {{ env: {{ A: b }} }}\n{case}"),
        format!("model: old=openai/gpt-4o\n{case}"),
        "model: openai/gpt-4o\ncases: [{ input: hi, env: { A: b }, expect: [{ contains: x }] }]".into(),
        format!("agent: {{ command: [a] }}\ntools: [{{ name: refund, command: [b] }}]\n{case}"),
        "agent: { command: [a], io: jsonl }\ncases: [{ input: hi, one_round: true, expect: [{ contains: x }] }]".into(),
        "agent: { command: [a] }\ncases: [{ turns: [hi, bye], expect: [{ contains: x }] }]".into(),
        "agent: { command: [a] }\ncases: [{ input: hi, user: { model: openai/gpt-4o, goal: Leave. }, expect: [{ contains: x }] }]".into(),
    ];
    let project = Project::new();
    let refusals = suites.map(|suite| project.write(SUITE, suite).run("run").exits(2).stderr);
    insta::assert_snapshot!(refusals.join("\n"));
}
