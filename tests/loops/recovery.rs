//! The fallback model.

use insta::assert_snapshot;

use crate::shop::*;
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
    shop.project.run("run --record").exits(3).says("gone too");
    shop.project.run("run").exits(3);
    shop.server.take();
    assert_eq!(shop.play().ends("answered", "Done", 1).requests[0].body["model"], "model");
}
