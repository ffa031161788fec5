//! `promote` into a suite that exists.

use crate::debug::shop::*;

const CASE: &str = "{ name: old, input: x, expect: [{ contains: y }] }";

#[test]
fn every_layout_keeps_its_bytes_and_its_style() {
    let shop = Shop::new();
    shop.keep(header("xx"), vec![chat("openai", &["你好", "Hi."])]);
    let mut shown = String::new();
    for layout in [
        "# 顶部\nmodel: openai/m\ncases:\n  - CASE  # why\n  # - parked\n\n# About trials\ntrials: 1\n",
        "model: openai/m\ncases:\n- CASE",
        "model: openai/m\ncases:   # all\n    - { name: a, input: x, skip: true }\n\n    - CASE\n...\n",
        "\u{feff}---\r\nmodel: openai/m\r\ncases:\r\n  - CASE\r\n",
        "model: openai/m\ncases:\n  - name: old\n    expect: [{ contains: y }]\n    input: |\n      text\n      # more text\n# end\n",
        "model: openai/m\ncases: [CASE, ]  # short\ntrials: 1\n",
        "{ \"model\": \"openai/m\", \"cases\": [CASE] }\n",
        "model: openai/m\ncases: []  # none yet\ntrials: 1\n",
        "cases:\nmodel: openai/m\n",
        "model: openai/m\n# nothing yet\n",
    ] {
        let before = layout.replace("CASE", CASE);
        shop.write("suites/own.yaml", &before);
        shop.run("promote xx --to suites/own.yaml").exits(0).says("--record");
        let after = shop.read("suites/own.yaml");
        let mut rest = after.chars();
        assert!(before.replace(" []", "").chars().all(|old| rest.any(|new| new == old)), "{after}");
        assert!(!before.contains('\r') || !after.replace("\r\n", "").contains('\n'));
        shown += &format!("{}\n════\n", after.replace(['\r', '\u{feff}'], ""));
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn the_case_runs_the_suites_own_agent_on_canned_results() {
    let shop = Shop::recorded();
    shop.run("promote shop/move --to suites/shop.yaml --name incident").exits(0);
    shop.edit(SUITE, "parcel desk", "careful desk");
    shop.run("run --record --filter incident").exits(1).says("book");
    shop.edit(SUITE, "careful desk", "parcel desk");
    shop.run("run --record --filter incident").exits(0);
    assert!(shop.server.take().iter().all(|seen| seen.is_chat()));
}

#[test]
fn a_suite_that_does_not_load_is_left_alone() {
    let shop = Shop::recorded();
    shop.write("suites/own.yaml", format!("modle: openai/m\ncases: [{CASE}]\n"));
    let before = shop.files();
    shop.run("promote last --to suites/own.yaml").exits(2).says("suites/own.yaml:1").says("`model`");
    assert!(shop.files() == before);
}

#[test]
fn the_suites_own_masks_apply_to_the_case() {
    let shop = Shop::new();
    shop.edit(SUITE, "cases:", "mask: ['ACCT-\\d+']\ncases:");
    shop.keep(header("xx"), vec![chat("", &["I am ACCT-991", "Hello, ACCT-991."])]);
    shop.run("promote xx --to suites/shop.yaml").exits(0);
    assert!(shop.read(SUITE).contains("I am [secret:") && !shop.read(SUITE).contains("ACCT-991"));
}
