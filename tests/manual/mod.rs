//! The README's commands and the manual's examples, as in a fresh clone with no key and no model.

use crate::support::Project;
use serde_json::{Value, json};

const README: &str = include_str!("../../README.md");

/// The contents of each fenced block in that language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn clone() -> Project {
    let project = Project::new();
    project.copy("suites").copy("traces").copy("fixtures");
    project
}

#[test]
fn every_shipped_suite_replays_and_no_file_changes() {
    let project = clone();
    let before = project.files();
    insta::assert_snapshot!(project.run("run suites/").exits(0).stdout);
    assert!(project.files() == before);
}

#[test]
fn the_readme_shows_what_its_commands_print() {
    let project = clone();
    let [stale, cause, table] = blocks(README, "")[..] else { panic!("the README shows three outputs") };
    let before = project.copy("examples/blame").files();
    project.run("blame examples/blame/suites").exits(0).says(cause);
    project.run("run examples/blame/suites").exits(1).says(cause);
    project.run(cause.rsplit("evalharness ").next().unwrap().trim()).says("later on Sundays");
    assert!(project.files() == before);
    let compare =
        blocks(README, "sh").into_iter().find_map(|block| block.strip_prefix("evalharness compare"));
    project.run(&format!("compare {}", compare.unwrap())).exits(0).says(table);
    project.edit("suites/prompts/parcel.md", "briefly", "fully").run("run suites/").exits(3).says(stale);
}

#[test]
fn every_suite_example_in_the_manual_fits_the_schema() {
    let project = Project::new();
    let schema = jsonschema::validator_for(&project.run("schema").exits(0).json()).unwrap();
    let pages =
        project.copy("docs").files().into_keys().filter(|name| name.ends_with(".md") && name != "docs/ci.md");
    let mut checked = 0;
    for page in pages {
        for block in blocks(&project.read(&page), "yaml") {
            let part: Value = serde_saphyr::from_str(block).expect(block);
            // An example is a suite's keys, its checks, its cases, or one tool's keys.
            let mut tool = json!({"name": "example"});
            tool.as_object_mut().unwrap().extend(part.as_object().cloned().unwrap_or_default());
            let mut suites = vec![json!({"expect": part}), json!({"cases": part})];
            if part.is_object() {
                suites = vec![part, json!({"tools": [tool]})];
            }
            assert!(suites.iter().any(|suite| schema.is_valid(suite)), "{page}:\n{block}");
            checked += 1;
        }
    }
    assert!(checked > 20);
}
