//! `view` and the one-file report, short of a browser. The `.test.ts` files drive one.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{Answer, Project, Running, Server, wait_until};
use serde_json::{Value, json};

struct Viewer {
    address: String,
    _running: Running,
}

impl Viewer {
    fn start(project: &Project, flags: &str) -> Self {
        let running = project.spawn(format!("view --port 0 {flags}").trim());
        wait_until("it prints its address", || running.stdout().ends_with('\n'));
        let address = running.stdout().split('/').nth(2).unwrap().to_owned();
        Self { address, _running: running }
    }

    /// The whole response to a request line with headers.
    fn ask(&self, head: &str) -> String {
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{head}\r\nconnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn json(&self, path: &str) -> Value {
        let response = self.ask(&format!("GET /api/{path} HTTP/1.1\r\nhost: {}", self.address));
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).expect(&response)
    }
}

/// A recorded suite whose cases each take `rounds` rounds, under a scripted model.
fn recorded(cases: usize, rounds: usize, check: &str) -> Project {
    let server = Server::start(move |seen| match seen.round() {
        round if round < rounds => Answer::call("look", json!({ "page": round })),
        _ => Answer::text(format!("Done with {}", seen.input())),
    });
    let cases: Vec<_> =
        (0..cases).map(|n| json!({ "name": format!("c{n}"), "input": format!("订单 {n}.") })).collect();
    let project = Project::new();
    let suite = format!(
        "agent: {{ system: Be brief., budget: {{ rounds: 500, tool_calls: 500 }} }}\n\
         tools: [{{ name: look, description: Look., parameters: {{ type: object }}, responses: [{{ result: found }}] }}]\n\
         expect: [{check}]\ncases: {}",
        json!(cases)
    );
    project.write("suites/desk.yaml", server.suite(&suite));
    project.run("run --record").exits(0);
    project
}

const DONE: &str = "{ contains: Done }";

#[test]
fn it_answers_only_its_own_page_and_changes_no_file() {
    let project = recorded(1, 2, DONE);
    let (before, viewer) = (project.files(), Viewer::start(&project, ""));
    assert!(viewer.address.starts_with("127.0.0.1:"));
    let statuses = [
        ("GET / HTTP/1.1\r\nhost: localhost:1", "200"),
        ("GET / HTTP/1.1\r\nhost: rebound.invalid", "403"),
        ("GET /api/traces HTTP/1.1\r\nhost: localhost.rebound.invalid", "403"),
        ("GET /api/traces HTTP/1.0", "403"),
        ("GET /api/run HTTP/1.1\r\nhost: localhost\r\nsec-fetch-site: cross-site", "403"),
        ("POST /api/traces HTTP/1.1\r\nhost: localhost", "405"),
        ("GET /api/trace?name=nothing HTTP/1.1\r\nhost: localhost", "404"),
        ("GET /suites/desk.yaml HTTP/1.1\r\nhost: localhost", "404"),
    ];
    for (head, status) in statuses {
        assert_eq!(&viewer.ask(head)[9..12], status, "{head}");
    }
    assert_eq!(viewer.json("run")["run"]["verdict"], "pass");
    assert_eq!(project.files(), before);
}

#[test]
fn the_list_is_paged_and_searched() {
    let project = recorded(60, 1, DONE);
    let viewer = Viewer::start(&project, "");
    let shape = |query: &str| {
        let page = viewer.json(&format!("traces?{query}"));
        assert_eq!(page["total"], 60);
        (page["rows"].as_array().unwrap().len(), page["more"] == true)
    };
    assert_eq!(["page=0", "page=1", "page=2"].map(shape), [(50, true), (10, false), (0, false)]);
    assert_eq!(
        ["search=done", "search=done&page=1", "search=absent"].map(shape),
        [(50, true), (10, false), (0, false)]
    );
    assert_eq!(viewer.json("traces?search=%E8%AE%A2%E5%8D%95+DESK/c59")["rows"][0]["opening"], "订单 59.");
}

