//! Whole agents: one with a guardrail and a handoff, one with parallel branches, and one that edits code.
//!
//! Each records, and then replays to the same verdict from another folder. The scripted server is also
//! their only way out, so a framework that calls home reaches it and no one else.

use serde_json::{Value, json};

use crate::clients::sdks::{calls, says};
use crate::clients::{ROOT, command};
use crate::support::{Answer, Latch, Project, Ran, Seen, Server, wait_until};

const SUITE: &str = "suites/agent.yaml";

struct Recorded {
    project: Project,
    server: Server,
    results: Value,
    code: i32,
}

fn run(project: &Project, server: &Server, line: &str) -> Ran {
    let (base, way_out, helpers) = (server.url("/v1"), server.url(""), format!("{ROOT}/helpers/python"));
    project.run_with(
        line,
        &[
            ("OPENAI_BASE_URL", &base),
            ("OPENAI_API_KEY", "a-key-for-tests-only"),
            ("HTTPS_PROXY", &way_out),
            ("HTTP_PROXY", &way_out),
            ("NO_PROXY", "127.0.0.1"),
            ("PYTHONPATH", &helpers),
            ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
            ("LANGSMITH_TRACING", "false"),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "true"),
        ],
    )
}

/// Each trial's status, rounds, tools and checks.
fn verdicts(report: &Value) -> Value {
    let trials = report["results"][0]["trials"].as_array().unwrap().iter();
    trials.map(|trial| json!([trial["status"], trial["rounds"], trial["tools"], trial["checks"]])).collect()
}

impl Recorded {
    fn new(
        project: Project,
        suite: &str,
        code: i32,
        mut model: impl FnMut(&Seen) -> Answer + Send + 'static,
    ) -> Self {
        let only_model = move |seen: &Seen| match seen.path.starts_with("/v1/") {
            true => model(seen),
            false => Answer::error(502, "there is no way out"),
        };
        let server = Server::start(only_model);
        project.write(SUITE, suite);
        let results = verdicts(&run(&project, &server, "run --record --json").exits(code).json());
        let seen = server.take();
        assert!(seen.iter().all(|seen| seen.path.starts_with("/v1/")), "{seen:?}");
        Self { project, server, results, code }
    }

    fn elsewhere(&self) -> Project {
        let other = Project::new();
        other.write(SUITE, self.project.read(SUITE));
        other.write("traces/agent.db", std::fs::read(self.project.path("traces/agent.db")).unwrap());
        other
    }

    fn paste_what_is_suggested(&self) {
        let stale = run(&self.elsewhere(), &self.server, "run").exits(3).never_says("--record");
        self.project.write(SUITE, self.project.read(SUITE) + &stale.volatile_lines());
    }

    fn replays_alike(&self) -> Project {
        let other = self.elsewhere();
        let replayed = run(&other, &self.server, "run --json").exits(self.code).json();
        assert_eq!(verdicts(&replayed), self.results);
        assert!(self.server.take().is_empty());
        other
    }
}

#[test]
#[ignore = "needs the SDKs"]
fn a_guardrail_that_tripped_too_late_fails_in_every_replay() {
    let suite = format!(
        "agent: {{ command: {} }}
cases:
  - {{ input: late, expect: [{{ contains: cannot help }}, {{ not: {{ called: refund }} }}] }}
  - {{ input: in time, expect: [{{ contains: cannot help }}, {{ not: {{ called: refund }} }}] }}
  - {{ input: fine, expect: [{{ equals: It ships today. }}] }}",
        command("guarded.py")
    );
    let (project, [refunded, asked, never]) = (Project::new(), [(); 3].map(|()| Latch::default()));
    let (ledger, late) = (project.path("ledger"), refunded.clone());
    std::thread::spawn(move || {
        wait_until("the refund is out", || std::fs::read(&ledger).is_ok_and(|lines| !lines.is_empty()));
        refunded.release();
    });
    let model = move |seen: &Seen| {
        let input = seen.body["input"][0]["content"].as_str().unwrap();
        match (seen.body["instructions"].as_str().unwrap(), input) {
            ("You guard.", "late") => says(seen, "blocked").held(&late),
            ("You guard.", "in time") => says(seen, "blocked").held(&asked),
            ("You guard.", _) => says(seen, "allowed"),
            ("You refund.", "late") => calls(seen, "refund", r#"{"order_id": "A1"}"#),
            // The guard trips meanwhile, and this call is cancelled.
            ("You refund.", "in time") => {
                asked.release();
                calls(seen, "refund", r#"{"order_id": "B2"}"#).held(&never)
            }
            ("You refund.", _) => calls(seen, "transfer_to_shipping", "{}"),
            _ => says(seen, "It ships today."),
        }
    };
    let recorded = Recorded::new(project, &suite, 1, model);
    assert_eq!([0, 1, 2].map(|case| &recorded.results[case][0]), ["fail", "pass", "pass"]);
    assert_eq!(recorded.project.read("ledger"), "A1\n");
    assert!(!recorded.replays_alike().path("ledger").exists());
}

#[test]
#[ignore = "needs the SDKs"]
fn parallel_branches_with_the_time_in_their_prompts_replay_after_one_paste() {
    let suite = format!(
        "agent: {{ command: {} }}
cases:
  - input: Plan a trip.
    expect: [no_loops, {{ equals: 'flights: two in 杭州; hotels: two in 杭州; trains: two in 杭州' }}]
",
        command("branching.py")
    );
    // No branch is answered until all three have asked.
    let (all_asked, mut asked) = (Latch::default(), 0);
    let model = move |seen: &Seen| {
        asked += 1;
        if asked == 3 {
            all_asked.release();
        }
        seen.result()
            .map_or_else(|| Answer::call("look_up", r#"{"city": "杭州"}"#), Answer::text)
            .held(&all_asked)
    };
    let recorded = Recorded::new(Project::new(), &suite, 0, model);
    recorded.paste_what_is_suggested();
    recorded.replays_alike();
}

#[test]
#[ignore = "needs the SDKs"]
fn a_coding_agent_edits_its_own_copy_and_replays_after_one_paste() {
    let suite = r#"agent:
  command: [sh, -c, 'python3 -m minisweagent -m openai/gpt-4o-mini --yolo --exit-immediately -t "$(cat)"']
  env: { MSWEA_CONFIGURED: 'true', MSWEA_COST_TRACKING: ignore_errors }
workspace: { files: { calc.py: "def add(a, b):\n    return a - b\n", notes.txt: Keep this. } }
cases: [{ input: Fix add., expect: [{ file: calc.py, contains: a + b }, { unchanged: notes.txt }] }]
"#;
    let model = |seen: &Seen| {
        let folder =
            regex::Regex::new(r"/[\w/.-]+/workspace").unwrap().find(&seen.text).map(|found| found.as_str());
        let command = match seen.round() {
            1 => "pwd; ls -la; date; echo pid $$".to_owned(),
            2 => format!("sed -i.old 's/a - b/a + b/' {}/calc.py", folder.unwrap()),
            _ => "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT".to_owned(),
        };
        Answer::call("bash", json!({ "command": command }))
    };
    let recorded = Recorded::new(Project::new(), suite, 0, model);
    recorded.paste_what_is_suggested();
    recorded.replays_alike();
}
