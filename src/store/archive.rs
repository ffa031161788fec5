//! Several trace files read as one.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Found, InFile, Query, Store, StoreError, paths};
use crate::trace::Trace;

const EXTENSION: &str = "db";

pub struct Archive {
    stores: Vec<Store>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    /// An index into [`Archive::stores`].
    pub store: usize,
    pub found: Found,
}

impl Archive {
    pub fn of_file(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { stores: vec![Store::open(path)?] })
    }

    /// Every trace file under the folder, those that so far have only a journal included.
    pub fn of_folder(folder: &Path) -> Result<Self, StoreError> {
        Self::of_files(&Self::files_in(folder)?)
    }

    pub fn of_files(paths: &[PathBuf]) -> Result<Self, StoreError> {
        Ok(Self { stores: paths.iter().map(|path| Store::open(path)).collect::<Result<_, _>>()? })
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
        self.stores.iter().all(Store::is_absent)
    }

    pub fn find(&self, query: &Query) -> Result<Vec<Listed>, StoreError> {
        let mut listed = Vec::new();
        for (index, store) in self.stores.iter().enumerate() {
            listed.extend(store.find(query)?.into_iter().map(|found| Listed { store: index, found }));
        }
        query.arrange(&mut listed, |listed| &listed.found);
        Ok(listed)
    }

    pub fn load(&self, listed: &Listed) -> Result<Trace, StoreError> {
        self.stores[listed.store].load(listed.found.at)
    }

    /// The trace with exactly this id.
    pub fn by_id(&self, id: &str) -> Result<Option<Listed>, StoreError> {
        let with_start = self.find(&Query { id_prefix: Some(id.to_owned()), ..Query::default() })?;
        Ok(with_start.into_iter().rfind(|listed| listed.id() == id))
    }

    /// Whether `path` is one of its files, under whatever name.
    pub fn has_file(&self, path: &Path) -> bool {
        let Ok(file) = path.canonicalize() else { return false };
        self.stores.iter().any(|store| store.path().canonicalize().is_ok_and(|own| own == file))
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
