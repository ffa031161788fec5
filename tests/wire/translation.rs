//! Conversations that are moved to another protocol.

use evalharness::chat::{Json, Message, Model, Part, Protocol, Request, Role, ToolCall, ToolSchema};
use evalharness::wire::{self, Dialog, Opening};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::wire::properties::text;
use crate::wire::{PROTOCOLS, model};

fn conversation(rng: &mut Rng, protocol: Protocol) -> Request {
    let schema = json!({"type": "object", "properties": {"q": {"type": "string", "description": text(rng)}}, "required": ["q"], "additionalProperties": false});
    let tool = |name: &str| ToolSchema {
        name: name.into(),
        description: "Looks.".into(),
        parameters: Json::of(&schema),
    };
    let named = json!({"type": "function", "function": {"name": "find"}});
    let mut params = json!({
        "temperature": rng.f64(),
        "max_tokens": rng.u16(1..),
        "reasoning_effort": (["low", "high"][rng.usize(..2)]),
        "tool_choice": ([json!("auto"), json!("none"), json!("required"), named][rng.usize(..4)]),
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": true}},
    });
    let params = params.as_object_mut().unwrap();
    params.retain(|name, _| name == "max_tokens" || rng.bool());
    let (system, tools) = (rng.bool().then(|| text(rng)), [tool("find"), tool("fetch")]);
    let opening = Opening {
        system: system.as_deref(),
        tools: &tools,
        tools_off: false,
        params: Some(params),
        stream: rng.bool(),
    };
    let mut dialog = Dialog::new(&model(protocol), &opening);
    for turn in 0..rng.usize(1..4) {
        if turn > 0 {
            dialog.push(&Message::assistant(text(rng)));
        }
        let image = ["data:image/png;base64,AA+/", "https://example.test/a.png"].get(rng.usize(..4));
        let question = [Part::Text(text(rng))].into_iter().chain(image.map(|url| Part::Image((*url).into())));
        dialog.push(&Message::new(Role::User, question.collect()));
        for _ in 0..rng.usize(..3) {
            let call = |index: usize| ToolCall {
                // Ids may be missing, repeat in later rounds, or be of a form that some vendors reject.
                id: [String::new(), format!("call_{index}"), format!("functions.find:{index}")]
                    [rng.usize(..3)]
                .clone(),
                name: tools[index % 2].name.clone(),
                arguments: json!({"q": text(rng), "id": u64::MAX, "name": "find"}).to_string(),
            };
            let mut calls: Vec<ToolCall> = (0..2).map(call).collect();
            calls.truncate(rng.usize(1..=2));
            let said = rng.bool().then(|| Part::Text(text(rng)));
            let parts = said.into_iter().chain(calls.iter().cloned().map(Part::ToolCall));
            dialog.push(&Message::new(Role::Assistant, parts.collect()));
            rng.shuffle(&mut calls);
            dialog.push(&Message::results(calls.iter().map(|call| call.result(text(rng), false))));
        }
    }
    dialog.request().clone()
}

/// All that was said, with each call beside its result and no ids.
fn meaning(request: &Request) -> Value {
    let prompt = wire::decode_request(request);
    let said = prompt.messages.iter().flat_map(|message| {
        let is_said = |part: &&Part| matches!(part, Part::Text(_) | Part::Image(_));
        message.parts.iter().filter(is_said).map(|part| json!([message.role, part]))
    });
    let calls = evalharness::trace::pairs_in(&prompt.messages).into_iter().map(|(call, result)| {
        json!([call.unwrap().name, call.unwrap().arguments_value(), result.unwrap().content])
    });
    let roles: Vec<_> = prompt.messages.iter().map(|message| message.role).collect();
    json!([
        prompt.system,
        prompt.tools,
        prompt.stream,
        roles,
        said.collect::<Value>(),
        calls.collect::<Value>()
    ])
}

