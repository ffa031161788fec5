//! The shipped recordings of these loops, which any change to a built-in prompt would make stale.

use crate::support::Project;

#[test]
fn the_example_suites_replay_to_their_baselines() {
    let project = Project::new();
    project.copy("suites/_local.yaml");
    for name in ["sales", "weekly-report", "monitor"] {
        project
            .copy(&format!("suites/{name}.yaml"))
            .copy(&format!("suites/{name}.snap"))
            .copy(&format!("traces/{name}.db"));
    }
    assert_eq!(project.run("run --json").exits(0).json()["live_calls"], 0);
}
