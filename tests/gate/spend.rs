//! The cost gate and the limits see all that the agent spent.

use serde_json::{Value, json};

use crate::support::{Answer, Project, Seen, Server};

const SUITE: &str = "suites/shop.yaml";
const CASES: &str = "cases: [{ name: a, input: hello, expect: [{ contains: done }] }]\n";

/// An accepted suite on a scripted server that stands in for a built-in provider. The model is told
/// whether the prompt has been edited.
struct Accepted(Project, #[expect(dead_code, reason = "it serves while it is kept")] Server);

impl Accepted {
    fn new(model: &str, rest: &str, reply: impl Fn(bool) -> Value + Send + 'static) -> Self {
        let server = Server::start(move |seen: &Seen| Answer::json(200, reply(seen.text.contains("edited"))));
        let (project, provider) = (Project::new(), model.split('/').next().unwrap());
        let providers =
            format!("providers: {{ {provider}: {{ base_url: '{}', api_key_env: KEY }} }}", server.url("/v1"));
        project.write(
            SUITE,
            format!("{providers}\nmodel: {model}\nagent: {{ system: Be kind. }}\n{rest}\n{CASES}"),
        );
        let accepted = Self(project, server);
        accepted.record(0);
        accepted.0.run("accept").exits(0);
        accepted.0.edit(SUITE, "Be kind.", "Be edited.");
        accepted
    }

    /// The first trial's cost.
    #[track_caller]
    fn record(&self, code: i32) -> Option<f64> {
        let report =
            self.0.run_with("run --record --json", &[("KEY", "a-key-0123456789")]).exits(code).json();
        report["results"][0]["trials"][0]["cost_usd"].as_f64()
    }
}

fn chat(more: Value) -> Value {
    let mut reply = json!({
        "choices": [{ "message": { "role": "assistant", "content": "done" }, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": 1000, "completion_tokens": 100, "cost": more["cost"] },
    });
    reply["service_tier"] = more["tier"].clone();
    reply
}

fn message(mut usage: Value) -> Value {
    (usage["input_tokens"], usage["output_tokens"]) = (1000.into(), 100.into());
    json!({ "content": [{ "type": "text", "text": "done" }], "stop_reason": "end_turn", "usage": usage })
}

fn searching(count: u64) -> Value {
    message(json!({ "server_tool_use": { "web_search_requests": count } }))
}

const HAIKU: &str = "anthropic/claude-haiku-4-5";

#[test]
fn more_searches_fail_the_gate_even_at_the_suites_own_prices() {
    for prices in ["", "prices: { claude-haiku-4-5: { input: 1, output: 5 } }"] {
        let accepted = Accepted::new(HAIKU, prices, |edited| searching(if edited { 8 } else { 1 }));
        assert_eq!(accepted.record(1), Some(0.0815));
    }
}

#[test]
fn a_change_of_prices_alone_trips_nothing() {
    let accepted =
        Accepted::new(HAIKU, "prices: { claude-haiku-4-5: { input: 1, output: 5 } }", |_| searching(1));
    accepted.0.edit(SUITE, "input: 1, output: 5", "input: 10, output: 50, search: 500");
    assert_eq!(accepted.record(0), Some(0.515));

    let accepted = Accepted::new("openrouter/acme/small", "", |_| chat(json!({ "cost": 0.001 })));
    accepted.0.edit(SUITE, "agent:", "prices: { acme/small: { input: 100, output: 100 } }\nagent:");
    assert_eq!(accepted.record(0), Some(0.11));
}

#[test]
fn a_dearer_service_tier_an_advisor_or_a_higher_charge_fails_the_gate() {
    let tier = |edited| chat(json!({ "tier": if edited { "priority" } else { "default" } }));
    assert_eq!(Accepted::new("openai/gpt-5", "", tier).record(1), Some(0.0045));

    let advice = json!({ "type": "advisor_message", "model": "claude-opus-4-1", "input_tokens": 50, "output_tokens": 0 });
    let advised = move |edited| message(json!({ "iterations": if edited { vec![&advice] } else { vec![] } }));
    assert_eq!(Accepted::new(HAIKU, "", advised).record(1), Some(0.00225));

    let billed = |edited| chat(json!({ "cost": if edited { 0.05 } else { 0.001 } }));
    assert_eq!(Accepted::new("openrouter/acme/small", "", billed).record(1), Some(0.05));
}

#[test]
fn a_service_tier_with_no_price_is_unknown_until_it_is_given_one() {
    let fast = |edited| message(json!({ "speed": if edited { "fast" } else { "standard" } }));
    let accepted = Accepted::new(HAIKU, "", fast);
    assert_eq!(accepted.record(3), None);
    accepted.0.run("run").exits(3).says("No price is known for anthropic/claude-haiku-4-5@fast");
    accepted.0.edit(SUITE, "agent:", "prices: { claude-haiku-4-5@fast: { input: 6, output: 30 } }\nagent:");
    assert_eq!(accepted.record(1), Some(0.009));
}

#[cfg(unix)]
mod programs {
    use super::*;
    use crate::program::shop::{SCRIPT, Shop};

    /// It counts tokens, which is free, and embeds its text at $1 for a million tokens.
    fn shop(agent: &str, text: &str) -> Shop {
        let model = |seen: &Seen| match seen.body["input"].as_str() {
            _ if seen.is_chat() => {
                Answer::text("done").usage(if seen.input() == "long" { 5000 } else { 100 }, 10)
            }
            Some("little") => Answer::json(200, json!({ "usage": { "total_tokens": 10 } })),
            Some("much") => Answer::json(
                200,
                json!({ "usage": { "prompt_tokens": 2_000_000, "total_tokens": 2_000_000 } }),
            ),
            _ => Answer::json(200, json!({})),
        };
        let script = format!(
            r#"post "$SCRIPTED_BASE_URL/responses/input_tokens" '{{"model": "model"}}' >&2
            post "$SCRIPTED_BASE_URL/embeddings" '{{"model": "model", "input": "{text}"}}' >&2
            ask hello"#
        );
        Shop::served_by(model, agent, &script, CASES)
    }

    fn accepted(text: &str) -> Shop {
        let shop = shop("", text);
        shop.run("run --record").exits(0).never_says("judges");
        shop.run("accept").exits(0);
        shop
    }

    #[test]
    fn embeddings_count_in_the_gate_and_in_the_limits() {
        let shop = accepted("little");
        shop.edit(SCRIPT, "little", "much");
        let trial = shop.run("run --record --json").exits(1).json()["results"][0]["trials"][0].take();
        assert_eq!((&trial["cost_usd"], &trial["rounds"]), (&json!(2.0002), &json!(1)));
        for limit in ["max_cost: 1", "max_tokens: 1000"] {
            let shop = self::shop("", "much");
            shop.edit(SUITE, "contains: done", limit).run("run --record").exits(1);
        }
        let shop = self::shop("budget: { usd: 1 }", "much");
        shop.run("run --record");
        assert!(!shop.server.take().iter().any(Seen::is_chat));
    }

    #[test]
    fn a_call_with_no_usage_is_unknown_and_hides_no_rise_in_the_rest() {
        let shop = accepted("little");
        shop.edit(SCRIPT, "little", "uncounted")
            .run("run --record")
            .exits(3)
            .says("No token usage was reported");
        shop.run("accept").exits(0);
        shop.edit(SCRIPT, "ask hello", "ask long").run("run --record").exits(1);
    }

    #[test]
    fn a_baseline_of_format_1_is_held_only_to_what_it_counted() {
        let shop = accepted("much");
        let is_known = |line: &&str| {
            !line.contains("auxiliary") && !line.starts_with("  settings") && !line.starts_with("  checks")
        };
        let baseline = shop.read("suites/shop.snap").replace("format 2", "format 1");
        let lines = baseline.lines().filter(is_known).map(|line| line.split(" cost=").next().unwrap());
        shop.write("suites/shop.snap", lines.map(|line| format!("{line}\n")).collect::<String>());
        shop.edit(SCRIPT, "ask hello", "ask again").run("run --record").exits(0);
        shop.edit(SCRIPT, "ask again", "ask long").run("run --record").exits(1);
    }
}
