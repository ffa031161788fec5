//! Each format gives the conversation that it holds.

use std::io::Write;

use evalharness::chat::Role;
use evalharness::wire;
use serde_json::{Value, json};

use crate::import::{imported, lines, sample, sample_names, sample_path, stored, traces_in};
use crate::support::Project;

#[test]
fn every_format_gives_the_same_conversation() {
    for name in sample_names() {
        let trace = imported(sample(&name));
        let call = &trace["rounds"][0]["tool_calls"][0];
        let turns = json!([{"first_round": 1, "input": "包裹 P7 在哪里?", "answer": "It is in Wuhan."}]);
        assert_eq!((&trace["turns"], &trace["ending"]), (&turns, &json!("answered")), "{name}");
        assert_eq!(
            json!([call["name"], call["arguments"], call["result"], call["origin"]]),
            json!(["locate", {"id": "P7"}, "Wuhan depot", "observed"]),
            "{name}"
        );
        let totals = &trace["totals"];
        let tokens = if name.contains("messages") { json!([null, null]) } else { json!([230, 16]) };
        assert_eq!(json!([totals["rounds"], totals["tool_calls"]]), json!([2, 1]), "{name}");
        assert_eq!(json!([totals["usage"]["input"], totals["usage"]["output"]]), tokens, "{name}");
        assert_eq!(totals["cost_usd"].is_number(), totals["usage"].is_object(), "{name}");
        if !name.contains("messages") && name != "cassette.yaml" {
            assert_eq!(trace["rounds"][1]["latency_ms"], 2000, "{name}");
            assert_eq!(trace["started"], "2026-01-01T00:00:00Z", "{name}");
        }
        assert_eq!(trace["conversation"] == "chat-7", sample(&name).contains("chat-7"), "{name}");

        let prompt =
            wire::decode_request(&traces_in(&sample_path(&name))[0].rounds().last().unwrap().request);
        let roles: Vec<_> = prompt.messages.iter().map(|message| message.role).collect();
        assert_eq!(roles, [Role::User, Role::Assistant, Role::Tool], "{name}");
        assert_eq!(
            prompt.system.as_deref(),
            (name != "claude-code.jsonl").then_some("You track parcels."),
            "{name}"
        );
        assert_eq!(prompt.tools.len() == 1, sample(&name).contains("Finds a parcel"), "{name}");
    }
}

#[test]
fn the_summary_says_what_the_traces_lack() {
    let project = Project::new();
    let silent = sample("otel-events.jsonl").lines().next().unwrap().to_owned();
    project.write("a", sample("traffic.har")).write("b", sample("openai-messages.jsonl")).write("c", silent);
    insta::assert_snapshot!(project.run("import a b c").exits(0).shown());
}

#[test]
fn encodings_and_layouts_make_no_difference() {
    let text = sample("claude-code.jsonl");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let forms = [
        format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip.finish().unwrap(),
        serde_json::to_vec_pretty(&records).unwrap(),
        records.iter().map(|record| format!("{record:#}\n")).collect::<String>().into_bytes(),
    ];
    let plain = imported(&text);
    forms.iter().for_each(|form| assert_eq!(imported(form), plain));
    Project::new().run_with_input("import -", &text).exits(0).says("Added 1 trace");
    assert_eq!(imported(text.replace("in Wuhan.", r"in \ud83d"))["output"], "It is in \u{fffd}");
}

#[test]
fn a_repeated_id_is_answered_by_the_result_that_follows_it() {
    let ask = |name| json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name, "arguments": "{}"}}]});
    let answer = |text| json!({"role": "tool", "tool_call_id": "c", "content": text});
    let say = |role, text| json!({"role": role, "content": text});
    let trace = imported(lines(&[
        say("assistant", "Hello!"),
        say("user", "One?"),
        ask("first"),
        answer("1"),
        ask("second"),
        answer("2"),
        say("assistant", "Done."),
        say("user", "Two?"),
    ]));
    let results = [0, 1].map(|round| &trace["rounds"][round]["tool_calls"][0]["result"]);
    assert_eq!(results, ["1", "2"]);
    assert_eq!(
        json!([trace["totals"]["rounds"], trace["turns"][1]["input"], trace["ending"]]),
        json!([3, "Two?", "unanswered"])
    );
}

