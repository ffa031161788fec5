//! `--rerecord`: starts a new generation of samples, and takes it back where nothing could be bought.

use std::path::{Path, PathBuf};

use crate::chat::Digest;
use crate::store::{self, Generation, Samples, Store, StoreError};
use crate::trace::{Key, now_ms};

/// A generation that this run started in one trace file.
#[derive(Clone)]
pub(super) struct NewGeneration {
    pub number: i64,
    path: PathBuf,
    started: Vec<Started>,
}

#[derive(Clone)]
struct Started {
    variant: usize,
    series: Digest,
    trials: u32,
    earlier: Generation,
}

impl NewGeneration {
    /// One that the file knows only from its recordings, so a series joins it with its first answer.
    pub fn unannounced(path: &Path, number: i64) -> Self {
        Self { number, path: path.to_owned(), started: Vec::new() }
    }

    /// `wanted` is each variant and series, with the number of its trials to replace. The recordings are
    /// closed first, since Windows will not replace a file that is open.
    pub fn start(path: &Path, samples: Samples, wanted: &[(usize, Digest, u32)]) -> Result<Self, StoreError> {
        let start =
            |&(variant, series, trials)| Started { variant, series, trials, earlier: samples.newest(series) };
        let started: Vec<_> = wanted.iter().map(start).collect();
        let number = started.iter().map(|one| one.earlier.number + 1).fold(now_ms(), i64::max);
        drop(samples);
        store::edit(path, |editor| {
            started.iter().try_for_each(|one| {
                editor.start_generation(one.series, Generation { number, trials: one.trials })
            })
        })?;
        Ok(Self { number, path: path.to_owned(), started })
    }

    /// Returns whether it did.
    pub fn withdraw_if_unanswered(&self, variant: usize) -> Result<bool, StoreError> {
        let own = || self.started.iter().filter(|one| one.variant == variant);
        let samples = Samples::read(Store::open(&self.path)?)?;
        let mut keys = own().flat_map(|one| {
            (1..=one.trials).map(|trial| Key { series: one.series, trial, generation: self.number })
        });
        if keys.any(|key| samples.has_answer(key)) {
            return Ok(false);
        }
        drop(samples);
        store::edit(&self.path, |editor| {
            own().try_for_each(|one| editor.withdraw_generation(one.series, self.number, one.earlier))
        })?;
        Ok(true)
    }
}
