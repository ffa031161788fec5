//! What the user's own program is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::chat::{Digest, Digester};
use crate::matching::Folders;
use crate::proxy::{Hosts, Swap};
use crate::tool::scripts_digest;

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Program {
    pub argv: Vec<String>,
    pub folder: PathBuf,
    /// The project's folders, whose paths are mapped in its traces.
    pub folders: Folders,
    pub io: Io,
    pub env: Variables,
    pub hosts: Hosts,
    /// The model to put in its requests.
    pub swap: Option<Swap>,
}

impl Program {
    /// Stands for its command and variables.
    pub fn digest(&self) -> Digest {
        let variables = self.env.iter().flat_map(|(name, value)| [name, value]);
        self.argv.iter().chain(variables).fold(Digester::default(), Digester::text).finish()
    }

    /// Stands for those, its scripts and the modules that they import.
    pub fn code(&self) -> std::io::Result<Digest> {
        Ok(Digest::of("program").then(self.digest()).then(scripts_digest(&self.argv, &self.folder)?))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Io {
    /// One run for each trial: the input on stdin, the answer on stdout.
    #[default]
    Text,
    /// It stays alive, reads a JSON line for each user turn and writes a line back.
    Jsonl,
}
