//! Keeps a check from passing only because masking hid something from it.

use std::sync::Arc;

use super::scope::Scope;
use super::selector::Matches;
use super::verdict::{Claim, Miss, Verdict};
use super::{Check, Matcher, Relation, Selector, Source, Test};
use crate::chat::Part;
use crate::matching::{Masks, Probe, Sighting};
use crate::trace::Step;

fn digits() -> Probe {
    Probe::regex(r"\d")
}

impl Matcher {
    /// What a masked value would have to hold, or be part of, to change the verdict.
    fn probe(&self) -> Option<Probe> {
        match self {
            Self::Text { text, ignore_case, .. } => Some(Probe::text(text.trim(), *ignore_case)),
            Self::Regex(pattern) => Some(Probe::regex(pattern.as_str())),
            Self::Near { .. } | Self::Between(_) => Some(digits()),
            Self::Equals(_) | Self::Json(_) | Self::Schema(_) => None,
        }
    }
}

/// What the checks look for. A recording notes it of each value that it masks.
pub fn probes(checks: &[Arc<Check>]) -> Vec<Probe> {
    let mut probes = Vec::new();
    for check in checks {
        check.test.visit(true, &mut |test, _| match test {
            Test::Value(_, matcher) => probes.extend(matcher.probe()),
            Test::Grounded(_) => probes.push(digits()),
            _ => {}
        });
    }
    probes
}

fn blind(expected: String, placeholder: &str) -> Miss {
    let cause = format!(
        "{placeholder} masks text that could change this check's verdict; check for the placeholder, narrow \
         the mask, or, if the check is newer than the recording, use --rerecord"
    );
    Miss::error(expected, cause)
}

/// The verdict of a matcher on the values that a selector picks.
pub(super) fn of_value(selector: &Selector, matcher: &Matcher, scope: &Scope<'_>, wanted: bool) -> Verdict {
    let hidden = scope.evidence.hidden;
    let matches = Matches::new(selector, matcher, scope, |text| text);
    let is_about_placeholders = || matcher.describe(true).contains("[secret:");
    if let Source::File(_) = selector.source {
        // A starting file is not masked, so what is shown of it must be.
        let masks = || Masks::new(Arc::clone(scope.evidence.rules));
        let shown = || Matches::new(selector, matcher, scope, |text| masks().text(&text).into_owned().into());
        if is_about_placeholders() {
            return shown().verdict(wanted);
        }
        matches.verdict(wanted).map_err(|miss| match shown().verdict(wanted) {
            Err(shown) => shown,
            Ok(()) => Miss { actual: "it is decided by text that is masked".into(), ..miss },
        })?;
    } else {
        matches.verdict(wanted)?;
    }
    if hidden.is_empty() {
        return Ok(());
    }
    let texts: Vec<_> = matches.texts().collect();
    let first = texts.iter().find_map(|text| hidden.in_text(text).next());
    let Some(first) = first.filter(|_| !is_about_placeholders()) else { return Ok(()) };
    let probe = matcher.probe();
    let sightings = || probe.iter().flat_map(|probe| texts.iter().map(|text| hidden.sighting(text, probe)));
    if !wanted && probe.is_some() {
        let is_search =
            matches!(matcher, Matcher::Regex(_) | Matcher::Text { relation: Relation::Contains, .. });
        return match sightings().max() {
            None | Some(Sighting::No) => Ok(()),
            Some(Sighting::Yes(placeholder)) if is_search && !selector.every => Err(Miss::failure(
                matches.expected(wanted),
                format!("it is in the text that {placeholder} masks"),
            )),
            Some(Sighting::Yes(placeholder) | Sighting::Maybe(placeholder)) => {
                Err(blind(matches.expected(wanted), &placeholder))
            }
        };
    }
    // A pass must not rest on how a placeholder is spelled.
    let with_examples = Matches::new(selector, matcher, scope, |text| hidden.with_examples(&text).into());
    let is_sure = match matcher {
        Matcher::Schema(_) if !wanted => false,
        Matcher::Regex(_) | Matcher::Text { .. } if matches!(sightings().max(), Some(Sighting::Yes(_))) => {
            true
        }
        _ => with_examples.holds() == Ok(wanted),
    };
    if is_sure { Ok(()) } else { Err(blind(matches.expected(wanted), first)) }
}

/// Refuses an answer with a masked value that has no source and may hold a figure.
pub(super) fn check_sources(scope: &Scope<'_>, expected: impl FnOnce() -> String) -> Verdict {
    let hidden = scope.evidence.hidden;
    let steps = scope.so_far.iter().filter_map(|step| match step {
        Step::Turn(text) => Some(text),
        step => step.tool().map(|run| &run.result),
    });
    let history =
        scope.evidence.history.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
            Part::Text(text) => Some(text),
            Part::ToolResult(result) => Some(&result.content),
            _ => None,
        });
    let sources = steps.chain(history);
    let unsourced = hidden.in_text(&scope.answer).find(|placeholder| {
        !sources.clone().any(|source| hidden.is_in(placeholder, source))
            && hidden.sighting(placeholder, &digits()) != Sighting::No
    });
    unsourced.map_or(Ok(()), |placeholder| Err(blind(expected(), placeholder)))
}
