use evalharness::agent::{Kind, Loop};
use evalharness::chat::Role;
use serde_json::json;

use super::*;

const CASE: &str = "cases: [{ input: hi, expect: [json] }]\n";

fn built_in(variant: &suite::Variant) -> &Loop {
    let Kind::Loop(built_in) = &variant.agent.kind else { panic!("not a built-in loop") };
    built_in
}

#[test]
fn a_suite_lies_over_what_it_extends() {
    let project = Project::new();
    project.write("suites/shared/prompt.md", "\u{feff}Be kind.\r\nBe brief.\r\n");
    project.write(
        "suites/shared/_base.yaml",
        "models: [local/x, local/y]
params: { temperature: 0, seed: 1 }
agent: { system: { file: prompt.md }, budget: { rounds: 3, tokens: 900 } }
tools: [{ name: find, description: Finds., responses: [{ result: base }] }]
expect: [{ not: { called: refund } }]",
    );
    project.write("suites/_left.yaml", "extends: shared/_base.yaml\ntrials: 2");
    project.write("suites/_right.yaml", "extends: shared/_base.yaml\ntolerance: { cost: 25% }");
    let own = "extends: [_left.yaml, _right.yaml]
params: { seed: null }
agent: { budget: { rounds: 5 } }
tools: [{ name: find, responses: [{ result: own }] }]\n";
    let suite = load(&project, &format!("{own}{CASE}")).unwrap();

    let [variant] = &suite.variants[..] else { panic!("`model` replaces `models`") };
    assert_eq!(variant.name, "local/small");
    assert_eq!(built_in(variant).system.as_deref(), Some("Be kind.\nBe brief.\n"));
    assert_eq!(json!(built_in(variant).params), json!({ "temperature": 0 }));
    assert_eq!((variant.agent.budget.rounds, variant.agent.budget.tokens), (5, 900));
    let case = &suite.cases[0];
    assert_eq!((case.trials, suite.tolerance.cost), (2, 0.25));
    let places: Vec<_> = case.checks.iter().map(|check| &*check.place.file).collect();
    assert_eq!(places, ["suites/shared/_base.yaml", "suites/a.yaml"]);
    let tool = case.tools.get("find").unwrap();
    assert_eq!((&*tool.schema.description, &*tool.responses[0].output.content), ("Finds.", "own"));
}

#[test]
fn variants_cross_with_the_models_asked_for() {
    let project = Project::new();
    let text = "agent: { system: Long. }\nvariants:\n  plain:\n  short: { agent: { system: Short. }, model: local/big }\n";
    let suite = load(&project, &format!("{text}{CASE}")).unwrap();
    let summary =
        |variant| (built_in(variant).model.name.as_str(), built_in(variant).system.as_deref().unwrap());
    assert_eq!(
        suite.variants.iter().map(summary).collect::<Vec<_>>(),
        [("small", "Long."), ("big", "Short.")]
    );

    let overrides = Overrides { models: vec!["local/a".into(), "local/b".into()], trials: Some(4) };
    let suite = suite::load(&suite.path, &overrides).unwrap();
    let names: Vec<_> = suite.variants.iter().map(|variant| &variant.name).collect();
    assert_eq!(names, ["plain@local/a", "plain@local/b", "short@local/a", "short@local/b"]);
    assert_eq!(suite.cases[0].trials, 4);
}

