//! The runtime over HTTP, for a program in any language that is pointed here by its environment.
//!
//! A [`Proxy`] is the server, an [`Address`] is one program's place on it, and a [`Session`] is one
//! trace. Recording, matching and budgets are the session's [`crate::runtime::Runtime`]'s.

mod reply;
mod routes;
mod swap;

mod admission;
mod call;
mod outlet;
mod relay;

mod ledger;
mod rebuilt;
mod tail;
mod turns;

mod desk;
mod session;
mod tools;

mod server;
mod site;

mod capture;
mod rerun;
mod threads;

pub use capture::{Capture, Captured, Grouping};
pub use rerun::{Rerun, RerunOptions};
pub use routes::Setup;
pub use server::{Address, Proxy};
pub use session::{Closed, Session, Warn};
pub use swap::Swap;
