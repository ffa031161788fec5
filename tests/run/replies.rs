//! What a run makes of replies that are no plain answer, and of images in a case.

use serde_json::json;

use crate::support::{Answer, Project, Server};

const LOOK: &str = "tools: [{ name: look, description: Look., responses: [{ result: in transit }] }]\n";

fn project(server: &Server, check: &str) -> Project {
    let project = Project::new();
    project.write(
        "suites/a.yaml",
        server.suite(&format!("{LOOK}cases: [{{ name: a, input: Hi, expect: [{check}] }}]")),
    );
    project
}

#[test]
fn a_filtered_request_is_a_refusal_that_replays() {
    let error = json!({"error": {"message": "The prompt was filtered.", "code": "content_filter"}});
    let server = Server::start(move |_| Answer::json(400, error.clone()));
    let project = project(&server, "{ ending: refused }, { not: { contains: filtered } }");
    project.run("run --record").exits(0);
    project.run("run --record").exits(0);
    project.run("run").exits(0);
    assert_eq!(server.take().len(), 1);
}

#[test]
fn an_unknown_reason_for_stopping_is_not_measured() {
    let server = Server::start(|_| Answer::text("In transit.").finish_reason("preempted"));
    project(&server, "{ contains: transit }").run("run --record").exits(3).says("unknown reason (preempted)");
    assert_eq!(server.take().len(), 1);
}

#[test]
fn a_discarded_reply_runs_no_tool() {
    let server = Server::start(|_| Answer::call("look", "{}").finish_reason("schema_enforcement_failed"));
    project(&server, "{ ending: cut_off }, { not: { result_of: look, contains: transit } }")
        .run("run --record")
        .exits(0);
    assert_eq!(server.take().len(), 1);
}

const SHOWS_IMAGE: &str = "
cases:
  - name: a
    history:
      - role: user
        content: [{ type: text, text: Look. }, { type: image_url, image_url: { url: 'data:image/png;base64,AAAA' } }]
    input: What is it?
    expect: [{ contains: label }]
";

#[test]
fn an_image_in_history_is_sent_as_an_image() {
    let url = "data:image/png;base64,AAAA";
    for (protocol, place, image) in [
        ("openai-chat", "/messages/0/content/1/image_url", json!({"url": url})),
        ("openai-responses", "/input/0/content/1/image_url", json!(url)),
        (
            "anthropic",
            "/messages/0/content/1/source",
            json!({"type": "base64", "media_type": "image/png", "data": "AAAA"}),
        ),
        ("gemini", "/contents/0/parts/1/inlineData", json!({"mimeType": "image/png", "data": "AAAA"})),
    ] {
        let (server, project) = (Server::start(|_| Answer::error(400, "Seen.")), Project::new());
        project.write("suites/a.yaml", server.suite(SHOWS_IMAGE).replace("openai-chat", protocol));
        project.run("run --record").exits(3);
        assert_eq!(server.take()[0].body.pointer(place), Some(&image), "{protocol}");
    }
}

#[test]
fn a_part_that_no_model_would_see_is_refused_before_any_call() {
    let (server, project) = (Server::start(|_| Answer::text("A label.")), Project::new());
    for (old, new, code, cause) in [
        ("role: user", "role: assistant", 2, "only a `user` message can hold an image"),
        ("data:image/png;base64,AAAA", "label.png", 2, "an image's `url` starts with"),
        ("type: image_url, image_url", "type: file, file", 2, "a part of a message is"),
    ] {
        project.write("suites/a.yaml", server.suite(&SHOWS_IMAGE.replace(old, new)));
        project.run("run --record").exits(code).says(cause);
    }
    assert!(server.take().is_empty());
}

#[test]
fn a_turn_that_fell_back_to_another_model_has_no_known_cost() {
    for (kind, is_known) in [("message", true), ("fallback_message", false)] {
        let usage = json!({"input_tokens": 9, "output_tokens": 1, "iterations": [{"type": kind}]});
        let reply =
            json!({"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn", "usage": usage});
        let server = Server::start(move |_| Answer::json(200, reply.clone()));
        let project = project(&server, "{ contains: Hi }");
        project.edit("suites/a.yaml", "openai-chat", "anthropic");
        let report = project.run("run --record --json").json();
        assert_eq!(report["results"][0]["trials"][0]["cost_usd"].is_number(), is_known, "{report}");
    }
}
