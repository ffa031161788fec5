//! A program's traffic to hosts that it names itself. Only Linux takes its roots of trust from a variable.

use std::io::{BufRead, BufReader, Write};
use std::net::{IpAddr, TcpListener};

use serde_json::json;

use super::internet::Internet;
use super::shop::{SCRIPT, SUITE, Shop, echo};
use crate::support::{Answer, Ran, Seen};

const TOKEN: &str = "tok-5f1d9c07e2b84a63";
const SESSION: &str = "sess-81b7c2d94e6f0a35";
const ONE_CASE: &str = "cases: [{ name: hello, input: hello, expect: [{ contains: re }] }]";

fn world(seen: &Seen) -> Answer {
    match seen.path.rsplit('/').next().unwrap() {
        "completions" => echo(seen),
        "login" => Answer::json(200, json!({"access_token": TOKEN}))
            .header("set-cookie", &format!("id={SESSION}; Path=/")),
        "role" => Answer::raw(200, format!("<Role><SessionToken>{SESSION}</SessionToken></Role>")),
        "moved" => Answer::raw(302, "").header("location", "/here"),
        "gone" => Answer::raw(404, "none"),
        last => Answer::raw(200, format!("{last}{}", seen.text)),
    }
}

struct Online {
    shop: Shop,
    internet: Internet,
}

impl Online {
    fn new(agent: &str, script: &str, rest: &str) -> Self {
        let shop = Shop::served_by(world, agent, script, rest);
        Self { internet: Internet::to(&shop.server), shop }
    }

    fn run(&self, line: &str) -> Ran {
        self.shop.run_with(line, &self.internet.variables())
    }

    fn exported(&self) -> String {
        self.run("export last").exits(0).stdout
    }
}

