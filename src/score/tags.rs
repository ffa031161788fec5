//! The figures of each tag's cases. They are reported, and gate nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::graded::{self, ScoreMean};
use super::matched::Matched;
use super::standing::comparable_passes;
use super::{Counts, Metrics, VariantResult, stats};

/// What the cases with one tag add up to.
#[derive(Clone, Debug, PartialEq)]
pub struct TagScore {
    pub tag: Arc<str>,
    /// Those that were not skipped.
    pub cases: usize,
    pub counts: Counts,
    pub metrics: Option<Metrics>,
    pub graded: Vec<ScoreMean>,
    /// Before and after, over those of its cases that the baseline has.
    pub pass_rates: Option<[f64; 2]>,
}

/// Sorted by tag.
pub(super) fn of(variant: &VariantResult, matched: Option<&Matched<'_>>) -> Vec<TagScore> {
    let mut members = BTreeMap::<&Arc<str>, Vec<usize>>::new();
    for (at, case) in variant.cases.iter().enumerate() {
        case.tags.iter().for_each(|tag| members.entry(tag).or_default().push(at));
    }
    let score = |(tag, members): (&Arc<str>, Vec<usize>)| {
        let cases = members.iter().map(|at| &variant.cases[*at]);
        let counts = Counts::of(cases.clone().flat_map(|case| &case.trials));
        let sides = members.iter().zip(cases.clone()).filter_map(|(at, case)| {
            let now = case.passes()?;
            Some((comparable_passes(case, matched?.pairs[*at]?.entry), now))
        });
        let (before, after): (Vec<_>, Vec<_>) = sides.unzip();
        let is_compared = !after.is_empty() && counts.unmeasured() == 0;
        TagScore {
            tag: tag.clone(),
            cases: cases.clone().filter(|case| !case.trials.is_empty()).count(),
            counts,
            metrics: Metrics::of(cases.clone(), counts),
            graded: graded::means(cases, &BTreeSet::new()),
            pass_rates: is_compared.then(|| [stats::pass_rate(&before), stats::pass_rate(&after)]),
        }
    };
    members.into_iter().map(score).collect()
}
