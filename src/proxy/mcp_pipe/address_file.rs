//! Tells the processes that a test runner starts where the harness is.
//!
//! A runner sets its variables once it is running, and other processes can read only those that it was
//! started with. The file is in `/tmp` because MCP clients hide `TMPDIR` from their servers too.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;

use nix::sys::signal::kill;
use nix::unistd::{Pid, getuid};
use tempfile::NamedTempFile;

const FOLDER: &str = "/tmp";

/// The address for the process that started this one. Only its user can read it, until it is dropped.
pub struct AddressFile(PathBuf);

fn path(runner: u32) -> PathBuf {
    format!("{FOLDER}/evalharness-{}-{runner}", getuid()).into()
}

impl AddressFile {
    pub fn write(url: &str) -> std::io::Result<Self> {
        let (mut file, path) = (NamedTempFile::new_in(FOLDER)?, path(parent_id()));
        write!(file, "{} {url}", std::process::id())?;
        file.persist(&path)?;
        Ok(Self(path))
    }

    /// A file that is another user's, or whose writer was killed, does not count.
    pub(super) fn read(runner: u32) -> Option<String> {
        let path = path(runner);
        fs::symlink_metadata(&path).ok().filter(|file| file.uid() == getuid().as_raw())?;
        let text = fs::read_to_string(path).ok()?;
        let (writer, url) = text.split_once(' ')?;
        kill(Pid::from_raw(writer.parse().ok()?), None).ok().map(|()| url.to_owned())
    }
}

impl Drop for AddressFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
