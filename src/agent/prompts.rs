//! Every word that the built-in loops say to a model.
//!
//! These are part of what is recorded: an edit here makes users' recordings stale.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Loop, Style};

/// A built-in prompt. Its `{slots}` are filled in when it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prompt {
    Action,
    React,
    Observation,
    ToolError,
    Unreadable,
    Planner,
    Plan,
    Replan,
    BadPlan,
    Step,
    Merge,
    Critic,
    Review,
    Rewrite,
    Router,
    BadLabel,
    WrapUp,
    NotRun,
    Repeated,
    Failing,
    Progress,
    Shortened,
    Summary,
    Recap,
    #[serde(skip_deserializing)]
    User,
    #[serde(skip_deserializing)]
    UserOpening,
}

impl Prompt {
    pub fn built_in(self) -> &'static str {
        match self {
            Self::Action => {
                "These are your only tools:\n{tools}\n\nTo use one, reply with only this line:\n\
                 ACTION: <its name> <its arguments as JSON>\n\
                 You will be sent its result. Any other reply is your answer to the user."
            }
            Self::React => {
                "These are your only tools:\n{tools}\n\nTo use one, reply with these two lines and stop:\n\
                 Thought: <what you need next>\nAction: <its name> <its arguments as JSON>\n\n\
                 You will be sent its result. When you have all that you need, reply:\n\
                 Thought: <your working>\nFinal Answer: <your answer>"
            }
            Self::Observation => "Observation: {result}",
            Self::ToolError => "Observation: the tool failed: {result}",
            Self::Unreadable => {
                "That reply holds neither a whole action nor an answer. Reply again in the form that you \
                 were given. An action is a tool's name and then one JSON object."
            }
            Self::Planner => "You plan work for an assistant that has these tools:\n{tools}",
            Self::Plan => {
                "{task}\n\nDo not do this task. Split it into as few steps as it needs, {max_steps} at most, \
                 each a short sentence. The final answer is written afterwards and needs no step. \
                 Reply with only JSON: {\"steps\": [\"...\"]}"
            }
            Self::Replan => {
                "{task}\n\nSo far:\n{results}\n\nStill planned:\n{steps}\n\n\
                 List the steps that are now needed, {max_steps} at most, or none if nothing more would \
                 help. Reply with only JSON: {\"steps\": [\"...\"]}"
            }
            Self::BadPlan => {
                "That is not a usable plan. Reply with only JSON, with {max_steps} steps at most: \
                 {\"steps\": [\"...\"]}"
            }
            Self::Step => {
                "The overall task: {task}\n\nSo far:\n{results}\n\nDo only this step: {step}\n\
                 Answer with its result, briefly. If it cannot be done, answer FAILED: and the reason."
            }
            Self::Merge => {
                "{task}\n\nThe work done for this:\n{results}\n\nNow write the final answer from it."
            }
            Self::Critic => {
                "You review drafts. List only real problems: wrong or unsupported facts, contradictions, \
                 and things that the task asks for and the draft lacks. Never rewrite the draft."
            }
            Self::Review => {
                "Task:\n{task}\n\nDraft:\n{draft}\n\nIf the draft has no problem, reply with only APPROVED. \
                 Otherwise list its problems, then end with a line `SCORE: n`, from 0 to 10."
            }
            Self::Rewrite => {
                "A reviewer found these problems:\n{problems}\n\nFix them, and answer with the whole new version."
            }
            Self::Router => "Choose one label for the message.\n{routes}\nReply with the label alone.",
            Self::BadLabel => "Reply with exactly one of these and nothing else: {labels}",
            Self::WrapUp => {
                "The budget for this task is spent, so no more tools can be used. Give your final answer \
                 now from what you have, and say what is left undone."
            }
            Self::NotRun => "This call was not run: the budget for tool calls is spent.",
            Self::Repeated => {
                "[You have just made this same call. Use its result or try something else: \
                 repeating it again ends the task.]"
            }
            Self::Failing => {
                "[`{tool}` has failed {count} times in a row. Change the arguments, use another tool, \
                 or tell the user.]"
            }
            Self::Progress => {
                "{transcript}\n\nHow close is the assistant to finishing the user's task? \
                 Reply with only `SCORE: n`, from 0 (not begun) to 10 (done)."
            }
            Self::Shortened => "[{count} characters left out]",
            Self::Summary => {
                "{transcript}\n\nSummarise this work briefly for the assistant that will carry it on. Keep \
                 every id, figure and decision that the task may need, and what was tried and failed."
            }
            Self::Recap => "A summary of the work so far:\n{summary}",
            Self::User => {
                "You play a user who is talking to an assistant. Your goal:\n{goal}\n\n\
                 Write only the user's next message, and keep it short. Give details when you are asked \
                 for them, and make up none. Once the goal is met, or clearly cannot be, reply with only [DONE]"
            }
            Self::UserOpening => "The conversation so far:\n{transcript}\n\nWrite the user's next message.",
        }
    }

    /// The slots of the built-in text that `text` lacks.
    pub fn slots_missing_from(self, text: &str) -> Vec<&'static str> {
        let own = self.built_in();
        let slots = own.match_indices('{').filter_map(|(at, _)| own[at..].split_inclusive('}').next());
        slots.filter(|slot| !slot.contains('"') && !text.contains(slot)).collect()
    }

    /// Whether `spec` may send it, leaving aside the loops within it.
    pub fn is_used_by(self, spec: &Loop) -> bool {
        let is_text = matches!(spec.style, Style::Action | Style::React);
        let calls_tools = is_text || matches!(spec.style, Style::Tools);
        match self {
            Self::Action => matches!(spec.style, Style::Action),
            Self::React => matches!(spec.style, Style::React),
            Self::Observation | Self::ToolError | Self::Unreadable => is_text,
            Self::Planner | Self::Plan | Self::Replan | Self::BadPlan | Self::Step | Self::Merge => {
                matches!(spec.style, Style::Plan(_))
            }
            Self::Critic | Self::Review | Self::Rewrite => matches!(spec.style, Style::Reflect(_)),
            Self::Router | Self::BadLabel => matches!(spec.style, Style::Router(_)),
            Self::WrapUp => calls_tools || matches!(spec.style, Style::Plan(_)),
            Self::NotRun | Self::Repeated | Self::Failing => calls_tools,
            Self::Progress => spec.progress.is_some(),
            Self::Shortened => spec.context.max_result_chars.is_some(),
            Self::Summary | Self::Recap => spec.context.summary.is_some(),
            Self::User | Self::UserOpening => false,
        }
    }
}

