//! Which calls `replay -- CMD` hands to a program that wraps no tool.

use serde_json::{Value, json};

use super::program::{Got, Program, Proxied, result, send, user};
use crate::support::{Answer, Project, Ran, Seen, Server};

/// Has the model call `tool`, which is offered beside `others`.
fn call(program: &Program, tool: &str, others: &[&str], choice: &str) -> Got {
    let offered = [tool].into_iter().chain(others.iter().copied());
    let tools: Vec<_> = offered.map(|name| json!({"type": "function", "function": {"name": name}})).collect();
    let body = json!({"model": "m", "messages": [user(tool)], "tools": tools, "tool_choice": choice});
    send(program.post("OPENAI_BASE_URL", "/chat/completions").json(&body))
}

/// Gives the result of a call to `tool` to an agent that offers `next`.
fn go_on(program: &Program, tool: &str, next: &str) {
    let Got { status: 200, text, .. } = call(program, tool, &[], "auto") else { return };
    let asked = serde_json::from_str::<Value>(&text).unwrap()["choices"][0]["message"].clone();
    let tools = json!([{"type": "function", "function": {"name": next}}]);
    let body = json!({"model": "m", "messages": [user(tool), asked, result(&asked, "ok")], "tools": tools});
    send(program.post("OPENAI_BASE_URL", "/chat/completions").json(&body));
}

/// Records what `act` does, and replays it with `flags`.
fn replayed(flags: &str, act: impl Fn(&Program)) -> Ran {
    let answer = |seen: &Seen| seen.result().map_or_else(|| Answer::call(seen.input(), "{}"), Answer::text);
    let (project, model) = (Project::new(), Server::start(answer));
    let run = |line: &str| {
        let program = Proxied::start(&project, line, &model.url("/v1"), &[]);
        act(&program);
        let ran = program.exit(0);
        std::fs::remove_file(project.path("code")).ok();
        ran
    };
    run("record").exits(0);
    run(&format!("replay last {flags}"))
}

#[test]
fn a_last_call_is_handed_over_only_if_it_is_the_answer() {
    for (tool, others, choice, code) in [
        ("final_result", &["refund"][..], "required", 0),
        ("Invoice", &[], "required", 0),
        ("refund", &[], "auto", 3),
        ("refund", &["track"], "required", 3),
    ] {
        replayed("", |program| _ = call(program, tool, others, choice)).exits(code);
    }
}

#[test]
fn a_transfer_is_handed_over_only_if_another_agent_goes_on() {
    replayed("", |program| go_on(program, "transfer_to_billing", "refund")).exits(0).never_says("for real");
    replayed("", |program| go_on(program, "transfer_to_account", "transfer_to_account"))
        .exits(3)
        .says("--live-tools=transfer_to_account");
}

#[test]
fn live_tools_may_be_named_one_by_one() {
    let both = |program: &Program| ["track", "refund"].into_iter().for_each(|it| go_on(program, it, it));
    replayed("--live-tools=track", both).exits(3).says("a call to `refund`").says("for real: `track`\n");
    replayed("--live-tools=track,refund", both).exits(0).says("for real: `refund`, `track`");
}
