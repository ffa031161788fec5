//! Ways in which a suite asks less than its baseline did. None fails the gate, and every report names them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::Figure;
use super::baseline::{CheckDigest, Settings};
use super::drift::FIGURES;
use super::matched::Matched;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Weakening {
    Tolerance {
        figure: Figure,
        before: f64,
        after: f64,
    },
    ScoreTolerance {
        score: Arc<str>,
        before: f64,
        after: f64,
    },
    /// No check of the case is asked for the score any more.
    Score {
        case: Arc<str>,
        score: Arc<str>,
    },
    /// `None` leaves the number of samples to settling.
    Confirm {
        before: Option<u32>,
        after: Option<u32>,
    },
    /// A check was edited or removed. A baseline of format 1 does not know which.
    Check {
        case: Arc<str>,
        check: Option<Arc<str>>,
    },
    FewerTrials {
        case: Arc<str>,
    },
    NoLongerCritical {
        case: Arc<str>,
    },
    /// It passes after `--rerecord` replaced so many failing samples.
    Rerolled {
        case: Arc<str>,
        failures: u32,
    },
}

pub(super) fn find(matched: &Matched<'_>) -> Vec<Weakening> {
    let mut found = Vec::new();
    if let Some(Settings { tolerance, confirm }) = &matched.accepted.settings {
        let tolerances = FIGURES.into_iter().zip(tolerance.each()).zip(matched.suite.tolerance.each());
        let raised = tolerances.filter(|((_, before), after)| after > before);
        found.extend(raised.map(|((figure, before), after)| Weakening::Tolerance { figure, before, after }));
        let names = matched.cases().flat_map(|(_, case, entry)| {
            entry.scores.iter().map(move |(name, _)| (name, entry.name_now(case, name)))
        });
        for (was, score) in names.collect::<BTreeSet<_>>() {
            let (before, after) = (tolerance.of_score(was), matched.suite.tolerance.of_score(score));
            found.extend((after > before).then(|| Weakening::ScoreTolerance {
                score: score.clone(),
                before,
                after,
            }));
        }
        // Either way can turn red to green: more samples to pass in, or too few to show a rise.
        let (before, after) = (*confirm, matched.suite.confirm);
        found.extend((after != before).then_some(Weakening::Confirm { before, after }));
    }
    for (_, result, entry) in matched.cases() {
        let case = || result.name.clone();
        if entry.checks_digest != result.checks_digest().into() {
            let is_kept =
                |digest: CheckDigest| result.checks.iter().any(|check| digest == check.digest.into());
            let gone = entry.checks.iter().filter(|check| !is_kept(check.digest));
            found
                .extend(gone.map(|check| Weakening::Check { case: case(), check: Some(check.name.clone()) }));
            found.extend(entry.checks.is_empty().then(|| Weakening::Check { case: case(), check: None }));
        }
        for (score, _) in entry.scores.iter().filter(|_| result.passes().is_some()) {
            let (name, mut results) =
                (entry.name_now(result, score), result.trials.iter().flat_map(|trial| &trial.checks));
            let is_asked =
                results.any(|check| check.name == *name && (check.score.is_some() || check.unscored));
            found.extend((!is_asked).then(|| Weakening::Score { case: case(), score: score.clone() }));
        }
        found.extend(
            (1..entry.trials.len())
                .contains(&result.trials.len())
                .then(|| Weakening::FewerTrials { case: case() }),
        );
        found.extend(
            (entry.critical && !result.critical).then(|| Weakening::NoLongerCritical { case: case() }),
        );
        found.extend(
            (result.rerolls > 0).then(|| Weakening::Rerolled { case: case(), failures: result.rerolls }),
        );
    }
    found
}
