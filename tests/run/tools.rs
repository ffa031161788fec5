//! Tools in the loop: what the model is told, what replays and what runs again.

use serde_json::json;

use crate::run::desk::*;
use crate::support::{Answer, closed_url};

/// The results that the model was given in the last request.
fn results(desk: &Desk) -> Vec<String> {
    desk.server.take().last().unwrap().said_by("tool").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_bad_call_goes_back_to_the_model() {
    let desk = Desk::new();
    desk.answer("B2", || Answer::calls([("refund", "{}"), ("book", "no JSON here")]));
    desk.run("run --record -j 1").exits(0);
    let told = results(&desk);
    insta::assert_snapshot!(told[1..].join("\n"));
    desk.replay(0, "pass pass");
}

#[test]
fn a_tools_error_replays() {
    let desk = Desk::new();
    desk.answer("B-book", || Answer::raw(500, "no courier"));
    desk.run("run --record -j 1").exits(0);
    assert!(results(&desk)[1].contains("HTTP 500: no courier"));
    desk.as_usual();
    desk.record("");
}

#[test]
fn a_tool_that_cannot_start_is_an_error_that_record_tries_again() {
    let (desk, (down, _socket)) = (Desk::new(), closed_url());
    desk.edit(SUITE, &desk.server.url("/book"), &down);
    desk.run("run --record").exits(3).says("cannot reach");
    assert_eq!(desk.bought(), "A1 A2 B1 B2");
    desk.replay(3, "error error");
    desk.edit(SUITE, &down, &desk.server.url("/book"));
    desk.record("A-book A3 B-book B3");
}

#[test]
fn identical_calls_replay_in_order() {
    let desk = Desk::new();
    desk.edit(SUITE, CASE_B, "");
    let mut tickets = 1..;
    desk.except(move |seen| match label(seen).as_str() {
        "A-book" => Some(Answer::raw(200, format!("ticket {}", tickets.next().unwrap()))),
        "A1" => Some(Answer::calls([("book", json!({ "id": "A" })), ("book", json!({ "id": "A" }))])),
        _ => None,
    });
    desk.record("A1 A-book A-book A2 A-book A3");
    desk.replay(0, "pass");
}

#[test]
fn live_tools_run_against_the_recorded_model() {
    let desk = Desk::recorded();
    desk.run("run --live-tools").exits(0);
    assert_eq!(desk.bought(), "A-book B-book");
    desk.answer("B-book", || Answer::raw(200, "declined"));
    insta::assert_snapshot!(desk.run("run --live-tools").exits(3).shown());
    assert_eq!(desk.bought(), "A-book B-book");
    desk.replay(0, "pass pass");
    desk.run("run --record --live-tools").exits(0);
    desk.run("run --live-tools").exits(0).never_says("differs");
}

#[cfg(unix)]
mod commands {
    use super::*;

    const SCRIPT: &str = "suites/tools/book.sh";

    fn scripted(script: &str) -> Desk {
        let desk = Desk::new();
        desk.book_with("[sh, tools/book.sh, calls.log]");
        desk.write(SCRIPT, format!("cat >> \"$1\"\n{script}\n"));
        desk
    }

    fn runs(desk: &Desk) -> usize {
        desk.read("suites/calls.log").lines().count()
    }

    #[test]
    fn replay_does_not_run_the_command() {
        let desk = scripted("echo booked");
        desk.record("A1 A2 A3 B1 B2 B3");
        assert_eq!(desk.read("suites/calls.log"), "{\"id\":\"A\"}\n{\"id\":\"B\"}\n");
        desk.edit(SCRIPT, "\n", "\r\n");
        desk.replay(0, "pass pass");
        assert_eq!(runs(&desk), 2);
    }

    #[test]
    fn an_edited_script_runs_again_and_needs_no_key_for_the_same_results() {
        let desk = scripted("echo booked");
        desk.record("A1 A2 A3 B1 B2 B3");
        desk.edit(SUITE, "protocol: openai-chat", "protocol: openai-chat, api_key_env: UNSET_KEY");
        desk.edit(SCRIPT, "echo booked", "printf booked");
        desk.replay(3, "stale stale");
        insta::assert_snapshot!(desk.run("run").shown());
        desk.record("");
        desk.replay(0, "pass pass");
        desk.edit(SCRIPT, "printf booked", "echo booked");
        desk.replay(0, "pass pass");
        assert_eq!(runs(&desk), 4);
    }

    #[test]
    fn a_new_result_buys_only_the_rounds_after_it() {
        let desk = scripted("echo booked");
        desk.record("A1 A2 A3 B1 B2 B3");
        desk.edit(SCRIPT, "booked", "declined");
        desk.record("A3 B3");
    }

    #[test]
    fn a_tool_that_fails_hangs_or_prints_without_end_is_a_result() {
        for (script, told) in [
            ("echo no courier >&2; exit 4", "exited with code 4: no courier"),
            ("sleep 600", "timed out after 2 s"),
            ("yes", "gave more than"),
        ] {
            let desk = scripted(script);
            desk.edit(SUITE, CASE_B, "");
            if script.starts_with("sleep") {
                desk.edit(SUITE, "Book a courier.\n", "Book a courier.\n    timeout: 2\n");
            }
            desk.run("run --record").exits(0);
            assert!(results(&desk)[1].contains(told));
            desk.replay(0, "pass");
        }
    }

    #[test]
    fn a_missing_program_is_never_a_result() {
        let desk = Desk::new();
        desk.book_with("[no-such-courier-program]");
        desk.run("run --record").exits(3).says("no-such-courier-program");
        assert_eq!(desk.bought(), "A1 A2 B1 B2");
    }
}