#[test]
fn parallel_results_reach_the_next_request_and_sub_agents_open_no_turn() {
    let line = |id: &str, parent: Option<&str>, kind: &str, reply: &str, block: Value| {
        let message = json!({"id": reply, "model": "claude-haiku-4-5", "content": [block]});
        json!({"type": kind, "uuid": id, "parentUuid": parent, "sessionId": "s", "isSidechain": id.starts_with("side"), "message": message})
    };
    let text = |text| json!({"type": "text", "text": text});
    let call = |id| json!({"type": "tool_use", "id": id, "name": "Task", "input": {}});
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": id});
    let transcript = lines(&[
        line("1", None, "user", "", text("Compare them.")),
        line("2", Some("1"), "assistant", "m1", call("a")),
        line("3", Some("2"), "assistant", "m1", call("b")),
        line("side1", None, "user", "", text("Read a.")),
        line("side2", Some("side1"), "assistant", "m2", text("a is short.")),
        line("4", Some("2"), "user", "", result("a")),
        line("5", Some("3"), "user", "", result("b")),
        line("6", Some("5"), "assistant", "m3", text("They differ.")),
    ]);
    assert_eq!(
        imported(&transcript)["turns"],
        json!([{"first_round": 1, "input": "Compare them.", "answer": "They differ."}])
    );
    let project = Project::new();
    let traces = traces_in(&project.write("t", transcript).path("t"));
    let prompts: Vec<_> =
        traces[0].rounds().map(|round| wire::decode_request(&round.request).messages).collect();
    assert_eq!(prompts.iter().map(Vec::len).collect::<Vec<_>>(), [1, 1, 3]);
    assert_eq!(prompts[2][2].tool_results().count(), 2);
}

#[test]
fn spans_and_their_log_records_may_be_in_separate_files() {
    let (project, text) = (Project::new(), sample("otel-events.jsonl"));
    let (spans, logs) = text.split_once('\n').unwrap();
    project.write("spans", spans).write("logs", logs).run("import logs spans").exits(0);
    assert_eq!(stored(&project), traces_in(&sample_path("otel-events.jsonl")));
}

#[test]
fn a_refused_request_that_was_sent_again_is_an_attempt() {
    let mut har: Value = serde_json::from_str(&sample("traffic.har")).unwrap();
    har["log"]["entries"][0] = har["log"]["entries"][1].clone();
    har["log"]["entries"][0]["response"] =
        json!({"status": 429, "content": {"text": r#"{"error":{"message":"slow down"}}"#}});
    let trace = imported(har.to_string());
    assert_eq!(
        json!([trace["totals"]["rounds"], trace["rounds"][0]["attempts"][0]["status"], trace["gaps"]]),
        json!([2, 429, []])
    );
}

#[test]
fn credentials_are_masked_wherever_they_turn_up() {
    let secrets = ["header-value-0123456789", "query-value-0123456789", "variable-value-0123456789"];
    let har = sample("traffic.har")
        .replace(
            r#""headers": []"#,
            &format!(r#""headers": [{{"name": "Authorization", "value": "Bearer {}"}}]"#, secrets[0]),
        )
        .replace("/completions", &format!("/completions?key={}", secrets[1]))
        .replace("Wuhan depot", &secrets.join(" "));
    let project = Project::new();
    project.write("a.har", har).run_with("import a.har", &[("DEPOT_API_KEY", secrets[2])]).exits(0);
    let exported =
        project.run("export last").exits(0).says("[secret:credential]").says("[secret:DEPOT_API_KEY]");
    secrets.iter().fold(exported, |exported, secret| exported.never_says(secret));
}
