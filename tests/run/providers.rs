//! Keys, addresses and provider failures. What stopped the measuring is never scored or replayed.

use serde_json::json;

use crate::run::desk::*;
use crate::support::{Answer, Project, Server, closed_url};

fn needs_key(desk: &Desk) {
    desk.edit(SUITE, "protocol: openai-chat", "protocol: openai-chat, api_key_env: DESK_KEY");
}

#[test]
fn only_a_live_call_needs_the_key() {
    let desk = Desk::new();
    needs_key(&desk);
    desk.run("run --record").exits(2).says("DESK_KEY");
    assert_eq!(desk.bought(), "");
    desk.run_with("run --record", &[("DESK_KEY", "from-the-process")]).exits(0);
    for seen in desk.server.take() {
        assert_eq!(seen.header("authorization"), seen.is_chat().then_some("Bearer from-the-process"));
    }
    desk.replay(0, "pass pass");
    desk.record("");
}

#[test]
fn a_rerecord_with_no_key_retires_nothing() {
    let desk = Desk::recorded();
    needs_key(&desk);
    desk.run("run --rerecord").exits(2).says("DESK_KEY");
    desk.replay(0, "pass pass");
}

#[test]
fn an_env_file_lies_beneath_the_process() {
    let desk = Desk::new();
    needs_key(&desk);
    desk.write("keys.env", "# keys\nDESK_KEY=from-the-env-file\n");
    desk.run("run --record --env-file keys.env").exits(0);
    assert_eq!(desk.server.take()[0].header("authorization"), Some("Bearer from-the-env-file"));
    desk.run_with("run --rerecord --env-file keys.env", &[("DESK_KEY", "from-the-process")]).exits(0);
    assert_eq!(desk.server.take()[0].header("authorization"), Some("Bearer from-the-process"));
    desk.run("run --record --env-file absent.env").exits(2).says("absent.env");
}

#[test]
fn a_variable_overrides_the_address() {
    let desk = Desk::new();
    desk.run_with("run --record", &[("SCRIPTED_BASE_URL", &desk.server.url("/other"))]).exits(0);
    assert_eq!(desk.server.take()[0].path, "/other/chat/completions");
}

#[test]
fn a_refused_key_is_said_once_and_finished_work_is_kept() {
    let desk = Desk::new();
    let more: String =
        "CDEF".chars().map(|input| format!("  - {{ name: {input}, input: {input} }}\n")).collect();
    desk.edit(SUITE, CASE_B, &format!("{CASE_B}{more}"));
    desk.except(|seen| (label(seen).as_str() >= "B2").then(|| Answer::error(401, "Incorrect API key")));
    let ran = desk.run("run --record -j 1").exits(3);
    assert_eq!(ran.all().matches("Incorrect API key").count(), 1, "{}", ran.all());
    assert_eq!(desk.bought(), "A1 A2 A-book A3 B1 B2");
    desk.as_usual();
    desk.edit(SUITE, &more, "");
    desk.record("B2 B-book B3");
}

#[test]
fn a_provider_that_is_down_is_said_once() {
    let (desk, (url, _socket)) = (Desk::new(), closed_url());
    let ran = desk.run_with("run --record --trials 20", &[("SCRIPTED_BASE_URL", &url)]).exits(3);
    assert_eq!(ran.all().matches(url.trim_start_matches("http://")).count(), 1, "{}", ran.all());
    desk.record(EVERYTHING);
}

#[test]
fn a_retry_is_an_attempt_of_the_same_round() {
    let desk = Desk::new();
    let mut failures = vec![503, 429];
    desk.except(move |_| Some(Answer::error(failures.pop()?, "busy").header("retry-after", "0")));
    assert_eq!(column(&desk.record(&format!("A1 A1 {EVERYTHING}")), "rounds"), "3 3");
    let attempts = desk.run("show desk/first --json").json()["rounds"][0]["attempts"].take();
    assert_eq!([&attempts[0]["status"], &attempts[1]["status"]], [429, 503]);
}

#[test]
fn a_failure_that_is_retried_is_told_once_for_all_calls_that_fail_alike() {
    let desk = Desk::new();
    let mut failures = vec![429, 503, 429];
    desk.except(move |_| Some(Answer::error(failures.pop()?, "busy").header("retry-after", "0")));
    let told = desk.run("run --record").exits(0).stderr;
    assert_eq!(
        [429, 503].map(|status| told.matches(&format!("with HTTP {status}")).count()),
        [1, 1],
        "{told}"
    );
    desk.run("run").exits(0).never_says("HTTP");
}

#[test]
fn error_text_is_never_scored_and_record_tries_again() {
    let failures: [fn() -> Answer; 3] = [
        || Answer::error(400, "Done"),
        || Answer::raw(200, "<html>Done</html>").header("content-type", "text/html"),
        || Answer::error(200, "Done"),
    ];
    for failure in failures {
        let desk = Desk::new();
        desk.answer("B3", failure);
        assert_eq!(column(&desk.run("run --record --json").exits(3), "status"), "pass error");
        desk.server.take();
        desk.replay(3, "pass error");
        desk.run("accept").exits(3);
        assert!(!desk.path(BASELINE).exists());
        desk.as_usual();
        desk.record("B3");
        desk.replay(0, "pass pass");
    }
}

#[test]
fn what_the_agent_lived_with_replays() {
    fn overflow() -> Answer {
        let message = "This model's maximum context length is 8192 tokens.";
        Answer::json(400, json!({ "error": { "code": "context_length_exceeded", "message": message } }))
    }
    let endings = [
        (overflow as fn() -> Answer, "context_overflow"),
        (|| Answer::text("Done").finish_reason("content_filter"), "refused"),
        (|| Answer::text("Done").finish_reason("length"), "cut_off"),
    ];
    for (answer, ending) in endings {
        let desk = Desk::new();
        desk.answer("B3", answer);
        for bought in [EVERYTHING, ""] {
            desk.run("run --record").exits(1);
            assert_eq!(desk.bought(), bought);
        }
        assert_eq!(trials(&desk.replay(1, "pass fail"))[1]["ending"], ending);
    }
}

#[test]
fn a_streamed_loop_records_and_replays() {
    let desk = Desk::new();
    desk.edit(SUITE, "agent:\n", "agent:\n  stream: true\n");
    let recorded = desk.record(EVERYTHING);
    assert_eq!(desk.replay(0, "pass pass").json()["results"], recorded.json()["results"]);
    assert!(desk.run("show last --json").json()["rounds"][2]["first_token_ms"].is_u64());
}

#[test]
fn retries_sets_how_often_a_call_is_sent_again() {
    for (retries, status, sent) in [(0, 429, 1), (5, 503, 6), (2, 400, 1)] {
        let server = Server::start(move |_| Answer::error(status, "no").header("retry-after-ms", "1"));
        let project = Project::new();
        let suite = server.suite("cases: [{ input: a, expect: [{ contains: b }] }]");
        project.write("suites/a.yaml", suite.replace("base_url", &format!("retries: {retries}, base_url")));
        project.run("run --record").exits(3);
        assert_eq!(server.count(), sent);
    }
}
