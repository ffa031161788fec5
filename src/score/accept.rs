//! Turns a run into the next baseline.

use std::collections::HashSet;
use std::sync::Arc;

use super::baseline::{AcceptedCase, AcceptedCheck, AcceptedVariant, Scored, Settings, marks};
use super::results::{spend_at_start, spend_by_model};
use super::{
    Baseline, CaseResult, CaseScore, Counts, Standing, Status, SuiteResult, Trial, VariantResult,
    VariantScore,
};
use crate::chat::Usage;

/// How many earlier outcomes a case keeps. Older ones say little about today's agent.
const EARLIER_OUTCOMES: usize = 8;

/// A run with trials that are neither passed nor failed cannot be accepted.
#[derive(Debug, thiserror::Error)]
#[error("cannot accept {suite}: some trials have no result ({})", counts.unmeasured_in_words())]
pub struct NotMeasured {
    pub suite: String,
    pub counts: Counts,
}

impl Baseline {
    /// The baseline after accepting `result`. What the run left out keeps its entry in `previous`.
    pub fn accept(previous: Option<&Baseline>, result: &SuiteResult) -> Result<Baseline, NotMeasured> {
        let trials = || result.variants.iter().flat_map(VariantResult::trials);
        let mut counts = Counts::of(trials().filter(|trial| !trial.awaits_rerecord));
        counts.missing += trials().filter(|trial| trial.awaits_rerecord).count();
        if counts.unmeasured() > 0 {
            return Err(NotMeasured { suite: result.name.clone(), counts });
        }
        let mut next = previous.filter(|_| result.models_overridden).cloned().unwrap_or_default();
        // A model chosen on the command line joins the suite's own and does not replace it.
        let takes_over = result.variants.len() == 1 && !result.models_overridden;
        for variant in &result.variants {
            let before = previous.and_then(|previous| previous.variant(takes_over, &variant.name));
            let score = VariantScore::gated(result, variant, previous);
            let mut accepted =
                accept_variant(before.map(|(_, before)| before), variant, &score, result.partial);
            accepted.settings =
                Some(Settings { tolerance: result.tolerance.clone(), confirm: result.confirm });
            next.variants.insert(variant.name.as_str().into(), accepted);
        }
        if let Some(previous) = previous.filter(|_| result.partial) {
            let replaced = takes_over && previous.variants.len() == 1;
            for (name, accepted) in previous.variants.iter().filter(|_| !replaced) {
                next.variants.entry(name.clone()).or_insert_with(|| accepted.clone());
            }
        }
        Ok(next)
    }
}

fn accept_variant(
    before: Option<&AcceptedVariant>,
    variant: &VariantResult,
    score: &VariantScore,
    partial: bool,
) -> AcceptedVariant {
    let nothing = AcceptedVariant::default();
    let before = before.unwrap_or(&nothing);
    let pairs = before.pair(&variant.cases);
    let mut next = AcceptedVariant { config: marks(&variant.config), ..AcceptedVariant::default() };
    if partial {
        next.cases = before.cases.clone();
        for pair in pairs.iter().flatten() {
            next.cases.remove(pair.name);
        }
    }
    for (case, pair) in variant.cases.iter().zip(&pairs).filter(|(case, _)| case.trials.is_empty()) {
        next.cases.extend(pair.map(|pair| (case.name.clone(), pair.entry.clone())));
    }
    let kept_models: HashSet<&String> = next
        .cases
        .values()
        .flat_map(|entry| entry.usage.iter().chain(&entry.start))
        .map(|spend| &spend.model)
        .collect();
    for model in kept_models {
        next.rates.extend(before.rates.get(model).map(|rates| (model.clone(), *rates)));
        next.versions.extend(before.versions.get(model).map(|versions| (model.clone(), versions.clone())));
    }
    for (model, seen) in variant.models() {
        next.rates.extend(seen.rates.map(|rates| (model.clone(), rates)));
        next.versions.entry(model).or_default().extend(seen.versions.into_iter().map(String::from));
    }
    let has_fallen = score.baseline.as_ref().is_some_and(|since| since.fall_p.is_some() || since.has_drifted);
    for ((case, pair), score) in variant.cases.iter().zip(&pairs).zip(&score.cases) {
        if !case.trials.is_empty() {
            let before = pair.map(|pair| pair.entry).filter(|_| !has_fallen && !is_given_up(score));
            next.cases.insert(case.name.clone(), entry(case, before));
        }
    }
    next
}

/// Accepting such a case says that it is worse for good. Its old record would fail it again in the next run.
fn is_given_up(score: &CaseScore) -> bool {
    matches!(score.standing, Standing::Regressed(_) | Standing::Drifted | Standing::Unmeasured)
}

fn entry(case: &CaseResult, before: Option<&AcceptedCase>) -> AcceptedCase {
    let trials = case.trials.iter().map(|trial| Scored {
        passed: trial.status == Status::Pass,
        rounds: trial.figures.rounds.calls,
        tokens: trial.figures.rounds.usage.map(Usage::total),
        cost: trial.figures.spent().cost.filter(|_| case.trials.len() > 1),
        trace: trial.trace.clone(),
        sample: trial.sample.into(),
    });
    let checks = case
        .checks
        .iter()
        .map(|check| AcceptedCheck { name: check.name.clone(), digest: check.digest.into() });
    let extra = case.confirmations.iter().filter(|again| again.status.is_measured());
    let mut entry = AcceptedCase {
        trials: trials.collect(),
        critical: case.critical,
        extra: extra.map(|again| again.status == Status::Pass).collect(),
        failed: each_once(case.trials.iter().flat_map(Trial::failed_checks)),
        checks: checks.collect(),
        scores: scores(&case.trials),
        usage: spend_by_model(&case.trials),
        start: spend_at_start(case),
        tools: each_once(case.trials.iter().flat_map(|trial| &trial.tools)),
        checks_digest: case.checks_digest().into(),
        ..AcceptedCase::default()
    };
    entry.flaky = entry.extra.passes > 0;
    // Outcomes under other checks say nothing about these.
    if let Some(before) = before.filter(|before| before.checks_digest == entry.checks_digest) {
        carry_record(case, before, &mut entry);
    }
    entry.flaky &= entry.passes() == 0;
    entry
}

fn carry_record(case: &CaseResult, before: &AcceptedCase, entry: &mut AcceptedCase) {
    let is_kept = |at: usize| case.trials.get(at).is_some_and(|trial| before.same_sample(trial).is_some());
    entry.earlier.clone_from(&before.earlier);
    if is_kept(0) {
        (entry.flaky, entry.extra) = (before.flaky, before.extra);
        return;
    }
    entry.earlier.extend(before.trials.iter().map(|trial| trial.passed));
    entry.earlier.drain(..entry.earlier.len().saturating_sub(EARLIER_OUTCOMES));
}

fn each_once<'a>(names: impl Iterator<Item = &'a Arc<str>>) -> Vec<Arc<str>> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).cloned().collect()
}

fn scores(trials: &[Trial]) -> Vec<(Arc<str>, Vec<Option<f64>>)> {
    let graded = trials.iter().flat_map(|trial| &trial.checks).filter(|check| check.score.is_some());
    let of_each_trial =
        |name: Arc<str>| (name.clone(), trials.iter().map(|trial| trial.score(&name)).collect());
    each_once(graded.map(|check| &check.name)).into_iter().map(of_each_trial).collect()
}
