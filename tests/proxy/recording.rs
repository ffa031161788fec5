//! `record -- CMD`.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use crate::proxy::program::{Program, Proxied, parcel_model, pointed_at, result, send, shown, user};
use crate::support::{Answer, Project, Server, closed_url, wait_until};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_conversation_becomes_a_trace_with_its_turns_and_tool_results() {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    let mut messages = Vec::new();
    for (question, status) in [("包裹在哪里？", "in transit"), ("And now?", "delivered")] {
        messages.push(user(question));
        let asked = program.chat(&messages).message();
        messages.extend([asked.clone(), result(&asked, status)]);
        messages.push(program.chat(&messages).message());
    }
    insta::assert_snapshot!(program.exit(0).exits(0).shown());
    insta::assert_snapshot!(project.run("show last").exits(0).shown());
    let trace = shown(&project, "last");
    assert_eq!(trace["totals"]["tool_calls"], 2);
    assert_eq!(
        trace["turns"][1],
        json!({ "first_round": 3, "input": "And now?", "answer": "It is delivered." })
    );
}

#[test]
fn the_exit_code_is_passed_on_and_a_program_that_made_no_call_is_told() {
    let (project, model) = (Project::new(), parcel_model());
    Proxied::start(&project, "record", &model.url("/v1"), &[]).exit(0).exits(0).says("no call came through");
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    program.chat(&[user("Where?")]);
    program.exit(7).exits(7);
    assert_eq!(shown(&project, "last")["ending"], "crashed");
    project.run("record -- ./no-such-program").exits(2).says("cannot run ./no-such-program");
    project.run("record").exits(2).says("--listen");
}

#[test]
fn a_round_is_on_disk_once_the_client_has_it() {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    program.chat(&[user("Where?")]).message();
    program.running.kill();
    assert_eq!(shown(&project, "last")["totals"]["rounds"], 1);
}

#[test]
fn bytes_and_headers_pass_both_ways_and_the_key_is_never_stored() {
    let key = "an-odd-key-of-no-known-shape";
    let project = Project::new();
    let model = Server::start(|request| Answer::text(request.input()).header("x-request-id", "r1"));
    let program = Proxied::start(&project, "record", &model.url("/gateway/v2"), &[]);
    let body = format!("{{ \"messages\":[\n {} ],\n\"model\" : \"m\" }}", user(key));
    let request = program.post("OPENAI_BASE_URL", &format!("/chat/completions?api-key={key}&v=1"));
    let got = send(
        request.bearer_auth(key).header("x-team", "a").header("x-evalharness-trace", "t").body(body.clone()),
    );
    assert_eq!(
        (got.message()["content"].as_str(), got.headers["x-request-id"].to_str().ok()),
        (Some(key), Some("r1"))
    );
    let seen = model.take().remove(0);
    assert_eq!((seen.text, seen.path), (body, format!("/gateway/v2/chat/completions?api-key={key}&v=1")));
    assert_eq!(seen.headers["authorization"], format!("Bearer {key}"));
    assert!(seen.headers.contains_key("x-team") && !seen.headers.contains_key("x-evalharness-trace"));
    program.exit(0).exits(0).never_says(key);
    project.run("show last --round 1 --json").exits(0).says("[secret:OPENAI_API_KEY]").never_says(key);
    project.run("show last --json").exits(0).never_says(key);
}

#[test]
fn compressed_requests_and_replies_are_read() {
    let reply = json!({ "choices": [{ "message": { "role": "assistant", "content": "好" }, "finish_reason": "stop" }] });
    let (project, packed) = (Project::new(), gzip(&reply.to_string()));
    let model = Server::start(move |_| Answer::raw(200, packed.clone()).header("content-encoding", "gzip"));
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    let body = gzip(&json!({ "model": "m", "messages": [user("Hi")] }).to_string());
    let request = program.post("OPENAI_BASE_URL", "/chat/completions").header("content-encoding", "gzip");
    assert_eq!(send(request.body(body)).json(), reply);
    program.exit(0).exits(0);
    assert_eq!(
        shown(&project, "last")["turns"],
        json!([{ "first_round": 1, "input": "Hi", "answer": "好" }])
    );
}

