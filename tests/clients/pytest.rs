//! The pytest plug-in, on the OpenAI SDK.

use std::process::Command;

use crate::clients::{ROOT, desk_model, runner};
use crate::program::internet::Internet;
use crate::support::{Answer, Latch, Project, Ran, Seen, Server, wait_until};

const TESTS: &str = r#"
import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import desk

pytestmark = pytest.mark.evalharness

@pytest.fixture(scope="session")
def greeting():
    return desk.answer("hello")

def test_parcel(trace):
    desk.answer("parcel")
    trace.expect("no_loops", {"called": "look_up"}, contains="杭州")
    assert (len(trace.rounds), trace.tokens, trace.tool_calls[0].result) == (2, 220, "在杭州") and trace.cost > 0
    with pytest.raises(AssertionError, match="test_desk.py:.*expected"):
        trace.expect(not_={"called": "look_up"})

@pytest.mark.parametrize("city", ["北京", "Oslo"])
def test_thread(greeting, city):
    ThreadPoolExecutor().submit(desk.answer, greeting + city).result()

class TestAsync:
    def test_answer(self):
        assert asyncio.run(desk.answer_async("hi")) == "hi"

def test_no_model():
    pass
"#;

struct Desk {
    project: Project,
    server: Server,
}

impl Desk {
    fn new(server: Server, tests: &str) -> Self {
        let project = Project::new();
        project.write("desk.py", include_str!("programs/desk.py")).write("test_desk.py", tests);
        Self { project, server }
    }

    /// Only a run that may buy has a key.
    fn command(&self, line: &str) -> Command {
        let mut command = runner(&self.project, "python3", &self.server, line.contains("record"));
        command.args(["-B", "-m", "pytest", "-q", "-p", "evalharness.pytest_plugin", "-p", "xdist.plugin"]);
        command.args(line.split_whitespace()).env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
        command.env("PYTHONPATH", format!("{ROOT}/helpers/python"));
        command
    }

    #[track_caller]
    fn pytest(&self, line: &str, code: i32, calls: usize) -> Ran {
        let ran = self.project.start(&mut self.command(line)).wait().exits(code);
        assert_eq!(self.server.take().len(), calls, "{}", ran.all());
        ran
    }
}

#[test]
#[ignore = "needs Python"]
fn only_what_is_missing_or_changed_is_bought() {
    let desk = Desk::new(Server::start(desk_model), TESTS);
    desk.pytest("-k parcel", 1, 0).says("MISSING").says("pytest test_desk.py --evalharness=record");
    desk.pytest("--evalharness=record -k Oslo", 0, 2);
    desk.pytest("--evalharness=record -n 2", 0, 4).says("This run spent: 4 live calls");
    let recorded = std::fs::read(desk.project.path("traces/test_desk.py.db")).unwrap();
    desk.pytest("--evalharness=record", 0, 0).says("5 passed");
    assert!(std::fs::read(desk.project.path("traces/test_desk.py.db")).unwrap() == recorded);
    desk.project.run("show test_desk.py/test_parcel").exits(0).says("look_up");

    desk.project.edit("test_desk.py", "test_thread", "test_cities");
    desk.pytest("--evalharness=record", 0, 0);
    desk.pytest("--evalharness=prune -k parcel", 0, 0).says("Left test_desk.py alone");
    desk.pytest("--evalharness=prune", 0, 0).says("Dropped 2 traces");
    desk.pytest("--evalharness=rerecord -n 2 -k cities", 0, 3);
    desk.project.run("prune --yes").exits(0).says("Dropped 3 traces");
    std::fs::rename(desk.project.path("test_desk.py"), desk.project.path("test_moved.py")).unwrap();
    desk.project.edit("test_moved.py", "test_desk.py", "test_moved.py");
    desk.pytest("--evalharness=record", 0, 0).says("copied the recordings");
}

