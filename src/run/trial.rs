//! One trial: run the agent, check its trace, and keep a summary.

use std::sync::Arc;

use super::departure::{self, Departure};
use super::job::{Job, JobKind};
use super::judge::TrialJudge;
use super::suite_run::SuiteRun;
use super::{Event, accepted, misled, verdicts};
use crate::agent;
use crate::agent::program::{self, Launch, Program, Variables};
use crate::chat::{Digest, Json};
use crate::check::{self, Checked, Evidence, Judge, StartingFiles, Verdicts};
use crate::matching::{Folders, Hidden, placeholder};
use crate::runtime::{Halt, Runtime, Setup, Stale};
use crate::score::{AcceptedAgent, Problem, Status, Trial};
use crate::suite::Case;
use crate::trace::{Ending, Figures, KeptVerdict, Key, Sample, Source, Step, ToolOrigin, Trace, calls_in};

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
        JobKind::Probe(_) => unreachable!("a run takes no probes"),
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

pub(super) async fn measure(suite_run: &SuiteRun, job: Job) -> Result<Trial, Halt> {
    if let Some(refusal) = &suite_run.refusal {
        return unmeasured(summarise(suite_run, job, &Trace::default()), Halt::Error(refusal.to_string()));
    }
    let mut sample = suite_run.sample(job);
    let unreplaced = suite_run.unreplaced(&sample);
    if let Some(generation) = suite_run.samples.being_replaced(sample.series, sample.trial) {
        (suite_run.observer)(Event::Used { key: Key { generation, ..sample.key() }, only: None });
    }
    sample.generation = unreplaced.unwrap_or(sample.generation);
    let (trace, halt, hidden) = act_on(suite_run, job, sample).await?;
    let halt = match suite_run.suite.variants[job.variant].agent.program() {
        Some(program) if halt.is_none() && !hidden.is_empty() => {
            misled::check(suite_run, program, &trace, &hidden)?
        }
        _ => halt,
    };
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

    let judge = TrialJudge::new(suite_run, job, &trace, hidden);
    let (checked, reached) = evaluate(suite_run, job, &trace, &judge, hidden).await;
    if let Some(recorder) = suite_run.recorder() {
        verdicts::keep(&recorder, &suite_run.samples, &trace, reached)?;
    }
    (trial.checks, trial.findings) = (checked.results, checked.findings);
    let (judged, adaptations, halt) = judge.finish()?;
    trial.notes.extend(adaptations);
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
    // after round 1, runs the agent again, which must not repeat what a recording run does for real.
    let has_effects = |at| {
        let is_unwrapped = |step: &Step| step.tool().is_some_and(|run| run.origin == ToolOrigin::Observed);
        let runs_tools =
            || suite_run.samples.store().load(at).is_ok_and(|old| old.steps.iter().any(is_unwrapped));
        suite_run.services.live_tools || suite_run.recorder().is_some() && runs_tools()
    };
    let Some(accepted) = suite_run.replaced_accepted(job).filter(|accepted| !has_effects(accepted.at)) else {
        return departure::act_as_recorded(suite_run, job, sample).await;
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

/// Whether a recording, as it stands, fails one of the case's checks. It buys nothing.
pub(super) async fn has_failed(suite_run: &SuiteRun, job: Job, trace: &Trace) -> bool {
    findings_as_recorded(suite_run, job, trace).await.iter().any(|finding| !finding.is_error)
}

/// The checks that such a recording fails, or that cannot be decided without buying.
pub(super) async fn findings_as_recorded(
    suite_run: &SuiteRun,
    job: Job,
    trace: &Trace,
) -> Vec<check::Finding> {
    let hidden = Hidden::of_recording(&suite_run.rules, trace);
    let judge = TrialJudge::new(suite_run, job, trace, &hidden).offline();
    evaluate(suite_run, job, trace, &judge, &hidden).await.0.findings
}

/// What the checks came to, and the verdicts among that which a replay could not reach by itself.
pub(super) async fn evaluate(
    suite_run: &SuiteRun,
    job: Job,
    trace: &Trace,
    judge: &TrialJudge<'_>,
    hidden: &Hidden,
) -> (Checked, Vec<KeptVerdict>) {
    let recorded = |test| verdicts::find(&suite_run.samples, trace, test);
    let (case, verdicts) = (suite_run.case(job), Verdicts::new(&recorded));
    let mut checked =
        check::evaluate(&case.checks, evidence(suite_run, case, trace, judge, hidden, &verdicts)).await;
    // A check may name the very value that is masked.
    for finding in &mut checked.findings {
        hidden.masks(&suite_run.rules).string(&mut finding.expected);
    }
    (checked, verdicts.take())
}

pub(super) fn evidence<'a>(
    suite_run: &'a SuiteRun,
    case: &'a Case,
    trace: &'a Trace,
    judge: &'a dyn Judge,
    hidden: &'a Hidden,
    verdicts: &'a Verdicts<'a>,
) -> Evidence<'a> {
    Evidence {
        trace,
        history: &case.task.history,
        attached: (trace.header.source != Source::Test).then_some(&case.task.attached),
        files: case.tools.setting.workspace.as_deref().map(|workspace| StartingFiles { workspace }),
        prices: &suite_run.suite.prices,
        judge,
        environment: &suite_run.services.environment,
        rules: &suite_run.rules,
        hidden,
        verdicts,
    }
}

