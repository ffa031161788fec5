//! Keeps two processes from buying the same thing at once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::journal::is_in_use;
use super::paths::FilePaths;
use super::{InFile, StoreError};
use crate::chat::Digest;

const EXTENSION: &str = "claim";

/// The sole right to record some things into a trace file, until it is dropped or its process dies.
pub struct Claim {
    paths: FilePaths,
    path: PathBuf,
    file: File,
}

impl Claim {
    /// `None` while another process has claimed any of `wanted`.
    pub fn take(path: &Path, wanted: &HashSet<Digest>) -> Result<Option<Self>, StoreError> {
        FilePaths::of(path).and_then(|paths| Self::take_in(paths, wanted)).writing(path)
    }

    fn take_in(paths: FilePaths, wanted: &HashSet<Digest>) -> io::Result<Option<Self>> {
        let turn = paths.take_turn()?;
        let overlaps = |held: Vec<u8>| {
            held.as_chunks().0.iter().any(|key| wanted.contains(&Digest(u128::from_le_bytes(*key))))
        };
        for other in paths.scratch_files(EXTENSION)? {
            if !is_in_use(&other) {
                fs::remove_file(other)?;
            } else if fs::read(other).map_or(true, overlaps) {
                return Ok(None);
            }
        }
        let path = paths.new_scratch_file(EXTENSION);
        let mut file = File::create_new(&path)?;
        file.write_all(&wanted.iter().flat_map(|key| key.0.to_le_bytes()).collect::<Vec<_>>())?;
        file.lock()?;
        drop(turn);
        Ok(Some(Self { paths, path, file }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // One that is left behind is unlocked, so it holds nobody up.
        let _turn = self.paths.take_turn();
        _ = self.file.unlock();
        _ = fs::remove_file(&self.path);
    }
}
