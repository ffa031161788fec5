//! The library's side: a session in front of a trial's runtime.

use std::sync::Arc;

use evalharness::proxy::{Address, Closed, Proxy, Session, Setup, Swap};
use evalharness::runtime::{Budget, Halt, Runtime, Setup as RuntimeSetup};
use evalharness::trace::Ending;
use evalharness::upstream::{Endpoints, Environment};
use serde_json::json;

use crate::proxy::program::{Program, RUNTIME, parcel_model, pointed_at, send, user};
use crate::support::{Answer, Server};

struct Trial {
    program: Program,
    session: Arc<Session>,
    address: Address,
}

fn runtime(budget: Budget) -> Arc<Runtime> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
    let recorder = Some(Arc::new(evalharness::store::Recorder::open(&folder.join("t.db")).unwrap()));
    Arc::new(Runtime::new(RuntimeSetup { recorder, budget: Some(budget), ..RuntimeSetup::default() }))
}

impl Trial {
    fn start(model: &Server, swaps: &[&str], variables: &[(&str, &str)], budget: Budget) -> Self {
        let _inside = RUNTIME.enter();
        let own = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let environment: Environment = pointed_at(&model.url("/v1")).into_iter().chain(own).collect();
        let endpoints = Endpoints::default();
        let swaps: Vec<_> = swaps.iter().map(|swap| Swap::parse(swap, &endpoints).unwrap()).collect();
        let setup = Setup { endpoints: &endpoints, environment: &environment, swaps: &swaps, offline: false };
        let address = Proxy::bind().unwrap().address(&setup);
        let program = Program::new(address.variables().iter().map(|(name, value)| (&**name, &**value)));
        Self { program, session: address.attach(runtime(budget), Some("trial-1".into())), address }
    }

    fn close(&self) -> Closed {
        RUNTIME.block_on(self.session.close())
    }
}

#[test]
fn a_swap_to_another_provider_goes_with_that_providers_key_alone() {
    let (model, other) = (parcel_model(), parcel_model());
    let variables = [("DEEPSEEK_BASE_URL", &*other.url("")), ("DEEPSEEK_API_KEY", "theirs")];
    let trial = Trial::start(&model, &["deepseek/deepseek-chat"], &variables, Budget::default());
    send(trial.program.chat_request(&[user("Hi")]).bearer_auth("mine").header("openai-project", "p"))
        .message();
    let seen = other.take().remove(0);
    assert_eq!((&seen.body["model"], model.count()), (&json!("deepseek-chat"), 0));
    assert!(seen.headers["authorization"] == "Bearer theirs" && !seen.headers.contains_key("openai-project"));
}

#[test]
fn a_named_swap_leaves_other_models_and_keeps_the_callers_key() {
    let model = parcel_model();
    let trial = Trial::start(&model, &["gpt-4o-mini=openai/gpt-5"], &[], Budget::default());
    send(trial.program.chat_request(&[user("Hi")]).bearer_auth("mine"));
    send(
        trial
            .program
            .post("OPENAI_BASE_URL", "/chat/completions")
            .json(&json!({ "model": "o3", "messages": [] })),
    );
    let seen = model.take();
    assert_eq!([&seen[0].body["model"], &seen[1].body["model"]], ["gpt-5", "o3"]);
    assert_eq!(seen[0].headers["authorization"], "Bearer mine");
}

#[test]
fn a_swap_without_a_key_is_refused() {
    let model = parcel_model();
    for (swap, reason) in [("anthropic/claude-x", "ANTHROPIC_API_KEY"), ("groq/llama", "GROQ_API_KEY")] {
        let trial = Trial::start(&model, &[swap], &[], Budget::default());
        assert!(trial.program.chat(&[user("Hi")]).refusal().contains(reason));
        assert!(matches!(trial.close().halt, Some(Halt::Fatal(_))));
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn the_budget_counts_rounds_and_not_retries() {
    let mut answers = vec![Answer::text("Fine."), Answer::error(503, "busy")];
    let model = Server::start(move |_| answers.pop().unwrap());
    let trial = Trial::start(&model, &[], &[], Budget { rounds: 1, ..Budget::default() });
    assert_eq!([(); 3].map(|()| trial.program.chat(&[user("Hi")]).status), [503, 200, 400]);
    assert!(matches!(trial.close().halt, Some(Halt::Brake(Ending::Rounds))));
}

#[test]
fn a_failure_that_is_never_got_over_is_an_error() {
    let model = Server::start(|_| Answer::error(401, "bad key"));
    let trial = Trial::start(&model, &[], &[], Budget::default());
    assert_eq!(trial.program.chat(&[user("Hi")]).status, 401);
    assert!(matches!(trial.close().halt, Some(Halt::Error(message)) if message.contains("bad key")));
}

#[test]
fn one_address_serves_trial_after_trial_and_turns_late_calls_away() {
    let model = parcel_model();
    let mut trial = Trial::start(&model, &[], &[], Budget::default());
    trial.program.ask_about_parcel("Where?", || "lost".into()).message();
    let first = trial.close();
    assert!(first.halt.is_none() && first.was_called && first.unwrapped == ["track"]);
    trial.program.chat(&[user("Late")]).refusal();

    trial.session = trial.address.attach(runtime(Budget::default()), Some("trial-2".into()));
    send(trial.program.chat_request(&[user("Late")]).header("x-evalharness-trace", "trial-1")).refusal();
    let second = trial.close();
    assert!(second.halt.is_none() && !second.was_called);
}
