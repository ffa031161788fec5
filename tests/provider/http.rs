use std::sync::{Arc, Mutex};
use std::time::Duration;

use evalharness::chat::{Exchange, FailureKind, Message};
use evalharness::upstream::{Endpoint, Endpoints, Environment, HttpProvider, Provider};
use evalharness::wire::{Dialog, Opening};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

const KEY: &str = "made-up-key-0123456789";
const ANSWER: &str = r#"{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}"#;
const STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"那个🙂\"}}]}\n\n";
const STREAM_END: &str =
    "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";

#[derive(Clone, Copy)]
enum Then {
    Close,
    Stall,
    Drip,
}

struct Scripted {
    provider: HttpProvider,
    endpoints: Endpoints,
    requests: Arc<Mutex<Vec<String>>>,
}

fn http(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nretry-after: 0\r\nlocation: /moved\r\nconnection: close\r\n\r\n{body}")
}

/// Answers each request with the next response, a byte at a time. The last one repeats.
async fn serve(responses: &[&str], then: Then) -> Scripted {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, requests) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (responses, log): (Vec<String>, _) =
        (responses.iter().map(|it| it.to_string()).collect(), requests.clone());
    tokio::spawn(async move {
        for turn in 0.. {
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.set_nodelay(true).unwrap();
            let (response, log) = (responses[turn.min(responses.len() - 1)].clone(), log.clone());
            tokio::spawn(async move {
                let mut request = Vec::new();
                while !request.ends_with(b"]}") && socket.read_buf(&mut request).await? > 0 {}
                log.lock().unwrap().push(String::from_utf8(request).unwrap());
                for byte in response.bytes() {
                    socket.write_u8(byte).await?;
                    tokio::task::yield_now().await;
                }
                loop {
                    match then {
                        Then::Close => return std::io::Result::Ok(()),
                        Then::Stall => std::future::pending().await,
                        Then::Drip => socket.write_all(b": wait\n\n").await?,
                    }
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            });
        }
    });
    scripted(address, requests)
}

fn scripted(address: std::net::SocketAddr, requests: Arc<Mutex<Vec<String>>>) -> Scripted {
    let mut endpoints = Endpoints::default();
    endpoints.insert(Endpoint {
        name: "mock".into(),
        base_url: format!("http://{address}/v1"),
        key_variables: vec!["MOCK_KEY".into()],
        timeout: Some(Duration::from_secs(2)),
        stall_timeout: Some(Duration::from_millis(800)),
        ..Endpoint::default()
    });
    let provider = HttpProvider::new(endpoints.clone(), Environment::from_iter([("MOCK_KEY", KEY)]));
    Scripted { provider, endpoints, requests }
}

impl Scripted {
    async fn ask(&self) -> Exchange {
        let mut dialog = Dialog::new(&self.endpoints.model("mock/small").unwrap(), &Opening::default());
        dialog.push(&Message::user("hello"));
        self.provider.send(dialog.request()).await
    }

