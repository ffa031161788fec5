//! A rename, another model or another turn never buys an old request again.

use std::fs;

use crate::run::desk::*;
use crate::support::Answer;

/// How many model and tool calls recording takes, after which a replay and a prune must lose nothing.
#[track_caller]
fn recording_takes(desk: &Desk, line: &str) -> usize {
    desk.server.take();
    desk.run(&format!("run --record {line}")).exits(0);
    desk.run(&format!("prune --yes {line}")).exits(0);
    desk.run(&format!("run {line}")).exits(0);
    desk.server.take().len()
}

fn with_variants() -> Desk {
    let desk = Desk::new();
    desk.set("variants: { cold: {}, warm: { params: { temperature: 1 } } }");
    assert_eq!(recording_takes(&desk, ""), 16);
    desk
}

#[test]
fn renamed_variants_keep_their_recordings() {
    let desk = with_variants();
    desk.edit(SUITE, "cold:", "zero:").edit(SUITE, "warm:", "one:");
    desk.run("run").exits(0);
    desk.run("show desk/first").exits(0);
    assert_eq!(recording_takes(&desk, ""), 0);
    // An edit then buys only what it changes, and undoing it finds the old recording.
    desk.edit(SUITE, "in transit", "on its way").run("run --record").exits(0);
    assert_eq!(desk.server.take().len(), 6);
    desk.edit(SUITE, "on its way", "in transit").run("run").exits(0);
    desk.run("run --rerecord").exits(0);
    assert_eq!(desk.server.take().len(), 16);
}

#[test]
fn a_renamed_variant_keeps_its_faults_and_its_judge() {
    let desk = Desk::new();
    desk.set("variants: { old: {} }\ntrials: 4");
    desk.edit(SUITE, "a courier.\n", "a courier.\n    faults: { error: 50% }\n");
    desk.edit(SUITE, "- contains: Done", "- judge: { rubric: It is done., model: scripted/model }");
    desk.except(|seen| {
        seen.text.contains("It is done.").then(|| Answer::text(r#"{"reason": "So it is.", "pass": true}"#))
    });
    recording_takes(&desk, "");
    desk.edit(SUITE, "old:", "new:");
    assert_eq!(recording_takes(&desk, ""), 0);
}

#[test]
fn a_second_rename_does_not_bring_back_samples_that_were_recorded_anew() {
    let desk = Desk::new();
    desk.set("variants: { v1: {} }");
    desk.record(EVERYTHING);
    desk.answer("B3", || Answer::text("No."));
    desk.edit(SUITE, "v1:", "v2:").run("run --rerecord").exits(1);
    desk.edit(SUITE, "v2:", "v3:").run("run").exits(1);
}

#[test]
fn recordings_that_were_found_under_an_old_name_become_the_new_names_own() {
    let desk = with_variants();
    desk.edit(SUITE, "cold: {}, warm:", "cold:");
    assert_eq!(recording_takes(&desk, ""), 0);
    desk.edit(SUITE, "variants: {", "variants: { warm: { params: { temperature: 2 } },");
    assert_eq!(recording_takes(&desk, ""), 8);
}

#[test]
fn a_new_variant_is_a_sample_of_its_own() {
    let desk = with_variants();
    desk.edit(SUITE, "cold: {},", "cold: {}, twin: {},");
    assert_eq!(recording_takes(&desk, ""), 8);
}

#[test]
fn another_model_buys_only_its_own_calls() {
    let desk = with_variants();
    desk.run("run --model scripted/model").exits(0);
    desk.edit(SUITE, "model: scripted/model", "models: [scripted/model, scripted/other]");
    assert_eq!(recording_takes(&desk, ""), 16);
}

#[test]
fn the_same_model_at_another_provider_is_bought() {
    let desk = with_variants();
    let text = desk.read(SUITE).replace("scripted", "elsewhere");
    desk.write(SUITE, text).run("run").exits(3);
    assert_eq!(recording_takes(&desk, ""), 16);
}

#[test]
fn a_turn_that_is_added_edited_or_removed_buys_only_from_there() {
    let desk = Desk::new();
    desk.except(|_| Some(Answer::text("Done.")));
    desk.edit(SUITE, "input: A", "turns: [one, two]");
    assert_eq!(recording_takes(&desk, ""), 3);
    for (old, new, calls) in [("two]", "two, three, four]", 2), ("three", "3", 2), (", 3, four]", "]", 0)] {
        desk.edit(SUITE, old, new);
        assert_eq!(recording_takes(&desk, ""), calls, "{new}");
    }
}

#[test]
fn a_turn_that_is_added_with_a_rename_is_all_that_is_bought() {
    let desk = Desk::new();
    desk.except(|_| Some(Answer::text("Done.")));
    desk.set("variants: { cold: {} }");
    desk.edit(SUITE, &format!("input: A }}\n{CASE_B}"), "turns: [one] }\n");
    assert_eq!(recording_takes(&desk, ""), 1);
    desk.edit(SUITE, "name: first, turns: [one]", "name: renamed, turns: [one, two]");
    assert_eq!(recording_takes(&desk, ""), 1);
    desk.edit(SUITE, "cold:", "plain:");
    desk.edit(SUITE, "two]", "two, three]");
    assert_eq!(recording_takes(&desk, ""), 1);
    desk.edit(SUITE, "three]", "three, four]");
    fs::rename(desk.path(SUITE), desk.path("suites/counter.yaml")).unwrap();
    desk.run("run --record").exits(0);
    assert_eq!(desk.server.take().len(), 1);
}

#[test]
fn a_renamed_suite_finds_its_trace_file() {
    let desk = Desk::recorded();
    fs::rename(desk.path(SUITE), desk.path("suites/counter.yaml")).unwrap();
    let files = desk.files();
    desk.replay(0, "pass pass").says("rename it to traces/counter.db");
    desk.run("show counter/second").exits(0).says("waiting");
    assert!(desk.files() == files);
    desk.record("").says("copied the recordings in traces/desk.db");
    fs::remove_file(desk.path(TRACES)).unwrap();
    desk.replay(0, "pass pass").never_says("note:");
}
