//! The state that every part of a suite shares while it is loaded.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::attachments::Attachments;
use super::compiled::Compiled;
use super::patterns::Patterns;
use super::plan::Overrides;
use super::sources::Sources;
use crate::chat::Digest;
use crate::check::Check;
use crate::tool::Workspace;
use crate::upstream::Endpoints;
use crate::yaml::Span;

pub struct Loader<'a> {
    pub sources: &'a mut Sources,
    /// The folder of the suite's project.
    pub root: PathBuf,
    pub overrides: &'a Overrides,
    pub endpoints: Endpoints,
    pub patterns: Patterns,
    /// Whether the suite lists every tool that its agents have.
    pub owns_tools: bool,
    pub compiled: Compiled,
    /// The checks of a dataset's previous row, to be shared where the next row's read the same.
    pub last_row: HashMap<Span, (Digest, Arc<Check>)>,
    /// The digests of each tool backend and of the modules that it imports, by where it is written.
    pub definitions: HashMap<Span, (Digest, Digest)>,
    /// Each command of those, with the folder that it runs in.
    pub commands: Vec<(Vec<String>, PathBuf)>,
    pub attachments: Attachments,
    /// Each folder that a workspace is copied from.
    pub fixtures: HashMap<PathBuf, Arc<Workspace>>,
}

impl<'a> Loader<'a> {
    pub fn new(
        sources: &'a mut Sources,
        root: PathBuf,
        overrides: &'a Overrides,
        endpoints: Endpoints,
        patterns: Patterns,
    ) -> Self {
        Self {
            sources,
            root,
            overrides,
            endpoints,
            patterns,
            owns_tools: true,
            compiled: Compiled::default(),
            last_row: HashMap::new(),
            definitions: HashMap::new(),
            commands: Vec::new(),
            attachments: Attachments::default(),
            fixtures: HashMap::new(),
        }
    }
}
