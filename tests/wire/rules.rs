//! What each vendor and model is sent.

use evalharness::chat::{Json, Message, Native, Part, Role, ToolCall};
use evalharness::upstream::Endpoints;
use evalharness::wire::{self, Adapter, Dialog, Opening};
use serde_json::{Value, json};

use crate::wire::translation::{parsed, shown};

fn outcome(title: &str, adapter: &Adapter) -> String {
    let exchange = adapter.answer(evalharness::chat::Reply::default().into());
    let losses: String = exchange.losses().iter().map(|loss| format!("- {loss}\n")).collect();
    format!("{title}\n{}\n{losses}", shown(adapter.request()))
}

#[test]
fn parameters_follow_the_model() {
    let (effort, forced) = (
        |effort: &str| json!({"reasoning_effort": effort, "temperature": 0}),
        json!({"function": {"name": "a"}, "type": "function"}),
    );
    let tools = json!([{"type": "function", "function": {"name": "a"}}, {"type": "function", "function": {"name": "b"}}]);
    let budget = json!({"type": "enabled", "budget_tokens": 2000});
    let with_schema = json!({
        "tools": [{"functionDeclarations": [{"name": "a"}]}],
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}},
    });
    let cases = [
        ("openai/gpt-4o-mini", effort("low")),
        ("openai/gpt-5-mini", json!({"temperature": 0, "max_tokens": 9})),
        ("openai/gpt-5.2", json!({"temperature": 0})),
        ("openai/gpt-6-sol", effort("none")),
        ("openai-responses/gpt-6-astra", effort("none")),
        ("openai/qwen3-at-a-gateway", json!({"temperature": 0, "top_k": 5})),
        ("anthropic/claude-haiku-4-5", effort("low")),
        (
            "anthropic/claude-haiku-4-5",
            json!({"reasoning_effort": "high", "max_tokens": 500, "temperature": 0, "top_p": 0.5}),
        ),
        ("anthropic/claude-sonnet-4-6", effort("minimal")),
        (
            "anthropic/claude-sonnet-4-6",
            json!({"thinking": budget, "tools": [{"name": "a"}], "tool_choice": "required"}),
        ),
        ("anthropic/claude-opus-5-5", json!({"thinking": budget, "temperature": 0})),
        (
            "anthropic/claude-opus-5-5",
            json!({"tools": [{"name": "a"}], "tool_choice": forced, "parallel_tool_calls": false}),
        ),
        ("gemini/gemini-2.5-flash", effort("low")),
        ("gemini/gemini-2.5-pro", effort("none")),
        ("gemini/gemini-3-pro-preview", effort("medium")),
        (
            "deepseek/deepseek-v4-flash",
            json!({"max_completion_tokens": 9, "tools": tools, "tool_choice": "required"}),
        ),
        (
            "deepseek/deepseek-v4-flash",
            json!({"reasoning_effort": "none", "tools": tools, "tool_choice": "required"}),
        ),
        (
            "deepseek/deepseek-chat",
            json!({"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}}}),
        ),
        ("kimi/kimi-k3", json!({"temperature": 0, "tools": tools, "tool_choice": forced})),
        ("kimi/kimi-k2.7-code", json!({"reasoning_effort": "none"})),
        ("qwen/qwen3.5-plus", json!({"reasoning_effort": "none", "max_completion_tokens": 9})),
        ("qwen/qwen-plus", json!({"enable_thinking": true, "tools": tools, "tool_choice": "required"})),
        ("doubao/doubao-seed-1-6", json!({"reasoning_effort": "none", "max_completion_tokens": 9})),
        ("anthropic/claude-sonnet-4-6", effort("none")),
        ("anthropic/claude-opus-5", effort("none")),
        ("anthropic/claude-fable-5", effort("none")),
        ("gemini/gemini-2.5-flash", with_schema.clone()),
        ("gemini/gemini-3.5-flash", with_schema),
        ("xai/grok-4", json!({"stop": "."})),
    ];
    let outcomes = cases.map(|(model, params)| {
        let opening = Opening { params: params.as_object(), ..Opening::default() };
        let dialog = Dialog::new(&Endpoints::default().model(model).unwrap(), &opening);
        outcome(model, &Adapter::new(dialog.request()))
    });
    insta::assert_snapshot!(outcomes.join("\n"));
}

#[test]
fn a_history_follows_its_vendor() {
    let id = "a-call-whose-id-is-longer-than-forty-characters";
    let call = json!({"id": id, "type": "function", "index": 0, "function": {"name": "orders.look", "arguments": "{}"}});
    let body = json!({
        "model": "m", "max_completion_tokens": 9, "random_seed": 7, "enable_thinking": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "orders.look"}}, {"type": "function", "function": {"name": "orders_look"}}],
        "messages": [
            {"role": "developer", "content": "Be brief."},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "So."}], "reasoning_details": [], "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": "Here"},
            {"role": "user", "content": "And?"},
        ],
    });
    let request = parsed("old", "/chat/completions", &body);
    let models =
        ["openai/gpt-5-mini", "mistral/mistral-small", "groq/llama", "deepseek/deepseek-v4-flash", "vllm/m"];
    let outcomes = models.map(|name| {
        let moved = wire::moved(&request, &Endpoints::default().model(name).unwrap(), &[]);
        outcome(name, &Adapter::of_moved(&request, moved, None))
    });
    insta::assert_snapshot!(outcomes.join("\n"));
}

