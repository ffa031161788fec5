//! The `agent` key.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::loader::Loader;
use super::problem::{Problem, Result};
use super::program::EnvEntry;
use super::sources::Text;
use super::styles::{PlanEntry, ReflectEntry, RouterEntry};
use super::tools::Argv;
use super::variants::request_fields;
use super::yaml::{Amount, Authored, Brief, Node, Seconds, Span, Spanned};
use crate::agent::program::Io;
use crate::agent::{Agent, Context, Helper, Kind, Loop, Progress, Prompt, Style, Summary};
use crate::chat::Model;
use crate::runtime::Budget;

const OUTERMOST_KEYS: &[&str] = &["budget", "wrap_up", "command", "io", "env"];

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
    /// Your own program and its arguments, in place of a built-in loop. It runs in this file's folder.
    pub command: Option<Argv>,
    /// How the program is given its input.
    pub io: Io,
    /// Variables for the program.
    pub env: EnvEntry,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoopName {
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
pub type Inner = Spanned<Brief<LoopName, InnerEntry>>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename = "$Each")]
#[schemars(with = "AgentEntry", inline)]
pub struct InnerEntry {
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

impl Loader<'_> {
    /// The built-in loop that a variant's `settings` describe.
    pub fn built_in(
        &mut self,
        settings: &Node,
        model: Option<&Model>,
        params: &Map<String, Value>,
    ) -> Result<Agent> {
        let model =
            model.ok_or_else(|| Problem::new("no model: add `model: provider/name`, or pass --model"))?;
        let entry: AgentEntry = settings.get("agent").map(Node::read).transpose()?.unwrap_or_default();
        if let Some(span) =
            entry.model.as_ref().map(|model| model.span).or(entry.params.as_ref().map(|params| params.span))
        {
            return Err(
                span.problem("the outermost agent's `model` and `params` go beside `agent`, not in it")
            );
        }
        let budget = entry.budget.build();
        let spec = self.agent(entry, Loop { params: params.clone(), ..Loop::new(model.clone()) })?;
        Ok(Agent { kind: Kind::Loop(spec.into()), budget })
    }

    /// An agent that has the settings of `outer`, except for its loop and those that it gives.
    pub fn inner(&mut self, entry: Option<Inner>, outer: &Loop) -> Result<Loop> {
        let entry = match entry {
            None => AgentEntry::default(),
            Some(Spanned { span, value: Brief::Short(value) }) => {
                AgentEntry { style: Some(Spanned { span, value }), ..AgentEntry::default() }
            }
            Some(Spanned { value: Brief::Full(InnerEntry { keys, entry }), .. }) => {
                if let Some((key, value)) =
                    keys.iter().find(|(key, _)| OUTERMOST_KEYS.contains(&key.as_str()))
                {
                    return Err(value.span.problem(format!("`{key}` belongs to the outermost agent")));
                }
                *entry
            }
        };
        self.agent(entry, outer.clone())
    }

    fn agent(&mut self, entry: AgentEntry, mut spec: Loop) -> Result<Loop> {
        entry.refuse_other_loops()?;
        Helper { model: spec.model, params: spec.params } = self.helper(entry.model, entry.params, &spec)?;
        if let Some(system) = entry.system {
            spec.system = Some(self.sources.text(system)?.into());
        }
        if let Some(fallback) = entry.fallback {
            spec.fallback = Some(self.named_model(&fallback)?);
        }
        if let Some(context) = entry.context {
            spec.context = self.context(context, &spec)?;
        }
        if let Some(ProgressEntry { every, model, params }) = entry.progress {
            spec.progress = Some(Progress { every: every.get(), scorer: self.helper(model, params, &spec)? });
        }
        spec.stream = entry.stream.unwrap_or(spec.stream);
        spec.tools = entry.tools.or(spec.tools);
        spec.wrap_up = entry.wrap_up.unwrap_or(true);
        let prompts = entry.prompts;
        for (prompt, text) in &prompts {
            spec.prompts.set(*prompt, &self.prompt(*prompt, text.clone())?);
        }
        let Spanned { span, value: style } =
            entry.style.unwrap_or(Spanned { span: Span::default(), value: LoopName::Tools });
        spec.style = match style {
            LoopName::Tools => Style::Tools,
            LoopName::Action => Style::Action,
            LoopName::React => Style::React,
            LoopName::Plan => Style::Plan(self.plan(section(entry.plan), &spec)?.into()),
            LoopName::Reflect => Style::Reflect(self.reflect(section(entry.reflect), &spec)?.into()),
            LoopName::Router => Style::Router(self.router(section(entry.router), &spec, span)?.into()),
        };
        let is_used = |prompt: Prompt| spec.family().into_iter().any(|member| prompt.is_used_by(member));
        match prompts.iter().find(|(prompt, _)| !is_used(**prompt)) {
            Some((prompt, text)) => {
                Err(text.span.problem(format!("this agent never sends the `{prompt}` prompt")))
            }
            None => Ok(spec),
        }
    }

    fn context(
        &mut self,
        Spanned { span, value: entry }: Spanned<ContextEntry>,
        spec: &Loop,
    ) -> Result<Context> {
        let count = |given: Option<NonZeroU32>| given.map(|count| count.get() as usize);
        let summary = match entry.summary_above {
            Some(above) => {
                Some(Summary { above: above as usize, writer: self.helper(entry.model, entry.params, spec)? })
            }
            None if entry.model.is_none() && entry.params.is_none() => None,
            None => {
                return Err(span.problem("`model` and `params` are for summaries, so add `summary_above`"));
            }
        };
        let keep_rounds = count(entry.keep_rounds).or(summary.as_ref().map(|_| 3));
        Ok(Context { max_result_chars: count(entry.max_result_chars), keep_rounds, summary })
    }

    /// The model and parameters given, or else those of `spec`.
    pub fn helper(&self, model: Option<ModelName>, params: Option<Params>, spec: &Loop) -> Result<Helper> {
        Ok(Helper {
            model: model.map_or_else(|| Ok(spec.model.clone()), |model| self.named_model(&model))?,
            params: if params.is_some() { request_fields(params.as_ref())? } else { spec.params.clone() },
        })
    }

    pub fn named_model(&self, name: &ModelName) -> Result<Model> {
        self.endpoints.model(&name.0).map_err(|why| name.span.problem(why))
    }

    /// Text to stand in for a built-in prompt.
    pub fn prompt(&mut self, prompt: Prompt, text: Text) -> Result<String> {
        let span = text.span;
        let text = self.sources.text(text)?;
        self.patterns.refuse_swallowing(&text, span)?;
        match prompt.slots_missing_from(&text).as_slice() {
            [] if text.trim().is_empty() => Err(span.problem(format!("the `{prompt}` prompt is empty"))),
            [] => Ok(text),
            slots => {
                Err(span.problem(format!("the `{prompt}` prompt needs a place for {}", slots.join(" and "))))
            }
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