#[test]
fn scalars_stay_as_written() {
    let text = "tools:
  - name: find
    parameters: { type: object, properties: { id: { type: string } } }
    responses: [{ when: { id: 123, zip: 007, gift: no }, result: 1.10 }, { result: { file: a, size: 2 } }]
cases:
  - &first { name: 007, input: 1.10, expect: [json], skip: false }
  - { <<: *first, name: no, skip: later }";
    let suite = load(&Project::new(), text).unwrap();
    assert_eq!(contents(&suite), ["007: 1.10", "no: 1.10"]);
    assert_eq!((&suite.cases[0].skip, suite.cases[1].skip.as_deref()), (&None, Some("later")));
    let responses = &suite.cases[0].tools.get("find").unwrap().responses;
    assert_eq!(responses[0].when, Some(json!({ "id": "123", "zip": "007", "gift": "no" })));
    assert_eq!(
        (&*responses[0].output.content, &*responses[1].output.content),
        ("1.10", r#"{"file":"a","size":2}"#)
    );
}

#[test]
fn a_case_brings_history_turns_and_tools() {
    let text = "tools: [{ name: find, description: Finds., responses: [{ result: shared }] }]
cases:
  - history:
      - { role: user, content: Where are they? }
      - role: assistant
        content: null
        tool_calls:
          - { name: find, arguments: { id: 1 } }
          - { id: b, type: function, function: { name: find, arguments: '{\"id\": 2}' } }
      - { role: tool, tool_call_id: b, content: { at: depot } }
      - { role: tool, content: lost }
    turns: [Thanks, { input: Bye, expect: [json] }]
    tools: [{ name: find, responses: [{ error: down }] }]";
    let suite = load(&Project::new(), text).unwrap();
    let case = &suite.cases[0];
    let history = &case.task.history;
    assert_eq!(
        history.iter().map(|message| message.role).collect::<Vec<_>>(),
        [Role::User, Role::Assistant, Role::Tool]
    );
    let results: Vec<_> = history[2].tool_results().map(|result| (&*result.id, &*result.content)).collect();
    assert_eq!(results, [("b", r#"{"at":"depot"}"#), ("call00001", "lost")]);
    assert_eq!((contents(&suite)[0].as_str(), case.checks[0].turn), ("Thanks: Thanks / Bye", Some(1)));
    let tool = case.tools.get("find").unwrap();
    assert!(tool.responses[0].output.is_error && tool.schema.description == "Finds.");
    assert_ne!(case.setup, Default::default());
}

#[test]
fn a_built_in_provider_keeps_what_the_suite_leaves_alone() {
    let project = Project::new();
    project.write(
        "a.yaml",
        format!(
            "model: anthropic/x\nproviders: {{ anthropic: {{ base_url: 'http://127.0.0.1:9' }} }}\n{CASE}"
        ),
    );
    let suite = suite::load(&project.path("a.yaml"), &Overrides::default()).unwrap();
    let endpoint = suite.endpoints.get("anthropic").unwrap();
    assert_eq!((endpoint.protocol.name(), &*endpoint.base_url), ("anthropic", "http://127.0.0.1:9"));
    assert_eq!(endpoint.key_variables[0], "ANTHROPIC_API_KEY");
    assert_eq!(suite.traces_path, project.path("traces/a.db"));
}

#[test]
fn discovery_finds_each_suite_once() {
    let project = Project::new();
    for name in ["b.yml", "billing/v1.2.yaml", "_base.yaml", "_data/rows.yaml", ".hidden.yaml", "b.snap"] {
        project.write(&format!("suites/{name}"), format!("{HEAD}{CASE}"));
    }
    let found = suite::discover(&[project.path("suites"), project.path("suites/billing/../b.yml")]).unwrap();
    assert_eq!(found, [project.path("suites/b.yml"), project.path("suites/billing/v1.2.yaml")]);
    let nested = suite::load(&found[1], &Overrides::default()).unwrap();
    assert_eq!(nested.name, "billing/v1.2");
    assert_eq!(nested.traces_path, project.path("traces/billing/v1.2.db"));
    assert_eq!(nested.baseline_path, project.path("suites/billing/v1.2.snap"));

    let refusal = |path| suite::discover(&[project.path(path)]).unwrap_err().to_string();
    assert!(refusal("suites/_base.yaml").contains("for others to extend"));
    project
        .write("suites/local/a.yaml", "")
        .write("other/a.yaml", "")
        .write("other/a.yml", "")
        .write("empty/x", "");
    assert!(refusal("suites").contains("is reserved"));
    assert!(refusal("other").contains("would share their recordings"));
    assert!(refusal("empty").contains("no suite"));
}

#[test]
fn the_schema_accepts_short_forms_and_refuses_unknown_keys() {
    let schema = jsonschema::validator_for(&suite::json_schema()).unwrap();
    let checks = json!([
        "no_loops", { "not": { "called": "refund" } }, { "called": { "tool": "a", "times": { "max": 2 } } },
        { "path": "$.n", "equals": 3 }, { "max_latency": "2s" }, { "command": ["sh", "check.sh"] },
    ]);
    let suite = json!({
        "extends": "_base.yaml", "agent": { "system": { "file": "p.md" } }, "tolerance": { "cost": "5%" }, "trials": 2,
        "cases": [{ "input": "hi", "expect": checks }, { "turns": ["a", { "input": "b" }], "skip": true }],
    });
    schema.validate(&suite).unwrap();
    assert!(!schema.is_valid(&json!({ "cases": [{ "expect": [{ "contians": "x" }] }] })));
}

#[test]
fn the_shipped_suites_load() {
    for path in suite::discover(&["suites".into()]).unwrap() {
        assert!(!suite::load(&path, &Overrides::default()).unwrap().cases.is_empty());
    }
}
