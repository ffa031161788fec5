//! A program on a model of another protocol.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::program::client;
use crate::support::{Answer, Project, Seen, Server, closed_url, vendor};

const RUN: &str = "run --model my-anthropic/m";

/// Two rounds of Chat Completions, written out. `extra` holds more fields for both.
fn script(extra: &str) -> String {
    let tools = json!([{"type": "function", "function": {"name": "look_up"}}]);
    let call =
        json!({"id": "toolu_1", "function": {"name": "look_up", "arguments": r#"{"order_id": "SF1"}"#}});
    let history = [
        json!({"role": "user", "content": "Where?"}),
        json!({"role": "assistant", "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "toolu_1", "content": "here"}),
    ];
    let post = |length: usize| {
        let body = format!(
            r#"{{{extra}"model": "gpt", "tools": {tools}, "messages": {}}}"#,
            json!(history[..length])
        );
        format!("BEARER=the-programs-own-key post \"$OPENAI_BASE_URL/chat/completions\" '{body}'")
    };
    format!("{}\n{} >&2 && {}\n", client::functions(), post(1), post(3))
}

struct Setup {
    project: Project,
    server: Server,
    nowhere: (String, tokio::net::TcpSocket),
}

impl Setup {
    fn new(extra: &str, model: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        let (project, server) = (Project::new(), Server::start(model));
        let rest = "agent: { command: [sh, agent.sh] }\ncases: [{ name: a, input: a, expect: [{ contains: 'Found: here' }] }]";
        project
            .write("suites/a.yaml", vendor::providers(&server.url("")) + rest)
            .write("suites/agent.sh", script(extra));
        Self { project, server, nowhere: closed_url() }
    }

    fn run(&self, line: &str) -> crate::support::Ran {
        self.project.run_with(line, &[("OPENAI_BASE_URL", &self.nowhere.0)])
    }
}

#[test]
fn a_resumed_trial_buys_only_the_rest_and_still_has_its_reasoning() {
    let is_down = Arc::new(AtomicBool::new(true));
    let was_down = Arc::clone(&is_down);
    let setup = Setup::new(r#""seed": 1, "#, move |seen| {
        match seen.text.contains("tool_result") && was_down.load(Ordering::SeqCst) {
            true => Answer::error(529, "Overloaded"),
            false => vendor::thinker(seen),
        }
    });
    setup.run(&format!("{RUN} --record")).exits(3).says("Overloaded");
    assert!(
        setup
            .server
            .take()
            .iter()
            .all(|seen| seen.path == "/v1/messages" && seen.header("authorization").is_none())
    );

    is_down.store(false, Ordering::SeqCst);
    setup.run(&format!("{RUN} --record")).exits(0).says("`seed` is left out").says("$0.0008");
    assert_eq!(setup.server.take().len(), 1);
    setup.run(&format!("{RUN} --record")).exits(0);
    setup.run(RUN).exits(0).says("`seed` is left out");
    assert_eq!(setup.server.count(), 0);

    setup.run("show last --round 2").exits(0).says("sent in anthropic");
    setup.run("show last --round 2 --raw").exits(0).says(vendor::SEAL).says("/v1/messages");
    setup.run("fork last --round 2").exits(0).says("Found: here");

    // What was left out is still a part of the question.
    setup.project.write("suites/agent.sh", script(r#""seed": 2, "#));
    setup.run(RUN).exits(3).says("STALE");
}

#[test]
fn what_a_program_cannot_do_without_is_refused_before_it_is_paid_for() {
    let setup = Setup::new(r#""n": 2, "#, vendor::thinker);
    setup.run(&format!("{RUN} --record")).exits(3).says("`n` cannot be carried over from openai");
    assert_eq!(setup.server.count(), 0);
}

#[test]
fn a_limit_that_is_too_large_for_the_new_model_is_lowered_once() {
    let setup = Setup::new(r#""max_tokens": 99000, "#, |seen| match seen.body["max_tokens"] == 64000 {
        true => vendor::thinker(seen),
        false => Answer::error(
            400,
            "max_tokens: 99000 > 64000, which is the maximum allowed number of output tokens",
        ),
    });
    setup.run(&format!("{RUN} --record")).exits(0).says("lowered to 64000");
    assert_eq!(setup.server.count(), 3);
}

#[test]
fn a_stream_that_breaks_off_is_no_answer() {
    let started = json!({"type": "content_block_delta", "index": 0, "delta": {"text": "Found: here"}});
    let setup = Setup::new(r#""stream": true, "#, move |_| Answer::raw(200, format!("data: {started}\n\n")));
    setup.run(&format!("{RUN} --record")).exits(3).says("ended before the model had finished");
}

#[test]
fn an_overflow_ends_the_trial_and_replays() {
    let setup = Setup::new("", |_| Answer::error(400, "prompt is too long"));
    for line in [format!("{RUN} --record --json"), format!("{RUN} --json")] {
        let report = setup.run(&line).exits(1).json();
        assert!(report.to_string().contains("context_length_exceeded"), "{report}");
    }
    assert_eq!(setup.server.count(), 1);
}

#[test]
fn a_call_that_is_not_swapped_goes_out_as_it_came() {
    let setup =
        Setup::new(r#""max_tokens": 9, "#, |_| Answer::error(400, "Use 'max_completion_tokens' instead."));
    setup.project.run_with("run --record", &[("OPENAI_BASE_URL", &setup.server.url(""))]).exits(3);
    assert_eq!(
        setup.server.take().iter().map(|seen| seen.body["max_tokens"].as_u64()).collect::<Vec<_>>(),
        [Some(9)]
    );
}
