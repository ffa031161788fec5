//! Turns a run into the next baseline.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Accepted, Baseline, Entry, Scored, marks};
use crate::chat::Usage;
use crate::score::{CaseResult, Counts, Status, SuiteResult, VariantResult};

/// A run with trials that are neither passed nor failed cannot be accepted.
#[derive(Debug, thiserror::Error)]
#[error("cannot accept {suite}: not every trial is measured ({})", counts.unmeasured_in_words())]
pub struct NotMeasured {
    pub suite: String,
    pub counts: Counts,
}

impl Baseline {
    /// The baseline after accepting `result`. What the run left out keeps its entry in `previous`.
    pub fn accept(previous: Option<&Baseline>, result: &SuiteResult) -> Result<Baseline, NotMeasured> {
        let counts = Counts::of(result.variants.iter().flat_map(VariantResult::trials));
        if counts.unmeasured() > 0 {
            return Err(NotMeasured { suite: result.name.clone(), counts });
        }
        let mut next = previous.filter(|_| result.models_overridden).cloned().unwrap_or_default();
        // A model chosen on the command line joins the suite's own and does not replace it.
        let takes_over = result.variants.len() == 1 && !result.models_overridden;
        for variant in &result.variants {
            let before = previous.and_then(|previous| previous.variant(takes_over, &variant.name));
            let accepted = accept_variant(before.map(|(_, before)| before), variant, result.partial);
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

fn accept_variant(before: Option<&Accepted>, variant: &VariantResult, partial: bool) -> Accepted {
    let nothing = Accepted::default();
    let before = before.unwrap_or(&nothing);
    let pairs = before.pair(&variant.cases);
    let mut next = Accepted { ingredients: marks(&variant.ingredients), ..Accepted::default() };
    if partial {
        next.cases = before.cases.clone();
        for pair in pairs.iter().flatten() {
            next.cases.remove(pair.name);
        }
    }
    for (case, pair) in variant.cases.iter().zip(&pairs).filter(|(case, _)| case.trials.is_empty()) {
        next.cases.extend(pair.map(|pair| (case.name.clone(), pair.entry.clone())));
    }
    let kept_models: HashSet<&String> =
        next.cases.values().flat_map(|entry| &entry.usage).map(|(model, _)| model).collect();
    for model in kept_models {
        next.rates.extend(before.rates.get(model).map(|rates| (model.clone(), *rates)));
        next.versions.extend(before.versions.get(model).map(|versions| (model.clone(), versions.clone())));
    }
    for (model, seen) in variant.models() {
        next.rates.extend(seen.rates.map(|rates| (model.clone(), rates)));
        next.versions.entry(model).or_default().extend(seen.versions.into_iter().map(String::from));
    }
    for (case, pair) in variant.cases.iter().zip(&pairs).filter(|(case, _)| !case.trials.is_empty()) {
        next.cases.insert(case.name.clone(), entry(case, pair.map(|pair| pair.entry)));
    }
    next
}

fn entry(case: &CaseResult, before: Option<&Entry>) -> Entry {
    let mut tools: Vec<Arc<str>> = Vec::new();
    for tool in case.trials.iter().flat_map(|trial| &trial.tools) {
        if !tools.contains(tool) {
            tools.push(tool.clone());
        }
    }
    let flaky = match &case.trials[..] {
        [only] if only.status == Status::Fail => {
            case.confirmations.iter().any(|again| again.status == Status::Pass)
                || before.is_some_and(|before| before.flaky && before.same_sample(only).is_some())
        }
        _ => false,
    };
    let trials = case.trials.iter().map(|trial| Scored {
        passed: trial.status == Status::Pass,
        rounds: trial.figures.rounds.calls,
        tokens: trial.figures.rounds.usage.map(Usage::total),
        trace: trial.trace.clone(),
        sample: trial.sample.into(),
    });
    Entry { trials: trials.collect(), flaky, usage: case.usage_by_model(), tools, checks: case.checks.into() }
}
