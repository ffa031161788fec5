//! Settling, and that a branch cannot approve itself, through the binary and git.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Answer, Project, Server, commit, git, git_init};

const SUITE: &str = "suites/s.yaml";
const AGAINST_MAIN: &str = "run --baseline-ref main";

/// `main` has three passing cases, and `c0` is critical. Under the prompt "Be terse.", `c0` fails the
/// given number of times. Under "Be wordy.", every case takes 50 times the tokens.
fn on_main(failures: usize) -> (Project, Server) {
    let failed = Arc::new(AtomicUsize::new(0));
    let server = Server::start(move |seen| match (seen.system(), seen.input()) {
        ("Be terse.", "q0") if failed.fetch_add(1, Ordering::Relaxed) < failures => {
            Answer::text("no").usage(100, 10)
        }
        ("Be wordy.", _) => Answer::text("done").usage(5000, 500),
        _ => Answer::text("done").usage(100, 10),
    });
    let suite = "
agent: { system: Be brief. }
expect: [{ contains: done }]
cases:
  - { name: c0, input: q0, critical: true }
  - { name: c1, input: q1 }
  - { name: c2, input: q2 }
";
    let project = Project::new();
    project.write(SUITE, server.suite(suite)).run("run --record").exits(0);
    project.run("accept").exits(0);
    git_init(&project);
    commit(&project);
    (project, server)
}

fn with_broken_critical_case(failures: usize) -> (Project, Server) {
    let (project, server) = on_main(failures);
    project.edit(SUITE, "Be brief.", "Be terse.").run("run --record").exits(1);
    (project, server)
}

#[test]
fn a_critical_case_cannot_be_deleted_skipped_or_unmarked() {
    let (project, _server) = with_broken_critical_case(usize::MAX);
    let suite = project.read(SUITE);
    let edits = [
        ("  - { name: c0, input: q0, critical: true }\n", "", "the baseline has c0 as critical"),
        ("critical: true", "skip: later", "is skipped, and the baseline has it as critical"),
        (", critical: true", "", "fails, and is critical"),
    ];
    for (old, new, said) in edits {
        project.write(SUITE, suite.replace(old, new)).run("accept").exits(0);
        project.run("run").exits(0);
        project.run(AGAINST_MAIN).exits(1).says(said);
        for shard in [1, 2] {
            project.run(&format!("{AGAINST_MAIN} --shard {shard}/2 -o {shard}.json"));
        }
        project.run("merge 1.json 2.json").exits(1).says(said);
    }
}

#[test]
fn every_report_names_what_a_branch_weakened() {
    let (project, _server) = with_broken_critical_case(usize::MAX);
    project.edit(
        SUITE,
        "expect: [{ contains: done }]",
        "tolerance: { cost: 500% }\nexpect: [{ max_rounds: 9 }]",
    );
    project.edit(SUITE, "  - { name: c2, input: q2 }\n", "");
    insta::assert_snapshot!(project.run("accept").exits(0).shown());
    let terminal =
        project.run(&format!("{AGAINST_MAIN} -o r.md -o r.xml -o r.html -o r.json")).exits(0).stdout;
    for report in ["r.md", "r.xml"].map(|file| project.read(file)).into_iter().chain([terminal]) {
        for said in
            ["`contains` was edited or removed: c0, c1", "tolerance for cost rose from 10% to 500%", "c2"]
        {
            assert!(report.contains(said), "{said:?} is not in {report}");
        }
    }
    let report: serde_json::Value = serde_json::from_str(&project.read("r.json")).unwrap();
    let weakened = &report["results"][0]["baseline"]["weakened"];
    assert_eq!(weakened[1], serde_json::json!({ "kind": "check", "case": "c0", "check": "contains" }));
}

#[test]
fn accept_names_the_cases_that_it_lowers() {
    let (project, _server) = with_broken_critical_case(usize::MAX);
    project
        .run("accept")
        .exits(0)
        .says("These results are worse than in the old baseline:")
        .says("1/1 → 0/1: c0");
    project.run("accept").exits(0).says("Unchanged").never_says("worse than");
}

