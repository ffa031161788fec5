//! `fork`.

use std::path::{Path, PathBuf};

use super::exit::{Exit, INCOMPLETE, INTERRUPTED, Refusal, note};
use super::keys::Keys;
use super::lookup::{load_suite, locate};
use super::output::{print, print_json};
use super::run::parse_dollars;
use super::traces::Traces;
use super::{editor, interrupt};
use crate::chat::Usd;
use crate::experiment::{Document, Fork, ForkOptions};
use crate::{report, suite};

const EXAMPLES: &str = "\
Examples:
  evalharness fork last --round 7 --system prompts/fixed.md --samples 10
  evalharness fork 3fa9c1 --round 2 --model anthropic/claude-haiku-4-5 --continue
  evalharness fork parcel/change-address --round 1 --edit";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// An id or id prefix, a conversation id, suite/case, or `last`
    trace: String,
    /// The round to ask again
    #[arg(long, value_name = "N")]
    round: usize,
    /// Ask this model (provider/name), in whichever protocol it speaks
    #[arg(long)]
    model: Option<String>,
    /// Use this file as the system prompt
    #[arg(long, value_name = "FILE")]
    system: Option<PathBuf>,
    /// Edit the request in $VISUAL or $EDITOR first
    #[arg(long)]
    edit: bool,
    /// Send the file that an earlier --edit saved
    #[arg(long, value_name = "FILE", conflicts_with = "edit")]
    edited: Option<PathBuf>,
    /// Ask this many times, and group the answers by action
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    samples: u16,
    /// Go on with the recorded tool results, until an answer or a call that has none
    #[arg(long = "continue")]
    continues: bool,
    /// The most rounds that one sample may add under --continue
    #[arg(long, value_name = "N", default_value_t = 20, requires = "continues", value_parser = clap::value_parser!(u64).range(1..))]
    max_rounds: u64,
    /// Stop at this many dollars; the last call may go over
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_spend: Option<Usd>,
    /// Record new samples, even if the same fork was asked before
    #[arg(long)]
    rerecord: bool,
    /// Samples at once
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Take providers, prices and masks from this suite [default: the trace's own]
    #[arg(long, value_name = "FILE")]
    suite: Option<PathBuf>,
    /// Print the samples as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    let located = locate(&args.traces.open()?, &args.trace)?;
    let suite = load_suite(args.suite.as_deref().or(located.suite.as_deref()))?;
    let mut fork =
        Fork::new(located.trace, args.round, args.model.as_deref(), suite, args.keys.environment()?)?;
    if let Some(path) = &args.system {
        fork.set_system(&suite::read_text(path)?);
    }
    let options = ForkOptions {
        samples: args.samples.into(),
        jobs: args.jobs.into(),
        rounds: args.continues.then_some(args.max_rounds),
        max_spend: args.max_spend,
        rerecord: args.rerecord,
        ..ForkOptions::default()
    };
    fork.check(&options)?;
    fork.gaps().for_each(|gap| note(&format!("the trace lacks {}", report::trace_gap(gap))));
    if !args.edit {
        return send(args, fork, &options, args.edited.as_deref());
    }
    let path = editor::edit(&Document::of(fork.request()))?;
    let exit = send(args, fork, &options, Some(&path));
    match &exit {
        Ok(0) => _ = std::fs::remove_file(&path),
        Ok(_) => note(&editor::kept_in(&path)),
        Err(_) => {}
    }
    exit.map_err(|refusal| Refusal {
        message: format!("{}\n{}", refusal.message.trim_end(), editor::kept_in(&path)),
        ..refusal
    })
}

fn send(args: &Args, mut fork: Fork, options: &ForkOptions, edited: Option<&Path>) -> Exit {
    if let Some(path) = edited {
        fork.set_request(editor::read(&Document::of(fork.request()), path)?);
    }
    let destination = args.traces.destination()?;
    let forked = interrupt::block_on(async {
        interrupt::watch(options.stop.clone(), options.abort.clone())?;
        Ok::<_, Refusal>(fork.run(options, &destination, |notice| note(&notice)).await?)
    })??;
    forked.adapted.iter().for_each(|loss| note(&format!("for {}, {loss}", forked.model)));
    if args.json {
        print_json(&forked)?;
    } else {
        print(|out| report::trace_fork(&forked, out))?;
    }
    if options.stop.is_cancelled() {
        return Err(Refusal {
            code: INTERRUPTED,
            message: "every finished call is kept; `list` shows them".into(),
        });
    }
    Ok(if forked.is_complete() { 0 } else { INCOMPLETE })
}
