//! Trace files. All of the project's SQL is here.
//!
//! A trace file is one SQLite database that is only ever replaced whole, so git may copy it at any
//! moment and readers need no lock. While a run records, each step goes to a [`Recorder`]'s journal,
//! which [`Store`] reads too and which is packed into the file when the run ends.

mod archive;
mod claim;
mod editor;
mod flat;
mod journal;
mod paths;
mod query;
mod reader;
mod recorder;
mod revision;
pub(crate) mod root;
mod row;
mod samples;
mod schema;
mod search;
mod transfer;

use std::fmt;
use std::path::{Path, PathBuf};

pub use archive::{Archive, Listed};
pub use claim::Claim;
pub use editor::{Editor, edit};
pub use flat::FlatTrace;
pub use query::{Found, Order, Query};
pub use reader::{Locator, Store};
pub use recorder::{Recorder, TraceLog, recover};
pub use revision::revision;
pub use samples::{Duplicate, Generation, Samples};
pub use search::TextSearch;
pub use transfer::{merge, remove, replace};

/// A trace file could not be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct StoreError {
    path: PathBuf,
    cause: String,
}

impl StoreError {
    fn new(path: &Path, cause: impl Into<String>) -> Self {
        Self { path: path.to_owned(), cause: cause.into() }
    }
}

/// Names the file in an error.
trait InFile<T> {
    fn reading(self, path: &Path) -> Result<T, StoreError>;
    fn writing(self, path: &Path) -> Result<T, StoreError>;
}

impl<T, E: fmt::Display> InFile<T> for Result<T, E> {
    fn reading(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| {
            StoreError::new(path, format!("the trace file is damaged or unreadable: {error}"))
        })
    }

    fn writing(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| StoreError::new(path, format!("cannot write the trace file: {error}")))
    }
}
