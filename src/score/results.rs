//! What a run keeps of each trial: all that scoring and reports need, and no trace.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cause, Passes};
use crate::chat::{Digest, Digester, Model, Rates, Usage, Usd};
use crate::check::{CheckResult, CheckStatus, Finding, Place};
use crate::matching::Difference;
use crate::suite::{Case, ConfigDigests, Tolerance};
use crate::trace::{BeyondTokens, Ending, Figures, ModelUse, Note, Tally};

/// Whether a trial passed, failed or was not measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pass,
    Fail,
    Stale,
    Missing,
    Error,
}

/// Why a trial was not measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Problem {
    Stale {
        /// From 1.
        round: usize,
        difference: Arc<Difference>,
        /// What the rest of the old recording took: the estimate for recording it again.
        remaining: Tally,
    },
    /// Why, when there is more to say than that nothing is recorded.
    Missing(Option<String>),
    Error(String),
}

/// The summary of one run of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// From 1.
    pub number: u32,
    pub status: Status,
    pub ending: Option<Ending>,
    pub trace: Option<String>,
    pub output: String,
    /// Of the steps that it got through. Judge calls are in `apart`.
    pub figures: Figures,
    /// The tools called, in order.
    pub tools: Vec<Arc<str>>,
    /// Stands for the paid calls that it is made of: equal for the same sample.
    pub sample: Digest,
    /// Empty when it did not get as far as its checks.
    pub checks: Vec<CheckResult>,
    pub findings: Vec<Finding>,
    pub problem: Option<Problem>,
    /// It played an old sample, because `--rerecord` stopped before it got there.
    #[serde(default)]
    pub awaits_rerecord: bool,
    /// What a reader should know: a live tool that differs, a fallback, an injected fault.
    pub notes: Vec<Note>,
    /// The end of a program's stderr, kept when the trial did not pass.
    pub stderr: String,
}

/// A check as a baseline knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckId {
    pub name: Arc<str>,
    /// Stands for what it tests.
    pub digest: Digest,
}

/// The trials of one case under one variant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub name: Arc<str>,
    /// Its index among the suite's cases, by which merged shards are put back in order.
    pub position: usize,
    pub place: Place,
    /// The start of what it asks, masked. Only a suite's first variant has it, and only for a page.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub input: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<Arc<str>>,
    pub critical: bool,
    /// Why it was skipped; it then has no trials.
    pub skip: Option<String>,
    pub checks: Vec<CheckId>,
    pub trials: Vec<Trial>,
    /// More samples of the present agent, taken to settle a doubt. Their numbers follow those of `trials`.
    pub confirmations: Vec<Trial>,
    /// New samples of the accepted agent, under today's checks, numbered from 1.
    pub reruns: Vec<Trial>,
    pub accepted_agent: AcceptedAgent,
    /// How many failing samples of the same request `--rerecord` has replaced since the baseline.
    pub rerolls: u32,
    /// What `blame` found for these very trials.
    #[serde(default)]
    pub causes: Vec<Cause>,
}

/// Whether the agent that a case was accepted with can be run again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum AcceptedAgent {
    /// No doubt has raised the question.
    #[default]
    Untried,
    /// It differs from the present agent, and undoing that difference replays the accepted recording.
    Runs,
    /// Why not, as a clause for a report, such as "its code changed".
    CannotRun(String),
}

/// One thing that settling asks of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wanted {
    /// An index into the result's variants.
    pub variant: usize,
    /// An index into that variant's cases.
    pub case: usize,
    pub want: Want,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Want {
    /// An answer for [`CaseResult::accepted_agent`]. It buys nothing, and comes before any `Rerun` of the case.
    Proof,
    /// The trial of this number, for [`CaseResult::confirmations`].
    Confirmation(u32),
    /// The accepted agent's sample of this number, for [`CaseResult::reruns`].
    Rerun(u32),
}

/// The cases of one variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantResult {
    pub name: String,
    pub prompt_file: Option<String>,
    pub config: ConfigDigests,
    /// The selected cases, in the suite's order.
    pub cases: Vec<CaseResult>,
}

/// What one suite gave, before the gate has seen it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteResult {
    pub name: String,
    pub path: PathBuf,
    pub tolerance: Tolerance,
    /// The most extra samples of a case; `None` leaves that to settling.
    pub confirm: Option<u32>,
    /// Its cases are a test runner's tests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_runner: bool,
    /// A filter, a tag or a shard left some cases out.
    pub partial: bool,
    /// `--model` chose the variants, so the suite may have others.
    pub models_overridden: bool,
    pub shard: Option<Shard>,
    pub variants: Vec<VariantResult>,
}

/// The part of a suite that `--shard` chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
    /// How many of the suite's cases all the shards hold together.
    pub selected: usize,
    /// A filter left some cases out of every shard.
    pub filtered: bool,
}

/// What one run bought, as opposed to what the suite costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub bought: Tally,
    /// `--max-spend` stopped further calls.
    pub capped: bool,
    /// An agent was a program, whose calls are known only if they came through the proxy.
    #[serde(default)]
    pub ran_programs: bool,
    /// It was replayed on a system that cannot keep it from going round the proxy.
    #[serde(default)]
    pub was_unguarded: bool,
}

impl Status {
    pub fn is_measured(self) -> bool {
        matches!(self, Self::Pass | Self::Fail)
    }
}

