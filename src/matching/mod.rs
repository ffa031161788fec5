//! Whether two requests are the same question, what is masked in them, and how they differ.

mod compare;
mod difference;
mod key;
mod masks;
pub mod meaning;
mod rewrite;
mod rules;
mod secrets;
mod volatile;
mod words;

pub use difference::{Difference, Line, Subject};
pub use key::Keys;
pub use masks::{Masks, Unrestorable};
pub use meaning::Likeness;
pub use rewrite::{Edit, Openings, Rewrite, Target, Unrewritable};
pub use rules::Rules;
pub use secrets::{Masker, placeholder};
pub use volatile::Swallowed;
pub use words::changed_lines;
