//! Joins two branches' changes to a baseline, entry by entry.

use std::collections::{BTreeMap, BTreeSet};

use super::{AcceptedVariant, Baseline};

impl Baseline {
    /// `None` when both sides changed the same thing, each in its own way.
    pub fn merge(base: &Self, ours: &Self, theirs: &Self) -> Option<Self> {
        let blank = AcceptedVariant::default();
        let mut variants = BTreeMap::new();
        for name in ours.variants.keys().chain(theirs.variants.keys()) {
            let [base, ours, theirs] =
                [base, ours, theirs].map(|side| side.variants.get(name).unwrap_or(&blank));
            let mut merged = AcceptedVariant {
                rates: entries(&base.rates, &ours.rates, &theirs.rates)?,
                settings: changed(&base.settings, &ours.settings, &theirs.settings)?.clone(),
                versions: ours.versions.clone(),
                cases: entries(&base.cases, &ours.cases, &theirs.cases)?,
                ..AcceptedVariant::default()
            };
            for (index, mark) in merged.config.iter_mut().enumerate() {
                // They only word a report, so when both changed, either one says that something did.
                let [base, ours, theirs] = [base, ours, theirs].map(|side| side.config[index]);
                *mark = changed(base, ours, theirs).unwrap_or(ours);
            }
            for (model, versions) in &theirs.versions {
                merged.versions.entry(model.clone()).or_default().extend(versions.iter().cloned());
            }
            if !merged.cases.is_empty() {
                variants.insert(name.clone(), merged);
            }
        }
        Some(Self { variants, is_committed: false })
    }
}

fn changed<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

fn entries<K: Ord + Clone, V: PartialEq + Clone>(
    base: &BTreeMap<K, V>,
    ours: &BTreeMap<K, V>,
    theirs: &BTreeMap<K, V>,
) -> Option<BTreeMap<K, V>> {
    let mut merged = BTreeMap::new();
    for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        let value = changed(base.get(key), ours.get(key), theirs.get(key))?;
        merged.extend(value.map(|value| (key.clone(), value.clone())));
    }
    Some(merged)
}
