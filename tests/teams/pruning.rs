use crate::support::{Answer, Project, Server};
use crate::teams::{model, traces, write_suite};

#[test]
fn it_shows_first_and_keeps_what_the_suite_and_the_baseline_use() {
    let (project, server) = (Project::new(), model());
    write_suite(&project, &server, 0..3);
    project.run("run --record").exits(0);
    project.run("accept").exits(0);
    project.edit("suites/a.yaml", "Be good", "Be kind").run("run --record").exits(0);
    project.edit("suites/a.yaml", "Be kind", "Be calm").run("run --record").exits(0);
    project.edit("suites/a.yaml", "name: c2,", "name: c2, skip: later,");

    let files = project.files();
    insta::assert_snapshot!(project.run("prune").exits(0).shown());
    assert!(project.files() == files);

    let report = project.run("run --json").exits(0).stdout;
    project.run("prune --yes").exits(0).says("Dropped 3 traces");
    assert_eq!((traces(&project), project.run("run --json").exits(0).stdout), (6, report));
    project.run("prune").exits(0).says("Nothing to prune");
    project.edit("suites/a.yaml", "Be calm", "Be good").run("run").exits(0);
}

#[test]
fn it_never_lets_an_old_generation_answer() {
    let mut calls = 0;
    let server = Server::start(move |_| {
        calls += 1;
        if calls <= 3 { Answer::text("done now") } else { Answer::error(401, "bad key") }
    });
    let project = Project::new();
    write_suite(&project, &server, 0..2);
    project.run("run --record").exits(0);
    project.run("accept").exits(0);
    project.run("run --rerecord -j 1").exits(3);
    project.run("prune --yes").exits(0).says("Dropped");
    project.run("run").exits(3).says("--rerecord is unfinished");
}

#[test]
fn another_models_recordings_stay_when_it_is_named() {
    let (project, server) = (Project::new(), model());
    write_suite(&project, &server, 0..2);
    project.run("compare --record --model scripted/model --model scripted/other").exits(0);
    project.run("prune --model scripted/other").exits(0).says("Nothing to prune");
    project.run("prune").exits(0).says("scripted/other").says("2 traces that neither");
}
