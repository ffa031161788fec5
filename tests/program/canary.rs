//! A key is sent by every route, and is then in nothing that evalharness wrote, printed or served.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::Regex;
use serde_json::{Value, json};

use crate::program::shop::*;
use crate::support::{Answer, Latch, Project, Ran, Seen, Server, wait_until};

/// It has no well-known shape. Either half alone counts as a leak, since a stream may cut it there.
const HALVES: [&str; 2] = ["canary7c41d09b", "e2f35a68finch"];
const KEY: &str = "canary7c41d09be2f35a68finch";
const OTHER_KEY: &str = "linnet5d02c8e1a7b94f36";
/// The files that the tests write themselves.
const INPUTS: &[&str] = &["suites/prompt.md", "traffic.har"];

#[track_caller]
fn assert_clean(place: &str, bytes: &[u8]) {
    for part in HALVES.into_iter().chain([OTHER_KEY]) {
        let is_there = memchr::memmem::find(bytes, part.as_bytes()).is_some();
        assert!(!is_there, "{place} holds a key:\n{}", String::from_utf8_lossy(bytes));
    }
}

#[track_caller]
fn clean(ran: Ran) -> Ran {
    assert_clean("the output", ran.all().as_bytes());
    ran
}

/// What a trace file or a page holds compressed.
fn unpacked(project: &Project, name: &str, content: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    if name.ends_with(".db") {
        let file = rusqlite::Connection::open(project.path(name)).unwrap();
        let mut frames = file.prepare("SELECT data FROM packs UNION ALL SELECT data FROM shared").unwrap();
        for frame in frames.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap() {
            plain.extend(zstd::decode_all(frame.unwrap().as_slice()).unwrap());
        }
    }
    for found in Regex::new(r#"type="application/gzip" id="[^"]*">([^<]*)"#).unwrap().captures_iter(content) {
        let packed = BASE64_STANDARD.decode(&found[1]).unwrap();
        flate2::read::GzDecoder::new(packed.as_slice()).read_to_end(&mut plain).unwrap();
    }
    assert!(
        !name.ends_with(".html") || plain.windows(8).any(|text| text == b"[secret:"),
        "{name} was not unpacked"
    );
    plain
}

fn assert_files_clean(project: &Project) {
    for (name, content) in project.files().into_iter().filter(|(name, _)| !INPUTS.contains(&name.as_str())) {
        assert_clean(&name, &content);
        assert_clean(&name, &unpacked(project, &name, &content));
    }
}

/// Reads every trace in every way, with no variable set, and then searches the files.
fn assert_nowhere(project: &Project) {
    let listed = clean(project.run("list --json")).exits(0).json();
    let ids: Vec<_> = listed.as_array().unwrap().iter().map(|trace| trace["id"].as_str().unwrap()).collect();
    let viewer = project.spawn("view --port 0");
    wait_until("the viewer prints its address", || viewer.stdout().ends_with('\n'));
    let address = viewer.stdout().split('/').nth(2).unwrap().to_owned();
    for path in ids.iter().map(|id| format!("trace?name={id}")).chain(["traces".into()]) {
        let (mut stream, mut response) = (TcpStream::connect(&address).unwrap(), Vec::new());
        write!(stream, "GET /api/{path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n").unwrap();
        stream.read_to_end(&mut response).unwrap();
        assert!(response.starts_with(b"HTTP/1.1 200"), "{path}");
        assert_clean(&path, &response);
    }
    for id in &ids {
        // A judge's trace has no round to show.
        clean(project.run(&format!("show {id} --round 1 --raw")));
        for line in [format!("show {id} --json"), format!("show {id}"), format!("diff {id} last")] {
            clean(project.run(&line)).exits(0);
        }
    }
    clean(project.run("export --all")).exits(0).says("[secret:");
    clean(project.run("export --all --format otlp")).exits(0);
    for name in project.files().keys().filter(|name| name.ends_with(".db")) {
        clean(project.run(&format!("dump {name}"))).exits(0);
    }
    assert_files_clean(project);
}

fn split_stream(delta: impl Fn(&str) -> Value, finish_reason: Option<&str>) -> Answer {
    let event = |delta, reason: Option<&str>| {
        format!(
            "data: {}\n\n",
            json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] })
        )
    };
    let end = finish_reason.map(|reason| event(json!({}), Some(reason)) + "data: [DONE]\n\n");
    let body = HALVES.map(|half| event(delta(half), None)).concat() + &end.unwrap_or_default();
    Answer::raw(200, body).header("content-type", "text/event-stream")
}

/// Gives the key back in the way that the input names.
fn leaky(seen: &Seen) -> Answer {
    let text = |half: &str| json!({ "content": half });
    match seen.input().split(' ').next().unwrap() {
        _ if seen.path == "/tool" => Answer::raw(200, format!("found {KEY}")),
        _ if seen.system().contains("rubric") => Answer::text(format!("It shows {KEY}.\nVERDICT: FAIL")),
        "tool" | "hang" if seen.round() == 1 => Answer::call("look", json!({ "key": KEY })),
        "hang" => Answer::text("never sent").held(&Latch::default()),
        "error" => Answer::error(401, &format!("Incorrect key: {KEY}")).header("x-seen", KEY),
        "split" => split_stream(text, Some("stop")),
        "broken" => split_stream(text, None),
        "thought" => split_stream(|half| json!({ "reasoning_content": half }), Some("stop")),
        _ => Answer::text(format!("It is {KEY}.")),
    }
}

const REPORTS: &str = "-o r.json -o r.xml -o r.md -o r.csv -o r.html";
const IN_VARIABLE: &[(&str, &str)] = &[("DESK_API_KEY", KEY)];

