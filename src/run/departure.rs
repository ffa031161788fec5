//! Holds a program's replay to the verdict of its recording, where no edit explains another one.

use super::job::Job;
use super::suite_run::SuiteRun;
use super::trial::{act_and_compare, has_failed};
use crate::agent::program::Program;
use crate::matching::Hidden;
use crate::runtime::{Halt, Runtime, Setup, Unplayed};
use crate::trace::{KeptVerdict, Outcome, Sample, Source, Step, Trace};

const CALLS_IN_TOOL: &str = "it failed when it was recorded, and passes only without the rounds that were made while \
    a wrapped tool ran; wrap the side effect alone, not a function that calls a model, and use --rerecord";

const SKIPS_CALLS: &str = "it failed when it was recorded, and the same scripts now pass by leaving out calls, as a \
    cache or a swallowed error may make them; if the program has been mended, use --rerecord";

/// How a replay differs from its recording.
#[derive(Default, PartialEq)]
pub(super) struct Departure {
    ends_otherwise: bool,
    unplayed: Unplayed,
}

impl Departure {
    pub fn of(runtime: &Runtime, outcome: &Outcome) -> Self {
        Self {
            ends_otherwise: runtime.ends_as_recorded(outcome) == Some(false),
            unplayed: runtime.unplayed(),
        }
    }

    /// Why a pass is not to be trusted, where the recording fails.
    fn doubt(&self, program: &Program, stored: &Trace) -> Option<&'static str> {
        let is_same_code = || {
            program.code().is_ok_and(|code| stored.steps.iter().any(|step| step.verdict_of(code).is_some()))
        };
        match self.unplayed.rounds_in_tools {
            0 => (self.unplayed != Unplayed::default() && is_same_code()).then_some(SKIPS_CALLS),
            _ => Some(CALLS_IN_TOOL),
        }
    }
}

/// Has a new recording say which code made it.
pub(super) fn keep_code(runtime: &Runtime, program: &Program) {
    if let Ok(key) = program.code() {
        runtime.add(Step::Verdict(KeptVerdict { key, passed: true }));
    }
}

/// A program may race an answer against its own work or a clock, and a replay answers at once. So one
/// that comes to another verdict than its recording is run again, at the recorded pace.
pub(super) async fn act_as_recorded(
    suite_run: &SuiteRun,
    job: Job,
    sample: Sample,
) -> Result<(Trace, Option<Halt>, Hidden), Halt> {
    let (acted, departure) =
        act_and_compare(suite_run, job, suite_run.setup(job, Source::Suite, sample.clone())?).await?;
    let stored = (departure != Departure::default()).then(|| stored_as(suite_run, &acted.0)).flatten();
    let Some((stored, program)) = stored.zip(suite_run.suite.variants[job.variant].agent.program()) else {
        return Ok(acted);
    };
    let had_failed = Box::pin(has_failed(suite_run, job, &stored)).await;
    // A program with one call at a time that newly fails has been edited, and need not wait to hear it.
    if !(had_failed || stored.has_overlap())
        || had_failed == Box::pin(has_failed(suite_run, job, &acted.0)).await
    {
        return Ok(acted);
    }
    let paced = Setup { recorder: None, keeps_pace: true, ..suite_run.setup(job, Source::Suite, sample)? };
    let ((trace, halt, hidden), departure) = Box::pin(act_and_compare(suite_run, job, paced)).await?;
    let doubt = match departure.doubt(program, &stored) {
        Some(why) if had_failed && !Box::pin(has_failed(suite_run, job, &trace)).await => {
            Some(Halt::Error(why.into()))
        }
        _ => None,
    };
    Ok((trace, halt.or(doubt), hidden))
}

/// The recording that a trace played.
fn stored_as(suite_run: &SuiteRun, trace: &Trace) -> Option<Trace> {
    let samples = &suite_run.samples;
    let mut stored = samples.branches(trace.header.key()?).filter_map(|at| samples.store().load(at).ok());
    stored.find(|stored| stored.id() == trace.id())
}
