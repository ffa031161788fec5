//! A library caller gets what the command line does.

use evalharness::project::{self, ProjectError, Suites, TraceFiles};
use evalharness::run::Mode;
use evalharness::score::Verdict;

use super::{SUITE, write_suite};
use crate::support::{Answer, Project, Server};

fn recorded() -> (Project, Server, Suites) {
    let model = |seen: &crate::support::Seen| {
        Answer::text(if seen.system().contains("worse") { "no" } else { "done" })
    };
    let (project, server) = (Project::new(), Server::start(model));
    write_suite(&project, &server);
    project.run("run --record").exits(0);
    let suites = Suites::at([project.path("suites")]);
    (project, server, suites)
}

#[tokio::test]
async fn accept_writes_the_baseline_that_the_command_does() {
    let (project, _server, suites) = recorded();
    let accepted = suites.accept().await.unwrap().remove(0);
    assert_eq!((accepted.path, accepted.changed, accepted.passed), (project.path("suites/a.snap"), true, 2));
    project.run("accept").exits(0).says("Unchanged");

    // Another model joins the suite's own in the baseline.
    suites.models(["scripted/other"]).mode(Mode::Record).accept().await.unwrap();
    project.run("accept --model scripted/other").exits(0).says("Unchanged");
    let baseline = project.read("suites/a.snap");
    assert!(baseline.contains("scripted/model") && baseline.contains("scripted/other"), "{baseline}");
}

#[tokio::test]
async fn accept_writes_nothing_when_a_trial_is_not_measured() {
    let (project, _server, suites) = recorded();
    project.edit(SUITE, "Be good", "Be kind");
    let Err(ProjectError::NotMeasured { score, .. }) = suites.accept().await else { panic!("it accepted") };
    assert_eq!(score.verdict, Verdict::Incomplete);
    assert!(!project.path("suites/a.snap").exists());
}

#[tokio::test]
async fn the_gate_reads_the_baseline_and_can_run_on_another_thread() {
    let (project, _server, suites) = recorded();
    project.edit(SUITE, "Be good", "Be worse").run("run --record").exits(1);
    assert_eq!(suites.gate().await.unwrap().verdict, Verdict::Fail);
    project.run("accept").exits(0);
    let score = tokio::spawn(async move { suites.filter("one").gate().await }).await.unwrap().unwrap();
    assert_eq!(score.verdict, Verdict::Pass);
    assert_eq!(score.flags, ["--filter", "one"]);
}

#[tokio::test]
async fn pruning_buys_nothing_and_keeps_what_a_filter_leaves_out() {
    let (project, server, suites) = recorded();
    project.edit(SUITE, "Be good", "Be kind").run("run --record").exits(0);
    server.take();
    let unused = suites.filter("one").mode(Mode::Rerecord).unused().await.unwrap().remove(0);
    assert_eq!((unused.traces.len(), unused.kept, server.take().len()), (2, 2, 0));
    unused.remove().unwrap();
    project.run("prune").exits(0).says("Nothing to prune");
    project.run("run").exits(0);
}

#[tokio::test]
async fn a_name_means_what_it_does_in_show() {
    let (project, _server, _) = recorded();
    let archive = TraceFiles::around(project.path("suites")).unwrap().open().unwrap();
    let located = project::locate(&archive, "a/one").await.unwrap();
    assert_eq!(project.run("show a/one --json").json()["id"], located.trace.id());
    assert_eq!(located.suite, Some(project.path(SUITE)));
}
