//! Whether two requests are the same question, what is masked in them, and how they differ.

mod difference;

pub use difference::{Difference, Line, Subject};
