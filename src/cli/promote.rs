//! `promote`.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::json;

use super::exit::{Exit, Refusal, note};
use super::interrupt;
use super::lookup::{load_suite, locate_all};
use super::output::{print, print_json};
use super::traces::Traces;
use crate::experiment::{PromoteOptions, Promotion};
use crate::project::{Located, write_file};
use crate::report;

const EXAMPLES: &str = "\
Examples:
  evalharness promote last --to suites/incidents.yaml
  evalharness promote chat-8841 --to suites/parcel.yaml --name redirect-after-dispatch
  evalharness promote 3fa9c1 80be42 d17a05 --to suites/incidents.yaml
  evalharness promote 3fa9c1 --round 7 --to suites/parcel.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// An id or id prefix, suite/case, `last`, or a conversation id for all of its traces. Each makes a case
    #[arg(value_name = "TRACE", required = true)]
    names: Vec<String>,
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
    /// Print what was done as JSON; for several traces, as a list
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    let is_one = args.names.len() == 1;
    if !is_one && (args.round.is_some() || args.name.is_some()) {
        return Err("--round and --name are for one trace at a time".into());
    }
    let archive = args.traces.open()?;
    let all = args.names.iter().map(|name| Ok((name, locate_all(&archive, name)?)));
    let mut all = all.collect::<Result<Vec<_>, Refusal>>()?;
    // Windows will not replace a file that is open.
    drop(archive);
    let mut seen = HashSet::new();
    all.retain(|(_, located)| seen.insert(located.iter().map(|one| one.trace.id()).collect::<String>()));

    // One trace that makes no case does not hold up the others.
    let (mut done, mut errors) = (Vec::new(), Vec::new());
    for (name, located) in all {
        match promote(args, located, done.is_empty()) {
            Ok(promoted) => done.push(promoted),
            Err(refusal) if is_one => return Err(refusal),
            Err(refusal) => errors.push(format!("{name}: {}", refusal.message)),
        }
    }
    if args.json {
        let as_json = |(promotion, unrecorded): &(Promotion, Option<String>)| {
            let Promotion { case, is_new_suite, replacements, warnings, .. } = promotion;
            json!({
                "suite": args.to.to_string_lossy(), "case": case, "new_suite": is_new_suite, "recorded": unrecorded.is_none(),
                "needs_recording": unrecorded, "replaced": replacements, "warnings": warnings,
                "files": promotion.files.iter().map(|(path, _)| path.to_string_lossy()).collect::<Vec<_>>(),
            })
        };
        print_json(&if is_one { as_json(&done[0]) } else { done.iter().map(as_json).collect() })?;
    } else if !done.is_empty() {
        print(|out| report::trace_promotion(&done, &args.to, out))?;
        let (warnings, mut told) =
            (done.iter().flat_map(|(promotion, _)| &promotion.warnings), HashSet::new());
        warnings.filter(|warning| told.insert(*warning)).for_each(|warning| note(warning));
    }
    if errors.is_empty() { Ok(0) } else { Err(errors.join("\n").into()) }
}

/// Writes one case, and says why it has no whole recording, if it has none.
fn promote(
    args: &Args,
    located: Vec<Located>,
    is_first: bool,
) -> Result<(Promotion, Option<String>), Refusal> {
    let source = load_suite(located.first().and_then(|first| first.suite.as_deref())).ok().flatten();
    let traces = located.into_iter().map(|located| located.trace).collect();
    let options = PromoteOptions {
        to: &args.to,
        round: args.round,
        name: args.name.as_deref(),
        model: args.model.as_deref().filter(|_| is_first),
        source: source.as_ref(),
        environment: &crate::upstream::Environment::of_process(),
        keep_personal: args.keep_personal_data,
    };
    let mut promotion = Promotion::draft(traces, &options)?;
    let text = std::mem::take(&mut promotion.text);
    promotion.files.iter().try_for_each(|(path, bytes)| write_file(path, |out| out.write_all(bytes)))?;
    write_file(&args.to, |out| out.write_all(text.as_bytes()))?;
    let unrecorded = interrupt::block_on(promotion.record())??;
    Ok((promotion, unrecorded))
}
