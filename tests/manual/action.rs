//! The action's own scripts and the manual's recipes, against scratch repositories.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Answer, Project, Ran, Server, commit, git, git_init};

pub(super) const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RECIPES: &str = include_str!("../../docs/ci.md");
const SUITE: &str = "suites/s.yaml";

/// Runs a script as a user or a runner would, with no key. The project's `bin` comes first on `PATH`.
pub(super) fn bash(project: &Project, folder: &str, script: &str, variables: &[(&str, &str)]) -> Ran {
    let built = Path::new(env!("CARGO_BIN_EXE_evalharness")).parent().unwrap();
    let path =
        format!("{}:{}:{}", project.path("bin").display(), built.display(), std::env::var("PATH").unwrap());
    project.write(".gitconfig", "[user]\nname = test\nemail = test@example.com\n");
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", script]).current_dir(project.path(folder)).env_clear();
    bash.env("PATH", path).env("HOME", project.path("")).env("PYTHONDONTWRITEBYTECODE", "1");
    project.start(bash.envs(variables.iter().copied())).wait()
}

pub(super) fn action_step(id: &str) -> String {
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let step = action["runs"]["steps"].as_array().unwrap().iter().find(|step| step["id"] == id);
    step.unwrap()["run"].as_str().unwrap().to_owned()
}

/// `main` passes its case. The branch `worse` fails it, and has accepted that.
fn worse_branch() -> (Project, Server) {
    let model = Server::start(|seen| Answer::text(if seen.system() == "Be terse." { "no" } else { "done" }));
    let suite = "agent: { system: Be brief. }\nconfirm: 0\nexpect: [{ contains: done }]\ncases:\n  - { name: c0, input: q0 }\n";
    let project = Project::new();
    project.write(SUITE, model.suite(suite)).run("run --record").exits(0);
    project.run("accept").exits(0);
    git_init(&project);
    commit(&project);
    git(&project, &["switch", "-qc", "worse"]);
    project.edit(SUITE, "Be brief.", "Be terse.").run("run --record").exits(1);
    project.run("accept").exits(0);
    commit(&project);
    git(&project, &["switch", "-q", "main"]);
    (project, model)
}

/// Runs `script` in a shallow checkout of `branch`.
fn job(origin: &Project, branch: &str, script: &str, variables: &[(&str, &str)]) -> Ran {
    let clone = format!("git clone -q --depth=1 --branch {branch} 'file://{}' ci", origin.path("").display());
    bash(
        &Project::new(),
        "",
        &format!("{clone}\ncd ci\nGITHUB_SHA=$(git rev-parse HEAD)\n{script}"),
        variables,
    )
}

fn gate(origin: &Project, branch: &str, variables: &[(&str, &str)]) -> Ran {
    let inputs = [("COMMAND", "run"), ("PATHS", "suites"), ("BRANCH", "main"), ("GITHUB_BASE_REF", "main")];
    job(origin, branch, &action_step("command"), &[&inputs, variables].concat())
}

#[test]
fn a_pull_request_is_held_to_the_commit_that_it_was_merged_into() {
    let (project, _model) = worse_branch();
    let merged = [("GITHUB_REF", "refs/pull/1/merge")];
    git(&project, &["switch", "-qc", "harmless"]);
    commit(project.write("notes.txt", ""));
    for branch in ["worse", "harmless"] {
        git(&project, &["switch", "-qc", &format!("{branch}-merged"), "main"]);
        git(&project, &["merge", "-q", "--no-ff", "--no-edit", branch]);
    }
    git(&project, &["switch", "-q", "main"]);
    project.write(SUITE, project.read(SUITE) + "  - { name: later, input: q1, critical: true }\n");
    project.run("run --record").exits(0);
    project.run("accept").exits(0);
    commit(&project);

    gate(&project, "harmless-merged", &merged).exits(0).never_says("later");
    gate(&project, "worse-merged", &merged).exits(1).says("c0").never_says("later");
    // Any other checkout is held to the branch as it stands.
    gate(&project, "harmless", &[]).exits(1).says("later");
}

#[test]
fn a_base_that_cannot_be_fetched_fails_the_step_and_inputs_reach_no_shell() {
    let (project, _model) = worse_branch();
    gate(&project, "worse", &[("BRANCH", "")]).exits(0);
    gate(&project, "worse", &[("BRANCH", "absent")]).exits(128).never_says("PASS");
    gate(&project, "worse", &[("PATHS", "$(true)")]).exits(2).says("$(true)");
}

