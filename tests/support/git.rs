//! A git repository in a project, free of the user's own settings.

use std::process::Command;

use super::Project;

#[track_caller]
pub fn git(project: &Project, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.args(arguments).current_dir(project.path("")).env("GIT_CONFIG_GLOBAL", project.path("none"));
    let output = command.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn commit(project: &Project) {
    git(project, &["add", "-A"]);
    git(project, &["commit", "-qm", "change"]);
}

pub fn git_init(project: &Project) {
    git(project, &["init", "-qb", "main"]);
    git(project, &["config", "user.name", "test"]);
    git(project, &["config", "user.email", "test@example.com"]);
}
