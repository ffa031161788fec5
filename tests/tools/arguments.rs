use crate::tools::scripted::{CASE, SUITE, ScriptedCalls};

const SHIP: &str = "
tools:
  - name: ship
    parameters:
      type: object
      properties:
        id: { type: string, pattern: '^SF' }
        speed: { enum: [slow, 加急] }
        boxes: { type: array, items: { $ref: '#/$defs/box' } }
      required: [id]
      additionalProperties: false
      $defs: { box: { type: object, properties: { kg: { type: number, maximum: 30 } }, required: [kg] } }
    responses: [{ result: shipped }]
";

#[test]
fn the_model_is_told_what_is_wrong_with_its_arguments() {
    let calls = [
        r#"{"parcel": 7}"#,
        r#"{"id": 7, "speed": "fast"}"#,
        r#"{"id": "A", "boxes": [{"kg": 31}, {}, {"kg": "2"}]}"#,
        r#"{"id": "SF1", "speed": "sl"#,
        r#"["SF1"]"#,
        "```json\n{'id': 'SF2',}\n```",
    ];
    let case = "cases: [{ name: c, input: Go., expect: [{ called: { tool: ship, args: { id: SF2 } } }] }]";
    let scripted = ScriptedCalls::new(&format!("{SHIP}{case}"), &calls.map(|call| ("ship", call)));
    scripted.record(0).says("the arguments of `ship` were not valid JSON");
    insta::assert_snapshot!(scripted.told());
}

#[test]
fn a_schema_that_is_not_valid_is_refused_before_any_call() {
    let scripted = ScriptedCalls::new(&format!("{SHIP}{CASE}"), &[]);
    scripted.project.edit(SUITE, "required: [id]", "required: id");
    insta::assert_snapshot!(scripted.project.run("run --record").exits(2).shown());
    assert_eq!(scripted.server.count(), 0);
}

#[test]
fn a_declared_json_result_is_repaired_but_never_completed() {
    let tools = r#"
tools:
  - name: look
    returns: json
    responses:
      - { result: "{'kg': 2,}", times: 1 }
      - { result: '{"kg": 2', times: 1 }
      - { result: '{ "kg": 3 }' }
"#;
    let calls = [("look", r#"{"n":1}"#), ("look", r#"{"n":2}"#), ("look", r#"{"n":3}"#)];
    let scripted = ScriptedCalls::new(&format!("{tools}{CASE}"), &calls);
    scripted.record(0).says("the result of `look` was not valid JSON");
    let cut_off = r#"The tool's result is cut off before the end of the JSON: {"kg": 2"#;
    assert_eq!(scripted.results(), [r#"{"kg":2}"#, cut_off, r#"{ "kg": 3 }"#]);
}
