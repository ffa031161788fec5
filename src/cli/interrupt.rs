//! Runs a command's asynchronous work, and turns signals into cancellation.

use std::io;
use std::time::Duration;

use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

/// How long calls get after a request to end. Whoever sends one often kills the process at ten seconds.
const BEFORE_KILL: Duration = Duration::from_secs(8);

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

/// The first signal cancels `stop`, and the second `abort`. Only Ctrl-C waits for a second one.
pub(super) fn watch(stop: CancellationToken, abort: CancellationToken) -> io::Result<()> {
    let mut signals = Signals::listen()?;
    tokio::spawn(async move {
        let patience = if signals.next().await == Signal::SIGINT { Duration::MAX } else { BEFORE_KILL };
        stop.cancel();
        _ = tokio::time::timeout(patience, signals.next()).await;
        abort.cancel();
    });
    Ok(())
}

#[cfg(unix)]
pub(super) use nix::sys::signal::Signal;

#[cfg(unix)]
pub(super) struct Signals(Vec<(Signal, tokio::signal::unix::Signal)>);

#[cfg(unix)]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let hang_up = Some(Signal::SIGHUP).filter(|signal| !is_ignored(*signal));
        let listen = |kind: Signal| Ok((kind, signal(SignalKind::from_raw(kind as i32))?));
        [Signal::SIGINT, Signal::SIGTERM]
            .into_iter()
            .chain(hang_up)
            .map(listen)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        let waits = self.0.iter_mut().map(|(_, stream)| Box::pin(stream.recv()));
        let (_, index, _) = futures_util::future::select_all(waits).await;
        self.0[index].0
    }
}

/// `nohup` asks a process to outlive its terminal in this way.
#[cfg(unix)]
fn is_ignored(signal: Signal) -> bool {
    use nix::libc;
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only reads the present one.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut present) == 0
            && present.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
#[derive(PartialEq)]
#[allow(clippy::upper_case_acronyms)]
enum Signal {
    SIGINT,
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> Signal {
        self.0.recv().await;
        Signal::SIGINT
    }
}