/// Runs the agent. A halt is what left the trace without an outcome.
pub(super) async fn act(
    suite_run: &SuiteRun,
    job: Job,
    setup: Setup,
) -> Result<(Trace, Option<Halt>, Hidden), Halt> {
    Ok(act_and_compare(suite_run, job, setup).await?.0)
}

/// Also tells how a program that was only played to has departed from its recording.
pub(super) async fn act_and_compare(
    suite_run: &SuiteRun,
    job: Job,
    setup: Setup,
) -> Result<((Trace, Option<Halt>, Hidden), Departure), Halt> {
    let (agent, case) = (&suite_run.suite.variants[job.variant].agent, suite_run.case(job));
    let runtime = Runtime::new(Setup { budget: Some(agent.budget), ..setup });
    let runtime = Arc::new(runtime.with_tools(Arc::clone(&case.tools)));
    if runtime.can_buy() {
        runtime.with_masks(|masks| {
            let canned = case.tools.tools().iter().flat_map(|tool| &tool.responses);
            let texts = canned.map(|canned| &canned.output.content).chain(&case.task.turns);
            texts.for_each(|text| masks.reserve(text));
            masks.reserve(Json::of(&case.task.history).as_str());
        });
    }
    let ran = match agent.program() {
        Some(program) => {
            let (variant, endpoints) = ((job.suite_run, job.variant), &suite_run.suite.endpoints);
            let env = &variables(suite_run, program, case, &runtime);
            let launch = Launch {
                program,
                variant,
                env,
                workspace: case.tools.setting.workspace.as_deref(),
                folders: &folders(program, case),
                endpoints,
                starts: suite_run.starts(),
                way_to_start: suite_run.way_to_start(job),
            };
            let ran = Box::pin(program::run(&suite_run.host, &launch, &case.task, &runtime)).await;
            let steps = runtime.with_steps(<[Step]>::to_vec);
            for run in steps.iter().filter_map(Step::tool).filter(|run| run.origin == ToolOrigin::Observed) {
                (suite_run.observer)(Event::RanUnwrapped(&run.call.name));
            }
            ran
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
    let is_replay = agent.program().is_some() && !runtime.is_writing() && !suite_run.services.live_tools;
    let measured = outcome.as_ref().filter(|outcome| is_replay && outcome.error.is_none());
    let departure = measured.map(|outcome| Departure::of(&runtime, outcome)).unwrap_or_default();
    if let Some(program) = agent.program().filter(|_| runtime.is_writing()) {
        departure::keep_code(&runtime, program);
    }
    let trace = suite_run.finish(&runtime, outcome)?;
    Ok(((trace, halt, runtime.with_masks(|masks| masks.hidden())), departure))
}

/// A path that the case's checks look for must reach them as it is. So must a home that its input spells
/// out, which will be the same text on every machine.
fn folders(program: &Program, case: &Case) -> Folders {
    program.folders.clone().except(|path, stand_in| {
        case.checks.iter().any(|check| check.names_path(path, stand_in))
            || path.ends_with("/.") && case.task.turns.iter().any(|turn| turn.contains(path))
    })
}

/// The case's variables. A plain replay adds a placeholder for each secret one that only the recording had.
fn variables(suite_run: &SuiteRun, program: &Program, case: &Case, runtime: &Runtime) -> Variables {
    let (services, mut variables) = (&suite_run.services, case.env.clone());
    if services.provider.is_none() && !services.live_tools {
        let is_unset =
            |name: &&str| services.environment.get(name).is_none() && !program.env.contains_key(*name);
        runtime.with_masks(|masks| {
            for name in masks.variables().filter(is_unset) {
                variables.entry(name.to_owned()).or_insert_with(|| placeholder(name));
            }
        });
    }
    variables
}

/// The trial as a failure, until checks or a halt say otherwise.
fn summarise(suite_run: &SuiteRun, job: Job, trace: &Trace) -> Trial {
    let outcome = trace.outcome.as_ref();
    let notes = trace.steps.iter().filter_map(|step| match step {
        Step::Note(note) => Some(note.clone()),
        _ => None,
    });
    let notes = notes.chain(trace.adaptations());
    let calls = trace.calls();
    let mut round_ids: Vec<u32> = trace.rounds().map(|round| round.id).collect();
    round_ids.sort_unstable();
    let is_program = suite_run.suite.variants[job.variant].agent.program().is_some();
    let start =
        if is_program { suite_run.starts().taken_by(suite_run.way_to_start(job)) } else { Vec::new() };
    Trial {
        number: job.trial,
        status: Status::Fail,
        ending: outcome.map(|outcome| outcome.ending).filter(|ending| *ending != Ending::Error),
        trace: Some(trace.id().to_owned()).filter(|id| !id.is_empty() && outcome.is_some()),
        output: outcome.map(|outcome| outcome.answer().into_owned()).unwrap_or_default(),
        figures: Figures { start, ..Figures::of(&trace.steps, &suite_run.suite.prices) },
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
