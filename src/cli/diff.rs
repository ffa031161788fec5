//! `diff`.

use super::exit::Exit;
use super::lookup::locate;
use super::output::{print, print_json};
use super::traces::Traces;
use crate::experiment::Alignment;
use crate::report;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalharness diff 3fa9c1 last\n  evalharness diff parcel/lookup 77b0e2 --json"
)]
pub(super) struct Args {
    /// An id or id prefix, a conversation id, suite/case, or `last`
    a: String,
    /// The trace to compare it with
    b: String,
    /// Print the alignment as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    let archive = args.traces.open()?;
    let alignment = Alignment::of(&locate(&archive, &args.a)?.trace, &locate(&archive, &args.b)?.trace);
    if args.json {
        print_json(&alignment)?;
    } else {
        print(|out| report::trace_diff(&alignment, out))?;
    }
    Ok(0)
}
