//! The fallback model.

use insta::assert_snapshot;
use serde_json::json;

use crate::loops::shop::*;
use crate::support::{Answer, Server};

#[test]
fn a_fallback_takes_over_for_the_rest_of_the_trial() {
    let agent = "{ fallback: scripted/spare }";
    let played = play(agent, [look("A"), Answer::error(404, "the model is gone"), look("B"), say("Done")]);
    let models: Vec<_> = played.requests.iter().map(|seen| seen.body["model"].as_str().unwrap()).collect();
    assert_eq!(models, ["model", "model", "spare", "spare"]);
    assert_snapshot!(played.ends("answered", "Done", 4).trace);
}

#[test]
fn trials_that_found_the_provider_already_halted_replay_too() {
    let spare = Server::start(|_| say("Done"));
    let shop = Shop::scripted(&format!("trials: 3\n{}", with_case("{ fallback: spare/model }")), |_| {
        Answer::error(401, "bad key")
    });
    let providers = format!("providers: {{ spare: {{ base_url: \"{}\" }},", spare.url("/v1"));
    shop.project.edit(SUITE, "providers: {", &providers);
    shop.play().ends("answered", "Done", 1);
    assert_eq!(spare.count(), 3);
    shop.project.run("run").exits(0).says("spare/model took over from scripted/model");
}

#[test]
fn when_both_fail_the_trial_is_an_error_and_the_first_is_tried_again() {
    let replies = [Answer::error(404, "gone"), Answer::error(404, "gone too"), say("Done")];
    let shop = Shop::new(&with_case("{ fallback: scripted/spare }"), replies);
    let recorded = shop.project.run("run --record --json").exits(3).says("gone too").json();
    assert_eq!(shop.project.run("run --json").exits(3).json()["results"], recorded["results"]);
    shop.server.take();
    assert_eq!(shop.play().ends("answered", "Done", 1).requests[0].body["model"], "model");
}

#[test]
fn what_a_fallback_answered_is_not_bought_again_after_an_error() {
    let tools = "  - { name: refund, description: Refund., url: $SERVER/refund }\n";
    let gone = || Answer::error(404, "gone");
    let replies = [gone(), Answer::call("refund", "{}"), Answer::raw(200, "paid"), gone(), say("Done")];
    let shop = Shop::new(&format!("{tools}{}", with_case("{ fallback: scripted/spare }")), replies);
    let recorded = shop.project.run("run --record --json").exits(3).json();
    assert_eq!(shop.project.run("run --json").exits(3).json()["results"], recorded["results"]);
    shop.server.take();
    let played = shop.play().ends("answered", "Done", 1);
    assert_eq!(played.requests[0].body["model"], "spare");
    assert_eq!(played.requests[0].result(), Some("paid"));
}

#[test]
fn a_fallback_may_speak_another_protocol() {
    let reply =
        json!({"type": "message", "content": [{"type": "text", "text": "Done"}], "stop_reason": "end_turn"});
    let replies = [look("A"), Answer::error(404, "gone"), Answer::json(200, reply)];
    let shop = Shop::new(&with_case("{ system: Be brief., fallback: spare/model }"), replies);
    let spare =
        format!("providers: {{ spare: {{ protocol: anthropic, base_url: \"{}\" }},", shop.server.url(""));
    shop.project.edit(SUITE, "providers: {", &spare);
    let last = shop.play().ends("answered", "Done", 3).requests.remove(2);
    let (call, result) = (&last.body["messages"][1]["content"][0], &last.body["messages"][2]["content"][0]);
    assert_eq!((last.path.as_str(), &last.body["system"]), ("/v1/messages", &json!("Be brief.")));
    assert_eq!((&call["input"], &result["content"]), (&json!({"id": "A"}), &json!("in transit")));
    assert_eq!(call["id"], result["tool_use_id"]);
}
