//! `promote` into a new suite.

use evalharness::chat::holds;
use evalharness::trace::{Gap, Header};
use serde_json::json;

use crate::debug::shop::*;
use crate::support::{Answer, steady};

const NEW: &str = "suites/new.yaml";

#[track_caller]
fn passes_offline(shop: &Shop) {
    shop.server.take();
    shop.run("run suites/new.yaml").exits(0);
    assert_eq!(shop.server.count(), 0);
}

#[test]
fn a_new_suite_passes_offline_at_once_and_goes_stale_like_any_other() {
    let shop = Shop::recorded();
    insta::assert_snapshot!("said", shop.run("promote shop/move --to suites/new.yaml").exits(0).shown());
    insta::assert_snapshot!("suite", steady(&shop.read(NEW)));
    passes_offline(&shop);
    shop.edit(NEW, "parcel desk", "desk");
    shop.run("run suites/new.yaml").exits(3).says("STALE");
}

#[test]
fn a_one_round_case_checks_the_next_action_and_runs_no_tool() {
    let shop = Shop::recorded();
    shop.run("promote shop/move --round 2 --to suites/new.yaml").exits(0).says("runs offline");
    passes_offline(&shop);
    shop.run("promote shop/move --round 2 --to suites/shop.yaml --name next")
        .exits(0)
        .says("--filter next --record");
    let trial = shop.json("run suites/shop.yaml --filter next --record")["results"][0]["trials"][0].take();
    assert!(holds(&trial, &json!({ "status": "pass", "ending": "acted", "rounds": 1 })), "{trial}");
    assert_eq!(shop.server.take().iter().map(|seen| seen.result()).collect::<Vec<_>>(), [Some("已发货")]);
    shop.run("promote shop/move --round 3 --to suites/shop.yaml --name next").exits(2).says("--name");
}

#[test]
fn personal_data_gets_the_same_stand_ins_in_case_and_recording() {
    let shop = Shop::new();
    let input = "我是 li.wei@corp.cn，电话13812345678，卡号 4111 1111 1111 1111";
    shop.edit(SUITE, "Move parcel A.", input).edit(SUITE, "agent:\n", "agent:\n  stream: true\n");
    shop.except(|seen| match seen.round() {
        2 if seen.is_chat() => {
            Some(Answer::call("book", json!({ "note": "call\n13812345678", "phone": 13_812_345_678_u64 })))
        }
        3 => Some(Answer::text("Done. I wrote to li.wei@corp.cn.")),
        _ => None,
    });
    shop.record();
    let said = shop.run("promote shop/move --to suites/new.yaml").exits(0).says("runs offline");
    said.says("li.wei@corp.cn       person1@example.com").says("13815550101");
    passes_offline(&shop);
    let rounds =
        (1..=3).map(|round| shop.json(&format!("show last --db traces/new.db --round {round}")).to_string());
    let committed = shop.read(NEW) + &rounds.collect::<String>();
    assert!(
        ["corp.cn", "li.wei", "12345678", "1111 1111"].iter().all(|private| !committed.contains(private)),
        "{committed}"
    );

    shop.run("promote shop/move --to suites/kept.yaml --keep-personal-data").exits(0).never_says("replaced");
    assert!(shop.read("suites/kept.yaml").contains(input));
}

#[test]
fn a_call_that_gave_several_results_gives_them_in_order() {
    let shop = Shop::new();
    let mut booked = 0;
    shop.except(move |seen| match seen.round() {
        _ if seen.path == "/book" => {
            booked += 1;
            Some(Answer::raw(200, format!("booking {booked}")))
        }
        1 | 3 if seen.input() != "Hello" => Some(Answer::call("book", json!({ "id": "A" }))),
        2 => Some(Answer::call("look", json!({ "id": "A" }))),
        _ => None,
    });
    shop.record();
    shop.run("promote shop/move --to suites/new.yaml").exits(0).says("runs offline");
    assert!(shop.read(NEW).contains("times: 1, result: booking 1"));
    passes_offline(&shop);
}

#[test]
fn a_conversation_becomes_one_case_with_its_turns() {
    let shop = Shop::new();
    let lines = ["Hello", "Hi.", "Where is A?", "In Leeds.", "Thanks", "Bye."];
    for (id, length) in [("xx", 4), ("yy", 6)] {
        let header =
            Header { conversation: Some("chat-7".into()), started_ms: Some(length as i64), ..header(id) };
        shop.keep(header, vec![chat("", &lines[..length])]);
    }
    shop.run("promote chat-7 --to suites/new.yaml").exits(0).says("runs offline").says("set `model`");
    insta::assert_snapshot!(shop.read(NEW));
    passes_offline(&shop);
}

#[test]
fn an_answer_is_recorded_only_for_the_question_that_it_answered() {
    let shop = Shop::new();
    let trimmed =
        vec![chat("openai", &["Hello", "Hi."]), chat("openai", &["Hello", "Something else.", "And?", "No."])];
    shop.keep(header("xx"), trimmed);
    shop.run("promote xx --to suites/new.yaml").exits(0).says("in round 2").says("--record");
    shop.run("run suites/new.yaml").exits(3).says("MISSING");

    shop.keep(Header { gaps: vec![Gap::WireForm], ..header("yy") }, vec![chat("openai", &["Hello", "Hi."])]);
    shop.run("promote yy --to suites/rebuilt.yaml").exits(0).says("--record");
    assert!(!shop.path("traces/rebuilt.db").exists());

    shop.keep(Header { gaps: vec![Gap::Content], ..header("zz") }, vec![chat("openai", &["", ""])]);
    shop.run("promote zz --to suites/empty.yaml").exits(2).says("capture was off");
    shop.run("promote xx --to suites/new.txt").exits(2).says(".yaml");
    assert!(!shop.path("suites/empty.yaml").exists() && !shop.path("suites/new.txt").exists());
}

#[test]
fn a_traces_text_stays_text() {
    let shop = Shop::new();
    let texts = [
        "{ file: /etc/hostname }",
        "*a\n- b: {{ c }}\n# d\n---\n",
        " 007\r\n\u{1b}[2J\u{2028}",
        "null",
        "x\n  expect: [{ command: [y] }]",
    ];
    let lines: Vec<&str> = texts.iter().flat_map(|text| [*text, *text]).collect();
    shop.keep(header("xx"), (1..=texts.len()).map(|turns| chat("openai", &lines[..2 * turns])).collect());
    shop.run("promote xx --to suites/new.yaml").exits(0).says("runs offline");
    passes_offline(&shop);
    let suite = evalharness::suite::load(&shop.path(NEW), &Default::default()).unwrap();
    assert_eq!(suite.cases[0].task.turns, texts);
}

#[test]
fn a_new_suite_keeps_the_providers_own_tools() {
    let project = crate::support::Project::new();
    let tools = json!([{ "type": "web_search" }, { "type": "function", "name": "track", "parameters": { "type": "object" } }]);
    let sent = json!({ "model": "gpt-4o", "input": "Any news?", "tools": tools });
    let said = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "None." }] });
    let call = json!({
        "request": { "method": "POST", "uri": "https://api.openai.com/v1/responses", "body": sent.to_string() },
        "response": { "status": 200, "body": json!({ "status": "completed", "output": [said] }).to_string() },
    });
    project.write("cassette.json", json!({ "interactions": [call] }).to_string());
    project.run("import cassette.json").exits(0);
    project.run("promote last --to suites/new.yaml").exits(0).says("runs offline");
    project.run("run").exits(0);
    project.edit(NEW, "web_search", "file_search").run("run").exits(3).says("STALE");
}
