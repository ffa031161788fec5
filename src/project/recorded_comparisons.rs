//! Works out from a suite's recordings which `compare` commands they were made by.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::ProjectError;
use crate::proxy::Swap;
use crate::run::series;
use crate::store::{Samples, Store};
use crate::suite::{self, Overrides, Suite};

#[derive(Default)]
pub(super) struct RecordedComparisons {
    /// The `--model` and `--trials` of each, the one with the most trials first.
    pub flags: Vec<Overrides>,
    /// Why each recorded model that is in none of them is not.
    pub left_out: Vec<String>,
}

/// Variants, and how many trials of each case they all have.
struct Candidate {
    variants: BTreeSet<String>,
    /// Empty for the suite's own variants.
    models: Vec<String>,
    trials: u32,
}

impl RecordedComparisons {
    /// The suite's own variants are one comparison, and its recorded models another. Where only some of
    /// those have more trials, they are a further one.
    pub fn of(suite: &Suite) -> Result<Self, ProjectError> {
        let samples = Samples::read(Store::open(&suite.traces_path)?)?;
        let own = trials_by_variant(suite, &samples)?;
        let asked = fewest_asked(suite);
        let trials = own.values().copied().min().unwrap_or(asked);
        let mut candidates =
            vec![Candidate { variants: own.into_keys().collect(), models: Vec::new(), trials }];

        let (mut found, mut models) = (Self::default(), Vec::new());
        for model in recorded_models(suite, samples.variants()?) {
            match Swap::parse(model, &suite.endpoints) {
                Ok(_) => models.push(model.to_owned()),
                Err(why) => found
                    .left_out
                    .push(format!("{}: {model} is recorded, but cannot be replayed: {why}", suite.name)),
            }
        }
        if !models.is_empty() {
            let with_models = suite::load(&suite.path, &Overrides { models, trials: None })?;
            candidates.extend(by_trials(&trials_by_variant(&with_models, &samples)?));
        }

        candidates.sort_by_key(|one| Reverse(one.trials));
        for (at, one) in candidates.iter().enumerate() {
            let is_within = |earlier: &Candidate| one.variants.is_subset(&earlier.variants);
            if one.variants.len() > 1 && !candidates[..at].iter().any(is_within) {
                let trials = (one.trials != asked).then_some(one.trials);
                found.flags.push(Overrides { models: one.models.clone(), trials });
            }
        }
        Ok(found)
    }
}

/// A variant's own name in the suite, and its model as `--model` takes it.
fn split(variant: &str) -> (&str, Option<&str>) {
    match variant.split_once('@').filter(|(name, _)| !name.contains('/')) {
        Some((name, model)) => (name, Some(model)),
        None if variant.contains('/') => (suite::UNNAMED_VARIANT, Some(variant)),
        None => (variant, None),
    }
}

fn recorded_models<'a>(suite: &Suite, recorded: &'a [String]) -> BTreeSet<&'a str> {
    let is_in_suite = |name: &str| suite.variants.iter().any(|variant| split(&variant.name).0 == name);
    let models = recorded.iter().map(|variant| split(variant)).filter(|(name, _)| is_in_suite(name));
    models.filter_map(|(_, model)| model).collect()
}

fn fewest_asked(suite: &Suite) -> u32 {
    suite.cases.iter().filter(|case| case.skip.is_none()).map(|case| case.trials).min().unwrap_or(1)
}

/// The fewest trials of any case that is recorded at all.
fn trials_by_variant(suite: &Suite, samples: &Samples) -> Result<BTreeMap<String, u32>, ProjectError> {
    let mut all = BTreeMap::new();
    for variant in &suite.variants {
        let cases = series::assign(variant, &suite.cases, samples)?.into_iter().zip(&suite.cases);
        let recorded =
            cases.filter(|(_, case)| case.skip.is_none()).map(|(series, _)| samples.trials(series));
        let fewest = recorded.filter(|trials| *trials > 0).min();
        all.insert(variant.name.clone(), fewest.unwrap_or_else(|| fewest_asked(suite)));
    }
    Ok(all)
}

/// For each number of trials that some model has, the models that have at least as many.
fn by_trials(variants: &BTreeMap<String, u32>) -> Vec<Candidate> {
    let mut models = BTreeMap::new();
    for (variant, &trials) in variants {
        let fewest = models.entry(split(variant).1.unwrap_or(variant)).or_insert(trials);
        *fewest = trials.min(*fewest);
    }
    let candidate = |trials: u32| {
        let chosen: Vec<&str> =
            models.iter().filter(|(_, own)| **own >= trials).map(|(model, _)| *model).collect();
        let is_chosen = |variant: &&String| split(variant).1.is_some_and(|model| chosen.contains(&model));
        Candidate {
            variants: variants.keys().filter(is_chosen).cloned().collect(),
            models: chosen.into_iter().map(Into::into).collect(),
            trials,
        }
    };
    models.values().copied().collect::<BTreeSet<_>>().into_iter().map(candidate).collect()
}
