//! The variables that hold keys and addresses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::env_file::{self, Problem};

/// The process's variables, with those of `--env-file` beneath them.
#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    forbids_programs: bool,
}

/// Never quotes the file, whose lines hold keys.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnvFileError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {cause}", path.display())]
    Syntax { path: PathBuf, line: usize, cause: String },
}

impl Environment {
    pub fn of_process() -> Self {
        let variables = std::env::vars_os();
        variables
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// With these variables set as well.
    pub fn with(mut self, pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.variables.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// An environment in which no agent, tool or check can start a program. Commands that only read use it.
    pub fn without_programs(self) -> Self {
        Self { forbids_programs: true, ..self }
    }

    pub fn forbids_programs(&self) -> bool {
        self.forbids_programs
    }

    /// Adds the variables of a `.env` file that are not yet set. On an error it adds none.
    pub fn load_file(&mut self, path: &Path) -> Result<(), EnvFileError> {
        let text = fs::File::open(path)
            .and_then(|file| io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(file)))
            .map_err(|cause| EnvFileError::Unreadable { path: path.into(), cause })?;
        let entries = env_file::parse(&text, |name| self.get(name))
            .map_err(|Problem { line, cause }| EnvFileError::Syntax { path: path.into(), line, cause })?;
        for (name, value) in entries {
            if self.get(&name).is_none() {
                self.variables.insert(name, value);
            }
        }
        Ok(())
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<Name: Into<String>, Value: Into<String>> FromIterator<(Name, Value)> for Environment {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(pairs: I) -> Self {
        Self::default().with(pairs)
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.variables.keys()).finish()
    }
}
