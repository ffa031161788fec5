//! `replay`.

use crate::debug::shop::*;

#[test]
fn it_runs_the_loop_up_to_a_round_and_alters_nothing() {
    let shop = Shop::recorded();
    let before = shop.files();
    insta::assert_snapshot!(shop.run("replay shop/move --round 2").exits(0).shown());
    shop.run("replay shop/move").exits(0).says("Replayed 3 of 3 rounds").says("answered");
    shop.run("replay shop/move --round 4").exits(2).says("has 3 rounds");
    assert!(shop.files() == before && shop.server.count() == 0);
}

#[test]
fn it_shows_where_the_present_agent_goes_stale() {
    let shop = Shop::recorded();
    shop.edit(SUITE, "已发货", "waiting");
    shop.run("replay shop/move --round 1").exits(0);
    shop.run("replay shop/move")
        .exits(3)
        .says("STALE from round 2: the result of `look` changed")
        .says("+ waiting");
    assert_eq!(shop.run("replay shop/move --json").exits(3).json()["status"], "stale");
}

#[test]
fn a_trace_with_no_suite_is_stepped_through() {
    let shop = Shop::new();
    shop.keep(header("xx"), vec![chat("", &["one", "two"]), chat("", &["one", "two", "three", "four"])]);
    shop.run("replay xx --round 1")
        .exits(0)
        .says("two")
        .never_says("four")
        .says("Stepped through 1 of 2 rounds");
}
