//! The copy of the workspace that a program runs in.
//!
//! A replay runs the program again, so the program makes its own changes again. A wrapped tool does not
//! run, so what it changed is recorded with its result, and written when that result is played.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use super::Tools;
use super::workspace::{reveal_files, unusable};
use crate::runtime::{Begun, Halt, Lease};
use crate::tool::{Disk, Tree};
use crate::trace::{Gap, Step, ToolRun};

/// A worker keeps its own from one trial to the next. Dropping it removes the folder.
pub struct WorkingFolder {
    path: PathBuf,
    disk: Mutex<Disk>,
}

impl WorkingFolder {
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.disk.lock().expect("writing files does not panic")
    }
}

impl Tools<'_> {
    /// A folder with the case's starting files, if it has a workspace: `used` once more, or else a new one.
    pub fn open_folder(self, used: Option<Arc<WorkingFolder>>) -> Result<Option<Arc<WorkingFolder>>, Halt> {
        let Some(workspace) = &self.setting().workspace else { return Ok(None) };
        let folder = match used {
            Some(used) => {
                // After an error here, the folder is emptied and filled anew.
                _ = used.disk().read();
                used
            }
            None => {
                let disk = Disk::create().map_err(unusable)?;
                Arc::new(WorkingFolder { path: disk.path().to_owned(), disk: Mutex::new(disk) })
            }
        };
        folder.disk().lay_out(workspace.start().clone()).map_err(unusable)?;
        Ok(Some(Arc::clone(self.state.folder.get_or_init(|| folder))))
    }

    /// Adds to the trace what has changed in the folder and no step says yet.
    pub fn note_files(self) {
        let (Some(folder), Some(workspace)) = (self.state.folder.get(), &self.setting().workspace) else {
            return;
        };
        let known = self.runtime.with_steps(|steps| workspace.after(steps));
        match known.and_then(|known| Ok(known.changes_to(&folder.disk().read()?))) {
            Ok(changes) if changes.is_empty() => {}
            Ok(changes) => self.runtime.add(Step::Files(changes)),
            Err(cause) => {
                self.runtime.add_gap(Gap::Files);
                self.runtime.note("workspace", cause.to_string());
            }
        }
    }

    /// Begins a call to a wrapped function, which may read and write the folder.
    pub(super) fn begin_in_folder(
        self,
        mut asked: ToolRun,
        is_repeatable: bool,
    ) -> Result<Begun<Arc<ToolRun>>, Halt> {
        let (Some(folder), Some(workspace)) = (self.state.folder.get(), &self.setting().workspace) else {
            return self.runtime.begin_tool(asked, is_repeatable);
        };
        asked.definition = workspace.digest(&[]);
        let mut begun = self.runtime.begin_tool(asked, is_repeatable)?;
        match &mut begun {
            Begun::Live(lease) => lease.files = Some(folder.disk().read().map_err(unreadable)?),
            Begun::Played(run) if run.changes.is_empty() => {}
            Begun::Played(run) => {
                let mut written = Tree::default();
                run.changes.iter().try_for_each(|change| written.apply(change)).map_err(unusable)?;
                reveal_files(self.runtime, &mut written, self.runtime.can_buy())?;
                let mut disk = folder.disk();
                let mut files = disk.read().map_err(unreadable)?;
                run.changes
                    .iter()
                    .try_for_each(|change| files.apply(&written.as_in(change)))
                    .map_err(unusable)?;
                disk.lay_out(files).map_err(unusable)?;
            }
        }
        Ok(begun)
    }

    /// `ran` is the lease's call with the result that the program's function gave.
    pub fn finish_own(self, lease: &Lease, mut ran: ToolRun) -> Result<Arc<ToolRun>, Halt> {
        if let Some((folder, before)) = self.state.folder.get().zip(lease.files.as_ref()) {
            match folder.disk().read() {
                Ok(after) => ran.changes = before.changes_to(&after),
                Err(cause) => return Err(self.runtime.fail_tool(ran, unreadable(cause).to_string())),
            }
        }
        self.runtime.finish_tool(lease, ran)
    }
}

fn unreadable(cause: io::Error) -> Halt {
    Halt::Error(format!("cannot follow what a wrapped tool does to the workspace: {cause}"))
}
