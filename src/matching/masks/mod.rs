//! Masks the secrets in one trace, and puts them back when it goes live.

mod cut;
mod escapes;
mod hidden;
mod logprobs;
mod moved;
mod positions;
mod reach;
mod restore;
mod search;
mod spelled;
mod table;
mod traffic;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

pub use cut::Cut;
pub use hidden::Hidden;
pub use restore::Unrestorable;

use self::escapes::escaped;
use self::positions::Positions;
use self::search::{Hit, Search};
use self::table::Table;
use super::placeholder::{ESCAPED, NUMBER, placeholder, placeholders, splice};
use super::secrets::{Kind, Literals, can_be_secret};
use super::{Folders, Rules};
use crate::chat::{Digest, History, Json, Request};
use crate::trace::{Masked, Step};

pub struct Masks {
    rules: Arc<Rules>,
    folders: Folders,
    table: Table,
    /// Values to mask wherever they turn up: those met so far, and the credentials that calls carried.
    met: Literals,
    positions: Positions,
    /// Recorded steps whose positions have not been needed yet.
    unread: Vec<Step>,
    /// While `unread` is being read, texts are noted and not masked.
    is_reading: bool,
    /// The result of a call that was just made is being masked.
    is_live: bool,
    /// The names of the placeholders in a program's requests.
    written: HashSet<String>,
    done: Done,
    /// Each masked item of a reply as the provider wrote it, escapes included.
    originals: HashMap<Digest, Json>,
}

/// The parts of requests that are masked already, by the digests of their originals.
#[derive(Default)]
struct Done {
    heads: HashMap<Digest, Request>,
    histories: HashMap<Digest, History>,
}

/// What a text is, which decides how it is searched.
#[derive(Clone, Copy, PartialEq)]
enum Role<'a> {
    Text,
    /// Text that is passed on and never parsed, so each value is kept just as it is written.
    Verbatim,
    /// An id or signature, in which only the value of a variable or credential is masked.
    Opaque,
    Number,
    /// The field of this name, which exists to carry a credential.
    Credential(&'a str),
}

/// A range of a text, and the placeholder to put there.
type Edit = (Range<usize>, String);

impl Masks {
    pub fn new(rules: Arc<Rules>) -> Self {
        let (table, met, positions, unread, written, done, originals) = Default::default();
        let folders = rules.folders.clone();
        Self {
            rules,
            folders,
            table,
            met,
            positions,
            unread,
            is_reading: false,
            is_live: false,
            written,
            done,
            originals,
        }
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    /// Has the paths of these folders replaced as secrets are, and put back likewise. Call it before the first step.
    pub fn map_folders(&mut self, folders: Folders) {
        self.folders = folders;
    }

    /// Takes note of what a recording masked, so that the same values get the same placeholders here.
    pub fn expect(&mut self, recorded: &[Step]) {
        let (mut is_masked, mut is_guessable) = (false, false);
        for step in recorded {
            if let Step::Masked(masked) = step {
                self.table.expect(masked);
                (is_masked, is_guessable) = (true, is_guessable || masked.len == 0 && masked.chars > 0);
            }
        }
        if is_guessable {
            self.unread.extend_from_slice(recorded);
        }
        if is_masked {
            self.done = Done::default();
        }
    }

    /// Takes each placeholder in `text` for a value that is lost.
    pub fn expect_unlisted(&mut self, text: &str) {
        for found in placeholders(text) {
            self.table.expect(&Masked { placeholder: placeholder(found.name), ..Masked::default() });
        }
    }

    /// Gives no value a placeholder that `text` holds as plain text, as a promoted case does.
    pub fn reserve(&mut self, text: &str) {
        placeholders(text).for_each(|found| self.table.reserve(found.name));
    }

    /// Masks a value that turned up as a credential, such as the key in a proxied request.
    pub fn add(&mut self, name: &str, value: &str) {
        if can_be_secret(value) && !self.rules.masker.values.contains(value) {
            self.met.insert(value, Kind::named(name));
        }
    }

    /// Learns the secrets in the texts that a trial starts with, such as its files. Call it before
    /// anything is masked, so that they are numbered as in the recording.
    pub fn start_with<'a>(&mut self, texts: impl Iterator<Item = &'a str>) {
        let mut first_run = Table::default();
        for text in texts {
            for hit in self.find(text, Digest::default(), Role::Verbatim) {
                let name = first_run.name_for(&hit.kind, &hit.value);
                if self.table.admits(&name, &hit.value) {
                    self.table.bind(&name, &hit.value);
                }
            }
            self.edits(text, Digest::default(), Role::Verbatim);
        }
    }

    /// Whether `clear` holds secrets, and `masked` has a placeholder that may stand for each of them.
    pub fn may_hold_secrets_of(&self, masked: &str, clear: &str) -> bool {
        let hits = Search { masker: &self.rules.masker, met: &self.met }.all(clear);
        let is_held = |hit: &Hit| placeholders(masked).any(|found| self.table.admits(found.name, &hit.value));
        !hits.is_empty() && hits.iter().all(is_held)
    }

    /// Whether no path is mapped and nothing has been masked, in this run or in its recordings.
    pub fn is_empty(&self) -> bool {
        self.table.is_empty() && self.folders.is_empty()
    }

    /// The masks that the trace does not yet list.
    pub fn take_fresh(&mut self) -> Vec<Masked> {
        self.table.take_unwritten()
    }

