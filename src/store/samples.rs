//! Which recordings answer for a sample.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::OnceLock;

use super::{Locator, Store, StoreError, row};
use crate::chat::{Digest, Digester};
use crate::trace::{Key, Sample};

/// A store with an index of its recordings by sample.
pub struct Samples {
    store: Store,
    /// Sorted.
    entries: Vec<Recording>,
    generations: HashMap<Digest, i64>,
    /// Read only when some sample has no recording, or cases share their content.
    labels: OnceLock<Result<Labels, StoreError>>,
}

/// In the order of preference within a sample.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Recording {
    series: Digest,
    trial: u32,
    generation: Reverse<i64>,
    is_incomplete: bool,
    at: Reverse<Locator>,
}

#[derive(Default)]
struct Labels {
    by_name: HashMap<Digest, (Digest, Locator)>,
    by_series: HashMap<Digest, Duplicate>,
}

/// What a series' newest recording was made for, which tells apart cases with the same content.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Duplicate {
    pub name: Digest,
    pub setup: Digest,
}

fn name_key(variant: &str, case: &str, trial: u32) -> Digest {
    Digester::default().text(variant).text(case).number(trial.into()).finish()
}

impl Samples {
    pub fn read(store: Store) -> Result<Self, StoreError> {
        let mut entries = Vec::new();
        let sql = format!(
            "SELECT series, trial, generation, coalesce(ending, 'error') = 'error', {} \
             FROM traces WHERE series IS NOT NULL",
            Locator::COLUMNS
        );
        store.select(&sql, &[], |part, row| {
            entries.push(Recording {
                series: row::digest(row, 0)?,
                trial: row.get(1)?,
                generation: Reverse(row.get(2)?),
                is_incomplete: row.get(3)?,
                at: Reverse(Locator::read(part, row, 4)?),
            });
            Ok(())
        })?;
        entries.sort_unstable();
        let mut generations: HashMap<Digest, i64> = store.generations()?.into_iter().collect();
        for entry in entries.iter().filter(|entry| entry.generation.0 > 0) {
            let newest = generations.entry(entry.series).or_default();
            *newest = entry.generation.0.max(*newest);
        }
        Ok(Self { store, entries, generations, labels: OnceLock::new() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The series' newest generation; 0 until it is first re-recorded.
    pub fn generation(&self, series: Digest) -> i64 {
        self.generations.get(&series).copied().unwrap_or(0)
    }

    /// The recordings that may answer: complete ones first, and newer before older.
    pub fn branches(&self, key: Key) -> impl Iterator<Item = Locator> {
        let wanted = (key.series, key.trial, Reverse(key.generation));
        let key = |entry: &Recording| (entry.series, entry.trial, entry.generation);
        let first = self.entries.partition_point(|entry| key(entry) < wanted);
        self.entries[first..].iter().take_while(move |entry| key(entry) == wanted).map(|entry| entry.at.0)
    }

    /// The newest recording made under the sample's names for other content. It never answers: it
    /// only shows what changed.
    pub fn namesake(&self, sample: &Sample) -> Result<Option<Locator>, StoreError> {
        let found = self.labels()?.by_name.get(&name_key(&sample.variant, &sample.case, sample.trial));
        Ok(found.filter(|(series, _)| *series != sample.series).map(|(_, at)| *at))
    }

    pub fn duplicate(&self, series: Digest) -> Result<Option<Duplicate>, StoreError> {
        Ok(self.labels()?.by_series.get(&series).copied())
    }

    /// Whether anything was ever recorded for the series.
    pub fn holds(&self, series: Digest) -> bool {
        self.entries.binary_search_by_key(&series, |entry| entry.series).is_ok()
    }

    fn labels(&self) -> Result<&Labels, StoreError> {
        let labels = self.labels.get_or_init(|| {
            let mut labels = Labels::default();
            let sql = format!(
                "SELECT variant, case_name, trial, series, setup, {} FROM traces \
                 WHERE suite IS NOT NULL AND source NOT IN ('judge', 'accepted') ORDER BY n",
                Locator::COLUMNS
            );
            self.store.select(&sql, &[], |part, row| {
                let (variant, case) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
                let series = row::digest(row, 3)?;
                labels
                    .by_name
                    .insert(name_key(variant, case, row.get(2)?), (series, Locator::read(part, row, 5)?));
                labels
                    .by_series
                    .insert(series, Duplicate { name: Digest::of(case), setup: row::digest(row, 4)? });
                Ok(())
            })?;
            Ok(labels)
        });
        labels.as_ref().map_err(Clone::clone)
    }
}

impl Store {
    /// Each series that was re-recorded, with the generation that this started.
    pub fn generations(&self) -> Result<Vec<(Digest, i64)>, StoreError> {
        let mut generations = Vec::new();
        self.select("SELECT series, generation FROM generations", &[], |_, row| {
            generations.push((row::digest(row, 0)?, row.get(1)?));
            Ok(())
        })?;
        Ok(generations)
    }
}
