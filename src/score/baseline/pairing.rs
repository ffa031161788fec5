//! Finds each case's entry: by its samples, which survive a rename, and else by its name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{AcceptedCase, AcceptedVariant, ShortDigest};
use crate::score::CaseResult;

#[derive(Clone, Copy)]
pub(in crate::score) struct Paired<'a> {
    /// The name that the entry was accepted under.
    pub name: &'a Arc<str>,
    pub entry: &'a AcceptedCase,
}

impl AcceptedVariant {
    fn named(&self, name: &str) -> Option<Paired<'_>> {
        self.cases.get_key_value(name).map(|(name, entry)| Paired { name, entry })
    }

    pub(super) fn by_name(&self, case: &CaseResult) -> Option<Paired<'_>> {
        self.named(&case.name)
    }

    pub(super) fn by_sample(&self, case: &CaseResult) -> Option<Paired<'_>> {
        // A trial without a model call has the same digest in every case.
        let mut telling =
            case.trials.iter().filter(|trial| trial.status.is_measured() && trial.figures.rounds.calls > 0);
        let agrees = |named: &Paired| telling.clone().any(|trial| named.entry.same_sample(trial).is_some());
        self.by_name(case).filter(agrees).or_else(|| {
            telling.find_map(|trial| self.named(self.owners().get(&trial.sample.into())?.as_deref()?))
        })
    }

    fn owners(&self) -> &HashMap<ShortDigest, Option<Arc<str>>> {
        self.owners.get_or_init(|| {
            let mut owners = HashMap::with_capacity(self.cases.len());
            for (name, entry) in &self.cases {
                for trial in &entry.trials {
                    owners
                        .entry(trial.sample)
                        .and_modify(|owner| *owner = None)
                        .or_insert(Some(name.clone()));
                }
            }
            owners
        })
    }

    /// The entry of each of `cases`. A name does not claim an entry whose samples another case has.
    pub fn pair(&self, cases: &[CaseResult]) -> Vec<Option<Paired<'_>>> {
        let mut pairs: Vec<_> = cases.iter().map(|case| self.by_sample(case)).collect();
        let renamed = cases.iter().zip(&pairs).filter_map(|(case, pair)| {
            pair.map(|pair| pair.name).filter(|accepted_as| **accepted_as != case.name)
        });
        let moved: HashSet<_> = renamed.collect();
        for (case, pair) in cases.iter().zip(&mut pairs) {
            if pair.is_none() && !moved.contains(&case.name) {
                *pair = self.by_name(case);
            }
        }
        pairs
    }
}
