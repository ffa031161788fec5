//! Runs, forks and fallbacks against scripted servers that keep their vendors' rules.

use evalharness::chat::Digest;
use serde_json::{Value, json};

use crate::support::{Answer, Project, Seen, Server, vendor};

const SUITE: &str = "suites/a.yaml";

fn project(server: &Server, rest: &str) -> Project {
    let (project, providers) = (Project::new(), vendor::providers(&server.url("")));
    let tools = "tools: [{ name: look_up, description: Looks., responses: [{ result: here }] }]";
    let cases = "cases: [{ name: a, input: Where?, expect: [{ contains: here }, { called: look_up }] }]";
    project.write(SUITE, format!("{providers}{tools}\n{cases}\n{rest}"));
    project
}

/// Takes three rounds, and takes a thinking block back only behind the conversation that it was written in.
fn binding_claude() -> Server {
    let seal = |seen: &Seen, length: usize| {
        let earlier = seen.body["messages"].as_array().unwrap()[..length].iter();
        let earlier = earlier.map(|message| message["content"].as_array().unwrap().last());
        Digest::of(json!([seen.body["system"], earlier.collect::<Vec<_>>()]).to_string()).short()
    };
    Server::start(move |seen| {
        let messages = seen.body["messages"].as_array().unwrap();
        let signatures = messages.iter().map(|message| message["content"][0]["signature"].as_str());
        if signatures.enumerate().any(|(at, signature)| signature.is_some_and(|it| it != seal(seen, at))) {
            return Answer::error(400, "Invalid `signature` in `thinking` block.");
        }
        let use_tool = |step: u8| json!({"type": "tool_use", "id": format!("t{step}"), "name": "look_up", "input": {"step": step}});
        let block = match (seen.text.contains("\"t2\""), seen.text.contains("\"t1\"")) {
            (true, _) => json!({"type": "text", "text": "It is here."}),
            (false, has_looked) => use_tool(1 + u8::from(has_looked)),
        };
        let thought = json!({"type": "thinking", "thinking": "Hm.", "signature": seal(seen, messages.len())});
        Answer::json(200, json!({"content": [thought, block], "stop_reason": "end_turn"}))
    })
}

