//! A POSIX shell has no HTTP client, so the scripts run this test binary as theirs.

use std::env::var;

use serde_json::Value;

/// Shell functions for the scripts. Each fails when the proxy refuses.
pub fn functions() -> String {
    let client = std::env::current_exe().unwrap();
    format!("client='{}'\n{}", client.display(), include_str!("client.sh"))
}

/// Prints a chat reply's text, or any other body whole.
#[tokio::test]
#[ignore = "no test: the scripts' HTTP client"]
async fn post() {
    let (Ok(url), Ok(body)) = (var("POST_URL"), var("POST_BODY")) else { return };
    let request = reqwest::Client::new().post(url).header("content-type", "application/json");
    let request = request.header("x-evalharness-agent", var("AGENT").unwrap_or_default());
    let request = request.header("x-evalharness-trace", var("TRACE").unwrap_or_default());
    let credentials = [("authorization", var("BEARER")), ("x-gateway-key", var("GATEWAY"))];
    let credentials = credentials.into_iter().filter_map(|(name, value)| Some((name, value.ok()?)));
    let request = credentials.fold(request, |request, (name, value)| request.header(name, value));
    let response = request.body(body).send().await.unwrap();
    let (status, body) = (response.status(), response.text().await.unwrap());
    let reply: Value = body.parse().unwrap_or_else(|_| body.into());
    if !status.is_success() {
        eprintln!("{}", reply["error"]["message"]);
        std::process::exit(1);
    }
    let text = reply["choices"][0]["message"]["content"].as_str();
    println!("\nreply {}", text.map_or_else(|| reply.to_string(), str::to_owned));
}

/// Goes by the proxy variables, unless `DIRECT` is set. `HEADER` is one more header.
#[tokio::test]
#[ignore = "no test: the scripts' HTTP client"]
async fn fetch() {
    let (Ok(url), Ok(body)) = (var("FETCH_URL"), var("FETCH_BODY")) else { return };
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let client = if var("DIRECT").is_ok() { client.no_proxy() } else { client }.build().unwrap();
    let request = if body.is_empty() { client.get(url) } else { client.post(url).body(body) };
    let header = var("HEADER").unwrap_or("accept: */*".into());
    let (name, value) = header.split_once(": ").unwrap();
    let Ok(response) = request.header(name, value).send().await else {
        return println!("\nreply unreachable");
    };
    let status = response.status().as_u16();
    let location = response.headers().get("location").map(|to| format!("{} ", to.to_str().unwrap()));
    println!("\nreply {status} {}{}", location.unwrap_or_default(), response.text().await.unwrap());
}
