//! The command line: a file per command, which parses, calls the library, prints and exits.

mod accept;
mod blame;
mod diff;
mod dump;
mod editor;
mod exit;
mod export;
mod filters;
mod fork;
mod import;
mod init;
mod interrupt;
mod job_log;
mod keys;
mod list;
mod listen;
mod lookup;
mod mcp;
mod merge;
mod output;
mod progress;
mod promote;
mod prune;
mod record;
mod replay;
mod report_flags;
mod run;
mod score;
mod serve;
mod show;
mod suites;
mod test_endpoint;
mod traces;
mod verbose;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

/// Record, replay and score LLM agent loops against snapshot baselines.
#[derive(Parser)]
#[command(name = "evalharness", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Say why each request was replayed, sent live or not found
    #[arg(short, long, global = true, display_order = 900)]
    verbose: bool,
}

const AFTER_HELP: &str = "\
Examples:
  evalharness run suites/            Replay, score and gate, offline
  evalharness run --record           Call the model for what is missing or changed
  evalharness accept                 Make the current results the baseline
  evalharness show last --round 2    See exactly what the model saw

Exit codes: 0 pass, 1 the gate failed, 2 bad usage or input, 3 incomplete, 130 interrupted";

#[derive(Subcommand)]
enum Command {
    /// Write a starter suite with its recording, which runs at once with no key
    Init(init::Args),
    /// Replay suites from their recordings, score them and gate on the baseline
    Run(run::Args),
    /// Replay suites and save their results as the baseline
    Accept(accept::Args),
    /// Find which edit to the agent broke which cases
    Blame(blame::Args),
    /// Compare models or variants on pass rate and cost, with no pass or fail verdict
    Compare(run::Args),
    /// Record any program's model calls through a local proxy
    Record(record::Args),
    /// Wrap a program's own MCP server, to record and replay its tools
    Mcp(mcp::Args),
    /// Read traces that other tools wrote
    Import(import::Args),
    /// Write traces as JSON Lines or OTLP JSON
    Export(export::Args),
    /// List traces
    List(list::Args),
    /// Run checks over stored traces, to find the bad ones
    Score(score::Args),
    /// Show one trace, or one of its rounds
    Show(show::Args),
    /// Compare two traces round by round
    Diff(diff::Args),
    /// Run one trace again offline, up to a round
    Replay(replay::Args),
    /// Ask one round of a trace again, live, with another model, prompt or history
    Fork(fork::Args),
    /// Turn traces into regression cases
    Promote(promote::Args),
    /// Combine the reports of shards into one verdict, or join trace files
    Merge(merge::Args),
    /// Drop the recordings that neither a suite nor its baseline uses
    Prune(prune::Args),
    /// Print a trace file as text, for `git diff`
    Dump(dump::Args),
    /// Record and replay a test runner's tests; its plug-in starts this
    TestEndpoint(test_endpoint::Args),
    /// Print the JSON Schema of a suite, for editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Look at traces, the run and the comparison in a browser
    View(view::Args),
}

pub fn main() -> ExitCode {
    let Cli { command, verbose } = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            report_flags::remove_named_reports(std::env::args_os());
        }
        error.exit()
    });
    verbose::start(verbose);
    exit::report(match command {
        Command::Init(args) => init::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Accept(args) => accept::run(&args),
        Command::Blame(args) => blame::run(&args),
        Command::Compare(args) => run::compare(&args),
        Command::Record(args) => record::run(&args),
        Command::Mcp(args) => mcp::run(&args),
        Command::Import(args) => import::run(&args),
        Command::Export(args) => export::run(&args),
        Command::List(args) => list::run(&args),
        Command::Score(args) => score::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Fork(args) => fork::run(&args),
        Command::Promote(args) => promote::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Prune(args) => prune::run(&args),
        Command::Dump(args) => dump::run(&args),
        Command::TestEndpoint(args) => test_endpoint::run(args),
        Command::Schema => output::print_json(&crate::suite::json_schema()).map(|()| 0),
        Command::Completions { shell } => completions(shell),
        Command::View(args) => view::run(&args),
    })
}

fn completions(shell: Shell) -> exit::Exit {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "evalharness", &mut script);
    output::print_data(|out| out.write_all(&script)).map(|()| 0)
}
