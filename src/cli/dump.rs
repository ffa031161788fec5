//! `dump`.

use std::io;
use std::path::PathBuf;

use super::exit::Exit;
use super::output::print;
use crate::report::{self, text::safe};
use crate::store::Store;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  git config diff.evalharness.textconv 'evalharness dump'")]
pub(super) struct Args {
    /// The trace file
    file: PathBuf,
}

pub(super) fn run(args: &Args) -> Exit {
    if !args.file.exists() {
        return Err(format!("{}: there is no such trace file", args.file.display()).into());
    }
    let store = Store::without_journals(&args.file)?;
    let all = store.all()?;
    print(|out| {
        all.iter().try_for_each(|found| {
            let trace = store.load_or_marker(found);
            let trace = trace.map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
            if trace.header.is_lost {
                let label = trace.header.label();
                return writeln!(out, "{} ({}) is lost to damage\n", safe(trace.id()), safe(&label));
            }
            report::trace_timeline(&trace, out)?;
            writeln!(out)
        })
    })?;
    Ok(0)
}
