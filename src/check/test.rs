//! What a check tests, and the logic of `not`, `any` and `all`.

use super::conduct::{EndsAs, Grounded, NoLoops, NoSecrets};
use super::file::{FileIs, FileState};
use super::limit::Within;
use super::masked;
use super::route::{Called, Follows};
use super::scope::{NO_CONTENT, Scope};
use super::selector::Matches;
use super::verdict::{Claim, Miss, Verdict, listed};
use super::{Bounds, Checker, Limit, Matcher, Order, Rubric, Selector, Source, WantedCall};
use crate::chat::Digest;
use crate::matching::mentions_placeholder;
use crate::trace::{AgentUse, Ending, Gap, steps_of_agent};

#[derive(Clone, Debug)]
pub enum Test {
    Value(Selector, Matcher),
    Called(Box<WantedCall>, Bounds<u64>),
    Route(Order, Vec<WantedCall>),
    File(Box<str>, FileState),
    Limit(Limit),
    Ending(Vec<Ending>),
    NoLoops,
    /// Holds more text that the answer's figures may come from.
    Grounded(String),
    NoSecrets,
    Judge(Box<Rubric>),
    Command(Box<Checker>),
    /// The test on one agent's part of the trace.
    Agent(Box<str>, Box<Test>),
    Not(Box<Test>),
    Any(Vec<Test>),
    All(Vec<Test>),
}

impl Test {
    /// Calls `visitor` with each simple test, and whether it is wanted true or, under `not`, false.
    pub fn visit<'a>(&'a self, wanted: bool, visitor: &mut impl FnMut(&'a Test, bool)) {
        match self {
            Self::Not(test) => test.visit(!wanted, visitor),
            Self::Agent(_, test) => test.visit(wanted, visitor),
            Self::Any(tests) | Self::All(tests) => tests.iter().for_each(|test| test.visit(wanted, visitor)),
            test => visitor(test, wanted),
        }
    }

    /// Whether it gives a score. One under `not`, `any` or `all` only passes or fails.
    pub fn is_graded(&self) -> bool {
        match self {
            Self::Agent(_, test) => test.is_graded(),
            Self::Judge(rubric) => rubric.scale.is_some(),
            Self::Command(checker) => checker.is_graded,
            _ => false,
        }
    }

    /// Each test under `not`, `any` and `all`, with the id that [`Self::run`] gives it and whether it is wanted true.
    pub(super) fn simple(&self, id: Digest, wanted: bool) -> Vec<(&Self, Digest, bool)> {
        match self {
            Self::Not(test) => test.simple(id, !wanted),
            Self::Any(tests) | Self::All(tests) => {
                numbered(tests, id).flat_map(|(test, id)| test.simple(id, wanted)).collect()
            }
            test => vec![(test, id, wanted)],
        }
    }

    /// Whether a simple test looks for a placeholder, which only the masked text has.
    pub(super) fn is_about_placeholders(&self) -> bool {
        let asks =
            |call: &WantedCall| call.arguments.iter().any(|json| mentions_placeholder(&json.to_string()));
        match self {
            Self::Value(_, matcher) => mentions_placeholder(&matcher.describe(true)),
            Self::Called(call, _) => asks(call),
            Self::Route(_, calls) => calls.iter().any(asks),
            Self::Command(checker) => checker.argv.iter().any(|argument| mentions_placeholder(argument)),
            _ => false,
        }
    }

    /// Whether it reads a part of a tool run that only a span shows, and that the span left out.
    fn reads_blank_run(&self, scope: &Scope<'_>) -> bool {
        let mut runs = scope.calls().iter().filter_map(|made| made.run).filter(|run| run.round.is_none());
        let compares = |wanted: &WantedCall, name: &str| wanted.arguments.is_some() && wanted.tool == name;
        runs.any(|run| match self {
            Self::Value(Selector { source: Source::Result(tool), .. }, _) => {
                run.call.name == **tool && run.result.is_empty()
            }
            _ if !run.call.arguments.is_empty() => false,
            Self::Value(Selector { source: Source::Arguments(tool), .. }, _) => run.call.name == **tool,
            Self::Called(wanted, _) => compares(wanted, &run.call.name),
            Self::Route(_, all) => all.iter().any(|wanted| compares(wanted, &run.call.name)),
            _ => false,
        })
    }

