//! Works out which recordings a suite and its baseline still use.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::chat::Digest;
use crate::run::{Event, Observer, series};
use crate::score::Baseline;
use crate::store::{self, Samples, Store, StoreError};
use crate::trace::{Source, Summary};

/// What replays have drawn on, gathered from their events.
#[derive(Default)]
pub(super) struct Uses(Mutex<HashMap<(Digest, u32), Option<String>>>);

/// What one trace file can do without.
pub struct Unused {
    pub path: PathBuf,
    pub traces: Vec<Summary>,
    /// How many traces stay.
    pub kept: usize,
    series: HashSet<Digest>,
}

impl Uses {
    /// An observer that takes note of each use, and passes the other events on.
    pub fn observer(self: &Arc<Self>, next: Observer) -> Observer {
        let uses = Arc::clone(self);
        Arc::new(move |event| match event {
            Event::Used { series, trial, only } => {
                uses.0
                    .lock()
                    .expect("noting does not panic")
                    .insert((series, trial), only.map(str::to_owned));
            }
            other => next(other),
        })
    }

    /// The suite recordings in the file that neither a replay nor the baseline used.
    pub fn unused(&self, path: PathBuf, baseline: Option<&Baseline>) -> Result<Unused, StoreError> {
        let mut uses = self.0.lock().expect("noting does not panic").clone();
        for ((series, trial), only) in uses.clone() {
            // A trial that was not measured never reached its judge.
            if only.is_none() {
                uses.entry((series::of_judge(series), trial)).or_default();
            }
        }
        let accepted: HashSet<&str> = baseline.into_iter().flat_map(Baseline::traces).collect();
        // The accepted agent's samples serve the next edit too, so they stay as long as the baseline does.
        let reruns = accepted.iter().map(|id| series::of_accepted(id));
        let reruns: HashSet<Digest> = reruns.flat_map(|series| [series, series::of_judge(series)]).collect();
        let samples = Samples::read(Store::open(&path)?)?;
        let is_unused = |summary: &Summary| {
            let header = &summary.header;
            let Some(sample) = header
                .sample
                .as_ref()
                .filter(|_| matches!(header.source, Source::Suite | Source::Judge | Source::Accepted))
            else {
                return false;
            };
            let used = uses
                .get(&(sample.series, sample.trial))
                .filter(|_| sample.generation == samples.generation(sample.series));
            let is_played = used.is_some_and(|only| only.as_ref().is_none_or(|id| *id == header.id));
            !is_played && !reruns.contains(&sample.series) && !accepted.contains(header.id.as_str())
        };
        let all = samples.store().all()?;
        let total = all.len();
        let traces: Vec<Summary> = all.into_iter().map(|found| found.summary).filter(is_unused).collect();
        Ok(Unused {
            path,
            kept: total - traces.len(),
            traces,
            series: uses.into_keys().map(|(series, _)| series).collect(),
        })
    }
}

impl Unused {
    /// Rewrites the file without them.
    pub fn remove(self) -> Result<(), StoreError> {
        store::remove(
            &self.path,
            &self.traces.into_iter().map(|summary| summary.header.id).collect(),
            self.series,
        )
    }
}
