//! A name means one trace in every command, and reading starts no program.

use std::path::Path;

use evalharness::tool::process::Program;
use evalharness::upstream::Environment;
use serde_json::{Value, json};

use super::{CHAT, SUITE, write_suite};
use crate::support::{Answer, Project, Server, wait_until};

/// The id that `name` means, which must be the same in `show`, `export`, `view` and the viewer's server.
async fn meant_by(project: &Project, name: &str) -> String {
    let id = project.run(&format!("show {name} --json")).exits(0).json()["id"].as_str().unwrap().to_owned();
    let exported = project.run(&format!("export {name}")).exits(0).stdout;
    assert!(exported.lines().count() == 1 && exported.contains(&format!(r#""id":"{id}""#)), "{exported}");

    let viewer = project.spawn(&format!("view {name} --port 0"));
    wait_until("the viewer listens", || viewer.stdout().ends_with('\n'));
    let printed = viewer.stdout();
    let (address, opened) = printed.trim().split_once("#/trace/").unwrap();
    assert_eq!(opened, id);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async |path: String| {
        let response = client.get(format!("{address}api/{path}")).send().await.unwrap();
        response.error_for_status().unwrap().text().await.unwrap()
    };
    assert!(get(format!("trace?name={name}")).await.contains(&format!(r#""id":"{id}""#)));
    get(format!("diff?a={name}&b={name}")).await;
    get("run".into()).await;
    get("comparison".into()).await;
    id
}

#[tokio::test]
async fn a_case_means_the_first_recording_again_once_an_edit_is_undone() {
    let (project, server) = (Project::new(), Server::start(|_| Answer::text("done")));
    write_suite(&project, &server);
    project.run("run --record").exits(0);
    let first = meant_by(&project, "a/one").await;
    project.edit(SUITE, "Be good", "Be kind").run("run --record").exits(0);
    project.edit(SUITE, "Be kind", "Be good");
    assert_eq!(meant_by(&project, "a/one").await, first);
}

#[test]
fn a_case_means_its_own_recording_however_the_cases_are_renamed() {
    let (project, server) = (Project::new(), Server::start(|_| Answer::text("done")));
    let write = |cases: &str| {
        project
            .write("suites/s.yaml", server.suite(&format!("expect: [{{ equals: done }}]\ncases:\n{cases}")));
    };
    let input = |name: &str| {
        project.run(&format!("show s/{name} --json")).exits(0).json()["turns"][0]["input"].clone()
    };
    write("- { name: c1, input: &first One. }\n- { name: c10, input: Two. }\n- { input: Three. }");
    project.run("run --record").exits(0);
    assert_eq!([input("c1"), input("c10")], ["One.", "Two."]);
    write("- { name: c10, input: One. }\n- { name: c1, input: Two. }\n- { name: new, input: Three. }");
    assert_eq!([input("c1"), input("c10"), input("new")], ["Two.", "One.", "Three."]);
    write("- { name: other, input: &first One. }\n- { name: c10, input: *first }");
    project.run("run --record").exits(0);
    assert_eq!(input("c10"), "One.");
}

#[tokio::test]
async fn a_whole_id_and_last_win_over_a_conversation() {
    fn relabel(value: &mut Value, labels: &Value) {
        let Some(object) = value.as_object_mut() else { return };
        match object.contains_key("source") {
            true => object.extend(labels.as_object().unwrap().clone()),
            false => object.values_mut().for_each(|inner| relabel(inner, labels)),
        }
    }
    let (source, project) = (Project::new(), Project::new());
    source.write("chat.json", CHAT).run("import chat.json").exits(0);
    let mut trace = source.run("export last").exits(0).json();
    let [a, b, c] = ["aaaaaaaaaaaa", "bbbbbbbbbbbb", "cccccccccccc"];
    for (id, conversation) in [(a, "last"), (b, a), (c, "other")] {
        relabel(&mut trace, &json!({ "id": id, "conversation": conversation }));
        project.write("one.jsonl", trace.to_string()).run("import one.jsonl").exits(0);
    }
    for (name, id) in [(a, a), ("last", c), ("BBB", b)] {
        assert_eq!(meant_by(&project, name).await, id);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn reading_runs_no_command_of_the_suite() {
    let (project, server) = (Project::new(), Server::start(|_| Answer::text("done")));
    let agent = "agent: { system: One., loop: reflect, reflect: { until: [{ command: [touch, started] }] } }";
    let rest = "expect: [{ command: [touch, started] }]\ncases: [{ name: one, input: first }]";
    project.write(SUITE, server.suite(&format!("{agent}\n{rest}\n"))).run("run --record").exits(0);
    project.edit(SUITE, "One.", "Two.").run("run --record").exits(0);
    std::fs::remove_file(project.path("suites/started")).unwrap();

    meant_by(&project, "a/one").await;
    for line in ["list", "diff a/one last", "show a/one --round 1 --raw", "export --all", "dump traces/a.db"]
    {
        project.run(line).exits(0);
    }
    assert!(!project.path("suites/started").exists());
}

#[tokio::test]
async fn an_environment_for_reading_starts_nothing() {
    let environment = Environment::default().without_programs().with([("NAME", "value")]);
    let program =
        Program::new(&[env!("CARGO_BIN_EXE_evalharness"), "--version"], Path::new("."), &environment);
    let Err(error) = program.spawn() else { panic!("it started") };
    assert!(error.to_string().ends_with("this command only reads"), "{error}");
}
