//! Builds checks from what `expect` says, and refuses those that could not tell good from bad.

use std::sync::Arc;

use super::expectation::{
    Bare, CallEntry, CalledEntry, CallsEntry, CheckEntry, CommandEntry, Expectation, JudgeEntry, Number,
};
use super::loader::Loader;
use super::matchers::{file_path, take_matchers, take_selector};
use super::tools::{Argv, backend_digests, tool_names, typed_arguments, words};
use crate::chat::Digest;
use crate::check::{
    Bounds, Check, Checker, FINISHES, FileState, Limit, Matcher, Order, Rubric, Scale, Selector, Source,
    Test, WantedCall,
};
use crate::tool::{Backend, Tool, Toolbox, Workspace};
use crate::trace::{Ending, FileKind, given_agent_name};
use crate::yaml::{Brief, Problem, Result, Span, Spanned, suggest};

/// A check with the place to blame if it does not suit a case.
#[derive(Clone)]
pub struct Expected {
    pub check: Arc<Check>,
    span: Span,
}

impl Expected {
    /// A check on a file that no tool could reach would pass or fail whatever the agent did.
    pub fn require_files(&self, workspace: Option<&Workspace>) -> Result<()> {
        let mut problem = None;
        self.check.test.visit(true, &mut |test, _| match (test, workspace) {
            (Test::File(..) | Test::Value(Selector { source: Source::File(_), .. }, _), None) => {
                problem = Some("a check on a file needs a `workspace`".to_owned());
            }
            (Test::File(path, FileState::Unchanged), Some(workspace))
                if workspace.find(&[], path).is_none_or(|(kind, _)| kind == FileKind::Folder) =>
            {
                problem = Some(format!("the workspace does not start with a file `{path}`"));
            }
            _ => {}
        });
        problem.map_or(Ok(()), |problem| Err(self.span.problem(problem)))
    }

    /// A tool that the agent lacks may be forbidden, unless the name looks like a slip.
    pub fn require_tools(&self, tools: &Toolbox) -> Result<()> {
        let mut unknown = None;
        let mut require = |name: &str, is_needed: bool| {
            let is_slip = |known: &str| {
                strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) <= name.len() / 7
            };
            if tools.get(name).is_none() && (is_needed || tool_names(tools).any(is_slip)) {
                unknown.get_or_insert_with(|| name.to_owned());
            }
        };
        self.check.test.visit(true, &mut |test, wanted| match test {
            Test::Called(call, times) => require(&call.tool, times.contain(0) != wanted),
            Test::Route(_, calls) => calls.iter().for_each(|call| require(&call.tool, true)),
            Test::Value(Selector { source: Source::Arguments(tool) | Source::Result(tool), .. }, _) => {
                require(tool, true)
            }
            _ => {}
        });
        unknown.map_or(Ok(()), |name| {
            Err(self
                .span
                .problem(format!("the agent has no tool `{name}`{}", suggest(&name, tool_names(tools)))))
        })
    }
}

/// Adds to a case's `checks`, giving each a name that none before it has.
pub fn add_checks(
    loader: &mut Loader<'_>,
    checks: &mut Vec<Expected>,
    entries: Vec<Expectation>,
    turn: Option<usize>,
    tools: &Toolbox,
) -> Result<()> {
    for entry in entries {
        checks.push(build_check(loader, entry, turn, tools, checks)?);
    }
    Ok(())
}

pub fn build_check(
    loader: &mut Loader<'_>,
    mut entry: Expectation,
    turn: Option<usize>,
    tools: &Toolbox,
    earlier: &[Expected],
) -> Result<Expected> {
    let span = entry.span;
    let given = match &mut entry.entry {
        Brief::Full(entry) => entry.name.take().map(|name| given_name(name, earlier)).transpose()?,
        Brief::Short(_) => None,
    };
    let written = Digest(entry.fingerprint.0).then(Digest(turn.map_or(0, |turn| turn as u128 + 1)));
    let is_same = |(known, check): &&(Digest, Arc<Check>)| {
        *known == written
            && given.as_ref().map_or(!is_taken(&check.name, earlier), |name| *name == check.name)
    };
    if let Some((_, check)) = loader.last_row.get(&span).filter(is_same) {
        return Ok(Expected { check: Arc::clone(check), span });
    }
    loader.sources.take_digest();
    let mut test = build_test(loader, entry, tools)?;
    if given.is_some() {
        read_its_score(&mut test);
    }
    let digest = written.then(loader.sources.take_digest());
    let name = given.unwrap_or_else(|| derived_name(&test, turn, earlier));
    let check = Arc::new(Check { name, place: loader.sources.place(span), turn, digest, test });
    loader.last_row.insert(span, (written, Arc::clone(&check)));
    Ok(Expected { check, span })
}

