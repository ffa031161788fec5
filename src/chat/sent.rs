//! What a request adds to the requests before it.

use std::collections::HashMap;

use super::{Digest, History, Json};

/// Remembers every start of every history in one trace.
#[derive(Default)]
pub struct SentHistories {
    starts: HashMap<Digest, FirstSent>,
    histories: usize,
}

/// Where the start of a history was first seen.
#[derive(Clone, Copy)]
pub struct FirstSent {
    /// Which history had it, from 0.
    pub history: usize,
    /// Its last item's number among all the new items of the trace, from 1.
    pub item: usize,
}

pub struct Addition<'a> {
    /// The longest start that an earlier history had too.
    pub resent: &'a History,
    /// `None` when `resent` is empty.
    pub first_sent: Option<FirstSent>,
    /// The items after `resent`, oldest first.
    pub items: Vec<&'a Json>,
}

impl SentHistories {
    /// Takes in the next history. The time is in proportion to what is new.
    pub fn add<'a>(&mut self, history: &'a History) -> Addition<'a> {
        let (resent, items) = history.since(|start| self.starts.contains_key(&start.digest()));
        let mut digest = resent.digest();
        let first_sent = self.starts.get(&digest).copied();
        for item in &items {
            digest = digest.then(item.digest());
            self.starts.insert(digest, FirstSent { history: self.histories, item: self.starts.len() + 1 });
        }
        self.histories += 1;
        Addition { resent, first_sent, items }
    }
}
