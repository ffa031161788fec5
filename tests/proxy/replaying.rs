//! `replay TRACE -- CMD` and `replay TRACE --listen`.

use std::sync::Arc;

use evalharness::chat::{Message, Model, Part, Protocol, Reply, Role, ToolCall};
use evalharness::store::Recorder;
use evalharness::trace::{Gap, Header, ModelCall, Outcome, Purpose, Source, Step};
use evalharness::wire::{Dialog, Opening};
use serde_json::{Value, json};

use crate::proxy::program::{Program, Proxied, parcel_model, send, shown, user};
use crate::support::{Answer, Project, Server};

/// Records a parcel conversation whose tool is not wrapped.
fn recorded() -> (Project, Server) {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    program.ask_about_parcel("Where is A1?", || "in transit".into()).message();
    program.exit(0).exits(0);
    model.take();
    (project, model)
}

fn announce(program: &Program) {
    assert_eq!(program.tool("wrapped", json!({ "names": ["track"] })).status, 200);
}

#[test]
fn a_wrapped_tool_runs_while_recording_and_never_in_replay() {
    let (project, model) = (Project::new(), parcel_model());
    let mut runs = 0;
    for line in ["record", "replay last", "replay last"] {
        let program = Proxied::start(&project, line, &model.url("/v1"), &[]);
        announce(&program);
        let run = || {
            runs += 1;
            "123".into()
        };
        let got = program.ask_about_parcel("Where?", || program.wrapped_track(run));
        assert_eq!(got.message()["content"], "It is 123.");
        program.exit(0).exits(0);
    }
    assert_eq!((runs, model.count()), (1, 2));
    assert_eq!(shown(&project, "last")["totals"]["tool_calls"], 1);
}

#[test]
fn values_and_errors_come_back_as_they_were_and_other_arguments_miss() {
    let (project, model) = (Project::new(), parcel_model());
    let endings =
        [json!({ "result": { "n": 1 } }), json!({ "result": "{}" }), json!({}), json!({ "error": "down" })];
    let begin =
        |program: &Program, n: usize| program.tool("begin", json!({ "name": "f", "arguments": { "n": n } }));
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    for (n, mut end) in endings.into_iter().enumerate() {
        end["call"] = begin(&program, n).json()["call"].clone();
        assert_eq!(program.tool("end", end.clone()).status, 200);
        assert!(program.tool("end", end).refusal().contains("no tool call"));
    }
    assert!(program.tool("begin", json!({ "tool": "f" })).refusal().contains("unknown field `tool`"));
    program.exit(0).exits(0);

    let program = Proxied::start(&project, "replay last", &model.url("/v1"), &[]);
    let returned = |result: Value| json!({ "action": "return", "result": result });
    let raised = json!({ "action": "raise", "error": "down" });
    let expected = [raised, returned(Value::Null), returned("{}".into()), returned(json!({ "n": 1 }))];
    assert_eq!([3, 2, 1, 0].map(|n| begin(&program, n).json()), expected);
    assert!(begin(&program, 9).refusal().contains("`f`"));
    program.exit(0).exits(3);
}

#[test]
fn it_stops_before_an_unwrapped_tool_unless_told_otherwise() {
    let (project, model) = recorded();
    let program = Proxied::start(&project, "replay last", &model.url("/v1"), &[]);
    assert!(program.chat(&[user("Where is A1?")]).refusal().contains("--live-tools"));
    insta::assert_snapshot!(program.exit(0).exits(3).shown());

    let program = Proxied::start(&project, "replay last --live-tools", &model.url("/v1"), &[]);
    program.ask_about_parcel("Where is A1?", || "in transit".into()).message();
    program.exit(5).exits(5).says("replayed 2 of 2 rounds");
    assert_eq!(model.count(), 0);
}

#[test]
fn a_tool_that_was_wrapped_later_gets_the_result_that_the_model_saw() {
    let (project, model) = recorded();
    let program = Proxied::start(&project, "replay last", &model.url("/v1"), &[]);
    announce(&program);
    program.ask_about_parcel("Where is A1?", || program.wrapped_track(|| unreachable!())).message();
    program.exit(0).exits(0);
}

#[test]
fn a_miss_says_what_differs_and_fails_even_if_the_program_swallows_it() {
    let (project, model) = recorded();
    let before = project.files();
    let program = Proxied::start(&project, "replay last", &model.url("/v1"), &[("OPENAI_API_KEY", "real")]);
    assert_eq!(program.variables["OPENAI_API_KEY"], "[secret:OPENAI_API_KEY]");
    assert_eq!(program.variables["ANTHROPIC_API_KEY"], "[secret:ANTHROPIC_API_KEY]");
    assert!(program.chat(&[user("Where is B2?")]).refusal().contains("B2"));
    insta::assert_snapshot!(program.exit(0).exits(3).shown());
    assert_eq!((project.files(), model.count()), (before, 0));
}

#[test]
fn declared_volatile_text_is_ignored_and_a_last_round_can_be_set() {
    let (project, model) = recorded();
    let line = r"replay last --live-tools --round 1 --volatile [A-Z]\d\?";
    let program = Proxied::start(&project, line, &model.url("/v1"), &[]);
    program.ask_about_parcel("Where is B2?", || "in transit".into()).refusal();
    insta::assert_snapshot!(program.exit(1).exits(0).shown());
}

