//! `export`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use super::exit::Exit;
use super::lookup::locate_all;
use super::output::{print, print_data};
use super::traces::{Traces, exit_code};
use crate::report::{self, text};
use crate::trace::Trace;
use crate::{import, project};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An id or id prefix, a conversation id (all its traces), suite/case, or `last`
    #[arg(value_name = "TRACE", required_unless_present = "all")]
    names: Vec<String>,
    /// Export every trace
    #[arg(long, conflicts_with = "names")]
    all: bool,
    #[arg(long, value_enum, default_value_t = Format::Jsonl)]
    format: Format,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    traces: Traces,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A trace a line; `import` reads it back with nothing lost
    Jsonl,
    /// OpenTelemetry spans in the GenAI conventions
    Otlp,
}

pub(super) fn run(args: &Args) -> Exit {
    let archive = args.traces.open()?;
    let all = args.all.then(|| project::every_trace(&archive)).transpose()?.into_iter().flatten();
    let named = args.names.iter().map(|name| locate_all(&archive, name)).collect::<Result<Vec<_>, _>>()?;
    let named = named.into_iter().flatten().map(|located| Ok(located.trace));
    // A trace may be named twice.
    let (mut ids, mut lost) = (HashSet::new(), 0);
    let mut traces = all
        .chain(named)
        .map(|trace| trace.map_err(io::Error::other))
        .filter(|trace| trace.as_ref().map_or(true, |trace| ids.insert(trace.id().to_owned())))
        .inspect(|trace| lost += usize::from(is_lost(trace)));
    let write = |out: &mut dyn Write| match args.format {
        Format::Jsonl => traces.try_for_each(|trace| import::write_jsonl(&trace?, out)),
        Format::Otlp => report::write_otlp(&mut traces.by_ref().filter(|trace| !is_lost(trace)), out),
    };
    let Some(path) = &args.output else { return print_data(write).map(|()| exit_code(&archive, lost > 0)) };
    if archive.has_file(path) {
        return Err(format!("{}: this is a trace file; give the export another name", path.display()).into());
    }
    project::write_file(path, write)?;
    let (count, path) = (text::plural((ids.len() - lost) as u64, "trace"), path.display().to_string());
    print(|out| writeln!(out, "Exported {count} to {}", text::safe(&path)))?;
    Ok(exit_code(&archive, lost > 0))
}

fn is_lost(trace: &io::Result<Trace>) -> bool {
    trace.as_ref().is_ok_and(|trace| trace.header.is_lost)
}