#[test]
fn the_clients_retries_are_attempts_of_one_round_and_replay_skips_them() {
    let mut answers =
        vec![Answer::text("Fine."), Answer::error(500, "oops"), Answer::error(429, "slow down")];
    let (project, model) = (Project::new(), Server::start(move |_| answers.pop().unwrap()));
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    assert_eq!([(); 3].map(|()| program.chat(&[user("Hi")]).status), [429, 500, 200]);
    program.exit(0).exits(0);
    let trace = shown(&project, "last");
    assert_eq!((&trace["totals"]["rounds"], &trace["ending"]), (&json!(1), &json!("answered")));
    assert_eq!(trace["rounds"][0]["attempts"].as_array().unwrap().len(), 2);
    assert_eq!(trace["turns"].as_array().unwrap().len(), 1);

    let program = Proxied::start(&project, "replay last", &model.url("/v1"), &[]);
    assert_eq!(program.chat(&[user("Hi")]).message()["content"], "Fine.");
    program.exit(0).exits(0);
}

#[test]
fn a_failure_is_on_disk_at_once_and_keeps_its_place() {
    let mut answers = vec![Answer::text("Fine."), Answer::text("Title."), Answer::error(502, "oops")];
    let (project, model) = (Project::new(), Server::start(move |_| answers.pop().unwrap()));
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    let rounds = || {
        let trace = shown(&project, "last");
        let outline =
            |round: &serde_json::Value| (round["error"].is_string(), round["attempts"][0].is_object());
        trace["rounds"].as_array().unwrap().iter().map(outline).collect::<Vec<_>>()
    };
    program.chat(&[user("Hi")]);
    program.chat(&[user("Name this chat.")]);
    assert_eq!(rounds(), [(true, false), (false, false)]);
    program.chat(&[user("Hi")]);
    assert_eq!(rounds(), [(false, false), (false, true)]);
    program.exit(0).exits(0);
    assert_eq!(rounds(), [(false, false), (false, true)]);
}

#[test]
fn a_failure_that_the_program_moves_past_is_told_at_once_and_counted() {
    let key = "an-odd-key-of-no-known-shape";
    let mut answers = vec![Answer::text("Fine."), Answer::error(502, &format!("no route for {key}"))];
    let (project, model) = (Project::new(), Server::start(move |_| answers.pop().unwrap()));
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[("OPENAI_API_KEY", key)]);
    program.chat(&[user("Name this chat.")]);
    wait_until("the failure is told", || program.running.stderr().contains("HTTP 502"));
    program.chat(&[user("Hi")]);
    insta::assert_snapshot!(program.exit(0).exits(0).never_says(key).shown());
    insta::assert_snapshot!(project.run("show last").exits(0).shown());
}

#[test]
fn a_provider_that_is_down_is_a_gateway_error_that_sdks_may_retry() {
    let (project, (url, _closed)) = (Project::new(), closed_url());
    let program = Proxied::start(&project, "record", &url, &[]);
    let got = program.chat(&[user("Hi")]);
    assert!(
        got.status == 502
            && got.text.contains("cannot connect")
            && !got.headers.contains_key("x-should-retry")
    );
    program.exit(0).exits(0);
    assert_eq!(shown(&project, "last")["ending"], "error");
}

#[test]
fn traffic_flows_on_when_the_store_fails_and_the_failure_is_loud() {
    let (project, model) = (Project::new(), Server::start(|request| Answer::text(request.input())));
    // With SIGXFSZ ignored, a write past the size limit fails as it does on a full disk.
    let script = "trap '' XFSZ; ulimit -f 64; exec \"$0\" record --listen 0";
    let mut command = std::process::Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_evalharness")]).current_dir(project.path("")).env_clear();
    // A copy of the system's roots of trust would be past the limit.
    command.env("SSL_CERT_FILE", "/dev/null");
    let running = project.start(command.envs(pointed_at(&model.url("/v1"))));
    wait_until("it listens", || running.stderr().contains("listening;"));
    let listed = running.stdout().replace("export ", "");
    let program = Program::new(listed.lines().filter_map(|line| line.split_once('=')));
    for _ in 0..2 {
        let noise: String = std::iter::repeat_with(fastrand::lowercase).take(200_000).collect();
        assert_eq!(program.chat(&[user(&noise)]).message()["content"], noise);
    }
    assert_eq!(program.wrapped_track(|| "ran".into()), "ran");
    running.interrupt().exits(3).says("NOT recorded");
}
