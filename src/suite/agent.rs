//! The `agent` key, and the agents nested in its `plan`, `reflect` and `router` keys.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;

use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::checks::build_check;
use super::expectation::Expectation;
use super::loader::Loader;
use super::program::{EnvEntry, HostsEntry};
use super::sources::Text;
use super::tools::Argv;
use super::until::Until;
use crate::agent::program::Io;
use crate::agent::{
    Agent, ContextPolicy, Helper, Kind, Loop, Plan, ProgressCheck, Prompt, Reflect, Route, Router, Style,
    SummaryPolicy, bare_label,
};
use crate::chat::Model;
use crate::check::regex_problem;
use crate::runtime::Budget;
use crate::tool::Toolbox;
use crate::yaml::{
    Amount, Authored, Brief, Node, OneOrMany, Problem, Result, Seconds, Span, Spanned, suggest,
};

const OUTERMOST_KEYS: &[&str] = &["budget", "wrap_up", "command", "io", "env", "hosts"];

/// Request fields that the loop writes itself.
const RESERVED_PARAMS: &[(&str, &str)] = &[
    ("model", "model"),
    ("messages", "cases"),
    ("system", "agent.system"),
    ("tools", "tools"),
    ("stream", "agent.stream"),
];

/// The agent under test.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEntry {
    /// The built-in loop to run.
    #[serde(rename = "loop")]
    style: Option<Spanned<LoopName>>,
    /// The system prompt.
    pub system: Option<Text>,
    /// Whether replies are streamed.
    stream: Option<bool>,
    /// For an agent within another: its own model.
    model: Option<ModelName>,
    /// For an agent within another: request fields in place of the suite's.
    params: Option<Params>,
    /// The names of the tools that it is offered. The default is all of them.
    tools: Option<Vec<String>>,
    /// Your own text in place of built-in prompts.
    prompts: BTreeMap<Prompt, Text>,
    /// A model that takes over when a provider fails.
    fallback: Option<ModelName>,
    context: Option<Spanned<ContextEntry>>,
    progress: Option<ProgressEntry>,
    /// Whether a spent budget earns one last round, with tools off. The default is true.
    wrap_up: Option<bool>,
    /// Settings of the `plan` loop.
    plan: Option<Spanned<PlanEntry>>,
    /// Settings of the `reflect` loop.
    reflect: Option<Spanned<ReflectEntry>>,
    /// Settings of the `router` loop.
    router: Option<Spanned<RouterEntry>>,
    pub budget: BudgetEntry,
    /// Your own program and its arguments, in place of a built-in loop. It runs in this file's folder, or in its copy of the `workspace`.
    pub command: Option<Argv>,
    /// How the program is given its input.
    pub io: Io,
    /// Variables for the program.
    pub env: EnvEntry,
    /// What to do with the program's calls to hosts that are not model providers. A replay refuses any that is not here.
    pub hosts: Option<Spanned<HostsEntry>>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LoopName {
    /// Native tool calls, until the model answers.
    #[default]
    Tools,
    /// For models without tool calling: a reply of `ACTION: name {json}` calls a tool.
    Action,
    /// Thought, Action and Observation, until a Final Answer.
    React,
    /// A plan, a small loop for each step, and a merge.
    Plan,
    /// A draft, a critic, and rewrites.
    Reflect,
    /// Rules or a model's label pick an agent, or none.
    Router,
}

pub type ModelName = Spanned<Authored>;
pub type Params = Spanned<Map<String, Value>>;

/// An agent within another, or just the name of its loop.
type Inner = Spanned<Brief<LoopName, InnerEntry>>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename = "$Each")]
#[schemars(with = "AgentEntry", inline)]
struct InnerEntry {
    keys: BTreeMap<String, Spanned<IgnoredAny>>,
    entry: Box<AgentEntry>,
}

