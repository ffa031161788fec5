//! `--rerecord`: starts a new generation of samples, and takes it back if nothing could be bought.

use std::path::{Path, PathBuf};

use crate::chat::Digest;
use crate::store::{self, Generation, Samples, StoreError};
use crate::trace::now_ms;

/// A generation that this run started in one trace file.
#[derive(Clone)]
pub(super) struct NewGeneration {
    pub number: i64,
    path: PathBuf,
    /// Each series as it was before.
    earlier: Vec<(Digest, Generation)>,
}

impl NewGeneration {
    /// `wanted` is each series with the number of its trials to replace. The recordings are closed
    /// first, since Windows will not replace a file that is open.
    pub fn start(path: &Path, samples: Samples, wanted: &[(Digest, u32)]) -> Result<Self, StoreError> {
        let earlier: Vec<_> = wanted.iter().map(|(series, _)| (*series, samples.newest(*series))).collect();
        let number = earlier.iter().map(|(_, generation)| generation.number + 1).fold(now_ms(), i64::max);
        drop(samples);
        store::edit(path, |editor| {
            wanted.iter().try_for_each(|&(series, trials)| {
                editor.start_generation(series, Generation { number, trials })
            })
        })?;
        Ok(Self { number, path: path.to_owned(), earlier })
    }

    pub fn withdraw(&self) -> Result<(), StoreError> {
        store::edit(&self.path, |editor| {
            self.earlier
                .iter()
                .try_for_each(|(series, earlier)| editor.withdraw_generation(*series, self.number, *earlier))
        })
    }
}
