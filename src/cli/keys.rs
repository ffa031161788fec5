//! The flag that loads keys from a file.

use std::path::PathBuf;

use super::exit::Refusal;
use crate::upstream::Environment;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Keys {
    /// Read keys and base URLs from this file; variables that are already set win
    #[arg(long, value_name = "FILE")]
    pub env_file: Vec<PathBuf>,
}

impl Keys {
    pub fn environment(&self) -> Result<Environment, Refusal> {
        let mut environment = Environment::of_process();
        for path in &self.env_file {
            environment.load_file(path)?;
        }
        Ok(environment)
    }
}
