//! The runtime over HTTP, for a program in any language that is pointed here by its environment.
//!
//! A [`Proxy`] is the server, an [`Address`] is one program's place on it, and a [`Session`] is one
//! trace. Recording, matching and budgets are the session's [`crate::runtime::Runtime`]'s.

mod authority;
mod hosts;
mod reply;
mod routes;
mod swap;

mod adapted_response;
mod call;
mod credentials;
mod exchange;
mod logins;
mod network;
mod outbound;
mod relay;
mod request_guard;
mod response_stream;

mod bursts;
mod mcp;
mod overlap;
mod session;
mod session_router;
mod tools;

mod forward;
mod handler;
mod server;

mod capture;
mod conversation_index;
mod handover;
mod mcp_pipe;
#[cfg(feature = "cli")]
mod receiver;
mod rerun;
mod starting;

pub use capture::{Capture, Captured, Grouping};
pub use handler::Passing;
pub use handover::LiveTools;
pub use hosts::{HostPattern, HostRule, Hosts, Visit};
#[cfg(unix)]
pub use mcp_pipe::AddressFile;
pub use mcp_pipe::{Harness, McpPipe};
#[cfg(feature = "cli")]
pub use receiver::receive_otlp;
pub use rerun::{Rerun, RerunOptions};
pub use routes::Setup;
pub use server::{Address, Proxy};
pub use session::{Closed, Session, Warn};
pub use starting::{Start, Starting};
pub use swap::Swap;
