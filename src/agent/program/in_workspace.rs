//! Starts a program in its copy of the workspace, although its command is written for the suite's folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Program, Variables};
use crate::tool::{WORKSPACE_MARK, WORKSPACE_VARIABLE};

const SUITE_MARK: &str = "{suite}";

impl Program {
    /// The command, with the full path of each file that it names in the suite's folder.
    pub(super) fn argv_in(&self, workspace: &Path) -> Vec<String> {
        let suite = self.suite_folder();
        let found = |word: &str| {
            let path = suite.join(word);
            // A bare word that names a folder may well be a subcommand, and `.` is where the program runs.
            let is_path = word == ".." || word.contains(std::path::is_separator) && word != "./";
            (path.is_file() || is_path && path.is_dir()).then(|| path.to_string_lossy().into_owned())
        };
        let located = |word: &String| {
            let option = word.split_once('=').filter(|_| word.starts_with('-'));
            let option = option.and_then(|(name, value)| Some(format!("{name}={}", found(value)?)));
            option.or_else(|| found(word)).unwrap_or_else(|| self.filled(word, workspace))
        };
        self.argv.iter().map(located).collect()
    }

    /// The variables to set over all others. `of_case` are the case's own, and `inherited` reads the rest.
    pub(super) fn variables_in<'a>(
        &self,
        workspace: &Path,
        of_case: &Variables,
        inherited: impl Fn(&str) -> Option<&'a str>,
    ) -> Variables {
        let written = self.env.iter().chain(of_case);
        let mut set: Variables =
            written.map(|(name, value)| (name.clone(), self.filled(value, workspace))).collect();
        set.retain(|name, value| of_case.get(name).or(self.env.get(name)) != Some(value));
        for name in ["PWD", WORKSPACE_VARIABLE] {
            set.insert(name.into(), workspace.to_string_lossy().into_owned());
        }
        if self.runs_own_module() {
            let earlier = set.get("PYTHONPATH").map(String::as_str).or_else(|| inherited("PYTHONPATH"));
            let folders =
                [self.suite_folder()].into_iter().chain(earlier.into_iter().flat_map(std::env::split_paths));
            let joined = std::env::join_paths(folders).ok().map(OsString::into_string);
            set.extend(joined.and_then(Result::ok).map(|joined| ("PYTHONPATH".into(), joined)));
        }
        set
    }

    /// Whether it is `python -m` with a module in the suite's folder, which Python looks for where it runs.
    fn runs_own_module(&self) -> bool {
        let module = self.argv.iter().skip_while(|word| *word != "-m").nth(1);
        let top = module.and_then(|module| module.split('.').next()).map(|top| self.suite_folder().join(top));
        top.is_some_and(|top| top.is_dir() || top.with_extension("py").is_file())
    }

    fn filled(&self, text: &str, workspace: &Path) -> String {
        let text = text.replace(SUITE_MARK, &self.suite_folder().to_string_lossy());
        text.replace(WORKSPACE_MARK, &workspace.to_string_lossy())
    }

    fn suite_folder(&self) -> PathBuf {
        let folder = std::path::absolute(self.folder.join(".")).unwrap_or_else(|_| self.folder.clone());
        folder.components().collect()
    }
}
