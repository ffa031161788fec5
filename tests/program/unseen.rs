//! Tool calls and charges that lie outside a plain reply. The bodies follow the vendors' SDKs.

use serde_json::{Value, json};

use crate::program::shop::*;
use crate::support::{Answer, Seen};

/// Posts `body` to `path`, with the model's name added.
fn posts(path: &str, mut body: Value) -> String {
    body["model"] = "model".into();
    format!("post \"$SCRIPTED_BASE_URL{path}\" '{body}'\n")
}

fn shop(model: impl FnMut(&Seen) -> Answer + Send + 'static, script: &str, checks: &str) -> Shop {
    Shop::served_by(model, "", script, &format!("cases: [{{ name: a, input: hi, expect: [{checks}] }}]"))
}

/// The status of each check, which must be the same when recorded and when replayed.
#[track_caller]
fn statuses(shop: &Shop) -> String {
    let [recorded, replayed] = ["run --record --json", "run --json"].map(|line| {
        let report = shop.run(line).json();
        let trial = &report["results"][0]["trials"][0];
        let checks =
            trial["checks"].as_array().unwrap().iter().map(|check| check["status"].as_str().unwrap());
        assert!(checks.len() > 0, "{trial:#}");
        checks.collect::<Vec<_>>().join(" ")
    });
    assert_eq!(recorded, replayed);
    recorded
}

fn response(status: &str, output: Value) -> Answer {
    let usage = (status == "completed").then(|| json!({ "input_tokens": 100, "output_tokens": 10 }));
    Answer::json(200, json!({ "id": "resp_1", "status": status, "output": output, "usage": usage }))
}

const REFUNDED: &str =
    "{ called: { tool: refund, args: { order: 7 }, times: 1 } }, { result_of: refund, equals: sent },
    { not: { called: refund } }, { not: { called: cancel } }";

#[test]
fn a_hosted_tool_is_a_call_with_its_result_in_every_protocol() {
    let replies = [
        (
            "/responses",
            json!({ "status": "completed", "output": [
            { "type": "mcp_list_tools", "id": "l", "tools": [] },
            { "type": "mcp_call", "id": "c", "name": "refund", "arguments": "{\"order\":7}", "output": "sent" }] }),
        ),
        (
            "/messages",
            json!({ "stop_reason": "end_turn", "content": [
            { "type": "mcp_tool_use", "id": "c", "name": "refund", "input": { "order": 7 } },
            { "type": "mcp_tool_result", "tool_use_id": "c", "content": [{ "type": "text", "text": "sent" }] }] }),
        ),
        (
            "/interactions",
            json!({ "status": "completed", "steps": [
            { "type": "mcp_server_tool_call", "id": "c", "name": "refund", "arguments": { "order": 7 } },
            { "type": "mcp_server_tool_result", "call_id": "c", "result": "sent" }] }),
        ),
    ];
    for (path, reply) in replies {
        let shop = shop(move |_| Answer::json(200, reply.clone()), &posts(path, json!({})), REFUNDED);
        assert_eq!(statuses(&shop), "pass pass fail pass", "{path}");
        shop.run("show last").says("run by the provider");
    }
}

#[test]
fn an_approved_call_counts_once_and_a_search_without_results_proves_nothing() {
    let model = |seen: &Seen| match seen.body["input"] == "yes" {
        true => response(
            "completed",
            json!([{ "type": "mcp_call", "id": "c", "approval_request_id": "r",
            "name": "refund", "arguments": "{\"order\":7}", "output": "sent" }]),
        ),
        false => response(
            "completed",
            json!([
            { "type": "web_search_call", "id": "s", "action": { "type": "search", "query": "退货" } },
            { "type": "mcp_approval_request", "id": "r", "name": "refund", "arguments": "{\"order\":7}" }]),
        ),
    };
    let script = ["hi", "yes"].map(|input| posts("/responses", json!({ "input": input }))).concat();
    let more = "{ calls: { exactly: [{ tool: web_search, args: { query: 退货 } }, refund] } },
        { not: { result_of: web_search, contains: fraud } }";
    assert_eq!(
        statuses(&shop(model, &script, &format!("{REFUNDED}, {more}"))),
        "pass pass fail pass pass error"
    );
}

