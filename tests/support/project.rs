//! A temporary folder in which the real binary runs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::wait_until;

/// The only variables that reach the binary, so that no real key or base URL can.
const INHERITED: &[&str] = &["PATH", "SYSTEMROOT", "TMPDIR", "TEMP", "LLVM_PROFILE_FILE"];

pub struct Project {
    _folder: TempDir,
    root: PathBuf,
}

/// The binary at work. Dropping it kills it.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    root: PathBuf,
}

#[derive(Debug)]
pub struct Ran {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    root: PathBuf,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { root: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).expect(relative)
    }

    /// Replaces text that the file must hold.
    #[track_caller]
    pub fn edit(&self, relative: &str, old: &str, new: &str) -> &Self {
        let content = self.read(relative);
        assert!(content.contains(old), "{relative} does not hold {old:?}");
        self.write(relative, content.replace(old, new))
    }

    /// Copies a file or folder of this repository to the same place in the project.
    pub fn copy(&self, relative: &str) -> &Self {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
        for (name, content) in files_under(repository, &repository.join(relative)) {
            self.write(&name, content);
        }
        self
    }

    /// Every file with its content, by relative path.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        files_under(&self.root, &self.root)
    }

    /// The binary with `line` split at its spaces. Add variables or other arguments, then [`Self::start`] it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evalharness"));
        command.args(line.split_whitespace()).current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("HOME", &self.root).env("TZ", "UTC");
        command
    }

    pub fn start(&self, command: &mut Command) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Running { child: command.spawn().unwrap(), stdout, stderr, root: self.root.clone() }
    }

    pub fn spawn(&self, line: &str) -> Running {
        self.start(&mut self.command(line))
    }

    pub fn run(&self, line: &str) -> Ran {
        self.spawn(line).wait()
    }

    pub fn run_with(&self, line: &str, variables: &[(&str, &str)]) -> Ran {
        self.start(self.command(line).envs(variables.iter().copied())).wait()
    }

    pub fn run_with_input(&self, line: &str, input: &str) -> Ran {
        let mut file: File = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
        self.start(self.command(line).stdin(file)).wait()
    }
}

fn files_under(root: &Path, path: &Path) -> BTreeMap<String, Vec<u8>> {
    if path.is_dir() {
        return path
            .read_dir()
            .unwrap()
            .flat_map(|entry| files_under(root, &entry.unwrap().path()))
            .collect();
    }
    let name = path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
    let content = fs::read(path).expect(&name);
    [(name, content)].into()
}

impl Running {
    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Ran {
        wait_until("evalharness exits", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code();
        Ran { code, stdout: self.stdout(), stderr: self.stderr(), root: self.root.clone() }
    }

    /// As `kill -9` does.
    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.wait()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// Presses Ctrl-C, and again if it waits for calls.
    #[cfg(unix)]
    pub fn interrupt(mut self) -> Ran {
        self.signal(nix::sys::signal::SIGINT);
        super::wait_until("an end or a wait", || self.has_ended() || self.stderr().contains("Ctrl-C again"));
        if !self.has_ended() {
            self.signal(nix::sys::signal::SIGINT);
        }
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.all());
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.all().contains(text), "{text:?} is not in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.all().contains(text), "{text:?} is in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.all()))
    }

    /// The `volatile` lines that the report says to paste.
    #[track_caller]
    pub fn volatile_lines(&self) -> String {
        let lines = &self.stdout[self.stdout.find("volatile: [\n").expect(&self.stdout)..];
        lines[..lines.find("\n  ]\n").expect(lines)].to_owned() + "\n  ]\n"
    }

    /// Stdout, then stderr.
    pub fn all(&self) -> String {
        match self.stderr.as_str() {
            "" => self.stdout.clone(),
            stderr => format!("{}--- stderr\n{stderr}", self.stdout),
        }
    }

    /// All that it printed, fit for a snapshot.
    pub fn shown(&self) -> String {
        steady(&self.all().replace(self.root.to_str().unwrap(), "[project]"))
    }
}

/// Replaces what differs between runs: ids, times, durations and ports.
pub fn steady(text: &str) -> String {
    static FILTERS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
        [
            (r"\b[0-9a-f]{12}\b", "[trace id  ]"),
            (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?", "[time]"),
            (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
            // The padding before a duration depends on its width.
            (r" {2,}\d[\d.,]* (ms|s|min \d\d s)\b", "  [duration]"),
            (r"\b\d[\d.,]* (ms|s|min \d\d s)\b", "[duration]"),
            (r#"_ms": ?\d+"#, r#"_ms": "[ms]""#),
        ]
        .map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in))
    });
    FILTERS
        .iter()
        .fold(text.to_owned(), |text, (pattern, stand_in)| pattern.replace_all(&text, *stand_in).into_owned())
}
