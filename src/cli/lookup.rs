//! Finds the trace that an argument names.

use std::path::Path;

use super::exit::{Refusal, note};
use super::interrupt;
use crate::project::{self, Located};
use crate::store::Archive;
use crate::suite::{self, Overrides, Suite};

/// Tells the user which trace it picked, where the name fits several.
pub(super) fn locate(archive: &Archive, name: &str) -> Result<Located, Refusal> {
    let located = interrupt::block_on_one_thread(project::locate(archive, name))??;
    located.remark.iter().for_each(|remark| note(remark));
    Ok(located)
}

/// As [`locate`], but a conversation gives all of its traces.
pub(super) fn locate_all(archive: &Archive, name: &str) -> Result<Vec<Located>, Refusal> {
    let all = interrupt::block_on_one_thread(project::locate_all(archive, name))??;
    all.iter().flat_map(|located| &located.remark).for_each(|remark| note(remark));
    Ok(all)
}

pub(super) fn load_suite(path: Option<&Path>) -> Result<Option<Suite>, Refusal> {
    Ok(path.map(|path| suite::load(path, &Overrides::default())).transpose()?)
}
