//! Samples of a case with only some of its edits undone.
//!
//! A probe's key comes from the edits that it keeps. Those say which agent it samples, so it still serves
//! after the user has taken back one of the others.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::proof::proof;
use super::sample::{self, Obstacle};
use super::trace_file;
use crate::chat::Digest;
use crate::matching::{Edit, Keys, Site};
use crate::run::causes::Label;
use crate::run::job::{Job, JobKind};
use crate::run::suite_run::SuiteRun;
use crate::run::{series, trial};
use crate::runtime::{Halt, Reversal, Stale};
use crate::score::Trial;
use crate::store::StoreError;
use crate::trace::{Header, Key, Source};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probe {
    /// The keys of the edits that stay in place.
    pub kept: BTreeSet<Digest>,
    /// From 1, among the probes that keep the same edits.
    pub number: u32,
}

#[derive(Clone)]
pub struct CaseEdit {
    pub edit: Edit,
    pub key: Digest,
    pub sites: Vec<Site>,
    /// It cannot be undone by itself, since it was learnt in another protocol than the present one.
    pub is_stuck: bool,
}

/// How a case's present agent differs from its accepted one.
pub struct Examined {
    /// The id of its accepted recording.
    pub recording: Option<String>,
    pub edits: Vec<CaseEdit>,
    /// Why undoing them all does not give the accepted agent.
    pub objection: Option<String>,
    /// The first request that differs even then.
    pub stale: Option<Stale>,
    /// The probes that have a recording, the accepted agent's samples among them.
    pub stored: BTreeSet<Probe>,
}

pub(super) type Stored = (Key, BTreeSet<Digest>);

/// It buys nothing.
pub async fn examine(suite_run: &SuiteRun, job: Job) -> Result<Examined, Halt> {
    let (proof, keys) = (proof(suite_run, job).await?, Keys::new(Arc::clone(&suite_run.rules)));
    let mut edits = Vec::new();
    if let Some(Reversal { rewrite, moved }) = &proof.reversal {
        let moves = moved.iter().map(|moved| (moved.edit(), false));
        for (edit, is_stuck) in
            moves.chain(rewrite.edits().into_iter().map(|edit| (edit.clone(), !moved.is_empty())))
        {
            edits.push(CaseEdit { key: edit.key(&keys), sites: rewrite.sites(&edit), edit, is_stuck });
        }
    }
    let mut present = HashSet::new();
    edits.retain(|edit| present.insert(edit.key));

    let recording = suite_run.accepted.recording(job);
    let key_of = |probe: &Probe| suite_run.sample(job_of(suite_run, job, probe).0).key();
    let reruns = (1..).map(|number| Probe { kept: BTreeSet::new(), number });
    let mut stored: BTreeSet<_> =
        reruns.take_while(|probe| suite_run.samples.is_complete(key_of(probe))).collect();
    let all = stored_probes(suite_run)?;
    for (key, kept) in recording.iter().filter_map(|id| all.get(id)).flatten() {
        let probe = Probe { kept: kept.clone(), number: key.trial };
        if kept.iter().all(|edit| present.contains(edit)) && key_of(&probe) == *key {
            stored.insert(probe);
        }
    }
    Ok(Examined { recording, edits, objection: proof.objection.clone(), stale: proof.stale.clone(), stored })
}

fn stored_probes(suite_run: &SuiteRun) -> Result<&HashMap<String, Vec<Stored>>, StoreError> {
    let file = trace_file(suite_run)?;
    let read = || {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for at in &file.of_blame {
            let Some(trace) = file.store.load_if_intact(*at)? else { continue };
            if let Some((key, Label { accepted, kept: Some(kept) })) =
                trace.header.key().zip(Label::of(&trace.header))
            {
                all.entry(accepted).or_default().push((key, kept));
            }
        }
        Ok(all)
    };
    file.probes.get_or_init(read).as_ref().map_err(Clone::clone)
}

/// The probe's job, and whether it is a sample of the accepted agent, which settling shares.
fn job_of(suite_run: &SuiteRun, case: Job, probe: &Probe) -> (Job, bool) {
    let accepted = suite_run.accepted.series(case, &suite_run.suite.variants[case.variant].name);
    let is_proven = suite_run.accepted.case(case).proof.is_some_and(|proof| proof.objection.is_none());
    let is_accepted = is_proven && probe.kept.is_empty();
    let series = if is_accepted { accepted } else { series::of_probe(accepted, &probe.kept) };
    (Job { kind: JobKind::Probe(series), trial: probe.number, ..case }, is_accepted)
}

/// A probe of a case that has been examined and has edits.
pub struct Prepared {
    pub job: Job,
    kept: BTreeSet<Digest>,
    is_accepted: bool,
}

impl Prepared {
    pub fn new(suite_run: &SuiteRun, case: Job, probe: &Probe) -> Self {
        let (job, is_accepted) = job_of(suite_run, case, probe);
        Self { job, kept: probe.kept.clone(), is_accepted }
    }

    pub async fn run(&self, suite_run: &SuiteRun) -> Result<Result<Trial, Obstacle>, Halt> {
        let case = suite_run.accepted.case(self.job);
        let whole = case.proof.as_ref().and_then(|proof| proof.reversal.as_ref()).expect("it has edits");
        let reversal = {
            let keys = Keys::new(Arc::clone(&suite_run.rules));
            whole.only(|edit| !self.kept.contains(&edit.key(&keys)))
        };
        let header = match self.is_accepted {
            true => Header { source: Source::Accepted, ..Header::default() },
            false => {
                Label { accepted: case.recording.unwrap_or_default(), kept: Some(self.kept.clone()) }.header()
            }
        };
        Ok(match sample::act(suite_run, self.job, &reversal, header).await? {
            Ok((trace, halt, hidden)) => Ok(trial::check(suite_run, self.job, trace, halt, &hidden).await?),
            Err(obstacle) => Err(obstacle),
        })
    }
}
