//! The keys of a program as the agent: `agent.command`, `agent.io` and `env`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::loader::Loader;
use super::plan::{Case, Variant};
use crate::agent::program::{Io, Variables};
use crate::agent::{Agent, Kind};
use crate::chat::{Digest, Digester};
use crate::matching::Folders;
use crate::proxy::{HostPattern, HostRule, Hosts, Swap};
use crate::store::root;
use crate::tool::Toolbox;
use crate::yaml::{Result, Span, Spanned};

pub type EnvEntry = BTreeMap<String, Spanned<String>>;
pub type HostsEntry = BTreeMap<String, Spanned<HostRule>>;

/// What a suite's agents can be given.
#[derive(Clone, Copy, Default)]
pub struct AgentKinds {
    has_loop: bool,
    has_program: bool,
    /// A program that runs once for each trial.
    has_one_shot: bool,
}

impl AgentKinds {
    pub fn of(variants: &[Variant]) -> Self {
        let mut programs = variants.iter().filter_map(|variant| variant.agent.program()).peekable();
        let has_program = programs.peek().is_some();
        let has_loop = variants.iter().any(|variant| variant.agent.program().is_none());
        Self { has_loop, has_program, has_one_shot: programs.any(|program| program.io == Io::Text) }
    }

    pub fn check_case(self, case: &Case, span: Span) -> Result<()> {
        let task = &case.task;
        let why = if !self.has_program && !case.env.is_empty() {
            "has `env`, which is for a program; this suite has no `agent.command`"
        } else if case.skip.is_some() {
            return Ok(());
        } else if self.has_program && task.one_round {
            "asks for the next action alone, which only a built-in loop can give"
        } else if !self.has_loop && needs_a_loop(&case.tools) {
            "has a tool for evalharness to run or approve, or an MCP server. A program runs its \
             own tools, so the suite can only give them canned `responses` and `faults`"
        } else if self.has_one_shot
            && (task.turns.len() > 1 || task.user.is_some() || !task.history.is_empty())
        {
            "is a conversation, but the program reads a single input; set `agent.io: jsonl`"
        } else if self.has_one_shot && !task.attached.is_empty() {
            "has an image or a PDF, but the program reads only text; set `agent.io: jsonl`"
        } else {
            return Ok(());
        };
        Err(span.problem(format!("the case `{}` {why}", case.name)))
    }
}

fn needs_a_loop(tools: &Toolbox) -> bool {
    !tools.setting.servers.is_empty()
        || tools.tools().iter().any(|tool| tool.backend.is_some() || tool.needs_approval)
}

/// A guess would either run the copy's file or let a trial write to the suite's.
pub fn refuse_ambiguous(variants: &[Variant], cases: &[Case], span: Span) -> Result<()> {
    let mut workspaces =
        cases.iter().filter_map(|case| case.tools.setting.workspace.as_ref()).collect::<Vec<_>>();
    workspaces.dedup_by(|one, next| Arc::ptr_eq(one, next));
    let mut programs = variants.iter().filter_map(|variant| variant.agent.program());
    match programs.find_map(|program| workspaces.iter().find_map(|workspace| program.ambiguous_in(workspace))) {
        Some((word, copy)) => Err(span.problem(format!(
            "`{word}` is both in this suite's folder and in the workspace; write '{{suite}}/{word}' or '{copy}'"
        ))),
        None => Ok(()),
    }
}

/// The project at `root`, the checkout around it, where a program's own code often lies, and the user's settings.
pub fn folders(root: &Path) -> Folders {
    let paths =
        |folder: &Path| folder.canonicalize().into_iter().chain([folder.to_owned()]).collect::<Vec<_>>();
    let checkout = root::checkout(root).map(paths).unwrap_or_default();
    let home = std::env::home_dir().map(|home| Folders::default().with_home(&home));
    home.unwrap_or_default().with("checkout", &checkout).with("project", &paths(root))
}

/// A choice of model as it is written.
pub fn label(swap: &Swap) -> String {
    swap.old.as_ref().map_or_else(|| swap.new.to_string(), |old| format!("{old}={}", swap.new))
}

pub fn build_variables(loader: &Loader<'_>, entry: &EnvEntry) -> Result<Variables> {
    for (name, value) in entry {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(value.span.problem(format!("`{name}` cannot be set as a variable")));
        }
        if !name.contains("URL") && !name.contains("BASE") {
            continue;
        }
        if let Some(endpoint) =
            loader.endpoints.iter().find(|known| known.base_url_variables().contains(name))
        {
            return Err(value.span.problem(format!(
                "{name} must lead to the proxy; give the address as `providers.{}.base_url`",
                endpoint.name
            )));
        }
    }
    Ok(entry.iter().map(|(name, value)| (name.clone(), value.value.clone())).collect())
}

pub fn build_hosts(entry: &HostsEntry) -> Result<Hosts> {
    let rule = |(host, rule): (&String, &Spanned<HostRule>)| {
        Ok((HostPattern::parse(host).map_err(|why| rule.span.problem(why))?, rule.value))
    };
    entry.iter().map(rule).collect()
}

/// Lays `entry` over the variables that the agent has so far.
pub fn add_variables(loader: &Loader<'_>, agent: &mut Agent, entry: &EnvEntry) -> Result<()> {
    match (&mut agent.kind, entry.values().next()) {
        (Kind::Program(program), _) => program.env.extend(build_variables(loader, entry)?),
        (_, Some(value)) => {
            return Err(value.span.problem("`env` is for a program; add `agent.command`"));
        }
        (_, None) => {}
    }
    Ok(())
}

/// A case's `setup` with its variables.
pub fn with_variables(setup: Digest, env: &Variables) -> Digest {
    let add = |all: Digester, (name, value): (&String, &String)| all.text(name).text(value);
    if env.is_empty() { setup } else { env.iter().fold(Digester::default().digest(setup), add).finish() }
}
