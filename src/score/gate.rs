//! One variant against its baseline.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::baseline::{AcceptedVariant, CONFIG_PARTS, Paired, marks};
use super::drift::{Drift, Drifts, Figure};
use super::graded::{self, ScoreChange, ScoreMean, ScoreRank};
use super::matched::Matched;
use super::results::ModelSeen;
use super::settle::{self, Cap, FallFinding};
use super::settling::{Settling, share_of_alarms};
use super::standing::{
    CaseScore, Regression, Standing, comparable_passes, is_replayed, unshared, why_no_reruns,
};
use super::stats::{self, Fall, Passes};
use super::tags::{self, TagScore};
use super::weakening::{self, Weakening};
use super::{Baseline, CaseResult, Counts, Metrics, SuiteResult, VariantResult, Verdict};

/// One variant's figures and verdict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct VariantScore {
    pub verdict: Verdict,
    /// Extra samples are not among them.
    pub counts: Counts,
    pub metrics: Option<Metrics>,
    /// The mean of each graded score, by name.
    pub graded: Vec<ScoreMean>,
    /// Empty for a suite's only variant.
    pub graded_ranks: BTreeMap<Arc<str>, ScoreRank>,
    pub tags: Vec<TagScore>,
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
    /// How many measured cases both sides have.
    pub compared: usize,
    /// Before and after, over those cases that are measured.
    pub pass_rates: Option<[f64; 2]>,
    /// The p-value of a fall across the suite that noise does not explain.
    pub fall_p: Option<f64>,
    /// The pass rate fell, and the samples that would tell why are not recorded.
    pub fall_in_doubt: bool,
    /// The pass rate fell, and the accepted agent's has too.
    pub has_drifted: bool,
    /// A shard has a doubt about the whole suite, which only `merge` can judge.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_left_to_merge: bool,
    /// Roughly the smallest fall in pass rate that the gate would catch.
    pub detectable_fall: Option<f64>,
    pub figures: Vec<Drift>,
    pub scores: Vec<ScoreChange>,
    /// Figures that the baseline has and the run lacks.
    pub lacking: Vec<Figure>,
    /// Which of prompt, tools, parameters, volatile, checks and model changed.
    pub changed: Vec<&'static str>,
    pub versions: Vec<VersionChange>,
    pub removed: Vec<Arc<str>>,
    /// Those of them that a committed baseline has as critical. They fail the gate.
    pub removed_critical: Vec<Arc<str>>,
    pub weakened: Vec<Weakening>,
}

