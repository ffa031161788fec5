//! What a source says about a whole trace.

use evalharness::chat::holds;
use serde_json::{Value, json};

use super::turns::chat;
use super::{imported, lines};
use crate::support::Project;

fn list_with(mut fields: Value) -> String {
    fields["traj"] =
        json!([{ "role": "user", "content": "Hi" }, { "role": "assistant", "content": "Hello" }]);
    lines(&[fields])
}

#[test]
fn plain_fields_are_shown_and_exported_but_never_promoted() {
    let fields = json!({ "reward": 0.5, "info": { "long": "story" }, "metadata": { "team": "华东-west" } });
    let attributes = json!({ "reward": 0.5, "team": "华东-west" });
    let project = Project::new();
    project.write("input", list_with(fields)).run("import input").exits(0);
    assert_eq!(project.run("show last --json").json()["attributes"], attributes);
    project.run("show last").exits(0).says("reward: 0.5\nteam: 华东-west\n");
    for format in ["jsonl", "otlp"] {
        let exported = project.run(&format!("export last --format {format}")).exits(0).stdout;
        assert!(holds(&imported(exported)["attributes"], &attributes), "{format}");
    }
    project.run("promote last --to suites/new.yaml --model openai/gpt-4o-mini").exits(0);
    assert!(!project.read("suites/new.yaml").contains("west"));
}

#[test]
fn spans_give_their_user_tags_and_own_attributes_but_no_content() {
    let mut span = chat(10, "Help.", &["u1", "a1"]);
    for (name, value) in [("user.id", json!("u-7")), ("tag.tags", json!(["a", "b"])), ("app.vote", json!(-1))]
    {
        span["attributes"][name] = value;
    }
    let expected = json!({ "app.vote": -1, "tags": ["a", "b"], "user": "u-7" });
    assert_eq!(imported(lines(&[span]))["attributes"], expected);
}

#[test]
fn attributes_are_masked_and_bounded() {
    let key = format!("sk-proj-{}", "a1B2".repeat(12));
    let note = format!("{} {key}", "长".repeat(490));
    let mut fields = json!({ "a_note": note, "api_key": "hunter2", "b_essay": "x".repeat(600) });
    (0..100).for_each(|number| fields[format!("field_{number}")] = number.into());
    let attributes = imported(list_with(fields))["attributes"].clone();
    assert!(!attributes.to_string().contains("a1B2") && attributes.get("api_key").is_none(), "{attributes}");
    assert_eq!(attributes["b_essay"], format!("{}…", "x".repeat(512)));
    assert_eq!(attributes["evalharness.attributes_left_out"], 38);
}

#[test]
fn feedback_that_comes_later_is_added_to_the_stored_trace() {
    let (project, mut span) = (Project::new(), chat(10, "Help.", &["u1", "a1"]));
    project.write("input", span.to_string()).run("import input").exits(0);
    let before = project.run("show last --json").json();
    span["attributes"]["app.vote"] = 1.into();
    project.write("input", span.to_string()).run("import input").exits(0);
    let after = project.run("show last --json").json();
    assert_eq!((&after["id"], &after["attributes"]), (&before["id"], &json!({ "app.vote": 1 })));
}
