//! The top level of a suite file, and the order in which its parts are built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::agent::AgentEntry;
use super::cases::{CaseEntry, Inherited, Trials, build_cases};
use super::checks::add_checks;
use super::expectation::Expectation;
use super::layout::{Layout, shown};
use super::loader::Loader;
use super::patterns::{MaskEntry, Patterns, VolatileEntry};
use super::plan::CheckList;
use super::program::{AgentKinds, refuse_ambiguous};
use super::providers::{self, PriceEntry, ProviderEntry};
use super::sources::Sources;
use super::tool_setup::{Answers, ServerEntry, WorkspaceEntry, build_answers, build_server, build_workspace};
use super::tools::{self, ToolEntry, build_toolbox};
use super::variants::{VariantEntry, build_variants};
use super::{Case, ConfigDigests, Overrides, Suite, Tolerance, extends};
use crate::agent::Kind;
use crate::tool::{Setting, Toolbox};
use crate::yaml::{Brief, Node, OneOrMany, Problem, Result, Share, Spanned, suggest};

// The fields that start with `_` are read from the tree, where they can be merged or filled in first.
// They stand here for the schema, and so that a misspelt key finds them.
/// An evalharness suite: an agent, its tools, and the cases that test it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "evalharness suite")]
pub struct SuiteFile {
    /// Files whose settings this one starts from.
    #[serde(rename = "extends")]
    _extends: Option<OneOrMany<String>>,
    /// The model, as `provider/name`.
    #[serde(rename = "model")]
    _model: Option<String>,
    /// Several models, each run as a variant.
    #[serde(rename = "models")]
    _models: Vec<String>,
    /// Request fields such as `temperature`, sent as written.
    #[serde(rename = "params")]
    #[schemars(with = "Option<Map<String, Value>>")]
    _params: Map<String, Value>,
    #[serde(rename = "agent")]
    _agent: AgentEntry,
    /// Models, prompts or loops to compare, by name.
    #[serde(rename = "variants")]
    _variants: BTreeMap<String, VariantEntry>,
    #[serde(rename = "cases")]
    _cases: Vec<CaseEntry>,
    /// The tools that the agent may call.
    tools: Vec<Spanned<ToolEntry>>,
    /// MCP servers whose tools the agent may call, by name.
    mcp: BTreeMap<String, Spanned<ServerEntry>>,
    /// The files that each trial starts with: a folder to copy, or `{ from, files }`.
    workspace: Option<WorkspaceEntry>,
    /// Answers to requests for approval: `true`, `false`, or a list of which the first that fits is used.
    approve: Option<Answers>,
    /// Checks for every case.
    expect: Vec<Expectation>,
    /// How many samples to take of each case. The default is 1.
    trials: Option<Trials>,
    /// The most extra samples that a case may get; one that fails them all is a regression. By default a
    /// case in doubt is sampled until the verdict is clear. With 0, one failing sample is a regression.
    confirm: Option<u32>,
    tolerance: ToleranceEntry,
    /// Providers of your own, and changes to the built-in ones.
    providers: BTreeMap<String, Spanned<ProviderEntry>>,
    /// Prices by `provider/model`, used in place of the catalogue's.
    prices: BTreeMap<String, PriceEntry>,
    /// Regular expressions for secrets to keep out of traces.
    mask: Vec<MaskEntry>,
    /// What may differ between runs: text that matches a regular expression, a tool's result, or an order.
    volatile: Vec<VolatileEntry>,
}

/// How far each mean may rise above the baseline, or a score fall below it. The default is 10%.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ToleranceEntry {
    rounds: Option<Share>,
    tokens: Option<Share>,
    cost: Option<Share>,
    /// For every score, or for some by name.
    scores: Option<Brief<Share, BTreeMap<String, Spanned<Share>>>>,
}

/// Reads a suite with the files that it names. The error gives the place and the cause.
pub fn load(path: &Path, layout: &Layout, sources: &mut Sources, overrides: &Overrides) -> Result<Suite> {
    if let Some(trials) = overrides.trials {
        let trials = trials.try_into().map_err(|_| Problem::new("--trials must be at least 1"))?;
        <Trials as TryFrom<std::num::NonZeroU32>>::try_from(trials).map_err(Problem::new)?;
    }
    let root = extends::read(sources, &layout.file)?;
    let suite = build(root.clone(), path, layout, sources, overrides)?;
    // It is no part of `build`, since a runner's tests give their checks only as they run.
    let tolerance = root.get("tolerance").map(Node::read::<ToleranceEntry>).transpose()?;
    tolerance.unwrap_or_default().refuse_unknown_scores(&suite.cases)?;
    Ok(suite)
}

