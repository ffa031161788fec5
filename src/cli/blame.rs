//! `blame`.

use super::exit::{Exit, INCOMPLETE};
use super::job_log::escaped;
use super::output::{print, print_json};
use super::run::parse_dollars;
use super::suites::{SuiteFlags, with_progress};
use crate::chat::Usd;
use crate::run::Mode;
use crate::{experiment, report};

const EXAMPLES: &str = "\
Examples:
  evalharness blame                  Show what is known so far, and what finishing would cost
  evalharness blame suites/parcel.yaml --record --max-spend 0.50

Exit codes: 0 the search is over, 2 bad usage or input, 3 it needs more samples, 130 interrupted";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Call the model to try the cases with edits undone, and store the causes
    #[arg(long)]
    record: bool,
    /// Stop at this many dollars; the last call may go over
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_spend: Option<Usd>,
    #[command(flatten)]
    suites: SuiteFlags,
    /// Compare with the baselines at this git revision
    #[arg(long, value_name = "REF")]
    baseline_ref: Option<String>,
    /// Print the causes as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Exit {
    let mode = if args.record { Mode::Record } else { Mode::Replay };
    let mut suites = args.suites.chosen().mode(mode).configure(|options| options.max_spend = args.max_spend);
    if let Some(revision) = &args.baseline_ref {
        suites = suites.baseline_ref(revision);
    }
    let blame = with_progress(suites, experiment::blame)?;
    if !args.json {
        print(|out| report::blame_text(&blame, out))?;
    } else {
        print_json(&report::blame_json(&blame))?;
        if !blame.is_complete() {
            // The JSON has no place for what is missing and what it costs.
            _ = report::blame_text(&blame, &mut escaped(anstream::stderr()));
        }
    }
    Ok(if blame.is_complete() { 0 } else { INCOMPLETE })
}
