//! What the server answers for the Run and Compare views.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::linked;
use super::scores::Scores;
use crate::project::{Replayed, TraceFiles};
use crate::report::phrases::{plural, some_of};
use crate::store::Query;
use crate::suite;

#[derive(Serialize)]
pub struct ReplayView<'a> {
    run: Option<Scores<'a>>,
    comparisons: Vec<Scores<'a>>,
    left_out: &'a [String],
    /// Why the scores may be out of date.
    caveat: Option<String>,
    /// The traces that the scores name and the viewer's files lack.
    absent: BTreeSet<&'a str>,
}

impl<'a> ReplayView<'a> {
    pub fn of(
        Replayed { gate, comparisons, left_out, changed_meanwhile }: &'a Replayed,
        files: &TraceFiles,
    ) -> Self {
        let mut run = gate.as_ref().map(Scores::of);
        if let Some(run) = run.as_mut().filter(|_| !left_out.is_empty()) {
            run.headline += &format!("; {} not replayed", plural(left_out.len(), "suite"));
        }
        let changed = some_of(changed_meanwhile.iter().map(|path| suite::shown(path).to_string_lossy()));
        // The list of traces says why a file cannot be read.
        let places = files.open().ok().and_then(|archive| archive.places(&Query::default()).ok());
        let held: HashSet<String> = places.into_iter().flatten().map(|(.., id)| id).collect();
        let linked = gate.iter().chain(comparisons).flat_map(linked::by_importance);
        let named = linked.flat_map(|linked| [linked.trace, linked.accepted]).flatten();
        Self {
            run,
            comparisons: comparisons.iter().map(Scores::of).collect(),
            left_out,
            caveat: (!changed.is_empty()).then(|| {
                format!("{changed} changed while programs ran. If that was your edit, replay again.")
            }),
            absent: named.filter(|id| !held.contains(*id)).collect(),
        }
    }
}
