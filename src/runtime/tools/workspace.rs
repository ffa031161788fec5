//! A trial's workspace, as the steps so far have left it.

use std::borrow::Cow;
use std::io;

use crate::chat::Digest;
use crate::runtime::{Halt, Runtime};
use crate::tool::{Disk, Tree, Workspace};

/// The workspace for the length of one call. Calls take turns, so that each change is one call's.
pub(super) struct HeldWorkspace<'a> {
    pub runtime: &'a Runtime,
    pub workspace: &'a Workspace,
    /// `None` until a program needs it.
    pub disk: tokio::sync::MutexGuard<'a, Option<Disk>>,
}

pub(super) fn unusable(error: io::Error) -> Halt {
    Halt::Error(format!("cannot set up the workspace: {error}"))
}

/// Puts back the secrets that this run knows. With `needs_all`, one that it does not know is an error.
pub(super) fn reveal_files(runtime: &Runtime, tree: &mut Tree, needs_all: bool) -> Result<(), Halt> {
    runtime.with_masks(|masks| {
        tree.rewrite(|text| {
            if needs_all {
                masks.check_restorable(text)?;
            }
            Ok(match masks.reveal_text(text) {
                Cow::Owned(restored) => Some(restored),
                Cow::Borrowed(_) => None,
            })
        })
    })
}

impl HeldWorkspace<'_> {
    pub fn digest(&self) -> Digest {
        self.runtime.with_steps(|steps| self.workspace.digest(steps))
    }

    /// The files with their secrets put back.
    pub fn tree(&self) -> Result<Tree, Halt> {
        let mut tree = self.runtime.with_steps(|steps| self.workspace.after(steps)).map_err(unusable)?;
        reveal_files(self.runtime, &mut tree, true)?;
        Ok(tree)
    }

    /// Puts the files on disk, whether the steps that changed them were played or live.
    pub fn lay_out(&mut self) -> Result<&mut Disk, Halt> {
        let tree = self.tree()?;
        let disk = self.disk.take().map_or_else(Disk::create, Ok).map_err(unusable)?;
        let disk = self.disk.insert(disk);
        disk.lay_out(tree).map_err(unusable)?;
        Ok(disk)
    }
}
