//! Runs a user's program so that nothing it starts outlives it.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::future::maybe_done;
use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, timeout};

pub use super::unread_input::UnreadInput;
use super::{ConnectionGuard, StartError};
use crate::upstream::Environment;

/// How much of the end of stderr is kept.
const TAIL_BYTES: usize = 4096;

/// How long output may go on arriving after the program has exited.
const LINGER: Duration = Duration::from_millis(250);

/// A program that is ready to start.
pub struct Program {
    name: String,
    command: Command,
    is_forbidden: bool,
    guard: ConnectionGuard,
    /// Set when its input is watched.
    stdin: Option<ChildStdin>,
}

/// A running program and all that it starts. Dropping it kills them all.
pub struct Group(Box<dyn ChildWrapper>);

/// A program, however it was started. Dropping it kills the program and all that it starts.
pub trait Running {
    fn exit(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + Send;
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    pub stdout_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(ExitStatus),
    TimedOut,
    TooMuchOutput,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub exit: Exit,
    pub stdout: String,
    /// Only the last few kilobytes.
    pub stderr: String,
    /// About when it read its input, or else when it started.
    pub read_at: Instant,
}

/// The end of a stream.
#[derive(Debug, Default)]
pub struct Tail(Vec<u8>);

/// What to start for `name`. Windows itself tries only `.exe`, and there `npx` and its kin are `.cmd` files.
#[cfg(windows)]
pub fn executable(name: &Path, folder: &Path, environment: &Environment) -> PathBuf {
    let paths = environment.iter().filter(|(variable, _)| variable.eq_ignore_ascii_case("PATH"));
    let folders = paths.map(|(_, folders)| folders).collect::<Vec<_>>().join(";");
    // A name that is not found is left for the start to report.
    which::which_in(name, Some(folders), folder).unwrap_or_else(|_| name.to_owned())
}

#[cfg(not(windows))]
pub fn executable(name: &Path, _folder: &Path, _: &Environment) -> PathBuf {
    name.to_owned()
}

impl Program {
    /// The program runs in `folder`. It is looked for there, then on `PATH`.
    pub fn new(argv: &[impl AsRef<OsStr>], folder: &Path, environment: &Environment) -> Self {
        let name = argv.first().map_or(Path::new(""), Path::new);
        let folder = std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.to_owned());
        let local = executable(&folder.join(name), &folder, environment);
        let mut command =
            Command::new(if local.is_file() { local } else { executable(name, &folder, environment) });
        command.args(argv.iter().skip(1)).current_dir(folder);
        // The process's own variables are inherited; setting `PATH` again would force a slow fork.
        command.envs(environment.iter().filter(|(name, value)| std::env::var(name).as_deref() != Ok(value)));
        // There Python would read our UTF-8 in the system's code page, and misread all but ASCII.
        if cfg!(windows) && environment.get("PYTHONUTF8").is_none() {
            command.env("PYTHONUTF8", "1");
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (name, is_forbidden) = (name.display().to_string(), environment.forbids_programs());
        Self { name, command, is_forbidden, guard: ConnectionGuard::default(), stdin: None }
    }

    #[must_use]
    pub fn guarded(self, guard: ConnectionGuard) -> Self {
        Self { guard, ..self }
    }

    /// For setting more variables or another working folder. The three streams must stay piped.
    pub fn command(&mut self) -> &mut Command {
        &mut self.command
    }

    pub fn watch_input(&mut self) -> Result<UnreadInput, StartError> {
        let watched = UnreadInput::of(&mut self.command);
        let (unread, stdin) =
            watched.map_err(|error| StartError(format!("cannot start `{}`: {error}", self.name)))?;
        self.stdin = stdin;
        Ok(unread)
    }

    /// Starts it in a process group of its own (on Windows, a job).
    pub fn spawn(self) -> Result<(Group, Pipes), StartError> {
        let mut command = CommandWrap::from(self.command);
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let failed =
            |cause: &dyn std::fmt::Display| StartError(format!("cannot start `{}`: {cause}", self.name));
        if self.is_forbidden {
            return Err(failed(&"this command only reads"));
        }
        let mut group = Group(self.guard.start(|| command.spawn()).map_err(|error| failed(&error))?);
        match (self.stdin.or(group.0.stdin().take()), group.0.stdout().take(), group.0.stderr().take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok((group, Pipes { stdin, stdout, stderr })),
            _ => Err(failed(&"its streams are not piped")),
        }
    }

