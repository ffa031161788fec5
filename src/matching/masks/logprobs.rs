//! A reply's log probabilities spell it again in tokens, which cut a secret where no search finds it.

use super::Edit;
use super::escapes::{Token, tokens};

const FIELDS: [&str; 2] = ["logprobs", "logprobsResult"];
/// Any other key within them is a token.
const OWN_KEYS: &[&str] = &[
    "content",
    "refusal",
    "token",
    "tokens",
    "id",
    "tokenId",
    "bytes",
    "logprob",
    "logProbability",
    "token_logprobs",
    "top_logprobs",
    "text_offset",
    "candidates",
    "topCandidates",
    "chosenCandidates",
];

/// The edits that blank the text, bytes and ids of every token in valid JSON. The probabilities stay.
pub(super) fn blanks(json: &str) -> Vec<Edit> {
    // How many objects and arrays are open within such a field, and the last key.
    let (mut edits, mut depth, mut key) = (Vec::new(), 0, "");
    for (token, range) in tokens(json, 0..if json.contains("\"logprobs") { json.len() } else { 0 }) {
        let written = &json[range.clone()];
        match token {
            Token::Object | Token::Array if depth > 0 || FIELDS.contains(&key) => depth += 1,
            Token::End if depth > 0 => depth -= 1,
            Token::Key if depth > 0 && !OWN_KEYS.contains(&written) => edits.push((range, String::new())),
            Token::String if depth > 0 => edits.push((range, String::new())),
            Token::Number if depth > 0 && ["bytes", "id", "tokenId"].contains(&key) => {
                edits.push((range, "0".into()));
            }
            _ => {}
        }
        key = match token {
            Token::Key => written,
            _ if depth == 0 => "",
            _ => key,
        };
    }
    edits
}
