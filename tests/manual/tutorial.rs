//! The tutorial, typed as it is written, and the action's own scripts as its CI.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{blocks, fenced};
use crate::support::{Answer, Project, Ran, Server};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// Runs a script as a user or a runner would, with no key. The project's `bin` comes first on `PATH`.
fn bash(project: &Project, folder: &str, script: &str, variables: &[(&str, &str)]) -> Ran {
    let built = Path::new(env!("CARGO_BIN_EXE_evalharness")).parent().unwrap();
    let path =
        format!("{}:{}:{}", project.path("bin").display(), built.display(), std::env::var("PATH").unwrap());
    project.write(".gitconfig", "[user]\nname = test\nemail = test@example.com\n");
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", script]).current_dir(project.path(folder)).env_clear();
    bash.env("PATH", path).env("HOME", project.path("")).env("PYTHONDONTWRITEBYTECODE", "1");
    project.start(bash.envs(variables.iter().copied())).wait()
}

fn action_step(id: &str) -> String {
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let step = action["runs"]["steps"].as_array().unwrap().iter().find(|step| step["id"] == id);
    step.unwrap()["run"].as_str().unwrap().to_owned()
}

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

#[test]
fn the_action_takes_a_released_binary_only_for_that_releases_own_revision() {
    let tag = concat!("v", env!("CARGO_PKG_VERSION"));
    // A stand-in for GitHub's command, which knows one release for one system.
    let gh = format!(
        "#!/bin/sh\ncase \"$*\" in\n'api repos/team/evalharness/commits/{tag} '*) echo 1234abcd ;;\n\
         'release download {tag} '*' evalharness-linux-x86_64.tar.gz '*) tar -czf - -C \"$HOME/pack\" . ;;\n\
         *) exit 1 ;;\nesac\n"
    );
    let cases = [
        (tag, "X64", true),
        ("1234abcd", "X64", true),
        ("main", "X64", false),
        ("", "X64", false),
        (tag, "ARM64", false),
    ];
    for (revision, processor, is_found) in cases {
        let project = Project::new();
        project.write("bin/gh", &gh).write("pack/evalharness", "released").write("output", "");
        std::fs::set_permissions(project.path("bin/gh"), PermissionsExt::from_mode(0o755)).unwrap();
        let script = format!("RUNNER_TEMP=$HOME GITHUB_OUTPUT=$HOME/output\n{}", action_step("release"));
        let action = [("REPOSITORY", "team/evalharness"), ("REF", revision), ("GITHUB_ACTION_PATH", ROOT)];
        let runner = [("RUNNER_OS", "Linux"), ("RUNNER_ARCH", processor)];
        bash(&project, "", &script, &[&action[..], &runner].concat()).exits(0);
        assert_eq!(project.read("output") == "found=true\n", is_found, "{revision} on {processor}");
        assert_eq!(project.path("evalharness/bin/evalharness").exists(), is_found);
    }
}
