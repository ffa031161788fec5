//! The files that a trial's tools work on.
//!
//! At any step they are the starting files plus the changes that earlier steps recorded, so a replay
//! needs no folder. One is made only when a program has to run.

mod disk;
mod files;
mod tree;

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

pub use disk::Disk;
pub use files::FileTool;
pub use tree::{Tree, tidy_path};

use super::definition::content_digest;
use crate::chat::{Digest, Digester};
use crate::trace::{FileChange, FileKind, Step};

/// The files that each trial starts with.
#[derive(Clone, Debug, Default)]
pub struct Workspace {
    start: Tree,
    digest: Digest,
    /// The folder that they were read from, with no link in its path.
    source: Option<PathBuf>,
}

impl Workspace {
    /// Leaves out what differs between checkouts: empty folders, and what file browsers leave behind.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut start = Tree::default();
        for (path, entry) in disk::scan(folder)?.entries() {
            match entry.kind {
                FileKind::Link => {
                    return Err(io::Error::other(format!("{path} is a link; copy its target in")));
                }
                FileKind::Folder => {}
                _ if [".DS_Store", "Thumbs.db"].iter().any(|name| Path::new(path).ends_with(name)) => {}
                _ => start.put(path, entry.clone())?,
            }
        }
        Self::of(start, Some(folder.canonicalize()?))
    }

    /// The same with more files, given as path and text.
    pub fn with(&self, files: impl IntoIterator<Item = (String, String)>) -> io::Result<Self> {
        let mut start = self.start.clone();
        files.into_iter().try_for_each(|(path, text)| start.write(&tidy_path(&path)?, &text))?;
        Self::of(start, self.source.clone())
    }

    fn of(start: Tree, source: Option<PathBuf>) -> io::Result<Self> {
        let mut all = Digester::default();
        for (path, entry) in start.entries() {
            all = all.text(path).digest(content_digest(&entry.content[..])?);
        }
        Ok(Self { start, digest: all.finish(), source })
    }

    /// Where in a copy the file or folder is that has this path among the originals.
    pub fn copy_of(&self, original: &Path) -> Option<PathBuf> {
        Some(original.canonicalize().ok()?.strip_prefix(self.source.as_ref()?).ok()?.to_owned())
    }

    pub fn start(&self) -> &Tree {
        &self.start
    }

    /// A digest of the files after `steps`.
    pub fn digest(&self, steps: &[Step]) -> Digest {
        changes(steps).fold(self.digest, |all, FileChange { path, content, kind }| {
            let change =
                Digester::default().text(path).number(content.as_ref().map_or(0, |_| *kind as u64 + 1));
            all.then(change.text(content.as_ref().map(|body| body.bytes()).unwrap_or_default()).finish())
        })
    }

    /// The files after `steps`, masked where the steps are.
    pub fn after(&self, steps: &[Step]) -> io::Result<Tree> {
        let mut tree = self.start.clone();
        changes(steps).try_for_each(|change| tree.apply(change))?;
        Ok(tree)
    }

    /// What is at a tidy `path` after `steps`.
    pub fn find<'a>(&'a self, steps: &'a [Step], path: &str) -> Option<(FileKind, Cow<'a, [u8]>)> {
        match changes(steps).rfind(|change| change.path == path) {
            Some(change) => change.content.as_ref().map(|body| (change.kind, body.bytes())),
            None => self.start.get(path).map(|entry| (entry.kind, entry.content[..].into())),
        }
    }
}

fn changes(steps: &[Step]) -> impl DoubleEndedIterator<Item = &FileChange> {
    steps.iter().flat_map(|step| match step {
        Step::Tool(run) => &run.changes[..],
        Step::Files(changes) => changes,
        _ => &[],
    })
}
