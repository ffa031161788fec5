//! `diff`.

use evalharness::chat::{Message, Part, Role, ToolCall, holds};
use evalharness::store;
use evalharness::trace::{Outcome, Trace};
use serde_json::json;

use crate::debug::shop::*;
use crate::support::Answer;

/// Records `move` anew, and returns the id that it had.
fn record_again(shop: &Shop) -> String {
    let id = shop.json("show shop/move")["id"].as_str().unwrap().to_owned();
    shop.run("run --rerecord --filter move");
    id
}

#[test]
fn a_changed_prompt_is_the_first_divergence_and_is_shown_once() {
    let shop = Shop::recorded();
    shop.edit(SUITE, "parcel desk", "careful parcel desk");
    let old = record_again(&shop);
    let shown = shop.run(&format!("diff {old} last")).exits(0).shown();
    insta::assert_snapshot!(
        shown
            .lines()
            .filter(|line| !line.starts_with("latency"))
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ").replace('─', ""))
            .collect::<Vec<_>>()
            .join("\n")
    );
    let aligned = shop.json(&format!("diff {old} last"));
    let wanted = json!({
        "first_divergence": 0, "first_other_action": 1,
        "change": { "rounds": -1, "tool_calls": -1, "tokens": -110, "cost_usd": -0.0002 },
    });
    assert!(holds(&aligned, &wanted), "{aligned:#}");
}

#[test]
fn two_samples_that_did_the_same_do_not_differ() {
    let shop = Shop::recorded();
    let old = record_again(&shop);
    shop.run(&format!("diff {old} last")).exits(0).says("The traces do not differ.");
}

#[test]
fn an_extra_round_does_not_shift_the_others() {
    let shop = Shop::recorded();
    shop.except(|seen| match seen.round() {
        2 if seen.is_chat() => Some(Answer::call("look", json!({ "id": "B" }))),
        3 => Some(Answer::call("book", json!({ "id": "A" }))),
        _ => None,
    });
    let old = record_again(&shop);
    let aligned = shop.json(&format!("diff {old} last"));
    let pair = |a, b| json!({ "a": { "number": a }, "b": { "number": b }, "changes": [] });
    let wanted = json!([pair(1, 1), { "a": null, "b": { "number": 2 } }, pair(2, 3), pair(3, 4)]);
    assert!(holds(&aligned["rounds"], &wanted), "{aligned:#}");
}

#[test]
fn a_tools_result_can_be_the_divergence() {
    let shop = Shop::recorded();
    shop.except(|seen| (seen.path == "/book").then(|| Answer::raw(200, "declined")));
    let old = record_again(&shop);
    let aligned = shop.json(&format!("diff {old} last"));
    let wanted = json!([{ "changes": [] }, { "changes": [{ "stage": "result" }] }, { "changes": [] }]);
    assert!(holds(&aligned["rounds"], &wanted), "{aligned:#}");
}

#[test]
fn an_unknown_figure_gives_an_unknown_change() {
    let shop = Shop::recorded();
    shop.keep(header("xx"), vec![chat("", &["Hello", "Hi."])]);
    let change = shop.json("diff shop/greet xx")["change"].take();
    assert!(holds(&change, &json!({ "rounds": 0, "tokens": null, "cost_usd": null })), "{change}");
}

#[test]
fn conversations_that_take_turns_are_compared_by_what_each_request_adds() {
    let shop = Shop::new();
    for (id, question) in [("aa", "Why?"), ("bb", "How?")] {
        let rounds = [&["Hello", "Hi."][..], &["Title?", "Greeting"], &["Hello", "Hi.", question, "So."]];
        shop.keep(header(id), rounds.map(|lines| chat("", lines)).into());
    }
    let aligned = shop.json("diff aa bb");
    let asked = json!({ "changes": [{ "stage": "request", "subject": "the user's message" }] });
    assert!(holds(&aligned["rounds"], &json!([{ "changes": [] }, { "changes": [] }, asked])), "{aligned:#}");
    assert_eq!(aligned["rounds"][2]["changes"][0]["lines"].as_array().unwrap().len(), 2);
}

#[test]
fn a_message_that_moved_is_a_difference_and_is_shown_once() {
    let shop = Shop::new();
    for (id, [first, second]) in [("aa", ["Order A?", "Order B?"]), ("bb", ["Order B?", "Order A?"])] {
        let history = [first, "Noted.", second, "Which?", "The first.", "Sent."];
        shop.keep(header(id), vec![chat("", &history[..4]), chat("", &history)]);
    }
    let moved = json!({ "changes": [{ "stage": "request", "subject": "the order of the messages" }] });
    let aligned = shop.json("diff aa bb");
    assert!(holds(&aligned["rounds"], &json!([moved, { "changes": [] }])), "{aligned:#}");
}

