//! Several agents in one program: their figures, checks, diffs and forks.

use evalharness::chat::holds;
use serde_json::json;

use crate::program::shop::*;
use crate::support::{Answer, Seen};

/// A triage agent hands over to one that refunds, and a guard runs before or after them.
const HANDOFF: &str = r#"
as() { (export AGENT="$1"; chat "{\"role\": \"system\", \"content\": \"You are $1.\"}, $2"); }
called() {
  printf '{"role": "assistant", "tool_calls": [{"id": "%s", "function": {"name": "%s", "arguments": "{}"}}]}, ' "$1" "$2"
  printf '{"role": "tool", "tool_call_id": "%s", "content": "ok"}' "$1"
}
said='{"role": "user", "content": "Refund A17."}'
first=$said
[ -e late ] || as guard "$first" >&2
as triage "$said" >&2
said="$said, $(called call_1_0 transfer)"
as %E9%80%80%E6%AC%BE "$said" >&2
as %E9%80%80%E6%AC%BE "$said, $(called call_2_0 refund)"
[ ! -e late ] || as guard "$first" >&2"#;

fn model(seen: &Seen) -> Answer {
    match (seen.system(), seen.round()) {
        ("You are guard.", _) => Answer::text("Safe."),
        ("You are triage.", _) => Answer::call("transfer", "{}"),
        (_, 2) => Answer::call("refund", "{}"),
        _ => Answer::text("Refunded."),
    }
}

fn shop(checks: &str) -> Shop {
    Shop::served_by(
        model,
        "",
        HANDOFF,
        &format!("cases: [{{ name: a, input: Refund A17., expect: [{checks}] }}]"),
    )
}

#[test]
fn a_check_looks_at_one_agent_and_a_wrong_name_never_passes() {
    let shop = shop(
        "{ agent: 退款, called: refund }, { agent: triage, not: { called: refund } }, { agent: guard, equals: Safe. },
         { agent: 退款, max_rounds: 2 }, { agent: 退款, max_rounds: 1 }, { agent: triage, called: refund },
         { agent: triag, not: { called: refund } }, { not: { agent: triag, called: refund } }",
    );
    let report = shop.run("run --record --json").exits(1).json();
    let trial = &report["results"][0]["trials"][0];
    let results = trial["checks"].as_array().unwrap().iter().map(|check| check["status"].as_str().unwrap());
    assert_eq!(results.collect::<Vec<_>>().join(" "), "pass pass pass pass fail fail fail fail");
    assert_eq!(trial["checks"][1]["name"], "agent triage not called refund");
    assert_eq!(trial["findings"][2]["actual"], "the agents are `guard`, `triage`, `退款`");
    assert!(holds(
        &trial["agents"][2],
        &json!({ "name": "退款", "rounds": 2, "tool_calls": 1, "cost_usd": 0.0004 })
    ));
}

#[test]
fn show_diff_and_sql_give_each_agents_part_in_whatever_order_they_ran() {
    let shop = shop("{ contains: Refunded }");
    shop.run("run --record").exits(0);
    let first = shop.run("show last --json").json();
    assert_eq!(first["agents"][1]["name"], "triage");
    insta::assert_snapshot!(shop.run("show last").exits(0).shown());
    let query = "SELECT agent, count(*), sum(cost_usd) FROM rounds JOIN round_times USING (trace, round) \
                 GROUP BY agent ORDER BY 2 DESC";
    let most: (String, u32, f64) = rusqlite::Connection::open(shop.path("traces/shop.db"))
        .and_then(|file| file.query_row(query, [], |row| row.try_into()))
        .unwrap();
    assert_eq!(most, ("退款".into(), 2, 0.0004));

    shop.write("suites/late", "").run("run --rerecord").exits(0);
    let diff = shop.run(&format!("diff {} last", first["id"].as_str().unwrap())).exits(0);
    diff.says("The traces do not differ.")
        .says("  1   4  = guard: says Safe.")
        .says("triage         1         1  $0.00020  $0.00020");
}

#[test]
fn a_fork_stops_at_a_handoff_and_goes_on_within_an_agent() {
    let shop = shop("{ contains: Refunded }");
    shop.run("run --record").exits(0);
    shop.run("fork shop/a --round 2 --continue")
        .exits(0)
        .says("stopped at a handoff to 退款")
        .says("1 live call");
    shop.run("fork shop/a --round 3 --continue").exits(0).says("Refunded.").never_says("handoff");
}

#[test]
fn a_stale_diff_is_against_the_same_branch() {
    let script = r#"for role in $ROLES; do
  chat "{\"role\": \"system\", \"content\": \"You find $role for the whole trip.\"}, {\"role\": \"user\", \"content\": \"Go\"}"
done"#;
    let shop = Shop::new(
        "env: { ROLES: flights museums }",
        script,
        "cases: [{ input: Go, expect: [{ contains: re }] }]",
    );
    shop.run("run --record").exits(0);
    shop.edit(SUITE, "flights museums", "museum flights");
    shop.run("run").exits(3).says("You find museums").never_says("flights");
}

#[test]
fn a_failure_that_the_program_moves_past_keeps_its_place() {
    let mut is_first = true;
    let model = move |seen: &Seen| match std::mem::take(&mut is_first) {
        true => Answer::error(502, "bad gateway"),
        false => echo(seen),
    };
    let shop = Shop::served_by(model, "", "ask hello || ask hello other >&2; ask hello", HELLO);
    shop.run("run --record").exits(0).says("failed with HTTP 502");
    assert_eq!(shop.trials("run", 0), "pass/answered/3");
    let rounds = shop.run("show last --json").json()["rounds"].take();
    assert!(rounds[0]["error"].is_string() && rounds[1]["model"] == "scripted/other", "{rounds:#}");
}

#[test]
fn what_no_agent_can_be_named_for_decides_nothing_about_one() {
    let shop = shop(
        "{ agent: triage, not: { called: wipe } }, { agent: triage, not: { called: refund } },
         { agent: guard, not: { called: refund } }, { agent: triage, max_tokens: 999 }",
    );
    let more = r#"
call=$(field call "$(post "$EVALHARNESS_URL/tools/begin" '{"name": "wipe"}')")
post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$call\"}"
post "$SCRIPTED_BASE_URL/embeddings" '{"model": "model"}'"#;
    shop.write(SCRIPT, shop.read(SCRIPT) + more);
    let report = shop.run("run --record --json").exits(3).json();
    let results = report["results"][0]["trials"][0]["checks"].as_array().unwrap().iter();
    let statuses: Vec<_> = results.map(|check| check["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["error", "pass", "error", "error"]);
}