#[test]
fn bound_thinking_is_left_out_only_once_its_conversation_has_changed() {
    let server = binding_claude();
    let project = project(&server, "model: my-anthropic/m\n");
    project.run("run --record").exits(0).never_says("left out");
    assert_eq!(server.take().len(), 3);
    project.write("fix.md", "Be brief.");
    project.run("fork last --round 2 --system fix.md").exits(0).says("earlier thinking is left out");

    project.edit(SUITE, "model:", "agent: { context: { keep_rounds: 1 } }\nmodel:");
    project.run("run --record").exits(0).says("earlier thinking is left out");
    server.take();
    project.run("run --record").exits(0).says("earlier thinking is left out");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_tool_keeps_its_name_where_a_vendor_rejects_it() {
    let server = Server::start(|seen| match seen.text.contains("look.up") {
        true => Answer::error(400, "a name does not match the pattern"),
        false => vendor::thinker(seen),
    });
    let project = project(
        &server,
        "models: [my-openai-chat/m, my-openai-responses/m, my-anthropic/m, my-gemini/m, my-gemini-interactions/m]\n",
    );
    project.write(SUITE, project.read(SUITE).replace("look_up", "look.up"));
    project.run("run --record").exits(0);
    drop(server);
    project.run("run").exits(0);
}

#[test]
fn a_model_that_takes_tools_only_through_responses_is_asked_there() {
    let server = Server::start(|seen| match seen.is_chat() {
        true => Answer::error(400, "To use function tools, use /v1/responses."),
        false => vendor::thinker(seen),
    });
    let project = project(&server, "model: my-openai-chat/m\n");
    project.run("run --record").exits(0).never_says("reasoning");
    assert_eq!(Vec::from_iter(server.take().iter().map(Seen::is_chat)), [true, false, false]);
    project.run("show last --round 2 --raw").exits(0).says("function_call_output").says("/responses");
    drop(server);
    project.run("run").exits(0);
}

#[test]
fn a_fallback_of_another_protocol_gets_its_own_reasoning_back() {
    let server =
        Server::start(|seen| if seen.is_chat() { Answer::error(401, "no") } else { vendor::thinker(seen) });
    let rest = "model: my-openai-chat/m\nparams: { seed: 1, tool_choice: auto }\nagent: { fallback: my-anthropic/m }\n";
    let project = project(&server, rest);
    project.run("run --record").exits(0).says("`seed` is left out");
    assert_eq!(server.take().pop().unwrap().body["tool_choice"], json!({"type": "auto"}));
    project.run("run").exits(0).says("`seed` is left out");
}

#[test]
fn a_fallback_gets_the_accepted_prompt_when_a_doubt_is_settled() {
    let server = Server::start(|seen| match (seen.body["model"] == "down", seen.system()) {
        (true, _) => Answer::error(400, "no"),
        (false, system) => Answer::text(system),
    });
    let project = Project::new();
    let rest = "agent: { system: Say yes., fallback: scripted/model }\ncases: [{ name: a, input: a, expect: [{ contains: 'yes' }] }]";
    project.write(SUITE, server.suite(rest).replace("model: scripted/model", "model: scripted/down"));
    project.run("run --record").exits(0);
    project.run("accept").exits(0);
    project.edit(SUITE, "Say yes.", "Say no.");
    project.run("run --record").exits(1).says("4 of 4 with the accepted prompt");
}

#[test]
fn a_limit_takes_the_name_that_a_server_asks_for() {
    let server = Server::start(|seen| match seen.body["max_tokens"] {
        Value::Null => vendor::thinker(seen),
        _ => Answer::error(400, "Use 'max_completion_tokens' instead."),
    });
    project(&server, "model: my-openai-chat/m\nparams: { max_tokens: 9 }\n").run("run --record").exits(0);
    assert_eq!(server.take().pop().unwrap().body["max_completion_tokens"], 9);
}

#[test]
fn a_rejection_is_mended_once_in_a_trial_and_shown_as_it_was_sent() {
    let refusals = [
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("\"top_p\"", "`top_p` is deprecated for this model."),
        ("32000", "Range of max_tokens should be [1, 8192]"),
        (
            "required",
            "The tool_choice parameter does not support being set to required or object in thinking mode",
        ),
        ("look.up", "a name does not match the pattern"),
    ];
    let server =
        Server::start(move |seen| match refusals.iter().find(|(held, _)| seen.text.contains(held)) {
            Some((_, words)) => Answer::error(400, words),
            None => vendor::thinker(seen),
        });
    let params = "params: { temperature: 0, top_p: 0.5, max_tokens: 32000, tool_choice: required }";
    let project = project(&server, &format!("model: my-openai-chat/m\n{params}\n"));
    project.write(SUITE, project.read(SUITE).replace("look_up", "look.up"));
    project.run("run --record").exits(0).says("`temperature` is left out").says("lowered to 8192");
    let sent = server.take();
    assert_eq!(sent.len(), refusals.len() + 2);
    assert_eq!(project.run("show last --round 2 --raw").exits(0).json(), sent.last().unwrap().body);
    project.run("fork last --round 2").exits(0).says("Found: here");
    drop(server);
    project.run("run").exits(0).says("`top_p` is left out");
}

#[test]
fn an_overflow_in_doubaos_words_is_a_result() {
    let server =
        Server::start(|_| Answer::error(400, "Total tokens of image and text exceed max message tokens."));
    project(&server, "model: my-openai-chat/m\n")
        .run("run --record --json")
        .exits(1)
        .says("context_overflow");
}

#[test]
fn a_wrong_value_and_the_output_limit_are_never_left_out() {
    let server = Server::start(|seen| match seen.body["max_tokens"] {
        Value::Null => {
            Answer::error(400, "Unsupported value: 'reasoning_effort'. Supported values are: 'low'.")
        }
        _ => Answer::error(400, "Unsupported parameter: 'max_tokens'."),
    });
    for params in ["reasoning_effort: lwo", "max_tokens: 9"] {
        project(&server, &format!("model: my-openai-chat/m\nparams: {{ {params} }}\n"))
            .run("run --record")
            .exits(3);
        assert_eq!(server.take().len(), 1);
    }
}

#[test]
fn the_only_good_model_is_chosen_though_its_cost_is_unknown() {
    let server = Server::start(|seen| Answer::text(if seen.body["model"] == "good" { "yes" } else { "no" }));
    let project = Project::new();
    let rest = "models: [my-openai-chat/m, my-openai-chat/good]\ncases: [{ name: a, input: a, expect: [{ equals: 'yes' }] }]";
    project.write(SUITE, vendor::providers(&server.url("")) + rest);
    project.run("compare --record").exits(0).says("Choose my-openai-chat/good");
}

#[test]
fn the_trials_that_a_comparison_asks_for_do_show_a_gap_that_stays() {
    for lost in 1..=3 {
        let server = Server::start(move |seen| {
            let misses = seen.body["model"] == "cheap" && seen.input().parse::<usize>().unwrap() < lost;
            Answer::text(if misses { "no" } else { "yes" })
        });
        let cases: String = (0..4).map(|at| format!("  - {{ name: c{at}, input: '{at}' }}\n")).collect();
        let rest = "  my-openai-chat/cheap: { input: 1, output: 1 }\nmodels: [my-openai-chat/m, my-openai-chat/cheap]";
        let (project, providers) = (Project::new(), vendor::providers(&server.url("")));
        project.write(SUITE, format!("{providers}{rest}\nexpect: [{{ equals: 'yes' }}]\ncases:\n{cases}"));
        let rank = |flags: &str| {
            project.run(&format!("compare --record --json {flags}")).json()["results"][1]["rank"].take()
        };
        let trials = rank("--trials 1")["choice"]["to_separate"]["trials_per_case"].take();
        assert_eq!(
            rank(&format!("--trials {trials}"))["worse_than_best"],
            true,
            "{lost} lost, {trials} trials"
        );
    }
}

#[test]
fn a_comparison_ends_with_the_cheapest_model_within_noise() {
    let server = Server::start(|seen| {
        let misses = ["large", "small", "tiny"].iter().position(|name| seen.body["model"] == *name).unwrap();
        Answer::text(if seen.input().parse::<usize>().unwrap() < [0, 2, 10][misses] { "no" } else { "yes" })
    });
    let cases: String = (0..12).map(|at| format!("  - {{ name: c{at}, input: '{at}' }}\n")).collect();
    let (project, url) = (Project::new(), server.url(""));
    project.write(SUITE, format!("
providers: {{ p: {{ protocol: openai-chat, base_url: '{url}' }} }}
prices: {{ p/large: {{ input: 10, output: 100 }}, p/small: {{ input: 1, output: 10 }}, p/tiny: {{ input: 0, output: 1 }} }}
models: [p/large, p/small, p/tiny]
expect: [{{ equals: 'yes' }}]
cases:
{cases}"));
    let answer = |line: &str, code: i32| {
        let output = project.run(line).exits(code).all();
        let after_verdict =
            output.lines().skip_while(|line| !line.starts_with("DONE") && !line.starts_with("INCOMPLETE"));
        after_verdict.skip(1).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    };
    let mut answers = vec![answer("compare", 3), answer("compare --record", 0)];
    let choice = project.run("compare --json").json()["results"][1]["rank"]["choice"].take();
    assert_eq!(choice["saving_per_task_usd"], 0.0018);
    answers
        .push(answer(&format!("compare --record --trials {}", choice["to_separate"]["trials_per_case"]), 0));
    project.edit(SUITE, " p/small: { input: 1, output: 10 },", "");
    answers.push(answer("compare --record --model p/large --model p/small --rerecord", 0));
    insta::assert_snapshot!(answers.join("\n\n"));
}
