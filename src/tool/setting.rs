//! What one case's tools share: scripted approvals, the workspace and MCP servers.

use std::sync::Arc;

use super::{McpServer, Workspace};
use crate::chat::{Digest, Digester, Json};

#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The first that fits a question answers it.
    pub answers: Vec<ScriptedAnswer>,
    pub workspace: Option<Arc<Workspace>>,
    pub servers: Vec<Arc<McpServer>>,
}

/// A yes or no to each request for approval that holds `when`.
#[derive(Clone, Debug)]
pub struct ScriptedAnswer {
    pub when: String,
    pub granted: bool,
}

impl Setting {
    pub fn scripted_answer(&self, question: &str) -> Option<bool> {
        self.answers.iter().find(|answer| question.contains(&answer.when)).map(|answer| answer.granted)
    }

    /// Adds these settings to the digest `start`, which stays as it is if there are none.
    pub fn digest(&self, start: Digest) -> Digest {
        let start = self.workspace.iter().fold(start, |all, workspace| all.then(workspace.digest(&[])));
        let start = self.servers.iter().fold(start, |all, server| {
            let choices = Json::of(&(&server.only, &server.approval)).digest();
            all.then(server.definition).then(choices).then(server.faults.unwrap_or_default().digest())
        });
        self.answers.iter().fold(start, |all, ScriptedAnswer { when, granted }| {
            all.then(Digester::default().text(when).number((*granted).into()).finish())
        })
    }
}
