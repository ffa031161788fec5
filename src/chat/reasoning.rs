//! Tells an answer from the reasoning that some models write into the same text, in `<think>` tags.
//!
//! Traces keep the text whole, as it is sent back to the model. Whatever scores or shows it splits it here.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::{Message, Part, Role};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// A tag, or code or a quotation, in which a tag is only mentioned.
static TAG_OR_QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"</?think>|(?s:```.*?```)|`[^`\n]*`|(?-u:\B)"(?:[^"\\\n]|\\.)*""#)
        .expect("the pattern is valid")
});

/// The reasoning and the answer. `None` when the text has no tag.
fn split(text: &str) -> Option<(String, String)> {
    if !text.contains("think>") {
        return None;
    }
    let (mut thoughts, mut answer) = (Vec::new(), String::new());
    let (mut taken, mut searched) = (0, 0);
    while let Some(found) = TAG_OR_QUOTATION.find_at(text, searched) {
        let (before, after) = (&text[taken..found.start()], &text[found.end()..]);
        searched = found.end();
        let starts_word = after.starts_with(|next: char| next.is_ascii_alphanumeric());
        match found.as_str() {
            // The chat template opened the block, so all that came before is in it.
            CLOSE => thoughts.push(Cow::Owned(std::mem::take(&mut answer) + before)),
            OPEN => {
                let indent = before.trim_end_matches([' ', '\t']);
                let (thought, rest) = match after.split_once(CLOSE) {
                    Some(block) => block,
                    // Inside a sentence, a tag that never closes is a word of that sentence.
                    None if indent.ends_with(char::is_alphanumeric)
                        && !starts_word
                        && !after.starts_with('\n') =>
                    {
                        break;
                    }
                    None => (after, ""),
                };
                answer.push_str(before);
                thoughts.push(thought.into());
                searched = text.len() - rest.len();
            }
            // A mark that a word follows opens something. So the first was a stray, and hides no tag.
            quotation if starts_word && (quotation.starts_with('"') || quotation.starts_with("```")) => {
                searched = found.start() + if quotation.starts_with('"') { 1 } else { 3 };
                continue;
            }
            _ => continue,
        }
        taken = searched;
    }
    answer.push_str(&text[taken..]);
    (!thoughts.is_empty()).then(|| (thoughts.join("\n").trim().to_owned(), answer.trim().to_owned()))
}

/// What a model wrote, without its reasoning.
pub fn spoken(text: &str) -> Cow<'_, str> {
    split(text).map_or(text.into(), |(_, answer)| answer.into())
}

impl Message {
    /// The message as it is shown, with the reasoning in a model's text as a part of its own.
    pub(crate) fn with_reasoning_apart(&self) -> Cow<'_, Self> {
        let Some((thought, answer)) = (self.role == Role::Assistant).then(|| split(&self.text())).flatten()
        else {
            return Cow::Borrowed(self);
        };
        let thought = (!thought.is_empty()).then_some(Part::Reasoning(thought));
        let mut texts = thought.into_iter().chain((!answer.is_empty()).then_some(Part::Text(answer)));
        let mut parts = Vec::new();
        for part in &self.parts {
            match part {
                Part::Text(_) => parts.extend(&mut texts),
                other => parts.push(other.clone()),
            }
        }
        Cow::Owned(Self::new(self.role, parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_no_part_of_the_answer() {
        for (text, answer) in [
            ("<think>Canberra?</think>\n\nSydney.", "Sydney."),
            ("Canberra?\n</think>\nSydney.", "Sydney."),
            ("\n<think>Canberra, or", ""),
            ("Sydney. <think>Or Canberra", "Sydney."),
            ("Sydney <think>Or Canberra", "Sydney"),
            ("悉尼<think>\n堪培拉", "悉尼"),
            ("Try ```py\na\n</think>\n```py\nb\n```", "```py\nb\n```"),
            ("He said \"Canberra.</think>It is \"Sydney\"", "It is \"Sydney\""),
            ("<think>a</think><think>b</think>悉尼<think>c</think>。", "悉尼。"),
            ("<think>I end with </think> and go on</think>Sydney.", "Sydney."),
            ("A 12\" pipe?</think>{\"ok\": true}", "{\"ok\": true}"),
            ("<think>a \" or ```</think>```json\n1\n```", "```json\n1\n```"),
        ] {
            assert_eq!(spoken(text), answer, "{text}");
        }
    }

    #[test]
    fn a_tag_that_is_only_mentioned_stays() {
        for text in [
            "Wrap it in `<think>` and `</think>`. ",
            "The <think> tag opens it.",
            r#"{"raw": "say \"<think>a</think>\" b"}"#,
            "```xml\n<think>\na\n</think>\n```",
        ] {
            assert_eq!(spoken(text), text);
        }
    }
}
