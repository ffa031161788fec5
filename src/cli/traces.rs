//! The flag that says where traces are, shared by every command that reads or writes them.

use std::path::PathBuf;

use super::exit::{INCOMPLETE, Refusal};
use crate::project::TraceFiles;
use crate::store::Archive;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Traces {
    /// The trace file [default: those in the project's traces/ folder; new traces go to traces/local/]
    #[arg(long, value_name = "FILE")]
    pub db: Option<PathBuf>,
}

/// The exit code of a command that showed what it could.
pub(super) fn exit_code(archive: &Archive, has_lost: bool) -> u8 {
    if has_lost || !archive.left_out().is_empty() { INCOMPLETE } else { 0 }
}

impl Traces {
    pub fn files(&self) -> Result<TraceFiles, Refusal> {
        Ok(self.db.as_ref().map_or_else(|| TraceFiles::around(""), |path| Ok(TraceFiles::file(path)))?)
    }

    pub fn open(&self) -> Result<Archive, Refusal> {
        Ok(self.files()?.open()?)
    }

    /// Whether the user named the file, so that a suggested command must name it too.
    pub fn is_named(&self) -> bool {
        self.db.is_some()
    }

    /// Where new traces go.
    pub fn destination(&self) -> Result<PathBuf, Refusal> {
        Ok(self.files()?.destination())
    }
}
