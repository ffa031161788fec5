//! A program whose calls overlap replays to the verdict of its recording.

use std::io::Write;
use std::net::TcpStream;

use crate::program::shop::*;
use crate::support::{Answer, Latch, Seen};

/// Waits in a script until the model has its first request.
const ASKED: &str = "until [ -e asked ]; do sleep 0.05; done";

fn record(shop: &Shop, code: i32) {
    let running = shop.spawn("run --record");
    shop.server.wait_for(1);
    shop.write("suites/asked", "");
    running.wait().exits(code);
}

/// Holds the answer to `slow` until `release` has been asked.
fn holding(slow: &'static str, release: &'static str) -> impl FnMut(&Seen) -> Answer + Send {
    let (latch, mut is_first) = (Latch::default(), true);
    move |seen| {
        if seen.input() == release {
            latch.release();
        }
        if seen.input() == slow && std::mem::take(&mut is_first) {
            Answer::text("slow").held(&latch)
        } else {
            echo(seen)
        }
    }
}

#[test]
fn what_happened_during_a_slow_call_happens_again() {
    let script = format!("({ASKED}; sleep 0.3; ask one; ask two) >/dev/null 2>&1 & ask guard");
    let cases = "cases: [{ input: hello, expect: [{ max_rounds: 1 }] }]";
    let shop = Shop::served_by(holding("guard", "two"), "", &script, cases);
    record(&shop, 1);
    assert_eq!(shop.trials("run", 1), "fail/answered/3");
}

#[test]
fn identical_requests_in_flight_keep_their_own_answers() {
    let script = format!(
        "ask same > a & {ASKED}; sleep 1.5; ask same > b; ask go >&2; wait; ask \"$(cat a) $(cat b)\""
    );
    let cases = "cases: [{ input: hello, expect: [{ contains: re slow }] }]";
    let shop = Shop::served_by(holding("same", "go"), "", &script, cases);
    record(&shop, 0);
    assert_eq!(shop.trials("run", 0), "pass/answered/4");
}

#[test]
#[ignore = "no test: the scripted program"]
fn sampler() {
    let Ok(base) = std::env::var("SCRIPTED_BASE_URL") else { return };
    let url = url::Url::parse(&base).unwrap();
    let body = r#"{"model": "model", "messages": [{"role": "user", "content": "s"}]}"#;
    let (host, path, length) = (url.authority(), url.path(), body.len());
    let head = format!("POST {path}/chat/completions HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n");
    let request = format!("{head}content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}");
    let connections = [(); 4].map(|()| TcpStream::connect(host).unwrap());
    let mut order = Vec::from_iter(&connections);
    order.rotate_left(std::fs::read_to_string("first").unwrap().parse().unwrap());
    order.into_iter().for_each(|mut connection| connection.write_all(request.as_bytes()).unwrap());
    let replies = connections.map(|connection| std::io::read_to_string(connection).unwrap());
    println!("\nsamples {}", replies.map(|reply| reply.split('#').nth(1).unwrap().to_owned()).join(" "));
}

#[test]
fn identical_requests_that_come_at_once_are_told_apart_by_their_connections() {
    let (latch, mut count) = (Latch::default(), 0);
    let model = move |seen: &Seen| {
        count += 1;
        if count == 4 {
            latch.release();
        }
        if seen.input() == "s" { Answer::text(format!("#{count}#")).held(&latch) } else { echo(seen) }
    };
    let script =
        r#"ask "$("$client" --exact program::overlap::sampler --ignored --nocapture | grep ^samples)""#;
    let shop =
        Shop::served_by(model, "", script, "cases: [{ input: hi, expect: [{ contains: re samples }] }]");
    for (first, line) in ["run --record", "run", "run", "run"].into_iter().enumerate() {
        shop.write("suites/first", first.to_string());
        assert_eq!(shop.trials(line, 0), "pass/answered/5");
    }
}

#[test]
fn a_call_that_the_program_leaves_behind_is_cancelled_and_replays_so() {
    let script = "ask late >/dev/null 2>&1 & until [ -e asked ]; do sleep 0.05; done; ask hello";
    let shop = Shop::served_by(holding("late", "never"), "", script, HELLO);
    record(&shop, 0);
    assert_eq!(shop.trials("run", 0), "pass/answered/2");
    shop.run("show last --json").says("cancelled");

    // A program that now waits for that call needs its answer.
    shop.bought();
    shop.write(SCRIPT, shop.read(SCRIPT).replace(script, "ask late >&2; ask hello"));
    shop.run("run").exits(3);
    shop.run("run --record").exits(0);
    assert_eq!(shop.bought(), ["late"]);
}