impl Trial {
    /// The score of that name. A runner's test may give it more than once, and then has their mean.
    pub fn score(&self, name: &str) -> Option<f64> {
        super::stats::mean(
            self.checks.iter().filter(|check| *check.name == *name).filter_map(|check| check.score),
        )
    }

    pub fn scores(&self) -> BTreeMap<&str, f64> {
        let graded = self.checks.iter().filter(|check| check.score.is_some());
        graded.filter_map(|check| Some((&*check.name, self.score(&check.name)?))).collect()
    }

    /// The names of the checks that it failed.
    pub fn failed_checks(&self) -> impl Iterator<Item = &Arc<str>> {
        self.checks.iter().filter(|check| check.status == CheckStatus::Fail).map(|check| &check.name)
    }
}

/// The samples up to the first that is not measured.
pub(super) fn measured(samples: &[Trial]) -> &[Trial] {
    &samples[..samples.iter().take_while(|sample| sample.status.is_measured()).count()]
}

/// What one model's calls took. An unknown part makes the total unknown.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ModelSpend {
    /// With its service tier, if that is a special one.
    pub model: String,
    /// The calls are no rounds.
    pub is_auxiliary: bool,
    pub usage: Option<Usage>,
    /// All that was charged, which can be more than the tokens at the model's rates.
    pub cost: Option<Usd>,
    pub beyond_tokens: BeyondTokens,
}

/// Totals over `trials`, sorted by the model's name.
pub(super) fn spend_by_model<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<ModelSpend> {
    spend_of(trials.into_iter().flat_map(|trial| &trial.figures.models))
}

/// What the case's worker took to start.
pub(super) fn spend_at_start(case: &CaseResult) -> Vec<ModelSpend> {
    spend_of(case.trials.iter().take(1).flat_map(|trial| &trial.figures.start))
}

fn spend_of<'a>(uses: impl Iterator<Item = &'a ModelUse>) -> Vec<ModelSpend> {
    let mut totals = BTreeMap::<(String, bool), (Tally, BeyondTokens)>::new();
    for used in uses {
        let total = totals.entry((used.priced_as(), used.is_auxiliary)).or_default();
        *total = (total.0 + used.tally, total.1 + used.beyond_tokens);
    }
    let spend = |((model, is_auxiliary), (Tally { usage, cost, .. }, beyond_tokens))| ModelSpend {
        model,
        is_auxiliary,
        usage,
        cost,
        beyond_tokens,
    };
    totals.into_iter().map(spend).collect()
}

impl CaseResult {
    /// The result of a case before any trial.
    pub fn new(case: &Case, position: usize) -> Self {
        let checks =
            case.checks.iter().map(|check| CheckId { name: check.name.clone(), digest: check.digest });
        Self {
            name: Arc::clone(&case.name),
            position,
            place: case.place.clone(),
            tags: case.tags.clone(),
            critical: case.critical,
            skip: case.skip.clone(),
            checks: checks.collect(),
            ..Self::default()
        }
    }

    /// Stands for all its checks.
    pub(crate) fn checks_digest(&self) -> Digest {
        self.checks.iter().fold(Digester::default(), |all, check| all.digest(check.digest)).finish()
    }

    /// `None` when it is skipped, or a trial is not measured.
    pub fn passes(&self) -> Option<Passes> {
        (!self.trials.is_empty() && self.trials.iter().all(|trial| trial.status.is_measured()))
            .then(|| self.trials.iter().map(|trial| trial.status == Status::Pass).collect())
    }

    pub(crate) fn first_failure(&self) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.status == Status::Fail)
    }

    /// The samples that settling took, of both agents.
    pub fn extra_samples(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.confirmations.iter().chain(&self.reruns)
    }

    /// The present agent's samples: its trials, then the extra ones.
    pub fn samples(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.trials.iter().chain(&self.confirmations)
    }
}

/// What a variant's measured trials say of one model.
#[derive(Default)]
pub(super) struct ModelSeen<'a> {
    /// The first that a trial was priced at.
    pub rates: Option<Rates>,
    /// Its provider reported what it charged.
    pub is_billed: bool,
    pub versions: BTreeSet<&'a str>,
}

impl VariantResult {
    /// Without extra samples.
    pub fn trials(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.cases.iter().flat_map(|case| &case.trials)
    }

    /// What a worker took to start. Where cases start theirs in different ways, the most that one did.
    pub fn start(&self) -> Tally {
        let starts = self.trials().map(|trial| trial.figures.start_total());
        starts
            .max_by_key(|start| (start.usage.map_or(u64::MAX, Usage::total), start.calls))
            .unwrap_or_default()
    }

    pub(super) fn models(&self) -> BTreeMap<String, ModelSeen<'_>> {
        let mut names = HashMap::<(&Model, &Option<String>), String>::new();
        let mut models = BTreeMap::<String, ModelSeen>::new();
        let measured = self.trials().filter(|trial| trial.status.is_measured());
        for used in measured.flat_map(|trial| trial.figures.models.iter().chain(&trial.figures.start)) {
            let name = names.entry((&used.model, &used.tier)).or_insert_with(|| used.priced_as());
            let seen = match models.get_mut(name) {
                Some(seen) => seen,
                None => models.entry(name.clone()).or_default(),
            };
            seen.rates = Rates::first_known(seen.rates, used.rates);
            seen.is_billed |= used.beyond_tokens.is_billed;
            seen.versions.extend(used.version.as_deref());
        }
        models
    }
}
