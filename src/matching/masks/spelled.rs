//! Keeps text that only spells a placeholder from being taken for one.
//!
//! Otherwise a model or a tool could write `[secret:DB_PASS]`, and have the password sent in its place.

use super::{Edit, Masks};
use crate::chat::Request;
use crate::matching::placeholder::{self, TEXT, placeholder, placeholders};
use crate::trace::{Masked, Step};

impl Masks {
    /// Masks the result of a call that was just made, whose maker was given every value that this run knows.
    pub fn live_result(&mut self, step: &mut Step) {
        self.is_live = true;
        self.step(step);
        self.is_live = false;
    }

    /// Gives each placeholder that such a result spells a suffix, with which it stands for itself.
    pub(super) fn spelled_edits(&mut self, text: &str) -> Vec<Edit> {
        let mut edits = Vec::new();
        let is_result = self.is_live && self.table.is_receiving;
        for found in is_result.then(|| placeholders(text)).into_iter().flatten() {
            if found.name.ends_with(TEXT)
                || self.value(found.name).is_some()
                || self.is_known_ahead(found.name)
            {
                let written = text[found.range.clone()].trim_matches(['"', '\\']);
                let end = found.range.start + text[found.range].find(']').expect("a placeholder is closed");
                let name = format!("{}{TEXT}", placeholder::name(written));
                self.table.expect(&Masked { placeholder: placeholder(&name), ..Masked::default() });
                edits.push((end..end, TEXT.to_owned()));
            }
        }
        edits
    }

    /// Takes note of the placeholders in a request as a program sent it.
    pub fn note_written(&mut self, request: &Request) {
        let fields = request.head().fields.iter().map(|(_, value)| value);
        for json in fields.chain(request.history.items()) {
            self.written.extend(placeholders(json.as_str()).map(|found| found.name.to_owned()));
        }
    }

    /// Whether a program wrote this placeholder as text. It holds a real one only if it was played one
    /// whose value was not known then.
    pub(super) fn is_only_spelled(&self, name: &str) -> bool {
        let is_from_a_result = || self.table.listing(&format!("{name}{TEXT}")).is_some();
        self.written.contains(name)
            && (!self.table.is_expected(name) || self.is_known_ahead(name) || is_from_a_result())
    }

    fn is_known_ahead(&self, name: &str) -> bool {
        self.rules.masker.values.named().any(|(_, own)| own == name)
    }
}
