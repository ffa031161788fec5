//! What `blame` found out about one case. It is stored in this form.

use serde::{Deserialize, Serialize};

use super::Passes;
use crate::chat::Digest;
use crate::check::Place;
use crate::matching::{Edit, Site};

/// Edits that are enough to change a case's outcome, and only all together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    /// The same for every case that has this cause.
    pub edits: Vec<GuiltyEdit>,
    /// Their keys in this case, whose prompts may hold text of its own.
    pub keys: Vec<Digest>,
    /// The samples with the edits in place, and those with no cause of this case left.
    pub with: Passes,
    pub without: Passes,
    /// They fixed the case.
    pub is_gain: bool,
    pub divergence: Option<Divergence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GuiltyEdit {
    pub edit: Edit,
    pub sites: Vec<Site>,
    /// The first line that it changes, and the last.
    pub place: Option<Place>,
    pub last_line: Option<u32>,
}

/// Two traces of one case, and where they part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Divergence {
    /// From 1.
    pub round: usize,
    /// The ids of the one that passed and of the one that failed.
    pub traces: [String; 2],
}
