//! The README's commands and the manual's examples, as in a fresh clone with no key and no model.

#[cfg(unix)]
mod action;
#[cfg(unix)]
mod tutorial;

use crate::support::Project;
use serde_json::{Value, json};

const README: &str = include_str!("../../README.md");

/// The language and the contents of each fenced block.
fn fenced(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// The contents of each fenced block in that language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    fenced(page).filter(|(given, _)| *given == language).map(|(_, block)| block).collect()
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
    let pages = project.copy("docs").files().into_keys().filter(|name| name.ends_with(".md"));
    let mut checked = 0;
    for page in pages {
        let text = project.read(&page);
        let is_workflow = |block: &&str| block.starts_with("on:");
        for block in blocks(&text, "yaml").into_iter().filter(|block| !is_workflow(block)) {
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

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let repository = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |line: &str| {
        let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        Some(title.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', ""))
    };
    let pages = repository.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().unwrap() == "md");
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| repository.join(name))) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&found[1]) };
            let has = |heading: &str| {
                std::fs::read_to_string(&target).unwrap().lines().filter_map(anchor).any(|it| it == heading)
            };
            let leads = target.exists() && found.get(2).is_none_or(|heading| has(heading.as_str()));
            assert!(leads, "{}: {}", page.display(), &found[0]);
        }
    }
}
