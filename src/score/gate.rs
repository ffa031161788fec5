//! One variant against its baseline.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::baseline::{Accepted, INGREDIENTS, Paired, marks};
use super::drift::{Drift, Drifts, Figure};
use super::results::ModelSeen;
use super::standing::{CaseScore, Regression, Standing, comparable_passes, stratum};
use super::stats::{self, Fall, Passes};
use super::{Baseline, CaseResult, Counts, Metrics, SuiteResult, VariantResult, Verdict};

/// One variant's figures and verdict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct VariantScore {
    pub verdict: Verdict,
    /// Confirming samples are not among them.
    pub counts: Counts,
    pub metrics: Option<Metrics>,
    /// One for each case of the result, in its order.
    pub cases: Vec<CaseScore>,
    /// `None` when the baseline does not have this variant, or nothing is gated.
    pub baseline: Option<SinceBaseline>,
}

/// How a variant differs from its baseline, over the cases that both have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SinceBaseline {
    /// The variant's name in the baseline.
    pub variant: Arc<str>,
    /// Before and after, over those cases that are measured.
    pub pass_rates: Option<[f64; 2]>,
    /// The p-value of a fall across the suite that noise does not explain.
    pub fall_p: Option<f64>,
    /// Roughly the smallest fall in pass rate that the gate would catch.
    pub detectable_fall: Option<f64>,
    pub figures: Vec<Drift>,
    /// Figures that the baseline has and the run lacks.
    pub lacking: Vec<Figure>,
    /// Which of prompt, tools, parameters, volatile, checks and model changed.
    pub changed: Vec<&'static str>,
    pub versions: Vec<VersionChange>,
    pub removed: Vec<Arc<str>>,
}

/// A provider reports another version of a model than it did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VersionChange {
    pub model: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl VariantScore {
    pub(super) fn ungated(variant: &VariantResult) -> Self {
        Self::new(variant, variant.cases.iter().map(CaseScore::ungated).collect(), None)
    }

    pub(super) fn gated(suite: &SuiteResult, variant: &VariantResult, baseline: Option<&Baseline>) -> Self {
        let found = baseline.and_then(|baseline| baseline.variant(suite.variants.len() == 1, &variant.name));
        let Some((name, accepted)) = found else {
            let cases = variant.cases.iter().map(|case| CaseScore::of(case, None, suite.confirm));
            return Self::new(variant, cases.collect(), None);
        };
        let pairs = accepted.pair(&variant.cases);
        let sides = || variant.cases.iter().zip(&pairs);
        let mut cases: Vec<_> =
            sides().map(|(case, pair)| CaseScore::of(case, *pair, suite.confirm)).collect();

        let models = variant.models();
        let mut drifts = Drifts::new(accepted, &models);
        let (mut before, mut after, mut tested, mut strata) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (at, (case, pair)) in sides().enumerate() {
            let Some(Paired { entry, .. }) = pair.filter(|_| !case.trials.is_empty()) else { continue };
            drifts.add(case, entry);
            let Some(now) = case.passes() else { continue };
            before.push(comparable_passes(case, entry));
            after.push(now);
            if let Some(stratum) = stratum(case, entry, suite.confirm) {
                tested.push(at);
                strata.push(stratum);
            }
        }
        let fall = Fall::of(&strata);
        for &(index, p) in &fall.collapsed {
            let score = &mut cases[tested[index]];
            if score.standing == Standing::Lower {
                score.standing = Standing::Regressed(Regression::Collapsed(p));
            }
        }
        let since = SinceBaseline {
            variant: name.clone(),
            pass_rates: (!after.is_empty()).then(|| [stats::pass_rate(&before), stats::pass_rate(&after)]),
            fall_p: fall.across_suite,
            detectable_fall: detectable_fall(&before),
            figures: drifts.against(suite.tolerance),
            lacking: drifts.lacking(),
            changed: changed(name, accepted, variant, &pairs),
            versions: version_changes(accepted, &models),
            removed: if suite.partial { Vec::new() } else { removed(accepted, &variant.cases, &pairs) },
        };
        Self::new(variant, cases, Some(since))
    }

    fn new(variant: &VariantResult, cases: Vec<CaseScore>, baseline: Option<SinceBaseline>) -> Self {
        let counts = Counts::of(variant.trials());
        let since = baseline.as_ref();
        let verdict = if cases.iter().any(|case| case.regression().is_some())
            || since.is_some_and(|since| since.fall_p.is_some() || since.risen().next().is_some())
        {
            Verdict::Fail
        } else if cases.iter().any(|case| case.standing == Standing::Unmeasured)
            || since.is_some_and(|since| !since.lacking.is_empty())
            || variant.trials().any(|trial| trial.awaits_rerecord)
        {
            Verdict::Incomplete
        } else {
            Verdict::Pass
        };
        Self { verdict, counts, metrics: Metrics::of(variant, counts), cases, baseline }
    }
}

impl SinceBaseline {
    /// The figures that fail the gate.
    pub fn risen(&self) -> impl Iterator<Item = &Drift> {
        self.figures.iter().filter(|drift| drift.regressed)
    }
}

fn detectable_fall(cases: &[Passes]) -> Option<f64> {
    if cases.iter().any(|case| case.trials > 1) {
        return stats::detectable_fall(cases);
    }
    cases.iter().any(|case| case.passes > 0).then(|| 1.0 / cases.len() as f64)
}

fn changed(
    name: &str,
    accepted: &Accepted,
    variant: &VariantResult,
    pairs: &[Option<Paired<'_>>],
) -> Vec<&'static str> {
    let now = marks(&variant.ingredients);
    let ingredients =
        INGREDIENTS.into_iter().enumerate().filter(|(at, _)| now[*at] != accepted.ingredients[*at]);
    let other_checks = |(case, pair): (&CaseResult, &Option<Paired>)| {
        !case.trials.is_empty()
            && pair.is_some_and(|pair| pair.entry.checks_digest != case.checks_digest().into())
    };
    ingredients
        .map(|(_, ingredient)| ingredient)
        .chain(variant.cases.iter().zip(pairs).any(other_checks).then_some("checks"))
        .chain((name != variant.name).then_some("model"))
        .collect()
}

fn version_changes(accepted: &Accepted, models: &BTreeMap<String, ModelSeen<'_>>) -> Vec<VersionChange> {
    let change = |(model, seen): (&String, &ModelSeen)| {
        let before = accepted.versions.get(model).filter(|before| !before.is_empty())?;
        let after: Vec<String> = seen
            .versions
            .iter()
            .filter(|version| !before.contains(**version))
            .map(|&new| new.into())
            .collect();
        let before = before.iter().cloned().collect();
        (!after.is_empty()).then(|| VersionChange { model: model.clone(), before, after })
    };
    models.iter().filter_map(change).collect()
}

fn removed(accepted: &Accepted, cases: &[CaseResult], pairs: &[Option<Paired<'_>>]) -> Vec<Arc<str>> {
    // Until it is measured, a case with no entry may be a renamed one.
    let is_unplaced = |(case, pair): (&CaseResult, &Option<Paired>)| {
        pair.is_none() && case.trials.iter().any(|trial| !trial.status.is_measured())
    };
    if cases.iter().zip(pairs).any(is_unplaced) {
        return Vec::new();
    }
    let present: HashSet<_> = pairs.iter().flatten().map(|pair| pair.name).collect();
    accepted.cases.keys().filter(|name| !present.contains(name)).cloned().collect()
}
