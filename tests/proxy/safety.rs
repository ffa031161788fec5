//! What the proxy refuses. Every request here goes to the proxy under test, which knows only a scripted server.

use crate::proxy::program::{Program, Proxied, parcel_model, read_until, send, user};
use crate::support::Project;

fn status(program: &Program, head: &str) -> String {
    let answer = read_until(&mut program.connect(&format!("{head}\r\n\r\n")), "\r\n");
    answer.split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn web_pages_and_attempts_to_pick_the_destination_are_refused() {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    let (elsewhere, local) = (model.url("").replace("http://", ""), "HTTP/1.1\r\nhost: localhost");
    for (head, expected) in [
        (format!("GET /openai/v1/models {local}\r\norigin: http://page.test"), "403"),
        (format!("GET /openai/v1/models {local}\r\nsec-fetch-site: cross-site"), "403"),
        ("GET /openai/v1/models HTTP/1.1\r\nhost: page.test".into(), "403"),
        (format!("CONNECT {elsewhere} {local}"), "407"),
        (format!("GET http://{elsewhere}/v1/models {local}"), "407"),
        (format!("CONNECT {elsewhere} {local}\r\nproxy-authorization: Basic ZXZhbGhhcm5lc3M6"), "407"),
        (format!("GET /openai/v1/../admin {local}"), "403"),
        (format!("GET /openai/v1/%2E%2e/admin {local}"), "403"),
        (format!("GET /openai/v1/..%2fadmin {local}"), "403"),
        (format!("GET //{elsewhere}/models {local}"), "404"),
        (format!("POST /openai/v1/embeddings {local}\r\ncontent-length: 70000000"), "413"),
    ] {
        assert_eq!(status(&program, &head), expected, "{head}");
    }
    assert_eq!(model.count(), 0);
    assert_eq!(status(&program, &format!("GET /openai/v1//{elsewhere}/models {local}")), "200");
    assert_eq!(model.take()[0].path, format!("/v1/{elsewhere}/models"));
}

#[test]
fn a_compressed_body_past_the_limit_is_refused() {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    let body = zstd::encode_all(&vec![0; 65 << 20][..], 1).unwrap();
    let request = program.post("OPENAI_BASE_URL", "/embeddings").header("content-encoding", "zstd");
    assert!(send(request.body(body)).refusal().contains("64 MiB"));
}

#[test]
fn a_caller_without_a_key_is_lent_none() {
    let key = "the-key-of-whoever-started-it";
    let (project, model) = (Project::new(), parcel_model());
    let program =
        Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[("OPENAI_API_KEY", key)]);
    for question in [key, "[secret:OPENAI_API_KEY]"] {
        send(program.chat_request(&[user(question)]).header("x-evalharness-trace", "shared"));
    }
    let seen = model.take().remove(1);
    assert!(!seen.headers.contains_key("authorization") && !seen.text.contains(key));
    program.running.interrupt().exits(0).never_says(key);
}

#[test]
fn a_programs_address_is_known_to_it_alone() {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[("no_proxy", "corp.test")]);
    assert_eq!(status(&program, "GET /openai/v1/models HTTP/1.1\r\nhost: localhost"), "404");
    assert_eq!(program.variables["NO_PROXY"], "localhost,127.0.0.1,::1");
    program.exit(0).exits(0);
}
