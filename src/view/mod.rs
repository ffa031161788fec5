//! One web page for traces and runs: served on loopback, or written as a single file.

mod content;
mod listing;
mod page;
mod report;
mod scores;
mod server;

pub use report::write_report;
pub use server::serve;
