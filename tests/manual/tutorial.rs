//! The tutorial, typed as it is written, and the action's own scripts as its CI.

use super::action::{ROOT, action_step, bash};
use super::{blocks, fenced};
use crate::support::{Answer, Project, Ran, Server};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// The gate job, on a shallow checkout of the branch.
fn pull_request(project: &Project) -> Ran {
    let checkout = "rm -rf ci && git clone --depth=1 --branch reword \"file://$HOME/examples/tutorial\" ci";
    bash(project, "", checkout, &[]).exits(0);
    let inputs = [("COMMAND", "run"), ("PATHS", "suites"), ("BRANCH", "main")];
    let runner = [("GITHUB_ACTIONS", "true"), ("GITHUB_ACTION_PATH", ROOT), ("RUNNER_OS", "Linux")];
    bash(project, "ci", &action_step("command"), &[inputs, runner].concat())
}

#[test]
#[ignore = "needs the Python packages that .ci/run installs"]
fn every_step_prints_what_the_page_shows_and_reaches_no_model() {
    let (project, model) = (Project::new(), Server::start(|_| Answer::text("not recorded")));
    project.copy("examples/tutorial");
    let (helper, url) = (format!("{ROOT}/helpers/python"), model.url("/v1"));
    let variables = [("PYTHONPATH", &*helper), ("LOCAL_BASE_URL", &*url)];
    let typed = |script: &str| bash(&project, "examples/tutorial", script, &variables);
    let (mut exits, mut jobs) = (Vec::new(), Vec::new());
    // The first block installs evalharness and copies the example.
    for (language, block) in fenced(TUTORIAL).skip(1) {
        if language == "sh" {
            typed(block).exits(0);
            jobs.extend(block.starts_with("git commit").then(|| pull_request(&project)));
        } else if language == "console" {
            for step in block.split("$ evalharness ").skip(1) {
                let (arguments, shown) = step.split_once('\n').unwrap();
                let ran = typed(&format!("evalharness {arguments}"));
                let pieces = shown.split("…\n").map(str::trim_end);
                exits.push(pieces.fold(ran, Ran::says).code.unwrap());
            }
        }
    }
    assert_eq!(exits, [1, 0, 0, 0, 1, 0, 0, 0, 3]);
    let [red, green] = <[Ran; 2]>::try_from(jobs).unwrap();
    let red = red.exits(1).says("::error file=suites/support.yaml,line=12,").never_says("line=4,");
    red.says("::error file=prompt.md,line=2,").says("::error file=prompt.md,line=3,");
    green.exits(0).says("IMPROVED support: late-parcel").never_says("::error");
    assert_eq!(model.count(), 0);
    assert!(!project.path("examples/tutorial/assigned.log").exists());
}

#[test]
fn the_page_quotes_the_examples_files() {
    let project = Project::new();
    project.copy("examples/tutorial");
    for (language, file) in [("text", "prompt.md"), ("yaml", "suites/support.yaml"), ("python", "agent.py")] {
        let quoted = blocks(TUTORIAL, language)[0];
        assert!(project.read(&format!("examples/tutorial/{file}")).contains(quoted), "{file}");
    }
}