/// A name on a program's check says that the score which it prints is to be kept.
fn read_its_score(test: &mut Test) {
    match test {
        Test::Agent(_, test) => read_its_score(test),
        Test::Command(checker) => checker.is_graded = true,
        _ => {}
    }
}

fn is_taken(name: &str, earlier: &[Expected]) -> bool {
    name == FINISHES || earlier.iter().any(|other| *other.check.name == *name)
}

fn given_name(name: Spanned<String>, earlier: &[Expected]) -> Result<Arc<str>> {
    match name.trim() {
        "" => Err(name.span.problem("the check's name is empty")),
        taken if is_taken(taken, earlier) => {
            Err(name.span.problem(format!("another check of this case is named `{taken}`")))
        }
        free => Ok(free.into()),
    }
}

/// The second check of a kind is `contains 2`, and one under a turn is `turn 1 contains`.
fn derived_name(test: &Test, turn: Option<usize>, earlier: &[Expected]) -> Arc<str> {
    let kind = match turn {
        Some(turn) => format!("turn {} {}", turn + 1, test.default_name()),
        None => test.default_name(),
    };
    let number = |other: &Expected| match other.check.name.strip_prefix(&kind)? {
        "" => Some(1),
        rest => rest.strip_prefix(' ')?.parse::<u32>().ok(),
    };
    match earlier.iter().filter_map(number).max() {
        Some(last) => format!("{kind} {}", u64::from(last) + 1).into(),
        None => kind.into(),
    }
}

fn build_test(
    loader: &mut Loader<'_>,
    Expectation { span, entry, .. }: Expectation,
    tools: &Toolbox,
) -> Result<Test> {
    let mut entry = match entry {
        Brief::Short(Bare::Json) => return Ok(Test::Value(Selector::default(), Matcher::Json(None))),
        Brief::Short(Bare::NoLoops) => return Ok(Test::NoLoops),
        Brief::Short(Bare::Grounded) => return Ok(Test::Grounded(String::new())),
        Brief::Short(Bare::NoSecrets) => return Ok(Test::NoSecrets),
        Brief::Full(entry) => entry,
    };
    if let Some(name) = entry.name.take() {
        return Err(name
            .span
            .problem("only a whole check has a `name`; put it beside `not`, `any` or `all`"));
    }
    let mut tests = take_tests(loader, &mut entry, span, tools).map_err(|problem| problem.or_at(span))?;
    let Some(test) = tests.pop() else {
        return Err(span.problem(
            "this check tests nothing; give it a key such as `contains` or `called`, with a value",
        ));
    };
    if !tests.is_empty() {
        return Err(span.problem("a check holds one test; start each with its own `-`"));
    }
    let unused = [
        ("args_of", entry.args_of.is_some()),
        ("result_of", entry.result_of.is_some()),
        ("file", entry.file.is_some()),
        ("path", entry.path.is_some()),
        ("every", entry.every),
        ("ignore_case", entry.ignore_case),
        ("at_least", entry.at_least.is_some()),
        ("within", entry.within.is_some()),
    ];
    match unused.iter().find(|(_, is_given)| *is_given) {
        Some((key, _)) => Err(span.problem(format!("`{key}` has no effect on this kind of check"))),
        None => match entry.agent.take() {
            None => Ok(test),
            Some(name) => {
                let given =
                    given_agent_name(&name).ok_or_else(|| name.span.problem("the agent's name is empty"))?;
                Ok(Test::Agent((*given).into(), test.into()))
            }
        },
    }
}

