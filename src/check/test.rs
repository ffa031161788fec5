//! What a check tests, and the logic of `not`, `any` and `all`.

use super::conduct::{EndsAs, Grounded, NoLoops, NoSecrets};
use super::file::{FileIs, FileState};
use super::limit::Within;
use super::masked;
use super::route::{Called, Follows};
use super::scope::{NO_CONTENT, Scope};
use super::unseen::unseen_calls;
use super::verdict::{Claim, Miss, Verdict};
use super::{Bounds, Checker, Limit, Matcher, Order, Rubric, Selector, Source, WantedCall};
use crate::trace::{Ending, Gap};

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
    Not(Box<Test>),
    Any(Vec<Test>),
    All(Vec<Test>),
}

impl Test {
    /// Calls `visitor` with each simple test, and whether it is wanted true or, under `not`, false.
    pub fn visit<'a>(&'a self, wanted: bool, visitor: &mut impl FnMut(&'a Test, bool)) {
        match self {
            Self::Not(test) => test.visit(!wanted, visitor),
            Self::Any(tests) | Self::All(tests) => tests.iter().for_each(|test| test.visit(wanted, visitor)),
            test => visitor(test, wanted),
        }
    }

    /// What a simple test needs and the trace does not hold. Taking it for empty would pass every `not`.
    fn lacking(&self, scope: &Scope<'_>) -> Option<&'static str> {
        match self {
            Self::Not(_) | Self::Any(_) | Self::All(_) | Self::Ending(_) => None,
            Self::File(..) | Self::Value(Selector { source: Source::File(_), .. }, _) => {
                let is_unread = scope.evidence.trace.header.gaps.contains(&crate::trace::Gap::Files);
                let unread = is_unread.then_some("the workspace could not be read");
                unread.or(scope.evidence.files.is_none().then_some("the trace has no workspace"))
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

    /// Why this test may pass only because a tool call went unseen.
    fn unseen(&self, scope: &Scope<'_>, wanted: bool) -> Option<String> {
        match self {
            Self::Called(_, times) if wanted && times.max.is_none() => None,
            Self::Called(call, _) => unseen_calls(scope, Some(&call.tool)),
            Self::Value(Selector { source: Source::Arguments(tool) | Source::Result(tool), .. }, _)
                if !wanted =>
            {
                unseen_calls(scope, Some(tool))
            }
            Self::Route(order, _) if !wanted || *order == Order::Exactly => unseen_calls(scope, None),
            Self::Limit(Limit::ToolCalls(_)) if wanted => unseen_calls(scope, None),
            _ => None,
        }
    }

    /// Passes when the test comes out as `wanted`. An error is neither true nor false.
    pub(super) async fn run(&self, scope: &Scope<'_>, wanted: bool) -> Verdict {
        if let Some(cause) = self.lacking(scope).map(str::to_owned).or_else(|| self.unseen(scope, wanted)) {
            return Err(Miss::error(format!("`{}` can be checked", self.default_name()), cause));
        }
        match self {
            Self::Value(selector, matcher) => masked::of_value(selector, matcher, scope, wanted),
            Self::Called(call, times) => Called { call, times: *times, made: scope.calls() }.verdict(wanted),
            Self::Route(order, calls) => {
                Follows { order: *order, calls, made: scope.calls() }.verdict(wanted)
            }
            Self::File(path, state) => FileIs { path, state: *state, scope }.verdict(wanted),
            Self::Limit(limit) => Within::new(*limit, scope).verdict(wanted),
            Self::Ending(endings) => EndsAs { endings, actual: scope.ending }.verdict(wanted),
            Self::NoLoops => NoLoops::new(scope).verdict(wanted),
            Self::Grounded(allowed) => {
                let grounded = Grounded::new(allowed, scope);
                grounded.verdict(wanted)?;
                if wanted { masked::check_sources(scope, || grounded.expected(wanted)) } else { Ok(()) }
            }
            Self::NoSecrets => NoSecrets::new(scope).verdict(wanted),
            Self::Judge(rubric) => Box::pin(rubric.run(scope, wanted)).await,
            Self::Command(checker) => Box::pin(checker.run(scope, wanted)).await,
            Self::Not(test) => Box::pin(test.run(scope, !wanted)).await,
            Self::Any(tests) if wanted => Box::pin(some(tests, scope, wanted)).await,
            Self::All(tests) if !wanted => Box::pin(some(tests, scope, wanted)).await,
            Self::Any(tests) | Self::All(tests) => Box::pin(each(tests, scope, wanted)).await,
        }
    }
}

/// One failure settles it, even beside an error.
async fn each(tests: &[Test], scope: &Scope<'_>, wanted: bool) -> Verdict {
    let mut verdict = Ok(());
    for test in tests {
        match test.run(scope, wanted).await {
            Err(miss) if !miss.is_error => return Err(miss),
            other => verdict = verdict.and(other),
        }
    }
    verdict
}

/// One pass settles it, even beside an error.
async fn some(tests: &[Test], scope: &Scope<'_>, wanted: bool) -> Verdict {
    let mut misses = Vec::new();
    for test in tests {
        match test.run(scope, wanted).await {
            Ok(()) => return Ok(()),
            Err(miss) => misses.push(miss),
        }
    }
    let is_error = misses.iter().any(|miss| miss.is_error);
    let expected: Vec<_> = misses.iter().map(|miss| miss.expected.as_str()).collect();
    let mut actual: Vec<_> =
        misses.iter().filter(|miss| miss.is_error == is_error).map(|miss| miss.actual.as_str()).collect();
    actual.dedup();
    Err(Miss { expected: expected.join(", or "), actual: actual.join("; "), is_error })
}
