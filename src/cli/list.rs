//! `list`.

use jiff::{Span, Timestamp, civil, tz::TimeZone};

use super::exit::Exit;
use super::output::{print, print_json};
use super::traces::{Traces, exit_code};
use crate::report;
use crate::store::{Order, Query};
use crate::trace::{Ending, SummaryView};

const PAGE: usize = 30;

const EXAMPLES: &str = "\
Examples:
  evalharness list --since 12h --tool update_address
  evalharness list --text SF20260824001 --ending rounds
  evalharness list --sort cost --limit 5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only traces that asked a model whose name holds this text
    #[arg(long, value_name = "TEXT")]
    model: Option<String>,
    /// Only traces that called this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only traces that ended this way: answered, rounds, error, unfinished, ...
    #[arg(long, value_parser = parse_ending)]
    ending: Option<Ended>,
    /// Only traces that started at or after a date or time (UTC by default), or within 30m, 12h, 7d, ...
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// Only traces in which the user, the model or a tool says this, in any letter case
    #[arg(long)]
    text: Option<String>,
    /// Only the traces of this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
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

/// `None` for a trace that is unfinished.
#[derive(Clone, Copy)]
struct Ended(Option<Ending>);

fn parse_ending(text: &str) -> Result<Ended, String> {
    match text.to_lowercase().replace('-', "_").as_str() {
        "unfinished" => Ok(Ended(None)),
        name => name.parse().map(|ending| Ended(Some(ending))).map_err(|error| {
            format!("{error}, `unfinished`").replace("unknown variant", "there is no ending")
        }),
    }
}

fn parse_since(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::UTC);
    let ago = || Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>()?.abs());
    let time = text.parse().or_else(|_| in_utc().or_else(|_| ago()).map(|time| time.timestamp()));
    time.map_err(
        |_| "write a date (2026-08-24), a time (2026-08-24T18:30+08:00) or a duration (30m, 12h, 7d)",
    )
}

pub(super) fn run(args: &Args) -> Exit {
    let limit = args.limit.map(|limit| limit as usize).or((!args.all && !args.json).then_some(PAGE));
    let query = Query {
        model: args.model.clone(),
        tool: args.tool.clone(),
        ending: args.ending.and_then(|ended| ended.0),
        unfinished: args.ending.is_some_and(|ended| ended.0.is_none()),
        since_ms: args.since.map(Timestamp::as_millisecond),
        text: args.text.clone(),
        conversation: args.conversation.clone(),
        order: args.sort.map_or(Order::Started, |figure| match figure {
            Figure::Cost => Order::Cost,
            Figure::Rounds => Order::Rounds,
            Figure::Latency => Order::Latency,
        }),
        // One more tells whether there are more, without counting them.
        limit: limit.map(|limit| limit + 1),
        ..Query::default()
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
