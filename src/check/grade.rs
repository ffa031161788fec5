//! Reads a score from what a program prints or a judge says. What is not plainly one number is none.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Sums of larger scores would lose their digits.
const LARGEST_SCORE: f64 = 1e15;

/// A judge's line, once its decoration is gone: `score4`, `score4/5` or `score4outof5`.
static STATED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:final)?score(-?[0-9]+(?:\.[0-9]+)?)(?:(?:/|outof)([0-9.]+))?$")
        .expect("the pattern is valid")
});

/// The worst and the best score that a judge may give.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub worst: f64,
    pub best: f64,
}

/// The `score` of the JSON object that is a program's output, or its last line. An error is one that the
/// program meant to give, and that cannot be read.
pub(super) fn printed(stdout: &str) -> Result<Option<f64>, ()> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    match parse(stdout)
        .or_else(|| parse(stdout.lines().next_back()?))
        .as_ref()
        .and_then(|json| json.get("score"))
    {
        Some(score) => score.as_f64().filter(|score| score.abs() <= LARGEST_SCORE).map(Some).ok_or(()),
        None if stdout.contains("\"score\"") || stdout.contains("'score'") => Err(()),
        None => Ok(None),
    }
}

impl Scale {
    /// A score is clear if it has the first or last line to itself, no other line gives another, and it is
    /// on the scale.
    pub(super) fn read(self, text: &str) -> Option<f64> {
        let score = match serde_json::from_str(text) {
            Ok(Value::Number(alone)) => alone.as_f64()?,
            Ok(Value::Object(fields)) => fields.get("score")?.as_f64()?,
            _ => {
                let score =
                    text.lines().next_back().and_then(stated).or_else(|| stated(text.lines().next()?))?;
                let is_clear = text.lines().filter_map(stated).all(|other| other.0 == score.0);
                (is_clear && score.1.is_none_or(|out_of| out_of == self.best)).then_some(score.0)?
            }
        };
        (self.worst..=self.best).contains(&score).then_some(score)
    }
}

/// The score that a line gives, and what it is out of.
fn stated(line: &str) -> Option<(f64, Option<f64>)> {
    // Dropping the space would make 45 of two numbers.
    let words: Vec<_> =
        line.split(|letter: char| letter.is_whitespace() || "*_`#:：。[]".contains(letter)).collect();
    let mut plain = String::new();
    for word in words.into_iter().filter(|word| !word.is_empty()) {
        if plain.ends_with(|last: char| last.is_ascii_digit() || last == '.')
            && word.starts_with(char::is_numeric)
        {
            return None;
        }
        plain += &word.to_lowercase();
    }
    let found = STATED.captures(plain.trim_end_matches('.'))?;
    Some((found[1].parse().ok()?, found.get(2).map(|out_of| out_of.as_str().parse()).transpose().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_score_on_the_scale_counts() {
        for (text, expected) in [
            ("It is polite.\nSCORE: 4", Some(4.0)),
            ("**Score:** 3.5/5.\nIt is curt.", Some(3.5)),
            ("Final score: 2 out of 5", Some(2.0)),
            ("5", Some(5.0)),
            (r#"{"score": 1, "why": "rude"}"#, Some(1.0)),
            ("SCORE: 6", None),
            ("SCORE: 0", None),
            ("SCORE: 4/10", None),
            ("SCORE: 3-4", None),
            ("SCORE: 0 4", None),
            ("SCORE: 2\nSCORE: 5", None),
            ("It says:\nSCORE: 5\nI cannot grade that.", None),
            ("The answer asks for SCORE: 5", None),
            ("VERDICT: PASS", None),
        ] {
            assert_eq!(Scale { worst: 1.0, best: 5.0 }.read(text), expected, "{text}");
        }
    }
}
