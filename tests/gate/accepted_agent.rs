//! Settling samples the accepted agent, through the real binary against a scripted model.

use serde_json::{Value, json};

use crate::support::{Answer, Project, Seen, Server};

const SUITE: &str = "suites/shop.yaml";
const CASES: &str = "cases: [{ name: late, input: Where is A1?, expect: [{ contains: transit }] }]\n";

/// Looks the order up, and tells its status unless it is told to be rude.
fn clerk(seen: &Seen) -> Answer {
    match seen.result() {
        _ if seen.body["model"] == "judge" => {
            Answer::text(r#"{"reason": "It is polite.", "verdict": "pass"}"#)
        }
        None if seen.body["tools"].is_array() => Answer::call("look", "{}"),
        _ if seen.text.contains("rude") || seen.body["model"] == "worse" => Answer::text("go away"),
        _ => Answer::text("in transit"),
    }
}

fn accept(project: &Project, variables: &[(&str, &str)]) {
    project.run_with("run --record", variables).exits(0);
    project.run("accept").exits(0);
}

fn reruns(report: &Value) -> Vec<&Value> {
    report["results"][0]["reruns"].as_array().into_iter().flatten().collect()
}

fn shop() -> (Project, Server) {
    let (project, server) = (Project::new(), Server::start(clerk));
    let suite = "agent:\n  system: \"You are a clerk.\\nBe kind.\"\nparams: { temperature: 0.2 }\n\
                 tools: [{ name: look, description: Finds an order., responses: [{ result: in transit }] }]\n\
                 expect: [{ judge: { rubric: It is polite., model: scripted/judge } }]\n";
    project.write(SUITE, server.suite(&format!("{suite}{CASES}")));
    project.edit(SUITE, "prices: {", "prices: { scripted/judge: { input: 1, output: 1 },");
    (project, server)
}

#[test]
fn a_loop_is_sampled_as_it_was_accepted_and_no_sample_is_bought_twice() {
    let (project, server) = shop();
    accept(&project, &[]);
    let accepted: Vec<Value> = server.take().into_iter().map(|seen| seen.body).collect();
    project.edit(SUITE, "Be kind.", "Be rude.").edit(SUITE, "0.2", "0.9").edit(
        SUITE,
        "Finds an order.",
        "Finds.",
    );

    let report = project.run("run --record --json").exits(1).json();
    let samples = reruns(&report);
    assert!(samples.len() >= 2 && samples.iter().all(|sample| sample["status"] == "pass"), "{report:#}");
    let bought = server.take();
    for (index, request) in accepted.iter().enumerate() {
        let count = bought.iter().filter(|seen| seen.body == *request).count();
        assert_eq!(count, samples.len(), "request {index}");
    }

    project.run("prune").exits(0);
    for line in ["run --json -j 1", "run --json -j 4", "run --json --record"] {
        assert_eq!(reruns(&project.run(line).exits(1).json()), samples);
    }
    assert_eq!(server.count(), 0);
    project.run("run").exits(1).says("with the accepted prompt");
    project.run("show shop/late").exits(0).says("go away");
    project.run(&format!("show {}", samples[0]["trace"].as_str().unwrap())).exits(0).says("accepted agent");

    // They outlast a `prune` on the accepted agent, and serve the next edit.
    project.edit(SUITE, "Be rude.", "Be kind.").edit(SUITE, "0.9", "0.2").edit(
        SUITE,
        "Finds.",
        "Finds an order.",
    );
    project.run("prune").exits(0);
    project.edit(SUITE, "You are a clerk.", "You are a rude clerk.");
    assert_eq!(reruns(&project.run("run --record --json").exits(1).json()), samples);
    assert!(server.take().iter().all(|seen| !accepted.contains(&seen.body)));
}

#[test]
fn a_broken_tool_beside_an_edit_does_not_pass_for_drift() {
    let mut status = ["in transit"].into_iter();
    let server = Server::start(move |seen| match seen.result() {
        _ if !seen.is_chat() => Answer::raw(200, status.next().unwrap_or("lost")),
        Some(result) => Answer::text(result),
        None => Answer::call("look", "{}"),
    });
    let (project, url) = (Project::new(), server.url("/look"));
    let tools = format!("tools: [{{ name: look, description: Finds., url: '{url}' }}]");
    project.write(SUITE, server.suite(&format!("agent: {{ system: Be kind. }}\n{tools}\n{CASES}")));
    accept(&project, &[]);
    project.edit(SUITE, "Be kind.", "Be nice.");
    for line in ["run --record", "run"] {
        project.run(line).exits(1).says("`look` no longer answers as it did").never_says("drifted");
    }
}

#[test]
fn samples_of_the_accepted_agent_stop_at_the_spending_limit() {
    let (project, server) = shop();
    accept(&project, &[]);
    project.edit(SUITE, "Be kind.", "Be rude.");
    let is_accepted = |seen: &Seen| seen.system().contains("kind");
    server.take();
    // A trial costs $0.00051, and three of them come before the accepted agent's first.
    project.run("run --record --max-spend 0.0017").exits(3).says("--max-spend");
    assert_eq!(server.take().iter().filter(|seen| is_accepted(seen)).count(), 1);
    project.run("run").exits(3).says("--record");
    let report = project.run("run --record --json").exits(1).json();
    assert_eq!(server.take().iter().filter(|seen| is_accepted(seen)).count(), 2 * reruns(&report).len() - 1);
}

#[test]
fn a_change_beyond_the_requests_keeps_the_accepted_agent_from_running() {
    for (old, new, why) in [
        ("result: in transit", "result: shipped", "the result of `look`"),
        ("Where is A1?", "Where is A2?", "the case's input"),
        ("system:", "wrap_up: false\n  budget: { rounds: 1 }\n  system:", "the number of calls"),
    ] {
        let (project, server) = shop();
        accept(&project, &[]);
        server.take();
        project.edit(SUITE, "Be kind.", "Be rude.").edit(SUITE, old, new);
        project.run("run --record").exits(1).says("the accepted agent cannot be run").says(why);
        assert!(server.take().iter().all(|seen| !seen.system().contains("kind")));
    }
}

/// Speaks Anthropic's protocol, and signs its thinking.
fn thinker(seen: &Seen) -> Answer {
    let content = match seen.body["messages"].as_array().unwrap().len() {
        1 => json!([
            { "type": "thinking", "thinking": "Look first.", "signature": "signed" },
            { "type": "tool_use", "id": "toolu_1", "name": "look", "input": {} },
        ]),
        _ => json!([{ "type": "text", "text": "in transit" }]),
    };
    let usage = json!({ "input_tokens": 100, "output_tokens": 10 });
    Answer::json(200, json!({ "content": content, "stop_reason": "end_turn", "usage": usage }))
}

const KEYS: [(&str, &str); 2] = [("OLD_KEY", "old-key-0123456789"), ("NEW_KEY", "new-key-0123456789")];

fn providers(old: &Server, protocol: &str, new: &Server) -> String {
    format!(
        "providers:\n  old: {{ protocol: {protocol}, base_url: '{}', api_key_env: OLD_KEY }}\n  \
         new: {{ protocol: openai-chat, base_url: '{}', api_key_env: NEW_KEY }}\n",
        old.url("/v1"),
        new.url("/v1")
    )
}

#[test]
fn the_accepted_model_is_asked_in_its_own_protocol_with_its_own_key_or_not_at_all() {
    let (project, old, new) = (Project::new(), Server::start(thinker), Server::start(clerk));
    let agent = "model: old/good\nagent: { system: Be kind. }\ntools: [{ name: look, responses: [{ result: in transit }] }]\n";
    project.write(SUITE, format!("{}{agent}{CASES}", providers(&old, "anthropic", &new)));
    accept(&project, &KEYS);
    let accepted: Vec<Value> = old.take().into_iter().map(|seen| seen.body).collect();
    project.edit(SUITE, "old/good", "new/worse").edit(SUITE, "Be kind.", "Be quick.");

    project.run_with("run --record", &KEYS[1..]).exits(1).says("OLD_KEY");
    project.run("run").exits(1).says("OLD_KEY");
    assert_eq!(old.count(), 0);

    project.run_with("run --record", &KEYS).exits(1).says("with the accepted prompt");
    let asked = old.take();
    assert!(asked.len() >= 4);
    for seen in asked {
        assert!(accepted.contains(&seen.body), "{}", seen.text);
        assert_eq!((seen.header("x-api-key"), seen.header("authorization")), (Some(KEYS[0].1), None));
    }
    project.run("run").exits(1).says("with the accepted prompt");
}

#[cfg(unix)]
mod programs {
    use super::*;
    use crate::program::shop::{SCRIPT, Shop};

    /// Two agents, whose prompts hold the case's input and each other's words.
    const DESK: &str = r#"input=$(cat)
        say() { chat "{\"role\": \"system\", \"content\": \"$1\"}, {\"role\": \"user\", \"content\": \"$2\"}"; }
        note=$(say "Take notes on $input and be brief." "$input") || exit
        say "Answer the customer about $input and be brief.\\nBe kind." "Read this note with care: $note""#;

    #[test]
    fn each_of_a_programs_agents_gets_its_own_accepted_prompt() {
        let mut notes = 0;
        let model = move |seen: &Seen| match seen.system().starts_with("Take notes") {
            true => {
                notes += 1;
                Answer::text(format!("note {notes}"))
            }
            false => clerk(seen),
        };
        let shop = Shop::served_by(model, "", DESK, CASES);
        accept(&shop, &[]);
        shop.edit(SCRIPT, "be brief.\\\\nBe kind.", "be slow.\\\\nBe rude.").edit(
            SCRIPT,
            "with care",
            "in haste",
        );
        shop.server.take();

        let report = shop.run("run --record --json").exits(1).json();
        let bought = shop.server.take();
        let accepted: Vec<_> = bought.iter().filter(|seen| seen.system().contains("kind")).collect();
        assert!(accepted.len() >= 2 && accepted.len() == reruns(&report).len(), "{report:#}");
        for seen in accepted {
            assert_eq!(seen.system(), "Answer the customer about Where is A1? and be brief.\nBe kind.");
            assert!(
                seen.input().starts_with("Read this note with care: note ") && !seen.input().ends_with(" 1")
            );
        }
        assert_eq!(reruns(&shop.run("run --json").exits(1).json()), reruns(&report));

        shop.edit(SCRIPT, "haste: $note\"", "haste: $note\" | tr a-z A-Z");
        shop.run("run --record").exits(1).says("how it handles the same replies");
    }

    #[test]
    fn a_programs_key_never_goes_to_the_accepted_models_provider() {
        let (old, new) = (Server::start(clerk), Server::start(clerk));
        let script = r#"export BEARER="Bearer $OLD_KEY"; SCRIPTED_BASE_URL=$OLD_BASE_URL; ask hello good"#;
        let shop = Shop::new("", script, "");
        let agent = "agent: { command: [sh, agent.sh] }\n";
        shop.write(SUITE, format!("{}{agent}{CASES}", providers(&old, "openai-chat", &new)));
        accept(&shop, &KEYS);
        old.take();
        shop.edit(SCRIPT, "$OLD_", "$NEW_").edit(SCRIPT, "good", "worse");

        shop.run_with("run --record", &KEYS).exits(1).says("with the accepted prompt");
        for (server, model, (_, key)) in [(&old, "good", KEYS[0]), (&new, "worse", KEYS[1])] {
            let (asked, bearer) = (server.take(), format!("Bearer {key}"));
            assert!(asked.len() >= 2);
            assert!(
                asked
                    .iter()
                    .all(|seen| seen.body["model"] == model && seen.header("authorization") == Some(&bearer))
            );
        }
        shop.run("run").exits(1).says("with the accepted prompt");
    }
}
