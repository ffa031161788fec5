//! Which trace files a command reads, and which it writes to.

use std::path::{Path, PathBuf};

use super::ProjectError;
use crate::store::{Archive, StoreError, root};

/// A project's `traces/`, or one trace file.
#[derive(Clone, Debug)]
pub struct TraceFiles {
    path: PathBuf,
    is_file: bool,
}

impl TraceFiles {
    /// Those of the project that `folder` is in. `""` is the working directory.
    pub fn around(folder: impl AsRef<Path>) -> Result<Self, ProjectError> {
        let folder = folder.as_ref();
        let start = folder.join(".");
        let start = start.canonicalize().map_err(|error| ProjectError::file(&start, "open", error))?;
        let levels = start.components().count() - root::around(&start).components().count();
        let mut path = folder.to_owned();
        path.extend(std::iter::repeat_n("..", levels).chain([root::TRACES]));
        Ok(Self { path, is_file: false })
    }

    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), is_file: true }
    }

    /// The folder, or the one file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_file(&self) -> bool {
        self.is_file
    }

    /// The files as they are now.
    pub fn list(&self) -> Result<Vec<PathBuf>, StoreError> {
        if self.is_file { Ok(vec![self.path.clone()]) } else { Archive::files_in(&self.path) }
    }

    /// A folder may be missing or empty, but a file that was named must exist.
    pub fn open(&self) -> Result<Archive, ProjectError> {
        let archive = Archive::of_files(&self.list()?)?;
        if self.is_file && archive.is_empty() && !self.path.exists() {
            return Err(ProjectError::Refused(format!(
                "{}: there is no such trace file",
                self.path.display()
            )));
        }
        Ok(archive)
    }

    /// The file that takes what `record`, `import` and `fork` write.
    pub fn destination(&self) -> PathBuf {
        if self.is_file { self.path.clone() } else { self.path.join(root::LOCAL).join("traces.db") }
    }

    /// The project's `suites/`, if it has one.
    pub fn suites(&self) -> Option<PathBuf> {
        Some(self.path.with_file_name(root::SUITES)).filter(|suites| !self.is_file && suites.is_dir())
    }
}
