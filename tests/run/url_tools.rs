//! What a `url` tool gives the model, over real sockets.

use std::time::Duration;

use evalharness::tool::{Backend, Outage, Output, Tool, ToolContext};
use evalharness::upstream::Environment;
use serde_json::json;

use crate::support::{Answer, Latch, Server, closed_url};

async fn call(url: String, timeout: Duration) -> Result<Output, Outage> {
    let tool = Tool { backend: Some(Backend::Url(url)), timeout, ..Tool::named("look") };
    let context =
        ToolContext { environment: &Environment::default(), workspace: None, sessions: &Default::default() };
    tool.run(&json!({ "id": "包裹" }), context).await
}

#[tokio::test]
async fn the_body_is_the_result_and_a_fault_is_told_to_the_model() {
    let server = Server::start(|seen| match seen.path.as_str() {
        "/echo" => Answer::raw(200, seen.text.clone()),
        "/absent" => Answer::raw(404, "no such order\n"),
        "/moved" => Answer::raw(307, "").header("location", "/echo"),
        _ => {
            let chunks = futures_util::stream::repeat(Ok::<_, String>(vec![b'y'; 1 << 16]));
            Answer::raw(200, axum::body::Body::from_stream(chunks))
        }
    });
    for (path, content, is_error) in [
        ("/echo", r#"{"id":"包裹"}"#, false),
        ("/absent", "The tool answered with HTTP 404: no such order", true),
        ("/moved", "The tool answered with HTTP 307.", true),
        ("/endless", "The tool gave more than 16777216 bytes of output.", true),
    ] {
        let output = call(server.url(path), Tool::DEFAULT_TIMEOUT).await.unwrap();
        assert_eq!(output, Output { content: content.into(), is_error });
    }
    assert_eq!(server.count(), 4);
}

#[tokio::test]
async fn a_server_that_stalls_times_out() {
    let server = Server::start(|_| Answer::raw(200, "late").held(&Latch::default()));
    let outage = call(server.url("/"), Duration::from_millis(50)).await.unwrap_err();
    assert!(outage.may_have_run && outage.cause.ends_with("timed out after 0.05 s"), "{outage}");
}

#[tokio::test]
async fn a_server_that_is_down_is_no_result() {
    let (url, _socket) = closed_url();
    let message = call(format!("{url}/?token=private"), Tool::DEFAULT_TIMEOUT).await.unwrap_err().cause;
    assert!(
        message.starts_with(&format!("cannot reach {url}: ")) && !message.contains("private"),
        "{message}"
    );
}
