//! A workspace's files in memory. Models read these errors, so their words are part of what is recorded.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use crate::trace::{FileChange, FileKind};

pub(super) const MAX_BYTES: usize = 32 << 20;
const MAX_ENTRIES: usize = 10_000;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 800;

/// Every path is tidy, within the limits, and has only folders above it. So none leads outside.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    entries: BTreeMap<String, TreeEntry>,
    bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct TreeEntry {
    pub kind: FileKind,
    pub content: Arc<[u8]>,
}

/// The path with `/` between its parts and no `.` or `..`. The workspace itself is the empty path.
pub fn tidy_path(path: &str) -> io::Result<String> {
    let outside =
        || io::Error::other(format!("`{path}` is outside the workspace; give a path relative to it"));
    let separators: &[char] = if cfg!(windows) { &['/', '\\'] } else { &['/'] };
    if path.starts_with(separators) || cfg!(windows) && path.contains(':') {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in path.split(separators) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or_else(outside)?,
            _ if part.len() > MAX_NAME_BYTES || path.len() > MAX_PATH_BYTES || part.contains('\0') => {
                return Err(io::Error::other("a path is too long, or holds a NUL"));
            }
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

impl Tree {
    pub(super) fn get(&self, path: &str) -> Option<&TreeEntry> {
        self.entries.get(path)
    }

    /// A folder comes before what it holds.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = (&str, &TreeEntry)> {
        self.entries.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    /// The content of each file that is text.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.entries.values().filter_map(|entry| str::from_utf8(&entry.content).ok())
    }

    /// Adds or replaces an entry, and makes the folders above it.
    pub(super) fn put(&mut self, path: &str, entry: TreeEntry) -> io::Result<()> {
        if path.is_empty() || tidy_path(path)? != path {
            return Err(io::Error::other(format!("`{path}` is not the path of a file")));
        }
        for (end, _) in path.match_indices('/') {
            let folder = || TreeEntry { kind: FileKind::Folder, content: Arc::default() };
            if self.entries.entry(path[..end].into()).or_insert_with(folder).kind != FileKind::Folder {
                return Err(io::Error::other(format!("`{}` is not a folder", &path[..end])));
            }
        }
        self.remove(path);
        self.bytes += entry.content.len();
        self.entries.insert(path.into(), entry);
        if self.bytes > MAX_BYTES || self.entries.len() > MAX_ENTRIES {
            let limit = format!(
                "a workspace holds at most {} MB in {MAX_ENTRIES} files and folders",
                MAX_BYTES >> 20
            );
            return Err(io::Error::other(limit));
        }
        Ok(())
    }

    pub(super) fn write(&mut self, path: &str, text: &str) -> io::Result<()> {
        let kind = match self.get(path).map(|entry| entry.kind) {
            Some(FileKind::Folder) => return Err(io::Error::other(format!("`{path}` is a folder"))),
            Some(FileKind::Executable) => FileKind::Executable,
            _ => FileKind::Plain,
        };
        self.put(path, TreeEntry { kind, content: text.as_bytes().into() })
    }

    fn remove(&mut self, path: &str) {
        let Some(entry) = self.entries.remove(path) else { return };
        // `0` is the character after `/`.
        let inside = self.entries.extract_if(format!("{path}/")..format!("{path}0"), |_, _| true);
        self.bytes -= entry.content.len() + inside.map(|(_, entry)| entry.content.len()).sum::<usize>();
    }

    pub fn apply(&mut self, FileChange { path, content, kind }: &FileChange) -> io::Result<()> {
        match content {
            Some(body) => self.put(path, TreeEntry { kind: *kind, content: body.bytes().into() })?,
            None => self.remove(path),
        }
        Ok(())
    }

    /// The change, with the content that its file has here.
    pub fn as_in(&self, change: &FileChange) -> FileChange {
        let here = self.get(&change.path).filter(|_| change.content.is_some());
        here.map_or_else(
            || change.clone(),
            |entry| FileChange { content: Some(entry.content.to_vec().into()), ..change.clone() },
        )
    }

    /// What turns this into `after`: removals, innermost first, and then the rest.
    pub fn changes_to(&self, after: &Self) -> Vec<FileChange> {
        let removed = self.entries().rev().filter(|(path, _)| after.get(path).is_none());
        let removed =
            removed.map(|(path, _)| FileChange { path: path.into(), content: None, kind: FileKind::Plain });
        let written = after.entries().filter(|(path, entry)| self.get(path) != Some(entry));
        let written = written.map(|(path, TreeEntry { kind, content })| FileChange {
            path: path.into(),
            content: Some(content.to_vec().into()),
            kind: *kind,
        });
        removed.chain(written).collect()
    }

    /// Passes each stretch of text in each file through `rewrite`, which gives `None` to keep it.
    pub fn rewrite<E>(
        &mut self,
        mut rewrite: impl FnMut(&str) -> Result<Option<String>, E>,
    ) -> Result<(), E> {
        for entry in self.entries.values_mut() {
            let mut content = Vec::with_capacity(entry.content.len());
            for chunk in entry.content.utf8_chunks() {
                content.extend(rewrite(chunk.valid())?.as_deref().unwrap_or(chunk.valid()).as_bytes());
                content.extend(chunk.invalid());
            }
            self.bytes = self.bytes - entry.content.len() + content.len();
            entry.content = content.into();
        }
        Ok(())
    }
}
