//! A program that stays alive and answers a line with a line.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::lines::{Answer, InputLine};
use crate::runtime::WorkingFolder;
use crate::tool::process::{Exit, Group, Pipes, Program, Tail, UnreadInput};
use crate::tool::{StartError, Tool};

/// How long it gets to exit once one of its streams has closed.
const PARTING: Duration = Duration::from_secs(2);

/// How long its output may go on arriving after it has exited.
const LINGER: Duration = Duration::from_millis(250);

/// Dropping it kills the program and all that it started.
pub(super) struct Worker {
    group: Group,
    stdin: ChildStdin,
    pub input: Arc<UnreadInput>,
    stdout: Lines,
    stderr: ChildStderr,
    logged: Tail,
    /// Last, so that the program ends before its folder goes.
    pub folder: Option<Arc<WorkingFolder>>,
}

struct Lines {
    stream: BufReader<ChildStdout>,
    /// The part of a line that has arrived.
    line: Vec<u8>,
    /// The lines that were no answer.
    stray: Tail,
}

impl Worker {
    pub fn start(
        mut program: Program,
        input: Arc<UnreadInput>,
        folder: Option<Arc<WorkingFolder>>,
    ) -> Result<Self, StartError> {
        // Python holds back what it prints to a pipe, so its answer would never arrive.
        program.command().env("PYTHONUNBUFFERED", "1");
        let (group, Pipes { stdin, stdout, stderr }) = program.spawn()?;
        let stdout = Lines { stream: BufReader::new(stdout), line: Vec::new(), stray: Tail::default() };
        Ok(Self { group, stdin, input, stdout, stderr, logged: Tail::default(), folder })
    }

    /// An error means that it can answer no more; it holds the exit, if there was one.
    pub async fn ask(&mut self, question: &InputLine<'_>) -> Result<Answer, Option<Exit>> {
        let Self { group, stdin, input, stdout, stderr, logged, .. } = self;
        // What it printed before it was asked cannot be the answer.
        while let Some(Ok(line)) = stdout.next().now_or_never() {
            stdout.stray.push(line.as_bytes());
        }
        let listen = async {
            logged.follow(&mut *stderr).await;
            std::future::pending().await
        };
        let feed = async {
            // If the pipe is broken, the worker has exited, and that is reported instead.
            _ = stdin.write_all(&question.line()).await;
            _ = stdin.flush().await;
            input.note_sent();
            std::future::pending().await
        };
        let hear = async {
            let mut answer = pin!(stdout.answer(question.trial));
            tokio::select! {
                answer = &mut answer => match answer {
                    Err(None) => Err(timeout(PARTING, group.wait()).await.ok().and_then(Result::ok).map(Exit::Status)),
                    answer => answer,
                },
                // Something that it started may hold its stdout open.
                status = group.wait() => match timeout(LINGER, answer).await {
                    Ok(Ok(answer)) => Ok(answer),
                    _ => Err(status.ok().map(Exit::Status)),
                },
            }
        };
        let heard = tokio::select! {
            biased;
            never = listen => never,
            never = feed => never,
            heard = hear => heard,
        };
        if heard.is_err() {
            _ = timeout(LINGER, logged.follow(stderr)).await;
        }
        heard
    }

    /// The end of all that it has printed, answers aside, since this was last called.
    pub fn take_log(&mut self) -> String {
        std::mem::take(&mut self.stdout.stray).text() + &std::mem::take(&mut self.logged).text()
    }

    /// Closes its input and gives it a moment to tidy up.
    pub async fn dismiss(self) {
        let Self { folder: _folder, mut group, stdin, stdout, stderr, mut logged, .. } = self;
        drop(stdin);
        let Lines { stream, mut stray, .. } = stdout;
        let drain = async {
            tokio::join!(logged.follow(stderr), stray.follow(stream));
            std::future::pending::<()>().await;
        };
        tokio::select! {
            _ = timeout(PARTING, group.wait()) => {}
            () = drain => {}
        }
    }
}

impl Lines {
    async fn answer(&mut self, trial: &str) -> Result<Answer, Option<Exit>> {
        loop {
            let line = self.next().await?;
            match Answer::read(&line, trial) {
                Some(answer) => return Ok(answer),
                None => self.stray.push(line.as_bytes()),
            }
        }
    }

    /// Dropping the future loses nothing.
    async fn next(&mut self) -> Result<String, Option<Exit>> {
        let room = (Tool::MAX_OUTPUT_BYTES + 1).saturating_sub(self.line.len());
        _ = (&mut self.stream).take(room as u64).read_until(b'\n', &mut self.line).await;
        match self.line.len() {
            0 => Err(None),
            length if length > Tool::MAX_OUTPUT_BYTES => Err(Some(Exit::TooMuchOutput)),
            _ => Ok(String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned()),
        }
    }
}
