//! `record --listen`: which calls make one trace.

use std::sync::Barrier;

use serde_json::{Value, json};

use crate::proxy::program::{Proxied, listed, parcel_model, result, send, shown, user};
use crate::support::{Answer, Project, Server, wait_until};

fn rounds_of_each(project: &Project) -> Vec<u64> {
    let mut rounds: Vec<_> = listed(project).iter().map(|trace| trace["rounds"].as_u64().unwrap()).collect();
    rounds.sort_unstable();
    rounds
}

#[test]
fn fifty_conversations_with_the_same_opening_and_reply_are_fifty_traces() {
    let (project, model) = (Project::new(), parcel_model());
    let proxied = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    let (program, halfway) = (&*proxied, &Barrier::new(25));
    std::thread::scope(|scope| {
        for number in 0..50 {
            let track = move || {
                if number % 2 == 0 {
                    halfway.wait();
                }
                format!("at stop {number}").into()
            };
            scope.spawn(move || program.ask_about_parcel("Where?", track).message());
        }
    });
    proxied.running.interrupt().exits(0).says("100 calls").says("50 traces");
    assert_eq!(rounds_of_each(&project), [2; 50]);
}

#[test]
fn the_same_opening_is_told_apart_by_its_reply_even_when_the_history_is_edited() {
    let mut count = 0;
    let model = Server::start(move |request| {
        count += 1;
        Answer::text(
            request
                .said_by("assistant")
                .pop()
                .map_or(format!("I am {count}"), |said| format!("{said} still")),
        )
    });
    let project = Project::new();
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    let clock = |time: &str| json!({ "role": "system", "content": time });
    let replies = [(); 3].map(|()| program.chat(&[clock("9:00"), user("Who?")]).message());
    for (index, time) in [(2, "9:00"), (1, "9:05"), (0, "9:00")] {
        program.chat(&[clock(time), user("Who?"), replies[index].clone(), user("Sure?")]).message();
    }
    program.running.interrupt().exits(0);
    assert_eq!(rounds_of_each(&project), [2; 3]);
    for trace in listed(&project) {
        let trace = shown(&project, trace["id"].as_str().unwrap());
        assert_eq!(trace["output"], format!("{} still", trace["turns"][0]["answer"].as_str().unwrap()));
    }
}

#[test]
fn a_header_names_the_conversation() {
    let (project, model) = (Project::new(), Server::start(|_| Answer::text("Yes.")));
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    for (label, question) in [("chat-7", "One?"), ("chat-8", "One?"), ("chat-7", "Unrelated?")] {
        send(program.chat_request(&[user(question)]).header("x-evalharness-trace", label)).message();
    }
    program.running.interrupt().exits(0);
    assert_eq!(shown(&project, "chat-7")["totals"]["rounds"], 2);
    assert_eq!(shown(&project, "chat-8")["totals"]["rounds"], 1);
}

#[test]
fn a_stored_response_is_followed_by_its_id() {
    let mut count = 0;
    let model = Server::start(move |_| {
        count += 1;
        let call = json!({ "type": "function_call", "call_id": format!("c{count}"), "name": "track", "arguments": "{}" });
        Answer::json(
            200,
            json!({ "id": format!("r{count}"), "object": "response", "status": "completed", "output": [call] }),
        )
    });
    let project = Project::new();
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    let ask = |body: Value| send(program.post("EVALHARNESS_URL", "/v1/responses").json(&body)).status;
    for _ in 0..2 {
        assert_eq!(ask(json!({ "model": "m", "input": "Where?" })), 200);
    }
    let output = json!({ "type": "function_call_output", "call_id": "c2", "output": "Oslo" });
    assert_eq!(ask(json!({ "model": "m", "previous_response_id": "r2", "input": [output] })), 200);
    program.running.interrupt().exits(0);
    assert_eq!(rounds_of_each(&project), [1, 2]);
    let longer = listed(&project).into_iter().find(|trace| trace["rounds"] == 2).unwrap();
    assert_eq!(
        shown(&project, longer["id"].as_str().unwrap())["rounds"][0]["tool_calls"][0]["result"],
        "Oslo"
    );
}

#[test]
fn a_wrapped_tool_joins_the_conversation_that_asked_for_it() {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record --listen 0", &model.url("/v1"), &[]);
    program.ask_about_parcel("Where?", || program.wrapped_track(|| "lost".into())).message();
    program.running.interrupt().exits(0).says("as trace");
    let trace = shown(&project, "last");
    assert_eq!(
        (&trace["totals"]["tool_calls"], &trace["rounds"][0]["tool_calls"][0]["origin"]),
        (&json!(1), &json!("run"))
    );
}

#[test]
fn an_idle_conversation_is_finished() {
    let (project, model) = (Project::new(), parcel_model());
    let program = Proxied::start(&project, "record --listen 0 --idle 0", &model.url("/v1"), &[]);
    let asked = program.chat(&[user("Where?")]).message();
    wait_until("the trace is finished", || listed(&project)[0]["ending"] == "unanswered");
    program.chat(&[user("Where?"), asked.clone(), result(&asked, "lost")]).message();
    program.running.interrupt().exits(0).says("2 traces");
}
