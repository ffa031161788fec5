//! Reads, writes and edits YAML.
//!
//! `parse` builds a tree that remembers where each value was written, and `read` deserializes that tree.
//! `write` formats values, and `splice` adds to a file's text without reformatting the rest.

mod forms;
mod node;
mod parse;
mod problem;
mod read;
mod skim;
mod splice;
mod write;

pub use forms::{Amount, Authored, Brief, Fingerprint, Literal, OneOrMany, Seconds, Share, Spanned, present};
pub use node::{Content, Node, Style};
pub use parse::parse;
pub use problem::{Problem, Result, Span, suggest};
pub use read::flag;
pub use skim::skim;
pub use splice::{ListItem, append_item};
pub use write::{Layout, flow};
