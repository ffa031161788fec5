//! `show`.

use super::exit::{Exit, Refusal, note};
use super::lookup::{load_suite, locate};
use super::output::{print, print_data, print_json, print_json_text};
use super::traces::Traces;
use crate::chat::Model;
use crate::experiment;
use crate::project::Located;
use crate::report::{self, text::quoted};
use crate::trace::{Gap, TraceView};
use crate::upstream::Environment;

const EXAMPLES: &str = "\
Examples:
  evalharness show last
  evalharness show parcel/change-address --round 2
  evalharness show 3fa9c1 --round 2 --raw > request.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// An id or id prefix, a conversation id, suite/case, or `last`
    trace: String,
    /// Show exactly what this round sent and received
    #[arg(long, value_name = "N")]
    round: Option<usize>,
    /// Print only the round's request body, and tell how to send it with curl
    #[arg(long, requires = "round", conflicts_with = "json")]
    raw: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    let located = locate(&args.traces.open()?, &args.trace)?;
    let trace = &located.trace;
    match (args.round, args.json) {
        (None, false) => print(|out| report::trace_timeline(trace, out))?,
        (None, true) => print_json(&TraceView::of(trace))?,
        (Some(round), _) if args.raw => raw(&located, round, &args.traces)?,
        (Some(round), false) => print(|out| report::trace_round(trace, round, out))?,
        (Some(round), true) => print_json_text(|out| report::trace_round_json(trace, round, out))?,
    }
    Ok(0)
}

fn raw(Located { trace, suite, .. }: &Located, number: usize, traces: &Traces) -> Result<(), Refusal> {
    let round = trace.round(number)?;
    let endpoints =
        load_suite(suite.as_deref()).ok().flatten().map(|suite| suite.endpoints).unwrap_or_default();
    let own = experiment::own_model(trace, round, &endpoints);
    let endpoint = own.as_ref().and_then(|model| endpoints.get(&model.provider));
    let model = own.unwrap_or_else(|| Model { provider: String::new(), ..round.request.model().clone() });
    let adapted = experiment::as_adapted(trace, round);
    let sent = adapted.as_ref().unwrap_or(&round.request);
    let addressed = experiment::addressed(sent, adapted.as_ref().map_or(&model, |it| it.model())).ok();

    let is_rebuilt = trace.header.gaps.contains(&Gap::WireForm);
    let body = addressed.as_ref().filter(|_| is_rebuilt).unwrap_or(sent).body();
    print_data(|out| out.write_all(&body).and_then(|()| writeln!(out)))?;
    if is_rebuilt {
        note("this request is rebuilt from the trace's messages, so it is not the exact one that was sent");
    }
    if adapted.is_some() {
        note("this body is adapted to its model by today's rules; without --raw it is shown as asked");
    }
    if memchr::memmem::find(&body, b"[secret:").is_some() {
        note("the body holds [secret:…] placeholders where values were masked");
    }
    if let Some(request) = addressed {
        let curl = report::trace_curl(&request, endpoint, &Environment::of_process());
        let db = traces
            .db
            .as_ref()
            .map(|path| format!(" --db {}", quoted(&path.to_string_lossy())))
            .unwrap_or_default();
        note(&format!(
            "to send it:\nevalharness show {} --round {number} --raw{db} | {curl}",
            quoted(trace.id())
        ));
    }
    Ok(())
}
