//! What an import added, what those traces lack, and what to do next.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::text::{BOLD, DIM, WARN, count, plural, quoted, safe};
use super::{trace_gap, trace_list};
use crate::import::{ImportStatus, Imported};
use crate::trace::{Gap, Summary};

const LISTED: usize = 10;

/// `is_named` tells whether other commands find `trace_file` only when given `--db`.
pub fn import_summary(
    imported: &Imported,
    trace_file: &str,
    is_named: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let with = |wanted| with_status(imported, wanted);
    let changed: Vec<&Summary> = with(ImportStatus::Grown).chain(with(ImportStatus::Added)).collect();
    let trace_file = safe(trace_file);
    counts(imported, &trace_file, out)?;
    if !changed.is_empty() {
        writeln!(out)?;
        trace_list(&changed.iter().take(LISTED).copied().cloned().collect::<Vec<_>>(), out)?;
        if changed.len() > LISTED {
            writeln!(out, "{DIM}… and {} more{DIM:#}", count((changed.len() - LISTED) as u64))?;
        }
        gaps(&changed, out)?;
    }
    let Some(first) = changed.first().copied().or_else(|| with(ImportStatus::Known).next()) else {
        return Ok(());
    };
    let flag = if is_named { format!(" --db {}", quoted(&trace_file)) } else { String::new() };
    writeln!(out, "\nNext: evalharness show {}{flag}", first.header.id)
}

/// What a listener has just stored. `told` holds the gaps that it has named before.
pub fn import_progress(
    imported: &Imported,
    trace_file: &str,
    told: &mut BTreeSet<Gap>,
    out: &mut dyn Write,
) -> io::Result<()> {
    counts(imported, &safe(trace_file), out)?;
    let gaps =
        imported.traces.iter().flat_map(|(_, trace)| trace.header.gaps.iter().map(move |gap| (trace, *gap)));
    gaps.filter(|(_, gap)| told.insert(*gap)).try_for_each(|(trace, gap)| {
        writeln!(out, "{WARN}{} lacks{WARN:#} {}", trace.header.id, trace_gap(gap))
    })
}

fn with_status(imported: &Imported, wanted: ImportStatus) -> impl Iterator<Item = &Summary> {
    imported.traces.iter().filter(move |(status, _)| *status == wanted).map(|(_, trace)| trace)
}

fn counts(imported: &Imported, trace_file: &str, out: &mut dyn Write) -> io::Result<()> {
    let with = |wanted| with_status(imported, wanted);
    for (fate, verb, place) in
        [(ImportStatus::Added, "Added", "to"), (ImportStatus::Grown, "Updated", "that had grown, in")]
    {
        if with(fate).next().is_some() {
            let traces = plural(with(fate).count() as u64, "trace");
            let rounds = plural(with(fate).map(|trace| trace.rounds.calls).sum(), "round");
            let calls = plural(with(fate).map(|trace| trace.tool_calls).sum(), "tool call");
            writeln!(out, "{BOLD}{verb} {traces}{BOLD:#} {place} {trace_file}: {rounds}, {calls}")?;
        }
    }
    if with(ImportStatus::Known).next().is_some() {
        writeln!(
            out,
            "Skipped {} already in {trace_file}",
            plural(with(ImportStatus::Known).count() as u64, "trace")
        )?;
    }
    if imported.without_calls > 0 {
        writeln!(out, "Skipped {} with no model call", plural(imported.without_calls, "trace"))?;
    }
    Ok(())
}

fn gaps(traces: &[&Summary], out: &mut dyn Write) -> io::Result<()> {
    let mut counts = BTreeMap::<Gap, usize>::new();
    traces.iter().flat_map(|trace| &trace.header.gaps).for_each(|gap| *counts.entry(*gap).or_default() += 1);
    if !counts.is_empty() {
        writeln!(out)?;
    }
    counts.into_iter().try_for_each(|(gap, lacking)| {
        let who = match (lacking, traces.len()) {
            (_, 1) => "It lacks".to_owned(),
            (1, _) => "One lacks".to_owned(),
            (some, all) if some == all => "They lack".to_owned(),
            (some, _) => format!("{} lack", count(some as u64)),
        };
        writeln!(out, "{WARN}{who}{WARN:#} {}", trace_gap(gap))
    })
}
