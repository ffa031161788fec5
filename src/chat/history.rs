//! A conversation as a chain, so that a round costs only what it adds.

use std::fmt;
use std::sync::Arc;

use super::{Digest, Json};

/// The wire items of a conversation. Clones share their common start.
#[derive(Clone, Default)]
pub struct History(Option<Arc<Link>>);

struct Link {
    earlier: History,
    item: Json,
    len: usize,
    digest: Digest,
}

impl History {
    pub fn push(&mut self, item: Json) {
        let earlier = std::mem::take(self);
        let (len, digest) = (earlier.len() + 1, earlier.digest().then(item.digest()));
        self.0 = Some(Arc::new(Link { earlier, item, len, digest }));
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.len)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Identifies the exact text of every item, in order.
    pub fn digest(&self) -> Digest {
        self.0.as_ref().map_or_else(Digest::default, |link| link.digest)
    }

    /// The newest item and all that came before it.
    pub fn split_last(&self) -> Option<(&Json, &History)> {
        self.0.as_ref().map(|link| (&link.item, &link.earlier))
    }

    /// Every item, oldest first.
    pub fn items(&self) -> Vec<&Json> {
        self.since(|_| false).1
    }

    /// Walks back to the longest start that `known` accepts (else the empty one), and returns it
    /// with the items after it, oldest first.
    pub fn since(&self, mut known: impl FnMut(&History) -> bool) -> (&History, Vec<&Json>) {
        let (mut start, mut added) = (self, Vec::new());
        while let Some((item, earlier)) = start.split_last().filter(|_| !known(start)) {
            added.push(item);
            start = earlier;
        }
        added.reverse();
        (start, added)
    }

    /// The first `len` items.
    pub fn prefix(&self, len: usize) -> &History {
        self.since(|start| start.len() <= len).0
    }
}

impl Drop for Link {
    // Dropping link by link keeps a long conversation from overflowing the stack.
    fn drop(&mut self) {
        let mut next = self.earlier.0.take();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.earlier.0.take();
        }
    }
}

impl Extend<Json> for History {
    fn extend<I: IntoIterator<Item = Json>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl FromIterator<Json> for History {
    fn from_iter<I: IntoIterator<Item = Json>>(items: I) -> Self {
        let mut history = Self::default();
        history.extend(items);
        history
    }
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.items()).finish()
    }
}
