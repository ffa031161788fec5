//! The ways in which instrumentors repeat, split and rename what one call was. All spans are made up.

use serde_json::{Value, json};

use crate::import::{imported, lines, stored};
use crate::support::Project;

pub(super) fn question() -> Value {
    json!({ "role": "user", "content": "Rain in 成都?" })
}

pub(super) fn said(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

pub(super) fn call(id: &str, city: &str) -> Value {
    let function = json!({ "name": "rain", "arguments": json!({ "city": city }).to_string() });
    json!({ "id": id, "type": "function", "function": function })
}

/// Its name is its id. Times are in milliseconds.
pub(super) fn span(id: &str, parent: &str, (start, end): (u64, u64), attributes: Value) -> Value {
    let time = |ms| 1_780_000_000_000 + ms;
    json!({
        "trace_id": "a1", "span_id": id, "parent_span_id": parent, "name": id,
        "start_time": time(start), "end_time": time(end), "attributes": attributes,
    })
}

pub(super) fn chat(input: &[Value], output: &[Value], tokens: Option<(u64, u64)>) -> Value {
    let mut attributes = json!({ "gen_ai.operation.name": "chat" });
    attributes["gen_ai.input.messages"] = input.into();
    attributes["gen_ai.output.messages"] = output.into();
    with(attributes, counts(tokens))
}

pub(super) fn counts(tokens: Option<(u64, u64)>) -> Value {
    let (input, output) = tokens.unzip();
    json!({ "gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output })
}

pub(super) fn with(mut value: Value, more: Value) -> Value {
    value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    value
}

pub(super) fn tool(name: &str, arguments: Value, result: &str) -> Value {
    json!({ "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result })
}

/// Rounds, tool calls, and tokens in and out.
pub(super) fn figures(trace: &Value) -> Value {
    let totals = &trace["totals"];
    json!([totals["rounds"], totals["tool_calls"], totals["usage"]["input"], totals["usage"]["output"]])
}

fn answered(text: &str, tokens: Option<(u64, u64)>) -> Value {
    chat(&[question()], &[said(text)], tokens)
}

fn generation(fields: Value) -> String {
    let call = json!({ "id": "g", "type": "GENERATION", "input": [question()], "output": said("No.") });
    json!({ "id": "t", "observations": [with(call, fields)] }).to_string()
}

#[test]
fn one_call_in_several_spans_is_one_round() {
    let whole = || span("inner", "outer", (5, 900), answered("No.", Some((40, 7))));
    let bare = with(json!({ "gen_ai.operation.name": "chat" }), counts(Some((40, 7))));
    let flat = with(bare.clone(), json!({ "gen_ai.prompt": "user: Rain in 成都?" }));
    let beside = |attributes| span("beside", "", (2, 950), attributes);
    let reply = |time| span("reply", "", time, chat(&[], &[said("No.")], Some((40, 7))));
    let request = span("request", "", (0, 300), chat(&[question()], &[], None));
    let pending = with(answered("No.", None), json!({ "logfire.span_type": "pending_span" }));
    for spans in [
        vec![span("outer", "", (0, 950), answered("No.", Some((11, 2)))), whole()],
        vec![
            span("outer", "", (0, 950), answered("No.", Some((400, 70)))),
            span("in", "outer", (5, 900), flat),
        ],
        vec![beside(answered("No.", Some((40, 7)))), whole()],
        vec![beside(answered("No.", Some((40, 8)))), whole()],
        vec![beside(answered("No.", None)), whole()],
        vec![beside(bare), whole()],
        vec![request.clone(), reply((800, 800))],
        vec![request, reply((800, 900)), span("end", "", (901, 902), chat(&[], &[], None))],
        vec![
            span("outer", "", (0, 950), answered("No.", Some((40, 7)))),
            span("failed", "outer", (1, 4), with(chat(&[], &[], None), json!({ "error.type": "timeout" }))),
            span("retried", "outer", (5, 900), chat(&[], &[], Some((40, 7)))),
        ],
        vec![span("OpenAI._prepare_chat_with_tools", "", (0, 2), answered("{}", None)), whole()],
        vec![whole(), span("announced", "inner", (5, 5), pending)],
    ] {
        let trace = imported(lines(&spans));
        assert_eq!(figures(&trace), json!([1, 0, 40, 7]), "{}", lines(&spans));
        assert_eq!(trace["turns"], json!([{ "first_round": 1, "input": "Rain in 成都?", "answer": "No." }]));
        assert_eq!(trace["gaps"], json!(["wire_form"]), "{}", lines(&spans));
    }
}

#[test]
fn calls_that_only_look_alike_stay_apart() {
    let first = || span("first", "", (0, 900), answered("No.", Some((40, 7))));
    let second = |parent, time, attributes| span("second", parent, time, attributes);
    let other_question = chat(&[json!({ "role": "user", "content": "Fog?" })], &[said("No.")], Some((40, 7)));
    let named = |id: &str| with(answered("No.", Some((40, 7))), json!({ "gen_ai.response.id": id }));
    for (spans, expected) in [
        (
            [first(), with(second("", (1, 800), answered("No.", Some((40, 7)))), json!({ "name": "first" }))],
            (80, 14),
        ),
        ([first(), second("", (900, 1800), answered("No.", Some((40, 7))))], (80, 14)),
        ([first(), second("", (1, 800), answered("Yes.", Some((40, 7))))], (80, 14)),
        ([first(), second("", (1, 800), other_question)], (80, 14)),
        ([span("first", "", (0, 900), named("r1")), second("", (1, 800), named("r2"))], (80, 14)),
        ([first(), second("first", (1, 800), answered("A title", Some((9, 3))))], (49, 10)),
    ] {
        assert_eq!(
            figures(&imported(lines(&spans))),
            json!([2, 0, expected.0, expected.1]),
            "{}",
            lines(&spans)
        );
    }
}

#[test]
fn parallel_samples_that_two_instrumentors_report_count_once_each() {
    let report = |id: &str, name: &str, start| {
        with(span(id, "", (start, 900), answered("No.", Some((40, 7)))), json!({ "name": name }))
    };
    let spans =
        [report("a", "chain", 0), report("b", "chain", 1), report("c", "sdk", 2), report("d", "sdk", 3)];
    assert_eq!(figures(&imported(lines(&spans))), json!([2, 0, 80, 14]));
}

#[test]
fn tool_calls_are_read_in_each_frameworks_shape() {
    let cities = [("c1", "成都"), ("c2", "Graz")];
    let each = |shape: &dyn Fn(&str, &str) -> Value| Value::from(cities.map(|(id, city)| shape(id, city)));
    let block = |id: &str, city: &str| json!({ "type": "tool_use", "id": id, "name": "rain", "input": { "city": city } });
    let part = |id: &str, city: &str| json!({ "type": "tool_call", "id": id, "name": "rain", "arguments": { "city": city } });
    let as_text = each(&|id, city| json!({ "type": "text", "content": block(id, city).to_string() }));
    let repeated = [as_text, each(&part)].map(|parts| parts.as_array().unwrap().clone()).concat();
    let marked = |id: &str, city: &str| json!({ "message_content": { "type": "tool_use" }, "tool_call": call(id, city) });
    for output in [
        each(&|id, city| json!({ "toolCallId": id, "toolName": "rain", "input": { "city": city } })),
        each(&block),
        each(&call),
        each(
            &|id, city| json!({ "role": "assistant", "parts": [part(id, city)], "finish_reason": "tool_call" }),
        ),
        each(&|id, city| json!({ "role": "assistant", "content": json!([call(id, city)]).to_string() })),
        json!([{ "role": "assistant", "parts": repeated }]),
        json!({ "role": "assistant", "contents": each(&marked), "tool_calls": each(&call) }),
    ] {
        let round = imported(generation(json!({ "output": output.to_string() })))["rounds"][0].take();
        let calls = round["tool_calls"].as_array().unwrap().iter();
        let calls: Vec<_> = calls.map(|call| json!([call["name"], call["arguments"]["city"]])).collect();
        assert_eq!(json!(calls), json!([["rain", "成都"], ["rain", "Graz"]]), "{output}");
        assert_eq!(round["text"].as_str().unwrap_or_default(), "", "{output}");
    }
}

#[test]
fn a_structured_answer_stays_text() {
    for answer in
        [json!({ "message": "No.", "sure": true }), json!({ "role": "pilot" }), json!({ "type": "user" })]
    {
        let trace = imported(generation(json!({ "output": answer.to_string() })));
        assert_eq!(trace["rounds"][0]["text"], answer.to_string());
    }
}

#[test]
fn tokens_are_read_under_any_name() {
    for (usage, cached) in [
        (json!({ "Input": 90, "Output": 30 }), 0),
        (json!({ "input": 90, "output": 10, "total": 120 }), 0),
        (json!({ "input": 90, "total": 120 }), 0),
        (json!({ "input": 26, "input_cache_read": 64, "output": 10, "output_reasoning": 20 }), 64),
        (json!({ "input": 90, "input_cached_tokens": 64, "output": 30, "total": 120 }), 64),
        (json!({ "PromptTokens": 90, "CompletionTokens": 30 }), 0),
        (
            json!({ "inputTokens": 26, "cacheReadInputTokens": 64, "outputTokens": 30, "totalTokens": 120 }),
            64,
        ),
        (json!({ "input_tokens": 26, "cache_read_input_tokens": 64, "output_tokens": 30 }), 64),
        (
            json!({ "prompt_tokens": 90, "prompt_tokens_details": { "cached_tokens": 64 }, "completion_tokens": 30 }),
            64,
        ),
        (json!({ "prompt_token_count": 90, "candidates_token_count": 10, "thoughts_token_count": 20 }), 0),
    ] {
        let of_sdk =
            with(answered("No.", None), json!({ "langfuse.observation.usage_details": usage.to_string() }));
        for file in
            [generation(json!({ "usageDetails": usage })), span("a", "", (0, 900), of_sdk).to_string()]
        {
            let read = imported(file)["totals"]["usage"].take();
            assert_eq!(
                json!([read["input"], read["cache_read"], read["output"]]),
                json!([90, cached, 30]),
                "{usage}"
            );
        }
    }
}

#[test]
fn a_price_for_too_few_tokens_is_not_kept() {
    let priced = |total: u64| {
        let usage = json!({ "input": 1000, "output": 1000, "total": total });
        let fields = json!({ "model": "no-such-model", "usageDetails": usage, "totalCost": 0.5 });
        imported(generation(fields))["totals"]["cost_usd"].take()
    };
    assert_eq!([priced(2000), priced(5000)], [json!(0.5), Value::Null]);
}

#[test]
fn a_tools_span_gives_its_result_to_the_call_with_its_arguments() {
    let asked = json!({ "role": "assistant", "tool_calls": [call("c1", "成都"), call("c2", "Graz")] });
    let of_langfuse = |city: &str, result: &str| {
        let input = json!({ "args": [], "kwargs": { "city": city } }).to_string();
        json!({ "langfuse.observation.type": "tool", "langfuse.observation.input": input, "langfuse.observation.output": result })
    };
    let of_logfire = |city: &str, result: &str| {
        let input = json!({ "city": city }).to_string();
        json!({ "logfire.msg_template": "Function: {name}", "name": "rain", "input": input, "output": result })
    };
    let of_langchain = |city: &str, result: &str| {
        let message = json!({ "type": "tool", "data": { "content": result, "tool_call_id": city } });
        json!({ "openinference.span.kind": "TOOL", "input.value": city, "output.value": message.to_string() })
    };
    let shapes = [&of_langfuse as &dyn Fn(&str, &str) -> Value, &of_logfire, &of_langchain];
    for shape in shapes {
        let ran = |id, time, attributes| with(span(id, "", time, attributes), json!({ "name": "tool.rain" }));
        let trace = imported(lines(&[
            span("a", "", (0, 900), chat(&[question()], std::slice::from_ref(&asked), Some((40, 7)))),
            ran("b", (901, 950), shape("Graz", "dry")),
            span("again", "b", (902, 949), tool("rain", json!({ "city": "Graz" }), "dry")),
            ran("c", (903, 950), shape("成都", "wet")),
        ]));
        let calls = &trace["rounds"][0]["tool_calls"];
        assert_eq!(json!([calls[0]["result"], calls[1]["result"]]), json!(["wet", "dry"]), "{trace}");
        assert_eq!((figures(&trace), &trace["notes"]), (json!([1, 2, 40, 7]), &json!([])));
    }
}

#[test]
fn a_call_is_read_from_a_list_of_events() {
    let event = |name: &str, fields| with(fields, json!({ "event.name": name }));
    let events = json!([
        event("gen_ai.user.message", question()),
        event("gen_ai.choice", json!({ "message": said("No.") }))
    ]);
    let attributes = json!({ "gen_ai.operation.name": "chat", "events": events.to_string() });
    let trace = imported(span("a", "", (0, 900), attributes).to_string());
    assert_eq!(trace["turns"], json!([{ "first_round": 1, "input": "Rain in 成都?", "answer": "No." }]));
}

#[test]
fn results_are_read_in_each_frameworks_shape() {
    let asked = json!({ "role": "assistant", "tool_calls": [call("c1", "成都"), call("c2", "Graz")] });
    let each = |shape: &dyn Fn(&str, &str) -> Value| vec![shape("c2", "dry"), shape("c1", "wet")];
    let listed = each(&|id, text| json!({ "call_id": id, "content": text }).to_string().into());
    for results in [
        each(
            &|id, text| json!({ "role": "tool", "tool_call_id": id, "contents": [{ "message_content": { "text": text } }] }),
        ),
        each(
            &|id, text| json!({ "role": "user", "content": [{ "toolResult": { "toolUseId": id, "content": [{ "text": text }] } }] }),
        ),
        vec![json!({ "message": { "role": "function" }, "function": listed })],
    ] {
        let history = [vec![question(), asked.clone()], results].concat();
        let first = span("a", "", (0, 900), chat(&[question()], std::slice::from_ref(&asked), None));
        let trace =
            imported(lines(&[first, span("b", "", (1000, 1900), chat(&history, &[said("Yes.")], None))]));
        let calls = &trace["rounds"][0]["tool_calls"];
        assert_eq!(json!([calls[0]["result"], calls[1]["result"]]), json!(["wet", "dry"]), "{history:?}");
    }
}

#[test]
fn one_message_for_all_results_is_no_single_calls() {
    let asked = json!({ "role": "assistant", "tool_calls": [call("c1", "成都"), call("c2", "Graz")] });
    for role in ["tool-response", "tool"] {
        let history = [question(), json!({ "role": role, "content": "Observation:\nwet\ndry" })];
        let trace = imported(lines(&[
            span("a", "", (0, 900), chat(&[question()], std::slice::from_ref(&asked), None)),
            span("b", "", (901, 902), tool("rain", json!({ "city": "成都" }), "wet")),
            span("c", "", (903, 904), tool("rain", json!({ "city": "Graz" }), "dry")),
            span("d", "", (1000, 1900), chat(&history, &[said("Yes.")], None)),
        ]));
        let calls = &trace["rounds"][0]["tool_calls"];
        assert_eq!(json!([calls[0]["result"], calls[1]["result"]]), json!(["wet", "dry"]), "{role}");
    }
}

#[test]
fn a_providers_own_tool_is_a_call_in_a_span_too() {
    let blocks = json!([
        { "type": "server_tool_use", "id": "s1", "name": "web_search", "input": { "query": "rain" } },
        { "type": "web_search_tool_result", "tool_use_id": "s1", "content": "dry" },
        { "type": "text", "text": "No." },
    ]);
    let trace = imported(generation(json!({ "output": { "role": "assistant", "content": blocks } })));
    assert_eq!((&trace["totals"]["tool_calls"], &trace["notes"]), (&json!(1), &json!([])));
}

#[test]
fn a_stored_trace_that_counts_a_call_twice_is_replaced() {
    let report = |id, time| span(id, "", time, answered("No.", Some((40, 7))));
    let project = Project::new();
    project
        .write("apart", lines(&[report("a", (0, 900)), report("b", (1000, 1900))]))
        .run("import apart")
        .exits(0);
    project.write("joined", lines(&[report("a", (0, 900)), report("b", (5, 890))]));
    project.run("import joined").exits(0).says("Updated 1 trace");
    project.run("import joined").exits(0).says("Skipped 1 trace");
    assert_eq!(stored(&project).iter().map(|trace| trace.rounds().count()).collect::<Vec<_>>(), [1]);
}
