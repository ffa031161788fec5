//! The accepted scores of a suite.

mod merge;
mod pairing;
mod read;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, OnceLock};

pub(super) use pairing::Paired;
pub use read::BaselineError;

use super::results::ModelSpend;
use super::{CaseResult, Passes, Trial};
use crate::chat::{Digest, Rates, Usd};
use crate::check::FINISHES;
use crate::suite::{ConfigDigests, Tolerance};

const FORMAT: u32 = 2;

/// What a suite's `.snap` file holds. `parse` reads that text and `Display` writes it.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub(super) variants: BTreeMap<Arc<str>, AcceptedVariant>,
    /// It comes from another git revision, so the suite beside it may have been changed to get past it.
    pub(super) is_committed: bool,
}

/// The scores of one variant.
#[derive(Clone, Debug, Default)]
pub(super) struct AcceptedVariant {
    /// In the order of `CONFIG_PARTS`.
    pub config: [ShortDigest; 4],
    /// Format 1 did not keep them.
    pub settings: Option<Settings>,
    pub rates: BTreeMap<String, Rates>,
    /// The versions that providers reported for each model.
    pub versions: BTreeMap<String, BTreeSet<String>>,
    pub cases: BTreeMap<Arc<str>, AcceptedCase>,
    /// The case that each sample belongs to; `None` when several share it.
    pub owners: OnceLock<HashMap<ShortDigest, Option<Arc<str>>>>,
}

/// How strict the gate was when the scores were accepted.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub tolerance: Tolerance,
    pub confirm: Option<u32>,
}

/// One case as it was accepted.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct AcceptedCase {
    /// Never empty.
    pub trials: Vec<Scored>,
    pub critical: bool,
    /// Its trials failed and an extra sample passed, so it is still expected to be able to pass.
    pub flaky: bool,
    /// Whether each trial of the last few accepted runs before this one passed, oldest first.
    pub earlier: Vec<bool>,
    /// The samples that settled a doubt about these trials.
    pub extra: Passes,
    /// The checks that some trial failed, by name.
    pub failed: Vec<Arc<str>>,
    /// Format 1 did not keep them, nor which failed.
    pub checks: Vec<AcceptedCheck>,
    /// Each graded check's score in each trial.
    pub scores: Vec<(Arc<str>, Vec<Option<f64>>)>,
    /// Totals over the trials.
    pub usage: Vec<ModelSpend>,
    /// What its worker took to start.
    pub start: Vec<ModelSpend>,
    /// It comes from format 1, which counted only the tokens of rounds.
    pub holds_only_rounds: bool,
    /// Each once, in the order first called.
    pub tools: Vec<Arc<str>>,
    pub checks_digest: ShortDigest,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct AcceptedCheck {
    pub name: Arc<str>,
    pub digest: CheckDigest,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Scored {
    pub passed: bool,
    pub rounds: u64,
    pub tokens: Option<u64>,
    /// Kept only beside other trials: the cost of an only trial is in `usage`.
    pub cost: Option<Usd>,
    pub trace: Option<String>,
    pub sample: ShortDigest,
}

/// A digest cut to six hex digits, which is enough to tell one case's checks apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct CheckDigest(u32);

impl From<Digest> for CheckDigest {
    fn from(Digest(bits): Digest) -> Self {
        Self(bits as u32 & 0xff_ffff)
    }
}

/// A digest folded to twelve hex digits, which is enough to tell one suite's samples apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ShortDigest(u64);

impl From<Digest> for ShortDigest {
    fn from(Digest(bits): Digest) -> Self {
        Self((bits ^ (bits >> 48) ^ (bits >> 96)) as u64 & 0xffff_ffff_ffff)
    }
}

impl fmt::Display for ShortDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

pub(super) const CONFIG_PARTS: [&str; 4] = ["prompt", "tools", "parameters", "volatile"];

pub(super) fn marks(config: &ConfigDigests) -> [ShortDigest; 4] {
    [config.prompt, config.tools, config.parameters, config.volatile].map(ShortDigest::from)
}

impl AcceptedCase {
    /// Whether it knows the tokens of the calls that are no rounds.
    pub fn has_all_tokens(&self) -> bool {
        !self.holds_only_rounds && self.usage.iter().all(|spend| !spend.is_auxiliary || spend.usage.is_some())
    }

    pub fn has_whole_cost(&self) -> bool {
        !self.holds_only_rounds
            && !self.usage.is_empty()
            && self.usage.iter().all(|spend| spend.cost.is_some())
    }

    pub fn passes(&self) -> usize {
        self.trials.iter().filter(|trial| trial.passed).count()
    }

    pub fn outcomes(&self) -> Passes {
        self.trials.iter().map(|trial| trial.passed).collect()
    }

    pub fn earlier_outcomes(&self) -> Passes {
        self.earlier.iter().copied().collect()
    }

    pub fn always_passed(&self) -> bool {
        self.trials.iter().all(|trial| trial.passed)
    }

    /// The accepted score of the very sample that `trial` replayed, if it has one.
    pub fn same_sample(&self, trial: &Trial) -> Option<&Scored> {
        let accepted = self.trials.get((trial.number as usize).checked_sub(1)?)?;
        (accepted.sample == trial.sample.into()).then_some(accepted)
    }

    /// What the check that was accepted under `name` is called in `case`.
    pub fn name_now<'a>(&self, case: &'a CaseResult, name: &'a Arc<str>) -> &'a Arc<str> {
        let digest = self.checks.iter().find(|check| check.name == *name).map(|check| check.digest);
        let twins = || {
            case.checks.iter().filter(|check| Some(check.digest.into()) == digest).map(|check| &check.name)
        };
        twins().find(|twin| *twin == name).or(twins().next()).unwrap_or(name)
    }

    /// The checks that `trial` failed and no accepted trial did. None where that is not known.
    pub fn new_failures<'a>(
        &self,
        case: &CaseResult,
        trial: &'a Trial,
    ) -> impl Iterator<Item = &'a Arc<str>> {
        // A check keeps its digest when it is renamed, and its name when it is edited.
        let accepted_as = |name: &str| {
            let digest = case.checks.iter().find(|check| *check.name == *name)?.digest.into();
            let twins = || self.checks.iter().filter(move |check| check.digest == digest);
            twins().find(|check| *check.name == *name).or(twins().next()).map(|check| &*check.name)
        };
        let is_known = move |name: &str| {
            let name = if name == FINISHES { name } else { accepted_as(name).unwrap_or(name) };
            self.failed.iter().any(|failed| **failed == *name)
        };
        trial.failed_checks().filter(move |name| !self.checks.is_empty() && !is_known(name))
    }
}