/// Takes every test out of `entry`, leaving the options that none of them used.
fn take_tests(
    loader: &mut Loader<'_>,
    entry: &mut CheckEntry,
    span: Span,
    tools: &Toolbox,
) -> Result<Vec<Test>> {
    let mut tests = Vec::with_capacity(1);
    for matcher in take_matchers(loader, entry, span)? {
        tests.push(Test::Value(take_selector(loader, entry)?, matcher));
    }
    for (path, state) in
        [(entry.exists.take(), FileState::Exists), (entry.unchanged.take(), FileState::Unchanged)]
    {
        tests.extend(path.map(file_path).transpose()?.map(|path| Test::File(path, state)));
    }
    let limits = [
        entry.max_rounds.map(Limit::Rounds),
        entry.max_tool_calls.map(Limit::ToolCalls),
        entry.max_tokens.map(Limit::Tokens),
        entry.max_cost.map(|dollars| Limit::Cost(dollars.0.into())),
        entry.max_latency.map(|time| Limit::Latency(time.0)),
    ];
    tests.extend(limits.into_iter().flatten().map(Test::Limit));
    tests.extend(entry.no_loops.map(|on| switched(on, Test::NoLoops)).transpose()?);
    tests.extend(entry.no_secrets.map(|on| switched(on, Test::NoSecrets)).transpose()?);
    match entry.grounded.take() {
        Some(Brief::Short(on)) => tests.push(switched(on, Test::Grounded(String::new()))?),
        Some(Brief::Full(grounded)) => tests.push(Test::Grounded(grounded.allow.join("; "))),
        None => {}
    }
    if let Some(endings) = entry.ending.take() {
        if endings.is_empty() || endings.contains(&Ending::Error) {
            return Err(Problem::new(
                "name an ending other than `error`, which means that the trial has no result",
            ));
        }
        tests.push(Test::Ending(endings.to_vec()));
    }
    tests.extend(entry.called.take().map(|called| build_called(called, tools)).transpose()?);
    tests.extend(entry.calls.take().map(|calls| build_route(calls, tools)).transpose()?);
    if let Some(judge) = entry.judge.take() {
        tests.push(build_judge(loader, judge, entry.at_least.take())?);
    }
    if let Some(command) = entry.command.take() {
        tests.push(build_command_check(loader, command, entry.at_least.take())?);
    }
    if let Some(inner) = entry.not.take() {
        tests.push(Test::Not(build_inner(loader, *inner, tools)?.into()));
    }
    tests.extend(entry.any.take().map(|group| build_group(loader, group, tools)).transpose()?.map(Test::Any));
    tests.extend(entry.all.take().map(|group| build_group(loader, group, tools)).transpose()?.map(Test::All));
    Ok(tests)
}

fn build_group(loader: &mut Loader<'_>, entries: Vec<Expectation>, tools: &Toolbox) -> Result<Vec<Test>> {
    if entries.is_empty() {
        return Err(Problem::new("this list of checks is empty"));
    }
    entries.into_iter().map(|entry| build_inner(loader, entry, tools)).collect()
}

/// A check under `not`, `any` or `all`, where a score counts only as a pass or a failure.
fn build_inner(loader: &mut Loader<'_>, entry: Expectation, tools: &Toolbox) -> Result<Test> {
    let (span, test, only_scores) = (entry.span, build_test(loader, entry, tools)?, &mut false);
    test.visit(true, &mut |test, _| {
        *only_scores |=
            matches!(test, Test::Judge(rubric) if rubric.scale.is_some() && rubric.at_least.is_none());
    });
    if *only_scores {
        return Err(span.problem("under `not`, `any` or `all`, a judge with a `scale` needs `at_least`"));
    }
    Ok(test)
}

fn threshold(inside: Option<Number>, beside: Option<Number>) -> Result<Option<f64>> {
    match (inside, beside) {
        (Some(_), Some(_)) => Err(Problem::new("`at_least` is given twice")),
        _ => Ok(inside.or(beside).map(|least| least.0)),
    }
}

fn build_called(entry: Brief<Spanned<String>, CalledEntry>, tools: &Toolbox) -> Result<Test> {
    let (call, times) = match entry {
        Brief::Short(tool) => (CallEntry { tool, args: None }, None),
        Brief::Full(CalledEntry { tool, args, times }) => (CallEntry { tool, args }, times),
    };
    let times = match times {
        None => Bounds { min: Some(1), max: None },
        Some(Brief::Short(count)) => Bounds { min: Some(count), max: Some(count) },
        Some(Brief::Full(range)) => range.bounds()?,
    };
    if times == (Bounds { min: Some(0), max: None }) {
        return Err(Problem::new("every run makes at least 0 calls; add a `max`"));
    }
    Ok(Test::Called(build_wanted_call(call, tools)?.into(), times))
}

