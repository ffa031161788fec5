//! Finds the trace that a name means, and the suite that it came from.
//!
//! Every command looks names up here. Nothing here can start a program.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::run::{Pick, TrialRunner};
use crate::store::{Archive, Listed, Order, Query, StoreError};
use crate::suite::{self, Overrides};
use crate::trace::{Source, Trace};
use crate::upstream::Environment;

/// Forks of forks are followed this far back, which also ends a circle in a damaged file.
const MOST_ANCESTORS: usize = 64;

/// The trace that a name means.
#[non_exhaustive]
pub struct Located {
    pub trace: Trace,
    /// The suite that recorded it, or that recorded the trace it was forked from.
    pub suite: Option<PathBuf>,
    /// Which trace was picked, when the name fits several.
    pub remark: Option<String>,
}

/// A name means no trace, or several.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("there are no traces yet: make some with `run --record`, `record` or `import`")]
    Empty,
    #[error(
        "no trace is called `{0}`: give an id or id prefix, a conversation id, suite/case or `last` (see `list`)"
    )]
    Unknown(String),
    #[error("`{0}` is the start of several ids, such as {1} and {2}")]
    Ambiguous(String, String, String),
}

enum Meaning {
    One(Box<Located>),
    /// Oldest first, and never empty.
    Conversation(Vec<Listed>),
}

/// The one trace that a name means: of a conversation, its newest.
pub async fn locate(archive: &Archive, name: &str) -> Result<Located, LookupError> {
    match meaning(archive, name).await? {
        Meaning::One(located) => Ok(*located),
        Meaning::Conversation(listed) => {
            let count = listed.len();
            let remark = (count > 1).then(|| {
                format!("this is the newest of the conversation's {count} traces; see `list --conversation`")
            });
            Ok(load(archive, &listed[count - 1], remark)?)
        }
    }
}

/// As [`locate`], but a conversation gives all of its traces, oldest first.
pub async fn locate_all(archive: &Archive, name: &str) -> Result<Vec<Located>, LookupError> {
    match meaning(archive, name).await? {
        Meaning::One(located) => Ok(vec![*located]),
        Meaning::Conversation(all) => all.iter().map(|listed| Ok(load(archive, listed, None)?)).collect(),
    }
}

/// Each trace once, in the order that they were added. Each is read only when it is reached, and a
/// lost one is its marker.
pub fn every_trace(
    archive: &Archive,
) -> Result<impl Iterator<Item = Result<Trace, StoreError>>, LookupError> {
    let all = distinct(archive.find(&Query { order: Order::Added, ..Query::default() })?);
    if all.is_empty() {
        return Err(LookupError::Empty);
    }
    Ok(all.into_iter().map(|listed| archive.load_or_marker(&listed)))
}

/// A name is tried as `last`, a whole id, a suite's case, a conversation, the case that a trace is labelled
/// with, and the start of an id.
async fn meaning(archive: &Archive, name: &str) -> Result<Meaning, LookupError> {
    let one = |listed: &Listed, remark| Ok(Meaning::One(load(archive, listed, remark)?.into()));
    let unknown = || if archive.is_empty() { LookupError::Empty } else { LookupError::Unknown(name.into()) };
    let newest = || Query { order: Order::Added, limit: Some(1), ..Query::default() };
    if name.is_empty() {
        return Err(unknown());
    }
    if name == "last" {
        let last = archive.find(&Query { without_judges: true, ..newest() })?.pop();
        return one(&last.ok_or(LookupError::Empty)?, None);
    }
    if let Some(listed) = archive.by_id(name)? {
        return one(&listed, None);
    }
    let may_be_case = name.contains('/');
    if may_be_case && let Some(located) = played_by_its_suite(archive, name).await {
        return Ok(Meaning::One(located.into()));
    }
    let conversation = archive.find(&Query { conversation: Some(name.into()), ..Query::default() })?;
    if !conversation.is_empty() {
        return Ok(Meaning::Conversation(distinct(conversation)));
    }
    if may_be_case && let Some(listed) = archive.find(&Query { case: Some(name.into()), ..newest() })?.pop() {
        let remark = listed.found.summary.header.sample.as_ref().map(|sample| {
            format!("this is the newest recording of that name: {}, trial {}", sample.variant, sample.trial)
        });
        return one(&listed, remark);
    }
    // With one more than there are files, a second id shows even if every file holds the first.
    let limit = Some(archive.stores().len() + 1);
    match &distinct(archive.find(&Query { id_prefix: Some(name.to_lowercase()), limit, ..newest() })?)[..] {
        [] => Err(unknown()),
        [only] => one(only, None),
        [first, .., last] => Err(LookupError::Ambiguous(name.into(), first.id().into(), last.id().into())),
    }
}

