//! What `score` found as one file: its tables, and the traces that did not pass.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::linked::Linked;
use super::report::write_page;
use crate::check::{CheckStatus, Finding};
use crate::experiment::ScoredTrace;
use crate::report::ScoreSummary;
use crate::store::Archive;

/// The findings of this many traces are kept, so that memory stays flat.
const MOST_KEPT: usize = 1000;

/// The first traces that did not pass, by id.
#[derive(Default, Serialize)]
pub struct Faulty {
    traces: BTreeMap<String, Verdict>,
    /// How many more there were.
    left_out: usize,
}

#[derive(Serialize)]
struct Verdict {
    status: CheckStatus,
    findings: Vec<Finding>,
}

impl Faulty {
    pub fn add(&mut self, ScoredTrace { id, status, findings, .. }: &ScoredTrace) {
        match status {
            CheckStatus::Pass => {}
            _ if self.traces.len() >= MOST_KEPT => self.left_out += 1,
            _ => _ = self.traces.insert(id.clone(), Verdict { status: *status, findings: findings.clone() }),
        }
    }
}

/// `db` is the trace file, if other commands find it only when given `--db`.
pub fn write_score_report(
    summary: &ScoreSummary,
    faulty: &Faulty,
    archive: &Archive,
    db: Option<&str>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let examples = summary.examples.iter().flat_map(|examples| &examples.traces).map(|(id, _)| id);
    let ids = examples.chain(faulty.traces.keys());
    let wanted = ids.map(|id| (archive, Linked { suite: 0, trace: Some(id), accepted: None }));
    write_page(&json!({ "score": summary, "faulty": faulty, "db": db }), wanted, out)
}
