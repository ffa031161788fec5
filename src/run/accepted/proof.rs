//! Learns how to undo a case's edits, and proves it by playing the accepted recording offline.

use std::collections::HashSet;
use std::sync::Arc;

use super::{lock, openings, trace_file};
use crate::chat::{Digest, Message};
use crate::matching::{Keys, Masks, Rewrite, unmasked_parts};
use crate::run::suite_run::{Job, SuiteRun};
use crate::run::trial;
use crate::runtime::{Halt, Recordings, Reversal, Rewriter, Setup};
use crate::score::AcceptedAgent;
use crate::trace::{Header, Source, Step, Trace};
use crate::wire;

/// It buys nothing and writes nothing. An error is one that must end the whole run.
pub async fn prove(suite_run: &SuiteRun, job: Job) -> Result<AcceptedAgent, Halt> {
    Ok(match learn(suite_run, job).await? {
        Err(reason) => AcceptedAgent::CannotRun(reason),
        Ok(reversal) if reversal.rewrite.edits().is_empty() && reversal.moved.is_empty() => {
            AcceptedAgent::CannotRun("its prompts, tools, parameters and model are the present ones".into())
        }
        Ok(reversal) => {
            let mut cases = lock(&suite_run.accepted.cases);
            cases.entry((job.variant, job.chosen)).or_default().proven = Some(Arc::new(reversal));
            AcceptedAgent::Runs
        }
    })
}

/// The inner error says why the accepted agent cannot be run.
async fn learn(suite_run: &SuiteRun, job: Job) -> Result<Result<Reversal, String>, Halt> {
    let file = trace_file(suite_run)?;
    let Some(at) = suite_run.accepted.case(job).recording.and_then(|id| file.by_id.get(&id)) else {
        return Ok(Err("its recording is not in the trace file".into()));
    };
    let Some(recording) = file.store.load_if_intact(*at)? else {
        return Ok(Err("its recording is lost to damage".into()));
    };
    let is_program = suite_run.suite.variants[job.variant].agent.program().is_some();
    let mut start = Reversal { rewrite: Rewrite::new(openings(suite_run, job)?), moved: Vec::new() };
    loop {
        let rewriter = Rewriter::learning(start.clone(), &recording);
        let setup = Setup {
            header: Header { source: Source::Accepted, ..Header::default() },
            recordings: Recordings::only(recording.clone()),
            rules: Arc::clone(&suite_run.rules),
            services: Arc::clone(&suite_run.services),
            rewriter: Some(Arc::clone(&rewriter)),
            ..Setup::default()
        };
        let (played, halt, _) = Box::pin(trial::act(suite_run, job, setup)).await?;
        match rewriter.wanted_move() {
            Some(moved) if is_program || start.moved.contains(&moved) => {
                return Ok(Err(format!(
                    "it spoke {}, and the present one does not",
                    moved.accepted.protocol
                )));
            }
            Some(moved) => start.moved.push(moved),
            None => return conclude(suite_run, job, &rewriter, &recording, (&played, halt)),
        }
    }
}

fn conclude(
    suite_run: &SuiteRun,
    job: Job,
    rewriter: &Rewriter,
    recording: &Trace,
    (played, halt): (&Trace, Option<Halt>),
) -> Result<Result<Reversal, String>, Halt> {
    let mut keys = Keys::new(Arc::clone(&suite_run.rules));
    let differs = match halt {
        Some(halt @ Halt::Fatal(_)) => return Err(halt),
        Some(Halt::Stale(stale)) => Some(stale.difference.subject.to_string()),
        Some(_) => Some("what it asks".into()),
        None => first_difference(recording, played, &keys).map(String::from),
    };
    if let Some(subject) = differs {
        return Ok(Err(format!("more than its prompts, tools, parameters and model changed: {subject}")));
    }
    let Some(reversal) = rewriter.learnt(&mut keys) else {
        return Ok(Err("one prompt was edited in different ways".into()));
    };
    // A change to the case's own history must not be taken for an edit of a prompt.
    let history = &suite_run.case(job).task.history;
    if reversal.rewrite.changes_messages() && !holds_all(recording, history, suite_run) {
        return Ok(Err(
            "more than its prompts, tools, parameters and model changed: the case's history".into()
        ));
    }
    Ok(Ok(reversal))
}

fn first_difference(recording: &Trace, played: &Trace, keys: &Keys) -> Option<&'static str> {
    let sorted = |trace: &Trace, of_step: &dyn Fn(&Step) -> Option<Digest>| {
        let mut digests: Vec<Digest> = trace.steps.iter().filter_map(of_step).collect();
        digests.sort_unstable();
        digests
    };
    let turn = |step: &Step| if let Step::Turn(text) = step { Some(keys.text(text)) } else { None };
    let call =
        |step: &Step| step.model_call().filter(|call| call.replays()).map(|call| Digest(call.id.into()));
    let result = |step: &Step| step.tool().map(|run| Digest::of(&run.call.name).then(keys.text(&run.result)));
    let end =
        |trace: &Trace| trace.outcome.as_ref().map(|outcome| (outcome.ending, keys.text(&outcome.output)));
    let parts = [
        ("the case's input", sorted(recording, &turn) == sorted(played, &turn)),
        ("the number of calls", sorted(recording, &call) == sorted(played, &call)),
        ("a tool's result", sorted(recording, &result) == sorted(played, &result)),
        ("what it makes of the same replies", end(recording) == end(played)),
    ];
    parts.into_iter().find(|(_, is_same)| !is_same).map(|(subject, _)| subject)
}

fn holds_all(recording: &Trace, history: &[Message], suite_run: &SuiteRun) -> bool {
    if history.is_empty() {
        return true;
    }
    let (mut masks, keys) =
        (Masks::new(Arc::clone(&suite_run.rules)), Keys::new(Arc::clone(&suite_run.rules)));
    let messages = recording.rounds().flat_map(|round| wire::decode_request(&round.request).messages);
    // Each trace numbers its own placeholders, and the replay has already matched the values.
    let key = |text: &str| keys.text(&unmasked_parts(text).collect::<String>());
    let said: HashSet<Digest> = messages.map(|message| key(&message.text())).collect();
    history.iter().all(|message| said.contains(&key(&masks.text(&message.text()))))
}
