//! The tools that an agent may call.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::chat::{Digest, ToolSchema};
use crate::provider::Environment;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub content: String,
    pub is_error: bool,
}

/// A canned answer, for calls that hold at least the arguments in `when`.
#[derive(Clone, Debug)]
pub struct Canned {
    pub when: Option<Value>,
    pub output: Output,
}

/// What runs when no canned answer fits.
#[derive(Clone, Debug)]
pub enum Backend {
    Command { argv: Vec<String>, folder: PathBuf },
    Url(String),
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub schema: ToolSchema,
    pub responses: Vec<Canned>,
    pub backend: Option<Backend>,
    pub timeout: Duration,
    pub read_only: bool,
    /// Stands for the backend and the files that it names. Set it from [`Backend::digest`].
    pub definition: Digest,
}

/// The tool could not start, so nothing was measured.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub String);

impl Backend {
    /// Reads the files that a command names. The same on every machine and checkout.
    pub fn digest(&self) -> std::io::Result<Digest> {
        todo!()
    }
}

impl Tool {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// The first canned answer that fits.
    pub fn canned(&self, _arguments: &Value) -> Option<&Output> {
        todo!()
    }

    /// Runs the backend. Dropping the future ends any process that it started.
    pub async fn run(&self, _arguments: &Value, _environment: &Environment) -> Result<Output, StartError> {
        todo!()
    }
}

/// Whether `actual` holds at least what `wanted` does, at every depth of its objects.
pub fn holds(_actual: &Value, _wanted: &Value) -> bool {
    todo!()
}

/// The tools of one case.
#[derive(Clone, Debug, Default)]
pub struct Toolbox {
    tools: Vec<Arc<Tool>>,
    schemas: Vec<ToolSchema>,
}

impl Toolbox {
    pub fn new(tools: Vec<Arc<Tool>>) -> Self {
        Self { schemas: tools.iter().map(|tool| tool.schema.clone()).collect(), tools }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.iter().find(|tool| tool.schema.name == name)
    }

    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    pub fn schemas(&self) -> &[ToolSchema] {
        &self.schemas
    }
}
