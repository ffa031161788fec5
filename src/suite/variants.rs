//! The models, prompts and loops that a suite compares.

use schemars::JsonSchema;
use serde::Deserialize;

use super::agent::{AgentEntry, Params, build_outer_agent, request_fields};
use super::cases::check_name;
use super::extends::overlay;
use super::loader::Loader;
use super::program::{self, EnvEntry, add_variables};
use super::tools::words;
use super::{ConfigDigests, Variant};
use crate::agent::program::{Program, Variables};
use crate::agent::{Agent, Kind};
use crate::chat::Digest;
use crate::proxy::Swap;
use crate::yaml::{Node, Problem, Result, Spanned};

/// The keys of `agent` that apply to a program.
const PROGRAM_KEYS: &[&str] = &["command", "io", "env", "hosts", "budget"];

/// What a variant is called that has neither a name nor a model.
pub const UNNAMED_VARIANT: &str = "default";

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

/// Each named variant (or the suite itself) with each of its models.
pub fn build_variants(loader: &mut Loader<'_>, root: &Node, shared: ConfigDigests) -> Result<Vec<Variant>> {
    let is_setting = |(key, _): &&(Node, Node)| matches!(key.text(), "model" | "models" | "params" | "agent");
    let settings = Node::map(root.span, root.entries().into_iter().flatten().filter(is_setting).cloned());
    let named = root.get("variants").and_then(Node::entries).unwrap_or_default();
    if named.is_empty() {
        return variants_by_model(loader, None, &settings, shared)
            .map_err(|problem| problem.or_at(root.span));
    }
    let mut variants = Vec::new();
    for (name, own) in named {
        check_name(name.text(), name.span)?;
        let settings = if own.is_null() { settings.clone() } else { overlay(&settings, own) };
        let expanded = variants_by_model(loader, Some(name.text()), &settings, shared);
        variants.extend(expanded.map_err(|problem| problem.or_at(name.span))?);
    }
    Ok(variants)
}

fn variants_by_model(
    loader: &mut Loader<'_>,
    name: Option<&str>,
    settings: &Node,
    shared: ConfigDigests,
) -> Result<Vec<Variant>> {
    let entry: VariantEntry = settings.read()?;
    let params = request_fields(entry.params.as_ref())?;
    let models = read_models(loader, &entry)?;
    let mut config = shared;
    config.parameters = settings.get("params").map(Node::digest).unwrap_or_default();
    if let Some(system) = &entry.agent.system {
        let text = loader.sources.text(system.clone())?;
        loader.patterns.refuse_swallowing(&text, system.span)?;
        config.prompt = Digest::of(text);
    }
    let names_model = models.len() > 1 || !loader.overrides.models.is_empty();
    let mut variant = |swap: Option<Swap>| {
        let model = swap.as_ref().map(|swap| swap.new.clone());
        let mut agent = match build_program(&entry.agent, settings, swap.as_ref(), loader)? {
            Some(program) => program,
            None => build_outer_agent(loader, settings, model.as_ref(), &params)?,
        };
        add_variables(loader, &mut agent, &entry.agent.env)?;
        add_variables(loader, &mut agent, &entry.env)?;
        let name = match (name, swap.as_ref().map(program::label)) {
            (Some(name), Some(model)) if names_model => format!("{name}@{model}"),
            (Some(name), _) => name.to_owned(),
            (None, Some(model)) => model,
            (None, None) => UNNAMED_VARIANT.to_owned(),
        };
        let mut config = config;
        config.prompt = agent.further_prompts().into_iter().map(Digest::of).fold(config.prompt, Digest::then);
        Ok(Variant { name, model, agent, prompt_file: entry.agent.prompt_file(), config })
    };
    if models.is_empty() {
        Ok(vec![variant(None)?])
    } else {
        models.into_iter().map(Some).map(variant).collect()
    }
}

fn read_models(loader: &Loader<'_>, entry: &VariantEntry) -> Result<Vec<Swap>> {
    let mut models = Vec::new();
    for written in &loader.overrides.models {
        let model =
            Swap::parse(written, &loader.endpoints).map_err(|why| Problem::new(format!("--model: {why}")))?;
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
        let model = Swap::parse(written, &loader.endpoints).map_err(|why| written.span.problem(why))?;
        if models.contains(&model) {
            return Err(written.span.problem(format!("`{}` is listed twice", program::label(&model))));
        }
        models.push(model);
    }
    Ok(models)
}

/// `None` for a built-in loop. `settings` holds the variant's `agent` and `params` as written.
fn build_program(
    entry: &AgentEntry,
    settings: &Node,
    swap: Option<&Swap>,
    loader: &Loader<'_>,
) -> Result<Option<Agent>> {
    let Some(command) = &entry.command else {
        if let Some(hosts) = &entry.hosts {
            return Err(hosts.span.problem("`hosts` is for a program; add `agent.command`"));
        }
        return match swap.filter(|swap| swap.old.is_some()) {
            Some(swap) => Err(Problem::new(format!(
                "`{}` swaps one of a program's models, but this agent is a built-in loop; give `{}` alone",
                program::label(swap),
                swap.new
            ))),
            None => Ok(None),
        };
    };
    let agent = settings.get("agent").and_then(Node::entries).into_iter().flatten();
    let params = settings.entries().into_iter().flatten().filter(|(key, _)| key.text() == "params");
    if let Some((key, _)) =
        agent.chain(params).find(|(key, value)| !PROGRAM_KEYS.contains(&key.text()) && !value.is_null())
    {
        return Err(key.span.problem(format!(
            "`{}` is for a built-in loop; a program (`agent.command`) writes its own requests",
            key.text()
        )));
    }
    let program = Program {
        argv: words(command.clone())?,
        folder: loader.sources.folder(command.span).to_owned(),
        folders: program::folders(&loader.root),
        io: entry.io,
        env: Variables::new(),
        hosts: entry.hosts.as_ref().map(|hosts| program::build_hosts(hosts)).transpose()?.unwrap_or_default(),
        swap: swap.cloned(),
    };
    Ok(Some(Agent { kind: Kind::Program(Box::new(program)), budget: entry.budget.build() }))
}
