//! The top level of a suite file, and the order in which its parts are built.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::agent::AgentEntry;
use super::cases::{CaseEntry, Inherited, Trials};
use super::expectation::Expectation;
use super::layout::{Layout, shown};
use super::matchers::Compiled;
use super::patterns::{MaskEntry, Patterns};
use super::problem::{Problem, Result};
use super::program::AgentKinds;
use super::providers::{self, PriceEntry, ProviderEntry};
use super::setting::{self, Answers, ServerEntry, WorkspaceEntry};
use super::sources::Sources;
use super::tools::{self, ToolEntry};
use super::variants::VariantEntry;
use super::yaml::{OneOrMany, Span, Spanned};
use super::{ConfigDigests, Overrides, Suite, Tolerance, extends};
use crate::agent::Kind;
use crate::chat::Digest;
use crate::check::Check;
use crate::tool::{Setting, Toolbox, Workspace};
use crate::upstream::Endpoints;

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
    /// How many more samples a case that newly fails may get before it counts as a regression.
    confirm: u32,
    tolerance: ToleranceEntry,
    /// Providers of your own, and changes to the built-in ones.
    providers: BTreeMap<String, Spanned<ProviderEntry>>,
    /// Prices by `provider/model`, used in place of the catalogue's.
    prices: BTreeMap<String, PriceEntry>,
    /// Regular expressions for secrets to keep out of traces.
    mask: Vec<MaskEntry>,
    /// Regular expressions for text that may differ between runs.
    volatile: Vec<Spanned<String>>,
}

/// How far each mean may rise above the baseline. The default is 10%.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ToleranceEntry {
    rounds: Option<Share>,
    tokens: Option<Share>,
    cost: Option<Share>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Share(pub f64);

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().map(|percent: f64| percent / 100.0),
            // A bare 10 could be 10%, ten times or ten rounds.
            None => text.parse().ok().filter(|fraction| *fraction < 1.0),
        };
        let share = share.filter(|share| share.is_finite() && *share >= 0.0);
        share.map(Self).ok_or_else(|| format!("expected a percentage such as `10%`, found `{text}`"))
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"], "examples": ["10%", 0.1] })
    }
}

/// What the parts of a suite share while they are built. Each topic's file adds its own methods.
pub struct Loader<'a> {
    pub sources: &'a mut Sources,
    pub overrides: &'a Overrides,
    pub endpoints: Endpoints,
    pub patterns: Patterns,
    /// Whether the suite lists every tool that its agents have.
    pub owns_tools: bool,
    pub cast: AgentKinds,
    pub compiled: Compiled,
    /// The checks of a dataset's previous row, to be shared where the next row's read the same.
    pub last_row: HashMap<Span, (Digest, Arc<Check>)>,
    /// The digest of each tool backend, by where it is written.
    pub definitions: HashMap<Span, Digest>,
    /// Each folder that a workspace is copied from.
    pub fixtures: HashMap<PathBuf, Arc<Workspace>>,
}

pub fn load(path: &Path, layout: &Layout, sources: &mut Sources, overrides: &Overrides) -> Result<Suite> {
    if let Some(trials) = overrides.trials {
        let trials = trials.try_into().map_err(|_| Problem::new("--trials must be at least 1"))?;
        <Trials as TryFrom<std::num::NonZeroU32>>::try_from(trials).map_err(Problem::new)?;
    }
    let mut root = extends::read(sources, &layout.file)?;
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
    let mut loader = Loader {
        sources,
        overrides,
        endpoints: providers::endpoints(file.providers)?,
        patterns: Patterns::new(&file.mask, &file.volatile)?,
        owns_tools: true,
        cast: AgentKinds::default(),
        compiled: Compiled::default(),
        last_row: HashMap::new(),
        definitions: HashMap::new(),
        fixtures: HashMap::new(),
    };
    let setting = Setting {
        answers: setting::answers(file.approve),
        workspace: file.workspace.map(|entry| loader.workspace(entry, None)).transpose()?,
        servers: file
            .mcp
            .into_iter()
            .map(|(name, entry)| loader.server(name, entry))
            .collect::<Result<_>>()?,
    };
    let tools = Arc::new(loader.toolbox(&Toolbox::within(setting, Vec::new()), file.tools)?);
    let volatile = loader.patterns.volatile_digest();
    let shared = ConfigDigests {
        tools: tools.setting.digest(tools::digest(tools.tools())),
        volatile,
        ..ConfigDigests::default()
    };
    let variants = loader.variants(&root, shared)?;
    loader.owns_tools = variants.iter().all(|variant| matches!(variant.agent.kind, Kind::Loop(_)));
    loader.cast = AgentKinds::of(&variants);
    let checks = loader.checks(file.expect, None, &tools)?;
    let inherited = Inherited { tools, checks, trials: file.trials.map_or(1, |trials| trials.0) };
    Ok(Suite {
        name: layout.name.clone(),
        path: path.into(),
        baseline_path: shown(&layout.baseline()).into(),
        traces_path: shown(&layout.traces()).into(),
        variants,
        cases: loader.cases(cases, &inherited)?,
        endpoints: loader.endpoints,
        prices: Arc::new(providers::prices(file.prices)),
        masks: loader.patterns.masks,
        volatile: loader.patterns.volatile,
        tolerance: file.tolerance.build(),
        confirm: file.confirm,
    })
}

impl ToleranceEntry {
    fn build(&self) -> Tolerance {
        let default = Tolerance::default();
        let share = |given: Option<Share>, default| given.map_or(default, |share| share.0);
        Tolerance {
            rounds: share(self.rounds, default.rounds),
            tokens: share(self.tokens, default.tokens),
            cost: share(self.cost, default.cost),
        }
    }
}
