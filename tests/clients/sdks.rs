//! Each client as its own documentation shows it, with nothing added for the harness.

use evalharness::chat::{Message, Part, Protocol, Reply, Request, Role, ToolCall, Usage};
use evalharness::wire;

use crate::clients::command;
use crate::support::{Answer, Project, Seen, Server};

pub fn says(seen: &Seen, text: &str) -> Answer {
    answer(seen, Message::assistant(text))
}

pub fn calls(seen: &Seen, tool: &str, arguments: &str) -> Answer {
    let call = ToolCall { id: format!("call_{tool}"), name: tool.into(), arguments: arguments.into() };
    answer(seen, Message::new(Role::Assistant, vec![Part::ToolCall(call)]))
}

/// In whichever protocol it is asked.
fn answer(seen: &Seen, message: Message) -> Answer {
    let usage = Some(Usage { input: 100, output: 10, ..Usage::default() });
    let response = wire::encode_response(&request(seen), &Reply { message, usage, ..Reply::default() });
    Answer::raw(200, response.body.bytes().into_owned()).header("content-type", &response.content_type)
}

fn request(seen: &Seen) -> Request {
    wire::parse_request("scripted", Protocol::default(), "POST", &seen.path, [], seen.text.as_bytes())
}

/// Asks for `look_up`, then repeats its result.
fn look_up_then_answer(seen: &Seen) -> Answer {
    let prompt = wire::decode_request(&request(seen));
    match prompt.messages.iter().flat_map(Message::tool_results).next() {
        Some(result) => says(seen, &format!("Found: {}", result.content)),
        None => calls(seen, "look_up", r#"{"order_id": "SF1"}"#),
    }
}

/// One plain and one streamed tool loop of the program in `file`.
pub fn parcel_suite(file: &str) -> String {
    format!(
        "agent:
  command: {}
  env: {{ OPENAI_AGENTS_DISABLE_TRACING: 1, LANGSMITH_TRACING: 'false' }}
expect:
  - equals: 'Found: SF1 is in 杭州'
  - called: {{ tool: look_up, args: {{ order_id: SF1 }} }}
cases:
  - {{ name: plain, input: 我的包裹 SF1 在哪里？ }}
  - {{ name: streamed, input: Where is SF1?, env: {{ STREAM: 'yes' }} }}
",
        command(file)
    )
}

fn records_and_replays(file: &str, path: &str) {
    let (project, server) = (Project::new(), Server::start(look_up_then_answer));
    project.write("suites/client.yaml", parcel_suite(file));
    let (openai, anthropic) = (server.url("/v1"), server.url(""));
    let addresses = [("OPENAI_BASE_URL", openai.as_str()), ("ANTHROPIC_BASE_URL", anthropic.as_str())];
    let keys = [("OPENAI_API_KEY", "a-key-for-tests-only"), ("ANTHROPIC_API_KEY", "a-key-for-tests-only")];

    let mut recorded = project.run_with("run --record --json", &[addresses, keys].concat()).exits(0).json();
    let seen = server.take();
    assert!(seen.iter().all(|seen| seen.path.starts_with(path)), "{seen:?}");
    assert_eq!((seen.len(), seen.iter().filter(|seen| seen.body["stream"] == true).count()), (4, 2));
    drop(server);

    let replayed = project.run_with("run --json", &addresses).exits(0).json();
    assert_eq!((&recorded["live_calls"], &replayed["live_calls"]), (&4.into(), &0.into()));
    assert_eq!(recorded["results"].take(), replayed["results"]);
    assert_eq!(replayed["results"][0]["mean_rounds"], 2.0);
    assert_eq!(replayed["results"][0]["usage"]["input"], 400);

    project.edit("suites/client.yaml", "Where is", "Find");
    let stale = project.run_with("run --filter streamed", &addresses).exits(3);
    stale.says("STALE").says("Find SF1?");
}

macro_rules! clients {
    ($($name:ident: $file:literal on $path:literal,)*) => {$(
        #[test]
        #[ignore = "needs the SDKs"]
        fn $name() {
            records_and_replays($file, $path);
        }
    )*};
}

clients! {
    openai: "with_openai.py" on "/v1/chat/completions",
    anthropic: "with_anthropic.py" on "/v1/messages",
    openai_agents: "with_openai_agents.py" on "/v1/responses",
    pydantic_ai: "with_pydantic_ai.py" on "/v1/responses",
    langgraph: "with_langgraph.py" on "/v1/chat/completions",
    ai_sdk: "with_ai_sdk.ts" on "/v1/responses",
}
