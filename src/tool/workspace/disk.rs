//! A workspace as a temporary folder, for programs to run in.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use tempfile::TempDir;

use super::tree::{MAX_BYTES, Tree, TreeEntry};
use crate::trace::{FileChange, FileKind};

/// Dropping it removes the folder.
pub struct Disk {
    root: PathBuf,
    /// `None` when something is there that could not be read.
    held: Option<Tree>,
    _outer: TempDir,
}

impl Disk {
    pub fn create() -> io::Result<Self> {
        let outer = tempfile::Builder::new().prefix("evalharness-").tempdir()?;
        // A fixed last part, since programs print the name of the folder that they are in.
        let root =
            if cfg!(unix) { outer.path().canonicalize()? } else { outer.path().into() }.join("workspace");
        Ok(Self { root, held: None, _outer: outer })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Makes the folder hold `wanted`, touching only what differs.
    pub fn lay_out(&mut self, wanted: Tree) -> io::Result<()> {
        let held = match self.held.take() {
            Some(held) => held,
            // A worker has the folder itself as its working directory.
            None if self.root.symlink_metadata().is_ok_and(|found| found.is_dir()) => {
                self.root.read_dir()?.try_for_each(|found| remove(&found?.path()))?;
                Tree::default()
            }
            None => {
                remove(&self.root)?;
                fs::create_dir(&self.root)?;
                Tree::default()
            }
        };
        for FileChange { path, content, kind } in held.changes_to(&wanted) {
            let path = self.root.join(path);
            remove(&path)?;
            content.map_or(Ok(()), |body| create(&path, kind, &body.bytes()))?;
        }
        self.held = Some(wanted);
        Ok(())
    }

    /// What has changed since [`Self::lay_out`]. After an error, the next one starts afresh.
    pub fn changes(&mut self) -> io::Result<Vec<FileChange>> {
        let before = self.held.take().unwrap_or_default();
        Ok(before.changes_to(&self.read()?))
    }

    /// What the folder holds now. After an error, the next [`Self::lay_out`] starts afresh.
    pub fn read(&mut self) -> io::Result<Tree> {
        self.held = None;
        Ok(self.held.insert(scan(&self.root)?).clone())
    }

    /// `text` with paths into the folder made relative to it.
    pub fn without_path(&self, text: &str) -> String {
        let outer = self.root.parent().unwrap_or(&self.root).to_string_lossy();
        let root = self.root.to_string_lossy();
        text.replace(&format!("{root}{MAIN_SEPARATOR}"), "").replace(&*root, ".").replace(&*outer, "..")
    }
}

/// Follows no link.
fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn create(path: &Path, kind: FileKind, content: &[u8]) -> io::Result<()> {
    // Where names ignore letter case, a tree's folder may be another entry's link.
    let parent = path.parent().unwrap_or(path);
    if parent.ancestors().any(Path::is_symlink) {
        return Err(io::Error::other("a file lies beneath a link"));
    }
    let mut options = File::options();
    match kind {
        FileKind::Folder => return fs::create_dir(path),
        #[cfg(unix)]
        FileKind::Link => return std::os::unix::fs::symlink(&*String::from_utf8_lossy(content), path),
        #[cfg(unix)]
        FileKind::Executable => _ = std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755),
        _ => {}
    }
    options.write(true).create_new(true).open(path)?.write_all(content)
}

/// Follows no link inside `root`, and leaves out pipes and devices. Errors name no path outside it.
pub(super) fn scan(root: &Path) -> io::Result<Tree> {
    let (mut tree, mut folders) = (Tree::default(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for found in root.join(&folder).read_dir()? {
            let found = found?;
            let name = found
                .file_name()
                .into_string()
                .map_err(|_| io::Error::other("a file's name is not UTF-8"))?;
            let path = format!("{folder}{name}");
            let entry =
                read(&found, root).map_err(|error| io::Error::other(format!("{path}: {}", error.kind())))?;
            let Some(entry) = entry else { continue };
            if entry.kind == FileKind::Folder {
                folders.push(format!("{path}/"));
            }
            tree.put(&path, entry)?;
        }
    }
    Ok(tree)
}

fn read(found: &fs::DirEntry, root: &Path) -> io::Result<Option<TreeEntry>> {
    let (metadata, path, mut content) = (found.metadata()?, found.path(), Vec::new());
    let kind = if metadata.is_dir() {
        FileKind::Folder
    } else if metadata.is_symlink() {
        let mut target = path.read_link()?;
        // The next run has another folder.
        if let (Ok(inside), Ok(link)) = (target.strip_prefix(root), path.strip_prefix(root)) {
            target = link.iter().skip(1).map(|_| Path::new("..")).chain([Path::new("."), inside]).collect();
        }
        content = target.into_os_string().into_encoded_bytes();
        FileKind::Link
    } else if metadata.is_file() {
        File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut content)?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0 {
            return Ok(Some(TreeEntry { kind: FileKind::Executable, content: content.into() }));
        }
        FileKind::Plain
    } else {
        return Ok(None);
    };
    Ok(Some(TreeEntry { kind, content: content.into() }))
}
