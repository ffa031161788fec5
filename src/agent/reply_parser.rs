//! Finds JSON, labels and scores in what a model wrote.

use std::sync::LazyLock;

use regex::Regex;

/// The object or list that `text` starts with, up to its closing bracket. `None` if it never closes.
pub(super) fn bracketed(text: &str) -> Option<&str> {
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    for (at, byte) in text.bytes().enumerate() {
        match (quote, byte) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), _) if byte == open => quote = None,
            // An apostrophe, as in "[Here's the plan]".
            (None, b'\'') if text.as_bytes()[..at].last().is_some_and(u8::is_ascii_alphabetic) => {}
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'{' | b'[') => depth += 1,
            (None, b'}' | b']') if depth <= 1 => return Some(&text[..=at]),
            (None, b'}' | b']') => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The text without the marks around it, in lower case.
pub fn bare(text: &str) -> String {
    let is_mark = |letter: char| letter.is_whitespace() || "*_`#-.。!！\"'“”「」[]【】".contains(letter);
    text.trim_matches(is_mark).to_lowercase()
}

/// The one of `labels` that the reply gives. A label counts only as a whole line, after any heading such
/// as "Label:", so 不要 is never 要. Lines that disagree give none.
pub(super) fn label<'l>(text: &str, labels: impl Iterator<Item = &'l str>) -> Option<usize> {
    const HEADINGS: [&str; 9] =
        ["label", "route", "answer", "verdict", "category", "标签", "答案", "结论", "分类"];
    let labels: Vec<String> = labels.map(bare).collect();
    let mut stated = text.lines().filter_map(|line| {
        let headed = line.split_once([':', '：']).filter(|(heading, _)| HEADINGS.contains(&&*bare(heading)));
        let said = bare(headed.map_or(line, |(_, rest)| rest));
        labels.iter().position(|label| *label == said)
    });
    let first = stated.next()?;
    stated.all(|other| other == first).then_some(first)
}

/// The number in the last `SCORE: n`, or a reply that is only a number.
pub(super) fn score(text: &str) -> Option<f64> {
    static SCORE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:score|评分|得分|分数)[\s*_`\x22]*[:：=][\s*_`\x22]*([0-9]+(?:\.[0-9]+)?)")
            .expect("the pattern is valid")
    });
    let score = match SCORE.captures_iter(text).last() {
        Some(found) => found[1].parse(),
        None => bare(text).trim_end_matches("/10").parse(),
    };
    score.ok().filter(|score: &f64| score.is_finite())
}

/// Whether a step's answer says that it could not be done.
pub(super) fn admits_failure(answer: &str) -> bool {
    let first = answer.trim_start().split([':', '：', '\n']).next().unwrap_or_default();
    matches!(bare(first).as_str(), "failed" | "失败")
}

#[cfg(test)]
pub(super) fn read_every_way(text: &str) {
    _ = (bracketed(text), label(text, ["look", "查询"].into_iter()), score(text), admits_failure(text));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_match_whole() {
        for (text, expected) in [
            ("要", Some(0)),
            ("**不要**。", Some(1)),
            ("磁盘快满了。\n标签：要", Some(0)),
            ("Label: `WAKE`", Some(2)),
            ("不需要", None),
            ("do not wake", None),
            ("Not this one: wake", None),
            ("要\n不要", None),
        ] {
            assert_eq!(label(text, ["要", "不要", "wake"].into_iter()), expected, "{text}");
        }
    }

    #[test]
    fn scores_and_failures_are_read_only_where_stated() {
        let scores = ["3 faults.\n**SCORE:** 6/10", "评分：7.5", "8/10", "2 faults", "nan"].map(score);
        assert_eq!(scores, [Some(6.0), Some(7.5), Some(8.0), None, None]);
        assert_eq!(score(&format!("SCORE: {}", "9".repeat(400))), None);
        let answers = ["**FAILED:** no file", "失败：没有", "Failed payments: 3"];
        assert_eq!(answers.map(admits_failure), [true, true, false]);
    }
}
