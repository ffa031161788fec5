//! The JSON report. It borrows from the score and is written as it goes, a line for each trial.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use super::causes::{self, CauseRow};
use super::{graded, phrases};
use crate::chat::{Usage, Usd};
use crate::check::{CheckResult, Finding};
use crate::matching::Difference;
use crate::score::{
    CaseResult, CaseScore, Counts, Learnt, LostSuite, Passes, Problem, Rank, Regression, RunScore, ScoreRank,
    ShardData, SinceBaseline, Standing, Status, SuiteScore, TagScore, Trial, Verdict,
};
use crate::trace::{Ending, Note, Tally};

pub fn write(run: &RunScore, out: &mut impl Write) -> io::Result<()> {
    let results =
        run.suites.iter().flat_map(|suite| (0..suite.scores.len()).map(move |at| result(suite, at)));
    let report = Report {
        verdict: run.verdict,
        live_calls: run.spending.bought.calls,
        spent: run.spending.bought.into(),
        stopped_at_max_spend: run.spending.capped,
        lost_suites: &run.lost_suites,
        results: Each(results),
        shard: ShardData::of(run),
    };
    report.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Outline::default()))?;
    writeln!(out)
}

#[derive(Serialize)]
struct Report<'a, R> {
    verdict: Verdict,
    live_calls: u64,
    spent: Calls,
    stopped_at_max_spend: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    lost_suites: &'a [LostSuite],
    results: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<ShardData<'a>>,
}

#[derive(Serialize)]
struct Calls {
    calls: u64,
    usage: Option<Usage>,
    cost_usd: Option<Usd>,
}

impl From<Tally> for Calls {
    fn from(tally: Tally) -> Self {
        Self { calls: tally.calls, usage: tally.usage, cost_usd: tally.cost }
    }
}

#[derive(Serialize)]
struct VariantRow<'a, C, T, A> {
    suite: &'a str,
    variant: &'a str,
    verdict: Verdict,
    counts: Counts,
    pass_rate: Option<f64>,
    pass_rate_interval: Option<[f64; 2]>,
    pass_hat_k: &'a [f64],
    pass_at_k: &'a [f64],
    mean_rounds: Option<f64>,
    usage: Option<Usage>,
    cost_usd: Option<Usd>,
    cost_per_task_usd: Option<Usd>,
    cost_per_pass_usd: Option<Usd>,
    latency_p50_ms: Option<f64>,
    latency_p95_ms: Option<f64>,
    scores: BTreeMap<&'a str, Option<f64>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    score_ranks: &'a BTreeMap<Arc<str>, ScoreRank>,
    tags: BTreeMap<&'a str, TagRow<'a>>,
    apart: Calls,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Calls>,
    baseline: Option<&'a SinceBaseline>,
    rank: Option<Rank>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<CauseRow<'a>>,
    cases: C,
    trials: T,
    confirmations: A,
    reruns: A,
    settling: Calls,
}

fn result(suite: &SuiteScore, at: usize) -> impl Serialize {
    let (variant, score) = (&suite.result.variants[at], &suite.scores[at]);
    let metrics = score.metrics.as_ref();
    let rows = |of: fn(&CaseResult) -> &[Trial]| {
        Each(
            variant
                .cases
                .iter()
                .flat_map(move |case| of(case).iter().map(move |trial| TrialRow::new(case, trial))),
        )
    };
    let extra = variant.cases.iter().flat_map(CaseResult::extra_samples);
    let samples = variant.trials().chain(extra.clone());
    VariantRow {
        suite: &suite.result.name,
        variant: &variant.name,
        verdict: score.verdict,
        counts: score.counts,
        pass_rate: metrics.map(|metrics| metrics.pass_rate),
        pass_rate_interval: metrics.map(|metrics| metrics.interval),
        pass_hat_k: metrics.map_or(&[], |metrics| &metrics.pass_hat_k),
        pass_at_k: metrics.map_or(&[], |metrics| &metrics.pass_at_k),
        mean_rounds: metrics.map(|metrics| metrics.mean_rounds),
        usage: metrics.and_then(|metrics| metrics.total.usage),
        cost_usd: metrics.and_then(|metrics| metrics.total.cost),
        cost_per_task_usd: metrics.and_then(|metrics| metrics.cost_per_task),
        cost_per_pass_usd: metrics.and_then(|metrics| metrics.cost_per_pass),
        latency_p50_ms: metrics.and_then(|metrics| metrics.latency_p50_ms),
        latency_p95_ms: metrics.and_then(|metrics| metrics.latency_p95_ms),
        scores: graded::by_name(&score.graded),
        score_ranks: &score.graded_ranks,
        tags: tag_rows(&score.tags),
        apart: samples.fold(Tally::default(), |sum, trial| sum + trial.figures.overhead).into(),
        start: Some(variant.start()).filter(|start| start.calls > 0).map(Into::into),
        baseline: score.baseline.as_ref(),
        rank: suite.comparison.ranks[at].filter(|_| suite.scores.len() > 1),
        causes: causes::blamed(variant, score)
            .iter()
            .map(|one| one.row(|case| case.name.to_string()))
            .collect(),
        cases: Each(variant.cases.iter().zip(&score.cases).map(|(case, score)| CaseRow::new(case, score))),
        trials: rows(|case| &case.trials),
        confirmations: rows(|case| &case.confirmations),
        reruns: rows(|case| &case.reruns),
        settling: extra.fold(Tally::default(), |sum, trial| sum + trial.figures.spent()).into(),
    }
}

