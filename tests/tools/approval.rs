use crate::tools::scripted::{CASE, SUITE, ScriptedCalls};

const DENIED: &str = "The call was not approved, so it did not run.";

fn refunds(rest: &str) -> ScriptedCalls {
    let tools = "tools: [{ name: refund, approval: true, responses: [{ result: paid }] }]\n";
    ScriptedCalls::new(
        &format!("{tools}{rest}"),
        &[("refund", r#"{"usd": 5}"#), ("refund", r#"{"usd": 900}"#)],
    )
}

#[test]
fn a_case_answers_before_its_suite_and_its_answers_are_never_replayed() {
    let case = CASE.replace("input:", "approve: [{ when: '900', answer: false }], input:");
    let scripted = refunds(&format!("approve: true\n{case}"));
    scripted.record(0);
    assert_eq!(scripted.results(), ["paid", DENIED]);
    insta::assert_snapshot!(scripted.replay("show last").shown());
    scripted.project.edit(SUITE, "approve: true\n", "");
    scripted.replay("run").exits(3).says("STALE").says(DENIED);
}

#[test]
fn with_nobody_to_answer_it_is_denied_even_if_stdin_says_yes() {
    let scripted = refunds(CASE);
    scripted.project.run_with_input("run --record", "y\ny\n").exits(0);
    assert!(scripted.results().iter().all(|result| result.starts_with(DENIED)));
    scripted.replay("run").exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_person_is_asked_when_recording_and_not_again() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    let scripted = refunds(CASE);
    // `script` gives the binary a terminal.
    let mut terminal = Command::new("script");
    terminal
        .args(["-qec", "\"$BINARY\" run --record", "/dev/null"])
        .current_dir(scripted.project.path(""))
        .env_clear();
    terminal.envs([
        ("BINARY", env!("CARGO_BIN_EXE_evalharness")),
        ("TERM", "xterm"),
        ("PATH", "/usr/bin:/bin"),
    ]);
    let (typed, mut keyboard) = std::io::pipe().unwrap();
    let running = scripted.project.start(terminal.stdin(Stdio::from(typed)));
    for (question, answer) in
        [(r#"Run refund with {"usd":5}? [y/N] "#, "y\n"), (r#"Run refund with {"usd":900}? [y/N] "#, "\n")]
    {
        crate::support::wait_until(question, || running.stdout().ends_with(question));
        keyboard.write_all(answer.as_bytes()).unwrap();
    }
    running.wait().exits(0);
    assert_eq!(scripted.results(), ["paid", DENIED]);
    scripted.replay("run").exits(0);
}