/// How much of its own past the agent is sent again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ContextEntry {
    /// Cut the middle out of a longer tool result.
    max_result_chars: Option<NonZeroU32>,
    /// Send only this many of the latest rounds. With `summary_above`, the default is 3.
    keep_rounds: Option<NonZeroU32>,
    /// Keep older rounds until they hold this many tokens, then summarise them.
    summary_above: Option<u32>,
    /// Writes the summaries. The default is the agent's model.
    model: Option<ModelName>,
    params: Option<Params>,
}

/// Ends the loop when a model's score of its progress has not risen twice running.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProgressEntry {
    /// The number of rounds between scores.
    every: NonZeroU64,
    /// Gives the scores. The default is the agent's model.
    model: Option<ModelName>,
    params: Option<Params>,
}

/// The limits of one trial.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetEntry {
    /// The default is 20.
    rounds: Option<NonZeroU64>,
    /// The default is 50.
    tool_calls: Option<u64>,
    /// Input and output together. The default is 1,000,000.
    tokens: Option<NonZeroU64>,
    /// US dollars. There is no limit by default.
    usd: Option<Amount>,
    /// The default is 600.
    seconds: Option<Seconds>,
}

/// The built-in loop that a variant's `settings` describe.
pub fn build_outer_agent(
    loader: &mut Loader<'_>,
    settings: &Node,
    model: Option<&Model>,
    params: &Map<String, Value>,
) -> Result<Agent> {
    let model = model.ok_or_else(|| Problem::new("no model: add `model: provider/name`, or pass --model"))?;
    let entry: AgentEntry = settings.get("agent").map(Node::read).transpose()?.unwrap_or_default();
    if let Some(span) =
        entry.model.as_ref().map(|model| model.span).or(entry.params.as_ref().map(|params| params.span))
    {
        return Err(span.problem("the outermost agent's `model` and `params` go beside `agent`, not in it"));
    }
    let budget = entry.budget.build();
    let spec = build_loop(loader, entry, Loop { params: params.clone(), ..Loop::new(model.clone()) })?;
    Ok(Agent { kind: Kind::Loop(spec.into()), budget })
}

/// An agent that has the settings of `outer`, except for its loop and those that it gives.
fn build_inner_agent(loader: &mut Loader<'_>, entry: Option<Inner>, outer: &Loop) -> Result<Loop> {
    let entry = match entry {
        None => AgentEntry::default(),
        Some(Spanned { span, value: Brief::Short(value) }) => {
            AgentEntry { style: Some(Spanned { span, value }), ..AgentEntry::default() }
        }
        Some(Spanned { value: Brief::Full(InnerEntry { keys, entry }), .. }) => {
            if let Some((key, value)) = keys.iter().find(|(key, _)| OUTERMOST_KEYS.contains(&key.as_str())) {
                return Err(value.span.problem(format!("`{key}` belongs to the outermost agent")));
            }
            *entry
        }
    };
    build_loop(loader, entry, outer.clone())
}

fn build_loop(loader: &mut Loader<'_>, entry: AgentEntry, mut spec: Loop) -> Result<Loop> {
    entry.refuse_other_loops()?;
    Helper { model: spec.model, params: spec.params } =
        build_helper(loader, entry.model, entry.params, &spec)?;
    if let Some(system) = entry.system {
        spec.system = Some(loader.sources.text(system)?.into());
    }
    if let Some(fallback) = entry.fallback {
        spec.fallback = Some(resolve_model(loader, &fallback)?);
    }
    if let Some(context) = entry.context {
        spec.context = build_context(loader, context, &spec)?;
    }
    if let Some(ProgressEntry { every, model, params }) = entry.progress {
        spec.progress =
            Some(ProgressCheck { every: every.get(), scorer: build_helper(loader, model, params, &spec)? });
    }
    spec.stream = entry.stream.unwrap_or(spec.stream);
    spec.tools = entry.tools.or(spec.tools);
    spec.wrap_up = entry.wrap_up.unwrap_or(true);
    let prompts = entry.prompts;
    for (prompt, text) in &prompts {
        spec.prompts.set(*prompt, &read_prompt(loader, *prompt, text.clone())?);
    }
    let Spanned { span, value: style } =
        entry.style.unwrap_or(Spanned { span: Span::default(), value: LoopName::Tools });
    spec.style = match style {
        LoopName::Tools => Style::Tools,
        LoopName::Action => Style::Action,
        LoopName::React => Style::React,
        LoopName::Plan => Style::Plan(build_plan(loader, section(entry.plan), &spec)?.into()),
        LoopName::Reflect => Style::Reflect(build_reflect(loader, section(entry.reflect), &spec)?.into()),
        LoopName::Router => Style::Router(build_router(loader, section(entry.router), &spec, span)?.into()),
    };
    let is_used = |prompt: Prompt| spec.family().into_iter().any(|member| prompt.is_used_by(member));
    match prompts.iter().find(|(prompt, _)| !is_used(**prompt)) {
        Some((prompt, text)) => {
            Err(text.span.problem(format!("this agent never sends the `{prompt}` prompt")))
        }
        None => Ok(spec),
    }
}

