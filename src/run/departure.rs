//! Holds a program's replay to the verdict of its recording, where no edit explains another one.

use std::collections::HashMap;

use super::job::Job;
use super::suite_run::SuiteRun;
use super::trial::{act_and_compare, has_failed};
use crate::agent::program::Program;
use crate::matching::Hidden;
use crate::runtime::{Halt, Runtime, Setup, Unplayed};
use crate::trace::{KeptVerdict, Outcome, Sample, Source, Step, Trace};

const CALLS_IN_TOOL: &str = "it failed when it was recorded, and passes only without the rounds that were made while \
    a wrapped tool ran; wrap the side effect alone, not a function that calls a model, and use --rerecord";

const SKIPS_CALLS: &str = "it failed when it was recorded, and the unchanged program now passes by leaving out calls, as a \
    cache or an ignored error can cause; if you have fixed the program, use --rerecord";

const ANSWERS_RACE: &str = "the unchanged program gets a different verdict than when it was recorded, as the answers to \
    identical requests may have changed places; send each with its own `x-evalharness-agent` header, and use --rerecord";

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

    /// Why another verdict than the recording's is not to be trusted.
    fn doubt(&self, program: &Program, stored: &Trace, had_failed: bool) -> Option<&'static str> {
        if had_failed && self.unplayed.rounds_in_tools > 0 {
            return Some(CALLS_IN_TOOL);
        }
        let why = match had_failed && self.unplayed != Unplayed::default() {
            true => SKIPS_CALLS,
            false => (self.ends_otherwise && has_identical_calls_at_once(stored)).then_some(ANSWERS_RACE)?,
        };
        let code = program.code().ok()?;
        stored.steps.iter().any(|step| step.verdict_of(code).is_some()).then_some(why)
    }
}

fn has_identical_calls_at_once(trace: &Trace) -> bool {
    let mut ended = HashMap::new();
    trace.rounds().any(|round| {
        let earlier = ended.insert((round.request.digest(), &round.agent), round.end_ms);
        earlier.is_some_and(|end_ms| end_ms > round.at_ms)
    })
}

/// Has a new recording say which code made it.
pub(super) fn keep_code(runtime: &Runtime, program: &Program) {
    if let Ok(key) = program.code() {
        runtime.add(Step::Verdict(KeptVerdict { key, passed: true, score: None }));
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
    let doubt = match departure.doubt(program, &stored, had_failed) {
        Some(why) if had_failed != Box::pin(has_failed(suite_run, job, &trace)).await => {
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