/// A provider reports another version of a model than it did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VersionChange {
    pub model: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl VariantScore {
    /// Whether the case fails the gate, or helped the suite to fall as a whole.
    pub(crate) fn is_failing(&self, case: &CaseScore) -> bool {
        let fell = self.baseline.as_ref().is_some_and(|since| since.fall_p.is_some());
        case.regression().is_some() || fell && case.standing == Standing::Lower
    }

    pub(super) fn ungated(variant: &VariantResult) -> Self {
        Self::new(variant, variant.cases.iter().map(CaseScore::ungated).collect(), None)
    }

    pub(super) fn gated(suite: &SuiteResult, variant: &VariantResult, baseline: Option<&Baseline>) -> Self {
        let Some(matched) = baseline.and_then(|baseline| Matched::of(suite, variant, baseline)) else {
            return Self::new(variant, variant.cases.iter().map(CaseScore::without_entry).collect(), None);
        };
        let Matched { name, accepted, pairs, is_committed, .. } = &matched;
        let score = |(case, pair): (&CaseResult, &Option<Paired>)| {
            pair.map_or_else(
                || CaseScore::without_entry(case),
                |pair| CaseScore::of(case, pair, *is_committed),
            )
        };
        let mut cases: Vec<_> = variant.cases.iter().zip(pairs).map(score).collect();
        let settling = Settling::of(&matched);
        let fall = match &settling {
            Some(settling) => apply_settling(&matched, settling, &mut cases),
            None => judge_unconfirmed(&matched, &mut cases),
        };

        let measured = matched
            .cases()
            .filter_map(|(_, case, entry)| Some((comparable_passes(case, entry), case.passes()?)));
        let (before, after): (Vec<_>, Vec<_>) = measured.unzip();
        let drifts = Drifts::of(&matched);
        let graded = graded::evidence(&matched);
        let cap = if suite.of_runner { Cap::Runner } else { Cap::Confirm };
        let findings = match &settling {
            Some(settling) => settling.settled.scores.clone(),
            None => settle::judge_unconfirmed(&graded, share_of_alarms(suite), cap),
        };
        let removed = if suite.partial { Vec::new() } else { removed(accepted, &variant.cases, pairs) };
        let critical = removed.iter().filter(|name| *is_committed && accepted.cases[*name].critical);
        let mut since = SinceBaseline {
            variant: Arc::clone(name),
            compared: after.len(),
            pass_rates: (!after.is_empty()).then(|| [stats::pass_rate(&before), stats::pass_rate(&after)]),
            fall_p: if let FallFinding::Fell { p } = fall { Some(p) } else { None },
            fall_in_doubt: fall == FallFinding::InDoubt,
            has_drifted: fall == FallFinding::Drifted,
            is_left_to_merge: false,
            detectable_fall: detectable_fall(&matched, &cases),
            figures: drifts.judged(settling.map(|settling| settling.settled.rises)),
            scores: graded::changes(&matched, graded, &findings),
            lacking: drifts.lacking(),
            changed: changed(name, accepted, variant, pairs),
            versions: version_changes(accepted, &matched.models),
            removed_critical: critical.cloned().collect(),
            removed,
            weakened: weakening::find(&matched),
        };
        since.is_left_to_merge = since.is_in_doubt() && suite.shard.is_some_and(|shard| shard.count > 1);
        // Trials that are not measured may remove a doubt, so they come first.
        if since.is_left_to_merge || variant.trials().any(|trial| !trial.status.is_measured()) {
            since.fall_in_doubt = false;
            since.figures.iter_mut().for_each(|drift| drift.mean.in_doubt = false);
            since.scores.iter_mut().for_each(|change| change.mean.in_doubt = false);
        }
        Self::new(variant, cases, Some((since, &matched)))
    }

    fn new(
        variant: &VariantResult,
        cases: Vec<CaseScore>,
        baseline: Option<(SinceBaseline, &Matched<'_>)>,
    ) -> Self {
        let (baseline, matched) = baseline.unzip();
        let graded = graded::means(variant.cases.iter(), &matched.map(graded::accepted).unwrap_or_default());
        let counts = Counts::of(variant.trials());
        let since = baseline.as_ref();
        let verdict = if cases.iter().any(|case| case.regression().is_some())
            || since.is_some_and(|since| {
                since.fall_p.is_some()
                    || since.risen().next().is_some()
                    || since.fallen().next().is_some()
                    || !since.removed_critical.is_empty()
            }) {
            Verdict::Fail
        } else if cases.iter().any(|case| case.standing == Standing::Unmeasured)
            || since.is_some_and(|since| !since.lacking.is_empty() || since.is_in_doubt())
            || graded.iter().any(|score| score.passed_without > 0)
            || variant.trials().any(|trial| trial.awaits_rerecord)
        {
            Verdict::Incomplete
        } else {
            Verdict::Pass
        };
        let (metrics, tags) = (Metrics::of(variant.cases.iter(), counts), tags::of(variant, matched));
        Self { verdict, counts, metrics, graded, graded_ranks: BTreeMap::new(), tags, cases, baseline }
    }
}

impl SinceBaseline {
    /// Whether a doubt about the whole suite is open.
    pub fn is_in_doubt(&self) -> bool {
        self.fall_in_doubt
            || self.figures.iter().any(|drift| drift.mean.in_doubt)
            || self.scores.iter().any(|change| change.mean.in_doubt)
    }

    /// How a figure stands to the baseline's, if the two can be compared.
    pub fn drift(&self, figure: Figure) -> Option<&Drift> {
        self.figures.iter().find(|drift| drift.figure == figure).filter(|_| !self.lacking.contains(&figure))
    }

    /// The scores that fail the gate.
    pub fn fallen(&self) -> impl Iterator<Item = &ScoreChange> {
        self.scores.iter().filter(|change| change.mean.regressed)
    }

    /// The figures that fail the gate.
    pub fn risen(&self) -> impl Iterator<Item = &Drift> {
        self.figures.iter().filter(|drift| drift.mean.regressed)
    }
}

fn apply_settling(matched: &Matched<'_>, settling: &Settling, scores: &mut [CaseScore]) -> FallFinding {
    let fall = settling.settled.fall;
    for (at, finding) in settling.findings() {
        let (case, Some(Paired { entry, .. })) = (&matched.variant.cases[at], matched.pairs[at]) else {
            continue;
        };
        scores[at].settle(
            case,
            entry,
            finding,
            why_no_reruns(case, entry),
            matches!(fall, FallFinding::Fell { .. }),
        );
    }
    fall
}

/// Under `confirm: 0` there are no extra samples, so several trials face tests of a fixed size.
fn judge_unconfirmed(matched: &Matched<'_>, scores: &mut [CaseScore]) -> FallFinding {
    let (mut tested, mut strata) = (Vec::new(), Vec::new());
    for (at, case, entry) in matched.cases() {
        scores[at].judge_unconfirmed(case, entry, matched.is_committed);
        if case.passes().is_some() && !is_replayed(case, entry) && case.trials.len() + entry.trials.len() > 2
        {
            tested.push(at);
            strata.push(unshared(case, entry));
        }
    }
    let fall = Fall::of(&strata);
    for (index, p) in fall.collapsed {
        let score = &mut scores[tested[index]];
        if score.standing == Standing::Lower {
            score.standing = Standing::Regressed(Regression::Collapsed(p));
        }
    }
    fall.across_suite.map_or(FallFinding::Steady, |p| FallFinding::Fell { p })
}

fn detectable_fall(matched: &Matched<'_>, scores: &[CaseScore]) -> Option<f64> {
    // Where it matters, settling's looks are worth about one more trial on each side.
    let extra = usize::from(matched.suite.confirm != Some(0));
    let measured = matched.cases().filter(|(_, case, _)| case.passes().is_some());
    let known = measured.map(|(at, case, entry)| {
        // The fall of a case that broke, or may have, says nothing about noise.
        let has_changed =
            matches!(scores[at].standing, Standing::Regressed(_) | Standing::Drifted | Standing::Unmeasured);
        let new = if has_changed || is_replayed(case, entry) {
            Passes::default()
        } else {
            unshared(case, entry).after
        };
        let more = if extra > 0 { entry.earlier_outcomes() + new } else { Passes::default() };
        (entry.outcomes() + more, entry.trials.len() + extra)
    });
    let cases: Vec<_> = known.collect();
    // One case that breaks is caught. With no sign of noise, that is the smallest fall there is.
    if cases.iter().all(|(known, samples)| !known.is_mixed() && (extra > 0 || *samples == 1)) {
        return cases.iter().any(|(known, _)| known.passes > 0).then(|| 1.0 / cases.len() as f64);
    }
    stats::detectable_fall(&cases)
}

fn changed(
    name: &str,
    accepted: &AcceptedVariant,
    variant: &VariantResult,
    pairs: &[Option<Paired<'_>>],
) -> Vec<&'static str> {
    let now = marks(&variant.config);
    let config = CONFIG_PARTS.into_iter().enumerate().filter(|(at, _)| now[*at] != accepted.config[*at]);
    let other_checks = |(case, pair): (&CaseResult, &Option<Paired>)| {
        !case.trials.is_empty()
            && pair.is_some_and(|pair| pair.entry.checks_digest != case.checks_digest().into())
    };
    config
        .map(|(_, part)| part)
        .chain(variant.cases.iter().zip(pairs).any(other_checks).then_some("checks"))
        .chain((name != variant.name).then_some("model"))
        .collect()
}

fn version_changes(
    accepted: &AcceptedVariant,
    models: &BTreeMap<String, ModelSeen<'_>>,
) -> Vec<VersionChange> {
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

fn removed(accepted: &AcceptedVariant, cases: &[CaseResult], pairs: &[Option<Paired<'_>>]) -> Vec<Arc<str>> {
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
