//! One web page for traces and runs: served on loopback, or written as a single file.

mod cases;
mod causes;
mod content;
mod heading;
mod linked;
mod listing;
mod page;
mod plot;
mod replay;
mod report;
mod scores;
mod server;
mod timeline;

pub use report::write_report;
pub use server::serve;
