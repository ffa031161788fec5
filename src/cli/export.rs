//! `export`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use super::exit::{Exit, Refusal};
use super::lookup::locate;
use super::output::{print, print_data, write_file};
use super::traces::Traces;
use crate::report::{self, text};
use crate::store::{Archive, LookupError, Order, Query};
use crate::trace::Trace;
use crate::{import, project};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An id or its start, a conversation id (all its traces), suite/case, or `last`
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

type Chosen<'a> = Box<dyn Iterator<Item = io::Result<Trace>> + 'a>;

pub(super) fn run(args: &Args) -> Exit {
    let archive = args.traces.open()?;
    let chosen = if args.all { all(&archive)? } else { named(&args.names, &archive)? };
    // A trace may be in several files, or be named twice.
    let mut ids = HashSet::new();
    let mut traces =
        chosen.filter(|trace| trace.as_ref().map_or(true, |trace| ids.insert(trace.id().to_owned())));
    let write = |out: &mut dyn Write| match args.format {
        Format::Jsonl => traces.try_for_each(|trace| import::write_jsonl(&trace?, out)),
        Format::Otlp => report::write_otlp(&mut traces, out),
    };
    let Some(path) = &args.output else { return print_data(write).map(|()| 0) };
    let target = path.canonicalize().ok();
    if target.is_some() && archive.stores().iter().any(|store| store.path().canonicalize().ok() == target) {
        return Err(format!("{}: this is a trace file; give the export another name", path.display()).into());
    }
    write_file(path, write)?;
    let (count, path) = (text::plural(ids.len() as u64, "trace"), path.display().to_string());
    print(|out| writeln!(out, "Exported {count} to {}", text::safe(&path)))?;
    Ok(0)
}

fn all(archive: &Archive) -> Result<Chosen<'_>, Refusal> {
    let listed = archive.find(&Query { order: Order::Added, ..Query::default() })?;
    if listed.is_empty() {
        return Err(LookupError::Empty.into());
    }
    Ok(Box::new(listed.into_iter().map(|listed| archive.load(&listed).map_err(io::Error::other))))
}

fn named(names: &[String], archive: &Archive) -> Result<Chosen<'static>, Refusal> {
    let mut traces = Vec::new();
    for name in names {
        let conversation = project::conversation(archive, name)?;
        traces.extend(if conversation.is_empty() {
            vec![locate(archive, name)?.trace]
        } else {
            conversation
        });
    }
    Ok(Box::new(traces.into_iter().map(Ok)))
}
