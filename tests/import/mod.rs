//! `import` and `export`. The files in `samples/` are made up: one conversation, in each format.

mod attributes;
mod bad_input;
mod corpus;
mod export;
mod formats;
mod gaps;
mod hosted;
mod instrumentors;
mod listening;
mod mutation;
mod promoting;
mod repeats;
mod scoring;
mod shapes;
mod turns;

use std::path::{Path, PathBuf};

use crate::support::Project;
use evalharness::trace::Trace;
use serde_json::Value;

fn sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import/samples").join(name)
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(sample_path(name)).unwrap()
}

fn sample_names() -> Vec<String> {
    let files = sample_path("").read_dir().unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The traces in a file that has no bad record.
fn traces_in(path: &Path) -> Vec<Trace> {
    let mut traces = Vec::new();
    let keep = |trace| {
        traces.push(trace);
        Ok(())
    };
    let problems = evalharness::import::read(&[path.to_owned()], &Default::default(), keep).unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
    traces
}

/// Imports `content` into a new project, and gives the newest trace as `show --json` has it.
fn imported(content: impl AsRef<[u8]>) -> Value {
    let project = Project::new();
    project.write("input", content).run("import input").exits(0);
    project.run("show last --json").exits(0).json()
}

fn stored(project: &Project) -> Vec<Trace> {
    let archive = evalharness::store::Archive::of_folder(&project.path("traces")).unwrap();
    let listed = archive.find(&Default::default()).unwrap();
    let mut traces: Vec<_> = listed.iter().map(|listed| archive.load(listed).unwrap()).collect();
    traces.sort_by(|a, b| a.id().cmp(b.id()));
    traces
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}
