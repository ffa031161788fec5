//! Whether two requests are the same question, what is masked in them, and how they differ.

mod compare;
mod difference;
mod excerpt;
mod folders;
mod key;
mod masks;
pub(crate) mod meaning;
mod placeholder;
mod rewrite;
mod rules;
mod runs;
mod secrets;
mod volatile;
mod words;

pub use rules::Rules;
pub use secrets::Masker;
internal_use!({
    difference::{Difference, Line, Subject},
    excerpt::Excerpt,
    folders::Folders,
    key::Keys,
    masks::{Cut, Hidden, Masks, Unrestorable},
    meaning::Likeness,
    placeholder::{mentions_placeholder, placeholder, placeholders_in, unmasked_parts},
    rewrite::{Edit, Openings, Rewrite, Site, Target, Unrewritable},
    runs::{Run, common_runs},
    secrets::{in_arguments, is_scrambled, is_secret_name},
    volatile::{Ignored, Suggestion, Suggestions, Swallowed, Volatile, VolatileHint},
    words::changed_lines,
});
