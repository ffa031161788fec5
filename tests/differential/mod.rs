//! The same conversations give the same trace through a suite, `record` and `import`.
#![cfg(unix)]

mod program;

use serde_json::{Value, json};

use self::program::{EVENTS, model};
use crate::proxy::program::pointed_at;
use crate::support::{Project, Server};

const CONVERSATIONS: u64 = 10;

/// The user's messages, each of which names the events of its turn. The first conversations have them all.
fn conversation(seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let turns = if seed < 3 { seed + 1 } else { random.u64(1..=3) };
    let input = |turn| {
        let events = EVENTS.iter().filter(|_| seed < 3 || random.u8(..5) < 2);
        format!("问题 {seed}.{turn}: {}.", events.copied().collect::<Vec<_>>().join(" "))
    };
    (1..=turns).map(input).collect()
}

/// All of `show --json` that does not depend on the clock. Parallel rounds may come in any order.
fn account(project: &Project, trace: &str) -> Value {
    let trace = project.run(&format!("show {trace} --json")).exits(0).json();
    let pick =
        |from: &Value, names: &[&str]| Value::from_iter(names.iter().map(|name| (*name, from[name].clone())));
    let round = |round: &Value| {
        assert!(round["start_ms"].as_u64().unwrap() <= round["end_ms"].as_u64().unwrap());
        let mut shown = pick(round, &["agent", "text", "refusal", "stop", "usage", "cost_usd", "error"]);
        let calls = round["tool_calls"].as_array().unwrap().iter();
        shown["calls"] = calls.map(|call| pick(call, &["id", "name", "arguments", "result"])).collect();
        shown["attempts"] =
            round["attempts"].as_array().unwrap().iter().map(|one| one["status"].clone()).collect();
        shown
    };
    let mut rounds: Vec<Value> = trace["rounds"].as_array().unwrap().iter().map(round).collect();
    rounds.sort_by_key(Value::to_string);
    let mut account = pick(&trace, &["turns", "output", "ending", "error"]);
    account["totals"] = pick(&trace["totals"], &["rounds", "tool_calls", "usage", "cost_usd"]);
    account["rounds"] = rounds.into();
    account
}

#[test]
fn a_suite_a_recording_and_an_import_agree() {
    let (project, server) = (Project::new(), Server::start(model));
    let variables = pointed_at(&server.url("/v1"));
    let mut variables: Vec<_> = variables.iter().map(|(name, url)| (name.as_str(), url.as_str())).collect();
    variables.push(("OPENAI_API_KEY", "scripted-key-0123456789"));
    let binary = std::env::current_exe().unwrap();
    let agent = "--exact differential::program::agent --ignored --nocapture";
    project.write("suites/agent.sh", format!("HAR_FILE=traffic.har exec '{}' {agent}", binary.display()));

    let ending =
        |turns: &[String]| if turns.last().unwrap().contains("refuse") { "refused" } else { "answered" };
    let conversations: Vec<_> = (0..CONVERSATIONS).map(conversation).collect();
    let case = |(seed, turns): (usize, &Vec<String>)| json!({ "name": format!("c{seed}"), "turns": turns, "expect": [{ "contains": "问题" }, { "ending": ending(turns) }] });
    let cases: Value = conversations.iter().enumerate().map(case).collect();
    let suite = json!({ "agent": { "command": ["sh", "agent.sh"], "io": "jsonl", "budget": { "rounds": 100 } }, "cases": cases });
    project.write("suites/chat.yaml", suite.to_string()).run_with("run --record", &variables).exits(0);

    for (seed, turns) in conversations.iter().enumerate() {
        let expected = account(&project, &format!("chat/c{seed}"));
        let inputs = expected["turns"].as_array().unwrap().iter().map(|turn| turn["input"].as_str().unwrap());
        assert_eq!(inputs.collect::<Vec<_>>(), *turns);

        let lines = turns.iter().map(|input| format!("{}\n", json!({ "input": input })));
        project
            .write("questions", lines.collect::<String>())
            .write("ask.sh", "sh suites/agent.sh < questions");
        project.run_with(&format!("record --db {seed}-record.db -- sh ask.sh"), &variables).exits(0);
        project.run(&format!("import traffic.har --db {seed}-har.db")).exits(0);
        project.run(&format!("export last --db {seed}-record.db -o own.jsonl")).exits(0);
        project.run(&format!("import own.jsonl --db {seed}-jsonl.db")).exits(0);
        for way in ["record", "har", "jsonl"] {
            let found = account(&project, &format!("last --db {seed}-{way}.db"));
            assert!(found == expected, "{way} of {turns:?} gives\n{found:#}\nand the suite\n{expected:#}");
        }
    }
}