#[test]
fn a_listening_replay_serves_each_start_of_the_program() {
    let (project, model) = recorded();
    let program = Proxied::start(&project, "replay last --live-tools --listen 0", &model.url("/v1"), &[]);
    program.chat(&[user("A wrong start")]).refusal();
    program.chat(&[user("Where is A1?")]).message();
    for _ in 0..2 {
        program.ask_about_parcel("Where is A1?", || "in transit".into()).message();
    }
    program.running.interrupt().exits(0);
}

#[test]
fn rejections_and_auxiliary_calls_replay_as_they_came() {
    let model = Server::start(|request| match request.is_chat() {
        true => Answer::error(404, "no such model"),
        false => Answer::json(200, json!({ "from": request.path })),
    });
    let project = Project::new();
    let mut passes = ["record", "replay last"].into_iter().map(|line| {
        let program = Proxied::start(&project, line, &model.url("/v1"), &[]);
        let boundary = fastrand::u64(..);
        let upload = program
            .post("OPENAI_BASE_URL", "/audio/transcriptions")
            .header("content-type", format!("multipart/form-data; boundary={boundary}"))
            .body(
                [
                    format!("--{boundary}\r\n\r\n").as_bytes(),
                    b"\xff\x00",
                    format!("\r\n--{boundary}--").as_bytes(),
                ]
                .concat(),
            );
        let answers = [
            program.client.get(format!("{}/models", program.variables["OPENAI_BASE_URL"])),
            program.post("OPENAI_BASE_URL", "/embeddings").json(&json!({ "model": "e", "input": "a" })),
            program.post("ANTHROPIC_BASE_URL", "/v1/messages/count_tokens").json(&json!({ "messages": [] })),
            upload,
            program.chat_request(&[user("Hi")]),
        ]
        .map(send);
        program.exit(0).exits(0);
        answers.map(|got| (got.status, got.text))
    });
    let recorded = passes.next().unwrap();
    assert_eq!(recorded.each_ref().map(|(status, _)| *status), [200, 200, 200, 200, 404]);
    assert_eq!(passes.next().unwrap(), recorded);
    assert_eq!(model.count(), 5);
    assert_eq!(shown(&project, "last")["other_calls"].as_array().unwrap().len(), 4);
}

/// A made-up trace as an importer leaves it: messages in Chat Completions form, and no responses.
fn write_imported(project: &Project) {
    let model = Model::new("", "some-model", Protocol::OpenaiChat);
    let mut dialog = Dialog::new(&model, &Opening { system: Some("Be brief."), ..Opening::default() });
    let call =
        ToolCall { id: "c1".into(), name: "track".into(), arguments: r#"{"id": "A1", "at": 1}"#.into() };
    let exchanges = [
        (Message::user("Where?"), Message::new(Role::Assistant, vec![Part::ToolCall(call.clone())])),
        (Message::results([call.result(r#"{"b":2,"a":1}"#, false)]), Message::assistant("In Oslo.")),
    ];
    let steps = exchanges.map(|(input, message)| {
        dialog.push(&input);
        let request = dialog.request().clone();
        dialog.push(&message);
        Step::Model(Arc::new(ModelCall::new(
            Purpose::Agent,
            request,
            Reply { message, ..Reply::default() }.into(),
        )))
    });
    let recorder = Recorder::open(&project.path("imported.db")).unwrap();
    let source = Source::Import("messages".into());
    let header = Header { id: "0123456789ab".into(), source, gaps: vec![Gap::WireForm], ..Header::default() };
    let mut log = recorder.begin(header).unwrap();
    log.append(&steps).and_then(|()| log.finish(&Outcome::default(), Vec::new())).unwrap();
    recorder.close().unwrap();
}

#[test]
fn an_imported_trace_is_served_in_the_clients_protocol_and_matched_on_its_messages() {
    let (project, model) = (Project::new(), parcel_model());
    write_imported(&project);
    let program = Proxied::start(&project, "replay last --db imported.db --live-tools", &model.url(""), &[]);
    let ask = |system: &str, messages: &[Value], stream: bool| {
        let body = json!({ "model": "x", "max_tokens": 9, "stream": stream, "system": system, "messages": messages });
        send(program.post("ANTHROPIC_BASE_URL", "/v1/messages").json(&body))
    };
    let missed = ask("Be wordy.", &[user("Where?")], false);
    assert!(missed.refusal().contains("wordy") && missed.json()["type"] == "error");
    let content = ask("Be brief.", &[user("Where?")], false).json()["content"].clone();
    assert_eq!(content[0]["input"], json!({ "id": "A1", "at": 1 }));
    let result =
        json!({ "type": "tool_result", "tool_use_id": content[0]["id"], "content": r#"{"a": 1, "b": 2}"# });
    let said = json!({ "role": "assistant", "content": content });
    let last =
        ask("Be brief.", &[user("Where?"), said, json!({ "role": "user", "content": [result] })], true);
    assert!(last.text.contains("In Oslo.") && last.text.contains("event: message_stop"), "{last:?}");
    program.exit(0).exits(3).says("matched on their messages alone").says("replayed 2 of 2 rounds");
}
