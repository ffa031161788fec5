//! Which recordings answer for a sample.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::OnceLock;

use rusqlite::ToSql;

use super::{Locator, Store, StoreError, row};
use crate::chat::{Digest, Digester};
use crate::trace::{Key, Step};

/// A store with an index of its recordings by sample.
pub struct Samples {
    store: Store,
    /// Sorted.
    entries: Vec<Recording>,
    generations: HashMap<Digest, Generation>,
    /// Read only when some sample has no recording, or cases share their content.
    labels: OnceLock<Result<Labels, StoreError>>,
}

/// The samples that one `--rerecord` buys for a series.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Generation {
    /// 0 until the series is first re-recorded.
    pub number: i64,
    /// How many trials it set out to replace.
    pub trials: u32,
}

/// In the order of preference within a sample.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Recording {
    series: Digest,
    trial: u32,
    generation: Reverse<i64>,
    is_incomplete: bool,
    at: Reverse<Locator>,
    /// A model answered in it. This is worked out only past the first generation.
    has_answer: bool,
}

#[derive(Default)]
struct Labels {
    /// In the order that they were first recorded.
    variants: Vec<String>,
    /// The series that were recorded under a name, the newest last.
    by_name: HashMap<Digest, Vec<Digest>>,
    by_series: HashMap<Digest, Duplicate>,
}

/// What a series' newest recording was made for, which tells apart cases with the same content.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Duplicate {
    pub name: Digest,
    pub setup: Digest,
}

fn name_key(variant: &str, case: &str) -> Digest {
    Digester::default().text(variant).text(case).finish()
}

impl Samples {
    /// It checks every row, so that a verdict can rest on it.
    pub fn read(store: Store) -> Result<Self, StoreError> {
        store.check_rows()?;
        Self::read_rows(store, "series IS NOT NULL", &[])
    }

    /// Only the series that were ever recorded under this case's name. Like a listing, it checks no row, so
    /// it serves to show a recording and never for a verdict.
    pub fn of_case(store: Store, name: &str) -> Result<Self, StoreError> {
        Self::read_rows(store, "series IN (SELECT series FROM traces WHERE case_name = ?)", &[&name])
    }

