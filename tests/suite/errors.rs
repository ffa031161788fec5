use super::*;

const TOOL: &str = "tools: [{ name: update_address, responses: [{ result: ok }] }]\n";

#[test]
fn a_mistake_is_shown_with_its_line() {
    let case = "cases: [{ input: hi, expect: [{ contains: x }] }]";
    let settings = [
        "trails: 3",
        "trials: 0",
        "trials: 2\ntrials: 3",
        "agent: { budget: { round: 3 } }",
        "agent: { system: { file: gone.md } }",
        "agent:\n  system: Rule: be kind",
        "models: [local/a]",
        "params: { stream: true }",
        "tolerance: { cost: 10 }",
        "prices: { local/small: { input: -1, output: 1 } }",
        "volatile: ['.+']",
        "volatile: ['\\d*']",
        "mask: ['(']",
        "variants: { short: { model: nowhere/x } }",
        "extends: a.yaml",
        "extends: _gone.yaml",
        "tools: [{ name: a }, { name: a }]",
        "tools: [{ name: a, responses: [{ when: { id: 1 } }] }]",
        "tools: [{ name: a, url: 'localhost:80' }]",
        "tools: [{ name: a, command: python3 a.py }]",
        "api_key: sk-proj-Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z",
    ];
    let checks = [
        "{ contians: x }",
        "{ contains: '' }",
        "{ contains: [a, b] }",
        "{ contains: a, max_rounds: 2 }",
        "{ regex: '运单(' }",
        "{ regex: 'a*' }",
        "{ path: status, equals: 1 }",
        "{ max_rounds: 2, ignore_case: true }",
        "{ called: refund }",
        "{ not: { called: update_adress } }",
        "{ called: { tool: update_address, times: { min: 0 } } }",
        "{ json_schema: { type: strng } }",
        "{ any: [] }",
        "{ ending: round }",
        "no_loop",
    ];
    let cases = [
        "{ input: hi }",
        "{ expect: [json] }",
        "{ name: a, input: x, expect: [json] }\n  - { name: a, input: y, expect: [json] }",
        "{ input: hi, expect: [json], tools: [{ name: update_adress, responses: [] }] }",
        "{ input: hi, expect: [json], history: [{ role: assistant, tool_calls: [{ name: find }] }] }",
        "{ input: hi, expect: [json], history: [{ role: tool, content: x }] }",
        "dataset: a.csv\n    input: {{ question }}",
    ];
    let texts = (settings.iter().map(|setting| format!("{setting}\n{case}")))
        .chain(
            checks.iter().map(|check| format!("{TOOL}cases:\n  - input: hi\n    expect:\n      - {check}")),
        )
        .chain(cases.iter().map(|case| format!("{TOOL}cases:\n  - {case}")));
    let project = Project::new();
    let errors: Vec<_> = texts.map(|text| load(&project, &text).map(|_| ()).expect_err(&text)).collect();
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn nesting_and_aliases_have_limits() {
    let project = Project::new();
    let deep = format!("params: {}{}", "[".repeat(100), "]".repeat(100));
    assert!(load(&project, &deep).unwrap_err().contains("limit of 64 levels"));
    let level = |n: usize| format!("  k{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
    let wide = format!("params:\n  k0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    assert!(load(&project, &wide).unwrap_err().contains("aliases expand past the limit"));
}

#[test]
fn a_part_of_a_message_is_never_dropped_or_sent_as_json() {
    for (content, cause) in [
        ("[{ text: Look., image: a.png }]", "are two parts"),
        ("{ text: Look., image: a.png }", "are two parts"),
        ("{ type: input_audio, input_audio: { data: AAAA } }", "a part of a message is"),
    ] {
        let case = format!(
            "cases: [{{ input: a, expect: [json], history: [{{ role: user, content: {content} }}] }}]"
        );
        let error = load(&Project::new(), &case).map(|_| ()).expect_err(content);
        assert!(error.contains(cause), "{error}");
    }
}
