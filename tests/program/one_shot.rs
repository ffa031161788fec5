//! A program that runs once for each trial.

use crate::program::shop::*;
use crate::support::{Answer, Latch};

#[test]
fn it_records_then_replays_the_same_bytes_whatever_the_jobs() {
    let cases = "trials: 2
cases:
  - { name: en, input: hello, expect: [{ equals: re hello }] }
  - { name: zh, input: 你好, expect: [{ equals: 再见 }] }";
    let shop = Shop::new("", r#"echo "calling $SCRIPTED_BASE_URL" >&2; ask "$(cat)""#, cases);
    assert_eq!(shop.trials("run --filter en", 3), "missing/null/0 missing/null/0");
    let trials = "pass/answered/1 pass/answered/1 fail/answered/1 fail/answered/1";
    assert_eq!(shop.trials("run --record", 1), trials);
    assert_eq!(shop.bought(), ["hello", "hello", "你好", "你好"]);

    let files = shop.files();
    let replayed = shop.run("run --json -j 1").exits(1).says("calling [proxy]/scripted/v1");
    assert_eq!(replayed.stdout, shop.run("run --json -j 4").stdout);
    assert_eq!(shop.trials("run --record", 1), trials);
    assert!(shop.files() == files && shop.bought().is_empty());
}

#[test]
fn one_of_its_traces_replays_by_name() {
    let shop = Shop::new("", r#"ask "$(cat)""#, HELLO);
    shop.run("run --record").exits(0);
    shop.run("replay shop/hello").exits(0).says("re hello");
    assert_eq!(shop.bought(), ["hello"]);
}

#[test]
fn trials_run_side_by_side_and_each_keeps_its_own_calls() {
    let latch = Latch::default();
    let held = latch.clone();
    let cases = "cases:
  - { input: a, expect: [{ equals: re a }, { max_rounds: 1 }] }
  - { input: b, expect: [{ equals: re b }, { max_rounds: 1 }] }";
    let shop = Shop::served_by(move |seen| echo(seen).held(&held), "", r#"ask "$(cat)""#, cases);
    let running = shop.spawn("run --record");
    shop.server.wait_for(2);
    latch.release();
    running.wait().exits(0);
}

#[test]
fn independent_calls_replay_in_any_order() {
    let shop = Shop::new("", "ask one >&2; ask two >&2; ask hello", HELLO);
    shop.run("run --record").exits(0);
    shop.edit(SCRIPT, "ask one >&2; ask two", "ask two >&2; ask one");
    assert_eq!(shop.trials("run", 0), "pass/answered/3");
}

#[test]
fn a_miss_is_stale_even_if_the_program_swallows_it() {
    let shop = Shop::new("", r#"ask "Be brief. $(cat)" >&2 || true; echo re hello"#, HELLO);
    shop.run("run --record").exits(0);
    shop.edit(SCRIPT, "Be brief.", "Be kind.");
    insta::assert_snapshot!(shop.run("run").exits(3).shown());
}

#[test]
fn a_program_that_retries_a_miss_for_ever_is_ended() {
    let shop = Shop::new("", "until ask hello; do sleep 1; done", HELLO);
    assert_eq!(shop.trials("run", 3), "missing/null/0");
}

#[test]
fn no_call_through_the_proxy_is_an_error() {
    let shop = Shop::new("", "echo re hello", HELLO);
    insta::assert_snapshot!(shop.run("run --record").exits(3).shown());
    shop.edit(SCRIPT, "echo re hello", "echo No module named openai >&2; exit 1");
    shop.run("run --record").exits(3).says("failed before any model call").says("No module named openai");
    shop.edit(SUITE, "[sh, agent.sh]", "[./gone]");
    shop.run("run --record").exits(3).says("cannot start `./gone`");
}

#[test]
fn a_crash_fails_with_its_stderr_and_its_stdout_is_no_answer() {
    let shop = Shop::new("", "ask hello; echo 'KeyError: order' >&2; exit 7", HELLO);
    shop.run("run --record").exits(1);
    insta::assert_snapshot!(shop.run("run").exits(1).shown());
    assert_eq!(shop.trials("run", 1), "fail/crashed/1");
}

#[test]
fn a_provider_failure_is_an_error_and_not_a_crash() {
    let mut is_down = true;
    let flaky =
        move |seen: &_| if std::mem::take(&mut is_down) { Answer::error(503, "down") } else { echo(seen) };
    let shop = Shop::served_by(flaky, "", "ask hello", HELLO);
    assert_eq!(shop.trials("run --record", 3), "error/null/1");
    assert_eq!(shop.trials("run", 3), "error/null/1");
    assert_eq!(shop.trials("run --record", 0), "pass/answered/1");
}

#[test]
fn a_rejection_that_the_program_got_over_replays_as_it_happened() {
    let mut is_first = true;
    let picky =
        move |seen: &_| if std::mem::take(&mut is_first) { Answer::error(400, "no") } else { echo(seen) };
    let shop = Shop::served_by(picky, "", "ask hello 2>/dev/null || ask hello", HELLO);
    for line in ["run --record", "run", "run --record"] {
        assert_eq!(shop.trials(line, 0), "pass/answered/2");
    }
    assert_eq!(shop.bought().len(), 2);
}

#[test]
fn a_hang_up_or_a_request_to_end_ends_the_program_too() {
    crate::support::stop_ignoring_signals();
    for signal in [nix::sys::signal::SIGHUP, nix::sys::signal::SIGTERM] {
        let shop = Shop::new("", "exec 3> alive; ask hello; touch asked; sleep 600", HELLO);
        let (lifeline, running) = (shop.lifeline(), shop.spawn("run --record"));
        crate::support::wait_until("the answer", || shop.path("suites/asked").exists());
        running.signal(signal);
        running.wait().exits(130);
        lifeline.join().unwrap();
    }
}

#[test]
fn a_rerecord_whose_calls_are_all_refused_leaves_the_old_recording() {
    let mut calls = 0;
    let model = move |seen: &_| {
        calls += 1;
        if calls <= 2 { echo(seen) } else { Answer::error(401, "expired key") }
    };
    let shop = Shop::served_by(model, "", "ask guard >&2 || true; ask hello", HELLO);
    shop.run("run --record").exits(0);
    shop.run("run --rerecord").exits(3).says("the old recordings are kept");
    shop.run("run").exits(0);
}

#[test]
fn naming_the_model_that_a_program_asks_anyway_buys_nothing() {
    let shop = Shop::new("", "ask hello", HELLO);
    shop.run("run --record").exits(0);
    shop.run("run --record --model scripted/model").exits(0);
    assert_eq!(shop.bought().len(), 1);
}

#[test]
fn a_replay_gives_the_program_no_key() {
    let shop = Shop::new("", r#"echo "$OPENAI_API_KEY" >> keys; ask hello"#, HELLO);
    let key = [("OPENAI_API_KEY", "a-key-for-tests-only")];
    shop.run_with("run --record", &key).exits(0);
    shop.run_with("run", &key).exits(0);
    assert_eq!(shop.read("suites/keys"), "a-key-for-tests-only\n[secret:OPENAI_API_KEY]\n");
}
