//! Works out which recordings a suite and its baseline still use.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::chat::Digest;
use crate::run::causes::Label;
use crate::run::{Event, Observer, series, verdicts};
use crate::score::Baseline;
use crate::store::{self, Found, Store, StoreError};
use crate::trace::{Key, Source, Summary};

/// What replays have drawn on, gathered from their events.
#[derive(Default)]
pub(super) struct Uses(Mutex<HashMap<Key, Option<String>>>);

/// What one trace file can do without.
pub struct Unused {
    pub path: PathBuf,
    pub traces: Vec<Summary>,
    /// How many traces stay.
    pub kept: usize,
    /// The ids of the kept verdicts that are about no recording which stays.
    verdicts: Vec<String>,
    series: HashSet<Digest>,
}

impl Uses {
    /// An observer that takes note of each use, and passes the other events on.
    pub fn observer(self: &Arc<Self>, next: Observer) -> Observer {
        let uses = Arc::clone(self);
        Arc::new(move |event| match event {
            Event::Used { key, only } => {
                let mut uses = uses.0.lock().expect("noting does not panic");
                // A key that two trials drew on in different ways keeps all its recordings.
                let known = uses.entry(key).or_insert_with(|| only.map(str::to_owned));
                known.take_if(|id| Some(id.as_str()) != only);
            }
            other => next(other),
        })
    }

    /// The suite recordings in the file that neither a replay nor a baseline used.
    pub fn unused(&self, path: PathBuf, baselines: &[Baseline]) -> Result<Unused, StoreError> {
        let mut uses = self.0.lock().expect("noting does not panic").clone();
        for (key, only) in uses.clone() {
            // A trial that was not measured never reached its judge.
            if only.is_none() {
                uses.entry(Key { series: series::of_judge(key.series), ..key }).or_default();
            }
        }
        let accepted: HashSet<&str> = baselines.iter().flat_map(Baseline::traces).collect();
        // The accepted agent's samples serve the next edit too, so they stay as long as the baseline does.
        let store = Store::open(&path)?;
        let all = store.all()?;
        let headers =
            all.iter().map(|found| &found.summary.header).filter(|header| header.source == Source::Accepted);
        let variants: HashSet<&str> =
            headers.filter_map(|header| Some(&*header.sample.as_ref()?.variant)).collect();
        let reruns =
            accepted.iter().flat_map(|id| variants.iter().map(|variant| series::of_accepted(id, variant)));
        let reruns = reruns.chain(blamed(&store, &all, &accepted, &uses)?);
        let reruns: HashSet<Digest> = reruns.flat_map(|series| [series, series::of_judge(series)]).collect();
        let kept: HashSet<&str> = uses.values().flatten().map(String::as_str).chain(accepted).collect();
        let is_unused = |Summary { header, .. }: &Summary| {
            matches!(header.source, Source::Suite | Source::Judge | Source::Accepted | Source::Test | Source::Start | Source::Blame)
                // `score` bought these, and no trial uses them.
                && !(header.source == Source::Judge && header.probe.is_some())
                && header
                    .key()
                    .is_some_and(|key| uses.get(&key) != Some(&None) && !reruns.contains(&key.series))
                && !kept.contains(header.id.as_str())
        };
        // Kept verdicts last as long as a recording that they are about, and are not counted.
        let (of_checks, all): (Vec<_>, Vec<_>) =
            all.iter().partition(|found| found.summary.header.source == Source::Verdicts);
        let mut judged = HashSet::new();
        for found in all.iter().filter(|found| !of_checks.is_empty() && !is_unused(&found.summary)) {
            judged.extend(store.load_if_intact(found.at)?.iter().flat_map(verdicts::keys));
        }
        let headers = of_checks.iter().map(|found| &found.summary.header);
        let orphans = headers.filter(|header| header.key().is_some_and(|key| !judged.contains(&key)));
        let total = all.len();
        let traces: Vec<Summary> =
            all.iter().map(|found| &found.summary).filter(|one| is_unused(one)).cloned().collect();
        Ok(Unused {
            path,
            kept: total - traces.len(),
            traces,
            verdicts: orphans.map(|header| header.id.clone()).collect(),
            series: uses.keys().map(|key| key.series).collect(),
        })
    }
}

/// The series of the probes and causes that still matter: the baseline names the recording that they are
/// about, and the agent has not gone back to playing it.
fn blamed(
    store: &Store,
    all: &[Found],
    accepted: &HashSet<&str>,
    uses: &HashMap<Key, Option<String>>,
) -> Result<Vec<Digest>, StoreError> {
    let played: HashSet<&String> = uses.values().flatten().collect();
    let headers = all.iter().map(|found| &found.summary.header).filter(|header| played.contains(&header.id));
    let played: HashSet<_> =
        headers.filter_map(|header| Some((&header.id, &header.sample.as_ref()?.variant))).collect();
    let mut series = Vec::new();
    for found in all.iter().filter(|found| found.summary.header.source == Source::Blame) {
        let Some(trace) = store.load_if_intact(found.at)? else { continue };
        if let Some((label, sample)) = Label::of(&trace.header).zip(trace.header.sample)
            && accepted.contains(&*label.accepted)
            && !played.contains(&(&label.accepted, &sample.variant))
        {
            series.push(sample.series);
        }
    }
    Ok(series)
}

impl Unused {
    /// Rewrites the file without them.
    pub fn remove(self) -> Result<(), StoreError> {
        store::remove(
            &self.path,
            &self.traces.into_iter().map(|summary| summary.header.id).chain(self.verdicts).collect(),
            self.series,
        )
    }
}