/// The suite that a tree describes, with all that it inherits already merged in.
pub fn build(
    mut root: Node,
    path: &Path,
    layout: &Layout,
    sources: &mut Sources,
    overrides: &Overrides,
) -> Result<Suite> {
    let cases = root.take("cases");
    let file: SuiteFile = root.read()?;
    let cases = match cases {
        Some(list) => list.items().ok_or_else(|| list.mismatch("a list of cases"))?.to_vec(),
        None => Vec::new(),
    };
    if cases.is_empty() {
        return Err(root.span.problem(
            "this suite has no `cases`; a file that is only extended has a name like `_base.yaml`",
        ));
    }
    let endpoints = providers::endpoints(file.providers)?;
    let mut loader = Loader::new(
        sources,
        layout.root.clone(),
        overrides,
        endpoints,
        Patterns::new(&file.mask, &file.volatile)?,
    );
    let tools = build_tools(&mut loader, file.approve, file.workspace, file.mcp, file.tools)?;
    let volatile = loader.patterns.volatile_digest();
    let shared = ConfigDigests {
        tools: tools.setting.digest(tools::digest(tools.tools())),
        volatile,
        ..ConfigDigests::default()
    };
    let variants = build_variants(&mut loader, &root, shared)?;
    loader.owns_tools = variants.iter().all(|variant| matches!(variant.agent.kind, Kind::Loop(_)));
    let mut checks = Vec::new();
    add_checks(&mut loader, &mut checks, file.expect, None, &tools)?;
    let trials = file.trials.map_or(1, |trials| trials.0);
    let inherited = Inherited { tools, checks, trials, agents: AgentKinds::of(&variants) };
    let cases = build_cases(&mut loader, cases, &inherited)?;
    refuse_ambiguous(&variants, &cases, root.get("agent").map_or(root.span, |agent| agent.span))?;
    Ok(Suite {
        name: layout.name.clone(),
        path: path.into(),
        baseline_path: shown(&layout.baseline()).into(),
        traces_path: shown(&layout.traces()).into(),
        variants,
        models_overridden: !overrides.models.is_empty(),
        cases,
        files: loader.sources.paths(),
        datasets: std::mem::take(&mut loader.sources.datasets),
        fixtures: loader.fixtures.into_keys().chain(loader.attachments.into_paths()).collect(),
        commands: loader.commands,
        endpoints: loader.endpoints,
        prices: Arc::new(providers::prices(file.prices)),
        masks: loader.patterns.masks,
        volatile: loader.patterns.volatile,
        tolerance: file.tolerance.build(),
        confirm: file.confirm,
    })
}

fn build_tools(
    loader: &mut Loader<'_>,
    approve: Option<Answers>,
    workspace: Option<WorkspaceEntry>,
    servers: BTreeMap<String, Spanned<ServerEntry>>,
    tools: Vec<Spanned<ToolEntry>>,
) -> Result<Arc<Toolbox>> {
    let setting = Setting {
        answers: build_answers(approve),
        workspace: workspace.map(|entry| build_workspace(loader, entry, None)).transpose()?,
        servers: servers
            .into_iter()
            .map(|(name, entry)| build_server(loader, name, entry))
            .collect::<Result<_>>()?,
    };
    Ok(Arc::new(build_toolbox(loader, &Toolbox::within(setting, Vec::new()), tools)?))
}

/// Reads the top-level `expect` of a file, which needs neither a model nor cases.
pub fn load_checks(layout: &Layout, sources: &mut Sources) -> Result<CheckList> {
    let mut root = extends::read(sources, &layout.file)?;
    root.take("cases");
    let file: SuiteFile = root.read()?;
    if file.expect.is_empty() {
        return Err(root
            .span
            .problem("this file has no `expect` at its top level, so there is nothing to check"));
    }
    let (endpoints, overrides) = (providers::endpoints(file.providers)?, Overrides::default());
    let mut loader = Loader::new(
        sources,
        layout.root.clone(),
        &overrides,
        endpoints,
        Patterns::new(&file.mask, &file.volatile)?,
    );
    let tools = build_tools(&mut loader, file.approve, file.workspace, file.mcp, file.tools)?;
    let mut checks = Vec::new();
    add_checks(&mut loader, &mut checks, file.expect, None, &tools)?;
    Ok(CheckList {
        checks: checks.into_iter().map(|expected| expected.check).collect(),
        endpoints: loader.endpoints,
        prices: Arc::new(providers::prices(file.prices)),
        masks: loader.patterns.masks,
    })
}

impl ToleranceEntry {
    fn refuse_unknown_scores(&self, cases: &[Case]) -> Result<()> {
        let Some(Brief::Full(named)) = &self.scores else { return Ok(()) };
        let graded = cases.iter().flat_map(|case| &case.checks).filter(|check| check.test.is_graded());
        let known: BTreeSet<&str> = graded.map(|check| &*check.name).collect();
        named.iter().find(|(name, _)| !known.contains(name.as_str())).map_or(Ok(()), |(name, share)| {
            Err(share
                .span
                .problem(format!("no check gives a score named `{name}`{}", suggest(name, known.clone()))))
        })
    }

    fn build(&self) -> Tolerance {
        let default = Tolerance::default();
        let share = |given: Option<Share>, default| given.map_or(default, |share| share.0);
        let (scores, named_scores) = match &self.scores {
            Some(Brief::Full(named)) => {
                (None, named.iter().map(|(name, share)| (name.clone(), share.value.0)).collect())
            }
            Some(Brief::Short(all)) => (Some(*all), BTreeMap::new()),
            None => (None, BTreeMap::new()),
        };
        Tolerance {
            scores: share(scores, default.scores),
            named_scores,
            rounds: share(self.rounds, default.rounds),
            tokens: share(self.tokens, default.tokens),
            cost: share(self.cost, default.cost),
        }
    }
}