#[test]
fn recorded_rounds_that_go_unplayed_are_named() {
    let shop = Shop::new("", "ask check >&2; ask hello", HELLO);
    shop.run("run --record").exits(0).never_says("were not used");
    shop.edit(SCRIPT, "ask check >&2; ", "");
    shop.run("run").exits(0).says("recorded rounds were not used").says("1 round");
}

/// Fails the request with this number, from 0, and numbers its answers.
fn failing(failed: usize) -> impl FnMut(&Seen) -> Answer + Send {
    let mut count = 0..;
    move |seen| match count.next().unwrap() {
        number if number == failed => Answer::error(500, "a passing fault"),
        number => Answer::text(format!("{}{number}", seen.input())),
    }
}

#[test]
fn a_failure_that_is_swallowed_among_identical_calls_replays_in_its_place() {
    for (failed, pause, output) in [(0, 0.0, "- s1 s2"), (1, 0.3, "s0 - s2"), (2, 0.0, "s0 s1 -")] {
        let script = format!("for _ in 1 2 3; do ask s || echo -; sleep {pause}; done | xargs");
        let cases = format!("cases: [{{ input: hello, expect: [{{ equals: '{output}' }}] }}]");
        let shop = Shop::served_by(failing(failed), "", &script, &cases);
        let recorded = shop.trials("run --record", 0);
        assert_eq!(shop.bought().len(), 3);
        assert_eq!([shop.trials("run", 0), shop.trials("run --record", 0)], [recorded.as_str(); 2]);
        assert_eq!(shop.bought().len(), 0);
    }
}

#[test]
fn a_paced_sampler_that_drops_its_first_call_replays() {
    let script = "for _ in 1 2; do ask s || echo -; sleep 0.4; done | xargs";
    let shop =
        Shop::served_by(failing(0), "", script, "cases: [{ input: hi, expect: [{ equals: '- s1' }] }]");
    assert_eq!([shop.trials("run --record", 0), shop.trials("run", 0)], ["pass/answered/1"; 2]);
}

#[test]
fn a_failure_that_came_of_a_slow_answer_does_not_replay_as_a_pass() {
    let script = "rm -f spoke; (ask guard >&2; touch spoke) & sleep 2; ls spoke || echo leaked; wait";
    let model = |seen: &Seen| {
        std::thread::sleep(std::time::Duration::from_secs(3));
        echo(seen)
    };
    let shop = Shop::served_by(model, "", script, "cases: [{ input: hi, expect: [{ equals: spoke }] }]");
    assert_eq!([shop.trials("run --record", 1), shop.trials("run", 1)], ["fail/answered/1"; 2]);
}

#[test]
fn a_crash_on_one_of_identical_calls_is_an_error_that_recording_again_cures() {
    let shop = Shop::served_by(
        failing(1),
        "",
        "ask s && ask s",
        "cases: [{ input: hi, expect: [{ contains: s2 }] }]",
    );
    shop.run("run --record").exits(3).says("a passing fault");
    assert_eq!(shop.trials("run --record", 0), "pass/answered/2");
    assert_eq!(shop.bought().len(), 3);
}

#[test]
fn a_retry_after_a_long_wait_is_skipped_in_a_replay_and_may_hold_a_secret() {
    let script = "ask \"$SHOP_TOKEN\" || { touch failed; sleep 5.2; ask \"$SHOP_TOKEN\"; }";
    let cases = "cases: [{ input: hi, expect: [{ max_rounds: 1 }] }]";
    let shop = Shop::served_by(failing(0), "", script, cases);
    let token = [("SHOP_TOKEN", "tok-5f0c91ab77e24d3c")];
    shop.run_with("run --record", &token).exits(0);
    std::fs::remove_file(shop.path("suites/failed")).unwrap();
    shop.run_with("run", &token).exits(0);
    assert!(!shop.path("suites/failed").exists());
}

#[test]
fn what_happened_during_a_slow_wrapped_tool_happens_again() {
    let script = r#"
begun() { post "$EVALHARNESS_URL/tools/begin" "{\"name\": \"$1\"}"; }
ended() { post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$1\", \"result\": \"ok\"}" >&2; }
ask hello
(sleep 0.5; ask late; touch asked) >/dev/null 2>&1 &
call=$(field call "$(begun slow)")
[ -z "$call" ] || { until [ -e asked ]; do sleep 0.05; done; ended "$call"; }"#;
    let shop = Shop::new("", script, "cases: [{ input: hello, expect: [{ max_rounds: 1 }] }]");
    assert_eq!([shop.trials("run --record", 1), shop.trials("run", 1)], ["fail/answered/2"; 2]);
}

