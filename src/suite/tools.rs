//! The `tools` key, of a suite and of a case.

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::layout::unreadable;
use super::loader::Loader;
use super::providers::check_address;
use super::sources::{Payload, Text};
use crate::chat::{Digest, Digester, Json, ToolSchema};
use crate::tool::{Arguments, Backend, Canned, Faults, FileTool, Output, Tool, Toolbox};
use crate::yaml::{Authored, Result, Seconds, Share, Span, Spanned, present, suggest};

/// A tool. One that has the name of an inherited tool changes only the keys that it gives.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolEntry {
    /// A built-in tool has its own by default.
    name: Option<Spanned<String>>,
    /// A tool that works on the trial's workspace.
    builtin: Option<Spanned<Builtin>>,
    /// `false` lets `bash` run the model's commands with all of your rights.
    sandbox: Option<Spanned<bool>>,
    /// What the model is told about it.
    description: Option<Text>,
    /// The JSON Schema of its arguments, or `{ file: schema.json }`.
    parameters: Option<Payload>,
    /// Canned answers. The first that fits a call is used.
    responses: Option<Vec<Spanned<ResponseEntry>>>,
    /// A program and its arguments. It reads the call's arguments as JSON and prints the result.
    command: Option<Argv>,
    /// An address that takes the call's arguments as a JSON POST. The body of its reply is the result.
    url: Option<Spanned<Authored>>,
    /// How long a call may take. The default is 60 seconds.
    timeout: Option<Seconds>,
    /// Whether it is free of side effects.
    read_only: Option<bool>,
    /// Whether the same call is meant to be made over and over, so that it never counts as `repeating`.
    polls: Option<bool>,
    /// Whether each call needs a yes, from the case's `approve` or from a person.
    approval: Option<bool>,
    /// With `json`, a damaged result is repaired, and one past repair is the tool's failure.
    returns: Option<Returns>,
    faults: Option<Spanned<FaultsEntry>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Builtin {
    ListFiles,
    ReadFile,
    WriteFile,
    Bash,
}

impl Builtin {
    fn backend(self) -> Backend {
        match self {
            Self::ListFiles => Backend::Files(FileTool::List),
            Self::ReadFile => Backend::Files(FileTool::Read),
            Self::WriteFile => Backend::Files(FileTool::Write),
            Self::Bash => Backend::Bash { is_confined: true },
        }
    }
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Returns {
    Text,
    Json,
}

/// The share of calls that meets each fault instead of reaching the tool.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FaultsEntry {
    timeout: Option<Share>,
    error: Option<Share>,
    bad_output: Option<Share>,
    /// Another seed picks other calls.
    seed: u64,
}

pub type Argv = Spanned<Vec<Authored>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResponseEntry {
    /// Fits a call that has at least these arguments. Without it, every call fits.
    when: Option<Map<String, Value>>,
    /// Text, any other value (sent as JSON), or `{ file: path }`.
    #[serde(default, deserialize_with = "present")]
    result: Option<Payload>,
    /// The same, given to the model as the tool's failure.
    #[serde(default, deserialize_with = "present")]
    error: Option<Payload>,
    /// How many calls of one trial it answers before the next response gets its turn.
    times: Option<NonZeroU64>,
}

/// `inherited`, changed and extended by `entries`.
pub fn build_toolbox(
    loader: &mut Loader<'_>,
    inherited: &Toolbox,
    entries: Vec<Spanned<ToolEntry>>,
) -> Result<Toolbox> {
    let mut tools = inherited.tools().to_vec();
    let mut seen: Vec<Spanned<String>> = Vec::new();
    for Spanned { span, value: entry } in entries {
        let built_in = entry.builtin.as_ref().and_then(|builtin| builtin.backend().schema());
        let name = entry.name.clone().or(built_in.map(|schema| Spanned { span, value: schema.name }));
        let name = name.ok_or_else(|| span.problem("a tool needs a `name`, or a `builtin`"))?;
        if let Some(first) = seen.iter().find(|first| first.value == name.value) {
            let first = loader.sources.mention(first.span);
            return Err(name.span.problem(format!("there is already a tool named `{}`, at {first}", *name)));
        }
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(name.span.problem("a tool's name is one word, such as `query_express`"));
        }
        match tools.iter_mut().find(|tool| tool.schema.name == name.value) {
            Some(tool) => *tool = Arc::new(build_tool(loader, Tool::clone(tool), entry)?),
            None if loader.owns_tools
                && !inherited.tools().is_empty()
                && entry.builtin.is_none()
                && entry.description.is_none()
                && entry.parameters.is_none() =>
            {
                let hint = suggest(&name, tool_names(inherited));
                return Err(name.span.problem(format!(
                    "the suite has no tool `{}` to change, and a new one needs a `description`{hint}",
                    *name
                )));
            }
            None => tools.push(Arc::new(build_tool(loader, Tool::named(&name), entry)?)),
        }
        seen.push(name);
    }
    Ok(Toolbox::within(inherited.setting.clone(), tools))
}

