//! What is wrong is named, and the rest is kept.

use crate::import::{sample, stored};
use crate::support::Project;

#[test]
fn bad_records_are_named_by_line_and_the_good_ones_are_kept() {
    let (project, good) = (Project::new(), sample("openai-messages.jsonl"));
    let bad = [
        "{\"messages\": [",
        "{\"messages\": [{\"role\": \"us",
        "Exported on Monday",
        "{\"hello\": 1}",
        "{\"messages\": [{\"role\": \"user\", \"content\": \"a\"}, 7]}",
    ];
    project.write("chats.jsonl", bad.map(|bad| format!("{bad}\n{good}")).concat());
    let ran = project.run("import chats.jsonl missing.json").exits(2).says("Added 5 traces");
    insta::assert_snapshot!(
        ran.stderr
            .lines()
            .filter(|line| !line.starts_with("missing.json: cannot read"))
            .collect::<Vec<_>>()
            .join("\n")
    );
    assert_eq!(stored(&project).len(), 5);
}

#[test]
fn a_list_that_breaks_off_keeps_its_whole_elements() {
    let (project, good) = (Project::new(), sample("openai-messages.jsonl"));
    project.write("chats.json", format!("[\n  {good},  {good},  {}", &good[..30]));
    project.run("import chats.json").exits(2).says("Added 2 traces").says("chats.json:4: not valid JSON");
}

#[test]
fn other_formats_get_the_list_of_those_that_are_read() {
    let project = Project::new();
    project.write(
        "rollout.jsonl",
        r#"{"type": "response_item", "payload": {"role": "assistant", "content": "Hi"}}"#,
    );
    project
        .write("table.csv", "question,answer\nWhere?,Wuhan\n")
        .write("empty.json", "")
        .write("log.eval", b"PK\x03\x04");
    insta::assert_snapshot!(
        project.run("import rollout.jsonl table.csv empty.json log.eval").exits(2).shown()
    );
    assert!(stored(&project).is_empty());
}

#[test]
fn a_file_without_a_model_call_is_an_error() {
    let project = Project::new();
    project
        .write("a.har", r#"{"log": {"entries": []}}"#)
        .run("import a.har")
        .exits(2)
        .says("found no model call in a.har");
}

#[test]
fn deep_nesting_is_refused() {
    let project = Project::new();
    project
        .write("deep.json", r#"{"data":"#.repeat(100_000))
        .run("import deep.json")
        .exits(2)
        .says("deep.json:1: not valid JSON");
}
