//! One trial: run the agent, check its trace, and keep a summary.

use std::sync::Arc;

use super::judge::TrialJudge;
use super::suite_run::{Job, JobKind, SuiteRun};
use super::{Event, accepted};
use crate::agent;
use crate::agent::program::{self, Launch};
use crate::chat::{Digest, Json};
use crate::check::{self, Checked, Evidence, StartingFiles};
use crate::matching::Hidden;
use crate::runtime::{Halt, Runtime, Setup, Stale};
use crate::score::{AcceptedAgent, Problem, Status, Trial};
use crate::trace::{Ending, Figures, Key, Sample, Source, Step, Trace, calls_in};

pub(super) enum Done {
    Trial(Box<Trial>),
    /// From a proof, or from a sample of the accepted agent that could not be had.
    Accepted(AcceptedAgent),
    Rerolls(u32),
}

/// An error is one that must end the whole run.
pub(super) async fn run(suite_run: &SuiteRun, job: Job) -> Result<Done, String> {
    let name = suite_run.name(job);
    let measured = match job.kind {
        JobKind::Proof => {
            let answer = Box::pin(accepted::prove(suite_run, job)).await;
            return answer.map(Done::Accepted).map_err(|halt| halt.to_string());
        }
        JobKind::Rerolls => {
            let count = Box::pin(super::rerolls::count(suite_run, job)).await;
            return count.map(Done::Rerolls).map_err(|halt| halt.to_string());
        }
        JobKind::Trial => {
            (suite_run.observer)(Event::Started(name));
            measure(suite_run, job).await.map(Ok)
        }
        JobKind::Rerun => {
            (suite_run.observer)(Event::Started(name));
            Box::pin(accepted::run(suite_run, job)).await
        }
    };
    let measured = measured.map_err(|halt| halt.to_string())?;
    (suite_run.observer)(Event::Finished(
        name,
        measured.as_ref().map_or(Status::Missing, |trial| trial.status),
    ));
    Ok(match measured {
        Ok(trial) => Done::Trial(Box::new(trial)),
        Err(reason) => Done::Accepted(AcceptedAgent::CannotRun(reason)),
    })
}

async fn measure(suite_run: &SuiteRun, job: Job) -> Result<Trial, Halt> {
    let mut sample = suite_run.sample(job);
    let unreplaced = suite_run.unreplaced(&sample);
    if let Some(generation) = suite_run.samples.being_replaced(sample.series, sample.trial) {
        (suite_run.observer)(Event::Used { key: Key { generation, ..sample.key() }, only: None });
    }
    sample.generation = unreplaced.unwrap_or(sample.generation);
    let (trace, halt, hidden) = act_on(suite_run, job, sample).await?;
    Ok(Trial { awaits_rerecord: unreplaced.is_some(), ..check(suite_run, job, trace, halt, &hidden).await? })
}

/// Checks and judges what [`act`] gave.
pub(super) async fn check(
    suite_run: &SuiteRun,
    job: Job,
    trace: Trace,
    halt: Option<Halt>,
    hidden: &Hidden,
) -> Result<Trial, Halt> {
    let mut trial = summarise(suite_run, job, &trace);
    // The stored message is the masked one.
    let error = trace.outcome.as_ref().and_then(|outcome| outcome.error.clone());
    if let Some(halt) = halt.or(error.map(Halt::Error)) {
        return unmeasured(trial, halt);
    }

    let judge = TrialJudge::new(suite_run, job, &trace);
    let checked = evaluate(suite_run, job, &trace, &judge, hidden).await;
    (trial.checks, trial.findings) = (checked.results, checked.findings);
    let (judged, halt) = judge.finish()?;
    trial.figures.overhead = trial.figures.overhead + judged;
    let undecided = trial
        .findings
        .iter()
        .find(|finding| finding.is_error)
        .map(|finding| Halt::Error(finding.actual.clone()));
    if let Some(halt) =
        halt.filter(|halt| undecided.is_some() || matches!(halt, Halt::Fatal(_))).or(undecided)
    {
        return unmeasured(trial, halt);
    }
    if trial.findings.is_empty() {
        (trial.status, trial.stderr) = (Status::Pass, String::new());
    }
    Ok(trial)
}

/// Runs the agent on the sample's recordings, or on the accepted one if only that fits the present agent.
/// That happens when one branch records anew while another edits the agent, and the two are merged.
async fn act_on(
    suite_run: &SuiteRun,
    job: Job,
    sample: Sample,
) -> Result<(Trace, Option<Halt>, Hidden), Halt> {
    let setup = |sample| suite_run.setup(job, Source::Suite, sample);
    // The accepted recording is always the last to be asked. Trying it alone, for an edit that shows only
    // after round 1, runs the agent again, which is harmless only if that starts nothing.
    let has_effects =
        suite_run.services.live_tools || suite_run.suite.variants[job.variant].agent.starts_programs();
    let Some(accepted) = suite_run.replaced_accepted(job).filter(|_| !has_effects) else {
        return act(suite_run, job, setup(sample)?).await;
    };
    let offline =
        |sample| Ok::<_, Halt>(Box::pin(act(suite_run, job, Setup { recorder: None, ..setup(sample)? })));
    let newest = offline(sample.clone())?.await?;
    if let Some(Halt::Stale(_)) = newest.1 {
        let older = offline(Sample { generation: accepted.generation, ..sample.clone() })?.await?;
        if older.1.is_none() && older.0.id() == accepted.id {
            return Ok(older);
        }
    }
    let is_measured = newest.0.outcome.as_ref().is_some_and(|outcome| outcome.error.is_none());
    match is_measured || suite_run.recorder().is_none() {
        true => Ok(newest),
        false => Box::pin(act(suite_run, job, setup(sample)?)).await,
    }
}

