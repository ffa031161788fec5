//! What the importer cannot read is a named gap or a refusal, never a blank message or a smaller number.

use serde_json::{Value, json};

use crate::import::instrumentors::{call, chat, counts, figures, question, said, span, tool, with};
use crate::import::{imported, lines};
use crate::support::Project;

const TOKENS: Option<(u64, u64)> = Some((40, 20));

#[track_caller]
fn assert_gap(trace: &Value, gap: &str, note: &str) {
    let mut gaps = trace["gaps"].as_array().unwrap().clone();
    gaps.retain(|gap| !matches!(gap.as_str(), Some("wire_form" | "tool_schemas" | "usage")));
    assert_eq!(gaps, [gap], "{trace}");
    assert!(trace["notes"].to_string().contains(note), "{note:?} is not in {}", trace["notes"]);
}

fn one_call(attributes: Value) -> Value {
    imported(span("a", "", (0, 900), attributes).to_string())
}

#[test]
fn a_reply_that_is_not_understood_is_a_gap() {
    let reply = |fields| with(json!({ "role": "assistant" }), fields);
    for (output, note) in [
        (reply(json!({ "content": [{ "type": "toolCall", "name": "rain" }] })), "a part of type `toolCall`"),
        (reply(json!({ "utterance": "No." })), "the field `utterance`"),
        (
            reply(json!({ "content": "One moment.", "function_calls": [{ "fn": "rain" }] })),
            "`function_calls`",
        ),
        (reply(json!({ "tool_calls": [{ "name": "rain", "payload": { "city": "Graz" } }] })), "`tool_calls`"),
        (reply(json!({ "content": "One moment.", "finish_reason": "tool_calls" })), "stops for a tool call"),
        (reply(json!({ "content": "Done.", "actions": [{ "name": "rain" }] })), "the field `actions`"),
        (reply(json!({ "content": "" })), "an empty reply"),
        (json!({ "result": { "tool_calls": [call("c1", "Graz")] } }), "an unknown shape"),
    ] {
        assert_gap(&one_call(chat(&[question()], &[output], TOKENS)), "replies", note);
    }
}

