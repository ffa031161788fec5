//! `promote`.

use std::path::PathBuf;

use serde_json::json;

use super::exit::{Exit, note};
use super::interrupt;
use super::lookup::{load_suite, locate_all};
use super::output::{print, print_json};
use super::traces::Traces;
use crate::experiment::{PromoteOptions, Promotion};
use crate::project::write_file;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  evalharness promote last --to suites/incidents.yaml
  evalharness promote chat-8841 --to suites/parcel.yaml --name redirect-after-dispatch
  evalharness promote 3fa9c1 --round 7 --to suites/parcel.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// An id or its start, suite/case, `last`, or a conversation id for all of its traces
    trace: String,
    /// The suite to add the case to; it is made if it does not exist
    #[arg(long, value_name = "SUITE")]
    to: PathBuf,
    /// Make a one-round case: this round's history, and checks on the next action
    #[arg(long, value_name = "N")]
    round: Option<usize>,
    /// The case's name [default: trace-ID]
    #[arg(long)]
    name: Option<String>,
    /// A new suite's model (provider/name) [default: the trace's]
    #[arg(long)]
    model: Option<String>,
    /// Keep e-mail addresses, phone numbers and card numbers as they are
    #[arg(long)]
    keep_personal_data: bool,
    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    // The files are closed again at once, since Windows will not replace one that is open.
    let located = locate_all(&args.traces.open()?, &args.trace)?;
    let source = load_suite(located.first().and_then(|first| first.suite.as_deref())).ok().flatten();
    let traces = located.into_iter().map(|located| located.trace).collect();
    let options = PromoteOptions {
        to: &args.to,
        round: args.round,
        name: args.name.as_deref(),
        model: args.model.as_deref(),
        source: source.as_ref(),
        environment: &crate::upstream::Environment::of_process(),
        keep_personal: args.keep_personal_data,
    };
    let mut promotion = Promotion::draft(traces, &options)?;
    write_file(&args.to, |out| out.write_all(promotion.text.as_bytes()))?;
    let unrecorded = interrupt::block_on(promotion.record())??;
    if args.json {
        let Promotion { case, is_new_suite, replacements, warnings, .. } = &promotion;
        print_json(&json!({
            "suite": args.to.to_string_lossy(), "case": case, "new_suite": is_new_suite, "recorded": unrecorded.is_none(),
            "needs_recording": unrecorded, "replaced": replacements, "warnings": warnings,
        }))?;
    } else {
        print(|out| report::trace_promotion(&promotion, &args.to, unrecorded.as_deref(), out))?;
        promotion.warnings.iter().for_each(|warning| note(warning));
    }
    Ok(0)
}
