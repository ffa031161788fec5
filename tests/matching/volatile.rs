//! What is suggested for requests that differ only by chance, and what `volatile` then ignores.

use std::sync::Arc;

use evalharness::chat::{Protocol, Request};
use evalharness::matching::{Ignored, Keys, Masker, Rules, Suggestion, Suggestions, Volatile};
use evalharness::wire;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{request, saying, seeded};

fn ignoring(entries: impl IntoIterator<Item = Ignored>) -> Keys {
    Keys::new(Arc::new(Rules::ignoring(Masker::default(), Volatile(entries.into_iter().collect()))))
}

fn suggested(recorded: &Request, asked: &Request) -> Option<Vec<Ignored>> {
    let mut keys = ignoring([]);
    let mut found = Suggestions::new(&keys);
    found.cover_request(&mut keys, recorded, asked).then(|| {
        found.complete(&mut keys, [recorded].into_iter()).iter().filter_map(Suggestion::entry).collect()
    })
}

fn is_same(keys: &mut Keys, one: &Request, other: &Request) -> bool {
    let is_same = keys.request(one) == keys.request(other);
    assert_eq!(is_same, keys.compare(one, other).is_none());
    is_same
}

/// Each row holds what was recorded, what the next run sent, and what a third will.
const BY_CHANCE: &[[&str; 3]] = &[
    ["Today is 2020-01-04.", "Today is 2020-01-05.", "Today is 2021-11-30."],
    ["Now: 2020-01-04T09:00:00Z.", "Now: 2020-01-04T09:00:07Z.", "Now: 2021-02-01T17:30:00.25+08:00."],
    ["今天是2020年1月4日。", "今天是2020年1月5日。", "今天是2020年12月15日。"],
    ["It is Saturday, January 4, 2020.", "It is Sunday, January 5, 2020.", "It is Monday, May 11, 2020."],
    [
        "$ date\nSat Jan  4 09:00:00 UTC 2020",
        "$ date\nSun Jan  5 09:00:01 UTC 2020",
        "$ date\nMon May 11 19:10:00 CST 2021",
    ],
    [
        r#"{"out": "total 8\n-rw-r--r-- 1 a a 3 Jan  4 09:00 x\nSat Jan  4 09:00:00 UTC 2020\npid 7\n\u662f2020-01-04"}"#,
        r#"{"out": "total 8\n-rw-r--r-- 1 a a 3 Jan  4 09:01 x\nSat Jan  4 09:01:00 UTC 2020\npid 8\n\u662f2020-01-05"}"#,
        r#"{"out": "total 4\n-rw-r--r-- 1 b b 3 May 11 19:10 x\nMon May 11 19:10:00 UTC 2021\npid 99\n\u662f2021-05-11"}"#,
    ],
    ["2 passed in 0.05s", "2 passed in 0.07s", "2 passed in 11.50s"],
    ["查询耗时35ms后返回", "查询耗时41ms后返回", "查询耗时1.2s后返回"],
    [
        "job 3f2504e0-4f89-41d3-9a0c-0305e82c3301",
        "job 9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d",
        "job 00000000-0000-4000-8000-000000000000",
    ],
    [
        "Chunk ID: 123456\nWall time: 0.0000 seconds",
        "Chunk ID: 9f00ab\nWall time: 0.0000 seconds",
        "Chunk ID: abcdef\nWall time: 0.0513 seconds",
    ],
    ["[main 1a2b3c4] Fix it", "[main 5d6e7f8] Fix it", "[main 1234567] Fix it"],
    ["<Order object at 0x7f3a2c001230>", "<Order object at 0x7f11aa009990>", "<Order object at 0x10b2c4f10>"],
    ["wrote /tmp/tmpa1_b2c3d/x", "wrote /tmp/tmpzzzzzzzz/x", "wrote /tmp/tmp00000000/x"],
    [
        "On Linux 6.1.0-18 #1 SMP x86_64\nGo.",
        "On Linux 6.8.0 #40 SMP PREEMPT x86_64\nGo.",
        "On Darwin 23.1.0 Darwin Kernel arm64\nGo.",
    ],
    [
        "total 8\n-rw-r--r-- 1 ann ann 31 Jan  4 09:00 calc.py",
        "total 8\n-rw-r--r-- 1 ann ann 31 Jan  4 09:01 calc.py",
        "total 16\n-rw-rw-r--@ 1 runner staff 31 May 11 19:10 calc.py",
    ],
    [
        "Import only ['re', 'math', 'time'].",
        "Import only ['re', 'time', 'math'].",
        "Import only ['math', 'time', 're'].",
    ],
    [
        "可用工具：查询、退款、改址。请回答。",
        "可用工具：退款、查询、改址。请回答。",
        "可用工具：改址、退款、查询。请回答。",
    ],
    ["Use one of add, cut, mix.", "Use one of cut, add, mix.", "Use one of mix, cut, add."],
    [
        "found:\n./a.py\n./b c.py\n./d.py\n",
        "found:\n./b c.py\n./a.py\n./d.py\n",
        "found:\n./d.py\n./a.py\n./b c.py\n",
    ],
];

