//! One new sample of a case's accepted agent.

use std::collections::HashMap;
use std::sync::Arc;

use super::trace_file;
use crate::chat::{Digest, Json, Model};
use crate::matching::{Edit, Hidden, Keys, Masks, Target, placeholders_in};
use crate::run::job::Job;
use crate::run::suite_run::SuiteRun;
use crate::run::trial;
use crate::runtime::{Halt, Recordings, Reversal, Rewriter, Setup, check_priced};
use crate::score::{Status, Trial};
use crate::trace::{
    Ending, Header, Outcome, Source, Step, ToolOrigin, ToolRun, Trace, call_identity, new_trace_id, now_ms,
};
use crate::upstream::HttpProvider;

/// The attribute of an empty trace that says why this sample could not be bought.
const UNAVAILABLE: &str = "evalharness.unavailable";

/// Why a sample cannot be had.
pub struct Obstacle {
    pub reason: String,
    /// The edit that cannot be undone, if it is one.
    pub edit: Option<Edit>,
}

/// The inner error says why the accepted agent cannot be run after all. The case's proof must have held.
pub async fn run(suite_run: &SuiteRun, job: Job) -> Result<Result<Trial, String>, Halt> {
    let proof = suite_run.accepted.case(job).proof.expect("a sample follows its proof");
    let reversal = proof.reversal.as_ref().expect("the proof held");
    let header = Header { source: Source::Accepted, ..Header::default() };
    let (trace, halt, hidden) = match act(suite_run, job, reversal, header).await? {
        Ok(acted) => acted,
        Err(obstacle) => return Ok(Err(obstacle.reason)),
    };
    let other_cause = other_cause(suite_run, job, &trace)?;
    let trial = trial::check(suite_run, job, trace, halt, &hidden).await?;
    Ok(other_cause.filter(|_| trial.status == Status::Fail).map_or(Ok(trial), Err))
}

/// Runs the agent with the reversal's edits undone. `header` gives the trace's source and attributes.
pub(super) async fn act(
    suite_run: &SuiteRun,
    job: Job,
    reversal: &Reversal,
    header: Header,
) -> Result<Result<(Trace, Option<Halt>, Hidden), Obstacle>, Halt> {
    let edits = reversal.rewrite.edits();
    // The accepted value is lost, and its placeholder may stand for another one in a new trace.
    if let Some(edit) = edits.iter().find(|edit| placeholders_in(&edit.old).ne(placeholders_in(&edit.new))) {
        let reason = "an edit adds, removes or changes a masked value".into();
        return Ok(Err(Obstacle { reason, edit: Some(Edit::clone(edit)) }));
    }
    let obstacle = suite_run.recorder().and_then(|_| obstacle(suite_run, job, reversal));
    let (rewriter, sample) = (Rewriter::applying(reversal.clone()), suite_run.sample(job));
    let setup = Setup {
        recordings: Recordings::stored(&suite_run.samples, sample.key())?,
        header: Header { sample: Some(sample), ..header.clone() },
        rules: Arc::clone(&suite_run.rules),
        recorder: suite_run.recorder().filter(|_| obstacle.is_none()),
        services: Arc::clone(&suite_run.services),
        rewriter: (!reversal.is_empty()).then(|| Arc::clone(&rewriter)),
        ..Setup::default()
    };
    let (trace, halt, hidden) = Box::pin(trial::act(suite_run, job, setup)).await?;
    if let Some(Halt::Fatal(message)) = halt {
        return Err(Halt::Fatal(message));
    }
    let refusal = rewriter.refusal().map(|reason| Obstacle { reason, edit: None });
    if let Some(obstacle) = refusal.or_else(|| misfit_call(&trace, reversal)) {
        return Ok(Err(obstacle));
    }
    let error = trace.outcome.as_ref().and_then(|outcome| outcome.error.as_deref());
    if halt.is_some() || error.is_some() {
        // A model that the suite has left may be gone for good, and must not keep it from a verdict.
        let refused = other_models(reversal).next().zip(error).filter(|_| suite_run.recorder().is_some());
        let reason = obstacle.or(refused.map(|(model, error)| format!("{model} gave no answer: {error}")));
        if let Some(reason) = unavailable(suite_run, job, reason, header)? {
            let edit = edits.into_iter().find(|edit| edit.target == Target::Model).cloned();
            return Ok(Err(Obstacle { reason, edit }));
        }
    }
    // Nothing that the user changed can make it stale: it is only not bought yet.
    let halt = halt.map(|halt| if let Halt::Stale(_) = halt { Halt::Missing(None) } else { halt });
    Ok(Ok((trace, halt, hidden)))
}

