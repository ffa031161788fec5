//! `list`.

use super::exit::Exit;
use super::filters::Filters;
use super::output::{print, print_json};
use super::traces::{Traces, exit_code};
use crate::report;
use crate::store::{Order, Query};
use crate::trace::SummaryView;

const PAGE: usize = 30;

const EXAMPLES: &str = "\
Examples:
  evalharness list --since 12h --tool update_address
  evalharness list --text SF20260824001 --ending rounds
  evalharness list --where release=2.4 --where 'feedback.stars<3'
  evalharness list --sort cost --limit 5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    filters: Filters,
    /// Put the highest first [default: by time, the newest last]
    #[arg(long, value_name = "FIGURE")]
    sort: Option<Figure>,
    /// Show only the newest or highest N [default: 30, or all with --json]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Show every trace that matches
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    traces: Traces,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Figure {
    Cost,
    Rounds,
    Latency,
}

pub(super) fn run(args: &Args) -> Exit {
    let limit = args.limit.map(|limit| limit as usize).or((!args.all && !args.json).then_some(PAGE));
    let query = Query {
        without_scoring: true,
        order: args.sort.map_or(Order::Started, |figure| match figure {
            Figure::Cost => Order::Cost,
            Figure::Rounds => Order::Rounds,
            Figure::Latency => Order::Latency,
        }),
        // One more tells whether there are more, without counting them.
        limit: limit.map(|limit| limit + 1),
        ..args.filters.query()
    };
    let archive = args.traces.open()?;
    let listed = archive.find(&query)?;
    let surplus = limit.map_or(0, |limit| listed.len().saturating_sub(limit));
    archive.warn_of_lost(&listed[surplus..])?;
    let code = exit_code(&archive, false);
    let mut summaries: Vec<_> = listed.into_iter().skip(surplus).map(|listed| listed.found.summary).collect();
    if args.sort.is_some() {
        summaries.reverse();
    }
    if args.json {
        print_json(&summaries.iter().map(SummaryView::of).collect::<Vec<_>>())?;
        return Ok(code);
    }
    print(|out| {
        report::trace_list(&summaries, out)?;
        if surplus > 0 {
            let (which, shown) = (if args.sort.is_some() { "highest" } else { "newest" }, summaries.len());
            writeln!(out, "\nThese are the {which} {shown}. There are more: use --limit N or --all.")?;
        }
        Ok(())
    })?;
    Ok(code)
}
