//! The command line: a file per command, which parses, calls the library, prints and exits.

mod accept;
mod exit;
mod gate;
mod interrupt;
mod keys;
mod list;
mod output;
mod progress;
mod run;
mod show;
mod suites;
mod traces;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Record, replay and score LLM agent loops against snapshot baselines.
#[derive(Parser)]
#[command(name = "evalharness", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  evalharness run suites/            Replay, score and gate, offline
  evalharness run --record           Buy only the rounds that are missing or changed
  evalharness accept                 Make the present scores the baseline
  evalharness show last --round 2    See exactly what the model saw

Exit codes: 0 pass, 1 the gate failed, 2 bad usage or input, 3 incomplete, 130 interrupted";

#[derive(Subcommand)]
enum Command {
    /// Replay suites from their recordings, score them and gate on the baseline
    Run(run::Args),
    /// Replay suites and write their baselines
    Accept(accept::Args),
    /// Compare models or variants on pass rate and cost; gates nothing
    Compare(run::Args),
    /// List traces
    List(list::Args),
    /// Show one trace, or one of its rounds
    Show(show::Args),
}

pub fn main() -> ExitCode {
    exit::report(match Cli::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Accept(args) => accept::run(&args),
        Command::Compare(args) => run::compare(&args),
        Command::List(args) => list::run(&args),
        Command::Show(args) => show::run(&args),
    })
}