#[cfg(unix)]
#[test]
#[ignore = "needs Python"]
fn a_fall_in_scores_fails_the_run_once_it_is_beyond_noise() {
    let tests = r#"
import pytest, desk

@pytest.mark.evalharness
@pytest.mark.parametrize("n", range(5))
def test_tone(trace, n):
    desk.answer(f"kind {n}")
    trace.expect(name="tone", command=["sh", "tone.sh"])
"#;
    let desk = Desk::new(Server::start(desk_model), tests);
    let script = r#"grep -q rude && score=0.2 || score=0.9; echo "{\"score\": $score}""#;
    desk.project.write("tone.sh", script);
    desk.pytest("--evalharness=record", 0, 5);
    desk.pytest("--evalharness=accept", 0, 0);
    desk.project.edit("test_desk.py", "kind", "rude");
    desk.pytest("--evalharness=record", 1, 5).says("`tone` fell from 0.9 to 0.2");
    desk.pytest("-k 0", 0, 0).says("in too few tests to tell that from noise");
}

#[test]
#[ignore = "needs Python"]
fn a_stale_test_fails_whatever_it_does_with_the_error() {
    let tests = r#"
import datetime, pytest, desk
pytestmark = pytest.mark.evalharness

@pytest.fixture(scope="module")
def shared():
    desk.answer("shared")

def test_swallows():
    desk.answer("a")

def test_shares(shared):
    pass

@pytest.mark.xfail
def test_expected_to_fail():
    assert desk.answer("b") == "c"

def test_skips():
    if desk.answer("d") == "sorry":
        pytest.skip()

def test_nearly_matches():
    desk.client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Today is 2026-03-04."}])
"#;
    let desk = Desk::new(Server::start(desk_model), tests);
    desk.pytest("--evalharness=record", 0, 5);
    desk.project.edit("desk.py", "Be brief", "Be kind").edit("test_desk.py", "03-04", "03-05");
    desk.pytest("", 1, 0).says("5 failed in").says("the system prompt changed").says("+ Be kind.");
    desk.pytest("--evalharness=accept", 1, 0).says("no baseline was written");
}

#[test]
#[ignore = "needs Python"]
fn a_rise_fails_the_gate_and_a_partial_accept_keeps_the_rest() {
    let desk = Desk::new(Server::start(desk_model), TESTS);
    desk.pytest("--evalharness=record", 0, 6);
    desk.pytest("--evalharness=accept -n 2", 0, 0).says("Accepted test_desk.py.snap");
    let baseline = desk.project.read("test_desk.py.snap");
    desk.pytest("--evalharness=accept -k Oslo", 0, 0);
    assert_eq!(desk.project.read("test_desk.py.snap"), baseline);
    desk.project.edit("test_desk.py", "greeting + city", "'parcel ' + city");
    desk.pytest("--evalharness=record", 1, 4).says("5 passed").says("mean rounds rose");
    desk.project.write("evalharness.yaml", "tolerance: { rounds: 50%, tokens: 50%, cost: 50% }");
    desk.pytest("", 0, 0);
}

#[test]
#[ignore = "needs Python"]
fn unmarked_tests_are_untouched_and_no_client_goes_round() {
    let unmarked = r#"
import os, pytest, desk

@pytest.mark.skipif(not os.getenv("OPENAI_API_KEY"), reason="no key")
def test_live():
    assert "EVALHARNESS_URL" not in os.environ and desk.answer("live") == "live"
"#;
    let desk = Desk::new(Server::start(desk_model), TESTS);
    desk.project.write("test_a_live.py", unmarked);
    desk.pytest("--evalharness=record", 0, 7);
    desk.pytest("", 0, 0).says("5 passed, 1 skipped");
    let with_key = |line: &str, binary: &str| {
        let variables = [("OPENAI_API_KEY", "made-up-0123456789"), ("EVALHARNESS_BIN", binary)];
        desk.project.start(desk.command(line).envs(variables)).wait().exits(0);
        desk.server.take().len()
    };
    assert_eq!(
        (with_key("", env!("CARGO_BIN_EXE_evalharness")), with_key("test_a_live.py", "absent")),
        (1, 1)
    );

    let direct = format!("desk.client = desk.client.with_options(base_url='{}')\n", desk.server.url("/v1"));
    desk.project.edit("test_desk.py", "pytestmark", &format!("{direct}pytestmark"));
    desk.pytest("-k Oslo", 1, 0).says("without evalharness");
}

