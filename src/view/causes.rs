//! The causes that `blame` found, each marked among the other edits to the same text.

use serde::Serialize;

use crate::experiment::{Alignment, Stage};
use crate::matching::{Edit, Line};
use crate::report::causes::{self, Blamed};
use crate::report::phrases;
use crate::score::{GuiltyEdit, SuiteScore, VariantResult};
use crate::store::Archive;
use crate::suite;

#[derive(Serialize)]
pub struct CauseView<'a> {
    subject: String,
    claim: String,
    edits: Vec<EditView>,
    cases: Vec<&'a str>,
    /// Those cases' samples.
    traces: Vec<&'a str>,
    evidence: String,
    caveats: Vec<String>,
    divergence: Option<DivergenceView<'a>>,
}

#[derive(Serialize)]
struct EditView {
    heading: String,
    /// The edit in words, for when no line shows it.
    change: String,
    lines: Vec<Line>,
    /// The indices of the edit's own lines. The rest changed too.
    guilty: Vec<usize>,
}

#[derive(Serialize)]
struct DivergenceView<'a> {
    sentence: String,
    /// Without the cause, and with it.
    traces: &'a [String; 2],
}

pub fn of(suite: &SuiteScore) -> Vec<CauseView<'_>> {
    let of_variant = |(variant, score)| {
        causes::blamed(variant, score).into_iter().map(move |blamed| CauseView::of(suite, variant, &blamed))
    };
    suite.variants().flat_map(of_variant).collect()
}

impl<'a> CauseView<'a> {
    fn of(suite: &SuiteScore, variant: &VariantResult, blamed: &Blamed<'a>) -> Self {
        let diffs = changed_requests(suite, variant, blamed).unwrap_or_default();
        let samples = blamed.broken.iter().flat_map(|(case, _)| case.samples());
        Self {
            subject: phrases::subject(suite, variant),
            claim: blamed.claim(),
            edits: blamed.edits.iter().map(|guilty| EditView::of(guilty, &diffs)).collect(),
            cases: blamed.broken.iter().map(|(case, _)| &*case.name).collect(),
            traces: samples.filter_map(|sample| sample.trace.as_deref()).collect(),
            evidence: blamed.evidence(),
            caveats: blamed.caveats().collect(),
            divergence: blamed.divergence().map(|(case, divergence)| DivergenceView {
                sentence: causes::parting(case, divergence),
                traces: &divergence.traces,
            }),
        }
    }
}

/// The diff of each part of the requests, from the first broken case's accepted trace to its failure.
fn changed_requests(
    suite: &SuiteScore,
    variant: &VariantResult,
    blamed: &Blamed<'_>,
) -> Option<Vec<Vec<Line>>> {
    let (case, _) = blamed.broken.first()?;
    let trial = case.first_failure()?;
    let archive = Archive::of_file(&suite::traces_path(&suite.result.path).ok()?).ok()?;
    let load = |id: &str| archive.load(&archive.by_id(id).ok()??).ok();
    let (accepted, now) = (load(suite.accepted_trace(variant, case, trial)?)?, load(trial.trace.as_ref()?)?);
    let changes = Alignment::of(&accepted, &now).rounds.into_iter().flat_map(|pair| pair.changes);
    Some(changes.filter(|change| change.stage == Stage::Request).map(|change| change.lines).collect())
}

impl EditView {
    /// It stands alone unless one of `diffs` shows beyond doubt where it is.
    fn of(guilty: &GuiltyEdit, diffs: &[Vec<Line>]) -> Self {
        let among_others = diffs.iter().find_map(|diff| Some((diff.clone(), places(&guilty.edit, diff)?)));
        let (lines, places) = among_others.unwrap_or_else(|| {
            let lines = causes::lines(guilty);
            let all = (0..lines.len()).collect();
            (lines, all)
        });
        Self { heading: causes::heading(guilty), change: causes::change(&guilty.edit), lines, guilty: places }
    }
}

/// `None` unless each line of the edit is exactly one line of `diff`.
fn places(edit: &Edit, diff: &[Line]) -> Option<Vec<usize>> {
    let sides = [(false, &edit.old), (true, &edit.new)];
    let own = sides.into_iter().flat_map(|(added, text)| text.lines().map(move |line| (added, line.trim())));
    let place = |(added, text): (bool, &str)| {
        let mut found = (0..diff.len()).filter(|at| diff[*at].added == added && shows(&diff[*at], text));
        found.next().filter(|_| found.next().is_none())
    };
    let places: Vec<usize> = own.filter(|(_, text)| !text.is_empty()).map(place).collect::<Option<_>>()?;
    (!places.is_empty()).then_some(places)
}

/// A diff puts `…` for the middle of a long stretch that did not change.
fn shows(line: &Line, text: &str) -> bool {
    let shown: String = line.spans.iter().map(|(_, words)| &**words).collect();
    let pieces: Vec<&str> = shown.trim().split('…').collect();
    match pieces[..] {
        [first, .., last] => {
            text.starts_with(first) && text.ends_with(last) && pieces.iter().all(|piece| text.contains(piece))
        }
        _ => shown.trim() == text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matching::{Target, changed_lines};

    #[test]
    fn an_edit_is_marked_only_where_its_place_is_certain() {
        let edit = |old: &str, new: &str| Edit { target: Target::Prompt, old: old.into(), new: new.into() };
        let [old, new] =
            ["kind", "quick"].map(|word| format!("{}be {word}.", "Whatever happens, ".repeat(10)));
        let diff = changed_lines(&format!("Hello.\nsame\n{old}"), &format!("Hi.\nsame\n{new}\nBye.\nBye."));
        assert_eq!(places(&edit("Hello.", "Hi."), &diff), Some(vec![0, 1]));
        assert_eq!(places(&edit(&old, &new), &diff), Some(vec![2, 3]));
        assert_eq!(places(&edit("", "Bye."), &diff), None);
        assert_eq!(places(&edit("Hello. Come in.", "Hi."), &diff), None);
    }
}
