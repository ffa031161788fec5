//! `fork`.

use evalharness::chat::Message;
use evalharness::chat::holds;
use serde_json::{Value, json};

use crate::debug::shop::*;
use crate::support::{Answer, Latch};

#[test]
fn it_sends_the_recorded_request_runs_no_tool_and_leaves_the_parent() {
    let shop = Shop::recorded();
    let (before, parent) = (shop.files(), shop.json("show shop/move --round 2"));
    insta::assert_snapshot!(shop.run("fork shop/move --round 2").exits(0).shown());
    let sent: Vec<Value> = shop.server.take().into_iter().map(|seen| seen.body).collect();
    assert_eq!(sent, [parent["request"]["body"].clone()]);
    assert_eq!(shop.files()["traces/shop.db"], before["traces/shop.db"]);
    assert_eq!(shop.read("traces/local/.gitignore"), "*\n");
    let wanted =
        json!({ "parent": { "id": parent["id"], "round": 2 }, "ending": "acted", "totals": { "rounds": 2 } });
    assert!(holds(&shop.json("show last"), &wanted));
    // A fork of a fork still has the suite's provider.
    shop.run("fork last --round 2 --system careful.md").exits(0).says("It has left already.");
}

#[test]
fn samples_are_grouped_by_action() {
    let shop = Shop::recorded();
    let mut asked = 0;
    shop.except(move |_| {
        asked += 1;
        Some(match asked {
            1..=3 => Answer::text("It has left."),
            4 => Answer::call("book", json!({ "id": "B" })),
            _ => Answer::call("book", json!({ "id": "A" })),
        })
    });
    insta::assert_snapshot!(shop.run("fork shop/move --round 2 --samples 10").exits(0).shown());
    assert_eq!((shop.server.count(), shop.json("list").as_array().unwrap().len()), (10, 12));
}

