//! A suite after every file is read and every value checked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::layout::tidy;
use crate::agent::program::Variables;
use crate::agent::{Agent, Task};
use crate::chat::{Digest, Model, Prices};
use crate::check::{Check, Place};
use crate::matching::Volatile;
use crate::tool::Toolbox;
use crate::tool::files_read;
use crate::upstream::Endpoints;

/// A suite that has been read and checked.
#[derive(Debug)]
#[non_exhaustive]
pub struct Suite {
    /// Its path under `suites/`, without the extension: `parcel`, `billing/refunds`.
    pub name: String,
    /// As the user would type it.
    pub path: PathBuf,
    pub baseline_path: PathBuf,
    pub traces_path: PathBuf,
    /// Its YAML files, and the texts that they name.
    pub(super) files: Vec<PathBuf>,
    pub(super) datasets: Vec<PathBuf>,
    /// Its attachments, and its workspaces' folders.
    pub(super) fixtures: Vec<PathBuf>,
    /// The commands of its tools, servers and checks, each with the folder that it runs in.
    pub(super) commands: Vec<(Vec<String>, PathBuf)>,
    // The plan itself is no part of the API.
    #[doc(hidden)]
    pub variants: Vec<Variant>,
    /// [`Overrides`] chose the variants, so the suite may have others.
    #[doc(hidden)]
    pub models_overridden: bool,
    #[doc(hidden)]
    pub cases: Vec<Case>,
    #[doc(hidden)]
    pub endpoints: Endpoints,
    #[doc(hidden)]
    pub prices: Arc<Prices>,
    /// Patterns to mask beside the built-in ones, each with its placeholder's name.
    #[doc(hidden)]
    pub masks: Vec<(String, Regex)>,
    #[doc(hidden)]
    pub volatile: Volatile,
    #[doc(hidden)]
    pub tolerance: Tolerance,
    /// The most extra samples of a case; `None` leaves that to settling.
    #[doc(hidden)]
    pub confirm: Option<u32>,
}

impl Suite {
    /// The absolute paths of its YAML files, texts, datasets, baseline and recordings.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let written = [&self.baseline_path, &self.traces_path];
        self.files.iter().chain(&self.datasets).chain(written).map(|path| tidy(path))
    }

    /// The absolute paths of its attachments and workspaces, and of what its commands name or import.
    pub(crate) fn used_files(&self) -> impl Iterator<Item = PathBuf> {
        let programs = self.variants.iter().filter_map(|variant| variant.agent.program());
        let commands = self.commands.iter().map(|(argv, folder)| (argv, folder));
        let commands = commands.chain(programs.map(|program| (&program.argv, &program.folder)));
        let files = commands.flat_map(|(argv, folder)| files_read(argv, folder));
        files.chain(self.fixtures.iter().cloned()).map(|path| tidy(&path))
    }

    /// Whether even a replay of it runs a program that it names: an agent, or a `command` check.
    pub fn starts_programs(&self) -> bool {
        self.variants.iter().any(|variant| variant.agent.starts_programs())
            || self.cases.iter().flat_map(|case| &case.checks).any(|check| check.starts_programs())
    }
}

/// A file's top-level checks, with the settings that they need.
#[derive(Debug)]
pub struct CheckList {
    pub checks: Vec<Arc<Check>>,
    pub endpoints: Endpoints,
    pub prices: Arc<Prices>,
    pub masks: Vec<(String, Regex)>,
}

#[derive(Debug)]
pub struct Variant {
    pub name: String,
    /// `None` for a program that chooses its own.
    pub model: Option<Model>,
    pub agent: Agent,
    /// The system prompt's file, as the suite names it.
    pub prompt_file: Option<String>,
    pub config: ConfigDigests,
}

/// Digests that let a report say what changed since the baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfigDigests {
    pub prompt: Digest,
    pub tools: Digest,
    pub parameters: Digest,
    pub volatile: Digest,
}

#[derive(Debug)]
pub struct Case {
    pub name: Arc<str>,
    /// It is called after the start of its input.
    pub is_unnamed: bool,
    pub place: Place,
    pub tags: Vec<Arc<str>>,
    pub task: Task,
    pub tools: Arc<Toolbox>,
    /// Variables for a program.
    pub env: Variables,
    /// Stands for the case's own tools and environment; the default when it has none.
    pub setup: Digest,
    /// The suite's checks, then its own.
    pub checks: Vec<Arc<Check>>,
    pub trials: u32,
    pub skip: Option<String>,
    pub critical: bool,
}

/// How far each figure may rise above the baseline, and each score fall below it, as a fraction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub rounds: f64,
    pub tokens: f64,
    pub cost: f64,
    /// For the scores that `named_scores` does not have.
    pub scores: f64,
    pub named_scores: BTreeMap<String, f64>,
}

impl Tolerance {
    /// For rounds, tokens and cost.
    pub fn each(&self) -> [f64; 3] {
        [self.rounds, self.tokens, self.cost]
    }

    pub fn of_score(&self, name: &str) -> f64 {
        self.named_scores.get(name).copied().unwrap_or(self.scores)
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { rounds: 0.1, tokens: 0.1, cost: 0.1, scores: 0.1, named_scores: BTreeMap::new() }
    }
}

/// What the command line changes in a suite.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub models: Vec<String>,
    pub trials: Option<u32>,
}
