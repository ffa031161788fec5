//! What vendors and their models take, beyond what their protocol says.

mod mends;
mod table;

pub(super) use self::mends::mends;
use self::table::ROWS;
use crate::chat::{Model, Protocol};

/// Parameters go by their neutral names, those of Chat Completions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// A run is recorded with the new name, so a change to one of these makes recordings stale.
    Renames(&'static str, &'static str),
    /// It ignores or rejects `max_completion_tokens`.
    OnlyMaxTokens,
    Refuses(&'static [&'static str]),
    RefusesWhileThinking(&'static [&'static str]),
    /// Of a request that was written for another vendor, it takes only these fields.
    TakesOnly(&'static [&'static str]),
    TemperatureOrTopP,

    ThinksByDefault,
    AlwaysThinks,
    /// The values of `reasoning_effort` that it takes.
    Efforts(&'static [&'static str]),
    /// It takes a number of tokens in place of each effort.
    Budgets(&'static [(&'static str, u64)]),
    /// It decides by itself how long to think, and rejects a budget.
    NoBudget,
    /// A budget rules out a forced tool, and a turn whose tool calls began without thinking.
    BudgetHasConditions,
    /// Thinking is switched off with `thinking`, and not with an effort.
    NoEffortIsDisabled,
    /// Thinking is switched off with `enable_thinking`.
    NoEffortIsFlag,
    /// It hands its reasoning to the caller, encrypted, if it is asked to.
    EncryptsReasoning,

    NoForcedTool,
    NoForcedToolWhileThinking,
    /// It can be made to call a tool, but not a particular one.
    NoNamedTool,
    /// `parallel_tool_calls` is a part of `tool_choice`.
    ParallelInToolChoice,
    /// It writes JSON on request, but takes no schema.
    NoSchema,
    /// It takes no format for its answer while it has tools.
    NoFormatWithTools,
    /// Tool names have at most this many letters, digits, `_` and `-`.
    PlainToolNames(usize),

    /// The only fields that a message may have.
    MessageFields(&'static [&'static str]),
    /// While it thinks, every message with tool calls needs `reasoning_content`.
    ReasoningOnCalls,
    /// The first tool call of each turn needs a signature.
    SignedCalls,
    /// The user may not speak straight after a tool's result.
    AssistantAfterResults,
    /// A call's id is nine letters and digits.
    NineCharacterIds,
    /// A call's id has at most 40 characters.
    ShortIds,
}

enum At {
    Providers(&'static [&'static str]),
    Protocol(Protocol),
}

enum Models {
    All,
    /// Those whose names start in one of these ways.
    Named(&'static [&'static str]),
    /// A family, from one generation up to but without another. 4.6 is 46.
    Generations(&'static str, std::ops::Range<u8>),
}

struct Row {
    at: At,
    models: Models,
    except: &'static [&'static str],
    rules: &'static [Rule],
}

impl Row {
    fn covers(&self, model: &Model) -> bool {
        let name = model.name.trim_start_matches("models/");
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let is_there = match self.at {
            At::Providers(providers) => providers.contains(&vendor(&model.provider)),
            At::Protocol(protocol) => protocol == model.protocol,
        };
        is_there
            && !starts(self.except)
            && match &self.models {
                Models::All => true,
                Models::Named(names) => starts(names),
                Models::Generations(family, range) => {
                    name.strip_prefix(family).and_then(generation).is_some_and(|it| range.contains(&it))
                }
            }
    }
}

/// 46 for `opus-4-6` or `4.6-mini`. A date or a size is no part of it.
fn generation(name: &str) -> Option<u8> {
    let digit = |word: &str| word.parse::<u8>().ok().filter(|_| word.len() == 1);
    let mut words = name.split(['-', '.', '@']);
    let major = words.find_map(digit)?;
    Some(major * 10 + words.next().and_then(digit).unwrap_or(0))
}

/// A vendor may be listed as a provider once for each of its protocols.
pub fn vendor(provider: &str) -> &str {
    provider.trim_end_matches("-responses")
}

/// The rules for a model, in the order in which they are applied.
pub(super) fn of(model: &Model) -> impl Iterator<Item = Rule> {
    ROWS.iter().filter(|row| row.covers(model)).flat_map(|row| row.rules).copied()
}

pub(super) fn has(model: &Model, wanted: Rule) -> bool {
    of(model).any(|rule| rule == wanted)
}

pub(super) fn refuses(model: &Model, parameter: &str) -> bool {
    of(model).any(|rule| matches!(rule, Rule::Refuses(names) if names.contains(&parameter)))
}

/// The name that a model's vendor has for a parameter of Chat Completions.
pub(super) fn name_for<'a>(model: &Model, parameter: &'a str) -> &'a str {
    let renamed = of(model).find_map(|rule| match rule {
        Rule::Renames(neutral, own) if neutral == parameter => Some(own),
        _ => None,
    });
    renamed.unwrap_or(parameter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generation_is_read_past_dates_and_sizes() {
        let names =
            ["opus-4-6", "3-5-sonnet-20241022", "opus-4-20250514", "5.4-mini", "6-sol", "4o-2024-08-06"];
        assert_eq!(names.map(generation), [Some(46), Some(35), Some(40), Some(54), Some(60), None]);
        assert_eq!(generation("oss-120b"), None);
    }
}
