//! `show`.

use super::exit::Exit;
use super::output::{print, print_data, print_json};
use super::traces::Traces;
use crate::report;
use crate::trace::TraceView;

#[derive(clap::Args)]
pub(super) struct Args {
    /// An id or its start, a conversation id, suite/case, or `last`
    trace: String,
    /// Show exactly what this round sent and received
    #[arg(long, value_name = "N")]
    round: Option<usize>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    let trace = args.traces.open()?.trace(&args.trace)?;
    match (args.round, args.json) {
        (None, false) => print(|out| report::trace_timeline(&trace, out))?,
        (None, true) => print_json(&TraceView::of(&trace))?,
        (Some(round), false) => print(|out| report::trace_round(&trace, round, out))?,
        (Some(round), true) => print_data(|out| report::trace_round_json(&trace, round, out))?,
    }
    Ok(0)
}
