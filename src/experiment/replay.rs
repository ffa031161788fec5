//! Runs one trace again, offline, up to a round.

use std::path::{Path, PathBuf};

use super::ExperimentError;
use crate::project::Located;
use crate::run::{Pick, TrialRunner};
use crate::runtime::Halt;
use crate::suite::{self, Overrides};
use crate::trace::{Source, Trace};
use crate::upstream::Environment;

pub struct Replay {
    /// What was played. It has an outcome only if the run reached its end.
    pub played: Trace,
    pub recorded_rounds: usize,
    /// The suite whose agent ran. Without one, the recorded steps were read in order.
    pub suite: Option<PathBuf>,
    /// Why the agent did not play all that it was asked to.
    pub halt: Option<Halt>,
}

/// A suite's trace is played to that suite's present agent. Nothing is written.
pub async fn replay(
    located: Located,
    up_to: Option<usize>,
    environment: &Environment,
) -> Result<Replay, ExperimentError> {
    let Located { trace: mut recording, suite, .. } = located;
    let recorded_rounds = recording.rounds().count();
    up_to.map(|round| recording.round(round)).transpose()?;
    let wanted = up_to.unwrap_or(recorded_rounds);
    let is_cut = wanted < recorded_rounds;
    if is_cut {
        recording.steps.truncate(recording.steps_before(wanted + 1).len());
        recording.outcome = None;
    }
    let trial = match suite.as_deref().filter(|_| recording.header.source == Source::Suite) {
        Some(path) => find_trial(path, &recording, environment)?,
        None => None,
    };
    let Some((runner, pick)) = trial else {
        return Ok(Replay { played: recording, recorded_rounds, suite: None, halt: None });
    };
    let header = recording.header.clone();
    let (mut played, halt) = runner.play_over(pick, recording).await?;
    played.header = header;
    let reached = played.rounds().count();
    let error = played.outcome.as_ref().and_then(|outcome| outcome.error.clone());
    let halt = match halt.or(error.map(Halt::Error)) {
        Some(Halt::Fatal(message)) => return Err(message.into()),
        Some(Halt::Missing(_)) if is_cut && reached >= wanted => None,
        None if reached < wanted => {
            Some(Halt::Missing(Some("the agent now ends here, and the recording goes on".into())))
        }
        halt => halt,
    };
    Ok(Replay { played, recorded_rounds, suite, halt })
}

/// A variant that the suite does not list was recorded under `--model`.
fn find_trial(
    path: &Path,
    recording: &Trace,
    environment: &Environment,
) -> Result<Option<(TrialRunner, Pick)>, ExperimentError> {
    let Some(sample) = &recording.header.sample else { return Ok(None) };
    let mut suite = suite::load(path, &Overrides::default())?;
    if suite.variants.iter().all(|variant| variant.name != sample.variant) {
        let model = sample.variant.split_once('@').map_or(&*sample.variant, |(_, model)| model);
        suite =
            suite::load(path, &Overrides { models: vec![model.to_owned()], trials: None }).unwrap_or(suite);
    }
    let runner = TrialRunner::open(suite, environment)?;
    Ok(runner.find(sample).map(|pick| (runner, pick)))
}
