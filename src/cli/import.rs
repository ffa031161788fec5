//! `import`.

use std::path::PathBuf;
use std::sync::Arc;

use super::exit::Exit;
use super::keys::Keys;
use super::output::print;
use super::traces::Traces;
use crate::import::{self, SUPPORTED};
use crate::matching::Rules;
use crate::report;
use crate::upstream::Endpoints;

#[derive(clap::Args)]
#[command(after_help = format!("Formats are told apart by content: {SUPPORTED}."))]
pub(super) struct Args {
    /// JSON, JSON Lines or a YAML cassette, plain or compressed with gzip or zstd; `-` is stdin
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    keys: Keys,
}

pub(super) fn run(args: &Args) -> Exit {
    let masker = Endpoints::default().masker(&args.keys.environment()?, Vec::new());
    let trace_file = args.traces.destination()?;
    let imported = import::import(&args.files, &trace_file, &Arc::new(Rules::new(masker, Vec::new())))?;
    print(|out| {
        report::import_summary(&imported, &trace_file.display().to_string(), args.traces.is_named(), out)
    })?;

    let mut errors: Vec<String> = imported.problems.iter().map(ToString::to_string).collect();
    if imported.problems.iter().any(|problem| problem.is_unsupported) {
        errors.push(format!("It reads {SUPPORTED}."));
    }
    if errors.is_empty() && imported.traces.is_empty() {
        let others = if args.files.len() > 1 { " or the other files" } else { "" };
        errors.push(format!("found no model call in {}{others}", args.files[0].display()));
    }
    if errors.is_empty() { Ok(0) } else { Err(errors.join("\n").into()) }
}