#[test]
#[ignore = "needs Python"]
fn a_key_and_an_address_may_come_from_dotenv() {
    let desk = Desk::new(Server::start(desk_model), TESTS);
    desk.project.write("conftest.py", "import dotenv\ndotenv.load_dotenv(override=True)\nimport desk\n");
    let file = format!("OPENAI_API_KEY=made-up-from-the-file\nOPENAI_BASE_URL={}", desk.server.url("/own"));
    desk.project.write(".env", file);
    desk.project.start(&mut desk.command("--evalharness=record -k Async")).wait().exits(0);
    let [seen] = &desk.server.take()[..] else { panic!("one call is bought") };
    assert_eq!(
        (&*seen.path, seen.header("authorization")),
        ("/own/chat/completions", Some("Bearer made-up-from-the-file"))
    );
    desk.pytest("-k Async", 0, 0);
}

#[test]
#[ignore = "needs Python"]
fn a_written_address_is_recorded_and_other_hosts_are_closed_only_to_marked_tests() {
    let tests = r#"
import httpx2, openai, pytest
client, web = openai.OpenAI(base_url="https://llm.test/v1"), httpx2.Client()

@pytest.mark.evalharness
def test_judged(trace):
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": "hi"}])
    trace.expect(not_={"contains": "refund"})
    trace.expect(judge={"rubric": "It greets.", "model": "openai/judge"})

@pytest.mark.evalharness
def test_shop():
    web.get("https://shop.test/orders")

def test_unmarked():
    web.get("https://status.test/")
"#;
    let judged = |seen: &Seen| match seen.body["model"] == "judge" {
        true => Answer::text(r#"{"reason": "It does.", "pass": true}"#),
        false => Answer::text("hello, user-ann"),
    };
    let desk = Desk::new(Server::start(judged), tests);
    let internet = Internet::to(&desk.server);
    desk.project.write(
        "evalharness.yaml",
        "mask: ['user-\\w+']\nproviders: { own: { protocol: openai-chat, base_url: 'https://llm.test/v1' } }",
    );
    let pytest = |line: &str, code: i32, calls: usize| {
        let ran = desk.project.start(desk.command(line).envs(internet.variables())).wait().exits(code);
        assert_eq!(desk.server.take().len(), calls, "{}", ran.all());
        ran
    };
    pytest("--evalharness=record", 0, 4).says("a replay will refuse it");
    pytest("", 1, 1).says("1 failed, 2 passed").says("shop.test was refused");
}

#[test]
#[ignore = "needs Python"]
fn a_call_under_way_outlasts_ctrl_c_and_a_crash() {
    use nix::sys::signal::Signal;
    crate::support::stop_ignoring_signals();
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let latch = Latch::default();
        let held = latch.clone();
        let script = move |seen: &_| -> Answer { desk_model(seen).held(&held) };
        let desk = Desk::new(Server::start(script), TESTS);
        let running = desk.project.start(&mut desk.command("--evalharness=record -k parcel"));
        desk.server.wait_for(1);
        running.signal(signal);
        // A call that was dropped would have been by now.
        std::thread::sleep(std::time::Duration::from_secs(1));
        latch.release();
        running.wait();
        wait_until("the journal is packed", || desk.project.path("traces/test_desk.py.db").exists());
        assert_eq!(desk.server.take().len(), 1);
        desk.pytest("--evalharness=record -k parcel", 0, 1);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_test_that_failed_on_a_masked_value_does_not_pass_on_its_placeholder() {
    let tests = r#"
import pytest, desk

@pytest.mark.evalharness
def test_discreet():
    assert "@" not in desk.answer("who")
"#;
    let desk = Desk::new(Server::start(|_| Answer::text("ann@shop.example")), tests);
    desk.project.write("evalharness.yaml", r"mask: ['\w+@shop\.example']");
    desk.pytest("--evalharness=record", 1, 1);
    desk.pytest("", 1, 0).says("the test failed when it was recorded");
}

#[test]
#[ignore = "needs Python"]
fn calls_at_the_edges_of_a_test_are_recorded_too() {
    let tests = r#"
import os, threading, openai, pytest, desk

@pytest.fixture(scope="module")
def shared():
    yield
    desk.answer("goodbye")

@pytest.mark.evalharness
def test_late_variables(shared, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "$GATEWAY")
    monkeypatch.setenv("CRM_API_TOKEN", "Zx81madeUp77token")
    openai.OpenAI().chat.completions.create(model="m", messages=desk.opening("Zx81madeUp77token"))

@pytest.mark.evalharness
@pytest.mark.parametrize("row", [{"q": "a"}, {"q": "b"}])
def test_late_thread(shared, row):
    threading.Timer(0.1, desk.answer, [row["q"]]).start()

def test_unmarked():
    assert "EVALHARNESS_URL" not in os.environ and os.environ["OPENAI_BASE_URL"] == "$BASE"
"#;
    let server = Server::start(desk_model);
    let tests = tests.replace("$GATEWAY", &server.url("/gateway")).replace("$BASE", &server.url("/v1"));
    let desk = Desk::new(server, &tests);
    desk.pytest("--evalharness=record", 0, 4);
    desk.project.run("show test_desk.py/test_late_variables").says("CRM_API_TOKEN").never_says("Zx81");
    desk.pytest("-k row0", 0, 0);
    desk.project.edit("test_desk.py", r#"[{"q": "a"}"#, r#"[{"q": "new"}, {"q": "a"}"#);
    desk.pytest("--evalharness=record", 0, 1);
    desk.pytest("--evalharness=accept", 0, 0);
    desk.project.edit("test_desk.py", "]).start()", "])");
    desk.pytest("", 1, 0).says("test_late_thread[row0] made no call");
}

#[test]
#[ignore = "needs Python"]
fn a_connection_that_an_unmarked_test_left_open_is_no_way_round() {
    let tests = r#"
import functools, openai, pytest, desk
client = functools.cache(lambda: openai.OpenAI(api_key="made-up", max_retries=0))

def test_unmarked():
    client().chat.completions.create(model="m", messages=desk.opening("a"))

@pytest.mark.evalharness
def test_marked():
    test_unmarked()
"#;
    Desk::new(Server::start(desk_model), tests).pytest("", 1, 1).says("without evalharness");
}

/// Every name is this machine's, so a connection that is let through reaches the scripted server.
const RESOLVER: &str = "
import socket
look_up = socket.getaddrinfo
socket.getaddrinfo = lambda host, *args, **kwargs: look_up('127.0.0.1', *args, **kwargs)
";

#[test]
#[ignore = "needs Python"]
fn a_replay_reaches_no_other_host_by_a_way_that_an_unmarked_test_has_opened() {
    let tests = r#"
import functools, httpx2, pytest
at_import, cached = httpx2.Client(), functools.cache(httpx2.Client)
direct = httpx2.Client(trust_env=False)
WAYS = {
    "tunnel": lambda: at_import.get("https://shop.test/"),
    "own_proxy": lambda: cached().get("https://llm.test/"),
    "direct": lambda: direct.get("$GATEWAY"),
}

@pytest.mark.parametrize("way", [one for way in WAYS for one in (way, pytest.param(way, marks=pytest.mark.evalharness))])
def test_way(way):
    WAYS[way]()
"#;
    let server = Server::start(|_| Answer::text("ok"));
    let tests = tests.replace("$GATEWAY", &server.url("/").replace("127.0.0.1", "gateway.test"));
    let desk = Desk::new(server, &tests);
    let internet = Internet::to(&desk.server);
    desk.project.write("resolver.py", RESOLVER);
    let pytest = |line: &str, code: i32, calls: usize| {
        let ran = desk.project.start(desk.command(line).envs(internet.variables())).wait().exits(code);
        assert_eq!(desk.server.take().len(), calls, "{}", ran.all());
        ran
    };
    let ran = pytest("-p resolver", 1, 3).says("3 failed, 3 passed").says("shop.test was refused");
    ran.says("without evalharness").says("a connection to gateway.test:");
    desk.project.write("evalharness.yaml", "agent: { hosts: { gateway.test: live } }");
    pytest("-p resolver -k direct", 0, 2);
}

#[test]
#[ignore = "needs Python"]
fn work_that_outlasts_its_test_is_not_paid_for() {
    let tests = r#"
import atexit, threading, openai, pytest, desk
from concurrent.futures import ThreadPoolExecutor
pool, unmarked, over = ThreadPoolExecutor(1, "agent"), threading.Event(), threading.Event()
answers, threads = [], []

def ask_anew():
    openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=desk.opening("late"))

@pytest.mark.evalharness
def test_late_work():
    pool.submit(lambda: unmarked.wait(0.1) or desk.answer("soon"))
    late = lambda: unmarked.wait() and answers.append(desk.answer("late"))
    pool.submit(late)
    for work in (late, lambda: over.wait() and ask_anew()):
        threads.append(threading.Thread(target=work, daemon=True))
        threads[-1].start()
    atexit.register(lambda: over.set() or threads[1].join())

def test_late_unmarked():
    unmarked.set()
    threads[0].join()
    assert pool.submit(desk.answer, "own").result() == "own" and answers == ["sorry", "sorry"]

@pytest.fixture
def farewell():
    yield
    with pytest.raises(openai.APIConnectionError):
        ask_anew()

@pytest.mark.evalharness
def test_interrupted(farewell):
    raise KeyboardInterrupt
"#;
    let desk = Desk::new(Server::start(desk_model), tests);
    desk.pytest("--evalharness=record -k late", 0, 2)
        .says("the marked test that started this thread has ended");
    for (tests, code, calls) in [("late", 0, 1), ("interrupted", 2, 0)] {
        let mut command = desk.command("-k");
        desk.project.start(command.arg(tests).env("OPENAI_API_KEY", "made-up-0123456789")).wait().exits(code);
        assert_eq!(desk.server.take().len(), calls);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_key_goes_to_its_own_address_whichever_loader_reads_them() {
    let tests = r#"
import openai, pydantic_settings, pytest

class Settings(pydantic_settings.BaseSettings, env_file=".env"):
    openai_api_key: str
    openai_base_url: str
    crm_api_token: str

settings = Settings()
client = openai.OpenAI(api_key=settings.openai_api_key, base_url=settings.openai_base_url, max_retries=0)

@pytest.mark.evalharness
def test_settings():
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": settings.crm_api_token}])
"#;
    let desk = Desk::new(Server::start(desk_model), tests);
    // The vendor's place is taken by the scripted server.
    let vendor = format!("providers: {{ openai: {{ base_url: '{}' }} }}", desk.server.url("/vendor"));
    desk.project.write("evalharness.yaml", vendor);
    let reached = |key: &str| {
        let mut command = desk.command("--evalharness=rerecord");
        command.env_remove("OPENAI_BASE_URL").env_remove("OPENAI_API_KEY");
        desk.project
            .start(command.envs((!key.is_empty()).then_some(("OPENAI_API_KEY", key))))
            .wait()
            .exits(0);
        let [seen] = &desk.server.take()[..] else { panic!("one call is bought") };
        format!("{} {}", seen.path, seen.header("authorization").unwrap())
    };
    let file = "OPENAI_API_KEY=made-up-from-the-file\nCRM_API_TOKEN=Zx81madeUp77token\nOPENAI_BASE_URL=";
    desk.project.write(".env", format!("{file}{}", desk.server.url("/own")));
    assert_eq!(reached(""), "/own/chat/completions Bearer made-up-from-the-file");
    desk.project.run("show test_desk.py/test_settings").says("CRM_API_TOKEN").never_says("Zx81");
    desk.pytest("", 0, 0);
    assert_eq!(reached("made-up-0123456789"), "/vendor/chat/completions Bearer made-up-0123456789");

    let default = format!("os.environ.setdefault('OPENAI_BASE_URL', '{}')", desk.server.url("/default"));
    desk.project.write("conftest.py", format!("import os\n{default}\nimport test_desk"));
    assert_eq!(reached(""), "/default/chat/completions Bearer made-up-from-the-file");
}
