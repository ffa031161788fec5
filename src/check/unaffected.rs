//! Proves that a test comes out the same whatever the placeholders stand for.
//!
//! It only spares a kept verdict, or an error where none is kept. In doubt, a test is affected.

use std::ops::Range;

use serde_json::Value;

use super::conduct::Grounded;
use super::matcher::Found;
use super::scope::Scope;
use super::selector::{Matches, unfenced};
use super::verdict::Claim;
use super::{Matcher, Relation, Selector, Test, WantedCall, composed, numbers};
use crate::matching::{Hidden, unmasked_parts};
use crate::trace::Step;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Quick,
    /// Also works out what the masks' patterns can match.
    Thorough,
}

pub(super) fn is_unaffected(test: &Test, scope: &Scope<'_>, effort: Effort) -> bool {
    let proof = Proof { hidden: scope.evidence.hidden, effort };
    let of_call = |wanted: &WantedCall| {
        let mut made = scope.calls().iter().filter(|made| made.call.name == wanted.tool);
        let Some(wanted) = &wanted.arguments else { return true };
        made.all(|made| proof.of_subset(&made.call.arguments_value(), wanted))
    };
    match test {
        Test::Value(selector, matcher) => proof.of_selected(selector, matcher, scope),
        Test::Called(call, _) => of_call(call),
        Test::Route(_, calls) => calls.iter().all(of_call),
        // More sources cannot make a figure lose its own.
        Test::Grounded(allowed) => {
            let answer = &*scope.answer;
            let is_sourced = |hole: Range<usize>| {
                let said = &answer[hole];
                let is_source = |step: &Step| match step {
                    Step::Turn(text) => text.contains(said),
                    step => step.tool().is_some_and(|run| run.result.contains(said)),
                };
                scope.so_far.iter().any(is_source) || proof.cannot_match(said, r"\d")
            };
            Grounded::new(allowed, scope).holds() == Ok(true) && proof.hidden.holes(answer).all(is_sourced)
        }
        _ => false,
    }
}

struct Proof<'a> {
    hidden: &'a Hidden,
    effort: Effort,
}

impl Proof<'_> {
    fn of_selected(&self, selector: &Selector, matcher: &Matcher, scope: &Scope<'_>) -> bool {
        if let Some(path) = &selector.path {
            let unpicked = Selector { path: None, ..selector.clone() };
            let has_filter = path.to_string().contains('?');
            let keeps_places = |whole: &Found<'_>| {
                !self.hidden.is_in(&whole.text())
                    || !has_filter && json(whole).is_some_and(|json| !self.has_masked_key(&json))
            };
            if !Matches::new(&unpicked, matcher, scope, |text| text).found().iter().all(keeps_places) {
                return false;
            }
        }
        let matches = Matches::new(selector, matcher, scope, |text| text);
        let mut is_all_sure = true;
        for found in matches.found() {
            let is_sure = self.of_found(matcher, found);
            if is_sure && matcher.accepts(found) == Ok(!selector.every) {
                return true;
            }
            is_all_sure &= is_sure;
        }
        is_all_sure
    }

    fn of_found(&self, matcher: &Matcher, found: &Found<'_>) -> bool {
        let written = found.text();
        let text = &*composed::text(&written);
        let holes: Vec<_> = self.hidden.holes(text).collect();
        let (Some(first), Some(last)) = (holes.first(), holes.last()) else { return true };
        let (head, tail) = (&text[..first.start], &text[last.end..]);
        let is_never_found =
            |regex: &str| matcher.accepts(found) == Ok(false) && self.cannot_match(text, regex);
        match matcher {
            Matcher::Text { relation, text: wanted, ignore_case } => {
                let accepts = |part: &str| matcher.accepts(&Found::Text(part.into())) == Ok(true);
                let spans = |part: &str| part.trim().chars().count() > wanted.chars().count();
                let is_settled_outside = match relation {
                    Relation::Contains => unmasked_parts(text).any(accepts),
                    Relation::StartsWith => accepts(head) || spans(head),
                    Relation::EndsWith => accepts(tail) || spans(tail),
                    Relation::Equals if matches!(found, Found::Json(_)) => return false,
                    Relation::Equals => spans(head) || spans(tail),
                };
                let (flags, wanted) = (if *ignore_case { "(?i)" } else { "" }, composed::text(wanted.trim()));
                is_settled_outside || is_never_found(&format!("{flags}{}", regex::escape(&wanted)))
            }
            Matcher::Regex(pattern) => {
                let is_clear = |at: Range<usize>| {
                    let next = holes.get(holes.partition_point(|hole| hole.end < at.start));
                    next.is_none_or(|hole| at.end < hole.start)
                };
                pattern.has_match(text, is_clear) || is_never_found(pattern.as_str())
            }
            // The last number counts.
            Matcher::Near { .. } | Matcher::Between(_) => {
                let apart =
                    tail.split_once(|letter: char| letter.is_whitespace() || "，。：".contains(letter));
                apart.is_some_and(|(_, rest)| numbers::last(rest).is_some())
            }
            // A value with a line break in it may have broken the JSON, so a run that has it goes by it.
            Matcher::Json(_) | Matcher::Equals(_) if self.effort == Effort::Quick => false,
            Matcher::Json(None) => json(found).is_some(),
            Matcher::Json(Some(wanted)) | Matcher::Equals(wanted) => {
                json(found).is_some_and(|actual| self.of_subset(&actual, wanted))
            }
            Matcher::Schema(_) => false,
        }
    }

    /// Whether nothing that `wanted` is compared with is masked.
    fn of_subset(&self, actual: &Value, wanted: &Value) -> bool {
        match (actual, wanted) {
            (Value::Object(actual), Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| {
                let is_absent = || !actual.keys().any(|key| self.hidden.is_in(key));
                actual.get(key).map_or_else(is_absent, |actual| self.of_subset(actual, wanted))
            }),
            (Value::Array(actual), Value::Array(wanted)) => {
                actual.iter().zip(wanted).all(|(actual, wanted)| self.of_subset(actual, wanted))
            }
            _ => !self.hidden.is_in(&actual.to_string()),
        }
    }

    fn has_masked_key(&self, json: &Value) -> bool {
        match json {
            Value::Object(fields) => {
                fields.iter().any(|(key, field)| self.hidden.is_in(key) || self.has_masked_key(field))
            }
            Value::Array(items) => items.iter().any(|item| self.has_masked_key(item)),
            _ => false,
        }
    }

    fn cannot_match(&self, text: &str, regex: &str) -> bool {
        self.effort == Effort::Thorough && !self.hidden.could_match(text, regex)
    }
}

fn json(found: &Found<'_>) -> Option<Value> {
    serde_json::from_str(unfenced(&found.text())).ok()
}