#[test]
fn an_input_that_is_not_understood_is_a_gap() {
    for (input, note) in [
        (json!([{ "role": "user", "content": [{ "type": "hologram" }] }]), "a part of type `hologram`"),
        (json!([{ "role": "narrator", "content": "It rains." }, question()]), "the role `narrator`"),
        (json!([{ "role": "tool", "tool_call_id": "c1", "content": "wet" }, question()]), "without its call"),
        (json!({ "query": "Rain?" }), "the field `query`"),
        (json!(r#"[{"role": "user", "content": "Ra"#), "JSON that was cut off"),
        (Value::Null, "round 1 has no input"),
    ] {
        let attributes = with(chat(&[], &[said("No.")], TOKENS), json!({ "gen_ai.input.messages": input }));
        assert_gap(&one_call(attributes), "inputs", note);
    }
}

#[test]
fn a_missing_reply_is_taken_from_the_next_request_or_else_named() {
    let asked = json!({ "role": "assistant", "tool_calls": [call("c1", "成都")] });
    let history = [question(), asked, json!({ "role": "tool", "tool_call_id": "c1", "content": "wet" })];
    let file = |last: &[Value]| {
        let first = span("a", "", (0, 900), chat(&[question()], &[], TOKENS));
        lines(&[first, span("b", "", (1000, 1900), chat(&history, last, TOKENS))])
    };
    let mended = imported(file(&[said("Yes.")]));
    assert_eq!(mended["rounds"][0]["tool_calls"][0]["result"], "wet");
    assert_eq!(mended["gaps"], json!(["wire_form", "tool_schemas"]));

    assert_gap(&imported(file(&[])), "replies", "round 2 has no reply");
    let project = Project::new();
    project.write("input", file(&[])).run("import input").exits(0).never_says("capture was off");
    project.run("show last --round 2").exits(0).says("wet");
}

#[test]
fn a_tool_run_that_no_reply_asks_for_is_kept_and_named() {
    let ran = span("b", "", (901, 950), tool("rain", json!({ "city": "Graz" }), "dry"));
    let file = |reply| lines(&[span("a", "", (0, 900), chat(&[question()], &[reply], TOKENS)), ran.clone()]);
    let unasked = imported(file(said("Action: rain(Graz)")));
    assert_gap(&unasked, "unasked", "a run of `rain`");
    assert_eq!(unasked["totals"]["tool_calls"], 1);

    let contrary = imported(file(json!({ "role": "assistant", "tool_calls": [call("c1", "成都")] })));
    assert_gap(&contrary, "unasked", "a run of `rain`");
    assert_eq!(
        json!([contrary["totals"]["tool_calls"], contrary["rounds"][0]["tool_calls"][0]["result"]]),
        json!([1, null])
    );
}

#[test]
fn a_total_that_the_rounds_do_not_add_up_to_is_a_gap() {
    let under = |total| {
        let agent = with(json!({ "gen_ai.operation.name": "invoke_agent" }), counts(Some(total)));
        let round =
            |id, start| span(id, "agent", (start, start + 400), chat(&[question()], &[said("No.")], TOKENS));
        imported(lines(&[span("agent", "", (0, 2000), agent), round("b", 1), round("c", 500)]))
    };
    assert_eq!(under((80, 40))["gaps"], json!(["wire_form"]));
    assert_gap(&under((120, 60)), "totals", "counts 180 tokens, and the calls within it 120");
    assert_gap(&under((50, 25)), "totals", "counts 75 tokens");
}

#[test]
fn counts_for_one_side_alone_are_unknown() {
    for tokens in [(40, 0), (0, 20)] {
        let trace = one_call(chat(&[question()], &[said("No.")], Some(tokens)));
        assert_eq!(
            (figures(&trace), &trace["gaps"]),
            (json!([1, 0, null, null]), &json!(["wire_form", "usage"]))
        );
    }
}

#[test]
fn a_list_with_an_unknown_role_is_refused() {
    let turn = |from: &str, value: &str| json!({ "from": from, "value": value });
    for (file, cause) in [
        (
            json!({ "conversations": [turn("human", "Rain?"), turn("function_call", "{}"), turn("gpt", "No.")] }),
            "`function_call`",
        ),
        (
            json!({ "messages": [{ "type": "user", "content": "Rain?" }, { "type": "bot", "content": "No." }] }),
            "`bot`",
        ),
        (json!([question(), said("Wait."), { "role": "toolResult", "content": "wet" }]), "`toolResult`"),
        (json!({ "messages": [question(), { "speaker": "bot", "text": "No." }] }), "message 2 has no role"),
    ] {
        let project = Project::new();
        project.write("input", file.to_string()).run("import input").exits(2).says(cause).never_says("Added");
    }
}

#[test]
fn a_list_that_hides_a_call_or_a_reply_has_a_gap() {
    let tagged = [
        question(),
        said("<tool_call>rain</tool_call>"),
        json!({ "role": "tool", "content": "wet" }),
        said("Yes."),
    ];
    assert_gap(&imported(json!({ "messages": tagged }).to_string()), "replies", "follows no call");
    let ranked = json!({ "messages": [question(), said("No."), question()], "chosen": said("Still no.") });
    assert_gap(&imported(ranked.to_string()), "replies", "the field `chosen`");
}

fn exchange(method: &str, path: &str, request: Value, response: Value) -> Value {
    json!({
        "request": { "method": method, "uri": format!("http://localhost/v1{path}"), "parsed_body": request },
        "response": { "status": { "code": 200 }, "parsed_body": response },
    })
}

fn response(status: &str, output: Value, tokens: Option<(u64, u64)>) -> Value {
    let usage = tokens.map(|(input, output)| json!({ "input_tokens": input, "output_tokens": output }));
    json!({ "id": "resp_1", "object": "response", "status": status, "output": output, "usage": usage })
}

#[test]
fn a_cassettes_compaction_is_counted_and_an_unknown_paid_call_is_reported() {
    let request = json!({ "model": "m", "input": [question()] });
    let asked =
        exchange("POST", "/responses", request.clone(), response("completed", json!([said("No.")]), TOKENS));
    let other =
        |path| exchange("POST", path, request.clone(), response("completed", json!([]), Some((500, 90))));
    let cassette = |path| json!({ "interactions": [other(path), asked] }).to_string();
    let project = Project::new();
    project.write("input", cassette("/responses/compact")).run("import input").exits(0);
    let listed = project.run("list --json").json()[0].take();
    assert_eq!(
        json!([listed["rounds"], listed["usage"]["input"], listed["usage"]["output"]]),
        json!([1, 540, 110])
    );
    project
        .write("input", cassette("/oracle"))
        .run("import input")
        .exits(2)
        .says("does not read calls to /v1/oracle");
}

#[test]
fn a_background_round_takes_the_reply_that_was_fetched_or_else_has_a_gap() {
    let request = json!({ "model": "m", "input": [question()], "background": true });
    let poll = |reply| exchange("GET", "/responses/resp_1?stream=false", Value::Null, reply);
    let done = || poll(response("completed", json!([said("No.")]), TOKENS));
    let all = [
        exchange("POST", "/responses", request, response("queued", json!([]), None)),
        poll(response("in_progress", json!([]), None)),
        done(),
        done(),
    ];
    let project = Project::new();
    project.write("input", json!({ "interactions": all }).to_string()).run("import input").exits(0);
    let (listed, trace) =
        (project.run("list --json").json()[0].take(), project.run("show last --json").json());
    assert_eq!(
        json!([listed["rounds"], listed["usage"]["input"], trace["turns"][0]["answer"], trace["gaps"]]),
        json!([1, 40, "No.", []])
    );
    assert_gap(&imported(json!({ "interactions": all[..2] }).to_string()), "replies", "in the background");
}

#[test]
fn a_tool_loop_that_an_sdk_ran_within_one_call_is_a_gap() {
    let turn = |role: &str| json!({ "role": role, "parts": [{ "text": "No." }] });
    let history = ["user", "model", "user"].map(turn);
    let response = json!({ "candidates": [{ "content": turn("model") }], "automatic_function_calling_history": history });
    let trace = one_call(with(
        chat(&[question()], &[said("No.")], TOKENS),
        json!({ "output.value": response.to_string() }),
    ));
    assert_eq!(trace["gaps"], json!(["wire_form", "replies", "totals"]));
}

#[test]
fn a_system_prompt_that_only_the_agents_span_has_is_a_gap() {
    let agent = span(
        "agent",
        "",
        (0, 999),
        json!({ "gen_ai.operation.name": "invoke_agent", "system_prompt": "Be brief." }),
    );
    let trace =
        imported(lines(&[agent, span("a", "agent", (1, 900), chat(&[question()], &[said("No.")], TOKENS))]));
    assert_eq!(trace["gaps"], json!(["wire_form", "system_prompt"]));
}

#[test]
fn a_lists_own_total_is_held_against_its_messages() {
    let reply = |input: u64| {
        with(said("No."), json!({ "usage": { "prompt_tokens": input, "completion_tokens": 5 }, "cost": 0.5 }))
    };
    let list = |fields| {
        imported(
            with(json!({ "messages": [question(), reply(10), question(), reply(20)] }), fields).to_string(),
        )
    };
    for (fields, note) in [
        (
            json!({ "usage": { "prompt_tokens": 3000, "completion_tokens": 100 } }),
            "3100 tokens, and its messages 40",
        ),
        (json!({ "usage": { "total_tokens": 3100 } }), "3100 tokens"),
        (json!({ "metadata": { "total_tokens": 30 } }), "30 tokens"),
        (json!({ "total_cost": 9 }), "costs $9"),
    ] {
        assert_gap(&list(fields), "totals", note);
    }
    for tokens in [40, 25] {
        assert_eq!(
            list(json!({ "usage": { "total_tokens": tokens }, "cost": 1 }))["gaps"],
            json!(["wire_form"])
        );
    }
}
