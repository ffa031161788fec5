//! YAML as a tree that remembers where each value was written, readable through serde.

mod forms;
mod node;
mod parse;
mod read;

pub use forms::{Amount, Authored, Brief, Fingerprint, Literal, OneOrMany, Seconds, Spanned, present};
pub use node::{Content, Node, Span, Style};
pub use parse::parse;
pub use read::flag;