    fn read_rows(store: Store, filter: &str, params: &[&dyn ToSql]) -> Result<Self, StoreError> {
        let mut entries = Vec::new();
        let sql = format!(
            "SELECT series, trial, generation, coalesce(ending, 'error') = 'error', {} FROM traces WHERE {filter}",
            Locator::COLUMNS
        );
        store.select_unchecked(&sql, params, |part, row| {
            entries.push(Recording {
                series: row::digest(row, 0)?,
                trial: row.get(1)?,
                generation: Reverse(row.get(2)?),
                is_incomplete: row.get(3)?,
                at: Reverse(Locator::read(part, row, 4)?),
                has_answer: true,
            });
            Ok(())
        })?;
        for entry in entries.iter_mut().filter(|entry| entry.is_incomplete && entry.generation.0 > 0) {
            // One that is lost to damage may have had an answer.
            entry.has_answer = store.load_if_intact(entry.at.0)?.is_none_or(|trace| {
                let inherited =
                    trace.header.parent.as_ref().map_or(0, |parent| trace.steps_before(parent.round).len());
                trace.steps[inherited..].iter().filter_map(Step::model_call).any(|call| call.replays())
            });
        }
        entries.sort_unstable();
        let mut generations: HashMap<Digest, Generation> =
            store.unchecked_generations()?.into_iter().collect();
        for entry in entries.iter().filter(|entry| entry.generation.0 > 0 && entry.has_answer) {
            let newest = generations.entry(entry.series).or_default();
            if newest.number < entry.generation.0 {
                *newest = Generation { number: entry.generation.0, trials: 0 };
            }
        }
        Ok(Self { store, entries, generations, labels: OnceLock::new() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The series' newest generation; 0 until it is first re-recorded.
    pub fn generation(&self, series: Digest) -> i64 {
        self.newest(series).number
    }

    pub fn newest(&self, series: Digest) -> Generation {
        self.generations.get(&series).copied().unwrap_or_default()
    }

    /// The older generation that still holds this trial, because `--rerecord` stopped before it got there.
    pub fn unreplaced(&self, series: Digest, trial: u32) -> Option<i64> {
        self.older(series, trial, |entry| entry.has_answer)
    }

    /// The older generation that holds this trial while its replacement is not complete.
    pub fn being_replaced(&self, series: Digest, trial: u32) -> Option<i64> {
        self.older(series, trial, |entry| !entry.is_incomplete)
    }

    fn older(&self, series: Digest, trial: u32, counts: fn(&Recording) -> bool) -> Option<i64> {
        let newest = self.generations.get(&series).filter(|newest| trial <= newest.trials)?;
        let found = self.of_trial(series, trial).find(|entry| counts(entry))?;
        Some(found.generation.0).filter(|number| *number < newest.number)
    }

    fn of_trial(&self, series: Digest, trial: u32) -> impl Iterator<Item = &Recording> {
        let first = self.entries.partition_point(|entry| (entry.series, entry.trial) < (series, trial));
        self.entries[first..].iter().take_while(move |entry| (entry.series, entry.trial) == (series, trial))
    }

    pub fn is_complete(&self, key: Key) -> bool {
        self.of_trial(key.series, key.trial)
            .any(|entry| entry.generation.0 == key.generation && !entry.is_incomplete)
    }

    /// How many of a series' trials have a recording, from the first on.
    pub fn trials(&self, series: Digest) -> u32 {
        let generation = self.generation(series);
        (1..)
            .take_while(|&trial| self.branches(Key { series, trial, generation }).next().is_some())
            .last()
            .unwrap_or(0)
    }

    pub fn has_answer(&self, key: Key) -> bool {
        self.of_trial(key.series, key.trial)
            .any(|entry| entry.generation.0 == key.generation && entry.has_answer)
    }

    /// The keys of the recordings that a newer generation has replaced, with their ids.
    pub fn replaced(&self) -> Result<Vec<(Key, String, Locator)>, StoreError> {
        let mut found = Vec::new();
        if self.entries.iter().any(|entry| entry.generation.0 < self.generation(entry.series)) {
            self.store.select(
                &format!(
                    "SELECT series, trial, generation, id, {} FROM traces WHERE series IS NOT NULL",
                    Locator::COLUMNS
                ),
                &[],
                |part, row| {
                    let key =
                        Key { series: row::digest(row, 0)?, trial: row.get(1)?, generation: row.get(2)? };
                    if key.generation < self.generation(key.series) {
                        found.push((key, row.get(3)?, Locator::read(part, row, 4)?));
                    }
                    Ok(())
                },
            )?;
        }
        Ok(found)
    }

    /// The recordings that may answer: complete ones first, and newer before older.
    pub fn branches(&self, key: Key) -> impl Iterator<Item = Locator> {
        let wanted = (key.series, key.trial, Reverse(key.generation));
        let key = |entry: &Recording| (entry.series, entry.trial, entry.generation);
        let first = self.entries.partition_point(|entry| key(entry) < wanted);
        self.entries[first..].iter().take_while(move |entry| key(entry) == wanted).map(|entry| entry.at.0)
    }

    /// The series that were recorded under these names, the newest first.
    pub fn series_named(
        &self,
        variant: &str,
        case: &str,
    ) -> Result<impl Iterator<Item = Digest>, StoreError> {
        Ok(self.labels()?.by_name.get(&name_key(variant, case)).into_iter().flatten().rev().copied())
    }

    /// The names that variants had when they were recorded, in the order of their first recordings.
    pub fn variants(&self) -> Result<&[String], StoreError> {
        Ok(&self.labels()?.variants)
    }

    /// The complete recordings that a later generation has replaced, newest first.
    pub fn replaced_by(&self, key: Key) -> impl Iterator<Item = Locator> {
        let wanted = (key.series, key.trial, Reverse(key.generation));
        let first =
            self.entries.partition_point(|entry| (entry.series, entry.trial, entry.generation) <= wanted);
        let older = self.entries[first..]
            .iter()
            .take_while(move |entry| (entry.series, entry.trial) == (key.series, key.trial));
        older.filter(|entry| !entry.is_incomplete).map(|entry| entry.at.0)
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
            let sql = "SELECT variant, case_name, series, setup FROM traces \
                       WHERE suite IS NOT NULL AND source NOT IN ('judge', 'accepted', 'blame') ORDER BY n";
            self.store.select(sql, &[], |_, row| {
                let (variant, case) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
                let series = row::digest(row, 2)?;
                if !labels.variants.iter().any(|known| known == variant) {
                    labels.variants.push(variant.to_owned());
                }
                let named = labels.by_name.entry(name_key(variant, case)).or_default();
                named.retain(|known| *known != series);
                named.push(series);
                labels
                    .by_series
                    .insert(series, Duplicate { name: Digest::of(case), setup: row::digest(row, 3)? });
                Ok(())
            })?;
            Ok(labels)
        });
        labels.as_ref().map_err(Clone::clone)
    }
}

impl Store {
    /// Each series that was re-recorded, with the generation that this started.
    pub fn generations(&self) -> Result<Vec<(Digest, Generation)>, StoreError> {
        self.check_rows()?;
        self.unchecked_generations()
    }

    fn unchecked_generations(&self) -> Result<Vec<(Digest, Generation)>, StoreError> {
        let mut generations = Vec::new();
        self.select_unchecked("SELECT * FROM generations", &[], |_, row| {
            // Format 1 has no `trials`.
            let generation = Generation { number: row.get(1)?, trials: row.get(2).unwrap_or(0) };
            generations.push((row::digest(row, 0)?, generation));
            Ok(())
        })?;
        Ok(generations)
    }
}