impl Baseline {
    /// The scores that a variant is compared with, and the name that they are kept under.
    pub(super) fn variant(
        &self,
        result_has_one_variant: bool,
        name: &str,
    ) -> Option<(&Arc<str>, &AcceptedVariant)> {
        if result_has_one_variant && self.variants.len() == 1 {
            return self.variants.first_key_value();
        }
        self.variants.get_key_value(name)
    }

    fn entry(&self, result_has_one_variant: bool, variant: &str, case: &CaseResult) -> Option<&AcceptedCase> {
        let (_, accepted) = self.variant(result_has_one_variant, variant)?;
        Some(accepted.by_sample(case).or_else(|| accepted.by_name(case))?.entry)
    }

    /// Marks it as read from another git revision, for a suite that now has these variants. Each that it
    /// does not know is held to a variant that the suite no longer has, so renaming one hides nothing.
    #[must_use]
    pub fn committed(mut self, variants: &[&str]) -> Self {
        let gone = self.variants.iter().find(|(name, _)| !variants.contains(&&***name));
        if let Some((gone, accepted)) = gone.filter(|_| variants.len() > 1 || self.variants.len() > 1) {
            let (gone, accepted, count) = (gone.clone(), accepted.clone(), self.variants.len());
            for name in variants {
                self.variants.entry((*name).into()).or_insert_with(|| accepted.clone());
            }
            if self.variants.len() > count {
                self.variants.remove(&gone);
            }
        }
        Self { is_committed: true, ..self }
    }

    /// Each case's name, with whether it is critical, once for each variant.
    pub fn cases(&self) -> impl Iterator<Item = (&str, bool)> {
        let cases = self.variants.values().flat_map(|accepted| &accepted.cases);
        cases.map(|(name, entry)| (&**name, entry.critical))
    }

    /// The most extra samples that a case of this name was accepted with.
    pub fn extra_samples(&self, case: &str) -> usize {
        let entries = self.variants.values().filter_map(|accepted| accepted.cases.get(case));
        entries.map(|entry| entry.extra.trials).max().unwrap_or(0)
    }

    pub(crate) fn has_case(&self, case: &str) -> bool {
        self.variants.values().any(|accepted| accepted.cases.contains_key(case))
    }

    /// The ids of every accepted trace.
    pub fn traces(&self) -> impl Iterator<Item = &str> {
        let entries = self.variants.values().flat_map(|accepted| accepted.cases.values());
        entries.flat_map(|entry| &entry.trials).filter_map(|trial| trial.trace.as_deref())
    }

    /// The ids of one variant's accepted traces.
    pub fn traces_of(&self, result_has_one_variant: bool, variant: &str) -> impl Iterator<Item = &str> {
        let accepted = self.variant(result_has_one_variant, variant).into_iter();
        let entries = accepted.flat_map(|(_, accepted)| accepted.cases.values());
        entries.flat_map(|entry| &entry.trials).filter_map(|trial| trial.trace.as_deref())
    }

    /// The id of the accepted trace to set beside a case's trial (from 1): the same trial, else the first.
    pub fn trace_of(
        &self,
        result_has_one_variant: bool,
        variant: &str,
        case: &CaseResult,
        trial: u32,
    ) -> Option<&str> {
        let trials = &self.entry(result_has_one_variant, variant, case)?.trials;
        trials.get(trial.saturating_sub(1) as usize).or(trials.first())?.trace.as_deref()
    }

    /// The id of an accepted trace of the case that passed: that of the same trial, else the first.
    pub(super) fn passing_trace_of(
        &self,
        result_has_one_variant: bool,
        variant: &str,
        case: &CaseResult,
        trial: u32,
    ) -> Option<&str> {
        let trials = &self.entry(result_has_one_variant, variant, case)?.trials;
        let same = trials.get(trial.saturating_sub(1) as usize);
        same.into_iter().chain(trials).find(|trial| trial.passed)?.trace.as_deref()
    }
}
