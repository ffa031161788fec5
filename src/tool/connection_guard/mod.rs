//! Keeps a program, and all that it starts, from opening TCP connections to other machines.
//!
//! It stops accidents, such as a client that ignores the proxy variables. It is no sandbox.

#[cfg(target_os = "linux")]
mod linux;

use std::net::SocketAddr;
use std::sync::Arc;

type Admit = Arc<dyn Fn(SocketAddr) -> bool + Send + Sync>;

/// The default one guards nothing.
#[derive(Clone, Default)]
pub struct ConnectionGuard(Option<Admit>);

impl ConnectionGuard {
    /// `admit` is asked about each address that is not this machine's loopback.
    pub fn new(admit: impl Fn(SocketAddr) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(admit)))
    }

    /// Whether this system lets connections be blocked.
    pub fn is_enforced() -> bool {
        #[cfg(target_os = "linux")]
        return linux::is_available();
        #[cfg(not(target_os = "linux"))]
        false
    }

    /// Runs `spawn`, and guards the process that it starts. Call it inside a Tokio runtime.
    pub fn start<T: Send>(&self, spawn: impl FnOnce() -> T + Send) -> T {
        match &self.0 {
            #[cfg(target_os = "linux")]
            Some(admit) => linux::start(Arc::clone(admit), spawn),
            _ => spawn(),
        }
    }
}
