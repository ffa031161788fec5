//! Reads a text loop's reply: a tool call, an answer, or neither.

use std::sync::LazyLock;

use regex::Regex;

use super::reply_parser::bracketed;
use crate::chat::ToolCall;

#[derive(Debug, PartialEq)]
pub(super) enum ParsedReply<'t> {
    Call(ToolCall),
    Answer(&'t str),
    Unreadable,
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Thought,
    Action,
    Observation,
    FinalAnswer,
}

/// A word and its colon, at the start of a line or of a sentence.
struct Label {
    word: Word,
    /// Where the text before it ends, and where its own begins.
    start: usize,
    end: usize,
    opens_line: bool,
}

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "(thought|思考)|(action|行动|动作)|(observation|观察结果|观察)|(final[ _]answer|最终答案|最终回答)";
    let pattern = format!(r"(?im)(?:^[ \t>#*_`0-9.-]*|([.。!！?？])[ \t*_]*)(?:{words})[ 0-9*_]*[:：][*_]*");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The tool's name, then all that models put between it and its arguments.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let input = "(?:action[ _]input|arguments|input|行动输入|动作输入|输入|参数)[ 0-9*_]*[:：][*_]*";
    let gap = r"(?:```[a-z]*\n|```json|[\s`*\x22'\](（,，:：])*";
    let name = r"[\p{L}\p{N}_](?:[\p{L}\p{N}_./-]*[\p{L}\p{N}_])?";
    Regex::new(&format!(r"(?i)^(?:```[a-z]*\n|[\s`*\x22'\[])*({name}){gap}(?:{input}{gap})?"))
        .expect("the pattern is valid")
});

fn labels(text: &str) -> impl Iterator<Item = Label> {
    LABEL.captures_iter(text).filter_map(|found| {
        let words = [Word::Thought, Word::Action, Word::Observation, Word::FinalAnswer];
        let (word, _) = words.into_iter().zip(2..).find(|(_, group)| found.get(*group).is_some())?;
        let (whole, full_stop) = (found.get(0)?, found.get(1));
        let start = full_stop.map_or(whole.start(), |stop| stop.end());
        Some(Label { word, start, end: whole.end(), opens_line: full_stop.is_none() })
    })
}

/// The part of the reply that counts, and what it means. Whatever follows an action is discarded.
pub(super) fn action(text: &str, is_tool: impl Fn(&str) -> bool) -> (&str, ParsedReply<'_>) {
    let mut actions = labels(text).filter(|label| label.word == Word::Action);
    actions.find_map(|label| attempt(text, label.end, &is_tool)).unwrap_or((text, ParsedReply::Answer(text)))
}

/// Like [`action`]. An observation is the model's invention, so it is dropped with all that follows.
pub(super) fn react(text: &str, is_tool: impl Fn(&str) -> bool) -> (&str, ParsedReply<'_>) {
    let mut is_labelled = false;
    let mut labels = labels(text);
    while let Some(label) = labels.next() {
        is_labelled = true;
        match label.word {
            Word::Thought => {}
            Word::Observation => return (text[..label.start].trim_end(), ParsedReply::Unreadable),
            Word::Action => match attempt(text, label.end, &is_tool) {
                Some(found) => return found,
                None => continue,
            },
            Word::FinalAnswer => {
                let invented = labels.find(|label| label.word == Word::Observation && label.opens_line);
                let end = invented.map_or(text.len(), |label| label.start);
                let answer = unwrapped(&text[..label.end], text[label.end..end].trim());
                let next =
                    if answer.is_empty() { ParsedReply::Unreadable } else { ParsedReply::Answer(answer) };
                return (text[..end].trim_end(), next);
            }
        }
    }
    (text, if is_labelled || text.is_empty() { ParsedReply::Unreadable } else { ParsedReply::Answer(text) })
}

/// The answer without the end of a fence or of bold type that began before it.
fn unwrapped<'t>(before: &str, answer: &'t str) -> &'t str {
    let is_open = |mark: &&str| before.matches(mark).count() % 2 == 1;
    let marks = ["```", "**"].into_iter().filter(is_open);
    marks.fold(answer, |answer, mark| answer.strip_suffix(mark).unwrap_or(answer).trim_end())
}

/// The call that starts at `from`. `None` for prose, such as "Action: ring the customer".
fn attempt(text: &str, from: usize, is_tool: impl Fn(&str) -> bool) -> Option<(&str, ParsedReply<'_>)> {
    let Some(found) = CALL.captures(&text[from..]) else {
        return text[from..].trim_start().starts_with('{').then_some((text, ParsedReply::Unreadable));
    };
    let (name, at) = (found.get(1)?, from + found.get(0)?.end());
    let call = |end: usize, arguments: &str| {
        let call = ToolCall { id: String::new(), name: name.as_str().into(), arguments: arguments.into() };
        (&text[..end], ParsedReply::Call(call))
    };
    if text[at..].starts_with('{') {
        // With more fields after it, a stray bracket has ended the object too soon.
        let is_whole = |json: &&str| !text[at + json.len()..].trim_start_matches([',', ' ']).starts_with('"');
        return Some(
            bracketed(&text[at..])
                .filter(is_whole)
                .map_or((text, ParsedReply::Unreadable), |json| call(at + json.len(), json)),
        );
    }
    let end = from + name.end();
    let is_whole_reply = text[..from].trim_end_matches([':', '：']) == "ACTION" && end == text.len();
    if !(is_tool(name.as_str()) || is_whole_reply || reads_as_code(name.as_str(), &text[end..])) {
        return None;
    }
    // A bare name is a call only if nothing that could be its arguments follows it.
    let rest = &text[end..];
    let rest = &rest[..labels(rest).next().map_or(rest.len(), |label| label.start)];
    let is_bare = rest.chars().all(|letter| letter.is_whitespace() || "`*\"']().。".contains(letter));
    Some(if is_bare { call(end, "") } else { (text, ParsedReply::Unreadable) })
}

