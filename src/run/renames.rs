//! Finds the recordings that a rename or an edit left under another key, so that they are not bought again.
//!
//! They answer only the very requests that they recorded, like any other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Pick, series};
use crate::agent::Task;
use crate::chat::Digest;
use crate::store::{Archive, Locator, Samples, Store, StoreError, root};
use crate::suite::{self, Case, Suite, Variant};
use crate::trace::Key;

/// How many earlier contents of a case are looked at.
const EARLIER_CONTENTS: usize = 4;

/// The recordings of the same case under a variant that the suite no longer has, and then of the same
/// name with other content, or else of a case that is gone and had only its first turns. The likeliest
/// come first. `of` turns a case's series into the one that is wanted, such as its judge's.
pub(super) fn earlier_recordings(
    suite: &Suite,
    samples: &Samples,
    Pick { variant, case, trial }: Pick,
    own_series: Digest,
    of: fn(Digest) -> Digest,
) -> Result<Vec<Locator>, StoreError> {
    // Whoever recorded anew wanted no older sample.
    if samples.generation(own_series) > 0 {
        return Ok(Vec::new());
    }
    let (own, case) = (&suite.variants[variant], &suite.cases[case]);
    let names = earlier_names(&suite.variants, variant, samples.variants()?);
    let renamed = names.iter().flat_map(|name| series::under_name(own, &case.task, own_series, name));
    let mut all: Vec<Digest> = renamed.collect();
    let names = || std::iter::once(own.name.as_str()).chain(names.iter().copied());
    for name in names() {
        let named = samples.series_named(name, &case.name)?;
        all.extend(named.filter(|series| *series != own_series).take(EARLIER_CONTENTS));
    }
    if !all.iter().any(|series| samples.holds(*series)) {
        let held = |task: Task| {
            let series =
                names().map(|name| series::of_task(own, name, &task)).find(|one| samples.holds(*one))?;
            // A case that is still there is a sample of its own.
            suite.cases.iter().all(|other| other.task != task).then_some(series)
        };
        all.extend(series::shorter_tasks(&case.task).find_map(held));
    }
    // A sample that was recorded anew under one name is as outdated under the others.
    let generation = all.iter().map(|series| samples.generation(*series)).max().unwrap_or(0);
    Ok(all
        .into_iter()
        .flat_map(|series| samples.branches(Key { series: of(series), trial, generation }))
        .collect())
}

/// For a test: the recordings of those that its file no longer has, any of which it may have been.
pub(super) fn of_gone_tests(
    samples: &Samples,
    gone: &[Digest],
    own: Key,
    of: fn(Digest) -> Digest,
) -> Vec<Locator> {
    let key = |series: &Digest| Key { series: of(*series), generation: samples.generation(*series), ..own };
    gone.iter().filter(|_| own.generation == 0).flat_map(|series| samples.branches(key(series))).collect()
}

/// The recorded names that no variant has now, and that this one may have had.
fn earlier_names<'a>(variants: &[Variant], index: usize, recorded: &'a [String]) -> Vec<&'a str> {
    let is_gone = |name: &&String| variants.iter().all(|variant| variant.name != **name);
    let mut names: Vec<&str> = recorded.iter().filter(is_gone).map(String::as_str).collect();
    // Of several variants that were renamed together, the nth is likely the nth of the old ones.
    let older = &recorded[..recorded.iter().rposition(|name| is_gone(&name)).unwrap_or(0)];
    let new_before = variants[..index].iter().filter(|other| !older.contains(&other.name)).count();
    let shift = new_before.checked_rem(names.len()).unwrap_or(0);
    names.rotate_left(shift);
    // `cold` becomes `cold@model` when the suite gains a model.
    let stem = variants[index].name.split('@').next();
    names.sort_by_key(|name| name.split('@').next() != stem);
    names
}

/// The trace files that belong to no suite, by the folder that holds them.
#[derive(Default)]
pub(super) struct OrphanFiles(HashMap<PathBuf, Vec<PathBuf>>);

impl OrphanFiles {
    /// For a suite with no trace file: the one that it had under an earlier name.
    pub fn of_suite(&mut self, suite: &Suite) -> Result<Option<Samples>, StoreError> {
        let mut best = None;
        let Some(folder) = suite.traces_path.ancestors().nth(Path::new(&suite.name).components().count())
        else {
            return Ok(None);
        };
        if !self.0.contains_key(folder) {
            let mut files = Archive::files_in(folder)?;
            files.retain(|file| {
                !file.starts_with(folder.join(root::LOCAL))
                    && suite::recorded_in(file).is_none()
                    && suite::tested_in(file).is_none()
            });
            self.0.insert(folder.to_owned(), files);
        }
        // A file that cannot be read is not this suite's concern.
        for samples in self.0[folder].iter().filter_map(|file| Store::open(file).and_then(Samples::read).ok())
        {
            let mut held = 0;
            for variant in &suite.variants {
                let holds_start = |case: &Case| {
                    series::shorter_tasks(&case.task)
                        .any(|task| samples.holds(series::of_task(variant, &variant.name, &task)))
                };
                let own = series::assign(variant, &suite.cases, &samples)?;
                held += own
                    .iter()
                    .zip(&suite.cases)
                    .filter(|(own, case)| samples.holds(**own) || holds_start(case))
                    .count();
            }
            if held > best.as_ref().map_or(0, |(most, _)| *most) {
                best = Some((held, samples));
            }
        }
        Ok(best.map(|(_, samples)| samples))
    }
}
