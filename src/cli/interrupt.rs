//! Runs a command's asynchronous work, and turns Ctrl-C into cancellation.

use std::io;
use std::time::Duration;

use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

/// How long calls that are already paid for get to come back.
const GRACE: Duration = Duration::from_secs(2);

pub(super) fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    run(Builder::new_multi_thread(), work)
}

/// For light work, where waking another thread costs more than it saves.
pub(super) fn block_on_one_thread<T>(work: impl Future<Output = T>) -> io::Result<T> {
    run(Builder::new_current_thread(), work)
}

fn run<T>(mut builder: Builder, work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = builder.enable_all().build()?;
    let value = runtime.block_on(work);
    // A blocked read of the terminal or a name lookup must not hold up the exit.
    runtime.shutdown_background();
    Ok(value)
}

/// The first signal cancels `stop`. A second one, or the end of the grace period, cancels `abort`.
pub(super) fn watch(stop: CancellationToken, abort: CancellationToken) -> io::Result<()> {
    let mut signals = Signals::listen()?;
    tokio::spawn(async move {
        signals.next().await;
        stop.cancel();
        _ = tokio::time::timeout(GRACE, signals.next()).await;
        abort.cancel();
    });
    Ok(())
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