#[test]
fn made_up_call_ids_and_the_order_of_results_do_not_count() {
    let script = r#"
call() { printf '{"id": "%s", "type": "function", "function": {"name": "track", "arguments": "%s"}}' "$1$$" "$1"; }
result() { printf '{"role": "tool", "tool_call_id": "%s", "content": "%s"}' "$1$$" "$2"; }
chat "{\"role\": \"assistant\", \"tool_calls\": [$(call a), $(call b)]}, $(result a lost), $(result b found)""#;
    let shop = Shop::new("", script, "cases: [{ input: hello, expect: [{ contains: re }] }]");
    shop.run("run --record").exits(0);
    shop.edit(SCRIPT, "$(result a lost), $(result b found)", "$(result b found), $(result a lost)");
    shop.run("run").exits(0);
    shop.edit(SCRIPT, "$(result b found), $(result a lost)", "$(result b lost), $(result a found)");
    shop.run("run").exits(3).says("the result of `track` changed").never_says("tool_call_id");
}

#[test]
fn a_check_on_absent_calls_is_an_error_where_none_could_be_seen() {
    let cases = "cases: [{ input: hello, expect: [{ not: { called: refund } }] }]";
    Shop::new("", "ask hello", cases).run("run --record").exits(3).says("wrap its functions");
}

#[test]
fn a_failure_does_not_pass_because_the_same_program_leaves_calls_out() {
    let script = "[ -e cache ] || ask check >&2; touch cache; ask hello";
    let shop = Shop::new("", script, "cases: [{ input: hello, expect: [{ max_rounds: 1 }] }]");
    shop.run("run --record").exits(1);
    for line in ["run", "run --record"] {
        shop.run(line).exits(3).says("the unchanged program now passes by leaving out calls");
    }
    shop.edit(SCRIPT, "[ -e cache ] || ask check >&2; ", "");
    shop.run("run").exits(0).says("recorded rounds were not used");
    assert_eq!(shop.bought(), ["check", "hello"]);
}

#[test]
fn a_call_that_came_late_in_the_background_is_waited_for() {
    let script = "(sleep 2.5; ask late) >/dev/null 2>&1 & ask hello; sleep 1.8";
    let model = |seen: &Seen| {
        std::thread::sleep(std::time::Duration::from_secs(if seen.input() == "hello" { 2 } else { 0 }));
        echo(seen)
    };
    let shop = Shop::served_by(model, "", script, "cases: [{ input: hi, expect: [{ max_rounds: 1 }] }]");
    assert_eq!([shop.trials("run --record", 1), shop.trials("run", 1)], ["fail/answered/2"; 2]);
}

#[test]
fn a_failure_does_not_pass_because_a_wrapped_tool_hides_its_rounds() {
    let script = r#"ask hello
call=$(field call "$(post "$EVALHARNESS_URL/tools/begin" '{"name": "research"}')")
[ -z "$call" ] || { ask inner; post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$call\", \"result\": 1}"; } >&2"#;
    let shop = Shop::new("", script, "cases: [{ input: hello, expect: [{ max_rounds: 1 }] }]");
    shop.run("run --record").exits(1);
    shop.edit(SCRIPT, "ask hello", "ask hello # edited")
        .run("run")
        .exits(3)
        .says("wrap the side effect alone");
}

/// Sends two identical requests together. The file `swap` makes the second one win the race to be first.
fn racing(expect: &str) -> Shop {
    let script = "one=a two=b; [ -e swap ] && one=b two=a
ask s > $one & sleep 1; ask s > $two; wait; cat a";
    let (latch, mut count) = (Latch::default(), 0);
    let model = move |_: &Seen| {
        count += 1;
        if count == 2 {
            latch.release();
        }
        Answer::text(format!("sample {count}")).held(&latch)
    };
    Shop::served_by(model, "", script, &format!("cases: [{{ input: hi, expect: [{expect}] }}]"))
}

#[test]
fn a_verdict_that_hangs_on_which_identical_request_won_is_an_error() {
    for (expect, code) in [("{ contains: sample 1 }", 0), ("{ contains: sample 2 }", 1)] {
        let shop = racing(expect);
        shop.run("run --record").exits(code);
        shop.write("suites/swap", "").run("run").exits(3).says("x-evalharness-agent");
    }
}