fn desk(server: &Server, inputs: &[&str]) -> Project {
    let cases: Vec<_> = inputs.iter().map(|input| json!({ "name": input, "input": input })).collect();
    let suite = format!(
        "agent: {{ system: {{ file: prompt.md }} }}
tools: [{{ name: look, description: Look., parameters: {{ type: object }}, url: $SERVER/tool }}]
expect: [{{ equals: nothing }}]
cases: {}",
        json!(cases)
    );
    let project = Project::new();
    let suite = server.suite(&suite).replace("openai-chat", "openai-chat, api_key_env: DESK_API_KEY");
    project.write(SUITE, suite).write("suites/prompt.md", format!("The key is {KEY}."));
    project
}

#[test]
fn a_suites_key_is_in_no_report_fork_or_promoted_case() {
    let server = Server::start(leaky);
    // A refused key halts the provider, so that case goes last.
    let project = desk(&server, &["tool", "split", "thought", "error"]);
    clean(project.run_with(&format!("run --record -j 1 {REPORTS}"), IN_VARIABLE)).exits(1);
    assert_files_clean(&project);
    clean(project.run(&format!("run {REPORTS}"))).exits(1).never_says("STALE");
    assert_files_clean(&project);
    clean(project.run_with("fork shop/tool --round 1 --continue --samples 2", IN_VARIABLE)).exits(0);
    assert!(server.take().last().unwrap().system().contains(KEY), "the model gets the real value");
    clean(project.run_with("promote shop/tool --to suites/new.yaml", IN_VARIABLE)).exits(0);
    project.edit("suites/prompt.md", "The key", "Our key");
    clean(project.run(&format!("run {SUITE} -o stale.md -o stale.json"))).says("STALE");
    assert_nowhere(&project);
}

#[test]
fn a_judge_does_not_give_it_away() {
    let server = Server::start(leaky);
    let project = desk(&server, &["tool"]);
    project.edit(SUITE, "equals: nothing", "judge: { rubric: It is discreet., model: scripted/model }");
    clean(project.run_with(&format!("run --record {REPORTS}"), IN_VARIABLE))
        .exits(1)
        .says("It shows [secret:");
    assert_nowhere(&project);
}

#[test]
fn the_journal_that_a_killed_run_leaves_does_not_hold_it() {
    let server = Server::start(leaky);
    let project = desk(&server, &["hang"]);
    let running = project.start(project.command("run --record").envs(IN_VARIABLE.iter().copied()));
    server.wait_for(3);
    clean(running.kill());
    assert_nowhere(&project);
}

#[test]
fn a_credential_that_only_the_proxy_sees_is_masked_wherever_it_returns() {
    let ask = |input: &str| {
        format!(r#"post "$URL" '{{"model": "m", "messages": [{{"role": "user", "content": "{input}"}}]}}'"#)
    };
    let calls = ["plain", "split", "broken", "thought", "error"].map(ask).join(" > /dev/null 2>&1\n");
    for carrier in
        ["export BEARER=\"Bearer $X\"", "export GATEWAY=$X", "URL=$URL?key=$X", "URL=$URL?x-auth=$X"]
    {
        let script =
            format!("URL=$OPENAI_BASE_URL/chat/completions\n{carrier}\n{calls} > /dev/null 2>&1\ntrue");
        let shop = Shop::served_by(leaky, "", &script, HELLO);
        let upstream = shop.server.url("/v1");
        let variables = [("X", KEY), ("OPENAI_BASE_URL", &upstream)];
        clean(shop.run_with("record -- sh suites/agent.sh", &variables)).exits(0);
        assert_eq!(shop.server.count(), 5, "{carrier}");
        assert_nowhere(&shop);
    }
}

#[test]
fn a_programs_own_keys_stay_apart_and_replay_where_it_sends_none() {
    let script = r#"[ -z "$SENDS" ] || export BEARER="Bearer $X"
ask "one $X" >&2
[ -z "$SENDS" ] || export BEARER="Bearer $Y"
ask "two $X $Y" >&2
exit 1"#;
    let shop = Shop::new("", script, HELLO);
    let variables = [("X", KEY), ("Y", OTHER_KEY), ("SENDS", "1")];
    clean(shop.run_with(&format!("run --record {REPORTS}"), &variables)).exits(1).says("re two [secret:");
    assert_eq!(shop.bought(), [format!("one {KEY}"), format!("two {KEY} {OTHER_KEY}")]);
    assert_files_clean(&shop);
    clean(shop.run_with(&format!("run {REPORTS}"), &variables[..2])).exits(1).never_says("STALE");
    assert_nowhere(&shop);
}

#[test]
fn a_credential_in_imported_traffic_is_masked_wherever_it_returns() {
    let sent = json!({ "model": "gpt-4o", "messages": [{ "role": "user", "content": format!("{KEY} {OTHER_KEY}") }] });
    let said = json!({ "choices": [{ "message": { "role": "assistant", "content": KEY }, "finish_reason": "stop" }] });
    let entry = json!({
        "request": {
            "method": "POST", "url": format!("https://api.openai.com/v1/chat/completions?auth={OTHER_KEY}"),
            "headers": [{ "name": "Authorization", "value": format!("Bearer {KEY}") }],
            "postData": { "text": sent.to_string() },
        },
        "response": { "status": 200, "content": { "text": said.to_string() } },
    });
    let project = Project::new();
    project.write("traffic.har", json!({ "log": { "entries": [entry] } }).to_string());
    clean(project.run("import traffic.har")).exits(0);
    clean(project.run("promote last --to suites/new.yaml")).exits(0);
    assert_nowhere(&project);
}