    /// The environment variables whose values the recordings mask.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.table.listings().filter(|(_, masked)| masked.is_variable).map(|(name, _)| name)
    }

    /// Masks what a model or a real tool gave back, which nobody can edit.
    fn received<T>(&mut self, mask: impl FnOnce(&mut Self) -> T) -> T {
        let was = std::mem::replace(&mut self.table.is_receiving, true);
        let masked = mask(self);
        self.table.is_receiving = was;
        masked
    }

    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.masked(text, Role::Text).map_or(text.into(), Cow::Owned)
    }

    /// Masks in place, and tells whether anything changed.
    pub fn string(&mut self, text: &mut String) -> bool {
        self.masked(text, Role::Text).map(|masked| *text = masked).is_some()
    }

    /// `None` when nothing changed.
    fn masked(&mut self, text: &str, role: Role<'_>) -> Option<String> {
        self.edited(text, |masks, text| masks.edits(text, Digest::default(), role))
    }

    /// `text` with its paths mapped, and then with the edits that `find` gives. `None` when nothing changed.
    fn edited(&mut self, text: &str, find: impl FnOnce(&mut Self, &str) -> Vec<Edit>) -> Option<String> {
        let mapped = self.folders.hide(text);
        let edits = find(self, mapped.as_deref().unwrap_or(text));
        if edits.is_empty() { mapped } else { Some(splice(mapped.as_deref().unwrap_or(text), edits)) }
    }

    /// `place` stands for where in a request the text is.
    fn edits(&mut self, text: &str, place: Digest, role: Role<'_>) -> Vec<Edit> {
        let named = self.named_hits(text, place, role);
        let mut edits = self.spelled_edits(text);
        edits.retain(|(at, _)| !named.iter().any(|(hit, _)| hit.range.contains(&at.start)));
        edits.extend(named.iter().map(|(hit, name)| (hit.range.clone(), written(hit, name))));
        edits.sort_by_key(|(range, _)| range.start);
        edits
    }

    /// The secrets in `text`, each with its placeholder's name.
    fn named_hits(&mut self, text: &str, place: Digest, role: Role<'_>) -> Vec<(Hit, String)> {
        let hits = self.find(text, place, role);
        if self.is_reading {
            self.positions.add(&self.rules, &self.table, place, text, &hits);
            return Vec::new();
        }
        self.reserve(text);
        if hits.is_empty() {
            return Vec::new();
        }
        let mut recorded = self.positions.names(&self.rules, &self.table, place, text, &hits).into_iter();
        let mut named = Vec::with_capacity(hits.len());
        for hit in hits {
            let name = match recorded.next().flatten() {
                // The field's name holds whichever variable the value came from.
                _ if matches!(role, Role::Credential(_)) => self.table.new_name(&hit.kind, &hit.value),
                Some(name) => {
                    self.table.bind(&name, &hit.value);
                    name
                }
                None => self.table.name_for(&hit.kind, &hit.value),
            };
            if self.rules.masker.is_variable(&name, &hit.value) {
                self.table.mark_variable(&name);
            }
            if hit.spreads {
                self.met.insert(&hit.value, hit.kind.clone());
            }
            named.push((hit, name));
        }
        named
    }

    fn find(&mut self, text: &str, place: Digest, role: Role<'_>) -> Vec<Hit> {
        if !self.is_reading {
            self.read_recordings();
            let by_place = self.positions.recognise(&self.table, place, text);
            for (name, value) in self.table.recognise(text).into_iter().chain(by_place) {
                self.table.bind(&name, value);
                self.met.insert(value, Kind::Named(name.into()));
            }
        }
        let search = Search { masker: &self.rules.masker, met: &self.met };
        match role {
            Role::Text => search.all(text),
            Role::Verbatim => search.all(text).into_iter().map(|hit| verbatim(text, hit)).collect(),
            Role::Opaque => search.named(text),
            Role::Number => search.number(text, 0..text.len()).into_iter().collect(),
            Role::Credential(name) => {
                let value =
                    ["Bearer ", "Basic "].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
                let range = text.len() - value.len()..text.len();
                let is_clear = !value.is_empty() && placeholders(value).next().is_none();
                Vec::from_iter(
                    is_clear.then(|| Hit::new(text, range, Kind::named(name), can_be_secret(value))),
                )
            }
        }
    }

    fn read_recordings(&mut self) {
        if self.unread.is_empty() {
            return;
        }
        let done = std::mem::take(&mut self.done);
        self.is_reading = true;
        std::mem::take(&mut self.unread).iter_mut().for_each(|step| self.step(step));
        (self.is_reading, self.done) = (false, done);
    }
}

/// The hit with its value as `text` writes it.
fn verbatim(text: &str, hit: Hit) -> Hit {
    if text[hit.range.clone()] == hit.value {
        return hit;
    }
    let name = format!("{}{ESCAPED}", hit.kind.name()).into();
    let kind = if hit.kind.is_named() { Kind::Named(name) } else { Kind::Pattern(name) };
    Hit::new(text, hit.range, kind, false)
}

/// The text that takes a hit's place.
fn written(hit: &Hit, name: &str) -> String {
    match hit.is_number {
        true => escaped(&format!("\"{}\"", placeholder(&format!("{name}{NUMBER}"))), hit.depth),
        false => placeholder(name),
    }
}
