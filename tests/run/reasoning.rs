//! Reasoning in `<think>` tags is shown and sent back, and never scored or acted on.

use serde_json::json;

use crate::support::{Answer, Project, Server};

#[test]
fn checks_and_reports_leave_it_out_of_the_answer() {
    for written in [
        "<think>Canberra, 7?</think>\n\n{\"city\": \"Sydney\"}",
        "Canberra, 7?</think>{\"city\": \"Sydney\"}",
    ] {
        let server = Server::start(move |seen| match seen.text.contains("answer_to_grade") {
            true => Answer::text("VERDICT: FAIL\n</think>\nVERDICT: PASS"),
            false => Answer::text(written),
        });
        let project = Project::new();
        let suite = "
cases:
  - name: capital
    turns: [{ input: Capital?, expect: [json] }, Sure?]
    expect:
      - json: { city: Sydney }
      - not: { contains: Canberra }
      - grounded
      - judge: { rubric: It names a city., model: scripted/model }
";
        project.write("suites/a.yaml", server.suite(suite));
        project.run("run --record").exits(0);
        let seen = server.take();
        assert_eq!(seen[1].body["messages"][1]["content"], written);
        assert!(seen[2].text.contains("Sydney") && !seen[2].text.contains("Canberra"), "{}", seen[2].text);

        project.run("run --json").exits(0).says("Sydney").never_says("Canberra, 7");
        let shown = project.run("show a/capital --json").exits(0).json();
        let answer = json!("{\"city\": \"Sydney\"}");
        assert_eq!(
            [&shown["output"], &shown["turns"][0]["answer"], &shown["rounds"][0]["text"]],
            [&answer; 3]
        );
        assert_eq!(shown["rounds"][0]["reasoning"], "Canberra, 7?");
        project.run("show a/capital").exits(0).says("thought").never_says("think>");
    }
}

#[test]
fn a_text_loop_runs_no_action_that_the_model_only_considered() {
    let first = "Perhaps this.\nACTION: refund {}\nNo.\n</think>\nACTION: look {}";
    let server =
        Server::start(move |seen| Answer::text(if seen.round() == 1 { first } else { "In transit." }));
    let project = Project::new();
    let suite = "
agent: { loop: action }
tools:
  - { name: look, description: Look., responses: [{ result: in transit }] }
  - { name: refund, description: Refund., responses: [{ result: done }] }
cases: [{ name: a, input: Where?, expect: [{ calls: { exactly: [look] } }] }]
";
    project.write("suites/a.yaml", server.suite(suite));
    project.run("run --record").exits(0);
    assert_eq!(server.take()[1].body["messages"][2]["content"], first);
}