/// Why a failure of this sample may not be the model's. The present tools, program and budget serve the
/// accepted agent too, so one that is broken would fail both sides and pass for drift.
fn other_cause(suite_run: &SuiteRun, job: Job, rerun: &Trace) -> Result<Option<String>, Halt> {
    let file = trace_file(suite_run)?;
    let Some(at) = suite_run.accepted.recording(job).and_then(|id| file.by_id.get(&id)) else {
        return Ok(None);
    };
    let Some(accepted) = file.store.load_if_intact(*at)? else { return Ok(None) };
    let ending = |trace: &Trace| trace.outcome.as_ref().map(|outcome| outcome.ending);
    if let Some(now) = ending(rerun)
        .filter(|now| (*now == Ending::Crashed || now.is_budget()) && ending(&accepted) != Some(*now))
    {
        return Ok(Some(format!(
            "it ended with `{now}`, which the current program or budget may have caused"
        )));
    }
    let keys = Keys::new(Arc::clone(&suite_run.rules));
    let is_real = |run: &&Arc<ToolRun>| matches!(run.origin, ToolOrigin::Run | ToolOrigin::Observed);
    let mut before: HashMap<Digest, Vec<Digest>> = HashMap::new();
    let mut had_error = false;
    for run in accepted.steps.iter().filter_map(Step::tool).filter(is_real) {
        before.entry(call_identity(&run.call)).or_default().push(keys.text(&run.result));
        had_error |= run.is_error;
    }
    let differs = |run: &&Arc<ToolRun>| match before.get(&call_identity(&run.call)) {
        Some(results) => !results.contains(&keys.text(&run.result)),
        None => run.is_error && !had_error,
    };
    let changed = rerun.steps.iter().filter_map(Step::tool).filter(is_real).find(differs);
    Ok(changed.map(|run| format!("`{}` no longer answers as it did", run.call.name)))
}

fn other_models(reversal: &Reversal) -> impl Iterator<Item = &Model> {
    replacements(reversal).map(|(accepted, _)| accepted)
}

/// Each accepted model with the present one that it replaces.
fn replacements(reversal: &Reversal) -> impl Iterator<Item = (&Model, &Model)> {
    reversal.rewrite.models().chain(reversal.moved.iter().map(|moved| (&moved.accepted, &moved.present)))
}

/// Why an accepted model cannot be asked. At another provider it needs that provider's own key.
fn obstacle(suite_run: &SuiteRun, job: Job, reversal: &Reversal) -> Option<String> {
    let (suite, services) = (&suite_run.suite, &suite_run.services);
    let agent = &suite.variants[job.variant].agent;
    let needs_price = services.spend_limit.is_capped() || agent.budget.usd.is_some();
    replacements(reversal).find_map(|(accepted, present)| {
        if needs_price && check_priced(accepted, &suite.prices).is_err() {
            return Some(format!("{accepted} has no price, so a dollar limit on it cannot be enforced"));
        }
        if accepted.provider == present.provider {
            return None;
        }
        let own = agent.program().into_iter().flat_map(|program| &program.env);
        let provider = HttpProvider::new(suite.endpoints.clone(), services.environment.clone().with(own));
        provider.check(accepted).err().map(|failure| format!("{accepted} cannot be asked: {failure}"))
    })
}

/// Why the sample cannot be had, if that is so. A new `reason` is written down, since a replay has no
/// keys to miss and must come to the same verdict.
fn unavailable(
    suite_run: &SuiteRun,
    job: Job,
    reason: Option<String>,
    mut header: Header,
) -> Result<Option<String>, Halt> {
    let (sample, samples) = (suite_run.sample(job), &suite_run.samples);
    let mut stored = None;
    for at in samples.branches(sample.key()) {
        let Some(trace) = samples.store().load_if_intact(at)? else { break };
        if trace.header.attributes.contains_key(UNAVAILABLE) {
            stored = trace.outcome.and_then(|outcome| outcome.error);
            break;
        }
    }
    let (Some(recorder), Some(reason)) = (suite_run.recorder(), reason) else { return Ok(stored) };
    if stored.as_ref() != Some(&reason) {
        let mut sample = sample;
        Masks::new(Arc::clone(&suite_run.rules)).string(&mut sample.case);
        header.attributes.insert(UNAVAILABLE.to_owned(), Json::of(&true));
        let header =
            Header { id: new_trace_id(), started_ms: Some(now_ms()), sample: Some(sample), ..header };
        recorder.begin(header)?.finish(&Outcome::error(reason.clone()), Vec::new())?;
    }
    Ok(Some(reason))
}

/// The model is shown the accepted tools, but the present ones answer. They may not know such a call.
fn misfit_call(trace: &Trace, reversal: &Reversal) -> Option<Obstacle> {
    let calls = trace.calls();
    reversal.rewrite.edits().into_iter().find_map(|edit @ Edit { target, new, .. }| {
        let Target::Tool { name, part } = target else { return None };
        let mut own = calls.iter().filter(|call| call.call.name == *name);
        let misfits = match part.as_deref() {
            None => new.is_empty() && own.next().is_some(),
            Some("description") => false,
            Some(_) => own.any(|call| call.run.is_none_or(|run| run.origin == ToolOrigin::Harness)),
        };
        let reason = || format!("it calls `{name}`, which is gone or takes other arguments now");
        misfits.then(|| Obstacle { reason: reason(), edit: Some(edit.clone()) })
    })
}
