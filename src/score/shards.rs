//! Puts the JSON reports of shards back together as one run.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Baseline, BaselineError, LostSuite, RunScore, Shard, Spending, SuiteResult};

/// What a shard's JSON report carries under `shard`, so that merging needs no checkout.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShardData<'a> {
    gate: bool,
    flags: Vec<String>,
    baseline_ref: Option<String>,
    lost_suites: Vec<LostSuite>,
    spending: Spending,
    suites: Vec<Part<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Part<'a> {
    result: Cow<'a, SuiteResult>,
    baseline: Option<String>,
}

impl<'a> ShardData<'a> {
    /// `None` for a run that is not a shard.
    pub fn of(run: &'a RunScore) -> Option<Self> {
        run.suites.iter().any(|suite| suite.result.shard.is_some()).then(|| {
            let parts = run.suites.iter().map(|suite| Part {
                result: Cow::Borrowed(&suite.result),
                baseline: suite.baseline.as_ref().map(Baseline::to_string),
            });
            Self {
                gate: run.gate,
                flags: run.flags.clone(),
                baseline_ref: run.baseline_ref.clone(),
                lost_suites: run.lost_suites.clone(),
                spending: run.spending,
                suites: parts.collect(),
            }
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("{origin}: not a JSON report of this evalharness: {cause}")]
    Unreadable { origin: String, cause: serde_json::Error },
    #[error("{0}: not the report of a shard; write one with `evalharness run --shard I/N -o FILE.json`")]
    NotAShard(String),
    #[error("{first} and {second} are both shard {index}/{count}")]
    Duplicate { first: String, second: String, index: u32, count: u32 },
    #[error("shard {index}/{count} is missing; {given} of {count} were given")]
    Missing { index: u32, count: u32, given: usize },
    #[error("{first} and {second} are not shards of one run: they differ in {what}")]
    Mismatch { first: String, second: String, what: String },
    #[error(
        "the shards do not hold each case of {0} exactly once; run them all on one commit with the same flags"
    )]
    Cases(String),
    #[error("there are no reports to merge")]
    Nothing,
    #[error(transparent)]
    Baseline(#[from] BaselineError),
}

struct Report<'a> {
    origin: &'a str,
    shard: Shard,
    data: ShardData<'static>,
}

/// Scores the reports of every shard as one run. Each is given as its file's name and its text.
pub fn merge(reports: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<RunScore, MergeError> {
    let reports = reports.iter().map(|(origin, text)| read(origin.as_ref(), text.as_ref()));
    let mut reports = reports.collect::<Result<Vec<_>, _>>()?;
    reports.sort_by_key(|report| report.shard.index);
    check_all_present(&reports)?;

    let (gate, flags) = (reports[0].data.gate, reports[0].data.flags.clone());
    let (baseline_ref, lost_suites) =
        (reports[0].data.baseline_ref.clone(), reports[0].data.lost_suites.clone());
    let mut spending = Spending::default();
    let mut suites: Vec<(&str, Part)> = Vec::new();
    let mut places = BTreeMap::<PathBuf, usize>::new();
    for Report { origin, data, .. } in reports {
        spending.bought = spending.bought + data.spending.bought;
        spending.capped |= data.spending.capped;
        for part in data.suites {
            let place = *places.entry(part.result.path.clone()).or_insert(suites.len());
            let Some((first, whole)) = suites.get_mut(place) else {
                suites.push((origin, part));
                continue;
            };
            if let Some(what) = difference(whole, &part) {
                return Err(mismatch(first, origin, format!("the {what} of {}", part.result.name)));
            }
            for (whole, part) in
                whole.result.to_mut().variants.iter_mut().zip(part.result.into_owned().variants)
            {
                whole.cases.extend(part.cases);
            }
        }
    }
    let suites = suites.into_iter().map(|(origin, part)| finish(origin, part, baseline_ref.is_some()));
    let run = RunScore::new(suites.collect::<Result<_, _>>()?, spending, gate).with_lost_suites(lost_suites);
    Ok(RunScore { flags, baseline_ref, ..run })
}

fn read<'a>(origin: &'a str, text: &str) -> Result<Report<'a>, MergeError> {
    #[derive(Deserialize)]
    struct File {
        shard: Option<ShardData<'static>>,
    }

    let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| MergeError::Unreadable { origin: origin.into(), cause })?;
    let report =
        |data: ShardData<'static>| Some(Report { origin, shard: data.suites.first()?.result.shard?, data });
    file.shard.and_then(report).ok_or_else(|| MergeError::NotAShard(origin.into()))
}

