//! Trials, duplicates and generations.

use std::collections::HashSet;

use crate::run::desk::*;
use crate::support::{Answer, Latch};

/// Makes every final answer differ from all others.
fn number_answers(desk: &Desk) {
    let mut numbers = 1..;
    desk.except(move |seen| {
        (seen.round() == 3).then(|| Answer::text(format!("Done#{}", numbers.next().unwrap())))
    });
}

#[test]
fn three_trials_are_three_samples_and_more_buy_only_the_rest() {
    let desk = Desk::new();
    number_answers(&desk);
    desk.record(EVERYTHING);
    let recorded = desk.run("run --record --trials 3 --json").exits(0);
    assert_eq!(desk.server.take().len(), 16);
    assert_eq!(column(&recorded, "trial"), "1 2 3 1 2 3");
    assert_eq!(column(&recorded, "output").split(' ').collect::<HashSet<_>>().len(), 6);

    desk.set("trials: 3");
    assert_eq!(trials(&desk.replay(0, "pass pass pass pass pass pass")), trials(&recorded));
    desk.edit(SUITE, "trials: 3", "trials: 4");
    desk.replay(3, "pass pass pass missing pass pass pass missing");
}

#[test]
fn cases_with_the_same_input_are_samples_of_their_own() {
    let desk = Desk::new();
    number_answers(&desk);
    desk.record(EVERYTHING);
    desk.edit(SUITE, CASE_B, &format!("{CASE_B}  - {{ name: third, input: A }}\n"));
    desk.replay(3, "pass pass missing");
    let recorded = desk.record("A1 A2 A-book A3");
    assert_eq!(trials(&recorded)[2]["output"], "Done#3");
    assert_eq!(trials(&desk.run("run --json --filter third").exits(0))[0], trials(&recorded)[2]);
}

#[test]
fn only_the_newest_generation_answers() {
    let desk = Desk::recorded();
    desk.edit(SUITE, "cases:", "confirm: 0\ncases:");
    desk.answer("B3", || Answer::text("No."));
    desk.run("run --rerecord").exits(1);
    assert_eq!(desk.bought(), EVERYTHING);
    desk.replay(1, "pass fail");
}

#[test]
fn a_new_generation_retires_old_branches_and_further_trials() {
    let desk = Desk::new();
    desk.run("run --record --trials 2").exits(0);
    desk.edit(PROMPT, "polite", "brisk");
    desk.run("run --rerecord").exits(0);
    assert_eq!(column(&desk.run("run --trials 2 --json").exits(3), "status"), "pass missing pass missing");
    desk.edit(PROMPT, "brisk", "polite");
    desk.server.take();
    desk.replay(3, "stale stale");
}

#[test]
fn a_filtered_rerecord_leaves_the_other_cases_alone() {
    let desk = Desk::recorded();
    let before = trials(&desk.replay(0, "pass pass"));
    desk.run("run --rerecord --filter second").exits(0);
    assert_eq!(desk.bought(), "B1 B2 B-book B3");
    let after = trials(&desk.replay(0, "pass pass"));
    assert_eq!(after[0], before[0]);
    assert_ne!(after[1]["trace"], before[1]["trace"]);
}

#[test]
fn a_suite_that_a_filter_leaves_out_lends_no_other_its_baseline() {
    let desk = Desk::recorded();
    desk.write(
        "suites/aside.yaml",
        desk.server.suite("cases: [{ name: other, input: C, expect: [{ contains: x }] }]"),
    );
    desk.answer("B3", || Answer::text("No."));
    desk.run("run --rerecord --filter desk/").exits(1).says("1 of 1 in accepted runs");
}

#[test]
fn a_killed_rerecord_never_passes_on_old_samples() {
    let desk = Desk::recorded();
    desk.answer("A2", || Answer::text("never sent").held(&Latch::default()));
    let running = desk.spawn("run --rerecord -j 1");
    desk.server.wait_for(2);
    running.kill();
    assert_eq!(desk.bought(), "A1 A2");
    desk.as_usual();
    desk.replay(3, "missing pass");
    desk.record("A2 A-book A3 B1 B2 B-book B3");
    desk.replay(0, "pass pass");
}

#[test]
fn a_rerecord_that_buys_nothing_changes_nothing() {
    let desk = Desk::recorded();
    let before = trials(&desk.replay(0, "pass pass"));
    desk.except(|_| Some(Answer::error(401, "expired key")));
    desk.run("run --rerecord").exits(3).says("the old recordings are kept");
    desk.server.take();
    assert_eq!(trials(&desk.replay(0, "pass pass")), before);
    desk.record("");
}

#[test]
fn an_old_sample_stays_until_it_is_replaced_but_does_not_make_the_run_green() {
    let desk = Desk::new();
    desk.record(EVERYTHING);
    let old = trials(&desk.replay(0, "pass pass"));
    desk.answer("B1", || Answer::error(402, "out of credit"));
    desk.run("run --rerecord -j 1").exits(3);
    desk.as_usual();
    desk.server.take();
    desk.run("prune --yes").exits(0);
    let now = trials(&desk.replay(3, "pass pass"));
    assert!(now[0]["trace"] != old[0]["trace"] && now[1]["trace"] == old[1]["trace"]);
    insta::assert_snapshot!(desk.run("run -o junit.xml").exits(3).shown());
    desk.run("accept").exits(3);
    assert!(desk.read("junit.xml").contains("has not yet replaced"));
    desk.record("B1 B2 B-book B3");
    desk.replay(0, "pass pass");
}

#[test]
fn the_accepted_recordings_answer_after_a_merge_with_a_branch_that_recorded_anew() {
    // The edit shows in the first round, or only in the second.
    for (file, old, new) in [(PROMPT, "polite", "brisk"), (SUITE, "in transit", "on its way")] {
        let desk = Desk::recorded();
        let base = std::fs::read(desk.path(TRACES)).unwrap();
        desk.run("run --rerecord").exits(0);
        std::fs::rename(desk.path(TRACES), desk.path("other.db")).unwrap();
        desk.write(TRACES, base).edit(file, old, new);
        desk.run("run --record").exits(0);
        desk.run("accept").exits(0);
        desk.run(&format!("merge --db {TRACES} other.db")).exits(0);
        desk.server.take();
        desk.run("prune --yes").exits(0);
        desk.replay(0, "pass pass");
        desk.run("compare").exits(0);
        desk.record("");
        desk.edit(file, new, "changed again");
        desk.run("run").exits(3);
        desk.run("run --record").exits(0);
    }
}

#[test]
fn json_is_the_same_whatever_the_jobs() {
    let desk = Desk::new();
    number_answers(&desk);
    let cases: String =
        (0..40).map(|n| format!("  - {{ name: case-{n}, input: 包裹{} }}\n", n % 30)).collect();
    desk.edit(SUITE, CASE_B, &cases);
    desk.set("trials: 2");
    let recorded = desk.run("run --record -j 16 --json").exits(0);
    let replayed = desk.run("run -j 1 --json").exits(0);
    assert_eq!(replayed.stdout, desk.run("run -j 16 --json").stdout);
    assert_eq!(replayed.json()["results"], recorded.json()["results"]);
}
