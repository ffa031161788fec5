//! A Python program gives the same result whether it is forked or started cold.

use serde_json::{Value, json};

use crate::support::{Answer, Project, Ran, Server};

/// A library that every program imports. It remembers which process imported it.
const LIBRARY: &str = r#"
import json, os, urllib.request

IMPORTED_BY = os.getpid()
state = []

def ask():
    body = json.dumps({"model": "model", "messages": [{"role": "user", "content": "hi"}]})
    urllib.request.urlopen(os.environ["SCRIPTED_BASE_URL"] + "/chat/completions", body.encode())
"#;

const CASES: &str = "
expect: [{ not: { contains: never } }]
cases:
  - { name: a, input: one, env: { FLAVOUR_OF_CASE: sweet } }
  - { name: b, input: 二, env: { FLAVOUR_OF_CASE: sour } }
  - { name: c, input: three }
";

struct Setup {
    project: Project,
    server: Server,
}

impl Setup {
    fn new() -> Self {
        let setup = Self { project: Project::new(), server: Server::start(|_| Answer::text("ok")) };
        setup.library("library", LIBRARY).command("[python3, agent.py]", "");
        setup
    }

    fn library(&self, name: &str, source: &str) -> &Self {
        self.project.write(&format!("site-packages/{name}.py"), source);
        self
    }

    fn command(&self, command: &str, more: &str) -> &Self {
        let env = json!({ "PYTHONPATH": self.project.path("site-packages"), "PYTHONDONTWRITEBYTECODE": "1" });
        let suite = format!("agent: {{ command: {command}, env: {env} }}\n{more}{CASES}");
        self.project.write("suites/a.yaml", self.server.suite(&suite));
        self
    }

    fn run(&self, variables: &[(&str, &str)]) -> Ran {
        self.project.run_with("run --rerecord -j 1 -v --json", variables)
    }

    /// Runs the program both ways, and gives what they both print and the forked run's log.
    #[track_caller]
    fn same_both_ways(&self, source: &str) -> (Vec<String>, Ran) {
        self.project.write("suites/agent.py", source);
        let cold = results(&self.run(&[("EVALHARNESS_COLD_START", "1")]).json());
        let warm = self.run(&[]);
        assert_eq!(results(&warm.json()), cold, "{source}\n{}", warm.stderr);
        (cold.iter().map(|trial| trial[0].as_str().unwrap().to_owned()).collect(), warm)
    }
}

/// Each trial's output, ending and stderr.
fn results(report: &Value) -> Vec<Value> {
    let trials = report["results"][0]["trials"].as_array().unwrap().iter();
    trials.map(|trial| json!([trial["output"], trial["ending"], trial["stderr"]])).collect()
}

#[test]
#[ignore = "needs Python"]
fn each_fork_has_its_own_input_variables_folder_modules_and_randomness() {
    let setup = Setup::new();
    setup.project.write("suites/own.py", "import library\nseen = []\n");
    let source = "
import os, random, sys
import own
own.library.ask()
own.seen.append(1), own.library.state.append(1)
open('left', 'x').close()
print(own.library.IMPORTED_BY != os.getpid(), own.seen, own.library.state, sys.stdin.read(), os.getenv('FLAVOUR_OF_CASE'))
print(random.random())
";
    setup.command("[python3, agent.py]", "workspace: { files: { a.txt: a } }");
    setup.project.write("suites/agent.py", source);
    let results = results(&setup.run(&[]).exits(0).never_says("cold").json());
    let (own, mut drawn): (Vec<_>, Vec<_>) =
        results.iter().map(|trial| trial[0].as_str().unwrap().split_once('\n').unwrap()).unzip();
    assert_eq!(own, ["True [1] [1] one sweet", "True [1] [1] 二 sour", "True [1] [1] three None"]);
    drawn.sort_unstable();
    drawn.dedup();
    assert_eq!(drawn.len(), 3);
}

#[test]
#[ignore = "needs Python"]
fn a_fork_starts_and_ends_as_the_interpreter_does() {
    let setup = Setup::new();
    for ending in [
        "print(__name__, __file__, sys.argv, sys.orig_argv[1:], sys.path[:2], sorted(globals()), os.listdir('/proc/self/fd'))",
        "atexit.register(print, 'last'); threading.Timer(0.05, print, ['late']).start(); print('first')",
        "unclosed = open(1, 'w', closefd=False); unclosed.write('kept')",
        "class Noisy:\n    def __del__(self): print('freed')\nnoisy = Noisy()",
        "sys.exit(259)",
        "sys.exit('gave up')",
        "def fail(): raise ValueError('坏了')\nfail()",
        "os.kill(os.getpid(), 15)",
        "raise KeyboardInterrupt",
    ] {
        let source = format!("import atexit, os, sys, threading\nimport library\nlibrary.ask()\n{ending}\n");
        setup.same_both_ways(&source).1.never_says("cold");
    }
    setup.command("[python3, -u, -O, -m, agent, -x]", "");
    let source = "import sys, library\nlibrary.ask()\nprint(__debug__, __spec__.name, sys.argv[1:])";
    let (outputs, ran) = setup.same_both_ways(source);
    assert_eq!(outputs[0], "False agent ['-x']");
    ran.never_says("cold");
}

