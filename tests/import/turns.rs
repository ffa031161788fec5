//! Turns, agents and results in spans that hold more than one plain loop.

use serde_json::{Value, json};

use super::{imported, lines};

/// A model span at second `at`. `messages` alternate between the user and the model, whose reply is last.
pub fn chat(at: u64, system: &str, messages: &[&str]) -> Value {
    let message = |(index, text): (usize, &&str)| {
        let role = if index % 2 == 0 { "user" } else { "assistant" };
        json!({ "role": role, "content": text })
    };
    let mut input: Vec<Value> = messages.iter().enumerate().map(message).collect();
    let output = input.pop();
    input.insert(0, json!({ "role": "system", "content": system }));
    let attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "m",
        "gen_ai.input.messages": input, "gen_ai.output.messages": [output],
    });
    span(at, "chat", attributes)
}

fn span(at: u64, name: &str, attributes: Value) -> Value {
    json!({
        "trace_id": "a1", "span_id": format!("b{at}"), "name": name, "attributes": attributes,
        "start_time": 1_800_000_000 + at, "end_time": 1_800_000_001 + at,
    })
}

fn turns(spans: &[Value]) -> String {
    let trace = imported(lines(spans));
    let turns = trace["turns"].as_array().unwrap().iter();
    let turns = turns.map(|turn| format!("{} {}: {}", turn["first_round"], turn["input"], turn["answer"]));
    turns.collect::<Vec<_>>().join(", ").replace('"', "")
}

#[test]
fn side_calls_neither_lose_nor_invent_a_turn() {
    let (first, second) = (chat(10, "Help.", &["u1", "a1"]), chat(20, "Help.", &["u1", "a1", "u2", "a2"]));
    let with = |side: &[Value]| turns(&[&[first.clone(), second.clone()], side].concat());
    assert_eq!(with(&[chat(5, "Title.", &["name it", "t"])]), "1 u1: a1, 3 u2: a2");
    assert_eq!(with(&[chat(15, "Title.", &["name it", "t"])]), "1 u1: a1, 3 u2: a2");
    assert_eq!(with(&[chat(25, "Title.", &["name it", "t"])]), "1 u1: a1, 2 u2: a2");
    assert_eq!(with(&[chat(15, "Guard.", &["u1", "a1", "u2", "safe"])]), "1 u1: a1, 2 u2: a2");
    assert_eq!(with(&[chat(15, "Help.", &["u1", "a1", "suggest", "s"])]), "1 u1: a1, 3 u2: a2");
    assert_eq!(with(&[chat(25, "Title.", &["u1", "a1", "u2", "a2", "name it", "t"])]), "1 u1: a1, 2 u2: a2");
}

#[test]
fn a_turn_outlives_a_changed_history_or_agent() {
    let first = chat(10, "Help. It is 9:00.", &["u1", "a1"]);
    let with = |later: &[Value]| turns(&[std::slice::from_ref(&first), later].concat());
    assert_eq!(with(&[chat(20, "Help. It is 9:05.", &["u1", "**a1**", "u2", "a2"])]), "1 u1: a1, 2 u2: a2");
    let routed =
        [chat(15, "Route.", &["Who takes u2?", "billing"]), chat(20, "Bill.", &["u1", "a1", "u2", "a2"])];
    assert_eq!(with(&routed), "1 u1: a1, 2 u2: a2");
    let afresh = [chat(20, "Help.", &["u1", "a1", "u2", "a2"]), chat(30, "Help.", &["u3", "a3"])];
    assert_eq!(with(&afresh), "1 u1: a1, 2 u2: a2, 3 u3: a3");
}

#[test]
fn a_pipeline_or_a_text_loop_is_one_turn() {
    assert_eq!(turns(&[chat(10, "Plan.", &["u1", "plan"]), chat(20, "Write.", &["plan", "a1"])]), "1 u1: a1");
    let acts =
        [chat(10, "Act.", &["u1", "look"]), chat(20, "Act.", &["u1", "look", "Observation: rain", "a1"])];
    assert_eq!(turns(&acts), "1 u1: a1");
}

#[test]
fn an_agent_is_named_by_its_span_or_else_by_its_prompt() {
    let mut within = chat(11, "Help.", &["u1", "a1"]);
    within["parent_id"] = "b10".into();
    let agent = span(10, "invoke_agent 客服", json!({ "gen_ai.operation.name": "invoke_agent" }));
    let alone = imported(lines(&[agent.clone(), within.clone()]));
    assert_eq!(alone["rounds"][0].get("agent"), None);

    let others = [chat(20, "Title.", &["x", "t"]), chat(30, "Title. Be brief.", &["y", "t"])];
    let trace = imported(lines(&[&[agent, within], others.as_slice()].concat()));
    let rounds = &trace["rounds"];
    assert_eq!(rounds[0]["agent"], "客服");
    assert!(rounds[1]["agent"].as_str().unwrap().starts_with("agent-"));
    assert_eq!(rounds[1]["agent"], rounds[2]["agent"]);
    assert_eq!((&rounds[1]["start_ms"], &rounds[1]["end_ms"]), (&json!(9000), &json!(10_000)));
}

#[test]
fn a_tool_span_goes_to_the_call_with_its_arguments_or_to_none() {
    let mut asks = chat(10, "Help.", &["Weather?", ""]);
    let call = |city| json!({ "type": "tool_call", "name": "weather", "arguments": { "city": city } });
    asks["attributes"]["gen_ai.output.messages"] =
        json!([{ "role": "assistant", "parts": [call("Oslo"), call("Lima"), call("Rome")] }]);
    let ran = |at, arguments: &str, result: &str| {
        let attributes =
            json!({ "openinference.span.kind": "TOOL", "input.value": arguments, "output.value": result });
        span(at, "weather", attributes)
    };
    let spans = [asks, ran(12, "{'city': 'Rome'}", "sun"), ran(13, "Paris", "fog"), ran(14, "Oslo", "snow")];
    let trace = imported(lines(&spans));
    let calls = trace["rounds"][0]["tool_calls"].as_array().unwrap().iter();
    assert_eq!(calls.map(|call| call["result"].clone()).collect::<Value>(), json!(["snow", null, "sun"]));
}
