//! The models, prompts and loops that a suite compares.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::agent::{AgentEntry, Params};
use super::extends::overlay;
use super::loader::Loader;
use super::problem::{Problem, Result};
use super::program::{self, EnvEntry};
use super::yaml::{Node, Spanned};
use super::{ConfigDigests, Variant};
use crate::chat::Digest;
use crate::proxy::Swap;

/// Request fields that the loop writes itself.
const RESERVED_PARAMS: &[(&str, &str)] = &[
    ("model", "model"),
    ("messages", "cases"),
    ("system", "agent.system"),
    ("tools", "tools"),
    ("stream", "agent.stream"),
];

/// What differs from the suite's own settings.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VariantEntry {
    /// The model, as `provider/name`.
    model: Option<Spanned<String>>,
    /// Several models, each run as a variant.
    models: Option<Spanned<Vec<Spanned<String>>>>,
    /// Request fields such as `temperature`, sent as written.
    params: Option<Params>,
    #[serde(default)]
    agent: AgentEntry,
    /// More variables for the program.
    #[serde(default)]
    env: EnvEntry,
}

impl Loader<'_> {
    /// Each named variant (or the suite itself) with each of its models.
    pub fn variants(&mut self, root: &Node, shared: ConfigDigests) -> Result<Vec<Variant>> {
        let is_setting =
            |(key, _): &&(Node, Node)| matches!(key.text(), "model" | "models" | "params" | "agent");
        let settings = Node::map(root.span, root.entries().into_iter().flatten().filter(is_setting).cloned());
        let named = root.get("variants").and_then(Node::entries).unwrap_or_default();
        if named.is_empty() {
            return self.expand(None, &settings, shared).map_err(|problem| problem.or_at(root.span));
        }
        let mut variants = Vec::new();
        for (name, own) in named {
            super::cases::check_name(name.text(), name.span)?;
            let settings = if own.is_null() { settings.clone() } else { overlay(&settings, own) };
            let expanded = self.expand(Some(name.text()), &settings, shared);
            variants.extend(expanded.map_err(|problem| problem.or_at(name.span))?);
        }
        Ok(variants)
    }

    fn expand(&mut self, name: Option<&str>, settings: &Node, shared: ConfigDigests) -> Result<Vec<Variant>> {
        let entry: VariantEntry = settings.read()?;
        let params = request_fields(entry.params.as_ref())?;
        let models = self.models(&entry)?;
        let mut ingredients = shared;
        ingredients.parameters = settings.get("params").map(Node::digest).unwrap_or_default();
        if let Some(system) = &entry.agent.system {
            let text = self.sources.text(system.clone())?;
            self.patterns.refuse_swallowing(&text, system.span)?;
            ingredients.prompt = Digest::of(text);
        }
        let names_model = models.len() > 1 || !self.overrides.models.is_empty();
        let mut variant = |swap: Option<Swap>| {
            let model = swap.as_ref().map(|swap| swap.new.clone());
            let mut agent = match program::build(&entry.agent, settings, swap.as_ref(), self.sources)? {
                Some(program) => program,
                None => self.built_in(settings, model.as_ref(), &params)?,
            };
            self.add_variables(&mut agent, &entry.agent.env)?;
            self.add_variables(&mut agent, &entry.env)?;
            let name = match (name, swap.as_ref().map(program::label)) {
                (Some(name), Some(model)) if names_model => format!("{name}@{model}"),
                (Some(name), _) => name.to_owned(),
                (None, Some(model)) => model,
                (None, None) => "default".to_owned(),
            };
            let mut ingredients = ingredients;
            ingredients.prompt =
                agent.further_prompts().into_iter().map(Digest::of).fold(ingredients.prompt, Digest::then);
            Ok(Variant { name, model, agent, prompt_file: entry.agent.prompt_file(), ingredients })
        };
        if models.is_empty() {
            Ok(vec![variant(None)?])
        } else {
            models.into_iter().map(Some).map(variant).collect()
        }
    }

    fn models(&self, entry: &VariantEntry) -> Result<Vec<Swap>> {
        let mut models = Vec::new();
        for written in &self.overrides.models {
            let model = Swap::parse(written, &self.endpoints)
                .map_err(|why| Problem::new(format!("--model: {why}")))?;
            if !models.contains(&model) {
                models.push(model);
            }
        }
        let listed = match (&entry.model, &entry.models) {
            (Some(_), Some(list)) => return Err(list.span.problem("give `model` or `models`, not both")),
            _ if !models.is_empty() => &[],
            (None, Some(list)) => list.as_slice(),
            (one, None) => one.as_slice(),
        };
        for written in listed {
            let model = Swap::parse(written, &self.endpoints).map_err(|why| written.span.problem(why))?;
            if models.contains(&model) {
                return Err(written.span.problem(format!("`{}` is listed twice", program::label(&model))));
            }
            models.push(model);
        }
        Ok(models)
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
