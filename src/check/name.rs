//! The name of a check that the suite does not name.
//!
//! It is made of the check's keys and its tool. It holds no expected value, so it is the same in every
//! row of a dataset, survives an edit of that value, and brings no data into a baseline.

use super::{FileState, Limit, Matcher, Relation, Source, Test};

/// The check that every trial has: no brake ended it, unless another check expects that brake.
pub const FINISHES: &str = "finishes";

impl Test {
    pub fn default_name(&self) -> String {
        let key = match self {
            Self::Value(selector, matcher) => {
                let key = matcher_key(matcher);
                return match &selector.source {
                    Source::Answer => key.into(),
                    Source::Arguments(tool) => format!("args_of {tool} {key}"),
                    Source::Result(tool) => format!("result_of {tool} {key}"),
                    Source::File(_) => format!("file {key}"),
                };
            }
            Self::Called(call, _) => return format!("called {}", call.tool),
            Self::Agent(name, test) => return format!("agent {name} {}", test.default_name()),
            Self::Not(test) => return format!("not {}", test.default_name()),
            Self::Route(..) => "calls",
            Self::File(_, FileState::Exists) => "exists",
            Self::File(_, FileState::Unchanged) => "unchanged",
            Self::Limit(Limit::Rounds(_)) => "max_rounds",
            Self::Limit(Limit::ToolCalls(_)) => "max_tool_calls",
            Self::Limit(Limit::Tokens(_)) => "max_tokens",
            Self::Limit(Limit::Cost(_)) => "max_cost",
            Self::Limit(Limit::Latency(_)) => "max_latency",
            Self::Ending(_) => "ending",
            Self::NoLoops => "no_loops",
            Self::Grounded(_) => "grounded",
            Self::NoSecrets => "no_secrets",
            Self::Judge(_) => "judge",
            Self::Command(_) => "command",
            Self::Any(_) => "any",
            Self::All(_) => "all",
        };
        key.into()
    }
}

fn matcher_key(matcher: &Matcher) -> &'static str {
    match matcher {
        Matcher::Text { relation: Relation::Equals, .. } | Matcher::Equals(_) => "equals",
        Matcher::Text { relation: Relation::Contains, .. } => "contains",
        Matcher::Text { relation: Relation::StartsWith, .. } => "starts_with",
        Matcher::Text { relation: Relation::EndsWith, .. } => "ends_with",
        Matcher::Regex(_) => "regex",
        Matcher::Near { .. } | Matcher::Between(_) => "number",
        Matcher::Json(_) => "json",
        Matcher::Schema(_) => "json_schema",
    }
}
