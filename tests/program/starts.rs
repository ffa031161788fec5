//! The calls that a worker makes as it starts.

use serde_json::json;

use crate::program::shop::*;
use crate::support::{Answer, Seen};

/// Embeds each word of its corpus, and goes on even if that fails.
const WORKER: &str = r#"
for word in $(cat corpus); do
  post "$SCRIPTED_BASE_URL/embeddings" "{\"model\": \"model\", \"input\": \"$word\"}" >&2
done
while read -r line; do
  echo "{\"trial\": \"$(field trial "$line")\", \"output\": \"$(ask "$(field input "$line")")\"}"
done"#;

fn shop() -> Shop {
    let model = |seen: &Seen| match seen.is_chat() {
        true => echo(seen),
        false => Answer::json(
            200,
            json!({ "data": [], "usage": { "prompt_tokens": 50_000, "total_tokens": 50_000 } }),
        ),
    };
    let case = |name| json!({ "name": name, "input": name, "expect": [{ "contains": name }, { "max_cost": 0.001 }] });
    let shop =
        Shop::served_by(model, "io: jsonl", WORKER, &format!("cases: {}", json!(["a", "b", "c"].map(case))));
    shop.write("suites/corpus", "退货 shipping");
    shop
}

fn embedded(shop: &Shop) -> Vec<String> {
    shop.server.take().iter().filter_map(|seen| Some(seen.body["input"].as_str()?.to_owned())).collect()
}

#[test]
fn they_are_bought_once_for_all_workers_and_replay_under_any_filter() {
    let shop = shop();
    shop.run("run --record -j 3").exits(0).says("This run spent: 5 live calls");
    assert_eq!(embedded(&shop), ["退货", "shipping"]);
    insta::assert_snapshot!(shop.run("run --filter c").exits(0).shown());
    assert_eq!(shop.run("run -j 2 --json").exits(0).json()["results"][0]["start"]["cost_usd"], 0.1);
    shop.run("run --rerecord --filter b").exits(0);
    assert!(embedded(&shop).is_empty());
    shop.run("run --rerecord -j 2").exits(0);
    assert_eq!(embedded(&shop).len(), 2);
    shop.run("accept").exits(0);
    shop.run("prune --yes").exits(0);
    shop.run("run").exits(0);
    let traces = shop.run("list --json").json();
    assert_eq!(traces.as_array().unwrap().iter().filter(|trace| trace["source"] == "start").count(), 1);
}

#[test]
fn a_new_corpus_makes_every_trial_stale_and_its_cost_meets_the_gate() {
    let shop = shop();
    shop.run("run --record").exits(0);
    shop.run("accept").exits(0);
    embedded(&shop);
    shop.write("suites/corpus", "退货 billing shipping");
    assert_eq!(shop.trials("run -j 1", 3), ["stale/null/0"; 3].join(" "));
    shop.run("run").says("of a call that the worker makes as it starts changed");
    shop.run("run --record").exits(1).says("cost of a worker's start rose from $0.1");
    assert_eq!(embedded(&shop), ["billing"]);
    shop.run("run --filter a").exits(1);
    shop.run("accept").exits(0);
    shop.run("run").exits(0);
}