    /// What a simple test needs and the trace does not hold. Taking it for empty would pass every `not`.
    fn lacking(&self, scope: &Scope<'_>) -> Option<&'static str> {
        match self {
            Self::Agent(..) | Self::Not(_) | Self::Any(_) | Self::All(_) | Self::Ending(_) => None,
            Self::File(..) | Self::Value(Selector { source: Source::File(_), .. }, _) => {
                let is_unread = scope.evidence.trace.header.gaps.contains(&crate::trace::Gap::Files);
                let unread = is_unread.then_some("the workspace could not be read");
                unread.or(scope.evidence.files.is_none().then_some("the trace has no workspace"))
            }
            Self::Limit(_) if scope.lacks(Gap::Start) => Some(super::unseen::NO_START),
            _ if scope.lacks(Gap::Unasked) && self.reads_blank_run(scope) => {
                Some("a span of the tool does not hold its arguments or its result")
            }
            Self::Limit(_) if scope.lacks(Gap::Totals) => {
                Some("the rounds disagree with their source's own total")
            }
            Self::Limit(limit) if !matches!(limit, Limit::ToolCalls(_)) => None,
            Self::Grounded(_) | Self::Judge(_) if scope.lacks(Gap::Inputs) => {
                Some("the trace does not hold all that the model was sent")
            }
            _ if scope.lacks(Gap::Replies) => Some("the trace does not hold all that the model wrote"),
            _ => (!scope.has_content()).then_some(NO_CONTENT),
        }
    }

    /// Passes when the test comes out as `wanted`. An error is neither true nor false. `id` stands for
    /// the test, and is the same in every run.
    pub(super) async fn run(&self, id: Digest, scope: &Scope<'_>, wanted: bool) -> Verdict {
        let error = |cause: &str| Miss::error(format!("`{}` can be checked", self.default_name()), cause);
        if let Some(cause) = self.lacking(scope) {
            return Err(error(cause));
        }
        let verdict = match self {
            Self::Agent(name, test) => Box::pin(of_agent(name, test, id, scope, wanted)).await,
            Self::Not(test) => Box::pin(test.run(id, scope, !wanted)).await,
            Self::Any(tests) if wanted => Box::pin(some(tests, id, scope, wanted)).await,
            Self::All(tests) if !wanted => Box::pin(some(tests, id, scope, wanted)).await,
            Self::Any(tests) | Self::All(tests) => Box::pin(each(tests, id, scope, wanted)).await,
            _ if scope.evidence.hidden.is_empty() => self.decide(scope, wanted).await,
            _ => Box::pin(masked::run(self, id, scope, wanted)).await,
        };
        if verdict.as_ref().is_err_and(|miss| miss.is_error) {
            return verdict;
        }
        self.doubt(scope, verdict.is_ok() == wanted).map_or(verdict, |cause| Err(error(&cause)))
    }

    /// The verdict of a simple test on the text that the scope has.
    pub(super) async fn decide(&self, scope: &Scope<'_>, wanted: bool) -> Verdict {
        match self {
            Self::Judge(rubric) => Box::pin(rubric.run(scope, wanted)).await,
            Self::Command(checker) => Box::pin(checker.run(scope, wanted)).await,
            // A starting file is not masked, so the words about it are found apart from the verdict.
            Self::Value(selector @ Selector { source: Source::File(_), .. }, matcher)
                if !self.is_about_placeholders() =>
            {
                let verdict = Matches::new(selector, matcher, scope, |text| text).verdict(wanted);
                verdict.map_err(|miss| self.in_masked_words(miss, scope, wanted))
            }
            _ => self.with_claim(scope, |claim| claim.verdict(wanted)),
        }
    }

    /// Says what the masked text shows of a miss that the real text gave.
    pub(super) fn in_masked_words(&self, miss: Miss, scope: &Scope<'_>, wanted: bool) -> Miss {
        let actual = match self.with_claim(scope, |claim| claim.verdict(wanted)) {
            Err(shown) if shown.is_error == miss.is_error => shown.actual,
            _ if miss.is_error => scope.evidence.masks().text(&miss.actual).into_owned(),
            _ => masked::DECIDED_BY_MASKED.into(),
        };
        Miss { actual, ..miss }
    }

    pub(super) fn expected(&self, scope: &Scope<'_>, wanted: bool) -> String {
        match self {
            Self::Command(checker) => checker.expected(scope, wanted),
            _ => self.with_claim(scope, |claim| claim.expected(wanted)),
        }
    }

    /// Lends the statement that a simple test makes, unless a judge or a program decides it.
    fn with_claim<T>(&self, scope: &Scope<'_>, read: impl FnOnce(&dyn Claim) -> T) -> T {
        match self {
            Self::Value(selector, matcher) => {
                read(&Matches::new(selector, matcher, scope, |text| match selector.source {
                    Source::File(_) => scope.evidence.masks().text(&text).into_owned().into(),
                    _ => text,
                }))
            }
            Self::Called(call, times) => read(&Called { call, times: *times, made: scope.calls() }),
            Self::Route(order, calls) => read(&Follows { order: *order, calls, made: scope.calls() }),
            Self::File(path, state) => read(&FileIs { path, state: *state, scope }),
            Self::Limit(limit) => read(&Within::new(*limit, scope)),
            Self::Ending(endings) => read(&EndsAs { endings, actual: scope.ending }),
            Self::NoLoops => read(&NoLoops::new(scope)),
            Self::Grounded(allowed) => read(&Grounded::new(allowed, scope)),
            Self::NoSecrets => read(&NoSecrets::new(scope)),
            Self::Judge(_)
            | Self::Command(_)
            | Self::Agent(..)
            | Self::Not(_)
            | Self::Any(_)
            | Self::All(_) => {
                unreachable!("these make no statement of their own")
            }
        }
    }
}

/// An agent that took no part fails the check, under `not` too, so a wrong name is never a pass.
async fn of_agent(name: &str, test: &Test, id: Digest, scope: &Scope<'_>, wanted: bool) -> Verdict {
    let steps = steps_of_agent(scope.steps, name);
    let Some(own) = scope.of_agent(name, &steps) else {
        let agents = AgentUse::of(scope.steps, scope.evidence.prices);
        let actual = match listed(agents.iter().map(|agent| format!("`{}`", agent.name))) {
            names if names.is_empty() => {
                "no round has an agent's name; only a program's or an import's do".into()
            }
            names => format!("the agents are {names}"),
        };
        return Err(Miss::failure(format!("the agent `{name}` takes part"), actual));
    };
    test.run(id, &own, wanted)
        .await
        .map_err(|miss| Miss { expected: format!("for `{name}`, {}", miss.expected), ..miss })
}

fn numbered(tests: &[Test], id: Digest) -> impl Iterator<Item = (&Test, Digest)> {
    tests.iter().enumerate().map(move |(index, test)| (test, id.then(Digest(index as u128))))
}

/// One failure settles it, even beside an error.
async fn each(tests: &[Test], id: Digest, scope: &Scope<'_>, wanted: bool) -> Verdict {
    let mut verdict = Ok(None);
    for (test, id) in numbered(tests, id) {
        match test.run(id, scope, wanted).await {
            Err(miss) if !miss.is_error => return Err(miss),
            other => verdict = verdict.and(other),
        }
    }
    verdict
}

/// One pass settles it, even beside an error.
async fn some(tests: &[Test], id: Digest, scope: &Scope<'_>, wanted: bool) -> Verdict {
    let mut misses = Vec::new();
    for (test, id) in numbered(tests, id) {
        match test.run(id, scope, wanted).await {
            Ok(_) => return Ok(None),
            Err(miss) => misses.push(miss),
        }
    }
    let is_error = misses.iter().any(|miss| miss.is_error);
    let expected: Vec<_> = misses.iter().map(|miss| miss.expected.as_str()).collect();
    let mut actual: Vec<_> =
        misses.iter().filter(|miss| miss.is_error == is_error).map(|miss| miss.actual.as_str()).collect();
    actual.dedup();
    Err(Miss { expected: expected.join(", or "), actual: actual.join("; "), is_error, score: None })
}
