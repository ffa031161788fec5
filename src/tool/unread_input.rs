//! Tells whether a program has yet to read what it was sent.

use std::io::{self, PipeReader};
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::process::{ChildStdin, Command};
use tokio::time::{Duration, Instant, sleep};

/// How often the pipe is looked into while a program starts.
const TICK: Duration = Duration::from_millis(5);

/// Looks into the pipe that is a program's standard input.
pub struct UnreadInput {
    /// `None` on Windows, where input always counts as read.
    pipe: Option<PipeReader>,
    is_sent: AtomicBool,
}

impl UnreadInput {
    /// Gives `command` a new pipe for its input, and returns the end to write to.
    #[cfg(unix)]
    pub(super) fn of(command: &mut Command) -> io::Result<(Self, Option<ChildStdin>)> {
        let (reader, writer) = io::pipe()?;
        command.stdin(reader.try_clone()?);
        let stdin = ChildStdin::from_std(std::os::fd::OwnedFd::from(writer).into())?;
        Ok((Self { pipe: Some(reader), is_sent: false.into() }, Some(stdin)))
    }

    #[cfg(not(unix))]
    pub(super) fn of(_: &mut Command) -> io::Result<(Self, Option<ChildStdin>)> {
        Ok((Self { pipe: None, is_sent: false.into() }, None))
    }

    /// Looks into a pipe that is about to be written to. Only Linux opens one again from that end.
    pub(super) fn behind(_stdin: &ChildStdin) -> Self {
        #[cfg(target_os = "linux")]
        let pipe = std::fs::File::open(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(_stdin)))
            .ok()
            .map(|file| std::os::fd::OwnedFd::from(file).into());
        #[cfg(not(target_os = "linux"))]
        let pipe = None;
        Self { pipe, is_sent: true.into() }
    }

    /// Keeps `unread_at` at the last time that the input was seen to be unread. It never returns.
    pub async fn follow<T>(&self, unread_at: &mut Instant) -> T {
        sleep(TICK).await;
        while self.remains() {
            *unread_at = Instant::now();
            sleep(TICK).await;
        }
        std::future::pending().await
    }

    /// Until this is called, an empty pipe means only that the input has not come.
    pub fn note_sent(&self) {
        self.is_sent.store(true, Ordering::SeqCst);
    }

    pub fn remains(&self) -> bool {
        self.pipe.as_ref().is_some_and(|pipe| !self.is_sent.load(Ordering::SeqCst) || holds_bytes(pipe))
    }
}

#[cfg(unix)]
fn holds_bytes(pipe: &PipeReader) -> bool {
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let mut polled = [PollFd::new(std::os::fd::AsFd::as_fd(pipe), PollFlags::POLLIN)];
    poll(&mut polled, PollTimeout::ZERO).is_ok()
        && polled[0].revents().is_some_and(|events| events.contains(PollFlags::POLLIN))
}

#[cfg(not(unix))]
fn holds_bytes(_: &PipeReader) -> bool {
    false
}