/// A trace may be in several files.
fn distinct(mut listed: Vec<Listed>) -> Vec<Listed> {
    let mut seen = HashSet::new();
    listed.retain(|listed| seen.insert(listed.id().to_owned()));
    listed
}

fn load(archive: &Archive, listed: &Listed, remark: Option<String>) -> Result<Located, StoreError> {
    Ok(Located { trace: archive.load(listed)?, suite: suite_of(archive, listed.clone())?, remark })
}

/// It follows from where the trace file lies. No label in a trace can point at a suite.
fn suite_of(archive: &Archive, mut listed: Listed) -> Result<Option<PathBuf>, StoreError> {
    for _ in 0..MOST_ANCESTORS {
        let header = &listed.found.summary.header;
        if matches!(
            header.source,
            Source::Suite | Source::Judge | Source::Accepted | Source::Start | Source::Blame
        ) {
            return Ok(suite::recorded_in(archive.stores()[listed.store].path()).map(|(_, path)| path));
        }
        let Some(parent) = &header.parent else { break };
        let Some(found) = archive.by_id(&parent.id)? else { break };
        listed = found;
    }
    Ok(None)
}

/// The recording that a suite now plays for `suite/case`.
async fn played_by_its_suite(archive: &Archive, name: &str) -> Option<Located> {
    for store in archive.stores() {
        let Some((suite_name, path)) = suite::recorded_in(store.path()) else { continue };
        if let Some(case) = name.strip_prefix(&suite_name).and_then(|rest| rest.strip_prefix('/'))
            && let Some(located) = as_played(&path, case).await
        {
            return Some(located);
        }
    }
    // A suite that was renamed has no file of its own yet, and plays its old one.
    let orphans = archive.stores().iter().filter(|store| suite::recorded_in(store.path()).is_none());
    let folders: HashSet<_> = orphans.flat_map(|store| store.path().ancestors().skip(1)).collect();
    for (folder, (end, _)) in
        folders.iter().flat_map(|folder| name.match_indices('/').map(move |at| (folder, at)))
    {
        let own = folder.join(format!("{}.db", &name[..end]));
        if let Some((suite_name, path)) = suite::recorded_in(&own).filter(|_| !own.exists())
            && suite_name == name[..end]
            && let Some(located) = as_played(&path, &name[end + 1..]).await
        {
            return Some(located);
        }
    }
    None
}

/// `None` when the suite does not load or has no recording of such a case. Its labels then decide.
async fn as_played(path: &Path, case_name: &str) -> Option<Located> {
    let environment = Environment::of_process().without_programs();
    // Reading every case of a large suite takes far longer than all the rest. It is needed only to tell
    // whose recording is whose, once cases have been renamed or have the same content.
    let alone = suite::load_for_case(path, case_name);
    if let Some(runner) = alone.and_then(|suite| TrialRunner::for_case(suite, case_name, &environment))
        && let Some((located, pick)) = played_by(&runner, case_name).await
        && located.trace.header.sample.as_ref().is_some_and(|recorded| runner.was_made_for(pick, recorded))
    {
        return Some(located);
    }
    let runner = TrialRunner::open(suite::load(path, &Overrides::default()).ok()?, &environment).ok()?;
    Some(played_by(&runner, case_name).await?.0)
}

async fn played_by(runner: &TrialRunner, case_name: &str) -> Option<(Located, Pick)> {
    let case = runner.suite().cases.iter().position(|case| *case.name == *case_name)?;
    let (variants, trials) = (&runner.suite().variants, runner.suite().cases[case].trials);
    let mut picks = (0..variants.len()).map(|variant| Pick { variant, case, trial: 1 });
    let pick = picks.find(|pick| !runner.recordings(*pick).is_empty())?;
    let (variant, recordings) = (&variants[pick.variant], runner.recordings(pick));

    let mut remarks = Vec::new();
    if variants.len() > 1 || trials > 1 {
        remarks.push(format!(
            "this is trial 1 of the variant {}; `list` has the ids of the others",
            variant.name
        ));
    }
    let mut played = None;
    // Only running the agent tells which branch it takes. One that needs a program would be refused it.
    if recordings.len() > 1 && !variant.agent.starts_programs() {
        let id = runner.play(pick).await.ok()?.0.header.id;
        played = recordings.iter().filter_map(|at| runner.load(*at).ok()).find(|trace| trace.id() == id);
    }
    if recordings.len() > 1 && played.is_none() {
        remarks.push(format!("this is the newest of the case's {} recordings", recordings.len()));
    }
    let trace = played.or_else(|| runner.load(recordings[0]).ok())?;
    let remark = Some(remarks.join("; ")).filter(|text| !text.is_empty());
    Some((Located { trace, suite: Some(runner.suite().path.clone()), remark }, pick))
}
