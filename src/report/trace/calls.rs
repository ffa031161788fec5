//! What the timeline and the web page say of a tool call.

use std::collections::HashMap;

use anstyle::Style;
use serde_json::Value;

use crate::chat::ToolCall;
use crate::report::text::{DIM, WARN, duration, plural};
use crate::trace::{Call, ToolOrigin, ToolRun};

/// The round that first made each call, by the agent, the tool and its arguments.
#[derive(Default)]
pub struct FirstCalls<'a>(HashMap<(Option<&'a str>, &'a str, Value), usize>);

impl<'a> FirstCalls<'a> {
    /// Takes in the next call, and gives the round that made it before.
    pub fn add(&mut self, agent: Option<&'a str>, &Call { round, call, .. }: &Call<'a>) -> Option<usize> {
        let key = (agent, call.name.as_str(), call.arguments_value());
        let first = self.0.get(&key).copied();
        self.0.entry(key).or_insert(round);
        first
    }
}

pub fn repeats(first: usize) -> String {
    format!("repeats round {first}")
}

/// Parsing spells out the `\uXXXX` escapes that some models write for Chinese.
pub fn arguments(call: &ToolCall) -> String {
    call.parse_arguments().map_or_else(|_| call.arguments.clone(), |value| value.to_string())
}

pub fn has_failed(run: &ToolRun) -> bool {
    run.is_error || run.origin == ToolOrigin::Failed
}

/// Where a result came from or how long it took, and what the tool changed.
pub fn remarks(run: &ToolRun) -> impl Iterator<Item = (Style, String)> {
    let origin = match run.origin {
        ToolOrigin::Injected => Some((WARN, "injected".into())),
        ToolOrigin::Harness => Some((DIM, "not run".into())),
        ToolOrigin::Provider => Some((DIM, "run by the provider".into())),
        ToolOrigin::Canned => Some((DIM, "canned".into())),
        _ => run.latency_ms.map(|ms| (DIM, duration(ms))),
    };
    let files = run.changes.len() as u64;
    origin.into_iter().chain((files > 0).then(|| (DIM, format!("changed {}", plural(files, "file")))))
}
