//! What to do about a rejection that a model's name does not foretell, as with an alias or a gateway.

use std::sync::LazyLock;

use regex::Regex;

use crate::chat::Mend;
use crate::wire::effort::EFFORT;

/// Words of a rejection, in lower case.
const WORDINGS: &[(&str, Mend)] = &[
    // https://github.com/BerriAI/litellm/pull/34569
    ("v1/responses", Mend::UseResponses),
    // https://github.com/microsoft/vscode-copilot-release/issues/8065
    ("use 'max_completion_tokens'", Mend::RenameLimit),
    // https://github.com/pydantic/pydantic-ai/issues/7984
    ("in `thinking` block", Mend::DropReasoning),
    ("in `redacted_thinking` block", Mend::DropReasoning),
    // litellm/litellm_core_utils/prompt_templates/reasoning_utils.py
    ("encrypted content", Mend::DropReasoning),
    // pydantic_ai/profiles/openai.py
    ("item with id 'rs_", Mend::DropReasoning),
    // https://github.com/cloudwego/eino/issues/994
    ("tool_choice parameter does not support", Mend::AskForTool),
    ("does not support this tool_choice", Mend::AskForTool),
    // https://github.com/langchain4j/langchain4j/issues/3974
    ("enable_thinking must be set to false", Mend::ThinkingOff),
    // OpenAI and Qwen
    ("must contain the word 'json'", Mend::AskForJson),
    // Kimi and DeepSeek
    ("reasoning_content is missing", Mend::FillReasoning),
    ("in the thinking mode must be passed back", Mend::FillReasoning),
];

/// The parameters that a model can answer without. The output limit is not one, since it bounds the bill.
const OPTIONAL: &[&str] =
    &["temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty", "seed", "stop", EFFORT];
const REFUSALS: &[&str] = &["unsupported", "not support", "deprecated", "unrecognized", "is allowed"];

/// As OpenAI, DeepSeek, Qwen and Anthropic give a model's largest output limit.
static LARGEST_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    let wordings = [
        r"supports at most ([0-9]+) completion tokens",
        r"max_tokens (?:is|should be) \[1, ([0-9]+)\]",
        r"> ([0-9]+), which is the maximum allowed number of output",
    ];
    Regex::new(&wordings.join("|")).expect("the pattern is valid")
});

/// What may help after a rejection, the likeliest first.
pub(in crate::wire) fn mends(rejection: &str) -> Vec<Mend> {
    let rejection = rejection.to_lowercase();
    let worded = WORDINGS.iter().filter(|(words, _)| rejection.contains(words)).map(|(_, mend)| mend.clone());
    let limit = LARGEST_LIMIT.captures(&rejection).and_then(|found| found.extract::<1>().1[0].parse().ok());
    let refused = refused_parameters(&rejection).map(|name| Mend::LeaveOut(name.into()));
    // Servers word a bad name in too many ways, so that is tried after any rejection.
    worded.chain(limit.map(Mend::LowerLimit)).chain(refused).chain([Mend::PlainToolNames]).collect()
}

fn refused_parameters(rejection: &str) -> impl Iterator<Item = &str> {
    // A list of the values that it takes shows that only this value is wrong, which the user should hear.
    let is_refusal =
        REFUSALS.iter().any(|words| rejection.contains(words)) && !rejection.contains("supported values");
    let words =
        rejection.split(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '_' | '-'));
    words.filter(move |word| is_refusal && OPTIONAL.contains(word))
}