impl fmt::Display for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The built-in prompts, with a suite's own in place of some.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompts(BTreeMap<Prompt, Arc<str>>);

impl Prompts {
    pub fn set(&mut self, prompt: Prompt, text: &str) {
        self.0.insert(prompt, text.into());
    }

    pub(super) fn overrides(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|text| &**text)
    }

    pub fn text(&self, prompt: Prompt) -> &str {
        self.0.get(&prompt).map_or(prompt.built_in(), |text| text)
    }

    /// Fills the slots in one pass, so that a value which looks like a slot stays as it is.
    pub(super) fn fill(&self, prompt: Prompt, values: &[(&str, &str)]) -> String {
        let mut pieces = self.text(prompt).split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let slot = values.iter().find_map(|(name, value)| {
                piece.strip_prefix(name)?.strip_prefix('}').map(|rest| [*value, rest])
            });
            text.extend(slot.unwrap_or(["{", piece]));
        }
        text
    }
}

/// Stands for a list or a text that has nothing in it.
pub(super) fn or_none(text: &str) -> &str {
    if text.trim().is_empty() { "(none)" } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_never_read_as_slots() {
        let filled = Prompts::default().fill(Prompt::Failing, &[("tool", "{count}"), ("count", "2")]);
        assert!(filled.starts_with("[`{count}` has failed 2 times"), "{filled}");
        assert_eq!(Prompt::Plan.slots_missing_from("Plan {task}."), ["{max_steps}"]);
    }
}
