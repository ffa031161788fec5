//! Each client finishes a tool loop, streamed and not, on models of other protocols.

use crate::clients::sdks::parcel_suite;
use crate::support::{Project, Server, closed_url, vendor};

const CHAT: &str = "openai-chat";
const RESPONSES: &str = "openai-responses";
const ANTHROPIC: &str = "anthropic";
const GEMINI: &str = "gemini";
const INTERACTIONS: &str = "gemini-interactions";

fn runs_on(file: &str, protocols: &[&str]) {
    let (project, server) = (Project::new(), Server::start(vendor::thinker));
    let suite = format!("{}{}", vendor::providers(&server.url("")), parcel_suite(file));
    project.write("suites/client.yaml", suite);
    let (nowhere, _socket) = closed_url();
    let addresses =
        ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|it| (it, &*nowhere));
    let others = || protocols.iter().copied();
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
    ($($name:ident: $file:literal on $protocols:expr,)*) => {$(
        #[test]
        #[ignore = "needs the SDKs"]
        fn $name() {
            runs_on($file, &$protocols);
        }
    )*};
}

clients! {
    openai_chat: "with_openai.py" on [RESPONSES, ANTHROPIC, GEMINI, INTERACTIONS],
    openai_responses: "with_openai_responses.py" on [CHAT, ANTHROPIC, GEMINI, INTERACTIONS],
    anthropic: "with_anthropic.py" on [CHAT, RESPONSES, GEMINI, INTERACTIONS],
    google: "with_google.py" on [CHAT, RESPONSES, ANTHROPIC, INTERACTIONS],
    openai_agents: "with_openai_agents.py" on [ANTHROPIC, GEMINI],
    pydantic_ai: "with_pydantic_ai.py" on [ANTHROPIC, GEMINI],
    langgraph: "with_langgraph.py" on [ANTHROPIC, GEMINI],
    ai_sdk: "with_ai_sdk.ts" on [ANTHROPIC, GEMINI],
}
