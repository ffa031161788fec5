//! The settings of the built-in loops.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use regex::Regex;
use serde_json::{Map, Value};

use super::Prompts;
use crate::chat::Model;
use crate::runtime::Runtime;

/// A built-in loop.
#[derive(Clone, Debug)]
pub struct Loop {
    pub style: Style,
    pub model: Model,
    pub system: Option<Arc<str>>,
    pub params: Map<String, Value>,
    pub stream: bool,
    /// The tools that it is offered; `None` for all of the case's.
    pub tools: Option<Vec<String>>,
    pub prompts: Prompts,
    /// Takes over from any model of this loop whose provider fails.
    pub fallback: Option<Model>,
    pub context: ContextPolicy,
    pub progress: Option<ProgressCheck>,
    /// Whether a spent budget earns one last round, with tools off. Read on the outermost loop.
    pub wrap_up: bool,
}

#[derive(Clone, Debug)]
pub enum Style {
    Tools,
    Action,
    React,
    Plan(Box<Plan>),
    Reflect(Box<Reflect>),
    Router(Box<Router>),
}

/// A model in a supporting role, such as planner or critic.
#[derive(Clone, Debug, PartialEq)]
pub struct Helper {
    pub model: Model,
    pub params: Map<String, Value>,
}

/// How much of its own past a loop sends again.
#[derive(Clone, Debug, Default)]
pub struct ContextPolicy {
    pub max_result_chars: Option<usize>,
    pub keep_rounds: Option<usize>,
    pub summary: Option<SummaryPolicy>,
}

/// Rounds that are not kept are summarised once they hold more than `above` tokens.
#[derive(Clone, Debug)]
pub struct SummaryPolicy {
    pub above: usize,
    pub writer: Helper,
}

#[derive(Clone, Debug)]
pub struct ProgressCheck {
    pub every: u64,
    pub scorer: Helper,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub planner: Helper,
    pub step: Loop,
    pub max_steps: usize,
    pub step_rounds: u64,
    pub max_replans: u64,
    pub replan_every: Option<usize>,
    pub approve: bool,
}

#[derive(Clone, Debug)]
pub struct Reflect {
    pub critic: Helper,
    pub draft: Loop,
    /// `None` when the agent that wrote the draft goes on to rewrite it.
    pub rewrite: Option<Loop>,
    pub max_rewrites: u64,
    pub until: Option<Arc<dyn DraftCheck>>,
}

/// An objective test of a draft.
#[async_trait]
pub trait DraftCheck: Debug + Send + Sync {
    /// What the trial so far, with `draft` as its answer, fails to meet.
    /// An error means that the test could not be made.
    async fn shortfalls(&self, runtime: &Runtime, draft: &str) -> Result<Vec<String>, String>;

    fn starts_programs(&self) -> bool;
}

#[derive(Clone, Debug)]
pub struct Router {
    pub classifier: Helper,
    /// Each with the index of its route. The first that matches decides.
    pub rules: Vec<(Regex, usize)>,
    pub routes: Vec<Route>,
    /// The route for a reply that is no label.
    pub default: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Route {
    pub label: String,
    pub description: String,
    /// `None` to do nothing.
    pub agent: Option<Loop>,
}

impl Loop {
    /// Native tool calls, with every default.
    pub fn new(model: Model) -> Self {
        Self {
            style: Style::Tools,
            model,
            system: None,
            params: Map::new(),
            stream: false,
            tools: None,
            prompts: Prompts::default(),
            fallback: None,
            context: ContextPolicy::default(),
            progress: None,
            wrap_up: true,
        }
    }

    /// This loop, then every loop within it.
    pub fn family(&self) -> Vec<&Self> {
        let children: Vec<&Self> = match &self.style {
            Style::Tools | Style::Action | Style::React => Vec::new(),
            Style::Plan(plan) => vec![&plan.step],
            Style::Reflect(reflect) => [&reflect.draft].into_iter().chain(&reflect.rewrite).collect(),
            Style::Router(router) => router.routes.iter().filter_map(|route| route.agent.as_ref()).collect(),
        };
        [self].into_iter().chain(children.into_iter().flat_map(Self::family)).collect()
    }

    /// The models that it asks itself, apart from those of the loops within it.
    pub(super) fn own_models(&self) -> Vec<&Model> {
        let mut models = match &self.style {
            Style::Tools | Style::Action | Style::React => {
                let writer = self.context.summary.as_ref().map(|summary| &summary.writer.model);
                let scorer = self.progress.as_ref().map(|progress| &progress.scorer.model);
                [&self.model].into_iter().chain(writer).chain(scorer).collect()
            }
            Style::Plan(plan) => vec![&plan.planner.model, &self.model],
            Style::Reflect(reflect) => vec![&reflect.critic.model],
            Style::Router(router) => vec![&router.classifier.model],
        };
        models.extend(&self.fallback);
        models
    }

    pub(super) fn further_prompts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        for member in self.family() {
            texts.extend(member.system.as_deref().filter(|_| member.system != self.system));
            texts.extend(member.prompts.overrides());
            if let Style::Router(router) = &member.style {
                texts.extend(router.routes.iter().map(|route| route.description.as_str()));
            }
        }
        texts
    }
}
