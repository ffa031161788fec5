//! A scripted trace, and a scripted judge.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use evalharness::chat::{Exchange, Message, Model, Part, Reply, Request, Role, ToolCall, Usage};
use evalharness::check::{self, Checked, Evidence, Finding, Judge};
use evalharness::matching::{Masker, Rules};
use evalharness::suite::{self, Overrides};
use evalharness::trace::{Ending, Gap, ModelCall, Outcome, Purpose, Step, ToolRun, Trace};
use evalharness::wire::{Dialog, Opening};

use crate::support::Project;

const HEAD: &str = "model: local/small
providers: { local: { base_url: 'http://127.0.0.1:9/v1' } }
tools: [{ name: find }, { name: update }, { name: refund }]
cases:
  - ";

#[derive(Default)]
pub struct Script {
    trace: Trace,
    judge_says: &'static str,
    question: Mutex<String>,
}

impl Script {
    pub fn asked(input: &str) -> Self {
        Self::default().then(input)
    }

    pub fn then(mut self, input: &str) -> Self {
        self.trace.steps.push(Step::Turn(input.into()));
        self
    }

    /// Each round takes 110 tokens and 250 ms, and has no price.
    fn round(&mut self, message: Message) -> u32 {
        let usage = Some(Usage { input: 100, output: 10, ..Usage::default() });
        let result = Reply { message, usage, ..Reply::default() };
        let exchange = Exchange { latency_ms: Some(250), ..Exchange::from(result) };
        let round = ModelCall::new(
            Purpose::Agent,
            Dialog::new(&Model::default(), &Opening::default()).request().clone(),
            exchange,
        );
        let id = round.id;
        self.trace.steps.push(Step::Model(Arc::new(round)));
        id
    }

    pub fn call(mut self, name: &str, arguments: &str, result: &str) -> Self {
        let call = ToolCall { id: "call".into(), name: name.into(), arguments: arguments.into() };
        let round = Some(self.round(Message::new(Role::Assistant, vec![Part::ToolCall(call.clone())])));
        self.trace.steps.push(Step::Tool(Arc::new(ToolRun {
            round,
            call,
            result: result.into(),
            ..ToolRun::default()
        })));
        self
    }

    pub fn answer(mut self, text: &str) -> Self {
        self.round(Message::assistant(text));
        self.trace.steps.push(Step::Answer(text.into()));
        self.trace.outcome = Some(Outcome { output: text.into(), ..Outcome::default() });
        self
    }

    pub fn ending(mut self, ending: Ending) -> Self {
        self.trace.outcome.get_or_insert_default().ending = ending;
        self
    }

    pub fn judged(self, judge_says: &'static str) -> Self {
        Self { judge_says, ..self }
    }

    pub fn last_question(&self) -> String {
        self.question.lock().unwrap().clone()
    }

    pub fn check(&self, check: &str) -> Vec<Finding> {
        self.case(&format!("{{ input: x, expect: [{check}] }}"))
    }

    pub fn case(&self, case: &str) -> Vec<Finding> {
        self.checked(case).findings
    }

    pub fn without_content(mut self) -> Self {
        self.trace.header.gaps.push(Gap::Content);
        self
    }

    #[tokio::main(flavor = "current_thread")]
    pub async fn checked(&self, case: &str) -> Checked {
        let project = Project::new();
        project.write("a.yaml", format!("{HEAD}{case}")).write("rows.csv", "cell\na.b(");
        let suite = suite::load(&project.path("a.yaml"), &Overrides::default()).unwrap();
        let evidence = Evidence {
            trace: &self.trace,
            history: &[],
            attached: None,
            files: None,
            prices: &suite.prices,
            judge: self,
            environment: &Default::default(),
            hidden: &Default::default(),
            verdicts: &Default::default(),
            rules: &Arc::new(Rules::new(Masker::new([], Vec::new()), Vec::new())),
        };
        check::evaluate(&suite.cases[0].checks, evidence).await
    }
}

#[async_trait]
impl Judge for Script {
    async fn ask(&self, request: &Request, _: check::HasVerdict<'_>) -> Result<Reply, String> {
        let texts = request
            .history
            .items()
            .into_iter()
            .map(|item| item.value()["content"].as_str().unwrap().to_owned());
        *self.question.lock().unwrap() = texts.collect::<Vec<_>>().join("\n---\n");
        Ok(Reply { message: Message::assistant(self.judge_says), ..Reply::default() })
    }
}