#[test]
fn thinking_that_is_switched_off_stays_off_at_another_vendor() {
    let (flag, object) = (("enable_thinking", json!(false)), ("thinking", json!({"type": "disabled"})));
    let targets = [
        ("qwen/qwen3.5-plus", flag.clone()),
        ("deepseek/deepseek-v4-flash", object.clone()),
        ("doubao/doubao-seed-1-6", object.clone()),
        ("openai/gpt-6-sol", ("reasoning_effort", json!("none"))),
    ];
    for (name, value) in [flag, object] {
        let asked = parsed("old", "/chat/completions", &json!({"model": "m", name: value, "messages": []}));
        for (model, (field, off)) in &targets {
            let model = Endpoints::default().model(model).unwrap();
            let adapter = Adapter::of_moved(&asked, wire::moved(&asked, &model, &[]), None);
            let sent: Value = serde_json::from_slice(&adapter.request().body()).unwrap();
            assert_eq!(sent, json!({"model": model.name, *field: off, "messages": []}));
        }
    }
}

#[test]
fn a_fallback_is_recorded_without_the_fields_that_fetch_its_reasoning() {
    let asked = parsed("old", "/chat/completions", &json!({"model": "m", "messages": []}));
    let model = Endpoints::default().model("openai-responses/gpt-5").unwrap();
    assert!(wire::moved(&asked, &model, &[]).request.head().field("include").is_some());
    let plain = Dialog::new(&model, &Opening::default());
    assert_eq!(wire::recorded_for(&asked, &model).body(), plain.request().body());
}

#[test]
fn gemini_3_gets_a_signature_on_a_call_that_an_older_model_made() {
    let call = json!({"functionCall": {"name": "a"}});
    let body = json!({"contents": [{"role": "model", "parts": [call, call]}]});
    let signatures = ["gemini-2.5-flash", "gemini-3.5-flash"].map(|model| {
        let request = parsed("gemini", &format!("/v1beta/models/{model}:generateContent"), &body);
        shown(Adapter::new(&request).request()).matches("thoughtSignature").count()
    });
    assert_eq!(signatures, [0, 1]);
}

#[test]
fn a_program_that_drops_reasoning_has_it_put_back_for_deepseek() {
    let mut turn = json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "a", "arguments": "{}"}}]});
    let asked = parsed("openai", "/chat/completions", &json!({"model": "gpt", "messages": [turn]}));
    turn["reasoning_content"] = "Hm.".into();
    let own = Native { protocol: asked.model().protocol, items: vec![Json::of(&turn)] };
    let moved =
        wire::moved(&asked, &Endpoints::default().model("deepseek/deepseek-v4-flash").unwrap(), &[own]);
    assert_eq!(moved.request.history.items()[0].value(), turn);
}

#[test]
fn a_call_with_broken_arguments_never_becomes_one_with_none() {
    let asked = parsed("old", "/v1/messages", &json!({"model": "m", "max_tokens": 9, "messages": []}));
    let moved = wire::moved(&asked, &Endpoints::default().model("vllm/m").unwrap(), &[]);
    let call = ToolCall { id: "c".into(), name: "delete".into(), arguments: r#"{"only": "#.into() };
    let message = Message::new(Role::Assistant, vec![Part::ToolCall(call)]);
    let reply = evalharness::chat::Reply { message, ..Default::default() };
    let exchange = Adapter::of_moved(&asked, moved, None).answer(reply.into());
    assert!(exchange.losses()[0].contains("withheld"));
    let given: Value = serde_json::from_slice(&exchange.response.unwrap().body.bytes()).unwrap();
    assert_eq!((&given["content"], &given["stop_reason"]), (&json!([]), &json!("max_tokens")));
}