#[test]
fn one_suggestion_holds_for_later_runs_and_lets_no_edit_through() {
    let mut shown = String::new();
    for row in BY_CHANCE {
        let [recorded, next, later] = row.map(|text| saying("user", text));
        let entries = suggested(&recorded, &next).unwrap_or_else(|| panic!("nothing for {row:?}"));
        shown += &format!("{:?}\n", row[0]);
        entries.iter().for_each(|entry| shown += &format!("    {entry}\n"));
        let mut keys = ignoring(entries);
        assert!(is_same(&mut keys, &recorded, &next) && is_same(&mut keys, &recorded, &later), "{shown}");
        assert!(keys.check_volatile(&later).is_ok());
        assert!(!is_same(&mut keys, &recorded, &saying("user", &format!("{}\nBe brief.", row[2]))));
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn nothing_is_suggested_for_an_edit() {
    for [recorded, asked] in [
        ["Refund 100000 yuan.", "Refund 200000 yuan."],
        ["We ship on Monday or Tuesday or Wednesday.", "We ship on Thursday or Friday or Saturday."],
        ["Call 1625550100.", "Call 1625550199."],
        ["Wait 5 minutes.", "Wait 9 minutes."],
        ["Order A17 is late.", "Order A18 is late."],
        ["Mind internationalisation.", "Mind internationalization."],
        ["Today is 2020-01-04. Be brief.", "Today is 2020-01-05. Be kind."],
        ["Prices: {'a': 1, 'b': 2}", "Prices: {'a': 2, 'b': 1}"],
        ["Pay Ann, then bill Bob", "Pay Bob, then bill Ann"],
    ] {
        assert!(suggested(&saying("user", recorded), &saying("user", asked)).is_none(), "{asked}");
    }
}

#[test]
fn a_suggestion_leaves_other_text_of_its_shape_counting() {
    for start in ["Today is ", "Date:\n", r"Date:\n", "Desk 7\n", ""] {
        let said =
            |today, due| saying("user", &format!("{start}2020-01-0{today}. It is due 2020-02-0{due}."));
        let mut keys = ignoring(suggested(&said(1, 1), &said(2, 1)).expect(start));
        assert!(is_same(&mut keys, &said(1, 1), &said(3, 1)), "{start}");
        assert!(!is_same(&mut keys, &said(1, 1), &said(3, 2)), "{start}");
    }
}

#[test]
fn the_platforms_line_ends_where_json_escapes_a_line_end() {
    let said = |system, verdict| saying("user", &format!(r"platform {system} -- Python 3.11.7\n1 {verdict}"));
    let mut keys = ignoring(suggested(&said("linux", "passed"), &said("darwin", "passed")).unwrap());
    assert!(!is_same(&mut keys, &said("linux", "passed"), &said("darwin", "failed")));
}

#[test]
fn a_number_near_the_clocks_is_a_time() {
    let at = |ago: i64| request(&[("at", &(jiff::Timestamp::now().as_second() - ago).to_string())], &[]);
    assert!(suggested(&at(500), &at(0)).is_some());
}

#[test]
fn todays_date_is_suggested_before_it_differs() {
    let today = jiff::ZonedDateTime::now().date();
    let said = |date: jiff::civil::Date, took| {
        saying("user", &format!("Today is {date} ({}). It took {took} ms.", date.strftime("%A")))
    };
    let mut keys = ignoring(suggested(&said(today, 3), &said(today, 4)).unwrap());
    assert!(is_same(&mut keys, &said(today, 3), &said(today.tomorrow().unwrap(), 5)));
}

#[test]
fn the_order_of_an_array_is_ignored_only_under_its_key() {
    let offering = |tools: &str, stop: &str| request(&[("tools", tools), ("stop", stop)], &[]);
    let recorded = offering(r#"[{"name": "a"}, {"name": "b"}]"#, "[1, 2]");
    let entries = suggested(&recorded, &offering(r#"[{"name": "b"}, {"name": "a"}]"#, "[1,2]")).unwrap();
    assert_eq!(entries.iter().map(Ignored::to_string).collect::<Vec<_>>(), ["{ order_of: 'tools' }"]);
    let mut keys = ignoring(entries);
    assert!(!is_same(&mut keys, &recorded, &offering(r#"[{"name": "b"}, {"name": "b"}]"#, "[1, 2]")));
    assert!(!is_same(&mut keys, &recorded, &offering(r#"[{"name": "b"}, {"name": "a"}]"#, "[2, 1]")));
}

/// A history in which `bash` and then `look` were called, both with the same id.
fn after_two_calls(protocol: Protocol, [bash, look]: [&str; 2]) -> Request {
    let exchange = |(name, result): (&str, &str)| match protocol {
        Protocol::OpenaiChat => [
            json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name, "arguments": "{}"}}]}),
            json!({"role": "tool", "tool_call_id": "c", "content": result}),
        ],
        Protocol::OpenaiResponses => [
            json!({"type": "function_call", "call_id": "c", "name": name, "arguments": "{}"}),
            json!({"type": "function_call_output", "call_id": "c", "output": result}),
        ],
        Protocol::Anthropic => [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": name, "input": {}}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": result}]}),
        ],
        _ => [
            json!({"role": "model", "parts": [{"functionCall": {"name": name, "args": {}}}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"name": name, "response": {"output": result}}}]}),
        ],
    };
    let (path, field) = match protocol {
        Protocol::OpenaiChat => ("/chat/completions", "messages"),
        Protocol::OpenaiResponses => ("/responses", "input"),
        Protocol::Anthropic => ("/v1/messages", "messages"),
        _ => ("/models/m:generateContent", "contents"),
    };
    let items: Value = [("bash", bash), ("look", look)].into_iter().flat_map(exchange).collect();
    wire::parse_request("p", protocol, "POST", path, [], json!({ field: items }).to_string().as_bytes())
}

