//! Finds the checks that look for one of this machine's real paths.

use super::{Check, Matcher, Test, WantedCall};

impl Check {
    /// Whether it spells out `path` or its start, so that `stand_in` in its place could change the verdict.
    pub fn names_path(&self, path: &str, stand_in: &str) -> bool {
        let in_text = |text: &str| {
            let mut words = text.split(|letter: char| letter.is_whitespace() || "\"'".contains(letter));
            text.contains(path) || words.any(|word| word.len() > 1 && path.starts_with(word))
        };
        let in_call = |call: &WantedCall| call.arguments.iter().any(|wanted| in_text(&wanted.to_string()));
        let mut is_named = false;
        self.test.visit(true, &mut |test, _| {
            is_named |= match test {
                Test::Value(_, Matcher::Text { text, .. }) => in_text(text),
                Test::Value(_, Matcher::Equals(json) | Matcher::Json(Some(json))) => {
                    in_text(&json.to_string())
                }
                Test::Value(_, Matcher::Regex(pattern)) if pattern.as_str().contains('/') => {
                    pattern.as_str().replace('\\', "").contains(path)
                        || pattern.is_match(path) != pattern.is_match(stand_in)
                }
                Test::Called(call, _) => in_call(call),
                Test::Route(_, calls) => calls.iter().any(in_call),
                _ => false,
            };
        });
        is_named
    }
}