/// Whether the model meant to call a tool that it made up, in which case any answer after it is made up too.
fn reads_as_code(name: &str, rest: &str) -> bool {
    static ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^(?:[(\[]|[ `*]*[a-z_]+=|[\s`*]*(?:action[ _]input|行动输入|动作输入))")
            .expect("the pattern is valid")
    });
    let is_no_tool = ["final_answer", "no_action"].iter().any(|word| word.eq_ignore_ascii_case(name));
    name.contains('_') && !is_no_tool || ARGUMENTS.is_match(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown((kept, next): (&str, ParsedReply<'_>), text: &str) -> String {
        assert!(text.starts_with(kept));
        match next {
            ParsedReply::Call(call) => format!("{}|{}", call.name, call.arguments),
            ParsedReply::Answer(answer) => format!("={answer}"),
            ParsedReply::Unreadable => "?".into(),
        }
    }

    fn is_tool(name: &str) -> bool {
        ["look", "查询"].contains(&name)
    }

    #[test]
    fn react_reads_what_models_write() {
        for (text, expected) in [
            ("Thought: hm\nAction: look {\"a\": 1}", "look|{\"a\": 1}"),
            ("**Thought:** hm\n**Action:** `look` {\"a\": \"}\"}", "look|{\"a\": \"}\"}"),
            ("思考：先查。行动：查询 {\"单号\": \"甲\"}", "查询|{\"单号\": \"甲\"}"),
            ("Action 2: look\nAction Input: ```json\n{\n \"a\": [1]\n}\n```", "look|{\n \"a\": [1]\n}"),
            ("```\nAction: look({'a': '}'})\n```", "look|{'a': '}'}"),
            ("Action:\n```text\nlook {}\n```", "look|{}"),
            ("Action: look {}\nObservation: 7\nFinal Answer: 7", "look|{}"),
            ("Action: look\nObservation: 7", "look|"),
            ("Action: other {}", "other|{}"),
            ("Action: look {\"a\": \"rm -rf /tm", "?"),
            ("Action: look {\"a\": {\"b\": 1}", "?"),
            ("Action: look {\"a\": 1}, \"b\": 2}", "?"),
            ("Action: look(a=1)\nFinal Answer: 7", "?"),
            ("Action: look\nAction Input: 7", "?"),
            ("Action: {\"name\": \"look\"}", "?"),
            ("Thought: hm\nObservation: 7\nFinal Answer: 7", "?"),
            ("Thought: hm", "?"),
            ("Final Answer:", "?"),
            ("Action: other week=33\nFinal Answer: 7", "?"),
            ("Action: Search[sales]\nFinal Answer: 7", "?"),
            ("Action: other\nAction Input: sales\nFinal Answer: 7", "?"),
            ("Action: get_total\nFinal Answer: 7", "get_total|"),
            ("Action: None (I know it)\nFinal Answer: 7", "=7"),
            ("Action: final_answer\nFinal Answer: 7", "=7"),
            ("Action: None\nFinal Answer: 7", "=7"),
            ("Thought: done\n**Final Answer**：上涨 **5%**\n就这样", "=上涨 **5%**\n就这样"),
            ("**Final Answer: 7**", "=7"),
            ("```\nFinal Answer: 7\n```", "=7"),
            ("Final Answer: 7\nAction: look {}\nObservation: 8", "=7\nAction: look {}"),
            ("It is 7.", "=It is 7."),
        ] {
            assert_eq!(shown(react(text, is_tool), text), expected, "{text}");
        }
        assert_eq!(react("Action: look {} \nObservation: 7", is_tool).0, "Action: look {}");
    }

    #[test]
    fn in_the_action_loop_prose_is_the_answer() {
        for (text, expected) in [
            ("ACTION: look {\"a\": 1}", "look|{\"a\": 1}"),
            ("好的。\nACTION：look{\"a\": 1}\n结果是 7", "look|{\"a\": 1}"),
            ("ACTION: look {\"a\": 1", "?"),
            ("ACTION: other", "other|"),
            ("ACTION: other(7)", "?"),
            ("Action: approve", "=Action: approve"),
            ("Minutes\nAction: ring the customer", "=Minutes\nAction: ring the customer"),
            ("The transaction: look {}", "=The transaction: look {}"),
        ] {
            assert_eq!(shown(action(text, is_tool), text), expected, "{text}");
        }
    }

    #[test]
    fn no_text_panics_and_no_cut_off_value_is_called() {
        let pieces: Vec<&str> =
            "Action|行动|Thought|Observation|Final Answer|Action Input|SCORE|FAILED|:|：| |\n|look|\
             查询|{|}|[|]|\"|'|\\|**|```|。|.|7|/|İ|🙂"
                .split('|')
                .collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let text: String =
                (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            shown(react(&text, is_tool), &text);
            shown(action(&text, is_tool), &text);
            super::super::reply_parser::read_every_way(&text);

            let arguments = serde_json::json!({ "a": [{ "b": text }] }).to_string();
            let whole = format!("Action: look {arguments}");
            assert_eq!(shown(react(&whole, is_tool), &whole), format!("look|{arguments}"));
            let cut = &whole[..whole.floor_char_boundary(random.usize("Action: look {".len()..whole.len()))];
            assert_eq!(
                (react(cut, is_tool).1, action(cut, is_tool).1),
                (ParsedReply::Unreadable, ParsedReply::Unreadable)
            );
        }
    }
}
