//! What stands around an edit, by which it is found in the user's files and known again in another case.

use serde::{Deserialize, Serialize};

use super::passage::common_ends;
use super::{Edit, Rewrite, SAME_TEMPLATE, Target};
use crate::chat::{Digest, Digester};
use crate::matching::Keys;

/// How many bytes are kept on each side.
const KEPT: usize = 96;

/// The present text on both sides of one of an edit's changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub before: String,
    pub after: String,
    /// Stands for the words that the edit took out and put in.
    words: Digest,
}

impl Site {
    pub(super) fn new(before: &str, after: &str, words: Digest) -> Self {
        let before = before[before.ceil_char_boundary(before.len().saturating_sub(KEPT))..].into();
        Self { before, after: after[..after.floor_char_boundary(KEPT)].into(), words }
    }

    /// For an edit that replaces a whole value. In a file, its name most likely stands before it.
    fn of_value(edit: &Edit) -> Vec<Self> {
        let Edit { target, old, new } = edit;
        let words = Digester::default().text(old).text(new).finish();
        let name = match target {
            _ if new.is_empty() => return vec![Self::new("", "", words)],
            Target::Tool { name, part: None } => return vec![Self::new("name", name, words)],
            Target::Tool { name, part: Some(part) } => format!("{name} {part}"),
            Target::Parameter(name) => name.clone(),
            Target::Model => "model".into(),
            Target::Prompt | Target::PromptAgain(_) | Target::Examples | Target::Endpoint => String::new(),
        };
        let same_start = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
        let same_end = old.bytes().rev().zip(new.bytes().rev()).take_while(|(old, new)| old == new).count();
        let (first, end) =
            (new.floor_char_boundary(same_start), new.ceil_char_boundary(new.len() - same_end));
        let last = new[..end].rfind(char::is_alphanumeric).unwrap_or(0).max(first);
        [first, last].map(|at| Self::new(&(name.clone() + &new[..at]), &new[at..], words)).into()
    }
}

impl Edit {
    /// Stands for it in a recording's key. Volatile text does not count.
    pub fn key(&self, keys: &Keys) -> Digest {
        let target = serde_json::to_string(&self.target).expect("it is plain data");
        Digester::default().text(target).digest(keys.text(&self.old)).digest(keys.text(&self.new)).finish()
    }

    /// Whether the two are one edit of a line that a program fills in differently for each case.
    pub fn is_like(&self, site: &Site, other: &Self, other_site: &Site) -> bool {
        site.words == other_site.words
            && self.target == other.target
            && common_ends(&self.new, &other.new) >= SAME_TEMPLATE
    }

    /// How much speaks for that, if anything does. A line that was added or removed has the values among
    /// its changed words, and a short one may have them at both ends.
    pub fn resemblance(&self, site: &Site, other: &Self, other_site: &Site) -> Option<(bool, usize)> {
        let kind = |edit: &Self| (edit.old.is_empty(), edit.new.is_empty());
        let shared = common_ends(&self.old, &other.old).max(common_ends(&self.new, &other.new));
        let has_same_words = site.words == other_site.words;
        let is_near = has_same_words || shared >= SAME_TEMPLATE;
        (is_near && self.target == other.target && kind(self) == kind(other))
            .then_some((has_same_words, shared))
    }
}

impl Rewrite {
    /// Where the edit's changes begin and end, in each text that has it. There is at least one.
    pub fn sites(&self, edit: &Edit) -> Vec<Site> {
        let passages = self.askers.iter().flat_map(|asker| asker.system.iter().chain(&asker.messages));
        let mut sites: Vec<_> = passages.flat_map(|passage| passage.sites(edit)).collect();
        if sites.is_empty() {
            sites = Site::of_value(edit);
        }
        sites.dedup();
        sites
    }
}