#[test]
fn result_of_ignores_one_tools_output_in_every_protocol() {
    for protocol in [Protocol::OpenaiChat, Protocol::OpenaiResponses, Protocol::Anthropic, Protocol::Gemini] {
        let mut keys = ignoring([Ignored::ResultOf("bash".into())]);
        let recorded = after_two_calls(protocol, ["ok", "late"]);
        assert!(is_same(&mut keys, &recorded, &after_two_calls(protocol, ["failed", "late"])), "{protocol}");
        assert!(!is_same(&mut keys, &recorded, &after_two_calls(protocol, ["ok", "early"])), "{protocol}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_suggested_always_makes_the_requests_match(
        pieces in prop::collection::vec(r"[ab时：, \[\]\n]|\d\d:\d\d|\dms|[0-9a-f]{7}", 0..12),
        swap in any::<[prop::sample::Index; 2]>(),
    ) {
        let mut moved = [pieces, vec!["x".into()]].concat();
        let recorded = saying("user", &moved.concat());
        let [one, other] = swap.map(|index| index.index(moved.len()));
        moved.swap(one, other);
        let asked = saying("user", &moved.concat());
        if let Some(entries) = suggested(&recorded, &asked) {
            prop_assert!(is_same(&mut ignoring(entries), &recorded, &asked));
        }
    }
}

#[test]
fn a_label_of_one_word_does_not_match_the_end_of_a_longer_one() {
    for text in [
        "date: NOW\ndue date: DUE",
        "Order\n  date: NOW\n  due date: DUE",
        r#"{"date": "NOW", "due_date": "DUE"}"#,
        r#"{"out": "Order\ndate: NOW\nupdate: DUE"}"#,
    ] {
        let said = |now, due| saying("user", &text.replace("NOW", now).replace("DUE", due));
        let recorded = said("2020-01-01", "2020-02-01");
        let mut keys = ignoring(suggested(&recorded, &said("2020-01-02", "2020-02-01")).expect(text));
        assert!(is_same(&mut keys, &recorded, &said("2020-01-03", "2020-02-01")), "{text}");
        assert!(!is_same(&mut keys, &recorded, &said("2020-01-03", "2020-02-02")), "{text}");
    }
}
