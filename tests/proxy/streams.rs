//! Streamed replies, and clients and providers that go away.

use std::io::{self, Read};
use std::net::TcpStream;

use axum::body::Body;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::proxy::program::{Program, Proxied, read_until, shown, user};
use crate::support::{Answer, Latch, Project, Server, wait_until};

/// A model whose one reply is written by the test, piece by piece.
fn dripping() -> (Server, UnboundedSender<io::Result<String>>) {
    let (drip, mut pieces) = unbounded_channel();
    let mut body = Some(Body::from_stream(futures_util::stream::poll_fn(move |task| pieces.poll_recv(task))));
    let answer =
        move |_: &_| Answer::raw(200, body.take().unwrap()).header("content-type", "text/event-stream");
    (Server::start(answer), drip)
}

fn event(text: &str, finish_reason: Option<&str>) -> io::Result<String> {
    let choice = json!({ "index": 0, "delta": { "content": text }, "finish_reason": finish_reason });
    Ok(format!("data: {}\n\n", json!({ "choices": [choice] })))
}

fn ask(program: &Program, stream: bool) -> TcpStream {
    let body = json!({ "model": "m", "stream": stream, "messages": [user("Hi")] }).to_string();
    let head = "POST $ROOT/openai/v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nconnection: close";
    program.connect(&format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
}

#[test]
fn each_event_is_passed_on_at_once_and_the_last_only_when_the_round_is_safe() {
    let (project, (model, drip)) = (Project::new(), dripping());
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    let mut client = ask(&program, true);
    for (piece, finish_reason) in [("那个", None), ("🙂", Some("stop"))] {
        drip.send(event(piece, finish_reason)).unwrap();
        read_until(&mut client, piece);
    }
    drip.send(Ok("data: [DONE]\n\n".into())).unwrap();
    read_until(&mut client, "[DONE]");
    program.running.kill();
    let round = &shown(&project, "last")["rounds"][0];
    assert_eq!((&round["text"], &round["incomplete"]), (&json!("那个🙂"), &json!(false)));
    assert!(round["first_token_ms"].is_u64());
}

#[test]
fn a_client_that_hangs_up_in_mid_stream_leaves_a_cancelled_round() {
    let (project, (model, drip)) = (Project::new(), dripping());
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    drip.send(event("So far", None)).unwrap();
    read_until(&mut ask(&program, true), "So far");
    wait_until("the provider is let go", || drip.is_closed());
    wait_until("the round is stored", || project.run("show last").code == Some(0));
    program.running.interrupt().exits(0);
    let round = &shown(&project, "last")["rounds"][0];
    assert_eq!((&round["text"], &round["incomplete"]), (&json!("So far"), &json!(true)));
    assert_eq!(round["error_kind"], "cancelled");
}

#[test]
fn a_call_that_is_under_way_when_the_program_ends_still_counts() {
    let (project, never) = (Project::new(), Latch::default());
    let model = Server::start(move |_| Answer::text("late").held(&never));
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    let _client = ask(&program, false);
    model.wait_for(1);
    program.exit(0).exits(0);
    assert_eq!(shown(&project, "last")["rounds"][0]["error_kind"], "cancelled");
}

#[test]
fn a_stream_that_the_provider_breaks_off_is_broken_off_for_the_client_too() {
    let (project, (model, drip)) = (Project::new(), dripping());
    let program = Proxied::start(&project, "record", &model.url("/v1"), &[]);
    let mut client = ask(&program, true);
    drip.send(event("So far", None)).unwrap();
    read_until(&mut client, "So far");
    drip.send(Err(io::ErrorKind::Other.into())).unwrap();
    let mut rest = String::new();
    _ = client.read_to_string(&mut rest);
    assert!(!rest.ends_with("0\r\n\r\n"), "{rest:?}");
    program.exit(0).exits(0);
    assert_eq!(shown(&project, "last")["rounds"][0]["incomplete"], true);
}