fn build_context(
    loader: &mut Loader<'_>,
    Spanned { span, value: entry }: Spanned<ContextEntry>,
    spec: &Loop,
) -> Result<ContextPolicy> {
    let count = |given: Option<NonZeroU32>| given.map(|count| count.get() as usize);
    let summary = match entry.summary_above {
        Some(above) => Some(SummaryPolicy {
            above: above as usize,
            writer: build_helper(loader, entry.model, entry.params, spec)?,
        }),
        None if entry.model.is_none() && entry.params.is_none() => None,
        None => {
            return Err(span.problem("`model` and `params` are for summaries, so add `summary_above`"));
        }
    };
    let keep_rounds = count(entry.keep_rounds).or(summary.as_ref().map(|_| 3));
    Ok(ContextPolicy { max_result_chars: count(entry.max_result_chars), keep_rounds, summary })
}

/// The model and parameters given, or else those of `spec`.
fn build_helper(
    loader: &Loader<'_>,
    model: Option<ModelName>,
    params: Option<Params>,
    spec: &Loop,
) -> Result<Helper> {
    Ok(Helper {
        model: model.map_or_else(|| Ok(spec.model.clone()), |model| resolve_model(loader, &model))?,
        params: if params.is_some() { request_fields(params.as_ref())? } else { spec.params.clone() },
    })
}

pub fn resolve_model(loader: &Loader<'_>, name: &ModelName) -> Result<Model> {
    loader.endpoints.model(&name.0).map_err(|why| name.span.problem(why))
}

/// Text to stand in for a built-in prompt.
pub fn read_prompt(loader: &mut Loader<'_>, prompt: Prompt, text: Text) -> Result<String> {
    let span = text.span;
    let text = loader.sources.text(text)?;
    loader.patterns.refuse_swallowing(&text, span)?;
    match prompt.slots_missing_from(&text).as_slice() {
        [] if text.trim().is_empty() => Err(span.problem(format!("the `{prompt}` prompt is empty"))),
        [] => Ok(text),
        slots => {
            Err(span.problem(format!("the `{prompt}` prompt needs a place for {}", slots.join(" and "))))
        }
    }
}

fn section<T: Default>(given: Option<Spanned<T>>) -> T {
    given.map(|given| given.value).unwrap_or_default()
}

impl AgentEntry {
    fn refuse_other_loops(&self) -> Result<()> {
        let style = self.style.as_ref().map(|style| style.value);
        let sections = [
            ("plan", LoopName::Plan, self.plan.as_ref().map(|plan| plan.span)),
            ("reflect", LoopName::Reflect, self.reflect.as_ref().map(|reflect| reflect.span)),
            ("router", LoopName::Router, self.router.as_ref().map(|router| router.span)),
        ];
        for (key, owner, span) in sections {
            if let Some(span) = span.filter(|_| style != Some(owner)) {
                return Err(span.problem(format!("`{key}` has no effect without `loop: {key}`")));
            }
        }
        Ok(())
    }