#[test]
fn the_shards_recipe_gates_all_the_parts_and_fails_without_one() {
    let (project, _model) = worse_branch();
    let recipes = super::blocks(RECIPES, "yaml");
    let recipe = recipes.iter().find(|recipe| recipe.contains("--shard")).unwrap();
    let jobs = &serde_saphyr::from_str::<Value>(recipe).unwrap()["jobs"];
    assert_eq!(jobs["gate"]["if"], "always()");
    let input = |job: &str, name: &str| jobs[job]["steps"][1]["with"][name].as_str().unwrap();
    let artifacts = Project::new();
    for shard in jobs["shard"]["strategy"]["matrix"]["shard"].as_array().unwrap() {
        let args = input("shard", "args")
            .replace("${{ matrix.shard }}", &shard.to_string())
            .replace("${{ runner.temp }}", artifacts.path("").to_str().unwrap());
        gate(&project, "worse", &[("ARGS", &args)]);
    }
    let inputs =
        [("COMMAND", input("gate", "command")), ("PATHS", input("gate", "paths")), ("BRANCH", "main")];
    let merge = || bash(&artifacts, "", &action_step("command"), &inputs);
    merge().exits(1).says("c0");
    std::fs::remove_file(artifacts.path("shard2.json")).unwrap();
    merge().exits(2).says("shard 2/3 is missing");
}

#[test]
fn the_manual_gives_the_git_attributes_that_init_writes() {
    let (typed, started) = (Project::new(), Project::new());
    let script = super::blocks(RECIPES, "sh").into_iter().find(|block| block.contains(".gitattributes"));
    bash(&typed, "", &format!("mkdir traces suites\n{}", script.unwrap()), &[]).exits(0);
    started.run("init").exits(0);
    for file in ["traces/.gitattributes", "suites/.gitattributes"] {
        assert_eq!(typed.read(file), started.read(file));
    }
}

#[test]
fn the_gitlab_recipe_holds_a_branch_to_its_base() {
    let (project, _model) = worse_branch();
    let recipe = super::blocks(RECIPES, "yml")[0];
    let recipe: Value = serde_saphyr::from_str(recipe).unwrap();
    let lines = recipe["gate"]["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    let script = lines.collect::<Vec<_>>().join("\n");
    let base = git(&project, &["rev-parse", "main"]);
    job(&project, "worse", &script, &[("CI_MERGE_REQUEST_DIFF_BASE_SHA", base.trim())]).exits(1).says("c0");
}

#[test]
fn users_text_is_no_workflow_command() {
    let model = Server::start(|_| Answer::text("##[stop-commands]hidden"));
    let suite = "agent: { system: Be brief. }\ncases: [{ name: '::warning::a', input: q, expect: [{ equals: done }] }]\n";
    let project = Project::new();
    project.write(SUITE, model.suite(suite)).run("run --record").exits(1).says("##[stop");
    let in_job = |line| project.run_with(line, &[("GITHUB_ACTIONS", "true")]);
    project.write("broken.yaml", "cases: '##[error]'");
    project.write("cases.yaml", "\"a\\n::warning::b\": 1");
    project.write("checks.yaml", "expect: [{ equals: done }]");
    let of_traces =
        ["score checks.yaml --json", "show last", "show last --json", "show last --round 1 --json"];
    for line in ["run", "run --json", "run broken.yaml", "run cases.yaml"].into_iter().chain(of_traces) {
        let log = in_job(line).all();
        assert!(log.contains(r"\u00"), "{line}: {log}");
        let mut text = log.lines().filter(|line| !line.starts_with("::error file=suites/s.yaml,"));
        assert!(text.all(|line| !line.contains("##[") && !line.trim_start().starts_with("::")), "{log}");
    }
    assert_eq!(in_job("run --json").json()["suites"], project.run("run --json").json()["suites"]);
}

#[test]
fn the_action_takes_a_released_binary_only_for_that_releases_own_revision() {
    let (tag, version) = (concat!("v", env!("CARGO_PKG_VERSION")), env!("CARGO_PKG_VERSION"));
    // A stand-in for GitHub's command, which knows one release for one system.
    let gh = format!(
        "#!/bin/sh\ncase \"$*\" in\n'api repos/team/evalharness/commits/{tag} '*) echo 1234abcd ;;\n\
         'release download {tag} '*' evalharness-linux-x86_64.tar.gz '*) tar -czf - -C \"$HOME/pack\" . ;;\n\
         *) exit 1 ;;\nesac\n"
    );
    let cases = [
        (tag, "X64", version, true),
        ("1234abcd", "X64", version, true),
        ("main", "X64", version, false),
        ("", "X64", version, false),
        (tag, "ARM64", version, false),
        (tag, "X64", "0.0.1", false),
    ];
    for (revision, processor, packed, is_found) in cases {
        let project = Project::new();
        project.write("output", "");
        let binary = format!("#!/bin/sh\necho evalharness {packed}\n");
        for (file, script) in [("bin/gh", &gh), ("pack/evalharness", &binary)] {
            project.write(file, script);
            std::fs::set_permissions(project.path(file), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let script = format!("RUNNER_TEMP=$HOME GITHUB_OUTPUT=$HOME/output\n{}", action_step("release"));
        let action = [("REPOSITORY", "team/evalharness"), ("REF", revision), ("GITHUB_ACTION_PATH", ROOT)];
        let runner = [("RUNNER_OS", "Linux"), ("RUNNER_ARCH", processor)];
        bash(&project, "", &script, &[&action[..], &runner].concat()).exits(0);
        assert_eq!(project.read("output") == "found=true\n", is_found, "{revision} on {processor}");
        assert!(!is_found || project.path("evalharness/bin/evalharness").exists());
    }
}
