//! Starts a program in its copy of the workspace, although its command is written for the suite's folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Program, Variables};
use crate::tool::{WORKSPACE_MARK, WORKSPACE_VARIABLE, Workspace, tidy_path};

const SUITE_MARK: &str = "{suite}";
const LIST_SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };

impl Program {
    /// A word of its command or variables that names a file both from the suite's folder and in the
    /// workspace, with how to write the copy's.
    pub fn ambiguous_in(&self, workspace: &Workspace) -> Option<(&str, String)> {
        let paths =
            self.env.values().flat_map(|value| value.split(LIST_SEPARATOR)).filter(|word| is_path(word));
        let mut words = self.argv.iter().map(|word| split_option(word).1).chain(paths);
        words.find_map(|word| {
            let original = self.in_suite(word)?;
            let namesake = tidy_path(word).ok().filter(|path| workspace.find(&[], path).is_some());
            let copy =
                namesake.or_else(|| Some(workspace.copy_of(original.as_ref())?.display().to_string()))?;
            Some((word, format!("{WORKSPACE_MARK}/{copy}").trim_end_matches('/').to_owned()))
        })
    }

    /// The command, with the full path of each file that it names in the suite's folder.
    pub(super) fn argv_in(&self, workspace: &Path) -> Vec<String> {
        let located = |word: &String| {
            let (option, value) = split_option(word);
            option.to_owned() + &self.in_suite(value).unwrap_or_else(|| self.filled(value, workspace))
        };
        self.argv.iter().map(located).collect()
    }

    /// The variables to set over all others. A case's own may come from a dataset, and stay as they are.
    pub(super) fn variables_in<'a>(
        &self,
        workspace: &Path,
        of_case: &Variables,
        inherited: impl Fn(&str) -> Option<&'a str>,
    ) -> Variables {
        let located = |value: &str| {
            let word = |word| {
                is_path(word)
                    .then(|| self.in_suite(word))
                    .flatten()
                    .unwrap_or_else(|| self.filled(word, workspace))
            };
            value.split(LIST_SEPARATOR).map(word).collect::<Vec<_>>().join(LIST_SEPARATOR)
        };
        let written = self.env.iter().filter(|(name, _)| !of_case.contains_key(*name));
        let mut set: Variables = written.map(|(name, value)| (name.clone(), located(value))).collect();
        set.retain(|name, value| self.env.get(name) != Some(value));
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

    /// The full path of what a word names in the suite's folder. A bare word that names a folder may well be
    /// a subcommand, and is left alone.
    fn in_suite(&self, word: &str) -> Option<String> {
        let path = self.suite_folder().join(word);
        (path.is_file() || is_path(word) && path.is_dir()).then(|| path.to_string_lossy().into_owned())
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

/// `.` is not among them, since it means wherever the program runs.
fn is_path(word: &str) -> bool {
    word == ".." || word.contains(std::path::is_separator) && word != "./"
}

/// `--name=value` as its two parts, and any other word as a value alone.
fn split_option(word: &str) -> (&str, &str) {
    word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1))
}