    pub fn prompt_file(&self) -> Option<String> {
        match &self.system.as_ref()?.value {
            Brief::Full(reference) => Some(reference.file.0.clone()),
            Brief::Short(_) => None,
        }
    }
}

impl BudgetEntry {
    pub fn build(&self) -> Budget {
        let default = Budget::default();
        Budget {
            rounds: self.rounds.map_or(default.rounds, NonZeroU64::get),
            tool_calls: self.tool_calls.unwrap_or(default.tool_calls),
            tokens: self.tokens.map_or(default.tokens, NonZeroU64::get),
            usd: self.usd.map(|amount| amount.0.into()),
            seconds: self.seconds.map_or(default.seconds, |seconds| seconds.0.as_secs_f64()),
        }
    }
}

pub fn request_fields(params: Option<&Params>) -> Result<Map<String, Value>> {
    let Some(params) = params else { return Ok(Map::new()) };
    // A provider's own tools, such as its web search, have no other place.
    let is_providers = |field: &str, value: &Value| {
        field == "tools" && value.is_array() && crate::wire::decode_tools(value).is_empty()
    };
    let is_set = |field| params.get(field).is_some_and(|value| !is_providers(field, value));
    match RESERVED_PARAMS.iter().find(|(field, _)| is_set(*field)) {
        Some((field, key)) => Err(params.span.problem(format!("`params` cannot set `{field}`; use `{key}`"))),
        None => Ok(params.value.clone()),
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PlanEntry {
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
struct ReflectEntry {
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
struct RouterEntry {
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

fn build_plan(loader: &mut Loader<'_>, entry: PlanEntry, outer: &Loop) -> Result<Plan> {
    Ok(Plan {
        planner: build_helper(loader, entry.model, entry.params, outer)?,
        step: build_inner_agent(loader, entry.step, outer)?,
        max_steps: entry.max_steps.map_or(8, |steps| steps.get() as usize),
        step_rounds: entry.step_rounds.map_or(6, |rounds| rounds.get().into()),
        max_replans: entry.max_replans.unwrap_or(2).into(),
        replan_every: entry.replan_every.map(|steps| steps.get() as usize),
        approve: entry.approve,
    })
}

fn build_reflect(loader: &mut Loader<'_>, entry: ReflectEntry, outer: &Loop) -> Result<Reflect> {
    let mut checks = Vec::new();
    for expectation in entry.until {
        let span = expectation.span;
        let check = build_check(loader, expectation, None, &Toolbox::default(), &[])?.check;
        if !check.judge_models().is_empty() {
            return Err(span.problem("`until` takes objective checks; a model's opinion is the critic's job"));
        }
        checks.push(check);
    }
    Ok(Reflect {
        critic: build_helper(loader, entry.model, entry.params, outer)?,
        draft: build_inner_agent(loader, entry.draft, outer)?,
        rewrite: entry.rewrite.map(|entry| build_inner_agent(loader, Some(entry), outer)).transpose()?,
        max_rewrites: entry.max_rewrites.map_or(2, |rewrites| rewrites.get().into()),
        until: (!checks.is_empty()).then(|| Arc::new(Until(checks)) as _),
    })
}

fn build_router(loader: &mut Loader<'_>, entry: RouterEntry, outer: &Loop, place: Span) -> Result<Router> {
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
            return Err(span.problem(format!("a reply of `{label}` could not be told from the other labels")));
        }
        let agent = match (route.idle, route.agent) {
            (true, Some(agent)) => return Err(agent.span.problem("give `agent` or `idle`, not both")),
            (true, None) => None,
            (false, agent) => Some(build_inner_agent(loader, agent, outer)?),
        };
        let description = route.description.map(|text| loader.sources.text(text)).transpose()?;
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
        classifier: build_helper(loader, entry.model, entry.params, outer)?,
        routes,
    })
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