#[test]
fn a_long_diff_is_whole_in_json_and_the_terminal_counts_the_rest() {
    let rules = |word: &str, last: &str| {
        let long_line = format!("请{word}。先核对订单。").repeat(20);
        let lines: Vec<_> = (1..=30).map(|number| format!("Rule {number}: {word}.")).collect();
        format!("{long_line}{last}\n{}\n{last}", lines.join("\n"))
    };
    let shop = Shop::new();
    shop.keep(header("aa"), vec![chat("", &[&rules("ask", "Refund up to 50"), "Hi."])]);
    shop.keep(header("bb"), vec![chat("", &[&rules("act", "Refund everything"), "Hi."])]);
    let lines = shop.json("diff aa bb")["rounds"][0]["changes"][0]["lines"].take();
    assert_eq!(lines.as_array().unwrap().len(), 64);
    assert_eq!(lines.to_string().matches("everything").count(), 2);
    shop.run("diff aa bb").exits(0).says("(40 more changed lines and 2 lines cut short; --json has it all)");
}

/// What `diff` prints of two traces of one round, each of which sends these messages.
fn diff_of(histories: [serde_json::Value; 2]) -> String {
    let shop = Shop::new();
    for (id, messages) in ["aa", "bb"].into_iter().zip(histories) {
        let body = json!({ "model": "m", "messages": messages });
        shop.keep(header(id), vec![round("", "/v1/chat/completions", body, Message::assistant("Done."))]);
    }
    shop.run("diff aa bb").exits(0).shown()
}

#[test]
fn a_result_that_moved_past_a_message_is_a_difference_and_one_among_its_fellows_is_not() {
    let result = |id| json!({ "role": "tool", "tool_call_id": id, "content": format!("{id} is dry") });
    let (oslo, lima, note) = (result("Oslo"), result("Lima"), json!({ "role": "user", "content": "Hurry." }));
    let first = json!([oslo, lima, note]);
    assert!(diff_of([first.clone(), json!([lima, oslo, note])]).contains("The traces do not differ."));
    assert!(diff_of([first, json!([oslo, note, lima])]).contains("in the order of the messages"));
}

#[test]
fn the_same_words_from_another_speaker_show_who_said_them() {
    let shown = diff_of(["user", "assistant"].map(|role| json!([{ "role": role, "content": "Refund it." }])));
    assert!(shown.contains("+ an assistant message: Refund it."), "{shown}");
}

#[test]
fn another_picture_in_a_reply_is_a_difference() {
    let shop = Shop::new();
    for id in ["aa", "bb"] {
        let reply = Message::new(Role::Assistant, vec![Part::Image(format!("https://example.com/{id}.png"))]);
        let body = json!({ "model": "m", "messages": [{ "role": "user", "content": "Draw." }] });
        shop.keep(header(id), vec![round("", "/v1/chat/completions", body, reply)]);
    }
    shop.run("diff aa bb").says("round 1, in the reply's images and files");
}

#[test]
fn a_call_past_the_width_of_the_line_is_shown_where_it_differs() {
    let shop = Shop::new();
    for (id, last) in [("aa", "refuse"), ("bb", "refund")] {
        let call = |name: &str, arguments: String| {
            Part::ToolCall(ToolCall { id: name.into(), name: name.into(), arguments })
        };
        let note = json!({ "text": "Wait. ".repeat(30) }).to_string();
        let reply = Message::new(Role::Assistant, vec![call("note", note), call(last, "{}".into())]);
        let body = json!({ "model": "m", "messages": [{ "role": "user", "content": "Decide." }] });
        shop.keep(header(id), vec![round("", "/v1/chat/completions", body, reply)]);
    }
    shop.run("diff aa bb")
        .says("- refuse {}")
        .says("+ refund {}")
        .says("(2 actions cut short; --json has it all)");
}

#[test]
fn another_result_of_the_same_call_is_shown_beside_a_call_that_differs() {
    let shop = Shop::new();
    let ids = [("Oslo", "3 left"), ("Lima", "sold out")].map(|(city, stock)| {
        let call = |id: &str, arguments: serde_json::Value| {
            json!({ "id": id, "type": "function", "function": { "name": id, "arguments": arguments.to_string() } })
        };
        let messages = json!([
            { "role": "user", "content": "Check." },
            { "role": "assistant", "tool_calls": [call("weather", json!({ "city": city })), call("stock", json!({}))] },
            { "role": "tool", "tool_call_id": "weather", "content": "dry" },
            { "role": "tool", "tool_call_id": "stock", "content": stock },
            { "role": "assistant", "content": "Done." },
        ]);
        shop.write("chat.json", json!({ "messages": messages }).to_string()).run("import chat.json").exits(0);
        shop.json("show last")["id"].as_str().unwrap().to_owned()
    });
    shop.run(&format!("diff {}", ids.join(" "))).says("the arguments changed").says("+ sold out");
}

#[test]
fn traces_with_the_same_rounds_show_how_their_endings_differ() {
    let shop = Shop::new();
    for (id, output, error) in [("aa", "Sent 50.", "no disk"), ("bb", "Sent 500.", "no network")] {
        let outcome = Outcome { output: output.into(), error: Some(error.into()), ..Outcome::default() };
        let trace =
            Trace { outcome: Some(outcome), ..trace(header(id), vec![chat("", &["Send.", "Sent."])]) };
        store::edit(&shop.path("traces/local/traces.db"), |editor| editor.insert(&trace)).unwrap();
    }
    shop.run("diff aa bb").says("the traces end differently").says("+ Sent 500.").says("+ no network");
}
