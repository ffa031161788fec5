//! What the server answers for the Run and Compare views.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::linked;
use super::scores::Scores;
use crate::project::{Freshness, Replayed, TraceFiles};
use crate::report::phrases::{name, plural, some_of};
use crate::report::text;
use crate::score::SuiteScore;
use crate::store::Query;
use crate::suite;

#[derive(Serialize)]
pub struct ReplayView<'a> {
    run: Option<Scores<'a>>,
    comparisons: Vec<Scores<'a>>,
    left_out: &'a [String],
    lone: &'a [String],
    notes: BTreeSet<String>,
    /// The traces that the scores name and the viewer's files lack.
    absent: BTreeSet<&'a str>,
}

impl<'a> ReplayView<'a> {
    pub fn of(
        Replayed { gate, comparisons, left_out, lone, notes }: &'a Replayed,
        files: &TraceFiles,
    ) -> Self {
        let mut run = gate.as_ref().map(Scores::of);
        if let Some(run) = run.as_mut().filter(|_| !left_out.is_empty()) {
            run.headline += &format!("; {} not replayed", plural(left_out.len(), "suite"));
        }
        // The list of traces says why a file cannot be read.
        let places = files.open().ok().and_then(|archive| archive.places(&Query::default()).ok());
        let held: HashSet<String> = places.into_iter().flatten().map(|(.., id)| id).collect();
        let linked = gate.iter().chain(comparisons).flat_map(linked::by_importance);
        let named = linked.flat_map(|linked| [linked.trace, linked.accepted]).flatten();
        let suites = gate.iter().chain(comparisons).flat_map(|run| &run.suites);
        let elsewhere = suites.filter_map(|suite| where_to_open(suite, &held));
        Self {
            run,
            comparisons: comparisons.iter().map(Scores::of).collect(),
            left_out,
            lone,
            notes: notes.iter().cloned().chain(elsewhere).collect(),
            absent: named.filter(|id| !held.contains(*id)).collect(),
        }
    }
}

/// For a suite that was replayed from another file than those which the viewer reads.
fn where_to_open(suite: &SuiteScore, held: &HashSet<String>) -> Option<String> {
    let trials = suite.result.variants.iter().flat_map(|variant| variant.trials());
    let mut ids = trials.filter_map(|trial| trial.trace.as_deref()).peekable();
    let is_elsewhere = ids.peek().is_some() && ids.all(|id| !held.contains(id));
    let file = suite::traces_path(&suite.result.path).ok().filter(|_| is_elsewhere)?;
    Some(format!(
        "{}: to open its traces, start the viewer with `--db {}` too",
        name(&suite.result.name),
        text::quoted(&suite::shown(&file).to_string_lossy())
    ))
}

/// Why a verdict may be out of date although no replay is due.
pub fn doubts(Freshness { unexplained, is_partial, .. }: &Freshness) -> Vec<String> {
    let changed = some_of(unexplained.iter().map(|path| suite::shown(path).to_string_lossy()));
    let changed = (!changed.is_empty())
        .then(|| format!("{changed} changed while programs ran. If that was your edit, replay again."));
    let partial = is_partial.then(|| {
        let most = plural(suite::MOST_PROJECT_FILES, "file");
        format!(
            "Only this project's first {most} are watched, and those that its suites name. \
             If you edit another that a program reads, replay again."
        )
    });
    changed.into_iter().chain(partial).collect()
}
