//! What is on disk at rest, and what replay leaves alone.

use crate::run::desk::*;
use crate::support::{Answer, Latch, Project, wait_until};

#[test]
fn a_recording_is_one_file_at_rest() {
    let desk = Desk::recorded();
    let files = desk.files();
    assert_eq!(files.keys().collect::<Vec<_>>(), [BASELINE, SUITE, PROMPT, TRACES]);
}

#[test]
fn reading_and_recording_nothing_new_change_no_byte() {
    let desk = Desk::recorded();
    let before = desk.files();
    for line in ["run", "run --live-tools", "run --record", "accept", "list", "show last"] {
        desk.run(line).exits(0);
        assert!(desk.files() == before, "`{line}` changed a file");
    }
}

/// Only what git would hold.
fn checkout(desk: &Desk) -> Project {
    let project = Project::new();
    for (name, content) in desk.files().iter().filter(|(name, _)| !name.starts_with("traces/local/")) {
        project.write(name, content);
    }
    project
}

#[cfg(unix)]
#[test]
fn a_read_only_checkout_replays() {
    let desk = Desk::recorded();
    let project = checkout(&desk);
    let chmod = |mode| std::process::Command::new("chmod").args(["-R", mode]).arg(project.path("")).status();
    assert!(chmod("a-w").unwrap().success());
    // Root may write anyway, so the files are compared too.
    let before = project.files();
    let ran = project.run("run --json");
    assert!(chmod("u+w").unwrap().success());
    assert_eq!(ran.exits(0).stdout, desk.run("run --json").stdout);
    assert!(project.files() == before && !project.path("traces/local").exists());
}

#[test]
fn the_working_directory_does_not_matter() {
    let desk = Desk::recorded();
    let project = checkout(&desk);
    project.write("deep/er/file", "");
    for (folder, path) in [("suites", "desk.yaml"), ("suites", "."), ("deep/er", "../../suites")] {
        let mut command = project.command("run --json");
        let ran = project.start(command.arg(path).current_dir(project.path(folder))).wait().exits(0);
        assert_eq!(column(&ran, "status"), "pass pass");
    }
}

#[test]
fn traces_mirror_the_path_of_their_suite() {
    let desk = Desk::new();
    std::fs::rename(desk.path(SUITE), desk.path("suites/_base.yaml")).unwrap();
    desk.write("suites/post/快递.yaml", "extends: ../_base.yaml\n");
    desk.record(EVERYTHING);
    assert!(desk.path("traces/post/快递.db").is_file());
}

#[test]
fn two_processes_never_buy_the_same_case() {
    let (desk, latch) = (Desk::new(), Latch::default());
    let held = latch.clone();
    desk.answer("A3", move || Answer::text("Done.").held(&held));
    let first = desk.spawn("run --record -j 1");
    desk.server.wait_for(1);
    let second = desk.spawn("run --record -j 1 --json");
    wait_until("it waits", || second.stderr().contains("waiting for it"));
    latch.release();
    first.wait();
    assert_eq!(second.wait().json()["live_calls"], 0);
    assert_eq!(desk.bought(), EVERYTHING);
}

#[test]
fn two_processes_record_into_one_new_file() {
    let desk = Desk::new();
    let running = ["first", "second"].map(|case| desk.spawn(&format!("run --record --filter {case}")));
    for process in running {
        process.wait().exits(0);
    }
    assert_eq!(desk.bought(), EVERYTHING);
    desk.replay(0, "pass pass");
}

#[test]
fn a_trace_file_that_is_refused_holds_up_only_its_own_suite() {
    let desk = Desk::new();
    desk.write("suites/broken.yaml", desk.read(SUITE)).write("traces/broken.db", "<<<<<<< ours");
    for (line, bought) in
        [("run --record -j 1", EVERYTHING), ("run", ""), ("run --rerecord -j 1", EVERYTHING)]
    {
        desk.run(line).exits(3).says("traces/broken.db: this is not a trace file").says("2/2");
        assert_eq!(
            (desk.bought().as_str(), desk.read("traces/broken.db").as_str()),
            (bought, "<<<<<<< ours")
        );
    }
    desk.run("run suites/broken.yaml").exits(2);
}
