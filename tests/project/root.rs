//! A project's files stay in it.

use evalharness::store::Recorder;
use evalharness::trace::Header;

use super::CHAT;
use crate::support::{Answer, Project, Ran, Server};

/// Each file with its folders.
fn tree(files: &str) -> Project {
    let project = Project::new();
    files.split(' ').for_each(|file| _ = project.write(file, ""));
    project
}

fn run_in(project: &Project, folder: &str, line: &str) -> Ran {
    project.start(project.command(line).current_dir(project.path(folder))).wait()
}

fn trace_files(project: &Project) -> Vec<String> {
    project.files().into_keys().filter(|name| name.ends_with(".db")).collect()
}

#[test]
fn an_import_goes_to_the_projects_own_traces() {
    for (files, folder, root) in [
        ("traces/x shop/suites/x", "shop", "shop/"),
        ("traces/x shop/suites/x", "shop/src/deep", "shop/"),
        ("traces/x shop/.git/HEAD", "shop", "shop/"),
        // A worktree or a submodule.
        (".git/HEAD suites/x traces/x shop/.git", "shop", "shop/"),
        ("traces/shop/suites/x", "traces/shop", "traces/shop/"),
        ("traces/shop/.git/HEAD", "traces/shop", "traces/shop/"),
        (".git/HEAD traces/x", "src", ""),
        ("suites/traces/x", "suites", ""),
        ("suites/x traces/traces/x", "traces", ""),
    ] {
        let project = tree(files);
        project.write(&format!("{folder}/chat.json"), CHAT);
        run_in(&project, folder, "import chat.json").exits(0);
        assert_eq!(trace_files(&project), [format!("{root}traces/local/traces.db")], "{files} from {folder}");
        run_in(&project, folder, "show last").exits(0).says("Hello");
    }
}

#[test]
fn traces_outside_the_project_are_not_read() {
    let project = tree("shop/.git/HEAD");
    project.write("chat.json", CHAT).run("import chat.json").exits(0);
    run_in(&project, "shop", "show last").exits(2).says("no traces yet");
}

#[test]
fn a_checkout_under_a_folder_named_suites_keeps_its_recordings() {
    let (project, server) = (tree("suites/shop/.git"), Server::start(|_| Answer::text("done")));
    project.write(
        "suites/shop/a.yaml",
        server.suite("cases: [{ name: one, input: first, expect: [{ contains: done }] }]\n"),
    );
    run_in(&project, "suites/shop", "run a.yaml --record").exits(0);
    assert_eq!(trace_files(&project), ["suites/shop/traces/a.db"]);
    run_in(&project, "suites/shop", "replay a/one --json").exits(0).says(r#""agent_ran": true"#);
}

#[test]
fn a_journal_stays_in_a_project_that_lies_under_a_folder_named_traces() {
    for mark in ["traces/shop/.git", "traces/shop/suites/x"] {
        let project = tree(mark);
        let recorder = Recorder::open(&project.path("traces/shop/data/own.db")).unwrap();
        let _log = recorder.begin(Header { id: "t".into(), ..Header::default() }).unwrap();
        let files: Vec<_> = project.files().into_keys().collect();
        assert!(files.len() > 1 && files.iter().all(|name| name.starts_with("traces/shop/")), "{files:?}");
    }
}
