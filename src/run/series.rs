//! Gives each case of a variant the key under which its recordings are kept.
//!
//! The key comes from the variant and the case's content, never from the case's name or position.
//! These digests are stored, so how they are made is part of the trace format.

use std::collections::HashMap;

use crate::agent::Task;
use crate::chat::{Digest, Digester, Json, Model};
use crate::store::{Duplicate, Samples, StoreError};
use crate::suite::{Case, Variant};

/// One key for each of `cases`.
pub fn assign(variant: &Variant, cases: &[Case], samples: &Samples) -> Result<Vec<Digest>, StoreError> {
    let of_variant = labelled(&variant.name, variant.model.as_ref());
    let contents: Vec<Digest> = cases.iter().map(|case| content(of_variant, &case.task)).collect();
    let mut series: Vec<Digest> = contents.iter().map(|content| at_place(*content, 0)).collect();
    let mut by_content: Vec<usize> = (0..cases.len()).collect();
    by_content.sort_by_key(|position| contents[*position]);
    for group in by_content.chunk_by(|a, b| contents[*a] == contents[*b]) {
        let content = contents[group[0]];
        if group.len() > 1 || samples.holds(at_place(content, 1)) {
            let duplicates: Vec<&Case> = group.iter().map(|position| &cases[*position]).collect();
            for (position, place) in group.iter().zip(places(content, &duplicates, samples)?) {
                series[*position] = at_place(content, place);
            }
        }
    }
    Ok(series)
}

/// The keys that a case's `series` would be if its variant had another name. A program's variant may
/// also have named no model.
pub(super) fn under_name(variant: &Variant, task: &Task, series: Digest, name: &str) -> Vec<Digest> {
    let own = content(labelled(&variant.name, variant.model.as_ref()), task);
    let place = (0..).find(|place| at_place(own, *place) == series).expect("the series is of this case");
    let models = variant.model.as_ref().map(Some).into_iter().chain([None]);
    models.map(|model| at_place(content(labelled(name, model), task), place)).collect()
}

/// The case as it was before each of its later turns was added, the longest first.
pub(super) fn shorter_tasks(task: &Task) -> impl Iterator<Item = Task> {
    (1..task.turns.len()).rev().map(|count| {
        let mut shorter = task.clone();
        shorter.turns.truncate(count);
        shorter.attached.retain(|turn, _| *turn < count);
        shorter
    })
}

/// The key of the first case with this content, if the variant had that name.
pub(super) fn of_task(variant: &Variant, name: &str, task: &Task) -> Digest {
    at_place(content(labelled(name, variant.model.as_ref()), task), 0)
}

fn labelled(name: &str, model: Option<&Model>) -> Digester {
    Digester::default().text(name).text(model.map(ToString::to_string).unwrap_or_default())
}

/// The series of the judge calls that go with a series' trials.
pub fn of_judge(series: Digest) -> Digest {
    series.then(Digest::of("judge"))
}

/// The series of the calls that a suite's workers make as they start.
pub fn of_starts() -> Digest {
    Digest::of("the start of a worker")
}

/// The series of the accepted agent's samples. It lasts as long as the baseline names that recording.
pub fn of_accepted(recording_id: &str, variant: &str) -> Digest {
    Digester::default().text("accepted").text(recording_id).finish().then(Digest::of(variant))
}

/// The series of the samples of the accepted agent with some later edits, given by their sorted keys.
pub fn of_probe<'a>(accepted: Digest, kept: impl IntoIterator<Item = &'a Digest>) -> Digest {
    kept.into_iter().fold(accepted.then(Digest::of("probe")), |series, edit| series.then(*edit))
}

/// The series under which the causes of these trials' outcomes are stored.
pub fn of_causes<'a>(trial_ids: impl Iterator<Item = &'a str>, checks: Digest) -> Digest {
    trial_ids.fold(Digester::default().text("causes"), Digester::text).digest(checks).finish()
}

fn content(variant: Digester, task: &Task) -> Digest {
    let history =
        task.history.iter().fold(variant, |digester, message| digester.digest(Json::of(message).digest()));
    let content = task.turns.iter().fold(history.number(task.history.len() as u64), Digester::text).finish();
    let content = task.attached.iter().fold(content, |content, (turn, parts)| {
        let parts = parts.iter().map(|part| part.attachment().map_or_else(Digest::default, Digest::of));
        parts.fold(content.then(Digest(*turn as u128)), Digest::then)
    });
    let content = task.user.as_ref().map_or(content, |user| content.then(user.digest()));
    if task.one_round { content.then(Digest::of("one round")) } else { content }
}

fn at_place(content: Digest, place: usize) -> Digest {
    content.then(Digest(place as u128))
}

/// Cases with the same content take their places in order, except that each first claims a place that
/// was recorded with its own tools. Reordering or removing some then costs the others nothing.
fn places(content: Digest, cases: &[&Case], samples: &Samples) -> Result<Vec<usize>, StoreError> {
    let mut recorded = Vec::new();
    while recorded.len() < cases.len() || samples.holds(at_place(content, recorded.len())) {
        recorded.push(samples.duplicate(at_place(content, recorded.len()))?);
    }
    let mut is_taken = vec![false; recorded.len()];
    let mut places = vec![None; cases.len()];
    let likenesses: [fn(Duplicate) -> Duplicate; 3] = [
        |both| both,
        |case| Duplicate { setup: case.setup, ..Duplicate::default() },
        |case| Duplicate { name: case.name, ..Duplicate::default() },
    ];
    for likeness in likenesses {
        let mut free: HashMap<Duplicate, Vec<usize>> = HashMap::new();
        for (place, duplicate) in recorded.iter().enumerate().rev().filter(|(place, _)| !is_taken[*place]) {
            duplicate.iter().for_each(|duplicate| free.entry(likeness(*duplicate)).or_default().push(place));
        }
        for (case, place) in cases.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
            let own = Duplicate { name: Digest::of(case.name.as_bytes()), setup: case.setup };
            *place = free.get_mut(&likeness(own)).and_then(Vec::pop).inspect(|place| is_taken[*place] = true);
        }
    }
    let mut free = (0..).filter(|place| is_taken.get(*place) != Some(&true));
    Ok(places.into_iter().filter_map(|place| place.or_else(|| free.next())).collect())
}
