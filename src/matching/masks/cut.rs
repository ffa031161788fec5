//! Shortens masked text at the very characters where the unmasked text would be cut.

use std::ops::Range;

use super::{Masks, Role, written};
use crate::chat::Digest;
use crate::matching::placeholder::{Placeholder, placeholders};

/// A text without its middle.
pub struct Cut {
    pub head: String,
    /// How many characters were left out.
    pub removed: usize,
    pub tail: String,
}

/// A secret in the text that is to be cut.
struct Secret {
    range: Range<usize>,
    name: String,
    /// Its placeholder, for when all of it is kept.
    whole: String,
    chars: usize,
}

impl Masks {
    /// Keeps `head` characters at the start and `tail` at the end, counting each secret at its own
    /// length. One that is cut through becomes a placeholder for the part. `None` if all of `text` fits.
    pub fn cut(&mut self, text: &str, head: usize, tail: usize) -> Option<Cut> {
        let masked = placeholders(text).filter(|found| found.part.is_none()).filter_map(|found| {
            // Format 1 lists no lengths, and cut such a placeholder like any text.
            let chars = Some(self.table.listing(found.name)?.chars).filter(|chars| *chars > 0)?;
            let (name, whole) = (found.name.to_owned(), text[found.range.clone()].to_owned());
            Some(Secret { range: found.range, name, whole, chars })
        });
        let mut secrets: Vec<Secret> = masked.collect();
        for (hit, name) in self.named_hits(text, Digest::default(), Role::Verbatim) {
            let (whole, chars) = (written(&hit, &name), hit.value.chars().count());
            secrets.push(Secret { range: hit.range, name, whole, chars });
        }
        secrets.sort_by_key(|secret| secret.range.start);
        secrets.dedup_by(|next, earlier| next.range.start < earlier.range.end);
        let shown: usize = secrets.iter().map(|secret| text[secret.range.clone()].chars().count()).sum();
        let len = text.chars().count() - shown + secrets.iter().map(|secret| secret.chars).sum::<usize>();
        let removed = len.checked_sub(head + tail).filter(|removed| *removed > 0)?;
        Some(Cut {
            head: part(text, &secrets, 0..head),
            removed,
            tail: part(text, &secrets, len - tail..len),
        })
    }
}

/// The masked form of the characters at `wanted` in the unmasked text.
fn part(text: &str, secrets: &[Secret], wanted: Range<usize>) -> String {
    let (mut kept, mut from, mut passed) = (String::new(), 0, 0);
    // Which of the next `chars` characters are wanted.
    let mut take = |chars: usize| {
        let among = |at: usize| at.saturating_sub(passed).min(chars);
        let taken = among(wanted.start)..among(wanted.end);
        passed += chars;
        taken
    };
    for secret in secrets.iter().map(Some).chain([None]) {
        let plain = &text[from..secret.map_or(text.len(), |secret| secret.range.start)];
        let taken = take(plain.chars().count());
        kept.extend(plain.chars().take(taken.end).skip(taken.start));
        let Some(secret) = secret else { break };
        match take(secret.chars) {
            taken if taken.is_empty() => {}
            taken if taken.len() == secret.chars => kept += &secret.whole,
            taken => kept += &Placeholder::of_part(&secret.name, &taken),
        }
        from = secret.range.end;
    }
    kept
}
