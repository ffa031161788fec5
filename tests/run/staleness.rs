//! An old answer never stands in for a new question, and an edit buys only what it changed.

use crate::run::desk::*;

#[test]
fn with_nothing_recorded_every_trial_is_missing() {
    let desk = Desk::new();
    let before = desk.files();
    desk.replay(3, "missing missing");
    insta::assert_snapshot!(desk.run("run").exits(3).shown());
    assert_eq!(desk.files(), before);
}

#[test]
fn one_word_gives_one_diff_and_undoing_it_finds_the_old_branch() {
    let desk = Desk::recorded();
    let original = desk.replay(0, "pass pass").stdout;

    desk.edit(PROMPT, "polite", "rude");
    desk.replay(3, "stale stale");
    insta::assert_snapshot!("one_word", desk.run("run").exits(3).shown());

    insta::assert_snapshot!("worse_prompt", desk.run("run --record").exits(1).shown());
    // Four more samples of the case that broke, with each prompt.
    assert_eq!(desk.bought(), format!("{EVERYTHING}{}", " B1 B2 B-book B3".repeat(8)));
    desk.replay(1, "pass fail");

    desk.edit(PROMPT, "rude", "polite");
    assert_eq!(desk.replay(0, "pass pass").stdout, original);
    desk.record("");
}

#[test]
fn a_stale_diff_is_against_the_nearest_recording_and_the_latest_of_equals() {
    let desk = Desk::new();
    for prompt in ["Be polite.\nRefund 50.", "Be polite.\nRefund 100.", "Talk like a pirate.\nNever refund."]
    {
        desk.write(PROMPT, prompt);
        desk.record(EVERYTHING);
    }
    desk.write(PROMPT, "Be polite.\nRefund 500.");
    desk.run("run").exits(3).says("- Refund 100.").says("+ Refund 500.").never_says("pirate");
}

#[test]
fn a_word_inside_a_long_line_is_shown_without_the_line() {
    let desk = Desk::new();
    let padding = "Mind the parcels. ".repeat(140);
    desk.write(PROMPT, format!("{padding}Be polite. {padding}"));
    desk.record(EVERYTHING);
    desk.edit(PROMPT, "polite", "brisk");
    let ran = desk.run("run").exits(3).says("polite").says("brisk");
    assert!(ran.stdout.len() < 2000, "{}", ran.stdout);
}

#[test]
fn any_change_to_the_request_is_stale() {
    let desk = Desk::recorded();
    for (old, new, statuses, named) in [
        ("temperature: 0", "temperature: 0.5", "stale stale", "temperature"),
        ("temperature: 0", "temperature: 0, future_knob: 1", "stale stale", "future_knob"),
        ("Book a courier", "Book a van", "stale stale", "van"),
        ("required: [id]", "required: []", "stale stale", "the tool `look`"),
        ("input: B", "input: C", "pass stale", "second"),
        ("result: waiting", "result: lost", "pass stale", "round 2"),
    ] {
        desk.edit(SUITE, old, new);
        desk.replay(3, statuses);
        desk.run("run").exits(3).says(named).says("--record");
        desk.run("accept").exits(3);
        desk.edit(SUITE, new, old);
    }
}

#[test]
fn key_order_address_bookkeeping_and_line_ends_do_not_count() {
    let desk = Desk::recorded();
    let schema = "type: object, properties: { id: { type: string } }, required: [id]";
    desk.edit(SUITE, schema, "required: [id], properties: { id: { type: string } }, type: object");
    desk.edit(SUITE, "temperature: 0", "user: someone, temperature: 0").edit(SUITE, "/v1", "/v2");
    desk.edit(PROMPT, "\n", "\r\n").edit(SUITE, "\n", "\r\n").edit(BASELINE, "\n", "\r\n");
    desk.replay(0, "pass pass");
}

#[test]
fn another_model_has_recordings_of_its_own() {
    let desk = Desk::recorded();
    desk.edit(SUITE, "scripted/model", "scripted/other");
    desk.replay(3, "missing missing");
    desk.record(EVERYTHING);
    desk.edit(SUITE, "scripted/other", "scripted/model");
    desk.replay(0, "pass pass");
}

#[test]
fn a_changed_canned_result_buys_only_the_rounds_after_it() {
    let desk = Desk::recorded();
    desk.edit(SUITE, "result: waiting", "result: lost");
    assert_eq!(desk.record("B2 B-book B3").json()["live_calls"], 2);
    desk.edit(SUITE, "result: lost", "result: waiting");
    desk.replay(0, "pass pass");
}

#[test]
fn renaming_reordering_and_editing_checks_buy_nothing() {
    let desk = Desk::recorded();
    desk.edit(SUITE, &format!("{CASE_A}{CASE_B}"), &format!("{CASE_B}{CASE_A}"));
    desk.edit(SUITE, "name: first", "name: 第一").edit(SUITE, "contains: Done", "regex: 'D.ne'");
    desk.replay(0, "pass pass");
    desk.record("");
}

#[test]
fn swapped_names_do_not_swap_recordings() {
    let desk = Desk::recorded();
    let before = trials(&desk.replay(0, "pass pass"));
    desk.edit(SUITE, CASE_A, "  - { name: first, input: \"B\" }\n").edit(
        SUITE,
        CASE_B,
        "  - { name: second, input: A }\n",
    );
    assert_eq!(trials(&desk.replay(0, "pass pass"))[0]["trace"], before[1]["trace"]);
}

#[test]
fn volatile_text_may_differ_and_the_rest_may_not() {
    let desk = Desk::new();
    desk.write(PROMPT, "Today is 2026-08-24. Be polite.");
    desk.record(EVERYTHING);
    desk.edit(PROMPT, "08-24", "08-25");
    desk.replay(3, "stale stale");
    desk.set(r"volatile: ['Today is \d{4}-\d\d-\d\d']");
    desk.replay(0, "pass pass");
    desk.edit(PROMPT, "polite", "brisk");
    desk.replay(3, "stale stale");
    desk.edit(SUITE, r"'Today is \d{4}-\d\d-\d\d'", "'.+'");
    desk.run("run").exits(2).says("volatile");
}
