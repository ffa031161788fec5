//! Each client finishes a tool loop, streamed and not, on a model of every other protocol.

use crate::clients::command;
use crate::support::{Project, Server, closed_url, vendor};

const PROTOCOLS: [&str; 5] =
    ["openai-chat", "openai-responses", "anthropic", "gemini", "gemini-interactions"];

fn runs_on_the_others(file: &str, own: &str) {
    let (project, server) = (Project::new(), Server::start(vendor::thinker));
    let suite = format!(
        "{}agent:
  command: {}
  env: {{ OPENAI_AGENTS_DISABLE_TRACING: 1, LANGSMITH_TRACING: 'false' }}
expect:
  - equals: 'Found: SF1 is in 杭州'
  - called: {{ tool: look_up, args: {{ order_id: SF1 }} }}
cases:
  - {{ name: plain, input: 我的包裹 SF1 在哪里？ }}
  - {{ name: streamed, input: Where is SF1?, env: {{ STREAM: 'yes' }} }}
",
        vendor::providers(&server.url("")),
        command(file)
    );
    project.write("suites/client.yaml", suite);
    let (nowhere, _socket) = closed_url();
    let addresses =
        ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|it| (it, &*nowhere));
    let others = || PROTOCOLS.into_iter().filter(|protocol| *protocol != own);
    let models: String = others().map(|protocol| format!(" --model my-{protocol}/m")).collect();

    let mut recorded =
        project.run_with(&format!("compare --record --json{models}"), &addresses).exits(0).json();
    let seen: Vec<_> = server.take().iter().map(vendor::request).collect();
    for protocol in others() {
        let asked = || seen.iter().filter(|request| request.model().protocol.name() == protocol);
        let streamed = asked().filter(|request| evalharness::wire::is_streamed(request));
        assert_eq!((asked().count(), streamed.count()), (4, 2), "{protocol}");
    }
    drop(server);

    let replayed = project.run_with(&format!("compare --json{models}"), &addresses).exits(0).json();
    assert_eq!(recorded["results"].take(), replayed["results"]);
    for result in replayed["results"].as_array().unwrap() {
        assert_eq!((&result["pass_rate"], &result["cost_usd"]), (&1.0.into(), &0.0016.into()), "{result}");
    }
}

macro_rules! clients {
    ($($name:ident: $file:literal in $protocol:literal,)*) => {$(
        #[test]
        #[ignore = "needs the SDKs"]
        fn $name() {
            runs_on_the_others($file, $protocol);
        }
    )*};
}

clients! {
    openai_chat: "with_openai.py" in "openai-chat",
    openai_responses: "with_openai_responses.py" in "openai-responses",
    anthropic: "with_anthropic.py" in "anthropic",
    google: "with_google.py" in "gemini",
    openai_agents: "with_openai_agents.py" in "openai-responses",
    pydantic_ai: "with_pydantic_ai.py" in "openai-responses",
    langgraph: "with_langgraph.py" in "openai-chat",
    ai_sdk: "with_ai_sdk.ts" in "openai-responses",
}