fn build_tool(loader: &mut Loader<'_>, mut tool: Tool, entry: ToolEntry) -> Result<Tool> {
    if let Some(builtin) = &entry.builtin {
        if entry.command.is_some() || entry.url.is_some() || entry.parameters.is_some() {
            return Err(builtin.span.problem("a built-in tool takes no `command`, `url` or `parameters`"));
        }
        let backend = builtin.backend();
        let schema = backend.schema().expect("a built-in tool describes itself");
        tool.schema = ToolSchema { name: tool.schema.name, ..schema };
        tool.arguments = Arc::default();
        tool.read_only = matches!(backend, Backend::Files(FileTool::List | FileTool::Read));
        (tool.definition, tool.code) = backend_digests(loader, builtin.span, &backend)?;
        tool.backend = Some(backend);
    }
    if let Some(description) = entry.description {
        tool.schema.description = loader.sources.text(description)?;
    }
    if let Some(parameters) = entry.parameters {
        tool.arguments = Arguments::written_at(loader.sources.mention(parameters.span)).into();
        tool.schema.parameters = Json::of(&loader.sources.schema(parameters)?);
    }
    if let Some(responses) = entry.responses {
        let canned = responses.into_iter().map(|response| build_canned(loader, response, &tool.schema));
        tool.responses = canned.collect::<Result<_>>()?;
    }
    let backend = match (entry.command, entry.url) {
        (Some(_), Some(url)) => return Err(url.span.problem("give `command` or `url`, not both")),
        (Some(argv), None) => Some((argv.span, build_command(loader, argv)?)),
        (None, Some(Spanned { span, value: Authored(url) })) => {
            check_address(&url).map_err(|why| span.problem(why))?;
            Some((span, Backend::Url(url)))
        }
        (None, None) => None,
    };
    let backend = match (entry.sandbox, backend, &tool.backend) {
        (None, backend, _) => backend,
        (Some(sandbox), None, Some(Backend::Bash { .. })) => {
            Some((sandbox.span, Backend::Bash { is_confined: *sandbox }))
        }
        (Some(sandbox), ..) => return Err(sandbox.span.problem("only `builtin: bash` has a `sandbox`")),
    };
    if let Some((span, backend)) = backend {
        (tool.definition, tool.code) = backend_digests(loader, span, &backend)?;
        tool.backend = Some(backend);
    }
    tool.timeout = entry.timeout.map_or(tool.timeout, |timeout| timeout.0);
    tool.read_only = entry.read_only.unwrap_or(tool.read_only);
    tool.polls = entry.polls.unwrap_or(tool.polls);
    tool.needs_approval = entry.approval.unwrap_or(tool.needs_approval);
    tool.returns_json = entry.returns.map_or(tool.returns_json, |form| form == Returns::Json);
    tool.faults = entry.faults.map_or(Ok(tool.faults), FaultsEntry::build)?;
    Ok(tool)
}

fn build_command(loader: &Loader<'_>, argv: Argv) -> Result<Backend> {
    let folder = loader.sources.folder(argv.span).to_owned();
    Ok(Backend::Command { argv: words(argv)?, folder })
}

/// Reads a backend's files once, however many of a dataset's rows share it.
pub fn backend_digests(loader: &mut Loader<'_>, span: Span, backend: &Backend) -> Result<(Digest, Digest)> {
    if let (Backend::Command { .. }, Some(known)) = (backend, loader.definitions.get(&span)) {
        return Ok(*known);
    }
    if let Backend::Command { argv, folder } = backend {
        if let Some(script) = script_of(argv).map(|script| folder.join(script)) {
            // The interpreter would start, and the model would be paid to read its complaint.
            script.metadata().map_err(|error| unreadable(&script, &error).or_at(span))?;
        }
        loader.commands.push((argv.clone(), folder.clone()));
    }
    let digests = backend.digest().and_then(|definition| Ok((definition, backend.code()?)));
    let digests = digests.map_err(|error| span.problem(error.to_string()))?;
    loader.definitions.insert(span, digests);
    Ok(digests)
}

