//! What one suite masks and ignores, with the work on it that all its trials share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use regex::Regex;

use super::{Difference, Folders, Ignored, Likeness, Masker, Volatile};
use crate::chat::Digest;

/// Enough for every distinct cause in a suite, and a bound when each trial has its own.
const REMEMBERED_DIFFERENCES: usize = 1024;

/// What is masked in a recording, and what is ignored when matching it.
#[derive(Default)]
pub struct Rules {
    pub(super) masker: Masker,
    pub(super) volatile: Volatile,
    /// The paths that are mapped in every trace. A trial of a program has its own.
    pub(crate) folders: Folders,
    /// Looser only for a trace that another program made, which does not hold our very requests.
    pub(crate) likeness: Likeness,
    differences: Mutex<HashMap<Digest, Arc<Difference>>>,
}

impl Rules {
    pub fn new(masker: Masker, volatile: Vec<Regex>) -> Self {
        Self::ignoring(masker, Volatile(volatile.into_iter().map(Ignored::Text).collect()))
    }

    #[doc(hidden)]
    pub fn ignoring(masker: Masker, volatile: Volatile) -> Self {
        Self { masker, volatile, ..Self::default() }
    }

    pub(crate) fn masker(&self) -> &Masker {
        &self.masker
    }

    /// One edit makes many trials stale in the same way, so each diff is worked out once.
    pub(super) fn difference(&self, cause: Digest, work_out: impl FnOnce() -> Difference) -> Arc<Difference> {
        let mut known = self.differences.lock().expect("no diff panics");
        if known.len() >= REMEMBERED_DIFFERENCES {
            known.clear();
        }
        Arc::clone(known.entry(cause).or_insert_with(|| Arc::new(work_out())))
    }
}
