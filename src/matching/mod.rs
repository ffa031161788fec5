//! Whether two requests are the same question, what is masked in them, and how they differ.

mod compare;
mod difference;
mod key;
mod masks;
pub(crate) mod meaning;
mod rewrite;
mod rules;
mod secrets;
mod volatile;
mod words;

pub use rules::Rules;
pub use secrets::Masker;
internal_use!({
    difference::{Difference, Line, Subject},
    key::Keys,
    masks::{Masks, Unrestorable},
    meaning::Likeness,
    rewrite::{Edit, Openings, Rewrite, Target, Unrewritable},
    secrets::placeholder,
    volatile::Swallowed,
    words::changed_lines,
});
