//! Recording while processes die and disks fail, through the real binary against a scripted model.
#![cfg(unix)]

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use crate::support::{Answer, Project, Ran, Server};
use serde_json::json;

/// Each case takes four rounds and three tool calls, and no two requests are the same.
fn desk(cases: usize) -> (Project, Server) {
    let server = Server::start(|seen| match seen.is_chat() {
        false => Answer::raw(200, seen.text.repeat(20)),
        true if seen.round() < 4 => {
            Answer::call("look", json!({"key": format!("{} {}", seen.input(), seen.round())}))
        }
        true => Answer::text("done"),
    });
    let cases: String = (0..cases).map(|n| format!("  - {{ name: c{n}, input: task {n} }}\n")).collect();
    let tools = "tools: [{ name: look, description: Look., url: '$SERVER/look', read_only: true }]";
    let project = Project::new();
    project.write(
        "suites/a.yaml",
        server.suite(&format!("{tools}\nexpect: [{{ equals: done }}]\ncases:\n{cases}")),
    );
    (project, server)
}

/// The binary under a shell's limits.
fn limited(project: &Project, limits: &str, line: &str) -> Ran {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{limits}; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_evalharness")]);
    project.start(command.current_dir(project.path("")).env_clear()).wait()
}

#[test]
fn two_hundred_kills_lose_no_finished_call() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let (project, server) = desk(12);
        // A call may be sent again only if it was the last one sent before a kill.
        let mut may_repeat = HashMap::new();
        let mut account = |killed: bool| {
            let sent = server.take();
            for (index, seen) in sent.iter().enumerate() {
                let is_last = killed && index + 1 == sent.len();
                assert_ne!(
                    may_repeat.insert(seen.text.clone(), is_last),
                    Some(false),
                    "sent twice: {}",
                    seen.text
                );
            }
        };
        for _ in 0..20 {
            let mut running = project.spawn("run --record -j 1");
            // With no call to wait for, the kill falls in start-up, in recovery or in packing.
            let calls = random.usize(0..8);
            crate::support::wait_until("some calls", || server.count() >= calls || running.has_ended());
            std::thread::sleep(Duration::from_micros(random.u64(0..if calls == 0 { 40_000 } else { 2_000 })));
            running.kill();
            project.run("list --json").exits(0);
            account(true);
        }
        project.run("run --record -j 1").exits(0);
        account(false);
        assert_eq!(may_repeat.len(), 12 * 7);
        assert_eq!(Vec::from_iter(project.files().into_keys()), ["suites/a.yaml", "traces/a.db"]);
    }
}

#[test]
fn four_processes_write_one_new_file_while_another_reads() {
    let (project, server) = desk(40);
    let mut writers: Vec<_> =
        (1..=4).map(|shard| project.spawn(&format!("run --record --shard {shard}/4"))).collect();
    let mut seen = 0;
    while !writers.iter_mut().all(|writer| writer.has_ended()) {
        let listed = project.run("list --json").exits(0).json().as_array().unwrap().len();
        assert!((seen..=40).contains(&listed), "{listed} traces after {seen}");
        seen = listed;
    }
    writers.into_iter().for_each(|writer| drop(writer.wait().exits(0)));
    project.run("run").exits(0);
    assert_eq!(server.count(), 40 * 7);
}

#[test]
fn a_full_disk_stops_the_run_and_keeps_what_was_written() {
    let (project, server) = desk(12);
    limited(&project, "trap '' XFSZ; ulimit -f 24", "run --record -j 1")
        .exits(2)
        .says("cannot write the trace file");
    let first = server.take().len();
    assert!((5..12 * 7).contains(&first), "{first} calls");
    project.run("run --record").exits(0);
    // Only the reply that there was no room for is bought again.
    assert_eq!(first + server.count(), 12 * 7 + 1);
}

#[test]
fn more_suites_than_open_files_are_recorded_and_replayed() {
    let (project, server) = desk(1);
    let suite = project.read("suites/a.yaml");
    (1..120).for_each(|n| _ = project.write(&format!("suites/a{n}.yaml"), &suite));
    for line in ["run --record", "run --record", "run -o report.html", "list --all"] {
        limited(&project, "ulimit -n 100", line).exits(0);
    }
    assert_eq!(server.count(), 120 * 7);
    limited(&project, "ulimit -n 24", "run").exits(2).says("Too many open files").never_says("damaged");
}

#[test]
fn a_read_only_folder_replays_and_refuses_to_record_before_any_call() {
    let (project, server) = desk(2);
    project.run("run --record --filter c0").exits(0);
    server.take();
    // Root may write anywhere, so the binary runs as nobody, from where nobody can reach it.
    let binary = project.path("evalharness");
    fs::hard_link(env!("CARGO_BIN_EXE_evalharness"), &binary)
        .or_else(|_| fs::copy(env!("CARGO_BIN_EXE_evalharness"), &binary).map(drop))
        .unwrap();
    let set_mode = |mode| {
        ["", "traces"]
            .map(|folder| fs::set_permissions(project.path(folder), Permissions::from_mode(mode)).unwrap())
    };
    let run = |arguments: &[&str]| {
        let mut command = Command::new(&binary);
        if fs::metadata(project.path("")).unwrap().uid() == 0 {
            command.uid(65534);
        }
        project.start(command.args(arguments).current_dir(project.path("")).env_clear()).wait()
    };
    set_mode(0o555);
    let (replayed, recorded) = (run(&["run", "--filter", "c0"]), run(&["run", "--record"]));
    set_mode(0o755);
    replayed.exits(0);
    recorded.exits(2).says("traces/a.db: cannot write the trace file: Permission denied");
    assert_eq!(server.count(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let project = Project::new();
    let aliases: String =
        (1..30).map(|n| format!("  a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let head = "model: ollama/m\nexpect: [{ contains: x }]\n";
    let huge = |path: &str| fs::File::create(project.path(path)).unwrap().set_len(8 << 30).unwrap();
    project.write("suites/aliases.yaml", format!("{head}params:\n  a0: &a0 xxxxxxxx\n{aliases}"));
    project.write(
        "suites/deep.yaml",
        format!("{head}params: {{ a: {}{} }}", "[".repeat(100_000), "]".repeat(100_000)),
    );
    project.write(
        "suites/prompt.yaml",
        format!("{head}agent: {{ system: {{ file: huge.md }} }}\ncases: [{{ input: a }}]"),
    );
    project
        .write("suites/rows.yaml", format!("{head}cases: [{{ dataset: huge.csv, input: '{{{{ a }}}}' }}]"));
    project.write(
        "suites/cells.yaml",
        format!("{head}cases: [{{ dataset: cells.csv, input: '{}' }}]", "{{ a }}".repeat(20_000)),
    );
    project.write("suites/cells.csv", format!("a\n{}\n", "x".repeat(100_000)));
    ["suites/large.yaml", "suites/huge.md", "suites/huge.csv"].into_iter().for_each(huge);
    for suite in ["aliases", "deep", "large", "prompt", "rows", "cells"] {
        limited(&project, "ulimit -v 2000000", &format!("run suites/{suite}.yaml"))
            .exits(2)
            .says(&format!("{suite}.yaml"));
    }
}