#[test]
fn there_and_back_keeps_the_meaning() {
    let mut rng = Rng::with_seed(11);
    for from in PROTOCOLS.repeat(30) {
        let request = conversation(&mut rng, from);
        for to in PROTOCOLS.into_iter().filter(|to| *to != from) {
            let there = wire::moved(&request, &model(to), &[]);
            let back = wire::moved(&there.request, &model(from), &[]);
            assert_eq!(meaning(&there.request), meaning(&request), "{from} to {to}");
            assert_eq!(meaning(&back.request), meaning(&request), "{from} to {to} and back");
            let params = |request| Value::from(wire::decode_request(request).params);
            assert_eq!(params(&back.request), params(&request), "{from} to {to} and back");
            assert_eq!([there.losses, back.losses].concat(), [""; 0], "{from} to {to} and back");
        }
    }
}

pub fn parsed(provider: &str, path: &str, body: &Value) -> Request {
    wire::parse_request(provider, Protocol::default(), "POST", path, [], body.to_string().as_bytes())
}

pub fn shown(request: &Request) -> String {
    String::from_utf8(request.body()).unwrap()
}

#[test]
fn what_does_not_come_along_is_named() {
    use Protocol::*;
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}});
    let hello = json!([{"role": "user", "content": "Hi"}]);
    let cases = [
        (
            "/v1/messages",
            OpenaiChat,
            json!({
                "max_tokens": 9000, "top_k": 5, "metadata": {"user_id": "u"},
                "thinking": {"type": "enabled", "budget_tokens": 2000},
                "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
                "tools": [{"name": "snap", "input_schema": {"type": "object"}, "strict": true}],
                "tool_choice": {"type": "any", "disable_parallel_tool_use": true},
                "messages": [
                    {"role": "user", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]},
                    {"role": "assistant", "content": [
                        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                        {"type": "tool_use", "id": "t", "name": "snap", "input": {}},
                    ]},
                    {"role": "user", "content": [
                        {"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "Here"}, image]},
                    ]},
                ],
            }),
        ),
        (
            "/v1beta/models/g:generateContent",
            OpenaiResponses,
            json!({
                "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
                "safetySettings": [{"category": "c"}],
                "generation_config": {"max_output_tokens": 50, "stop_sequences": ["."], "response_mime_type": "application/json",
                    "response_schema": {"type": "OBJECT", "property_ordering": ["user_id"], "required": ["user_id"],
                        "properties": {"user_id": {"type": "STRING", "nullable": true}}}},
            }),
        ),
        (
            "/chat/completions",
            Anthropic,
            json!({"messages": hello, "seed": 1, "n": 1, "response_format": {"type": "json_object"}}),
        ),
        (
            "/chat/completions",
            Anthropic,
            json!({"messages": hello, "response_format": {"type": "json_schema", "json_schema": {
                "name": "a", "schema": {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}},
            }}}),
        ),
        (
            "/chat/completions",
            OpenaiResponses,
            json!({
                "messages": hello, "store": false,
                "tools": [{"type": "function", "function": {"name": "a", "strict": true}}, {"type": "function", "function": {"name": "b"}}],
                "tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [{"type": "function", "function": {"name": "a"}}]}},
            }),
        ),
        ("/chat/completions", Gemini, json!({"messages": hello, "n": 3})),
        (
            "/chat/completions",
            Gemini,
            json!({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}),
        ),
        ("/responses", Anthropic, json!({"input": "Hi", "tools": [{"type": "web_search"}]})),
        ("/responses", Anthropic, json!({"input": "Hi", "tools": [{"type": "custom", "name": "patch"}]})),
        ("/responses", Anthropic, json!({"input": "Hi", "prompt": {"id": "p"}})),
    ];
    let outcomes = cases.map(|(path, to, body)| {
        let moved = wire::moved(&parsed("old", path, &body), &Model::new("new", "m", to), &[]);
        let outcome = moved.refusal.map_or(shown(&moved.request), |what| format!("refused: {what}"));
        format!(
            "{path} to {to}\n{outcome}\n{}",
            moved.losses.iter().map(|loss| format!("- {loss}\n")).collect::<String>()
        )
    });
    insta::assert_snapshot!(outcomes.join("\n"));
}
