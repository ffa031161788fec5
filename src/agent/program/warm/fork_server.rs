//! This side of the lines that `fork_server.py` speaks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::pipe::OpenOptions;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use crate::tool::StartError;
use crate::tool::process::{Finished, Group, Limits, Pipes, Program, Running};

/// How long it gets to exit once its input has closed.
const PARTING: Duration = Duration::from_secs(2);

/// Dropping it kills the server.
pub(in crate::agent::program) struct ForkServer {
    group: Group,
    requests: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    /// What it was started with, beyond this process's own variables.
    variables: Changes,
    /// The fork that waits for the next trial, once it has been heard from.
    waiting: Option<Waiting>,
    /// What a cold start spends on the imports. It counts towards each trial's limit.
    import_time: Duration,
}

/// `None` removes a variable.
type Changes = BTreeMap<OsString, Option<OsString>>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    /// With the place in the program where its own work begins.
    Imported(String),
    Waiting(Waiting),
    Started,
    /// With why a fork cannot stand in for a cold start.
    Cold(String),
    /// With the status as `wait` gives it.
    Exited(i32),
}

#[derive(Deserialize)]
struct Waiting {
    pid: i32,
    /// Its descriptors for this side's ends of stdin, stdout and stderr.
    pipes: [i32; 3],
}

/// One trial's process, which leads a group of its own.
struct Fork<'a> {
    pid: Pid,
    server: &'a mut ForkServer,
}

fn changes(program: &mut Program) -> Changes {
    let variables = program.command().as_std().get_envs();
    variables.map(|(name, value)| (name.to_owned(), value.map(ToOwned::to_owned))).collect()
}

impl ForkServer {
    /// The error says why the program must start cold.
    pub(super) async fn start(mut program: Program) -> Result<Self, String> {
        let (variables, began) = (changes(&mut program), Instant::now());
        let (group, Pipes { stdin, stdout, .. }) = program.spawn().map_err(|error| error.0)?;
        let (replies, import_time) = (BufReader::new(stdout).lines(), Duration::ZERO);
        let mut server = Self { group, requests: stdin, replies, variables, waiting: None, import_time };
        if let Reply::Imported(place) = server.reply().await? {
            log::info!("the program's imports are shared by its trials, as far as {place}");
        }
        server.import_time = began.elapsed();
        server.waiting = Some(server.next_fork().await?);
        Ok(server)
    }

    /// Runs a fork in place of `program`. The outer error says why none was started.
    pub(super) async fn run(
        &mut self,
        program: &mut Program,
        input: &[u8],
        limits: Limits,
    ) -> Result<Result<Finished, StartError>, String> {
        let request = self.request(program);
        let Waiting { pid, pipes } = match self.waiting.take() {
            Some(waiting) => waiting,
            None => self.next_fork().await?,
        };
        let limits = Limits { time: limits.time.saturating_sub(self.import_time), ..limits };
        let fork = Fork { pid: Pid::from_raw(pid), server: self };
        let pipes = open_pipes(pid, pipes).map_err(|error| format!("its pipes cannot be opened: {error}"))?;
        fork.server.requests.write_all(request.as_bytes()).await.map_err(|error| error.to_string())?;
        match fork.server.reply().await? {
            Reply::Started => Ok(pipes.attend(fork, input, limits).await),
            _ => Err("its fork was ended".into()),
        }
    }

    /// Lets it exit by itself, so that it is waited for.
    pub(super) async fn dismiss(self) {
        let Self { mut group, requests, .. } = self;
        drop(requests);
        _ = tokio::time::timeout(PARTING, group.wait()).await;
    }

    /// The trial's folder, and how its variables differ from the server's.
    fn request(&self, program: &mut Program) -> String {
        let wanted = changes(program);
        let value = |changes: &Changes, name: &OsString| {
            changes.get(name).cloned().unwrap_or_else(|| std::env::var_os(name))
        };
        let names = wanted.keys().chain(self.variables.keys());
        let variables: BTreeMap<_, _> = names
            .filter(|name| value(&wanted, name) != value(&self.variables, name))
            .map(|name| (name.to_string_lossy(), value(&wanted, name).map(|text| text.display().to_string())))
            .collect();
        let folder = program.command().as_std().get_current_dir().map(|folder| folder.to_string_lossy());
        format!("{}\n", serde_json::json!({ "folder": folder, "variables": variables }))
    }

    /// Passes over what is left from a trial that was cut short.
    async fn next_fork(&mut self) -> Result<Waiting, String> {
        loop {
            if let Reply::Waiting(waiting) = self.reply().await? {
                return Ok(waiting);
            }
        }
    }

    async fn reply(&mut self) -> Result<Reply, String> {
        let line = self.replies.next_line().await.ok().flatten().unwrap_or_default();
        match serde_json::from_str(&line) {
            Ok(Reply::Cold(why)) => Err(why),
            Ok(reply) => Ok(reply),
            Err(_) => Err("its interpreter did not run the fork server".into()),
        }
    }
}

fn open_pipes(pid: i32, descriptors: [i32; 3]) -> io::Result<Pipes> {
    let [stdin, stdout, stderr] = descriptors.map(|descriptor| format!("/proc/{pid}/fd/{descriptor}"));
    let reader = |path| OpenOptions::new().open_receiver(path)?.into_nonblocking_fd();
    Ok(Pipes {
        stdin: ChildStdin::from_std(OpenOptions::new().open_sender(stdin)?.into_nonblocking_fd()?.into())?,
        stdout: ChildStdout::from_std(reader(stdout)?.into())?,
        stderr: ChildStderr::from_std(reader(stderr)?.into())?,
    })
}

impl Running for Fork<'_> {
    async fn exit(&mut self) -> io::Result<ExitStatus> {
        match self.server.reply().await {
            Ok(Reply::Exited(status)) => Ok(ExitStatus::from_raw(status)),
            _ => Err(io::Error::other("the process that forks the program's trials was ended")),
        }
    }
}

impl Drop for Fork<'_> {
    fn drop(&mut self) {
        _ = killpg(self.pid, Signal::SIGKILL);
    }
}
