//! The `cases` key.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Case;
use super::agent::{ModelName, Params, read_prompt, request_fields, resolve_model};
use super::checks::{Expected, add_checks};
use super::content::{Content, read_input};
use super::expectation::Expectation;
use super::history::{Message, build_history};
use super::loader::Loader;
use super::program::{self, AgentKinds, EnvEntry, build_variables};
use super::sources::Text;
use super::tool_setup::{Answers, WorkspaceEntry, build_answers, build_workspace};
use super::tools::{self, ToolEntry, build_toolbox};
use crate::agent::{Attached, Helper, Prompt, Prompts, SimulatedUser, Task};
use crate::chat::{Part, excerpt};
use crate::tool::{Setting, Toolbox};
use crate::yaml::{Brief, Node, OneOrMany, Result, Span, Spanned, flag};

const MAX_TAG_CHARS: usize = 100;
const MAX_TRIALS: u32 = 10_000;

/// An input with its checks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseEntry {
    /// Its name in reports and in the baseline. The default is the start of its input.
    name: Option<Spanned<String>>,
    /// A CSV, TSV, xlsx, JSON, JSONL or YAML file, or a gzipped one. Each row makes a case, with `{{ column }}` filled in.
    #[serde(rename = "dataset")]
    _dataset: Option<String>,
    /// The sheet of a workbook that has several.
    #[serde(rename = "sheet")]
    _sheet: Option<String>,
    /// The names of the columns, for a table with no header.
    #[serde(rename = "columns")]
    _columns: Option<Vec<String>>,
    /// The encoding of a dataset that is not UTF-8, such as `gbk` or `windows-1252`.
    #[serde(rename = "encoding")]
    _encoding: Option<String>,
    /// By column, a regular expression whose first group is used in place of the cell.
    #[serde(rename = "extract")]
    _extract: Option<HashMap<String, String>>,
    /// Labels to select it by with `--tag`. Reports have a row for each. Commas part several in one text.
    tags: Option<OneOrMany<Spanned<String>>>,
    /// The user's message.
    #[serde(rename = "input")]
    _input: Option<Content>,
    /// Several messages from the user, each sent after the answer to the one before.
    #[serde(rename = "turns")]
    _turns: Option<Vec<Brief<Content, Turn>>>,
    /// A model that plays the user, after any `input` or `turns`.
    user: Option<UserEntry>,
    /// The conversation before the first message.
    #[serde(default)]
    history: Vec<Message>,
    /// Ask the agent only for its next action, and run no tool. The case then needs only a `history`.
    #[serde(default)]
    one_round: bool,
    /// More tools, or changes to the suite's.
    #[serde(default)]
    tools: Vec<Spanned<ToolEntry>>,
    /// Another folder for the trial to start with, or `{ files }` beside the suite's.
    workspace: Option<WorkspaceEntry>,
    /// Answers to requests for approval, tried before the suite's.
    approve: Option<Answers>,
    /// More variables for the program.
    #[serde(default)]
    env: EnvEntry,
    /// Checks on the whole trial, beside the suite's.
    #[serde(default)]
    expect: Vec<Expectation>,
    /// How many samples to take, in place of the suite's number.
    trials: Option<Trials>,
    /// The reason not to run it.
    #[schemars(with = "Option<Brief<String, bool>>")]
    skip: Option<String>,
    /// Whether it must pass in every trial, whatever the baseline says.
    #[serde(default)]
    critical: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Turn {
    /// The user's message.
    #[serde(rename = "input")]
    _input: Content,
    /// Checks on this turn alone.
    #[serde(default)]
    expect: Vec<Expectation>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "NonZeroU32")]
#[schemars(inline)]
pub struct Trials(pub u32);

impl TryFrom<NonZeroU32> for Trials {
    type Error = String;

    fn try_from(count: NonZeroU32) -> Result<Self, String> {
        if count.get() > MAX_TRIALS {
            Err(format!("a case has at most {MAX_TRIALS} trials"))
        } else {
            Ok(Self(count.get()))
        }
    }
}

/// What every case gets from its suite.
pub struct Inherited {
    pub tools: Arc<Toolbox>,
    pub checks: Vec<Expected>,
    pub trials: u32,
    pub agents: AgentKinds,
}

/// The names in use, each with where it was given and how many unnamed cases would have had it.
type Names = HashMap<Arc<str>, (Span, u32)>;

pub fn build_cases(loader: &mut Loader<'_>, entries: Vec<Node>, inherited: &Inherited) -> Result<Vec<Case>> {
    let mut cases = Vec::with_capacity(entries.len());
    let mut names = Names::with_capacity(entries.len());
    for mut entry in entries {
        loader.last_row.clear();
        loader.attachments.dataset = None;
        match entry.take("dataset") {
            None if let Some(key) = super::dataset::KEYS.iter().find(|key| entry.get(key).is_some()) => {
                return Err(entry
                    .span
                    .problem(format!("`{key}` says how to read a `dataset`, and this case has none")));
            }
            None => cases.push(build_case(loader, &entry, inherited, &mut names)?),
            Some(file) => {
                let path = loader.sources.resolve(file.span, &file.read::<String>()?);
                loader.attachments.dataset = Some(path.clone());
                loader.sources.datasets.push(path.clone());
                let add =
                    |row: &Node| build_case(loader, row, inherited, &mut names).map(|case| cases.push(case));
                super::dataset::expand(&path, entry, add).map_err(|problem| problem.or_at(file.span))?;
            }
        }
    }
    Ok(cases)
}

