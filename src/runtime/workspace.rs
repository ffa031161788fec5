//! Runs a tool for real on the trial's workspace, and finds what it changed.

use std::io;

use serde_json::Value;

use super::{Halt, Runtime};
use crate::chat::Json;
use crate::runtime::TapeError;
use crate::tool::{Backend, Disk, Output, Site, StartError, Tool, Tree, Workspace};
use crate::trace::FileChange;

/// The workspace for the length of one call. Calls take turns, so that each change is one call's.
pub(super) struct Held<'a> {
    pub workspace: &'a Workspace,
    /// `None` until a program needs it.
    disk: tokio::sync::MutexGuard<'a, Option<Disk>>,
}

pub(super) type Ran = Result<(Output, Vec<FileChange>), StartError>;

fn unusable(error: io::Error) -> Halt {
    Halt::Error(format!("cannot set up the workspace: {error}"))
}

impl Runtime {
    /// The workspace, if the case has one that `backend` can reach.
    pub(super) async fn hold_workspace(&self, backend: &Backend) -> Option<Held<'_>> {
        let workspace = self.tools.setting.workspace.as_ref().filter(|_| backend.is_local())?;
        Some(Held { workspace, disk: self.tool_state.disk.lock().await })
    }

    pub(super) fn site<'a>(&'a self, disk: Option<&'a Disk>) -> Site<'a> {
        let (environment, sessions) = (&self.services.environment, &self.tool_state.sessions);
        Site { environment, workspace: disk.map(Disk::path), sessions }
    }

    /// Puts the files on disk as the steps so far have left them, played or live.
    pub(super) fn materialise<'a>(&self, held: &'a mut Held<'_>) -> Result<&'a mut Disk, Halt> {
        let mut tree = self.tree(held)?;
        let restored = self.tape.with_masks(|masks| {
            tree.rewrite(|text| {
                let json = Json::of(text);
                masks.restore(json.as_str()).map(|restored| serde_json::from_str(&restored).ok())
            })
        });
        restored.map_err(TapeError::from)?;
        let disk = held.disk.take().map_or_else(Disk::create, Ok).map_err(unusable)?;
        let disk = held.disk.insert(disk);
        disk.lay_out(tree).map_err(unusable)?;
        Ok(disk)
    }

    fn tree(&self, held: &Held<'_>) -> Result<Tree, Halt> {
        self.tape.with_steps(|steps| held.workspace.after(steps)).map_err(unusable)
    }

    /// `begin` is called once nothing but the tool is left to fail.
    pub(super) async fn execute(
        &self,
        tool: &Tool,
        arguments: &Value,
        held: Option<&mut Held<'_>>,
        begin: impl FnOnce() -> Result<(), Halt>,
    ) -> Result<Ran, Halt> {
        if let (Some(held), Some(Backend::Files(files))) = (&held, &tool.backend) {
            return Ok(Ok(files.run(&self.tree(held)?, arguments)));
        }
        let disk = held.map(|held| self.materialise(held)).transpose()?;
        begin()?;
        let ran = tool.run(arguments, self.site(disk.as_deref())).await;
        let Some(disk) = disk else { return Ok(ran.map(|output| (output, Vec::new()))) };
        Ok(match (ran, disk.changes()) {
            (Err(error), _) => Err(StartError(disk.without_path(&error.0))),
            (Ok(output), Ok(changes)) => {
                Ok((Output { content: disk.without_path(&output.content), ..output }, changes))
            }
            (Ok(_), Err(cause)) => {
                let content = format!("The call's changes to the workspace were undone: {cause}");
                Ok((Output { content, is_error: true }, Vec::new()))
            }
        })
    }
}