#[test]
#[ignore = "needs Python"]
fn an_import_that_a_fork_cannot_stand_in_for_starts_cold() {
    let setup = Setup::new();
    let source = "import library, other\nlibrary.ask()\nprint(other.value)";
    for (other, why) in [
        ("import os; value = os.getenv('FLAVOUR_OF_CASE')", "may read FLAVOUR_OF_CASE"),
        (
            "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start(); value = 1",
            "thread",
        ),
        ("import uuid; value = len(uuid.uuid4().hex)", "draws random numbers"),
        ("import random; random.seed(1); value = 1", "uses `random`"),
        ("import random; value = random.getrandbits(8) // 256", "draws random numbers"),
        ("print('loaded'); value = 1", "an import prints"),
        ("import os, tempfile; value = os.rmdir(tempfile.mkdtemp())", "starts cold"),
        ("raise ImportError('broken')", "raises ImportError"),
    ] {
        setup.library("other", other).same_both_ways(source).1.says(why);
    }
    setup
        .library("other", "value = open('a.txt').read()")
        .command("[python3, agent.py]", "workspace: { files: { a.txt: a } }");
    setup.same_both_ways(source).1.says("looks at the working folder");
}

#[test]
#[ignore = "needs Python"]
fn a_library_is_imported_after_the_code_that_prepares_for_it() {
    let setup = Setup::new();
    setup.library("other", "import os; value = os.getenv('SET_BY_PROGRAM')");
    setup.project.write("suites/settings.py", "import os\nos.environ['SET_BY_PROGRAM'] = 'yes'\n");
    let (outputs, ran) =
        setup.same_both_ways("import library, settings, other\nlibrary.ask()\nprint(other.value)");
    assert_eq!(outputs, ["yes"; 3]);
    ran.says("as far as settings.py:2").never_says("cold");

    let source =
        "import dotenv\ndotenv.load_dotenv()\nimport library, other\nlibrary.ask()\nprint(other.value)";
    setup.project.write(".env", "UNREAD=1");
    setup.same_both_ways(source).1.says("as far as agent.py:4").never_says("cold");
    setup.project.write(".env", "SET_BY_PROGRAM=loaded");
    assert_eq!(setup.same_both_ways(source).0, ["loaded"; 3]);
    setup.library("other", "import os; value = dict(os.environ).get('SET_BY_PROGRAM')");
    assert_eq!(setup.same_both_ways(source).0, ["loaded"; 3]);
}

#[test]
#[ignore = "needs Python"]
fn the_program_finds_nothing_that_a_later_import_does() {
    let setup = Setup::new();
    setup.library("other", "import library, os; os.environ['LATE'] = 'set'; library.state = 'replaced'");
    for (early, value, why) in [
        ("import os; early = os.getenv('LATE')", "None", "sets a variable"),
        ("from library import state as early", "[]", "replaces `library.state`"),
    ] {
        let source = format!("{early}\nimport library, other\nlibrary.ask()\nprint(early)");
        let (outputs, ran) = setup.same_both_ways(&source);
        assert_eq!(outputs, [value; 3]);
        ran.says(why);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_library_finds_the_same_dotenv_file() {
    let setup = Setup::new();
    setup.project.write(".env", "TONE=root").write("suites/.env", "TONE=suites");
    let source = "import library, other\nlibrary.ask()\nprint(other.tone)";
    setup.library("other", "import dotenv, os; dotenv.load_dotenv(); tone = os.getenv('TONE')");
    let (outputs, ran) = setup.command("[python3, -m, agent]", "").same_both_ways(source);
    assert_eq!(outputs, ["root"; 3]);
    ran.never_says("cold");

    let settings = "import pydantic_settings\nclass Settings(pydantic_settings.BaseSettings): tone: str = ''";
    setup.library("other", &format!("{settings}\ntone = Settings().tone"));
    assert_eq!(
        setup.same_both_ways(&format!("import dotenv\ndotenv.load_dotenv()\n{source}")).0,
        ["suites"; 3]
    );
}

#[test]
#[ignore = "needs Python"]
fn the_common_frameworks_start_warm() {
    let setup = Setup::new();
    setup.command("[python3, agent.py], budget: { seconds: 400 }", "");
    let imports =
        "import agents, anthropic, langchain_openai, langgraph.prebuilt, litellm, pydantic_ai, rich.console";
    setup.project.write("suites/agent.py", format!("{imports}, library\nlibrary.ask()"));
    setup.project.run("run -j 1 -v").exits(3).says("as far as agent.py:2").never_says("cold");
}

#[test]
#[ignore = "needs Python"]
fn warming_an_sdk_up_leaves_nothing_in_a_trace() {
    let setup = Setup::new();
    setup.command("[python3, agent.py], hosts: { 127.0.0.1: record }", "");
    setup.project.write("suites/agent.py", "import library, openai\nlibrary.ask()");
    setup.run(&[]).exits(0).never_says("cold");
    setup.project.run("run -j 1").exits(0);
    setup.project.run("show a/a --json").never_says("tool_call_id");
}

#[test]
#[ignore = "needs Python"]
fn a_fork_that_hangs_is_ended_and_the_next_one_runs() {
    let setup = Setup::new();
    setup.command("[python3, agent.py], budget: { seconds: 8 }", "");
    let source = "import sys, time, library\nlibrary.ask()\nif sys.stdin.read() == 'three': time.sleep(600)";
    setup.project.write("suites/agent.py", source);
    let endings: Vec<_> = results(&setup.run(&[]).json()).iter().map(|trial| trial[1].clone()).collect();
    assert_eq!(endings, ["answered", "answered", "seconds"]);
}