fn check_all_present(sorted: &[Report<'_>]) -> Result<(), MergeError> {
    let count = sorted.first().ok_or(MergeError::Nothing)?.shard.count;
    for (one, next) in sorted.iter().zip(&sorted[1..]) {
        if next.shard.count != count {
            return Err(mismatch(one.origin, next.origin, "the number of shards".into()));
        }
        if next.data.gate != one.data.gate {
            return Err(mismatch(one.origin, next.origin, "the command, `run` or `compare`".into()));
        }
        if next.data.baseline_ref.is_some() != one.data.baseline_ref.is_some() {
            return Err(mismatch(one.origin, next.origin, "--baseline-ref".into()));
        }
        if selection(&next.data.flags) != selection(&one.data.flags) {
            return Err(mismatch(one.origin, next.origin, "--filter or --tag".into()));
        }
        if next.shard.index == one.shard.index {
            let (first, second) = (one.origin.into(), next.origin.into());
            return Err(MergeError::Duplicate { first, second, index: one.shard.index, count });
        }
    }
    let is_given =
        |index: &u32| sorted.get(*index as usize - 1).is_some_and(|given| given.shard.index == *index);
    match (1..=count).find(|index| !is_given(index)) {
        Some(index) => Err(MergeError::Missing { index, count, given: sorted.len() }),
        None => Ok(()),
    }
}

/// The flags that chose the cases, each with its value.
fn selection(flags: &[String]) -> BTreeSet<&[String]> {
    flags.chunks(2).filter(|flag| ["--filter", "--tag"].contains(&flag[0].as_str())).collect()
}

fn mismatch(first: &str, second: &str, what: String) -> MergeError {
    MergeError::Mismatch { first: first.into(), second: second.into(), what }
}

fn difference(one: &Part<'_>, other: &Part<'_>) -> Option<&'static str> {
    let variants = |part: &Part| -> Vec<_> {
        part.result.variants.iter().map(|variant| (variant.name.clone(), variant.config)).collect()
    };
    let settings =
        |part: &Part| (part.result.tolerance.clone(), part.result.confirm, part.result.models_overridden);
    let selection = |part: &Part| part.result.shard.map(|shard| (shard.selected, shard.filtered));
    let differences = [
        (variants(one) != variants(other), "models, prompt, tools or parameters"),
        (settings(one) != settings(other), "settings"),
        (selection(one) != selection(other), "selected cases"),
        (one.baseline != other.baseline, "baseline"),
    ];
    differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
}

fn finish(
    origin: &str,
    part: Part<'_>,
    is_committed: bool,
) -> Result<(SuiteResult, Option<Baseline>), MergeError> {
    let mut result = part.result.into_owned();
    let shard = result.shard.take().ok_or_else(|| MergeError::NotAShard(origin.into()))?;
    result.partial = shard.filtered;
    for variant in &mut result.variants {
        variant.cases.sort_by_key(|case| case.position);
        if variant.cases.len() != shard.selected
            || !variant.cases.is_sorted_by(|a, b| a.position < b.position)
        {
            return Err(MergeError::Cases(result.name));
        }
    }
    let baseline = part.baseline.map(|text| Baseline::parse(&text, &format!("the baseline in {origin}")));
    Ok((result, baseline.transpose()?.map(|baseline| Baseline { is_committed, ..baseline })))
}