#[test]
fn continuing_uses_recorded_results_and_stops_at_a_call_with_none() {
    let shop = Shop::recorded();
    let forked = shop.json("fork shop/move --round 1 --continue");
    assert!(holds(
        &forked,
        &json!({ "live_calls": 3, "samples": [{ "ending": "answered", "output": "Done." }] })
    ));
    assert_eq!(
        shop.server.take().iter().map(|seen| seen.result()).collect::<Vec<_>>(),
        [None, Some("已发货"), Some("booked")]
    );

    shop.except(|seen| (seen.round() == 2).then(|| Answer::call("book", json!({ "id": "B" }))));
    shop.run("fork shop/move --round 1 --continue --rerecord")
        .exits(0)
        .says(r#"no result is recorded for book {"id":"B"}"#);
    assert_eq!(shop.server.take().len(), 2);

    shop.except(|_| Some(Answer::call("look", json!({ "id": "A" }))));
    shop.run("fork shop/move --round 1 --continue --max-rounds 4 --rerecord").exits(0).says("rounds budget");
    assert_eq!(shop.server.take().len(), 4);
}

#[test]
fn the_same_fork_is_never_bought_twice() {
    let shop = Shop::recorded();
    let bought = |line: &str| (shop.json(&format!("fork shop/move {line}")), shop.server.take().len());
    let ids = |forked: &serde_json::Value| [0, 1].map(|index| forked["samples"][index]["id"].clone());
    let (first, calls) = bought("--round 1 --samples 2");
    assert_eq!(calls, 2);
    let (again, calls) = bought("--round 1 --samples 3");
    assert_eq!((ids(&again), &again["samples_replayed"], calls), (ids(&first), &json!(2), 1));
    // Going on buys only the later rounds, and another prompt or round is another question.
    assert_eq!(bought("--round 1 --continue").1, 2);
    shop.write("careful.md", "Be careful.");
    for line in ["--round 1 --system careful.md", "--round 2"] {
        assert_eq!((bought(line).1, bought(line).1), (1, 0), "{line}");
    }
    let (anew, calls) = bought("--round 1 --samples 2 --rerecord");
    assert_eq!((ids(&bought("--round 1 --samples 2").0), calls), (ids(&anew), 2));
    assert_ne!(ids(&anew), ids(&first));
}

#[test]
fn another_protocol_gets_the_same_conversation() {
    let shop = Shop::recorded();
    let reply = json!({ "type": "message", "role": "assistant", "stop_reason": "end_turn", "content": [{ "type": "text", "text": "No." }] });
    shop.except(move |_| Some(Answer::json(200, reply.clone())));
    shop.write(
        "keys.env",
        format!("ANTHROPIC_BASE_URL={}\nANTHROPIC_API_KEY=a-key-of-some-length", shop.server.url("")),
    );
    shop.run("fork shop/move --round 2 --model anthropic/claude --env-file keys.env")
        .exits(0)
        .says("says No.");
    let seen = shop.server.take().remove(0);
    assert_eq!(
        (seen.path.as_str(), seen.header("x-api-key")),
        ("/v1/messages", Some("a-key-of-some-length"))
    );
    assert_eq!(seen.body["messages"][2]["content"][0]["type"], "tool_result");
    let aligned = shop.json("diff shop/move last");
    let subjects: Vec<_> =
        aligned["rounds"][1]["changes"].as_array().unwrap().iter().map(|change| &change["subject"]).collect();
    assert_eq!(subjects, ["the model", "the parameters", "the action"]);
}

#[test]
fn spending_stops_at_the_limit_and_errors_are_not_answers() {
    let shop = Shop::recorded();
    shop.run("fork shop/move --round 2 --samples 9 -j 1 --max-spend 0.0003").exits(3).says("2 of 9 samples");
    assert_eq!(shop.server.take().len(), 2);
    shop.run("fork shop/move --round 2 --model scripted/other --max-spend 1").exits(2).says("no price");
    assert_eq!(shop.server.count(), 0);
    shop.except(|_| Some(Answer::error(400, "bad request")));
    shop.run("fork shop/move --round 3").exits(3).says("fails:");
}

#[cfg(unix)]
#[test]
fn an_interruption_keeps_what_was_bought() {
    for is_killed in [false, true] {
        let (shop, latch) = (Shop::recorded(), Latch::default());
        let mut asked = 0;
        shop.except(move |_| {
            asked += 1;
            (asked > 1).then(|| Answer::text("late").held(&latch))
        });
        let running = shop.spawn("fork shop/move --round 2 --samples 5 -j 1");
        shop.server.wait_for(2);
        let ended = if is_killed { running.kill() } else { running.interrupt() };
        assert_eq!(ended.code, (!is_killed).then_some(130));
        assert_eq!((shop.json("list --ending acted").as_array().unwrap().len(), shop.server.count()), (1, 2));
    }
}

#[test]
fn a_trace_cannot_choose_where_a_key_goes() {
    let shop = Shop::new();
    let url = shop.server.url("/v1");
    let variables = [
        ("OPENAI_BASE_URL", &*url),
        ("OPENAI_API_KEY", "a-key-of-some-length"),
        ("BANK_BASE_URL", &url),
        ("GEMINI_BASE_URL", &url),
    ];
    let body = json!({ "model": "m", "messages": [{ "role": "user", "content": "Hello" }] });
    shop.keep(
        header("xx"),
        vec![round("openai", "/../admin/chat/completions?x=1", body, Message::assistant("Hi."))],
    );
    shop.run_with("fork xx --round 1", &variables).exits(0);
    assert_eq!(shop.server.take()[0].path, "/v1/chat/completions");

    shop.keep(header("yy"), vec![chat("bank", &["Hello", "Hi."])]);
    shop.run_with("fork yy --round 1", &variables).exits(2).says("--model");
    let body = json!({ "contents": [{ "role": "user", "parts": [{ "text": "Hello" }] }] });
    shop.keep(
        header("zz"),
        vec![round("gemini", "/models/../../files:generateContent", body, Message::assistant("Hi."))],
    );
    shop.run_with("fork zz --round 1", &variables).exits(2).says("--model");
    assert_eq!(shop.server.count(), 0);

    shop.run_with("fork yy --round 1 --model bank/m", &variables).exits(0);
    assert_eq!(shop.server.take()[0].header("authorization"), None);
    shop.run_with("fork xx --round 1", &variables[..1]).exits(2).says("OPENAI_API_KEY");
}

#[test]
fn a_history_that_the_server_kept_is_rebuilt_or_refused() {
    let shop = Shop::new();
    let asked = |input: &str, previous: Option<&str>, id: &str| {
        let body = json!({ "model": "m", "input": input, "previous_response_id": previous });
        let mut round = round("scripted", "/v1/responses", body, Message::assistant(format!("re: {input}")));
        round.exchange.result.as_mut().unwrap().id = Some(id.into());
        round
    };
    let rounds = vec![
        asked("one", None, "r1"),
        asked("two", Some("r1"), "r2"),
        asked("three", Some("r2"), "r3"),
        asked("four", Some("gone"), "r4"),
    ];
    shop.keep(header("xx"), rounds);
    shop.except(|_| Some(Answer::error(400, "enough")));
    shop.run("fork xx --round 3 --suite suites/shop.yaml").exits(3);
    let body = shop.server.take().remove(0).body;
    let texts: Vec<_> = body["input"].as_array().unwrap().iter().map(|item| &item["content"]).collect();
    assert_eq!(texts, ["one", "re: one", "two", "re: two", "three"]);
    assert_eq!(body.get("previous_response_id"), None);
    shop.run("fork xx --round 4 --suite suites/shop.yaml").exits(2).says("the response gone");
}

#[test]
fn a_masked_secret_is_restored_or_refused_and_never_stored() {
    let shop = Shop::new();
    let secret = [("DESK_TOKEN", "a-token-of-some-length")];
    shop.edit(SUITE, "parcel desk.", "desk with a-token-of-some-length.");
    shop.run_with("run --record", &secret).exits(0);
    shop.server.take();
    shop.run("fork shop/move --round 1").exits(2).says("[secret:DESK_TOKEN]");
    shop.run_with("fork shop/move --round 1", &secret).exits(0);
    assert!(shop.server.take()[0].system().contains(secret[0].1));
    shop.run("show last --round 1").exits(0).says("[secret:DESK_TOKEN]").never_says(secret[0].1);
}
