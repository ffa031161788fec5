//! What is exported comes back.

use evalharness::trace::{Summary, Trace};
use serde_json::{Value, json};

use crate::import::{sample, sample_names, stored};
use crate::support::Project;

/// Holds a trace of each format, and the recordings of a suite.
fn full_project() -> Project {
    let (project, names) = (Project::new(), sample_names());
    names.iter().for_each(|name| _ = project.write(name, sample(name)));
    project.copy("traces/parcel.db").run(&format!("import {}", names.join(" "))).exits(0);
    project
}

pub fn through(format: &str, project: &Project) -> Vec<Trace> {
    project.run(&format!("export --all --format {format} -o out/all")).exits(0).says("Exported");
    let other = Project::new();
    other.write("all", project.read("out/all")).run("import all").exits(0);
    stored(&other)
}

/// Each call keeps its latency. A whole trace's may change, since export starts no step before the one above it.
#[track_caller]
pub fn assert_same_figures(before: &[Trace], after: &[Trace]) {
    let outline = |trace: &Trace| {
        let Summary { header, model, rounds, tool_calls, .. } = Summary::of(trace);
        let model_ms: Option<u64> = trace.rounds().map(|round| round.exchange.latency_ms).sum();
        let tool_ms: u64 = trace.steps.iter().filter_map(|step| step.tool()?.latency_ms).sum();
        let ms = model_ms.map(|model_ms| model_ms + tool_ms);
        format!("{:?}", (header.conversation, model.replace("-responses/", "/"), rounds, tool_calls, ms))
    };
    let [before, after] = [before, after].map(|traces| {
        let mut figures: Vec<_> = traces.iter().map(outline).collect();
        figures.sort();
        figures
    });
    assert_eq!(before, after);
}

#[test]
fn json_lines_lose_nothing() {
    let project = full_project();
    assert!(stored(&project).len() > sample_names().len());
    assert_eq!(through("jsonl", &project), stored(&project));
}

#[test]
fn otlp_comes_back_with_the_same_figures() {
    let project = full_project();
    assert_same_figures(&stored(&project), &through("otlp", &project));
}

#[test]
fn otlp_follows_the_conventions() {
    let project = Project::new();
    project.write("a", sample("otel-nested.jsonl")).run("import a").exits(0);
    let otlp = project.run("export chat-7 --format otlp").exits(0).json();
    let mut text = String::new();
    for span in otlp["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap() {
        let mut span = span.clone();
        let attributes = span.as_object_mut().unwrap().shift_remove("attributes").unwrap();
        text += &format!("{span}\n");
        for attribute in attributes.as_array().unwrap() {
            text += &format!("  {} {}\n", attribute["key"].as_str().unwrap(), attribute["value"]);
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn a_conversation_is_exported_whole_and_never_over_its_trace_file() {
    let project = full_project();
    let in_chat = sample_names().iter().filter(|name| sample(name).contains("chat-7")).count();
    project.run("export chat-7 -o chat.jsonl").exits(0).says(&format!("Exported {in_chat} traces"));
    project.run("export last -o traces/parcel.db").exits(2).says("this is a trace file");
}

#[test]
fn an_altered_export_is_refused() {
    let project = Project::new();
    project.write("a", sample("traffic.har")).run("import a").exits(0);
    let export = project.run("export last").exits(0).json();
    let changes: [(&str, Value, &str); 4] = [
        ("/evalharness", json!(2), "version 2"),
        ("/trace/header/id", json!("../../x"), "twelve hex digits"),
        ("/trace/steps/1/round/request/after", json!(99), "refers to part"),
        ("/trace/steps/1/round/exchange/latency_ms", json!(u64::MAX), "out of range"),
    ];
    for (pointer, value, cause) in changes {
        let mut altered = export.clone();
        *altered.pointer_mut(pointer).unwrap() = value;
        Project::new().write("b", altered.to_string()).run("import b").exits(2).says("b:1: ").says(cause);
    }
}