fn build_wanted_call(CallEntry { tool, args }: CallEntry, tools: &Toolbox) -> Result<WantedCall> {
    if tool.trim().is_empty() {
        return Err(tool.span.problem("the tool's name is empty"));
    }
    let arguments = args.map(|args| typed_arguments(args, tools.get(&tool).map(|tool| &tool.schema)));
    Ok(WantedCall { tool: tool.value, arguments })
}

fn build_route(entry: CallsEntry, tools: &Toolbox) -> Result<Test> {
    let orders = [
        (Order::Exactly, entry.exactly),
        (Order::InOrder, entry.in_order),
        (Order::AnyOrder, entry.any_order),
        (Order::AtLeast, entry.at_least),
        (Order::Only, entry.only),
    ];
    let mut given = orders.into_iter().filter_map(|(order, calls)| Some((order, calls?)));
    let (Some((order, calls)), None) = (given.next(), given.next()) else {
        return Err(Problem::new(
            "`calls` takes one of `exactly`, `in_order`, `any_order`, `at_least` and `only`",
        ));
    };
    if calls.is_empty() && matches!(order, Order::InOrder | Order::AtLeast) {
        return Err(Problem::new("this list of calls is empty, so every run would pass"));
    }
    let wanted = |call| match call {
        Brief::Short(tool) => build_wanted_call(CallEntry { tool, args: None }, tools),
        Brief::Full(call) => build_wanted_call(call, tools),
    };
    Ok(Test::Route(order, calls.into_iter().map(wanted).collect::<Result<_>>()?))
}

fn build_command_check(
    loader: &mut Loader<'_>,
    entry: Brief<Argv, CommandEntry>,
    beside: Option<Number>,
) -> Result<Test> {
    let CommandEntry { run, with, timeout, at_least } = match entry {
        Brief::Short(run) => CommandEntry { run, with: None, timeout: None, at_least: None },
        Brief::Full(entry) => entry,
    };
    let (span, folder) = (run.span, loader.sources.folder(run.span).to_owned());
    let argv = words(run)?;
    let (files, code) =
        backend_digests(loader, span, &Backend::Command { argv: argv.clone(), folder: folder.clone() })?;
    loader.sources.note(files);
    let timeout = timeout.map_or(Tool::DEFAULT_TIMEOUT, |timeout| timeout.0);
    let at_least = threshold(at_least, beside)?;
    Ok(Test::Command(
        Checker { argv, folder, timeout, with, code, is_graded: at_least.is_some(), at_least }.into(),
    ))
}

fn build_judge(loader: &mut Loader<'_>, entry: JudgeEntry, beside: Option<Number>) -> Result<Test> {
    let JudgeEntry { rubric, model, params, attachments, scale, at_least } = entry;
    let scale = match scale.as_deref() {
        None => None,
        Some(&[worst, best]) if worst < best => Some(Scale { worst, best }),
        Some(_) => {
            return Err(Problem::new("a `scale` is the worst score and a higher best one, such as `[1, 5]`"));
        }
    };
    let at_least = threshold(at_least, beside)?;
    match (scale, at_least) {
        (None, Some(_)) => {
            return Err(Problem::new("a judge gives a score only with a `scale`, such as `[1, 5]`"));
        }
        (Some(Scale { worst, best }), Some(least)) if least <= worst || least > best => {
            let who = if least > best { "no" } else { "every" };
            return Err(Problem::new(format!("{who} score from {worst} to {best} is at least {least}")));
        }
        _ => {}
    }
    let text = loader.sources.text(rubric)?;
    if text.trim().is_empty() {
        return Err(Problem::new("the rubric is empty"));
    }
    let model = loader.endpoints.model(&model.0).map_err(|why| model.span.problem(why))?;
    Ok(Test::Judge(
        Rubric { text, model, params, sees_attachments: attachments.unwrap_or(true), scale, at_least }.into(),
    ))
}

fn switched(on: bool, test: Test) -> Result<Test> {
    if on {
        Ok(test)
    } else {
        Err(Problem::new("`false` tests nothing; remove the check, or put it under `not`"))
    }
}