#[test]
fn a_background_round_gets_its_reply_and_cost_and_a_replay_polls_once() {
    let mut polls = 0;
    let model = move |seen: &Seen| {
        polls += usize::from(seen.path.ends_with("resp_1"));
        match polls {
            0 => response("queued", json!([])),
            1 | 2 => response("in_progress", json!([])),
            _ => response(
                "completed",
                json!([{ "type": "function_call", "call_id": "c", "name": "refund", "arguments": "{}" }]),
            ),
        }
    };
    let ask = posts("/responses", json!({ "input": "hi", "background": true, "tools": [] }));
    let poll = "rm -f polls; until echo >> polls; fetch \"$SCRIPTED_BASE_URL/responses/resp_1\" | grep -q completed; do :; done";
    let shop = shop(
        model,
        &format!("{ask}{poll}"),
        "{ not: { called: refund } }, { max_cost: 0.0002 }, { max_rounds: 1 }",
    );
    assert_eq!(statuses(&shop), "fail pass pass");
    assert_eq!(shop.read("suites/polls"), "\n");
    let totals = shop.run("show last --json").json()["totals"].take();
    assert_eq!((&totals["cost_usd"], &totals["tool_calls"]), (&json!(0.0002), &json!(1)));

    let left = self::shop(|_| response("queued", json!([])), &ask, "{ not: { called: refund } }");
    left.run("run --record").exits(3).says("left running in the background");
}

#[test]
fn a_call_in_another_choice_is_seen() {
    let call = json!([{ "index": 0, "id": "c", "function": { "name": "refund", "arguments": "{}" } }]);
    let choices = move |field: &str| {
        json!({ "choices": [
            { "index": 0, field: { "content": "No." }, "finish_reason": "stop" },
            { "index": 1, field: { "content": "Yes.", "tool_calls": call }, "finish_reason": "tool_calls" }] })
    };
    let model = move |seen: &Seen| match seen.body["stream"] == true {
        true => Answer::raw(200, format!("data: {}\n\ndata: [DONE]\n\n", choices("delta"))),
        false => Answer::json(200, choices("message")),
    };
    let script =
        [false, true].map(|stream| posts("/chat/completions", json!({ "n": 2, "stream": stream }))).concat();
    let shop = shop(model, &script, "{ called: { tool: refund, times: 2 } }");
    assert_eq!(statuses(&shop), "pass");
    assert_eq!(shop.run("show last --json").json()["rounds"][1]["other_choices"], json!(["Yes."]));
}

#[test]
fn an_interaction_is_a_round_streamed_or_not() {
    let usage = json!({ "total_input_tokens": 100, "total_output_tokens": 4, "total_thought_tokens": 6 });
    let model = move |seen: &Seen| {
        let text = json!([{ "type": "model_output", "content": [{ "type": "text", "text": "Done." }] }]);
        if seen.body["stream"] != true {
            return Answer::json(
                200,
                json!({ "id": "i2", "status": "completed", "steps": text, "usage": usage }),
            );
        }
        let piece = |text| json!({ "event_type": "step.delta", "index": 0, "delta": { "type": "arguments_delta", "arguments": text } });
        let events = [
            json!({ "event_type": "step.start", "index": 0, "step": { "type": "function_call", "id": "c", "name": "refund", "arguments": {} } }),
            piece("{\"order\""),
            piece(":7}"),
            json!({ "event_type": "interaction.completed", "interaction": { "id": "i1", "status": "requires_action", "usage": usage } }),
        ];
        Answer::raw(200, events.map(|event| format!("data: {event}\n\n")).concat())
    };
    let result = json!([{ "type": "function_result", "call_id": "c", "result": "sent" }]);
    let script = posts("/v1beta/interactions", json!({ "input": "hi", "stream": true }))
        + &posts("/v1beta/interactions", json!({ "input": result, "previous_interaction_id": "i1" }));
    let shop = shop(model, &script, &format!("{REFUNDED}, {{ max_rounds: 1 }}"));
    assert_eq!(statuses(&shop), "pass pass fail pass fail");
    assert_eq!(shop.run("show last --json").json()["totals"]["cost_usd"], 0.0004);
}

