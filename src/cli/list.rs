//! `list`.

use super::exit::Exit;
use super::output::{print, print_json};
use super::traces::Traces;
use crate::report;
use crate::store::Query;
use crate::trace::SummaryView;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    let listed = args.traces.open()?.find(&Query::default())?;
    let summaries: Vec<_> = listed.into_iter().map(|listed| listed.found.summary).collect();
    if args.json {
        print_json(&summaries.iter().map(SummaryView::of).collect::<Vec<_>>())?;
    } else {
        print(|out| report::trace_list(&summaries, out))?;
    }
    Ok(0)
}
