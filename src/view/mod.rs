//! One web page for traces and runs: served on loopback, or written as a single file.

mod cases;
mod causes;
mod content;
mod events;
mod filters;
mod heading;
mod linked;
mod listing;
mod messages;
mod page;
mod plot;
mod replay;
mod report;
mod score_report;
mod scores;
mod server;
mod timeline;

pub use report::write_report;
pub(crate) use score_report::{Faulty, write_score_report};
pub use server::serve;
