//! Where a trace file's journals and working copies live, and the lock that its writers take turns by.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{journal, root};
use crate::trace::new_trace_id;

const IGNORE_FILE: &str = ".gitignore";
const IGNORED_FOLDER: &str = ".evalharness";

pub(super) struct FilePaths {
    /// The trace file, with links resolved.
    pub file: PathBuf,
    /// The project's `traces/` above the file, else the file's own.
    root: PathBuf,
    /// `traces/local/`, else the file's own folder.
    scratch: PathBuf,
    /// The file's path under `root` as one name, which its scratch files carry.
    key: String,
}

/// Held while a trace file is replaced or its journals change hands.
pub(super) struct Turn<'a> {
    paths: &'a FilePaths,
    lock: File,
}

impl FilePaths {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = resolve(&std::path::absolute(path)?);
        let folder = file.parent().unwrap_or(&file);
        let traces = root::traces_above(folder).next();
        let root = traces.unwrap_or(folder).to_owned();
        let scratch = traces.map_or_else(|| root.clone(), |traces| traces.join(root::LOCAL));
        let parts = file.strip_prefix(&root).unwrap_or(&file).iter().map(|part| part.to_string_lossy());
        let key =
            parts.map(|part| part.replace('%', "%25").replace('+', "%2B")).collect::<Vec<_>>().join("+");
        Ok(Self { file, root, scratch, key })
    }

    /// With a folder for scratch files that git ignores, even outside a project.
    pub fn ignored(mut self) -> Self {
        if self.scratch == self.root {
            self.scratch.push(IGNORED_FOLDER);
        }
        self
    }

    pub fn new_scratch_file(&self, extension: &str) -> PathBuf {
        self.scratch.join(format!(".{}.{}.{extension}", self.key, new_trace_id()))
    }

    pub fn scratch_files(&self, extension: &str) -> io::Result<Vec<PathBuf>> {
        let files = scratch_files(&self.scratch, extension, |key| key == self.key)?;
        Ok(files.into_iter().map(|(_, path)| path).collect())
    }

    /// The scratch files of every trace file that shares this one's folder for them.
    pub fn all_scratch_files(&self, extension: &str) -> io::Result<Vec<PathBuf>> {
        Ok(scratch_files(&self.scratch, extension, |_| true)?.into_iter().map(|(_, path)| path).collect())
    }

    pub fn scratch_folder(&self) -> &Path {
        &self.scratch
    }

    /// Waits for other writers, and makes the folders.
    pub fn take_turn(&self) -> io::Result<Turn<'_>> {
        fs::create_dir_all(&self.root)?;
        let lock = self.lockable()?;
        lock.lock()?;
        fs::create_dir_all(self.file.parent().unwrap_or(&self.root))?;
        let ignore = self.scratch.join(IGNORE_FILE);
        if self.scratch != self.root && !fs::metadata(&ignore).is_ok_and(|ignore| ignore.len() > 0) {
            fs::create_dir_all(&self.scratch)?;
            fs::write(ignore, "*\n")?;
        }
        Ok(Turn { paths: self, lock })
    }

    #[cfg(unix)]
    fn lockable(&self) -> io::Result<File> {
        File::open(&self.root)
    }

    #[cfg(not(unix))]
    fn lockable(&self) -> io::Result<File> {
        fs::create_dir_all(&self.scratch)?;
        File::options().append(true).read(true).create(true).open(self.scratch.join(".evalharness.lock"))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let FilePaths { root, scratch, .. } = self.paths;
        // A folder that holds only its own ignore file is not worth leaving behind.
        if scratch != root && fs::read_dir(scratch).is_ok_and(|entries| entries.take(2).count() == 1) {
            _ = fs::remove_file(scratch.join(IGNORE_FILE)).and_then(|()| fs::remove_dir(scratch));
        }
        // Closing alone would leave the lock with any child that is between fork and exec.
        _ = self.lock.unlock();
    }
}

/// The trace files under `traces` that have a journal.
pub(super) fn journalled_files(traces: &Path) -> io::Result<Vec<PathBuf>> {
    let path_of = |key: &str| {
        key.split('+').map(|part| part.replace("%2B", "+").replace("%25", "%")).collect::<PathBuf>()
    };
    Ok(scratch_files(&traces.join(root::LOCAL), journal::EXTENSION, |_| true)?
        .iter()
        .map(|(key, _)| traces.join(path_of(key)))
        .collect())
}

/// The files named `.KEY.RANDOM.EXTENSION`, each with its key.
fn scratch_files(
    folder: &Path,
    extension: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> io::Result<Vec<(String, PathBuf)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name();
        let stem =
            name.to_str().and_then(|name| name.strip_prefix('.')?.strip_suffix(extension)?.strip_suffix('.'));
        if let Some((key, _)) = stem
            .and_then(|stem| stem.rsplit_once('.'))
            .filter(|(key, random)| random.len() == 12 && is_wanted(key))
        {
            files.push((key.to_owned(), entry.path()));
        }
    }
    files.sort();
    Ok(files)
}

/// Resolves links as far as the path exists, so that every way to name a file finds its journals.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}