#[test]
fn a_providers_host_is_recorded_for_the_trial_that_called_it() {
    let script = r#"while read -r line; do
        said=$(post https://llm.test/v1/chat/completions "{\"model\": \"model\", \"messages\": [{\"role\": \"user\", \"content\": \"$(field input "$line")\"}]}")
        echo "{\"output\": \"$said\"}"
    done"#;
    let case = |name| format!("{{ name: {name}, input: {name}, expect: [{{ equals: re {name} }}] }}");
    let cases = format!("cases: [{}]", ["a", "b", "c", "d", "e"].map(case).join(", "));
    let online = Online::new("io: jsonl", script, &cases);
    online.shop.edit(SUITE, &online.shop.server.url(""), "https://llm.test");
    online.run("run --record --jobs 3").exits(0).says("5 live calls");
    assert_eq!(online.internet.take(), ["CONNECT llm.test:443"]);
    assert_eq!(online.shop.bought(), ["a", "b", "c", "d", "e"]);

    // The same recording answers at the base URL.
    for base in ["https://llm.test/v1", "$SCRIPTED_BASE_URL"] {
        online.shop.edit(SCRIPT, "https://llm.test/v1", base);
        online.run("run --jobs 2").exits(0).says("No live call went through the proxy");
    }
    assert_eq!(online.shop.server.count(), 0);
}

#[test]
fn another_host_is_named_then_refused_and_the_suggested_line_records_it() {
    let online = Online::new("budget: {}", r#"ask "$(fetch https://shop.test/order)""#, ONE_CASE);
    online.run("run --record").exits(0).says("shop.test was reached, and a replay will refuse it");
    assert_eq!(online.internet.take(), ["CONNECT shop.test:443"]);
    assert_eq!(online.shop.bought(), ["", "200 order"]);

    insta::assert_snapshot!(online.run("run").exits(3).shown());
    assert_eq!(online.shop.server.count(), 0);

    online.shop.edit(SUITE, "budget: {}", "hosts: { shop.test: record }");
    online.run("run").exits(3).says("the recording has no GET https://shop.test/order");
    online.run("run --record").exits(0).never_says("NOTE");
    assert_eq!(online.shop.server.take().iter().map(|seen| &seen.path).collect::<Vec<_>>(), ["/order"]);
    online.run("run").exits(0).never_says("NOTE");
    assert_eq!(online.shop.server.count(), 0);
}

#[test]
fn a_refusal_is_stale_only_if_the_program_then_ends_otherwise() {
    let online = Online::new("", "ask hello; fetch http://shop.test/refund", ONE_CASE);
    online.run("run --record").exits(0);
    assert_eq!(online.internet.take(), ["GET http://shop.test/refund"]);
    online.run("run").exits(3).says("STALE").says("`hosts: { shop.test: record }`");

    online.shop.edit(SCRIPT, "/refund", "/usage >/dev/null");
    online.run("run --rerecord").exits(0);
    online.shop.server.take();
    online.run("run").exits(0).says("shop.test was refused");
    assert_eq!(online.shop.server.count(), 0);
}

#[test]
fn a_recorded_host_replays_any_answer_and_keeps_no_credential() {
    let script = r#"token=$(field access_token "$(fetch https://shop.test/login "password=$PW")")
        export HEADER="authorization: Bearer $token"
        ask "$(fetch https://shop.test/moved), $(fetch "https://shop.test/gone"), $(fetch http://shop.test/pay 7)""#;
    let online = Online::new("hosts: { '*.test': record }", script, ONE_CASE);
    online.shop.edit(SCRIPT, "$PW", "first-pw-19c4");
    online.run("run --record").exits(0);
    let seen = online.shop.server.take();
    assert_eq!(seen[1].header("authorization"), Some(&*format!("Bearer {TOKEN}")));
    assert_eq!(seen[4].input(), "302 /here , 404 none, 200 pay7");
    let exported = online.exported();
    assert!(exported.contains("https://shop.test/login"));
    for secret in [TOKEN, SESSION, "first-pw-19c4"] {
        assert!(!exported.contains(secret), "{secret} is in {exported}");
    }

    online.shop.edit(SCRIPT, "first-pw-19c4", "other-pw-77e0");
    online.run("run").exits(0);
    for (old, new) in [("pay 7", "pay 8"), ("http://shop", "http://status"), ("authorization", "x-tenant")] {
        online.shop.edit(SCRIPT, old, new);
        online.run("run").exits(3).says("STALE");
        online.shop.edit(SCRIPT, new, old);
    }
    assert_eq!(online.shop.server.count(), 0);
}

#[test]
fn a_token_may_come_back_in_a_query_and_a_records_key_still_counts() {
    let script = r#"token=$(field access_token "$(fetch https://shop.test/login)" | sed 's/\[/%5B/; s/]/%5D/')
        fetch "https://shop.test/issue?key=SHOP-1&access_token=$token" | cut -c1-3; ask hello"#;
    let online = Online::new("hosts: { shop.test: record }", script, ONE_CASE);
    online.run("run --record").exits(0);
    assert!(!online.exported().contains(TOKEN));
    online.run("run").exits(0);
    online.run("show last").says("GET https://shop.test/issue?key=SHOP-1&access_token=[secret:access_token]");
    online.shop.edit(SCRIPT, "SHOP-1", "SHOP-2");
    online.run("run").exits(3).says("SHOP-2");
}

#[test]
fn a_recording_goes_on_from_a_played_login_and_buys_no_round_again() {
    let script = r#"export HEADER="authorization: Bearer $(field access_token "$(fetch http://shop.test/login x)")"
        ask hello; fetch http://shop.test/first >&2"#;
    let online = Online::new("hosts: { shop.test: record }", script, ONE_CASE);
    online.run("run --record").exits(0);
    online.shop.server.take();
    online.shop.edit(SCRIPT, "/first", "/second");
    online.run("run --record").exits(0);
    let seen = online.shop.server.take();
    let paths: Vec<_> = seen.iter().map(|seen| seen.path.trim_start_matches("http://shop.test")).collect();
    assert_eq!(paths, ["/login", "/second"]);
    assert_eq!(seen[1].header("authorization"), Some(&*format!("Bearer {TOKEN}")));
    online.run("run").exits(0);
}

#[test]
fn data_that_is_named_like_a_secret_counts_and_a_skipped_exchange_is_named() {
    let script = r#"ask hello; fetch http://shop.test/role >/dev/null
        HEADER='expected-version: 1' fetch 'http://shop.test/pay?pageToken=page000002' '{"token":"USDC-mainnet"}' >&2"#;
    let online = Online::new("hosts: { shop.test: record }", script, ONE_CASE);
    online.run("run --record").exits(0);
    assert!(!online.exported().contains(SESSION));
    for (old, new) in [("USDC", "WBTC"), ("page000002", "page000007"), ("version: 1", "version: 2")] {
        online.shop.edit(SCRIPT, old, new);
        online.run("run").exits(3);
        online.shop.edit(SCRIPT, new, old);
    }
    online.shop.edit(SCRIPT, "HEADER=", "# HEADER=");
    online.run("run").says("did not ask for 1 HTTP exchange");
}

#[test]
fn a_live_host_and_loopback_stay_open_and_a_refused_one_stays_shut() {
    let script =
        r#"ask "$(fetch https://status.test/up), $(fetch "$LOCAL"), $(fetch https://eu.stats.test/hit)""#;
    let agent = "env: { LOCAL: $SERVER/local }, hosts: { status.test: live, '*.stats.test': refuse }";
    let online = Online::new(agent, script, ONE_CASE);
    online.run("run --record").exits(0).never_says("NOTE");
    assert_eq!(online.shop.server.take()[2].input(), "200 up, 200 local, unreachable");
    online.run("run").exits(0).never_says("NOTE");
    assert_eq!(online.shop.server.take().len(), 2);
    assert_eq!(online.internet.take(), ["CONNECT status.test:443"]);
}

#[test]
fn the_users_exceptions_do_not_lead_round_a_replay() {
    let online = Online::new("env: { NO_PROXY: '*', no_proxy: '*' }", "ask hello", ONE_CASE);
    online.run("run --record").exits(0);
    online.shop.edit(SCRIPT, "ask hello", "fetch http://shop.test/order >&2; ask hello");
    online.run("run").exits(0).says("shop.test was refused");
}

#[test]
fn record_and_replay_take_hosts_as_flags() {
    let model = r#"post https://llm.test/chat/completions '{"model": "m", "messages": [{"role": "user", "content": "hi"}]}'"#;
    let online =
        Online::new("", &format!("{model}; fetch https://shop.test/a; fetch https://status.test/b"), "");
    let recorded = online.run("record --host shop.test=record --host llm.test=record -- sh suites/agent.sh");
    let recorded = recorded.exits(0).says("add --host status.test=record");
    assert_eq!(recorded.stdout, "re hi\n200 a\n200 b\n");
    online.shop.server.take();

    let replayed = online.run("replay last -- sh suites/agent.sh").says("status.test was refused");
    assert_eq!(replayed.says("replayed 1 of 1 round").stdout, "re hi\n200 a\nunreachable\n");
    assert_eq!(online.shop.server.count(), 0);
    let replayed = online.run("replay last --host status.test=live -- sh suites/agent.sh").exits(0);
    assert_eq!((replayed.stdout, online.shop.server.count()), (recorded.stdout, 1));
    online.run("record --host https://shop.test/=record -- true").exits(2).says("is no host");
}

#[test]
fn a_wrong_host_or_rule_is_refused_with_its_place() {
    for (hosts, cause) in [("'https://shop.test': live", "is no host"), ("shop.test: recrod", "record")] {
        let shop = Shop::new(&format!("hosts: {{ {hosts} }}"), "", ONE_CASE);
        shop.run("run").exits(2).says("shop.yaml:3").says(cause);
    }
}

#[test]
fn only_certificates_reach_the_disk_and_they_go_with_the_run() {
    let script = r#"dirname "$SSL_CERT_FILE" > folder; cat "$(cat folder)"/* > written; ask hello"#;
    let shop = Shop::new("", script, ONE_CASE);
    shop.run("run --record").exits(0);
    let written = shop.read("suites/written");
    let mut kinds = written.lines().filter(|line| line.starts_with("-----BEGIN")).peekable();
    assert!(kinds.peek().is_some() && kinds.all(|line| line == "-----BEGIN CERTIFICATE-----"));
    assert!(!std::path::Path::new(shop.read("suites/folder").trim()).exists());
}

#[test]
fn a_replay_gets_no_key_under_any_name() {
    let shop = Shop::new("", "env > seen; ask hello", ONE_CASE);
    let names =
        ["OPENAI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "CO_API_KEY", "MY_OPENAI_TOKEN", "SHOP_KEY"];
    let values = names.map(|name| format!("real-5f1d9c07e2b84a63-{name}"));
    let mut variables: Vec<_> = names.into_iter().zip(values.iter().map(String::as_str)).collect();
    variables.push(("COPY", &values[0]));
    let real = |line| {
        shop.run_with(line, &variables).exits(0);
        let seen = shop.read("suites/seen");
        seen.lines().filter_map(|line| Some(line.split_once("=real-")?.0.to_owned())).collect::<Vec<_>>()
    };
    assert_eq!(real("run --record").len(), 6);
    assert_eq!(real("run"), ["SHOP_KEY"]);
}

/// An address of this machine that is not loopback.
fn own_address() -> Option<IpAddr> {
    let addresses = nix::ifaddrs::getifaddrs().unwrap();
    let mut addresses = addresses.filter_map(|found| Some(found.address?.as_sockaddr_in()?.ip()));
    addresses.find(|address| !address.is_loopback()).map(Into::into)
}

#[test]
fn a_connection_round_the_proxy_is_blocked_and_named() {
    let Some(own) = own_address().filter(|_| evalharness::tool::ConnectionGuard::is_enforced()) else {
        return eprintln!("skipped: this system has no guard, or no address to try it on");
    };
    let listener = TcpListener::bind((own, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    let server = std::thread::spawn(move || {
        for (number, stream) in listener.incoming().take(2).enumerate() {
            let mut stream = stream.unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n{number}").unwrap();
        }
    });
    let script = format!("ask hello; DIRECT=1 fetch http://{address}/ | tee got | cut -c1-3");
    let shop = Shop::new("budget: {}", &script, ONE_CASE);
    shop.run("run --record").exits(0);
    shop.run("run").exits(3).says(&format!("a connection to {address} bypassed the proxy and was blocked"));
    shop.edit(SUITE, "budget: {}", &format!("hosts: {{ {address}: live }}"));
    shop.run("run").exits(0);
    assert_eq!(shop.read("suites/got"), "200 1\n");
    server.join().unwrap();
}

#[test]
fn models_and_hosts_are_reached_through_the_users_socks_proxy() {
    let script = r#"fetch https://status.test/up >&2; ask "$(fetch https://shop.test/order)""#;
    let online = Online::new("hosts: { shop.test: record, status.test: live }", script, ONE_CASE);
    online.shop.edit(SUITE, &online.shop.server.url(""), "https://llm.test");
    let [(_, proxy), _, roots] = online.internet.variables();
    let proxy = proxy.replace("http:", "socks5h:");
    online.shop.run_with("run --record", &[("ALL_PROXY", &proxy), roots]).exits(0);
    assert_eq!(
        online.internet.take(),
        ["SOCKS llm.test:443", "SOCKS shop.test:443", "SOCKS status.test:443"]
    );
    online.shop.run_with("run", &[("ALL_PROXY", &proxy), roots]).exits(0);
    assert_eq!(online.internet.take(), ["SOCKS status.test:443"]);
}
