//! Lines that were received for a trace file and are not yet traces in it. They outlive a crash.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::paths::FilePaths;
use super::{InFile, StoreError};

const EXTENSION: &str = "inbox";

/// A file that only its owner can read and that git ignores, locked for as long as this lives.
pub struct Inbox {
    trace_file: PathBuf,
    path: PathBuf,
    file: File,
    len: u64,
}

fn create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create_new(true).open(path)?;
    file.lock()?;
    // The file's name must reach the disk too.
    #[cfg(unix)]
    File::open(path.parent().unwrap_or(path))?.sync_all()?;
    Ok(file)
}

impl Inbox {
    /// A new inbox that holds `lines`.
    pub fn create<'a>(trace_file: &Path, lines: impl Iterator<Item = &'a str>) -> Result<Self, StoreError> {
        let paths = FilePaths::of(trace_file).map(FilePaths::ignored).writing(trace_file)?;
        let (turn, path) = (paths.take_turn().writing(trace_file)?, paths.new_scratch_file(EXTENSION));
        let file = create(&path).writing(&path)?;
        drop(turn);
        let mut inbox = Self { trace_file: trace_file.to_owned(), path, file, len: 0 };
        inbox.add(lines)?;
        Ok(inbox)
    }

    /// Those that no running process holds, each with its whole lines.
    pub fn abandoned(trace_file: &Path) -> Result<Vec<(Self, String)>, StoreError> {
        let paths = FilePaths::of(trace_file).map(FilePaths::ignored).reading(trace_file)?;
        let (_turn, mut found) = (paths.take_turn().writing(trace_file)?, Vec::new());
        for path in paths.scratch_files(EXTENSION).reading(trace_file)? {
            let Some(mut file) = File::open(&path).ok().filter(|file| file.try_lock().is_ok()) else {
                continue;
            };
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).reading(&path)?;
            // A line that a crash cut short was never acknowledged.
            bytes.truncate(memchr::memrchr(b'\n', &bytes).unwrap_or(0));
            let lines = String::from_utf8_lossy(&bytes).into_owned();
            found.push((Self { trace_file: trace_file.to_owned(), path, file, len: 0 }, lines));
        }
        Ok(found)
    }

    /// When it returns, the lines are on disk. After an error, none of them is.
    pub fn add<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> Result<(), StoreError> {
        let text: String = lines.flat_map(|line| [line, "\n"]).collect();
        let written = io::Seek::seek(&mut self.file, io::SeekFrom::Start(self.len))
            .and_then(|_| self.file.write_all(text.as_bytes()))
            .and_then(|()| self.file.sync_data());
        match written {
            Ok(()) => self.len += text.len() as u64,
            Err(_) => _ = self.file.set_len(self.len),
        }
        written.writing(&self.path)
    }

    /// Call it once its lines are traces, or are in another inbox.
    pub fn remove(self) -> Result<(), StoreError> {
        let paths = FilePaths::of(&self.trace_file).map(FilePaths::ignored).writing(&self.trace_file)?;
        let _turn = paths.take_turn().writing(&self.trace_file)?;
        drop(self.file);
        fs::remove_file(&self.path).writing(&self.path)
    }
}
