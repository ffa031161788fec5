//! The `plan`, `reflect` and `router` keys of an agent.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use async_trait::async_trait;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::agent::{Inner, ModelName, Params};
use super::expectation::Expectation;
use super::loader::Loader;
use super::problem::{Result, suggest};
use super::sources::Text;
use super::yaml::{OneOrMany, Span, Spanned};
use crate::agent::{DraftCheck, Loop, Plan, Reflect, Route, Router, bare_label};
use crate::chat::{Reply, Request};
use crate::check::{self, Check, Evidence, Finding, Judge, StartingFiles, regex_problem};
use crate::runtime::Runtime;
use crate::tool::Toolbox;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlanEntry {
    /// The planner. The default is the agent's model.
    model: Option<ModelName>,
    params: Option<Params>,
    /// The agent that runs each step. The default is a `tools` loop.
    step: Option<Inner>,
    /// The most steps in a plan. The default is 8.
    max_steps: Option<NonZeroU32>,
    /// The rounds after which a step has failed. The default is 6.
    step_rounds: Option<NonZeroU32>,
    /// How many failed steps may lead to a new plan. The default is 2.
    max_replans: Option<u32>,
    /// Also plan again after this many steps.
    replan_every: Option<NonZeroU32>,
    /// Whether each plan needs approval before it runs.
    approve: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReflectEntry {
    /// The critic. The default is the agent's model.
    model: Option<ModelName>,
    params: Option<Params>,
    /// The agent that writes the draft. The default is a `tools` loop.
    draft: Option<Inner>,
    /// The agent that rewrites it. By default the one that wrote it carries on.
    rewrite: Option<Inner>,
    /// The default is 2.
    max_rewrites: Option<NonZeroU32>,
    /// Checks that end the loop as soon as a draft passes them all.
    until: Vec<Expectation>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RouterEntry {
    /// The model that picks a label when no rule fits. The default is the agent's model.
    model: Option<ModelName>,
    params: Option<Params>,
    /// Tried in order, before any model is asked.
    rules: Vec<Spanned<RuleEntry>>,
    /// What may happen to a message, by label.
    routes: BTreeMap<String, Spanned<RouteEntry>>,
    /// The route to take when the model gives no label.
    default: Option<Spanned<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RuleEntry {
    /// Fits a message that holds this text, or any of these.
    contains: Option<OneOrMany<String>>,
    regex: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    route: Spanned<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RouteEntry {
    /// Tells the model when to choose it.
    description: Option<Text>,
    /// The default is a `tools` loop.
    agent: Option<Inner>,
    /// Do nothing.
    idle: bool,
}

impl Loader<'_> {
    pub fn plan(&mut self, entry: PlanEntry, outer: &Loop) -> Result<Plan> {
        Ok(Plan {
            planner: self.helper(entry.model, entry.params, outer)?,
            step: self.inner(entry.step, outer)?,
            max_steps: entry.max_steps.map_or(8, |steps| steps.get() as usize),
            step_rounds: entry.step_rounds.map_or(6, |rounds| rounds.get().into()),
            max_replans: entry.max_replans.unwrap_or(2).into(),
            replan_every: entry.replan_every.map(|steps| steps.get() as usize),
            approve: entry.approve,
        })
    }

    pub fn reflect(&mut self, entry: ReflectEntry, outer: &Loop) -> Result<Reflect> {
        let mut checks = Vec::new();
        for expectation in entry.until {
            let span = expectation.span;
            let check = self.checks(vec![expectation], None, &Toolbox::default())?.remove(0).check;
            if !check.judge_models().is_empty() {
                return Err(
                    span.problem("`until` takes objective checks; a model's opinion is the critic's job")
                );
            }
            checks.push(check);
        }
        Ok(Reflect {
            critic: self.helper(entry.model, entry.params, outer)?,
            draft: self.inner(entry.draft, outer)?,
            rewrite: entry.rewrite.map(|entry| self.inner(Some(entry), outer)).transpose()?,
            max_rewrites: entry.max_rewrites.map_or(2, |rewrites| rewrites.get().into()),
            until: (!checks.is_empty()).then(|| Arc::new(Until(checks)) as _),
        })
    }

    pub fn router(&mut self, entry: RouterEntry, outer: &Loop, place: Span) -> Result<Router> {
        if entry.routes.len() < 2 {
            return Err(place.problem("the `router` loop needs at least two `router.routes`"));
        }
        let mut routes: Vec<Route> = Vec::new();
        for (label, Spanned { span, value: route }) in entry.routes {
            let bare = bare_label(&label);
            if bare.is_empty()
                || label.contains('\n')
                || routes.iter().any(|other| bare_label(&other.label) == bare)
            {
                return Err(
                    span.problem(format!("a reply of `{label}` could not be told from the other labels"))
                );
            }
            let agent = match (route.idle, route.agent) {
                (true, Some(agent)) => return Err(agent.span.problem("give `agent` or `idle`, not both")),
                (true, None) => None,
                (false, agent) => Some(self.inner(agent, outer)?),
            };
            let description = route.description.map(|text| self.sources.text(text)).transpose()?;
            routes.push(Route { label, description: description.unwrap_or_default().trim().into(), agent });
        }
        let find = |label: &Spanned<String>| {
            let labels = routes.iter().map(|route| route.label.as_str());
            labels.clone().position(|known| known == label.value).ok_or_else(|| {
                label.span.problem(format!("there is no route `{}`{}", label.value, suggest(label, labels)))
            })
        };
        let rules = entry.rules.iter().map(|rule| Ok((rule.pattern(rule.span)?, find(&rule.route)?)));
        Ok(Router {
            rules: rules.collect::<Result<_>>()?,
            default: entry.default.as_ref().map(find).transpose()?,
            classifier: self.helper(entry.model, entry.params, outer)?,
            routes,
        })
    }
}

impl RuleEntry {
    fn pattern(&self, span: Span) -> Result<regex::Regex> {
        let source = match (&self.contains, &self.regex) {
            (Some(texts), None) if !texts.is_empty() && texts.iter().all(|text| !text.is_empty()) => {
                texts.iter().map(|text| regex::escape(text)).collect::<Vec<_>>().join("|")
            }
            (None, Some(source)) => source.clone(),
            _ => return Err(span.problem("a rule has either some text in `contains`, or a `regex`")),
        };
        let built = RegexBuilder::new(&source).case_insensitive(self.ignore_case).build();
        built.map_err(|error| span.problem(regex_problem(&error)))
    }
}

#[derive(Debug)]
struct Until(Vec<Arc<Check>>);

#[async_trait]
impl DraftCheck for Until {
    async fn shortfalls(&self, runtime: &Runtime, draft: &str) -> Result<Vec<String>, String> {
        let (trace, prices) = (&runtime.so_far(draft), &runtime.services().prices);
        let rules = &runtime.tape().with_masks(|masks| Arc::clone(masks.rules()));
        let files =
            runtime.tools().setting.workspace.as_deref().map(|workspace| StartingFiles { workspace, rules });
        let environment = &runtime.services().environment;
        let evidence = Evidence { trace, history: &[], files, prices, judge: self, environment, rules };
        let findings = check::evaluate(&self.0, evidence).await;
        let describe = |finding: Finding| match finding.is_error {
            true => Err(finding.actual),
            false => Ok(format!("Expected: {}", finding.expected)),
        };
        findings.into_iter().map(describe).collect()
    }

    fn starts_programs(&self) -> bool {
        self.0.iter().any(|check| check.starts_programs())
    }
}

#[async_trait]
impl Judge for Until {
    async fn ask(&self, _: &Request, _: for<'a> fn(&'a Reply) -> bool) -> Result<Reply, String> {
        Err("`until` has no judge".into())
    }
}