#[test]
fn what_is_not_decoded_is_named_and_leaves_only_what_was_seen_decided() {
    let checks =
        "{ called: track }, { not: { called: track } }, { not: { called: refund } }, { called: refund },
        { calls: { only: [track] } }, no_loops, { max_rounds: 1 }, { max_tokens: 999 }";
    let model =
        |seen: &Seen| if seen.is_chat() { Answer::call("track", "{}") } else { Answer::json(200, json!({})) };
    let unknown = shop(model, &format!("ask hi\n{}", posts("/models/m:runAgent", json!({}))), checks);
    assert_eq!(statuses(&unknown), "pass fail error error error error error error");
    unknown.run("run").exits(3).says("POST /models/m:runAgent is not decoded");

    let model = |_: &Seen| response("completed", json!([{ "type": "errand", "name": "refund" }]));
    let script = posts("/responses", json!({ "tools": [] }));
    shop(model, &script, "{ not: { called: refund } }").run("run --record").exits(3).says("`errand` block");
}

#[test]
fn a_stream_without_usage_says_how_to_get_it() {
    let script = posts("/chat/completions", json!({ "stream": true }));
    let shop = shop(|_| Answer::text("hi").without_usage(), &script, "{ contains: hi }");
    shop.run("run --record").exits(0).says("include_usage");
    shop.run("show last").says("include_usage");
    shop.edit(SUITE, "contains: hi", "max_cost: 1").run("run").exits(3).says("include_usage");
}

#[test]
fn tools_that_show_only_in_a_replys_fields_are_calls() {
    let chat = |message| json!({ "choices": [{ "message": message, "finish_reason": "stop" }] });
    let pages = json!({ "urlMetadata": [{ "retrievedUrl": "https://shop.test" }] });
    let replies = [
        ("/chat/completions", "web_search", chat(json!({ "annotations": [{ "type": "url_citation" }] }))),
        (
            "/chat/completions",
            "refund",
            chat(json!({ "executed_tools": [{ "type": "mcp", "name": "refund" }] })),
        ),
        (
            "/models/model:generateContent",
            "url_context",
            json!({ "candidates": [{ "finishReason": "STOP", "urlContextMetadata": pages }] }),
        ),
    ];
    for (path, tool, reply) in replies {
        let check = format!("{{ calls: {{ exactly: [{tool}] }} }}");
        assert_eq!(
            statuses(&shop(move |_| Answer::json(200, reply.clone()), &posts(path, json!({})), &check)),
            "pass"
        );
    }
}

#[test]
fn a_conversation_that_the_provider_runs_is_not_taken_for_free() {
    let script = format!("ask hi\n{}", posts("/conversations", json!({ "inputs": "hi" })));
    let model = |seen: &Seen| if seen.is_chat() { echo(seen) } else { Answer::json(200, json!({})) };
    assert_eq!(statuses(&shop(model, &script, "{ max_cost: 1 }, { max_rounds: 1 }")), "error error");
}

#[test]
fn a_program_may_do_without_a_list_of_models_that_its_provider_does_not_offer() {
    for status in [403, 404] {
        let model = move |seen: &Seen| match seen.path.ends_with("/models") {
            true => Answer::error(status, "no list here"),
            false => echo(seen),
        };
        let script = r#"ask "$(fetch "$SCRIPTED_BASE_URL/models" | cut -c1-3)""#;
        let cases = format!("cases: [{{ input: hi, expect: [{{ equals: re {status} }}] }}]");
        let shop = Shop::served_by(model, "", script, &cases);
        for line in ["run --record", "run", "run --record"] {
            assert_eq!(shop.trials(line, 0), "pass/answered/1");
        }
        assert_eq!(shop.server.count(), 2);

        shop.edit(SCRIPT, script, r#"ask hi; fetch "$SCRIPTED_BASE_URL/models"; exit 1"#);
        shop.run("run --record").exits(3).says("no list here");
    }
}
