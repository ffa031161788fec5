//! `-v`.

use crate::run::desk::*;
use crate::support::Answer;

#[test]
fn it_says_why_each_request_was_played_bought_or_missed() {
    let desk = Desk::new();
    let mut told = String::new();
    let mut tell = |line: &str, code| {
        let ran = desk.run(&format!("{line} --filter first -j 1 -v")).exits(code);
        told += &format!("$ {line}\n{}", ran.stderr);
    };
    tell("run", 3);
    desk.answer("A3", || Answer::error(400, "try later"));
    tell("run --record", 3);
    desk.as_usual();
    tell("run --record", 0);
    tell("run --live-tools", 0);
    desk.edit(PROMPT, "polite", "brisk");
    tell("run", 3);
    tell("run --record", 0);
    insta::assert_snapshot!(told);
    assert_eq!(desk.run("run --filter first").stderr, "");
}

#[test]
fn it_shows_no_secret_and_no_control_character() {
    let desk = Desk::recorded();
    let key = "sk-proj-0123456789abcdefghijklmnopqrstuv";
    desk.edit(PROMPT, "polite", &format!("\u{1b}[2J {key}"));
    desk.run("-v run").exits(3).says("not found").never_says(key).never_says("\u{1b}");
}