fn build_canned(
    loader: &mut Loader<'_>,
    response: Spanned<ResponseEntry>,
    schema: &ToolSchema,
) -> Result<Canned> {
    let Spanned { span, value: ResponseEntry { when, result, error, times } } = response;
    let (payload, is_error) = match (result, error) {
        (Some(result), None) => (result, false),
        (None, Some(error)) => (error, true),
        _ => return Err(span.problem("a response has either a `result` or an `error`")),
    };
    let content = loader.sources.payload(payload)?;
    let when = when.map(|arguments| typed_arguments(arguments, Some(schema)));
    Ok(Canned { when, times: times.map(NonZeroU64::get), output: Output { content, is_error } })
}

impl FaultsEntry {
    pub fn build(entry: Spanned<Self>) -> Result<Option<Faults>> {
        let [timeout, error, bad_output] =
            [entry.timeout, entry.error, entry.bad_output].map(|share| share.map_or(0.0, |share| share.0));
        let total = timeout + error + bad_output;
        if total > 1.0 + 1e-9 {
            return Err(entry.span.problem("these faults come to more than 100% of the calls"));
        }
        Ok((total > 0.0).then_some(Faults { timeout, error, bad_output, seed: entry.seed }))
    }
}

/// The script in a command such as `[python3, look.py]`.
fn script_of(argv: &[String]) -> Option<&str> {
    const INTERPRETERS: [&str; 7] = ["python", "node", "sh", "bash", "ruby", "perl", "php"];
    let [program, script, ..] = argv else { return None };
    let program = Path::new(program).file_stem()?.to_str()?.trim_end_matches(char::is_numeric);
    let is_file =
        !script.starts_with('-') && !script.contains('{') && Path::new(script).extension().is_some();
    (INTERPRETERS.contains(&program) && is_file).then_some(script)
}

pub fn words(argv: Argv) -> Result<Vec<String>> {
    if argv.first().is_none_or(|program| program.0.is_empty()) {
        return Err(argv.span.problem("a command starts with a program: `[python3, script.py]`"));
    }
    Ok(argv.value.into_iter().map(|word| word.0).collect())
}

pub fn tool_names(tools: &Toolbox) -> impl Iterator<Item = &str> {
    tools.schemas().iter().map(|schema| schema.name.as_str())
}

/// Gives expected arguments the types that the tool declares: an unquoted id is text if the tool
/// takes text, and a table's cell is a number if it takes a number.
pub fn typed_arguments(arguments: Map<String, Value>, schema: Option<&ToolSchema>) -> Value {
    let mut arguments = Value::Object(arguments);
    if let Some(schema) = schema {
        conform(&mut arguments, &schema.parameters.value());
    }
    arguments
}

fn conform(value: &mut Value, schema: &Value) {
    match (&mut *value, schema["type"].as_str()) {
        (Value::Object(fields), _) => {
            fields.iter_mut().for_each(|(name, field)| conform(field, &schema["properties"][name]));
        }
        (Value::Array(items), _) => items.iter_mut().for_each(|item| conform(item, &schema["items"])),
        (Value::Number(_) | Value::Bool(_), Some("string")) => *value = value.to_string().into(),
        (Value::String(text), Some("number" | "integer" | "boolean" | "array" | "object")) => {
            if let Ok(typed) = serde_json::from_str(text) {
                *value = typed;
            }
        }
        _ => {}
    }
}

/// Stands for all that the tools tell the model and answer.
pub fn digest<'a>(tools: impl IntoIterator<Item = &'a Arc<Tool>>) -> Digest {
    let mut all = Digester::default();
    for tool in tools {
        let ToolSchema { name, description, parameters } = &tool.schema;
        all = all.text(name).text(description).digest(parameters.digest()).digest(tool.definition);
        let marks = [(tool.needs_approval, "approval"), (tool.returns_json, "json")];
        all = marks.iter().filter(|(is_set, _)| *is_set).fold(all, |all, (_, mark)| all.text(mark));
        all = tool.faults.iter().fold(all, |all, faults| all.digest(faults.digest()));
        for Canned { when, output, times } in &tool.responses {
            all = times.iter().fold(all, |all, times| all.number(*times));
            all = all.digest(Json::of(when).digest()).text(&output.content).number(output.is_error.into());
        }
    }
    all.finish()
}
