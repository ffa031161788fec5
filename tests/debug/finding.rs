//! `list`, `show --raw`, and what a name means.

use evalharness::store::{self, Editor};
use evalharness::trace::Header;
use serde_json::Value;

use crate::debug::shop::*;

fn column(listed: &Value, field: &str) -> String {
    listed.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn filters_narrow_the_list() {
    let shop = Shop::recorded();
    for (flags, cases) in [
        ("", "move greet"),
        ("--model scripted", "move greet"),
        ("--model gpt", ""),
        ("--tool book", "move"),
        ("--tool boo", ""),
        ("--ending Answered", "move greet"),
        ("--ending unfinished", ""),
        ("--since 1h", "move greet"),
        ("--since 2020-01-01", "move greet"),
        ("--since 2999-01-01T08:00+08:00", ""),
        ("--text HELLO", "greet"),
        ("--text 已发货", "move"),
        ("--text desk", ""),
        ("--text assistant", ""),
        ("--sort rounds", "move greet"),
        ("--sort cost --limit 1", "move"),
        ("--limit 1", "greet"),
    ] {
        assert_eq!((flags, column(&shop.json(&format!("list {flags}")), "case").as_str()), (flags, cases));
    }
    shop.run("list --since yesterday").exits(2).says("12h");
    shop.run("list --ending fine").exits(2).says("`answered`");
}

#[test]
fn the_table_is_a_page_of_the_newest_and_json_is_whole() {
    let shop = Shop::new();
    for number in 1..=31 {
        let header = Header { started_ms: Some(number), ..header(&format!("t{number:02}")) };
        shop.keep(header, vec![chat("", &["a", "b"])]);
    }
    shop.run("list").exits(0).says("t31").says("t02").never_says("t01").says("There are more");
    shop.run("list --all").exits(0).says("t01").never_says("There are more");
    assert!(column(&shop.json("list"), "id").starts_with("t01 t02"));
}

#[test]
fn a_case_means_the_recording_that_the_suite_now_plays() {
    let shop = Shop::recorded();
    let first = shop.json("show shop/move")["id"].take();
    shop.edit(SUITE, "parcel desk", "careful desk");
    shop.record();
    assert_ne!(shop.json("show shop/move")["id"], first);
    shop.edit(SUITE, "careful desk", "parcel desk").edit(SUITE, "name: move", "name: renamed");
    assert_eq!(shop.json("show shop/renamed")["id"], first);
    shop.edit(SUITE, "cases:", "trials: 2\ncases:");
    shop.run("show shop/renamed").exits(0).says("trial 1 of the variant scripted/model");
}

#[test]
fn a_conversation_means_its_newest_trace() {
    let shop = Shop::new();
    for (id, at) in [("xx", 1), ("yy", 2)] {
        let header = Header { conversation: Some("chat-7".into()), started_ms: Some(at), ..header(id) };
        shop.keep(header, vec![chat("", &["a", "b"])]);
    }
    shop.run("show chat-7").exits(0).says("trace yy").says("conversation's 2 traces");
    assert_eq!(column(&shop.json("list --conversation chat-7"), "id"), "xx yy");
}

#[test]
fn raw_is_the_body_that_was_sent_with_a_curl_line_that_holds_no_key() {
    let shop = Shop::new();
    shop.edit(SUITE, "protocol: openai-chat", "api_key_env: SHOP_KEY");
    let key = [("SHOP_KEY", "a-key-of-some-length")];
    shop.run_with("run --record --filter move", &key).exits(0);
    let shown = shop.run_with("show shop/move --round 2 --raw", &key).exits(0).never_says(key[0].1);
    assert_eq!(shown.stdout.trim_end(), shop.server.take()[1].text);
    insta::assert_snapshot!(crate::support::steady(&shown.stderr));
}

#[test]
fn the_curl_line_quotes_what_a_trace_supplies() {
    let shop = Shop::new();
    shop.keep(header("a;b"), vec![chat("$(elsewhere)", &["a", "b"])]);
    let shown = shop.run("show last --round 1 --raw").exits(0).never_says("elsewhere");
    shown.says(r#"show 'a;b' --round 1 --raw | curl "$BASE_URL"/chat/completions"#).says("Bearer $API_KEY");
}

#[test]
fn a_search_widens_until_its_page_is_full() {
    let shop = Shop::new();
    let traces = (0..700).map(|number| {
        let said = if number % 300 == 0 { "needle" } else { "hay" };
        trace(
            Header { started_ms: Some(number), ..header(&format!("t{number}")) },
            vec![chat("", &[said, "b"])],
        )
    });
    let insert_all =
        |editor: &mut Editor<'_>| traces.into_iter().try_for_each(|trace| editor.insert(&trace).map(drop));
    store::edit(&shop.path("traces/many.db"), insert_all).unwrap();
    assert_eq!(column(&shop.json("list --text needle --limit 2"), "id"), "t300 t600");
    assert_eq!(column(&shop.json("list --text needle --limit 9"), "id"), "t0 t300 t600");
}

#[test]
fn show_and_replay_count_the_lines_that_they_cut_short() {
    let shop = Shop::new();
    let long = "Where is it? ".repeat(20);
    let mut header = header("aa");
    header.attributes.insert("ticket".into(), evalharness::chat::Json::of(&long));
    shop.keep(header, vec![chat("", &[&long, "Here."])]);
    for command in ["show aa", "replay aa"] {
        shop.run(command).exits(0).says("(2 lines cut short; `show` has it all with --round N or --json)");
    }
}
