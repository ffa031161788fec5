//! Importing again adds nothing and loses nothing.

use crate::import::{sample, sample_names, sample_path, stored, traces_in};
use crate::support::Project;

#[test]
fn a_second_import_leaves_the_file_as_it_is() {
    let (project, names) = (Project::new(), sample_names());
    for name in &names {
        project.write(name, sample(name)).write(&format!("renamed-{name}"), sample(name));
    }
    project
        .run(&format!("import {}", names.join(" ")))
        .exits(0)
        .says(&format!("Added {} traces", names.len()));
    let before = project.files();
    let again = project.run(&format!("import renamed-{}", names.join(" renamed-"))).exits(0);
    again.says(&format!("Skipped {} traces", names.len())).never_says("Added");
    assert_eq!(project.files(), before);
}

#[test]
fn two_runs_with_the_same_text_stay_two() {
    let (project, line) = (Project::new(), sample("openai-messages.jsonl"));
    project.write("a", line.repeat(2)).run("import a").exits(0).says("Added 2 traces");
    project
        .write("a", line.repeat(3))
        .run("import a")
        .exits(0)
        .says("Added 1 trace")
        .says("Skipped 2 traces");
}

#[test]
fn a_run_that_has_grown_takes_the_place_of_its_start() {
    for name in ["claude-code.jsonl", "otel-nested.jsonl", "otel-events.jsonl", "langsmith-upload.jsonl"] {
        let (project, text) = (Project::new(), sample(name));
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        for count in (1..=lines.len()).chain([lines.len() / 2]) {
            project.write("log", lines[..count].concat()).run("import log");
        }
        assert_eq!(stored(&project), traces_in(&sample_path(name)), "{name}");
    }
}

#[test]
fn another_part_of_a_run_replaces_nothing() {
    let (project, text) = (Project::new(), sample("langfuse-batch.jsonl"));
    let (first, second) = text.split_once('\n').unwrap();
    project.write("a", first).run("import a").exits(0).says("Added 1 trace");
    project.write("b", second).run("import b").exits(0).says("Added 1 trace");
    project.run("import b").exits(0).never_says("Added");
    assert_eq!(stored(&project).len(), 2);
    project.run("import a b").exits(0).says("Updated 1 trace");
    assert_eq!(stored(&project).iter().map(|trace| trace.rounds().count()).collect::<Vec<_>>(), [2]);
}
