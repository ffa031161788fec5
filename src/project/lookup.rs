//! Finds the trace that a name means, and the suite that it came from.

use std::path::{Path, PathBuf};

use crate::run::{Pick, TrialRunner};
use crate::store::{Archive, Listed, LookupError, Query};
use crate::suite::{self, Overrides};
use crate::trace::{Source, Trace};
use crate::upstream::Environment;

/// Forks of forks are followed this far back, which also ends a circle in a damaged file.
const MOST_ANCESTORS: usize = 64;

pub struct Located {
    pub trace: Trace,
    /// The suite that recorded it, or that recorded the trace it was forked from.
    pub suite: Option<PathBuf>,
    /// Which trace was picked, when the name fits several.
    pub remark: Option<String>,
}

/// `suite/case` means the recording that the suite now plays.
pub async fn locate(archive: &Archive, name: &str) -> Result<Located, LookupError> {
    for store in archive.stores() {
        let Some((suite_name, path)) = suite_beside(store.path()) else { continue };
        let case = name.strip_prefix(&suite_name).and_then(|rest| rest.strip_prefix('/'));
        if let Some(case) = case
            && let Some(located) = as_played(&path, case).await
        {
            return Ok(located);
        }
    }
    let listed = archive.resolve(name)?;
    let trace = archive.load(&listed)?;
    let mut remark = None;
    if trace.header.conversation.as_deref() == Some(name) {
        let count = archive.find(&in_conversation(name))?.len();
        remark = (count > 1).then(|| {
            format!("this is the newest of the conversation's {count} traces; see `list --conversation`")
        });
    } else if let Some(sample) =
        trace.header.sample.as_ref().filter(|_| name.contains('/') && trace.header.source == Source::Suite)
    {
        remark = Some(format!(
            "this is the newest recording of that name: {}, trial {}",
            sample.variant, sample.trial
        ));
    }
    Ok(Located { suite: suite_of(archive, listed)?, trace, remark })
}

/// The traces of the conversation with this id, oldest first.
pub fn conversation(archive: &Archive, id: &str) -> Result<Vec<Trace>, LookupError> {
    let mut listed = archive.find(&in_conversation(id))?;
    // A trace may be in several files.
    let mut seen = std::collections::HashSet::new();
    listed.retain(|listed| seen.insert(listed.found.summary.header.id.clone()));
    Ok(listed.iter().map(|listed| archive.load(listed)).collect::<Result<_, _>>()?)
}

fn in_conversation(id: &str) -> Query {
    Query { conversation: Some(id.to_owned()), ..Query::default() }
}

/// It follows from where the trace file lies. No label in a trace can point at a suite.
fn suite_of(archive: &Archive, mut listed: Listed) -> Result<Option<PathBuf>, LookupError> {
    for _ in 0..MOST_ANCESTORS {
        let header = &listed.found.summary.header;
        if matches!(header.source, Source::Suite | Source::Judge) {
            return Ok(suite_beside(archive.stores()[listed.store].path()).map(|(_, path)| path));
        }
        let Some(parent) = &header.parent else { break };
        let by_id = Query { id_prefix: Some(parent.id.clone()), limit: Some(1), ..Query::default() };
        let Some(found) = archive.find(&by_id)?.pop() else { break };
        listed = found;
    }
    Ok(None)
}

/// The name and path of the suite whose recordings a trace file holds.
fn suite_beside(file: &Path) -> Option<(String, PathBuf)> {
    let traces = file.ancestors().skip(1).find(|folder| folder.ends_with("traces"))?;
    let (root, relative) = (traces.parent()?, file.strip_prefix(traces).ok()?);
    let folders = [root.join("suites"), root.to_owned()];
    let candidates = folders
        .iter()
        .flat_map(|folder| ["yaml", "yml"].map(|end| folder.join(relative).with_extension(end)));
    let name = relative.with_extension("").to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
    Some((name, candidates.into_iter().find(|path| path.is_file())?))
}

/// `None` when the suite does not load or has no recording of such a case. Its labels then decide.
async fn as_played(path: &Path, case_name: &str) -> Option<Located> {
    let suite = suite::load(path, &Overrides::default()).ok()?;
    let case = suite.cases.iter().position(|case| *case.name == *case_name)?;
    let runner = TrialRunner::open(suite, &Environment::of_process()).ok()?;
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
    // Only running the agent tells which branch it takes, and reading a trace must not start a program.
    if recordings.len() > 1 && variant.agent.program().is_none() {
        let id = runner.play(pick).await.ok()?.0.header.id;
        played = recordings.iter().filter_map(|at| runner.load(*at).ok()).find(|trace| trace.id() == id);
    }
    if recordings.len() > 1 && played.is_none() {
        remarks.push(format!("this is the newest of the case's {} recordings", recordings.len()));
    }
    let trace = played.or_else(|| runner.load(recordings[0]).ok())?;
    Some(Located {
        trace,
        suite: Some(path.to_owned()),
        remark: Some(remarks.join("; ")).filter(|text| !text.is_empty()),
    })
}
