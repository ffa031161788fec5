//! A project's files: which trace a name means.

mod lookup;

pub use lookup::{Located, conversation, locate};
