//! Files that real tools wrote, from the folder that `EVALHARNESS_CORPUS` names.

use std::path::PathBuf;
use std::process::Command;

use evalharness::trace::{Summary, Tally};
use serde_json::{Map, Value, json};

use crate::import::export::{assert_same_figures, through};
use crate::import::{stored, traces_in};
use crate::support::Project;

const UNSUPPORTED: &[&str] = &["atif/", "codex/", "inspect/"];

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("EVALHARNESS_CORPUS").expect("EVALHARNESS_CORPUS is set")).join(path)
}

fn expected(supported: bool) -> Vec<(PathBuf, Value)> {
    let all: Map<String, Value> =
        serde_json::from_slice(&std::fs::read(corpus("imports/expected.json")).unwrap()).unwrap();
    let wanted = all
        .into_iter()
        .filter(|(name, _)| UNSUPPORTED.iter().any(|folder| name.starts_with(folder)) != supported);
    wanted.map(|(name, figures)| (corpus("imports").join(name), figures)).collect()
}

fn cassettes() -> Vec<PathBuf> {
    let files = corpus("imports/vcr").read_dir().unwrap().map(|file| file.unwrap().path());
    files.filter(|path| !path.ends_with("README.md")).collect()
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_files_have_their_expected_figures() {
    let mut wrong = Vec::new();
    for (path, expected) in expected(true) {
        let traces: Vec<_> = traces_in(&path).iter().map(Summary::of).collect();
        let Tally { calls, usage, .. } =
            traces.iter().fold(Tally::default(), |sum, trace| sum + trace.rounds);
        let tool_calls: u64 = traces.iter().map(|trace| trace.tool_calls).sum();
        let found = json!([
            traces.len(),
            calls,
            tool_calls,
            usage.map(|usage| usage.input),
            usage.map(|usage| usage.output)
        ]);
        let expected = json!(
            ["traces", "rounds", "tool_calls", "input_tokens", "output_tokens"].map(|key| &expected[key])
        );
        if found != expected {
            wrong.push(format!("{}: {found}, not {expected}", path.display()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_cassettes_are_whole_tool_loops() {
    for path in cassettes() {
        let trace = &traces_in(&path)[0];
        assert_eq!((trace.rounds().count(), trace.header.gaps.len()), (2, 0), "{}", path.display());
        assert!(
            trace.calls()[0].run.is_some() && Summary::of(trace).rounds.cost.is_some(),
            "{}",
            path.display()
        );
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_files_in_other_formats_are_refused() {
    for (path, _) in expected(false) {
        let project = Project::new();
        project
            .write("file", std::fs::read(path).unwrap())
            .run("import file")
            .exits(2)
            .says("It reads OpenTelemetry");
        assert!(stored(&project).is_empty());
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_traces_survive_an_export() {
    let project = Project::new();
    let files: Vec<_> = expected(true).into_iter().map(|(path, _)| path).chain(cassettes()).collect();
    project.start(project.command("import").args(files)).wait().exits(0);
    let traces = stored(&project);
    assert!(through("jsonl", &project) == traces);
    assert_same_figures(&traces, &through("otlp", &project));
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_tau_bench_fits_in_a_megabyte() {
    let unpacked = Command::new("xz")
        .arg("-dc")
        .arg(corpus("published/tau-bench-gpt-4o-airline.json.xz"))
        .output()
        .unwrap();
    let project = Project::new();
    let ran =
        project.write("airline.json", unpacked.stdout).run("import airline.json --db airline.db").exits(0);
    ran.says("Added 200 traces to airline.db: 2,454 rounds, 1,164 tool calls");
    assert!(project.path("airline.db").metadata().unwrap().len() < 1_000_000);
}
