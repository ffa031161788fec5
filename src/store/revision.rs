//! Questions about trace files as a whole, for a reader that stays open while others write.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use super::paths::FilePaths;
use super::{InFile, Store, StoreError, journal};
use crate::chat::{Digest, Digester};

/// Changes whenever one of the trace files, or a journal of one, does.
pub fn revision(files: &[PathBuf]) -> Result<Digest, StoreError> {
    let mut digester = Digester::default();
    for file in files {
        let journals =
            FilePaths::of(file).and_then(|home| home.scratch_files(journal::EXTENSION)).reading(file)?;
        // A journal may be packed and removed between the listing and this look at it.
        for metadata in journals.iter().chain([file]).filter_map(|path| path.metadata().ok()) {
            let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            digester = digester.number(metadata.len()).number(modified.unwrap_or_default().as_nanos() as u64);
        }
    }
    Ok(digester.finish())
}

impl Store {
    pub fn count(&self) -> Result<usize, StoreError> {
        self.listing(|| {
            let mut count = 0;
            self.select_unchecked("SELECT count(*) FROM traces", &[], |_, row| {
                count += row.get::<_, usize>(0)?;
                Ok(())
            })?;
            Ok(count)
        })
    }
}
