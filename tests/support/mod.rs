//! What end-to-end tests share: a temporary project for the real binary, and a scripted server.
//!
//! ```ignore
//! let server = Server::start(|_| Answer::text("It is in transit."));
//! let project = Project::new();
//! project.write("suites/a.yaml", server.suite("cases: [{ name: a, input: Where?, expect: [{ contains: transit }] }]"));
//! let ran = project.run("run --record").exits(0);
//! insta::assert_snapshot!(ran.shown());
//! assert_eq!(server.take().len(), 1);
//! ```

mod answer;
mod git;
mod project;
mod server;
pub mod vendor;

use std::time::{Duration, Instant};

pub use answer::{Answer, Latch};
pub use git::{commit, git, git_init};
pub use project::{Project, Ran, Running, steady};
pub use server::{Seen, Server, closed_url};

/// Polls until `done`. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// A hang-up is ignored under `nohup`, and Ctrl-C in a script's background job. A child would rightly inherit that.
#[cfg(unix)]
pub fn stop_ignoring_signals() {
    use nix::sys::signal::{SIGHUP, SIGINT, SigHandler, signal};
    for ignored in [SIGHUP, SIGINT] {
        // SAFETY: the default action runs no code of ours.
        unsafe { signal(ignored, SigHandler::SigDfl) }.unwrap();
    }
}
