//! Looks at the workspace's files, as the trace's changes have left them.

use std::borrow::Cow;

use super::scope::Scope;
use super::verdict::Claim;
use crate::tool::Workspace;
use crate::trace::FileKind;

/// What a trial's files were before its first step.
#[derive(Clone, Copy)]
pub struct StartingFiles<'a> {
    pub workspace: &'a Workspace,
}

#[derive(Clone, Copy, Debug)]
pub enum FileState {
    Exists,
    Unchanged,
}

fn find<'a>(scope: &Scope<'a>, path: &str) -> Option<(FileKind, Cow<'a, [u8]>)> {
    scope.evidence.files?.workspace.find(scope.so_far, path)
}

/// A file's text with `\n` for every line end, or why there is none.
pub(super) fn text(scope: &Scope<'_>, path: &str) -> Result<String, String> {
    match find(scope, path) {
        Some((FileKind::Plain | FileKind::Executable, content)) => {
            Ok(String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
        }
        Some(_) => Err(format!("{path} is a folder or a link")),
        None => Err(format!("no file {path}")),
    }
}

pub(super) struct FileIs<'a> {
    pub path: &'a str,
    pub state: FileState,
    pub scope: &'a Scope<'a>,
}

impl FileIs<'_> {
    fn is_unchanged(&self) -> bool {
        let start = self.scope.evidence.files.and_then(|files| files.workspace.find(&[], self.path));
        start == find(self.scope, self.path)
    }
}

impl Claim for FileIs<'_> {
    fn holds(&self) -> Result<bool, String> {
        Ok(match self.state {
            FileState::Exists => find(self.scope, self.path).is_some(),
            FileState::Unchanged => self.is_unchanged(),
        })
    }

    fn expected(&self, wanted: bool) -> String {
        let verbs = match self.state {
            FileState::Exists => ["exists", "does not exist"],
            FileState::Unchanged => ["is unchanged", "is changed"],
        };
        format!("the file {} {}", self.path, verbs[usize::from(!wanted)])
    }

    fn actual(&self, _: bool) -> String {
        let what = match find(self.scope, self.path) {
            None => "there is no such file",
            Some(_) if self.is_unchanged() => "it is there, as at the start",
            Some(_) => "the agent wrote it",
        };
        what.into()
    }
}