#[test]
fn a_round_carries_only_what_it_adds() {
    let project = recorded(1, 60, DONE);
    let trace = Viewer::start(&project, "").json("trace?name=last");
    assert_eq!(trace[0]["messages"].as_array().unwrap().len(), 120);
    let last = &trace[0]["exchanges"][59];
    assert_eq!(json!([last["base"], last["kept"], last["added"]]), json!([58, 118, [118, 119]]));
    assert_eq!(trace[1]["setups"].as_array().unwrap().len(), 1);
}

#[cfg(unix)]
#[test]
fn a_program_starts_only_when_asked_and_a_partial_run_is_not_green() {
    let project = recorded(1, 1, DONE);
    let with_program = project.read("suites/desk.yaml").replace(DONE, "{ command: [touch, started] }");
    project.write("suites/other.yaml", with_program);
    project.write("traces/other.db", std::fs::read(project.path("traces/desk.db")).unwrap());
    let replayed = Viewer::start(&project, "").json("run");
    assert_eq!(replayed["run"]["verdict"], "incomplete");
    assert!(replayed["left_out"][0].as_str().unwrap().contains("--run-programs"));
    assert!(!project.path("suites/started").exists());
    assert_eq!(Viewer::start(&project, "--run-programs").json("run")["run"]["verdict"], "pass");
    assert!(project.path("suites/started").exists());
}

#[test]
fn past_the_files_that_it_watches_it_says_so_and_still_sees_a_suite_change() {
    let project = recorded(1, 1, DONE);
    project.write("assets/0", "");
    let (viewer, first) = (Viewer::start(&project, ""), project.path("assets/0"));
    viewer.json("run");
    assert_eq!(viewer.json("status")["doubts"], json!([]));
    (1..20_000).for_each(|n| std::fs::hard_link(&first, first.with_file_name(n.to_string())).unwrap());
    let status = viewer.json("status");
    insta::assert_snapshot!(status["doubts"][0].as_str().unwrap(), @"Only this project's first 20,000 files are watched, and those that its suites name. If you edit another that a program reads, replay again.");
    project.write("suites/desk.yaml", project.read("suites/desk.yaml").replace("Done", "Finished"));
    assert_ne!(viewer.json("status")["revision"], status["revision"]);
}

#[test]
fn what_does_not_exist_is_refused_before_it_listens() {
    let project = recorded(1, 1, DONE);
    project.run("view --db absent.db").exits(2).says("absent.db: there is no such trace file");
    project.run("view desk/absent").exits(2).says("no trace is called `desk/absent`");
}

#[test]
fn a_report_is_the_same_bytes_whatever_the_jobs_and_shards() {
    let project = recorded(12, 2, DONE);
    project.run("run -j 1 -o one.html").exits(0);
    project.run("run -j 4 -o four.HTML").exits(0);
    project.run("run --shard 1/2 -o 1.json").exits(0);
    project.run("run --shard 2/2 -o 2.json").exits(0);
    project.run("merge 1.json 2.json -o merged.html").exits(0);
    assert!(project.read("one.html") == project.read("four.HTML"));
    assert!(project.read("one.html") == project.read("merged.html"));
}

#[test]
fn the_page_gets_figures_in_the_words_of_show() {
    let project = recorded(1, 2, DONE);
    let (viewer, shown) = (Viewer::start(&project, ""), project.run("show last").exits(0).stdout);
    let trace = viewer.json("trace?name=last")[0].take();
    let heading = &trace["heading"];
    assert_eq!(*heading, viewer.json("traces")["rows"][0]["heading"]);
    assert_eq!([&heading["subject"], &heading["ending"], &heading["rounds"]], ["desk/c0", "answered", "2"]);
    for text in [&heading["cost"], &heading["tokens"], &heading["time"], &trace["exchanges"][0]["figures"]] {
        assert!(shown.contains(text.as_str().unwrap()), "{text} is not in:\n{shown}");
    }
}
