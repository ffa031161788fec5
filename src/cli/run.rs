//! `run` and `compare`.

use std::mem::ManuallyDrop;

use super::exit::{Exit, Refusal};
use super::report_flags::ReportFlags;
use super::suites::{SuiteFlags, with_progress};
use crate::chat::Usd;
use crate::project;
use crate::report::Format;
use crate::run::Mode;

const EXAMPLES: &str = "\
Examples:
  evalharness run suites/ -o junit.xml
  evalharness run suites/parcel.yaml --record --max-spend 0.50
  evalharness run --baseline-ref origin/main --shard 2/3 -o shard2.json
  evalharness compare suites/parcel.yaml --model openai/gpt-4o-mini --model deepseek/deepseek-v4-flash --record";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Call the provider for the rounds that are missing, stale or in error
    #[arg(long)]
    record: bool,
    /// Record every selected case again, replacing its samples
    #[arg(long)]
    rerecord: bool,
    /// Stop at this many dollars; the last call may go over
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_spend: Option<Usd>,
    /// Run the real tools against the recorded model, and show where a result differs
    #[arg(long)]
    live_tools: bool,
    #[command(flatten)]
    suites: SuiteFlags,
    /// Take only the cases that failed in their latest recording
    #[arg(long, conflicts_with = "shard")]
    failed: bool,
    /// Gate on the baselines at this git revision, so that a branch cannot approve itself
    #[arg(long, value_name = "REF")]
    baseline_ref: Option<String>,
    #[command(flatten)]
    reports: ReportFlags,
}

pub(super) fn parse_dollars(text: &str) -> Result<Usd, &'static str> {
    let dollars = text
        .trim_start_matches('$')
        .parse::<f64>()
        .ok()
        .filter(|dollars| dollars.is_finite() && *dollars >= 0.0);
    dollars.map(Usd::from).ok_or("write an amount of dollars, such as 0.50")
}

pub(super) fn run(args: &Args) -> Exit {
    // The process is about to end, and freeing each result takes a twentieth of a replay.
    let score = ManuallyDrop::new(with_progress(args.suites()?, project::Suites::gate)?);
    args.reports.deliver(&score, Format::Table)
}

pub(super) fn compare(args: &Args) -> Exit {
    args.reports.deliver(&with_progress(args.suites()?, project::Suites::compare)?, Format::Compare)
}

impl Args {
    fn suites(&self) -> Result<project::Suites, Refusal> {
        self.reports.prepare(&[])?;
        let mode = match (self.rerecord, self.record) {
            (true, _) => Mode::Rerecord,
            (_, true) => Mode::Record,
            _ => Mode::Replay,
        };
        let suites = self.suites.chosen().mode(mode).configure(|options| {
            options.max_spend = self.max_spend;
            options.live_tools = self.live_tools;
            options.selection.failed = self.failed;
            // `merge` may write a page from the shards.
            options.keeps_inputs = self.reports.has_page() || options.selection.shard.is_some();
        });
        Ok(match &self.baseline_ref {
            Some(revision) => suites.baseline_ref(revision),
            None => suites,
        })
    }
}
