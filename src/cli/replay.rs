//! `replay`.

use serde::Serialize;

use super::exit::{Exit, INCOMPLETE, INTERRUPTED, Refusal};
use super::interrupt;
use super::lookup::{load_suite, locate};
use super::output::{print, print_json};
use super::serve::Serve;
use super::traces::Traces;
use crate::experiment;
use crate::matching::Difference;
use crate::report;
use crate::runtime::Halt;
use crate::trace::TraceView;
use crate::upstream::Environment;
use tokio_util::sync::CancellationToken;

const EXAMPLES: &str = "\
Examples:
  evalharness replay parcel/change-address
  evalharness replay 3fa9c1 --round 2
  evalharness replay last -- python -m pdb agent.py";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// An id or id prefix, a conversation id, suite/case, or `last`
    trace: String,
    /// Stop after this round
    #[arg(long, value_name = "N")]
    round: Option<usize>,
    /// Print what was played as JSON
    #[arg(long, conflicts_with = "client")]
    json: bool,
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    serve: Serve,
}

#[derive(Serialize)]
struct ReplayJson<'a> {
    #[serde(flatten)]
    played: TraceView<'a>,
    status: &'static str,
    agent_ran: bool,
    recorded_rounds: usize,
    problem: Option<String>,
    difference: Option<&'a Difference>,
}

pub(super) fn run(args: &Args) -> Exit {
    let located = locate(&args.traces.open()?, &args.trace)?;
    if args.serve.is_wanted() {
        return args.serve.run(located.trace, args.round, load_suite(located.suite.as_deref())?.as_ref());
    }
    let (environment, stop) = (Environment::of_process(), CancellationToken::new());
    let replayed = interrupt::block_on(async {
        interrupt::watch(stop.clone(), CancellationToken::new())?;
        Ok::<_, Refusal>(
            stop.run_until_cancelled(experiment::replay(located, args.round, &environment)).await,
        )
    })??;
    let replay = replayed.ok_or(Refusal { code: INTERRUPTED, message: "nothing was changed".into() })??;
    if args.json {
        let (status, difference) = match &replay.halt {
            None => ("replayed", None),
            Some(Halt::Stale(stale)) => ("stale", Some(&*stale.difference)),
            Some(Halt::Missing(_)) => ("missing", None),
            Some(_) => ("error", None),
        };
        print_json(&ReplayJson {
            played: TraceView::of(&replay.played),
            status,
            agent_ran: replay.suite.is_some(),
            recorded_rounds: replay.recorded_rounds,
            problem: replay.halt.as_ref().map(ToString::to_string),
            difference,
        })?;
    } else {
        print(|out| report::trace_replay(&replay, out))?;
    }
    Ok(if replay.halt.is_some() { INCOMPLETE } else { 0 })
}
