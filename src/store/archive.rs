//! Several trace files read as one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use super::error::if_intact;
use super::{Found, InFile, Locator, Query, Store, StoreError, paths};
use crate::trace::Trace;

const EXTENSION: &str = "db";

pub struct Archive {
    stores: Vec<Store>,
    /// Why each file that is left out cannot be read.
    unreadable: Mutex<BTreeMap<PathBuf, StoreError>>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    /// An index into [`Archive::stores`].
    pub store: usize,
    pub found: Found,
}

impl Archive {
    pub fn of_file(path: &Path) -> Result<Self, StoreError> {
        Self::of_files(&[path.to_owned()])
    }

    /// Every trace file under the folder, those that so far have only a journal included.
    pub fn of_folder(folder: &Path) -> Result<Self, StoreError> {
        Self::of_files(&Self::files_in(folder)?)
    }

    /// A file that cannot be read is left out with a warning, unless there is no other.
    pub fn of_files(paths: &[PathBuf]) -> Result<Self, StoreError> {
        let mut archive = Self { stores: Vec::new(), unreadable: Mutex::default() };
        for path in paths {
            match Store::open(path) {
                Ok(store) => archive.stores.push(store),
                Err(error) if paths.len() == 1 => return Err(error),
                Err(error) => archive.leave_out(path, error),
            }
        }
        Ok(archive)
    }

    fn leave_out(&self, path: &Path, error: StoreError) {
        log::warn!("{error}; this file is left out");
        self.unreadable.lock().expect("listing does not panic").insert(path.to_owned(), error);
    }

    /// What may be missing from the results so far, a sentence for each file.
    pub fn left_out(&self) -> Vec<String> {
        let unreadable = self.unreadable.lock().expect("listing does not panic");
        let doubts = self.stores.iter().filter_map(|store| store.refuse_unknown_loss().err());
        unreadable.values().cloned().chain(doubts).map(|error| error.to_string()).collect()
    }

    /// The files that [`Self::of_folder`] opens.
    pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, StoreError> {
        let mut paths = paths::journalled_files(folder).reading(folder)?;
        collect(folder, &mut paths).reading(folder)?;
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    pub fn stores(&self) -> &[Store] {
        &self.stores
    }

    pub fn is_empty(&self) -> bool {
        self.stores.iter().all(Store::is_absent) && self.left_out().is_empty()
    }

    pub fn find(&self, query: &Query) -> Result<Vec<Listed>, StoreError> {
        let mut listed = self.gather(|store| store.find(query), |store, found| Listed { store, found })?;
        query.arrange(&mut listed, |listed| &listed.found);
        Ok(listed)
    }

    /// As [`Store::places`], each with the index of its store.
    pub fn places(&self, query: &Query) -> Result<Vec<(usize, Locator, String)>, StoreError> {
        self.gather(|store| store.places(query), |store, (at, id)| (store, at, id))
    }

    fn gather<Own, T>(
        &self,
        find: impl Fn(&Store) -> Result<Vec<Own>, StoreError>,
        with_store: impl Fn(usize, Own) -> T,
    ) -> Result<Vec<T>, StoreError> {
        let mut gathered = Vec::new();
        for (index, store) in self.stores.iter().enumerate() {
            match find(store) {
                Ok(all) => gathered.extend(all.into_iter().map(|found| with_store(index, found))),
                Err(error) if self.stores.len() == 1 => return Err(error),
                Err(error) => self.leave_out(store.path(), error),
            }
        }
        Ok(gathered)
    }

    pub fn load(&self, listed: &Listed) -> Result<Trace, StoreError> {
        let store = &self.stores[listed.store];
        store.load_if_intact(listed.found.at)?.map_or_else(|| store.load(self.checked(listed)?.at), Ok)
    }

    /// As [`Store::load_or_marker`].
    pub fn load_or_marker(&self, listed: &Listed) -> Result<Trace, StoreError> {
        let store = &self.stores[listed.store];
        store
            .load_if_intact(listed.found.at)?
            .map_or_else(|| store.load_or_marker(&self.checked(listed)?), Ok)
    }

    /// A listing does not check its rows, so a trace that seems lost may only have a damaged one.
    fn checked(&self, listed: &Listed) -> Result<Found, StoreError> {
        let store = &self.stores[listed.store];
        store.check_index()?;
        let with_start =
            store.find(&Query { id_prefix: Some(listed.id().to_owned()), ..Query::default() })?;
        let found = with_start.into_iter().rfind(|found| found.summary.header.id == listed.id());
        Ok(found.unwrap_or_else(|| listed.found.clone()))
    }

    /// Warns of each listed trace that is in a damaged pack or is a marker. It is quicker than loading them.
    pub fn warn_of_lost(&self, listed: &[Listed]) -> Result<(), StoreError> {
        let mut in_order: Vec<&Listed> = listed.iter().collect();
        in_order.sort_by_key(|listed| (listed.store, listed.found.at));
        for listed in in_order {
            let (store, Found { summary, at, .. }) = (&self.stores[listed.store], &listed.found);
            if summary.rounds.calls == 0 || if_intact(store.pack(at.part, at.pack))?.is_none() {
                self.load_or_marker(listed)?;
            }
        }
        Ok(())
    }

    /// The trace with exactly this id.
    pub fn by_id(&self, id: &str) -> Result<Option<Listed>, StoreError> {
        let with_start = self.find(&Query { id_prefix: Some(id.to_owned()), ..Query::default() })?;
        Ok(with_start.into_iter().rfind(|listed| listed.id() == id))
    }

    /// Whether `path` is one of its files, under whatever name.
    pub fn has_file(&self, path: &Path) -> bool {
        let Ok(file) = path.canonicalize() else { return false };
        let unreadable = self.unreadable.lock().expect("listing does not panic");
        let mut own = self.stores.iter().map(Store::path).chain(unreadable.keys().map(PathBuf::as_path));
        own.any(|own| own.canonicalize().is_ok_and(|own| own == file))
    }
}

impl Listed {
    pub fn id(&self) -> &str {
        &self.found.summary.header.id
    }
}

fn collect(folder: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
        if kind.is_dir() {
            collect(&path, paths)?;
        } else if path.extension().is_some_and(|extension| extension == EXTENSION) {
            paths.push(path);
        }
    }
    Ok(())
}
