//! The flag that says where traces are, shared by every command that reads or writes them.

use std::path::PathBuf;

use super::exit::Refusal;
use crate::store::{self, Archive};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Traces {
    /// The trace file [default: those in the nearest traces/ folder; new traces go to traces/local/]
    #[arg(long, value_name = "FILE")]
    pub db: Option<PathBuf>,
}

impl Traces {
    pub fn open(&self) -> Result<Archive, Refusal> {
        let Some(path) = &self.db else { return Ok(Archive::of_folder(&store::nearest_folder()?)?) };
        let archive = Archive::of_file(path)?;
        if archive.is_empty() && !path.exists() {
            return Err(format!("{}: there is no such trace file", path.display()).into());
        }
        Ok(archive)
    }

    /// Whether the user named the file, so that a suggested command must name it too.
    pub fn is_named(&self) -> bool {
        self.db.is_some()
    }

    /// Where new traces go.
    pub fn destination(&self) -> Result<PathBuf, Refusal> {
        Ok(self
            .db
            .clone()
            .map_or_else(|| store::nearest_folder().map(|folder| store::local_file(&folder)), Ok)?)
    }
}
