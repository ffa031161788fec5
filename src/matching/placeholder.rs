//! The text that stands for a secret: `[secret:NAME]`, perhaps with a suffix that says how it was written.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

pub(super) const START: &str = "[secret:";
/// The value was a JSON number. The quotes around the placeholder keep the JSON valid, and go with it.
pub(super) const NUMBER: &str = ":number";
/// The value is kept with the JSON escapes that a tool wrote.
pub(super) const ESCAPED: &str = ":escaped";
/// The value is kept with its `%` or `\` escapes.
pub(super) const ENCODED: &str = ":encoded";
/// There is no value: a model or a tool wrote the placeholder itself, without this suffix.
pub(super) const TEXT: &str = ":text";

/// The text that stands for the secret of this name.
pub fn placeholder(name: &str) -> String {
    format!("{START}{name}]")
}

/// Whether `text` looks for a placeholder, whole or in part.
pub fn mentions_placeholder(text: &str) -> bool {
    text.contains(START)
}

/// The name in a placeholder.
pub(super) fn name(placeholder: &str) -> &str {
    placeholder.strip_prefix(START).and_then(|rest| rest.strip_suffix(']')).unwrap_or(placeholder)
}

/// The variable's or the pattern's name in a placeholder's name, without a number or a suffix.
pub(super) fn stem(name: &str) -> &str {
    let is_number = |number: &str| number.bytes().all(|byte| byte.is_ascii_hexdigit());
    let numbered = name.rsplit_once('-').filter(|(_, number)| is_number(number));
    let unnumbered = numbered.map_or(name, |(stem, _)| stem);
    unnumbered.split_once(':').map_or(unnumbered, |(stem, _)| stem)
}

/// A placeholder in a text.
pub(super) struct Placeholder<'a> {
    /// With the quotes of a number.
    pub range: Range<usize>,
    /// Without `:number` or the part.
    pub name: &'a str,
    /// The characters of the value that it stands for, when a cut has left only these.
    pub part: Option<Range<usize>>,
}

impl Placeholder<'_> {
    pub fn of_part(name: &str, part: &Range<usize>) -> String {
        placeholder(&format!("{name}:{}..{}", part.start, part.end))
    }
}

pub(super) fn placeholders(text: &str) -> impl Iterator<Item = Placeholder<'_>> {
    let mut done = 0;
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(START));
    FINDER.find_iter(text.as_bytes()).filter_map(move |start| {
        let rest = &text[start + START.len()..];
        let inside =
            &rest[..rest.find(|letter: char| !letter.is_alphanumeric() && !"_-:.".contains(letter))?];
        let after = rest[inside.len()..].strip_prefix(']')?;
        let mut found = Placeholder { range: start..text.len() - after.len(), name: inside, part: None };
        if let Some(name) = inside.strip_suffix(NUMBER) {
            let unquoted = after.trim_start_matches('\\').strip_prefix('"').unwrap_or(after);
            let quote = &after[..after.len() - unquoted.len()];
            if text[done..start].ends_with(quote) {
                found.range = start - quote.len()..found.range.end + quote.len();
            }
            found.name = name;
        } else if let Some((name, part)) = inside.rsplit_once(':')
            && let Some((Ok(from), Ok(to))) =
                part.split_once("..").map(|(from, to)| (from.parse(), to.parse()))
        {
            (found.name, found.part) = (name, Some(from..to));
        }
        done = found.range.end;
        Some(found)
    })
}

/// The placeholders in `text`, as they are written.
pub fn placeholders_in(text: &str) -> impl Iterator<Item = &str> {
    placeholders(text).map(|found| text[found.range].trim_matches(['"', '\\']))
}

/// The runs of `text` between its placeholders.
pub fn unmasked_parts(text: &str) -> impl Iterator<Item = &str> {
    let mut from = 0;
    let gaps = placeholders(text).map(|found| found.range).chain(std::iter::once(text.len()..text.len()));
    gaps.map(move |gap| &text[std::mem::replace(&mut from, gap.end)..gap.start])
}

/// `text` with each range replaced. The ranges are in order and do not overlap.
pub(super) fn splice(text: &str, edits: impl IntoIterator<Item = (Range<usize>, impl AsRef<str>)>) -> String {
    let (mut spliced, mut from) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        spliced += &text[from..range.start];
        spliced += replacement.as_ref();
        from = range.end;
    }
    spliced + &text[from..]
}
