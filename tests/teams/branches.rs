use crate::support::{Project, commit, git, git_init};
use crate::teams::{model, write_suite};

/// Set up as `init` tells users to.
fn repository() -> Project {
    let (project, binary) = (Project::new(), env!("CARGO_BIN_EXE_evalharness"));
    project.run("init").exits(0);
    git_init(&project);
    git(&project, &["config", "merge.evalharness.driver", &format!("'{binary}' merge --git %O %A %B")]);
    git(&project, &["config", "diff.evalharness.textconv", &format!("'{binary}' dump")]);
    project
}

#[test]
fn two_branches_that_recorded_different_cases_merge_and_replay() {
    let (project, server) = (repository(), model());
    let record = |cases: &[usize]| {
        write_suite(&project, &server, cases.iter().copied());
        project.run("run --record").exits(0);
        project.run("accept").exits(0);
        commit(&project);
    };
    record(&[1, 2, 3]);
    git(&project, &["switch", "-qc", "other"]);
    record(&[8, 1, 2, 3]);
    git(&project, &["switch", "-q", "main"]);
    record(&[1, 2, 3, 9]);
    server.take();

    git(&project, &["merge", "-q", "--no-edit", "other"]);
    project.run("run suites/a.yaml").exits(0).says("5/5").never_says("accept");
    assert_eq!((server.count(), git(&project, &["status", "--porcelain"]).as_str()), (0, ""));
    assert!(
        git(&project, &["diff", "HEAD~1", "--", "traces"])
            .lines()
            .any(|line| line.starts_with('+') && line.contains("task 8"))
    );
}

#[test]
fn a_pull_request_cannot_approve_itself() {
    let (project, server) = (repository(), model());
    write_suite(&project, &server, 0..2);
    project.run("run --record").exits(0);
    project.run("accept").exits(0);
    commit(&project);

    project.edit("suites/a.yaml", "Be good", "Be worse").run("run --record").exits(1);
    project.run("accept").exits(0);
    project.run("run").exits(0);
    project.run("run --baseline-ref main").exits(1).says("c0");
    project.run("run --baseline-ref origin/main").exits(2).says("git fetch");
}

#[test]
fn twenty_five_recordings_grow_a_repository_by_under_twice_their_own_size() {
    let (project, server) = (repository(), model());
    write_suite(&project, &server, 0..100);
    let record = || {
        project.run("run suites/a.yaml --rerecord").exits(0);
        project.run("accept suites/a.yaml").exits(0);
        commit(&project);
    };
    let sizes = || {
        git(&project, &["gc", "-q"]);
        let files = project.files();
        let packs = files.iter().filter(|(name, _)| name.ends_with(".pack")).map(|(_, bytes)| bytes.len());
        (packs.sum::<usize>(), files["traces/a.db"].len())
    };
    record();
    let before = sizes();
    (0..25).for_each(|_| record());
    let after = sizes();
    let (repository, recordings) = (after.0 - before.0, after.1 - before.1);
    println!("the repository grew by {repository} bytes for {recordings} bytes of recordings");
    assert!(repository < 2 * recordings);
}