#[test]
fn a_moved_suite_is_held_to_its_baseline_and_a_deleted_one_is_missed() {
    let (project, _server) = on_main(0);
    for (old, new) in
        [(SUITE, "suites/t.yaml"), ("suites/s.snap", "suites/t.snap"), ("traces/s.db", "traces/t.db")]
    {
        git(&project, &["mv", old, new]);
    }
    project.run(AGAINST_MAIN).exits(0).says("MOVED suites/s.yaml is now t");
    project.edit("suites/t.yaml", "Be brief.", "Be wordy.").run("run --record").exits(1);
    project.run("accept").exits(0).says("mean tokens from 110 to 5,500");
    project.run(AGAINST_MAIN).exits(1).says("mean tokens rose");

    let unrelated = project.read("suites/t.yaml").replace("name: c", "name: other");
    std::fs::remove_file(project.path("suites/t.snap")).unwrap();
    project.write("suites/t.yaml", unrelated);
    project
        .run(&format!("{AGAINST_MAIN} -o r.xml"))
        .exits(1)
        .says("suites/s.yaml is gone, with the critical c0");
    assert!(project.read("r.xml").contains("<failure"));
}

#[test]
fn settling_stops_at_the_spending_limit_and_goes_on_from_there() {
    let (project, server) = on_main(usize::MAX);
    project.edit(SUITE, ", critical: true", "").edit(SUITE, "Be brief.", "Be terse.");
    server.take();
    project.run("run --record --max-spend 0.001 --jobs 1").exits(3).says("c0: in doubt");
    assert!(server.count() <= 6);
    project.run("run").exits(3).says("evalharness run suites/s.yaml --record");
    project.run("run --record").exits(1).says("broken: 0 of 5 now, 4 of 4 with the accepted prompt");
    assert_eq!(server.count(), 3 + 8, "no sample is bought twice");
}

#[test]
fn a_flaky_failure_is_accepted_as_flaky_and_its_samples_survive_pruning() {
    let (project, _server) = on_main(1);
    project.edit(SUITE, ", critical: true", "").run("accept").exits(0);
    project.edit(SUITE, "Be brief.", "Be terse.").run("run --record").exits(0).says("flaky: 1 of 2 now");
    project.run("accept").exits(0).says("1/1 → 0/1, and is marked flaky, so the gate still checks it: c0");
    assert!(project.read("suites/s.snap").contains("flaky=true"));
    project.run("prune --yes").exits(0);
    project.run("run --trials 2 --filter c0").exits(0);
}

#[test]
fn new_variants_are_held_to_the_one_that_they_replace() {
    let (project, _server) = on_main(0);
    project.edit(SUITE, "Be brief.", "Be wordy.").edit(SUITE, "cases:", "variants: { a: {}, b: {} }\ncases:");
    project.run(&format!("{AGAINST_MAIN} --record")).exits(1).says("s [a]: mean tokens rose");
}

#[test]
fn a_case_that_was_sampled_until_it_passed_is_named() {
    let (project, _server) = with_broken_critical_case(3);
    for code in [1, 1, 0] {
        project.run("run --rerecord --filter c0").exits(code);
    }
    project.run(AGAINST_MAIN).exits(0).says("passes after --rerecord replaced 3 failing samples: c0");
    project.run("accept").exits(0);
    project.run("run --rerecord").exits(0);
    project.run("run").exits(0).never_says("replaced");
}

#[test]
fn a_deleted_suite_is_missed_when_a_shell_lists_the_files_of_its_folder() {
    let (project, _server) = on_main(0);
    for name in ["a", "b"] {
        project.write(&format!("suites/{name}.yaml"), project.read(SUITE).replace("name: c", "name: other"));
    }
    project.run("run --record").exits(0);
    std::fs::remove_file(project.path(SUITE)).unwrap();
    project.run("run suites/a.yaml suites/b.yaml --baseline-ref main").exits(1).says("suites/s.yaml");
    project.run("run suites/a.yaml --baseline-ref main").exits(0);
}

#[test]
fn pruning_on_a_branch_keeps_what_the_gate_against_main_needs() {
    let (project, _server) = on_main(1);
    project.edit(SUITE, ", critical: true", "").run("accept").exits(0);
    commit(&project);
    git(&project, &["checkout", "-qb", "terse"]);
    project.edit(SUITE, "Be brief.", "Be terse.").run("run --record").exits(0);
    project.run("accept").exits(0);
    let report = project.run("run --baseline-ref main --json").exits(0).stdout;
    project.run("prune").exits(0).says("Nothing to prune");
    assert_eq!(project.run("run --baseline-ref main --json").exits(0).stdout, report);

    commit(&project);
    git(&project, &["checkout", "-q", "main"]);
    git(&project, &["merge", "-q", "terse"]);
    project.run("prune --yes").exits(0).says("Dropped");
    project.run(AGAINST_MAIN).exits(0);
}