#[derive(Serialize)]
struct TagRow<'a> {
    cases: usize,
    counts: Counts,
    pass_rate: Option<f64>,
    pass_rate_interval: Option<[f64; 2]>,
    /// Before and after, over the cases that the baseline has.
    baseline_pass_rates: Option<[f64; 2]>,
    mean_rounds: Option<f64>,
    usage: Option<Usage>,
    cost_usd: Option<Usd>,
    scores: BTreeMap<&'a str, Option<f64>>,
}

fn tag_rows(tags: &[TagScore]) -> BTreeMap<&str, TagRow<'_>> {
    let rows = tags.iter().map(|tag| {
        let metrics = tag.metrics.as_ref();
        let row = TagRow {
            cases: tag.cases,
            counts: tag.counts,
            pass_rate: metrics.map(|metrics| metrics.pass_rate),
            pass_rate_interval: metrics.map(|metrics| metrics.interval),
            baseline_pass_rates: tag.pass_rates,
            mean_rounds: metrics.map(|metrics| metrics.mean_rounds),
            usage: metrics.and_then(|metrics| metrics.total.usage),
            cost_usd: metrics.and_then(|metrics| metrics.total.cost),
            scores: graded::by_name(&tag.graded),
        };
        (&*tag.tag, row)
    });
    rows.collect()
}

#[derive(Serialize)]
struct CaseRow<'a> {
    case: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [Arc<str>],
    standing: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    new_failures: &'a [Arc<str>],
    #[serde(skip_serializing_if = "Option::is_none")]
    settling: Option<&'a Learnt>,
    score: Option<Passes>,
    baseline: Option<Passes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    renamed_from: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip: Option<&'a str>,
}

impl<'a> CaseRow<'a> {
    fn new(case: &'a CaseResult, score: &'a CaseScore) -> Self {
        Self {
            case: &case.name,
            tags: &case.tags,
            standing: score.standing.name(),
            reason: score.regression().map(Regression::name),
            why: phrases::standing(case, score),
            new_failures: &score.new_failures,
            settling: score.learnt.as_deref(),
            score: case.passes(),
            baseline: score.before,
            renamed_from: score.renamed_from.as_deref(),
            skip: case.skip.as_deref().filter(|_| score.standing == Standing::Skipped),
        }
    }
}

#[derive(Serialize)]
struct TrialRow<'a> {
    case: &'a str,
    trial: u32,
    status: Status,
    ending: Option<Ending>,
    trace: Option<&'a str>,
    rounds: u64,
    output: &'a str,
    tools: &'a [Arc<str>],
    usage: Option<Usage>,
    cost_usd: Option<Usd>,
    latency_ms: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    agents: &'a [crate::trace::AgentUse],
    checks: &'a [CheckResult],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    scores: BTreeMap<&'a str, f64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stale: Option<Staleness<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [Note],
    #[serde(skip_serializing_if = "str::is_empty")]
    stderr: &'a str,
}

#[derive(Serialize)]
struct Staleness<'a> {
    round: usize,
    #[serde(serialize_with = "as_text")]
    diff: &'a Difference,
    /// The entries that the suite could add, each as it is written there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    volatile: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    only_volatile: bool,
}

fn as_text<S: Serializer>(difference: &Difference, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{difference:#}"))
}

impl<'a> TrialRow<'a> {
    fn new(case: &'a CaseResult, trial: &'a Trial) -> Self {
        let figures = trial.status.is_measured().then_some(&trial.figures);
        Self {
            case: &case.name,
            trial: trial.number,
            status: trial.status,
            ending: trial.ending,
            trace: trial.trace.as_deref(),
            rounds: trial.figures.rounds.calls,
            output: &trial.output,
            tools: &trial.tools,
            usage: figures.and_then(|figures| figures.spent().usage),
            cost_usd: figures.and_then(|figures| figures.spent().cost),
            latency_ms: figures.and_then(|figures| figures.latency_ms),
            agents: figures.map_or(&[], |figures| &figures.agents),
            checks: &trial.checks,
            scores: trial.scores(),
            findings: &trial.findings,
            problem: phrases::problem(trial),
            stale: match &trial.problem {
                Some(Problem::Stale { round, difference, .. }) => {
                    let hint = difference.volatile_hint.as_ref();
                    let entries =
                        hint.into_iter().flat_map(|hint| &hint.suggestions).filter_map(|one| one.entry());
                    let volatile = entries.map(|entry| entry.to_string()).collect();
                    let only_volatile = hint.is_some_and(|hint| hint.is_enough);
                    Some(Staleness { round: *round, diff: difference, volatile, only_volatile })
                }
                _ => None,
            },
            notes: &trial.notes,
            stderr: &trial.stderr,
        }
    }
}

/// An array that is made while it is written.
struct Each<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Indents the outer levels, and keeps what is deeper on one line.
#[derive(Default)]
struct Outline {
    pretty: PrettyFormatter<'static>,
    depth: usize,
}

const INDENTED_LEVELS: usize = 4;

macro_rules! by_depth {
    ($($method:ident($($first:ident)?) $opens:literal $closes:literal;)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $first: bool)?) -> io::Result<()> {
            self.depth += $opens;
            let is_indented = self.depth <= INDENTED_LEVELS;
            self.depth -= $closes;
            if is_indented { self.pretty.$method(out $(, $first)?) } else { CompactFormatter.$method(out $(, $first)?) }
        }
    )*};
}

impl Formatter for Outline {
    by_depth! {
        begin_array() 1 0;
        end_array() 0 1;
        begin_array_value(first) 0 0;
        end_array_value() 0 0;
        begin_object() 1 0;
        end_object() 0 1;
        begin_object_key(first) 0 0;
        begin_object_value() 0 0;
        end_object_value() 0 0;
    }
}
