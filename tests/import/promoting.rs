//! From an imported chat to a case that runs. All chats are made up, and the model is scripted.

use serde_json::{Value, json};

use crate::import::instrumentors::{call, said};
use crate::support::{Answer, Project, Server};

const SUITE: &str = "suites/new.yaml";

fn user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

fn lookup() -> Vec<Value> {
    let result = json!({ "role": "tool", "tool_call_id": "c1", "content": "dry" });
    vec![json!({ "role": "assistant", "tool_calls": [call("c1", "Graz")] }), result, said("Dry.")]
}

#[test]
fn turns_before_the_first_tool_are_asked_once() {
    for (opening, expected) in [
        (vec![user("Hi"), said("Yes?"), user("Rain?")], json!(["Hi", "ok", "Rain?"])),
        (
            vec![user("Hi"), said("Yes?"), user("Hi"), said("Well?"), user("Hi")],
            json!(["Hi", "ok", "Hi", "ok", "Hi"]),
        ),
        (
            vec![said("Welcome."), user("Hi"), said("Yes?"), user("Rain?")],
            json!(["Welcome.", "Hi", "ok", "Rain?"]),
        ),
    ] {
        let server = Server::start(|_| Answer::text("ok"));
        let project = Project::new();
        project.write("input", json!([opening, lookup()].concat()).to_string()).run("import input").exits(0);
        project.run("promote last --to suites/new.yaml --model openai/gpt-4o").exits(0);
        project
            .run_with(
                "run --record",
                &[("OPENAI_BASE_URL", &server.url("/v1")), ("OPENAI_API_KEY", "made-up")],
            )
            .exits(1);
        let last = server.take().pop().unwrap();
        let sent: Value =
            last.body["messages"].as_array().unwrap().iter().map(|said| said["content"].clone()).collect();
        assert_eq!(sent, expected);
    }
}

#[test]
fn a_turn_of_two_messages_sends_each_once() {
    let line = |id: &str, parent: Value, message: Value| json!({ "type": message["role"], "uuid": id, "parentUuid": parent, "sessionId": "s", "message": message });
    let mut expanded = line("b", json!("a"), user("Look at the sky."));
    expanded["isMeta"] = true.into();
    let reply = json!({ "id": "m", "role": "assistant", "content": [{ "type": "text", "text": "Dry." }] });
    let transcript = [line("a", Value::Null, user("/weather")), expanded, line("c", json!("b"), reply)];
    let project = Project::new();
    project.write("input", crate::import::lines(&transcript)).run("import input").exits(0);
    project.run("promote last --to suites/new.yaml --model openai/gpt-4o").exits(0);
    let suite = project.read(SUITE);
    assert_eq!(["/weather", "Look at the sky."].map(|said| suite.matches(said).count()), [1, 1], "{suite}");
}

#[test]
fn a_message_that_is_no_turn_is_named() {
    let chat = [vec![user("Rain?")], lookup(), vec![user("Thanks."), user("Snow?"), said("No.")]].concat();
    let project = Project::new();
    project.write("input", json!(chat).to_string()).run("import input").exits(0);
    project.run("promote last --to suites/new.yaml --model openai/gpt-4o").exits(0).says("such as Thanks.");
}

#[test]
fn no_check_passes_on_a_result_that_the_harness_made_up() {
    let no_error = "not: { result_of: rain, starts_with: Error }";
    for (cities, check, code) in [
        (json!(["Graz"]), no_error, 0),
        (json!(["Linz"]), no_error, 3),
        (json!(["Graz", "Linz"]), no_error, 3),
        (json!([7]), no_error, 3),
        (json!([7, "Graz"]), no_error, 0),
        (json!(["Linz"]), "{ result_of: rain, contains: available }", 3),
        (json!(["Graz", "Linz"]), "{ result_of: rain, contains: r, every: true }", 3),
        (json!(["Linz", "Graz"]), "{ result_of: rain, equals: dry }", 0),
        (json!(["Linz"]), "{ result_of: rain, equals: dry }", 1),
    ] {
        let server = Server::start(move |seen| match cities.get(seen.round() - 1) {
            Some(city) => Answer::call("rain", json!({ "city": city })),
            None => Answer::text("ok"),
        });
        let suite = format!(
            "tools:
  - name: rain
    parameters: {{ type: object, properties: {{ city: {{ type: string }} }} }}
    responses: [{{ when: {{ city: Graz }}, result: dry }}]
cases:
  - input: Rain?
    expect:
      - {check}
"
        );
        let project = Project::new();
        project.write(SUITE, server.suite(&suite)).run("run --record").exits(code);
        project.run("run").exits(code);
    }
}
