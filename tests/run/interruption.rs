//! A paid call is never lost or bought twice, however the process ends.

use crate::run::desk::*;
use crate::support::{Answer, Latch, Running};

/// Records until the request with this label is in flight.
fn stalled_at(desk: &Desk, stop: &'static str) -> Running {
    desk.answer(stop, || Answer::text("never sent").held(&Latch::default()));
    let running = desk.spawn("run --record -j 1");
    desk.server.wait_for(EVERYTHING.split(' ').position(|label| label == stop).unwrap() + 1);
    desk.server.take();
    desk.as_usual();
    running
}

#[test]
fn after_a_kill_at_any_round_only_the_rest_is_bought() {
    for stop in ["A1", "A2", "A3", "B1", "B2", "B3"] {
        let desk = Desk::new();
        stalled_at(&desk, stop).kill();
        let left = desk.files();
        desk.replay(3, if stop < "B" { "missing missing" } else { "pass missing" });
        assert!(desk.files() == left, "replay changed a file after a kill at {stop}");
        desk.record(&EVERYTHING[EVERYTHING.find(stop).unwrap()..]);
        assert_eq!(desk.run("list --json").json().as_array().unwrap().len(), 2, "after a kill at {stop}");
    }
}

#[test]
fn two_kills_in_one_trial_lose_nothing() {
    let desk = Desk::new();
    stalled_at(&desk, "A2").kill();
    desk.answer("A3", || Answer::text("never sent").held(&Latch::default()));
    let running = desk.spawn("run --record -j 1");
    desk.server.wait_for(3);
    running.kill();
    assert_eq!(desk.bought(), "A2 A-book A3");
    desk.as_usual();
    desk.record("A3 B1 B2 B-book B3");
}

#[test]
fn a_kill_inside_a_tool_keeps_the_round_that_asked_for_it() {
    let desk = Desk::new();
    desk.edit(SUITE, "Book a courier.\n", "Book a courier.\n    read_only: true\n");
    stalled_at(&desk, "B-book").kill();
    desk.record("B-book B3");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_what_was_bought_and_says_how_to_go_on() {
    let desk = Desk::new();
    stalled_at(&desk, "B3").interrupt().exits(130).says("--record");
    desk.replay(3, "pass missing");
    desk.record("B3");
}

#[cfg(unix)]
#[test]
fn the_first_signal_waits_for_the_calls_under_way_and_says_so() {
    use nix::sys::signal::{SIGHUP, SIGINT, SIGTERM};
    crate::support::stop_ignoring_signals();
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let (desk, latch) = (Desk::new(), Latch::default());
        let held = latch.clone();
        desk.answer("A3", move || Answer::text("Done.").held(&held));
        let running = desk.spawn("run --record -j 1");
        desk.server.wait_for(4);
        running.signal(signal);
        crate::support::wait_until("the notice", || {
            running.stderr().contains("waiting for 1 call under way")
        });
        latch.release();
        running.wait().exits(130);
        assert_eq!(desk.bought(), "A1 A2 A-book A3");
        desk.record("B1 B2 B-book B3");
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_tool_and_its_children() {
    let desk = Desk::new();
    desk.book_with("[sh, -c, 'sleep 600 > ../alive & wait']");
    desk.edit(SUITE, CASE_B, "");
    assert!(std::process::Command::new("mkfifo").arg(desk.path("alive")).status().unwrap().success());
    let running = desk.spawn("run --record");
    desk.server.wait_for(2);
    let alive = std::fs::File::open(desk.path("alive")).unwrap();
    running.interrupt().exits(130);
    // The pipe ends only when the tool's child does.
    assert_eq!(std::io::read_to_string(alive).unwrap(), "");
}
