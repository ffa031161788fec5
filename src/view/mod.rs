//! One web page for traces and runs: served on loopback, or written as a single file.

mod content;
mod heading;
mod listing;
mod page;
mod plot;
mod report;
mod scores;
mod server;
mod timeline;

pub use report::write_report;
pub use server::serve;
