//! Several trace files read as one, and traces found by what people call them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Found, InFile, Order, Query, Store, StoreError, paths};
use crate::trace::Trace;

const EXTENSION: &str = "db";

/// The nearest `traces/` at or above the working directory, else where it would be in this one.
pub fn nearest_folder() -> io::Result<PathBuf> {
    let here = std::env::current_dir()?;
    let up = |levels: usize| std::iter::repeat_n("..", levels).chain(["traces"]).collect::<PathBuf>();
    Ok(up(here.ancestors().position(|folder| folder.join("traces").is_dir()).unwrap_or(0)))
}

/// The file under `traces` that takes what `record`, `import` and `fork` write.
pub fn local_file(traces: &Path) -> PathBuf {
    traces.join("local").join("traces.db")
}

pub struct Archive {
    stores: Vec<Store>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    /// An index into [`Archive::stores`].
    pub store: usize,
    pub found: Found,
}

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("there are no traces yet: make some with `run --record`, `record` or `import`")]
    Empty,
    #[error(
        "no trace is called `{0}`: give an id or its start, a conversation id, suite/case or `last` (see `list`)"
    )]
    Unknown(String),
    #[error("`{0}` is the start of several ids, such as {1} and {2}")]
    Ambiguous(String, String, String),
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

    /// The one trace that a name means: the newest, where a conversation or a case has several.
    pub fn resolve(&self, name: &str) -> Result<Listed, LookupError> {
        let newest = Query { order: Order::Added, limit: Some(1), ..Query::default() };
        let name_of = |listed: &Listed| listed.found.summary.header.id.clone();
        if name == "last" {
            return self.find(&Query { without_judges: true, ..newest })?.pop().ok_or(LookupError::Empty);
        }
        let text = Some(name.to_owned());
        let in_conversation = Query { conversation: text.clone(), limit: Some(1), ..Query::default() };
        if let Some(listed) = self.find(&in_conversation)?.pop() {
            return Ok(listed);
        }
        let by_id = Query {
            id_prefix: Some(name.to_lowercase()),
            limit: Some(self.stores.len() + 1),
            ..newest.clone()
        };
        let mut listed = match name {
            "" => Vec::new(),
            name if name.contains('/') => self.find(&Query { case: text, ..newest })?,
            _ => self.find(&by_id)?,
        };
        let last = listed.pop().ok_or_else(|| {
            if self.is_empty() { LookupError::Empty } else { LookupError::Unknown(name.to_owned()) }
        })?;
        match listed.iter().map(name_of).find(|id| *id != name_of(&last)) {
            Some(other) => Err(LookupError::Ambiguous(name.to_owned(), other, name_of(&last))),
            None => Ok(last),
        }
    }

    pub fn trace(&self, name: &str) -> Result<Trace, LookupError> {
        Ok(self.load(&self.resolve(name)?)?)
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