    /// Gives it `input` and waits for it to exit. Dropping the future kills the group.
    pub async fn run(self, input: &[u8], limits: Limits) -> Result<Finished, StartError> {
        let (group, pipes) = self.spawn()?;
        pipes.attend(group, input, limits).await
    }
}

impl Pipes {
    /// Feeds and reads a program until it exits or passes a limit, and then drops `group`.
    pub async fn attend(
        self,
        mut group: impl Running,
        input: &[u8],
        limits: Limits,
    ) -> Result<Finished, StartError> {
        let Self { mut stdin, stdout, stderr } = self;
        let (mut printed, mut tail) = (Vec::new(), Tail::default());
        let (unread, mut read_at) = (UnreadInput::behind(&stdin), Instant::now());
        let exit = {
            let mut stdout = stdout.take(limits.stdout_bytes as u64 + 1);
            let mut drain = pin!(maybe_done(async {
                // A program need not read its input, so a broken pipe is no failure.
                let feed = async move {
                    _ = stdin.write_all(input).await;
                    Ok(())
                };
                let read = async {
                    _ = stdout.read_to_end(&mut printed).await;
                    if stdout.limit() == 0 { Err(Exit::TooMuchOutput) } else { Ok(()) }
                };
                let follow = async {
                    tail.follow(stderr).await;
                    Ok(())
                };
                tokio::try_join!(feed, read, follow)
            }));
            let flooded = async {
                drain.as_mut().await;
                if drain.as_mut().output_mut().is_some_and(|drained| drained.is_ok()) {
                    std::future::pending::<()>().await;
                }
            };
            let exit = tokio::select! {
                biased;
                () = flooded => Exit::TooMuchOutput,
                never = unread.follow(&mut read_at) => never,
                waited = timeout(limits.time, group.exit()) => match waited {
                    Ok(status) => Exit::Status(status.map_err(|error| StartError(error.to_string()))?),
                    Err(_) => Exit::TimedOut,
                },
            };
            drop(unread);
            // Something that it left running may hold the pipes open, and may have left the group.
            if matches!(exit, Exit::Status(_)) {
                _ = timeout(LINGER, drain.as_mut()).await;
            }
            drop(group);
            _ = timeout(LINGER, drain.as_mut()).await;
            drain.take_output().and_then(Result::err).unwrap_or(exit)
        };
        printed.truncate(limits.stdout_bytes);
        let stdout = String::from_utf8_lossy(&printed);
        // So that a program gives the same answer on every system.
        let stdout = if cfg!(windows) { stdout.replace("\r\n", "\n") } else { stdout.into_owned() };
        Ok(Finished { exit, stdout, stderr: tail.text(), read_at })
    }
}

impl Group {
    /// Waits for the program itself, not for what it left running.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }
}

impl Running for Group {
    async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.wait().await
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        _ = self.0.start_kill();
    }
}

impl Exit {
    pub fn success(self) -> bool {
        matches!(self, Self::Status(status) if status.success())
    }

    /// What the program did, in the same words on every system: `exited with code 2`.
    pub fn describe(self, limits: Limits) -> String {
        match self {
            Self::Status(status) => match status.code() {
                Some(code) => format!("exited with code {code}"),
                None => "was killed by a signal".to_owned(),
            },
            Self::TimedOut => format!("timed out after {} s", limits.time.as_secs_f64()),
            Self::TooMuchOutput => format!("gave more than {} bytes of output", limits.stdout_bytes),
        }
    }
}

impl Tail {
    /// Reads until the stream ends. What was read stays if the future is dropped.
    pub async fn follow(&mut self, mut stream: impl AsyncRead + Unpin) {
        loop {
            self.0.reserve(TAIL_BYTES);
            if !matches!(stream.read_buf(&mut self.0).await, Ok(1..)) {
                return;
            }
            self.push(&[]);
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        if let Some(excess @ 1..) = self.0.len().checked_sub(TAIL_BYTES) {
            // Part of a key would no longer be recognised and masked.
            let word_end = self.0.iter().skip(excess).take(TAIL_BYTES / 2).position(u8::is_ascii_whitespace);
            self.0.drain(..excess + word_end.unwrap_or(0));
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}
