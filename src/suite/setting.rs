//! What surrounds the tools of a suite or a case: the `approve` key.

use schemars::JsonSchema;
use serde::Deserialize;

use super::yaml::{Brief, OneOrMany};
use crate::tool::ScriptedAnswer;

pub type Answers = OneOrMany<Brief<bool, AnswerEntry>>;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerEntry {
    /// Fits a question that holds this text, such as a tool's name. Without it, every question fits.
    #[serde(default)]
    when: String,
    answer: bool,
}

pub fn answers(entries: Option<Answers>) -> Vec<ScriptedAnswer> {
    let answer = |entry: &Brief<bool, AnswerEntry>| match entry.clone() {
        Brief::Short(granted) => ScriptedAnswer { when: String::new(), granted },
        Brief::Full(AnswerEntry { when, answer }) => ScriptedAnswer { when, granted: answer },
    };
    entries.as_deref().unwrap_or_default().iter().map(answer).collect()
}
