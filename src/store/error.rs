//! Tells a file's damage from this machine's trouble in reading it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use rusqlite::ErrorCode;

/// A trace file could not be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct StoreError {
    path: PathBuf,
    cause: String,
    is_damage: bool,
}

impl StoreError {
    pub(super) fn new(path: &Path, cause: impl Into<String>) -> Self {
        Self { path: path.to_owned(), cause: cause.into(), is_damage: false }
    }

    pub(super) fn damage(path: &Path, cause: impl Into<String>) -> Self {
        Self { is_damage: true, ..Self::new(path, cause) }
    }

    /// Whether the file's bytes are at fault, so that trying again cannot help.
    pub fn is_damage(&self) -> bool {
        self.is_damage
    }
}

/// Names the file in an error of the system or of SQLite.
pub(super) trait InFile<T> {
    fn reading(self, path: &Path) -> Result<T, StoreError>;
    fn writing(self, path: &Path) -> Result<T, StoreError>;
}

impl<T, E: Error + 'static> InFile<T> for Result<T, E> {
    fn reading(self, path: &Path) -> Result<T, StoreError> {
        match self {
            Err(error) if !is_damage(&error) => Err(failure(path, "read", &error)),
            other => other.or_damaged(path),
        }
    }

    fn writing(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| failure(path, "write", &error))
    }
}

pub(super) trait Damage<T> {
    /// For an error in decoding bytes that were read.
    fn or_damaged(self, path: &Path) -> Result<T, StoreError>;
}

impl<T, E: fmt::Display> Damage<T> for Result<T, E> {
    fn or_damaged(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| StoreError::damage(path, format!("the trace file is damaged: {error}")))
    }
}

/// `None` where damage is the cause. Any other error stays one.
pub(super) fn if_intact<T>(result: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match result {
        Err(error) if error.is_damage() => Ok(None),
        result => result.map(Some),
    }
}

fn is_damage(error: &(dyn Error + 'static)) -> bool {
    use ErrorCode::{CannotOpen, DatabaseBusy, OutOfMemory, PermissionDenied, SystemIoFailure};
    error.downcast_ref::<rusqlite::Error>().is_some_and(|error| {
        let code = error.sqlite_error_code();
        !matches!(code, Some(CannotOpen | DatabaseBusy | OutOfMemory | PermissionDenied | SystemIoFailure))
    })
}

fn failure(path: &Path, verb: &str, error: &(dyn Error + 'static)) -> StoreError {
    /// ENFILE and EMFILE, which have these numbers on every Unix.
    const NO_DESCRIPTOR: [i32; 2] = [23, 24];
    let code = error.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error);
    let advice = match code {
        Some(code) if cfg!(unix) && NO_DESCRIPTOR.contains(&code) => "; raise `ulimit -n`, or lower --jobs",
        _ => "",
    };
    StoreError::new(path, format!("cannot {verb} the trace file: {error}{advice}"))
}
