//! What surrounds the tools of a suite or a case: the `approve`, `workspace` and `mcp` keys.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::layout::unreadable;
use super::loader::Loader;
use super::providers::check_address;
use super::sources::Text;
use super::tools::{Argv, FaultsEntry, backend_digests, words};
use crate::chat::{Digest, Json};
use crate::tool::{Backend, McpServer, ScriptedAnswer, Tool, Transport, Workspace};
use crate::yaml::{Authored, Brief, OneOrMany, Result, Seconds, Spanned};

pub type Answers = OneOrMany<Brief<bool, AnswerEntry>>;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerEntry {
    /// Fits a question that holds this text, such as a tool's name. Without it, every question fits.
    #[serde(default)]
    when: String,
    answer: bool,
}

pub fn build_answers(entries: Option<Answers>) -> Vec<ScriptedAnswer> {
    let answer = |entry: &Brief<bool, AnswerEntry>| match entry.clone() {
        Brief::Short(granted) => ScriptedAnswer { when: String::new(), granted },
        Brief::Full(AnswerEntry { when, answer }) => ScriptedAnswer { when, granted: answer },
    };
    entries.as_deref().unwrap_or_default().iter().map(answer).collect()
}

pub type WorkspaceEntry = Spanned<Brief<Authored, WorkspaceParts>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceParts {
    /// A folder to copy. In a case, the default is the suite's workspace.
    from: Option<Authored>,
    /// More files, as path and text.
    files: BTreeMap<String, Text>,
}

/// An MCP server, whose tools the agent may call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerEntry {
    /// A program that speaks MCP on stdin and stdout.
    command: Option<Argv>,
    /// More variables for the program.
    #[serde(default)]
    env: BTreeMap<String, Authored>,
    /// An address that speaks MCP over streamable HTTP.
    url: Option<Spanned<Authored>>,
    /// The variable that holds the bearer token for `url`.
    api_key_env: Option<Authored>,
    /// The tools to offer. The default is all of them.
    only: Option<Vec<String>>,
    /// The tools whose calls need a yes.
    #[serde(default)]
    approval: Vec<String>,
    /// How long starting, and each call, may take. The default is 60 seconds.
    timeout: Option<Seconds>,
    faults: Option<Spanned<FaultsEntry>>,
}

pub fn build_workspace(
    loader: &mut Loader<'_>,
    entry: WorkspaceEntry,
    inherited: Option<&Arc<Workspace>>,
) -> Result<Arc<Workspace>> {
    let WorkspaceParts { from, files } = match entry.value {
        Brief::Short(folder) => WorkspaceParts { from: Some(folder), ..WorkspaceParts::default() },
        Brief::Full(parts) => parts,
    };
    let base = match from.map(|Authored(folder)| loader.sources.resolve(entry.span, &folder)) {
        Some(folder) => match loader.fixtures.entry(folder) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(new) => {
                let read = Workspace::read(new.key())
                    .map_err(|error| unreadable(new.key(), &error).or_at(entry.span))?;
                Arc::clone(new.insert(read.into()))
            }
        },
        None => inherited.cloned().unwrap_or_default(),
    };
    if files.is_empty() {
        return Ok(base);
    }
    let files = files.into_iter().map(|(path, text)| Ok((path, loader.sources.text(text)?)));
    let extended = base.with(files.collect::<Result<Vec<_>>>()?);
    extended.map(Arc::new).map_err(|error| entry.span.problem(error.to_string()))
}

pub fn build_server(
    loader: &mut Loader<'_>,
    name: String,
    Spanned { span, value: entry }: Spanned<ServerEntry>,
) -> Result<Arc<McpServer>> {
    let (transport, definition, code) = match (entry.command, entry.url) {
        (Some(argv), None) if entry.api_key_env.is_none() => {
            let (folder, argv) = (loader.sources.folder(argv.span).to_owned(), words(argv)?);
            let env: Vec<_> = entry.env.into_iter().map(|(name, Authored(value))| (name, value)).collect();
            let (command, code) = backend_digests(
                loader,
                span,
                &Backend::Command { argv: argv.clone(), folder: folder.clone() },
            )?;
            let definition = command.then(Json::of(&env).digest());
            (Transport::Stdio { argv, folder, env }, definition, code)
        }
        (None, Some(Spanned { span, value: Authored(url) })) if entry.env.is_empty() => {
            check_address(&url).map_err(|why| span.problem(why))?;
            let (definition, key_variable) = (Digest::of(&url), entry.api_key_env.map(|variable| variable.0));
            (Transport::Http { url, key_variable }, definition, Digest::default())
        }
        _ => {
            return Err(span.problem(
                "an MCP server has either a `command`, with any `env`, or a `url`, with any `api_key_env`",
            ));
        }
    };
    Ok(Arc::new(McpServer {
        name,
        transport,
        definition,
        code,
        timeout: entry.timeout.map_or(Tool::DEFAULT_TIMEOUT, |timeout| timeout.0),
        only: entry.only,
        approval: entry.approval,
        faults: entry.faults.map_or(Ok(None), FaultsEntry::build)?,
    }))
}
