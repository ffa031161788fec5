//! Keeps two processes from buying the same thing at once.
//!
//! A claim is a file that names its owner and lists what is claimed. The owner is a locked file, one for
//! all of a process's claims in a project, so that a run over many suites needs one descriptor.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::journal::is_in_use;
use super::paths::FilePaths;
use super::{InFile, StoreError};
use crate::chat::Digest;

const EXTENSION: &str = "claim";
const OWNER_EXTENSION: &str = "owner";

static OWNERS: Mutex<Vec<Weak<Owner>>> = Mutex::new(Vec::new());

/// The sole right to record some things into a trace file, until it is dropped or its process dies.
pub struct Claim {
    paths: FilePaths,
    path: PathBuf,
    owner: Option<Arc<Owner>>,
}

struct Owner {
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
        for other in paths.scratch_files(EXTENSION)? {
            let held = fs::read(&other)?;
            let mut parts = held.splitn(2, |byte| *byte == 0);
            let (owner, keys) = (String::from_utf8_lossy(parts.next().unwrap_or_default()), parts.next());
            let is_wanted = |key: &[u8; 16]| wanted.contains(&Digest(u128::from_le_bytes(*key)));
            match keys.filter(|_| is_in_use(&paths.scratch_folder().join(&*owner))) {
                None => fs::remove_file(other)?,
                Some(keys) if keys.as_chunks().0.iter().any(is_wanted) => return Ok(None),
                Some(_) => {}
            }
        }
        let (path, owner) = (paths.new_scratch_file(EXTENSION), Owner::of(&paths)?);
        let mut held = [owner.path.file_name().unwrap_or_default().as_encoded_bytes(), &[0]].concat();
        held.extend(wanted.iter().flat_map(|key| key.0.to_le_bytes()));
        fs::write(&path, held)?;
        drop(turn);
        Ok(Some(Self { paths, path, owner: Some(owner) }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // One that is left behind has no owner, so it holds nobody up.
        let _turn = self.paths.take_turn();
        _ = fs::remove_file(&self.path);
        self.owner = None;
    }
}

impl Owner {
    /// Call it during a turn.
    fn of(paths: &FilePaths) -> io::Result<Arc<Self>> {
        let mut owners = OWNERS.lock().expect("listing does not panic");
        owners.retain(|owner| owner.strong_count() > 0);
        let is_here = |owner: &Arc<Self>| owner.path.parent() == Some(paths.scratch_folder());
        if let Some(owner) = owners.iter().filter_map(Weak::upgrade).find(is_here) {
            return Ok(owner);
        }
        let others = paths.all_scratch_files(OWNER_EXTENSION)?;
        others.iter().filter(|other| !is_in_use(other)).for_each(|dead| _ = fs::remove_file(dead));
        let path = paths.new_scratch_file(OWNER_EXTENSION);
        let owner = Arc::new(Self { file: File::create_new(&path)?, path });
        owner.file.lock()?;
        owners.push(Arc::downgrade(&owner));
        Ok(owner)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        _ = self.file.unlock();
        _ = fs::remove_file(&self.path);
    }
}
