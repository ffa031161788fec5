//! Readers of plain text.

use evalharness::score::Baseline;
use evalharness::tool::repair;

use crate::action_parser::{self, ParsedReply};
use crate::reply_parser;

pub fn reply(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let is_tool = |name: &str| name.len().is_multiple_of(2);
    for (kept, next) in [action_parser::action(text, is_tool), action_parser::react(text, is_tool)] {
        assert!(text.starts_with(kept));
        if let ParsedReply::Call(call) = next {
            assert!(kept.ends_with(&call.arguments), "text after an action is kept");
            _ = repair(&call.arguments);
        }
    }
    _ = repair(text);
    _ = (reply_parser::label(text, ["wake", "不要"].into_iter()), reply_parser::admits_failure(text));
    assert!(reply_parser::score(text).is_none_or(f64::is_finite));
}

pub fn baseline(input: &[u8]) {
    let Ok(baseline) = Baseline::parse(&String::from_utf8_lossy(input), "input") else { return };
    let written = baseline.to_string();
    assert_eq!(Baseline::parse(&written, "written").unwrap().to_string(), written);
}