fn build_case(
    loader: &mut Loader<'_>,
    node: &Node,
    inherited: &Inherited,
    names: &mut Names,
) -> Result<Case> {
    let (span, entry) = (node.span, node.read::<CaseEntry>()?);
    let place = loader.sources.place(span);
    let (mut tools, mut setup) = (Arc::clone(&inherited.tools), Default::default());
    if !entry.tools.is_empty() {
        tools = Arc::new(build_toolbox(loader, &inherited.tools, entry.tools)?);
        let is_own = |tool: &&Arc<_>| !inherited.tools.tools().iter().any(|shared| Arc::ptr_eq(shared, tool));
        setup = tools::digest(tools.tools().iter().filter(is_own));
    }
    if entry.approve.is_some() || entry.workspace.is_some() {
        let shared = inherited.tools.setting.workspace.as_ref();
        let workspace = entry.workspace.map(|entry| build_workspace(loader, entry, shared)).transpose()?;
        let own = Setting { answers: build_answers(entry.approve), workspace, ..Setting::default() };
        setup = own.digest(setup);
        let setting = &mut Arc::make_mut(&mut tools).setting;
        setting.answers.splice(..0, own.answers);
        setting.workspace = own.workspace.or(setting.workspace.take());
    }

    let mut checks = inherited.checks.clone();
    let (mut turns, mut attached) = (Vec::with_capacity(1), Attached::new());
    let user = entry.user.map(|user| build_simulated_user(loader, user).map(Box::new)).transpose()?;
    let needs_no_input = user.is_some() || entry.one_round && !entry.history.is_empty();
    let given = |key| node.get(key).filter(|value| !value.is_null());
    let written = match (given("input"), given("turns")) {
        (None, None) if needs_no_input => Vec::new(),
        (input, turns) => read_turns(span, input, turns)?,
    };
    if entry.one_round && user.is_some() {
        return Err(span.problem("a `one_round` case has no simulated `user`"));
    }
    if entry.one_round && written.len() > 1 {
        return Err(span.problem("a `one_round` case has one `input` at most; put the rest in `history`"));
    }
    for (index, (input, expect)) in written.into_iter().enumerate() {
        let (words, parts) = read_user_message(loader, &input)?;
        turns.push(words);
        attached.extend(parts.map(|parts| (index, parts)));
        add_checks(loader, &mut checks, expect, Some(index), &tools)?;
    }
    add_checks(loader, &mut checks, entry.expect, None, &tools)?;
    let is_unnamed = entry.name.is_none();
    let name = assign_name(loader, entry.name, opening(&turns, user.as_deref()), span, names)?;
    let skip = entry.skip.and_then(|reason| match flag(&reason) {
        Some(skipped) => skipped.then(|| "no reason given".to_owned()),
        None => Some(reason).filter(|reason| !reason.trim().is_empty()),
    });
    if skip.is_none() {
        if checks.is_empty() {
            return Err(
                span.problem(format!("the case `{name}` has no checks, so it could not fail; add `expect`"))
            );
        }
        let workspace = tools.setting.workspace.as_deref();
        checks.iter().try_for_each(|check| check.require_files(workspace))?;
        if loader.owns_tools && tools.setting.servers.is_empty() {
            checks.iter().try_for_each(|check| check.require_tools(&tools))?;
        }
    }
    let checks = checks.iter().map(|expected| Arc::clone(&expected.check)).collect();
    let trials = loader.overrides.trials.or(entry.trials.map(|trials| trials.0)).unwrap_or(inherited.trials);
    let history = given("history").map(Node::unpacked);
    let history = build_history(loader, history.as_ref().and_then(Node::items).unwrap_or_default())?;
    let task = Task { history, turns, attached, user, one_round: entry.one_round };
    let env = build_variables(loader, &entry.env)?;
    let setup = program::with_variables(setup, &env);
    let case = Case {
        name,
        is_unnamed,
        place,
        tags: read_tags(loader, entry.tags.as_deref().unwrap_or_default())?,
        task,
        tools,
        env,
        setup,
        checks,
        trials,
        skip,
        critical: entry.critical,
    };
    inherited.agents.check_case(&case, span).map(|()| case)
}

/// Its words, and all its parts if some are images or PDFs.
fn read_user_message(loader: &mut Loader<'_>, input: &Node) -> Result<(String, Option<Vec<Arc<Part>>>)> {
    let parts = read_input(loader, input)?;
    let words: String = parts.iter().filter_map(|part| crate::wire::content::spoken(part)).collect();
    let parts = Some(parts).filter(|parts| parts.iter().any(|part| part.attachment().is_some()));
    if words.trim().is_empty() && parts.is_none() {
        return Err(input.span.problem("the input is empty"));
    }
    loader.patterns.refuse_swallowing(&words, input.span)?;
    Ok((words, parts))
}