pub(super) async fn evaluate(
    suite_run: &SuiteRun,
    job: Job,
    trace: &Trace,
    judge: &TrialJudge<'_>,
    hidden: &Hidden,
) -> Checked {
    let case = suite_run.case(job);
    let files = case.tools.setting.workspace.as_deref().map(|workspace| StartingFiles { workspace });
    let evidence = Evidence {
        trace,
        history: &case.task.history,
        files,
        prices: &suite_run.suite.prices,
        judge,
        environment: &suite_run.services.environment,
        rules: &suite_run.rules,
        hidden,
    };
    check::evaluate(&case.checks, evidence).await
}

/// Runs the agent. A halt is what left the trace without an outcome.
pub(super) async fn act(
    suite_run: &SuiteRun,
    job: Job,
    setup: Setup,
) -> Result<(Trace, Option<Halt>, Hidden), Halt> {
    let (agent, case) = (&suite_run.suite.variants[job.variant].agent, suite_run.case(job));
    let runtime = Runtime::new(Setup { budget: Some(agent.budget), ..setup });
    let runtime = Arc::new(runtime.with_tools(Arc::clone(&case.tools)));
    if runtime.can_buy() {
        runtime.with_masks(|masks| {
            masks.watch(check::probes(&case.checks));
            let canned = case.tools.tools().iter().flat_map(|tool| &tool.responses);
            let texts = canned.map(|canned| &canned.output.content).chain(&case.task.turns);
            texts.for_each(|text| masks.reserve(text));
            masks.reserve(Json::of(&case.task.history).as_str());
        });
    }
    let ran = match agent.program() {
        Some(program) => {
            let (variant, endpoints) = ((job.suite_run, job.variant), &suite_run.suite.endpoints);
            let launch = Launch {
                program,
                variant,
                env: &case.env,
                workspace: case.tools.setting.workspace.as_deref(),
                endpoints,
            };
            Box::pin(program::run(&suite_run.host, &launch, &case.task, &runtime)).await
        }
        None => agent::run(agent, &case.task, &runtime).await,
    };
    let stopped =
        ran.as_ref().map_or_else(|halt| Some(halt.clone()), |outcome| outcome.error.clone().map(Halt::Error));
    let ran = runtime.near_miss(stopped.as_ref()).map_or(ran, Err);
    for tool in suite_run.suite.volatile.tools() {
        if runtime.with_steps(|steps| calls_in(steps).iter().any(|made| made.call.name == tool)) {
            runtime
                .note("ignored-result", format!("what `{tool}` returns is not compared with the recording"));
        }
    }
    let (outcome, halt) = match ran.or_else(Halt::into_outcome) {
        Ok(outcome) => (Some(outcome), None),
        Err(halt) => (None, Some(halt)),
    };
    let trace = suite_run.finish(&runtime, outcome)?;
    // With no variable set, only the recording knows what was a key.
    let blind = runtime.with_masks(|masks| {
        case.checks.iter().find_map(|check| check.refuse_hidden(|text| masks.hides(text)).err())
    });
    Ok((trace, halt.or(blind.map(Halt::Fatal)), runtime.with_masks(|masks| masks.hidden())))
}

/// The trial as a failure, until checks or a halt say otherwise.
fn summarise(suite_run: &SuiteRun, job: Job, trace: &Trace) -> Trial {
    let outcome = trace.outcome.as_ref();
    let notes = trace.steps.iter().filter_map(|step| match step {
        Step::Note(note) => Some(note.clone()),
        _ => None,
    });
    let calls = trace.calls();
    let mut round_ids: Vec<u32> = trace.rounds().map(|round| round.id).collect();
    round_ids.sort_unstable();
    Trial {
        number: job.trial,
        status: Status::Fail,
        ending: outcome.map(|outcome| outcome.ending).filter(|ending| *ending != Ending::Error),
        trace: Some(trace.id().to_owned()).filter(|id| !id.is_empty() && outcome.is_some()),
        output: outcome.map(|outcome| outcome.answer().into_owned()).unwrap_or_default(),
        figures: Figures::of(&trace.steps, &suite_run.suite.prices),
        tools: calls.iter().map(|call| call.call.name.as_str().into()).collect(),
        sample: round_ids.into_iter().fold(Digest::default(), |all, id| all.then(Digest(id.into()))),
        checks: Vec::new(),
        findings: Vec::new(),
        problem: None,
        awaits_rerecord: false,
        notes: notes.collect(),
        stderr: outcome.map(|outcome| outcome.stderr.clone()).unwrap_or_default(),
    }
}

fn unmeasured(trial: Trial, halt: Halt) -> Result<Trial, Halt> {
    let (status, problem) = match halt {
        Halt::Fatal(_) => return Err(halt),
        Halt::Stale(Stale { round, difference, remaining }) => {
            (Status::Stale, Problem::Stale { round, difference, remaining })
        }
        Halt::Missing(reason) => (Status::Missing, Problem::Missing(reason)),
        Halt::Error(_) | Halt::Brake(_) => (Status::Error, Problem::Error(halt.to_string())),
    };
    Ok(Trial { status, problem: Some(problem), ..trial })
}
