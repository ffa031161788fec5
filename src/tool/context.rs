//! What a tool needs in order to run for real.

use std::path::Path;

use super::McpConnections;
use super::process::Program;
use crate::upstream::Environment;

/// Stands for the workspace's folder in a command line.
pub const WORKSPACE_MARK: &str = "{workspace}";
pub const WORKSPACE_VARIABLE: &str = "EVALHARNESS_WORKSPACE";

pub(super) fn names_workspace(argv: &[String]) -> bool {
    argv.iter().any(|word| word.contains(WORKSPACE_MARK))
}

#[derive(Clone, Copy)]
pub struct ToolContext<'a> {
    pub environment: &'a Environment,
    /// The folder of the trial's workspace, if it has one.
    pub workspace: Option<&'a Path>,
    pub sessions: &'a McpConnections,
}

impl ToolContext<'_> {
    /// A user's program, told where the workspace is.
    pub(super) fn program(&self, argv: &[String], folder: &Path) -> Program {
        let Some(workspace) = self.workspace else { return Program::new(argv, folder, self.environment) };
        let path = workspace.to_string_lossy();
        let argv: Vec<_> = argv.iter().map(|word| word.replace(WORKSPACE_MARK, &path)).collect();
        let mut program = Program::new(&argv, folder, self.environment);
        program.command().env(WORKSPACE_VARIABLE, workspace);
        program
    }
}