    fn asked(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

#[tokio::test]
async fn a_rate_limit_is_an_attempt_before_the_reply() {
    let server = serve(&[&http(429, r#"{"error":"slow down"}"#), &http(200, ANSWER)], Then::Close).await;
    let exchange = server.ask().await;
    assert_eq!(exchange.result.unwrap().message.text(), "hi");
    assert_eq!(exchange.attempts.iter().map(|attempt| attempt.status).collect::<Vec<_>>(), [Some(429)]);
    let sent = &server.requests.lock().unwrap()[1];
    assert!(
        sent.starts_with("POST /v1/chat/completions ") && sent.contains(&format!("Bearer {KEY}")),
        "{sent}"
    );
}

#[tokio::test]
async fn spent_quota_is_asked_once_and_said_in_the_same_words() {
    let server =
        serve(&[&http(429, r#"{"error":{"type":"insufficient_quota","message":"No credit"}}"#)], Then::Close)
            .await;
    let exchanges = futures_util::future::join_all((0..8).map(|_| server.ask())).await;
    assert_eq!(server.asked(), 1);
    for (index, exchange) in exchanges.into_iter().enumerate() {
        let failure = exchange.result.unwrap_err();
        assert_eq!(failure.kind, if index == 0 { FailureKind::Quota } else { FailureKind::Halted });
        assert_eq!(failure.message, "mock: HTTP 429: No credit");
    }
}

#[tokio::test]
async fn an_echoed_key_is_hidden() {
    let server = serve(&[&http(401, &format!("Bad key {KEY}"))], Then::Close).await;
    assert_eq!(
        server.ask().await.result.unwrap_err().message,
        "mock: HTTP 401: Bad key [hidden] (check MOCK_KEY)"
    );
}

#[tokio::test]
async fn a_stream_sent_bytewise_arrives_whole_even_if_it_stays_open() {
    let exchange = serve(&[&format!("{STREAM}{STREAM_END}")], Then::Stall).await.ask().await;
    assert_eq!(exchange.result.unwrap().message.text(), "那个🙂");
    assert!(exchange.first_token_ms.is_some() && exchange.attempts.is_empty());
}

#[tokio::test]
async fn a_call_that_may_be_billed_is_repeated_only_once() {
    let cases = [
        (STREAM, Then::Close, FailureKind::Incomplete, "ended before"),
        (STREAM, Then::Stall, FailureKind::Timeout, "stalled"),
        (STREAM, Then::Drip, FailureKind::Timeout, "no whole reply"),
        ("", Then::Close, FailureKind::Connection, "lost the connection"),
    ];
    let run = async |(response, then, kind, words): (&str, _, _, &str)| {
        let server = serve(&[response], then).await;
        let failure = server.ask().await.result.unwrap_err();
        assert_eq!((failure.kind, server.asked()), (kind, 2));
        assert!(failure.message.contains(words), "{failure}");
        assert_eq!(failure.partial.is_some(), !response.is_empty());
    };
    futures_util::future::join_all(cases.map(run)).await;
}

#[tokio::test]
async fn a_web_page_or_a_redirect_is_neither_retried_nor_followed() {
    for (response, message) in [
        (
            http(200, "<html><title>Sign in</title>"),
            "mock: the reply is not in the openai-chat protocol: a web page, \"Sign in\"",
        ),
        (http(307, ""), "mock: HTTP 307: redirects are not followed; set the base URL to the final address"),
    ] {
        let server = serve(&[&response], Then::Close).await;
        assert_eq!(server.ask().await.result.unwrap_err().message, message);
        assert_eq!(server.asked(), 1);
    }
}

#[tokio::test]
async fn steady_server_errors_halt_the_provider() {
    let server = serve(&[&http(503, "")], Then::Close).await;
    for kind in
        [FailureKind::Overloaded, FailureKind::Overloaded, FailureKind::Overloaded, FailureKind::Halted]
    {
        assert_eq!(server.ask().await.result.unwrap_err().kind, kind);
    }
    assert_eq!(server.asked(), 12);
}

#[tokio::test]
async fn a_provider_that_is_down_halts_after_one_call() {
    // Bound but not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let server = scripted(socket.local_addr().unwrap(), Arc::default());
    let (first, second) = (server.ask().await.result.unwrap_err(), server.ask().await.result.unwrap_err());
    assert_eq!((first.kind, second.kind), (FailureKind::Connection, FailureKind::Halted));
    assert_eq!(first.message, second.message);
}

#[tokio::test]
async fn retry_after_holds_back_every_call_to_the_provider() {
    let limited = http(429, "").replace("retry-after: 0", "retry-after: 1");
    let server = serve(&[&limited, &http(200, ANSWER)], Then::Close).await;
    let started = std::time::Instant::now();
    let (first, waited) = tokio::join!(server.ask(), async {
        server.ask().await.result.unwrap();
        started.elapsed()
    });
    assert_eq!((first.attempts.len(), server.asked()), (1, 3));
    assert!(waited >= Duration::from_secs(1), "{waited:?}");
}

#[tokio::test]
async fn calls_to_a_provider_that_never_answered_retry_side_by_side() {
    let server = serve(&[&http(500, "").replace("retry-after: 0\r\n", "")], Then::Close).await;
    let exchanges = futures_util::future::join_all((0..3).map(|_| server.ask())).await;
    assert!(exchanges.iter().all(|exchange| exchange.attempts.len() == 3));
    assert_eq!((server.ask().await.result.unwrap_err().kind, server.asked()), (FailureKind::Halted, 12));
}