/// The text that an unnamed case is called after.
pub fn opening<'a>(turns: &'a [String], user: Option<&'a SimulatedUser>) -> &'a str {
    let opening = turns.first().or(user.map(|user| &user.goal)).map_or("one round", String::as_str);
    if opening.is_empty() { "attachment" } else { opening }
}

pub fn default_name(opening: &str) -> String {
    excerpt(&opening.split_whitespace().take(40).collect::<Vec<_>>().join(" "), 40).into_owned()
}

fn assign_name(
    loader: &Loader<'_>,
    given: Option<Spanned<String>>,
    input: &str,
    case: Span,
    names: &mut Names,
) -> Result<Arc<str>> {
    let Spanned { span, value: name } = given.unwrap_or_else(|| {
        let mut name = default_name(&loader.patterns.masked(input));
        if let Some((_, uses)) = names.get_mut(name.as_str()) {
            *uses += 1;
            name = format!("{name} ({uses})");
        }
        Spanned { span: case, value: name }
    });
    check_name(&name, span)?;
    let name: Arc<str> = name.trim().into();
    match names.insert(Arc::clone(&name), (span, 1)) {
        None => Ok(name),
        Some((first, _)) if first == span => {
            Err(span.problem(format!("an earlier row is also named `{name}`")))
        }
        Some((first, _)) => Err(span.problem(format!(
            "there is already a case named `{name}`, at {}",
            loader.sources.mention(first)
        ))),
    }
}

/// Each of the user's messages as it is written, with its checks.
fn read_turns(
    case: Span,
    input: Option<&Node>,
    turns: Option<&Node>,
) -> Result<Vec<(Node, Vec<Expectation>)>> {
    let turn = |turn: &Node| match turn.get("input") {
        Some(input) => Ok((input.clone(), turn.read::<Turn>()?.expect)),
        None => Ok((turn.clone(), Vec::new())),
    };
    match (input, turns.map(Node::unpacked).as_ref().and_then(Node::items)) {
        (Some(input), None) => Ok(vec![(input.clone(), Vec::new())]),
        (Some(input), Some(_)) => Err(input.span.problem("give `input` or `turns`, not both")),
        (None, Some(turns)) if !turns.is_empty() => turns.iter().map(turn).collect(),
        (None, _) => Err(case.problem("this case needs an `input` or `turns`")),
    }
}

/// A cell may hold several, also as pandas prints a list: `['refund', 'zh']`.
fn read_tags(loader: &Loader<'_>, written: &[Spanned<String>]) -> Result<Vec<Arc<str>>> {
    let mut tags = Vec::new();
    for Spanned { span, value: text } in written {
        let list = text.trim().strip_prefix('[').and_then(|list| list.strip_suffix(']'));
        for tag in list.unwrap_or(text).split([',', ';', '|', '\n', '，', '、', '；']).map(str::trim) {
            let tag = if list.is_some() { tag.trim_matches(['\'', '"']) } else { tag };
            if tag.chars().count() > MAX_TAG_CHARS || tag.contains(char::is_control) {
                return Err(
                    span.problem(format!("a tag is plain text of at most {MAX_TAG_CHARS} characters"))
                );
            }
            tags.extend((!tag.is_empty()).then(|| Arc::from(loader.patterns.masked(tag))));
        }
    }
    tags.sort_unstable();
    tags.dedup();
    Ok(tags)
}

pub fn check_name(name: &str, span: Span) -> Result<()> {
    if name.trim().is_empty() || name.trim().contains(char::is_control) {
        return Err(span.problem("a name is one line of text, and not empty"));
    }
    Ok(())
}

/// A model that plays the user, after any `input` or `turns`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UserEntry {
    /// What the user wants, and the details that it knows. The agent never sees this.
    goal: Text,
    /// The model, as `provider/name`. It is the same for every variant.
    model: ModelName,
    params: Option<Params>,
    /// The most messages that it writes. The default is 8.
    max_turns: Option<NonZeroU32>,
    /// Its system prompt, with `{goal}` in it.
    prompt: Option<Text>,
}

fn build_simulated_user(loader: &mut Loader<'_>, entry: UserEntry) -> Result<SimulatedUser> {
    let span = entry.goal.span;
    let goal = loader.sources.text(entry.goal)?;
    if goal.trim().is_empty() {
        return Err(span.problem("the goal is empty"));
    }
    let mut prompts = Prompts::default();
    if let Some(text) = entry.prompt {
        prompts.set(Prompt::User, &read_prompt(loader, Prompt::User, text)?);
    }
    let player = Helper {
        model: resolve_model(loader, &entry.model)?,
        params: request_fields(entry.params.as_ref())?,
    };
    Ok(SimulatedUser {
        goal,
        player,
        prompts,
        max_turns: entry.max_turns.map_or(8, |turns| turns.get().into()),
    })
}
