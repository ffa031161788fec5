//! Every renderer on one scripted trace in which much goes wrong.

use std::io::{self, Write};
use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::chat::*;
use crate::trace::*;
use crate::wire::{Dialog, Opening};

fn lookup(id: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: "query_express".into(), arguments: arguments.into() }
}

fn reply(parts: Vec<Part>, input: u64) -> Reply {
    let usage = Usage { input, cache_read: input / 1000 * 1000, output: 20, ..Usage::default() };
    Reply {
        message: Message::new(Role::Assistant, parts),
        usage: Some(usage),
        model: Some("small-1".into()),
        ..Reply::default()
    }
}

fn round(purpose: Purpose, dialog: &Dialog, exchange: Exchange) -> Step {
    let cost = exchange.result.is_ok().then(|| Usd::from(0.0004));
    let exchange = Exchange { latency_ms: Some(812), ..exchange };
    Step::Model(Arc::new(ModelCall { cost, ..ModelCall::new(purpose, dialog.request().clone(), exchange) }))
}

fn eventful() -> Trace {
    let parameters = Json::of(&json!({ "type": "object" }));
    let tools =
        [ToolSchema { name: "query_express".into(), description: "Look up a parcel.".into(), parameters }];
    let opening = Opening { system: Some("Be brief.\n\nBe kind."), tools: &tools, ..Opening::default() };
    let mut dialog = Dialog::new(&Model::new("scripted", "small", Protocol::OpenaiChat), &opening);
    let mut steps = vec![Step::Turn("我的包裹到哪了？".into())];
    dialog.push(&Message::user("我的包裹到哪了？"));
    for (call, input, result, is_error) in [
        (lookup("a", r#"{"id":"\u7532","n":1}"#), 900, "down\x1b[2J", true),
        (lookup("b", r#"{"n": 1, "id": "甲"}"#), 1200, &*"运输中 ".repeat(20), false),
    ] {
        let reply = reply(vec![Part::ToolCall(call.clone())], input);
        steps.push(round(Purpose::Agent, &dialog, reply.clone().into()));
        dialog.push(&reply.message);
        dialog.push(&Message::results([call.result(result, is_error)]));
        let run = ToolRun {
            round: steps.last().and_then(Step::model_call).map(|round| round.id),
            call,
            result: result.into(),
            is_error,
            latency_ms: Some(30),
            ..ToolRun::default()
        };
        steps.push(Step::Tool(Arc::new(run)));
    }
    steps.push(Step::Note(Note { kind: "repair".into(), text: "closed a bracket".into() }));
    steps.push(round(Purpose::Judge, &dialog, reply(vec![Part::Text("pass".into())], 50).into()));
    let partial = Reply { message: Message::assistant("还在"), ..Reply::default() };
    let failure = Failure {
        partial: Some(partial.into()),
        ..Failure::new(FailureKind::Incomplete, "the stream broke off")
    };
    let attempt = Attempt {
        failure: Failure::new(FailureKind::RateLimit, "slow down"),
        status: Some(429),
        latency_ms: 5,
    };
    steps.push(round(Purpose::Agent, &dialog, Exchange { attempts: vec![attempt], ..failure.into() }));
    let sample = Sample { suite: "parcel".into(), case: "查件".into(), trial: 2, ..Sample::default() };
    Trace {
        header: Header {
            id: "3fa9c1d2e07b".into(),
            started_ms: Some(1_787_000_000_000),
            sample: Some(sample),
            ..Header::default()
        },
        steps,
        outcome: Some(Outcome {
            ending: Ending::Error,
            error: Some("the stream broke off".into()),
            ..Outcome::default()
        }),
    }
}

fn imported() -> Trace {
    let header = Header {
        id: "0b7e2d1c9af3".into(),
        source: Source::Import("langfuse".into()),
        conversation: Some("chat-7".into()),
        gaps: vec![Gap::WireForm, Gap::ToolSchemas],
        ..Header::default()
    };
    Trace { header, steps: vec![eventful().steps.remove(1)], outcome: None }
}

fn plain(render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut out = Vec::new();
    render(&mut out).unwrap();
    anstream::adapter::strip_str(str::from_utf8(&out).unwrap()).to_string()
}

#[test]
fn list() {
    let summaries = [eventful(), imported()].map(|trace| Summary::of(&trace));
    insta::assert_snapshot!(plain(|out| trace_list(&summaries, out)));
    insta::assert_snapshot!(
        "list_json",
        serde_json::to_string_pretty(&SummaryView::of(&summaries[1])).unwrap()
    );
}

#[test]
fn timeline() {
    insta::assert_snapshot!(plain(|out| trace_timeline(&eventful(), out)));
    insta::assert_snapshot!("timeline_imported", plain(|out| trace_timeline(&imported(), out)));
    insta::assert_snapshot!(
        "timeline_json",
        serde_json::to_string_pretty(&TraceView::of(&eventful())).unwrap()
    );
}

#[test]
fn one_round() {
    insta::assert_snapshot!(plain(|out| trace_round(&eventful(), 2, out)));
    insta::assert_snapshot!("failed_round", plain(|out| trace_round(&eventful(), 3, out)));
}

#[test]
fn a_rounds_json_holds_the_body_that_was_sent() {
    let trace = eventful();
    let shown: serde_json::Value = plain(|out| trace_round_json(&trace, 2, out)).parse().unwrap();
    assert_eq!(
        shown["request"]["body"].to_string().as_bytes(),
        trace.rounds().nth(1).unwrap().request.body()
    );
    assert_eq!(shown["request"]["first_new_message"], 1);
    assert_eq!(shown["tool_calls"][0]["arguments"], json!({ "id": "甲", "n": 1 }));
}

#[test]
fn a_round_goes_on_from_a_round_though_another_call_sent_its_history_first() {
    let (trace, mut requests) = (eventful(), super::news::Requests::default());
    let follows: Vec<_> = trace.exchanges().map(|call| requests.add(call).follows).collect();
    assert_eq!(follows, [None, Some(0), Some(1), Some(1)]);
}

#[test]
fn a_round_that_is_not_there_is_named() {
    for number in [0, 4] {
        let error = trace_round(&eventful(), number, &mut io::sink()).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("trace 3fa9c1d2e07b has no round {number}: it has 3 rounds, counted from 1")
        );
    }
}
