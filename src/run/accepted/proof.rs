//! Learns how to undo a case's edits, and proves it by playing the accepted recording offline.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Proof, lock, openings, trace_file};
use crate::chat::{Digest, Message, Part, Role};
use crate::matching::{Keys, Masks, Rewrite, unmasked_parts};
use crate::run::job::Job;
use crate::run::suite_run::SuiteRun;
use crate::run::trial;
use crate::runtime::{Halt, Recordings, Reversal, Rewriter, Setup};
use crate::score::AcceptedAgent;
use crate::trace::{Header, Source, Step, Trace};
use crate::wire;

/// It buys nothing and writes nothing. An error is one that must end the whole run.
pub async fn prove(suite_run: &SuiteRun, job: Job) -> Result<AcceptedAgent, Halt> {
    let objection = proof(suite_run, job).await?.objection.clone();
    Ok(objection.map_or(AcceptedAgent::Runs, AcceptedAgent::CannotRun))
}

/// It is worked out once for a case.
pub(super) async fn proof(suite_run: &SuiteRun, job: Job) -> Result<Arc<Proof>, Halt> {
    if let Some(known) = suite_run.accepted.case(job).proof {
        return Ok(known);
    }
    let proof = Arc::new(learn(suite_run, job).await?);
    lock(&suite_run.accepted.cases).entry((job.variant, job.chosen)).or_default().proof =
        Some(Arc::clone(&proof));
    Ok(proof)
}

async fn learn(suite_run: &SuiteRun, job: Job) -> Result<Proof, Halt> {
    let refused = |reason: &str| Ok(Proof { objection: Some(reason.into()), ..Proof::default() });
    let file = trace_file(suite_run)?;
    let Some(at) = suite_run.accepted.case(job).recording.and_then(|id| file.by_id.get(&id)) else {
        return refused("its recording is not in the trace file");
    };
    let Some(recording) = file.store.load_if_intact(*at)? else {
        return refused("its recording is lost to damage");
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
                return refused(&format!(
                    "it used the protocol {}, and the current agent does not",
                    moved.accepted.protocol
                ));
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
) -> Result<Proof, Halt> {
    let mut keys = Keys::new(Arc::clone(&suite_run.rules));
    let (differs, stale) = match halt {
        Some(halt @ Halt::Fatal(_)) => return Err(halt),
        Some(Halt::Stale(stale)) => (Some(stale.difference.subject.to_string()), Some(stale)),
        Some(_) => (Some("what it asks".into()), None),
        None => (first_difference(recording, played, &keys).map(String::from), None),
    };
    let learnt = rewriter.learnt(&mut keys);
    // A change to the case's own history or input must not be taken for an edit of a prompt.
    let changes_messages = learnt.as_ref().is_some_and(|reversal| reversal.rewrite.changes_messages());
    let has_other_history =
        changes_messages && !holds_all(recording, &suite_run.case(job).task.history, suite_run);
    let has_other_input = changes_messages && !turns(played, &keys).is_subset(&turns(recording, &keys));
    let has_other_files = changes_messages && !shows_same_files(recording, suite_run, job);
    let of_case = [(has_other_history, "the case's history"), (has_other_files, "the case's images or PDFs")];
    let of_case = of_case.into_iter().find_map(|(differs, subject)| differs.then(|| subject.to_owned()));
    let is_same_case = of_case.is_none() && !has_other_input;
    let objection = match (differs.or(of_case), &learnt) {
        (Some(subject), _) => {
            Some(format!("more than its prompts, tools, parameters and model changed: {subject}"))
        }
        (None, None) => Some("one prompt was edited in different ways".into()),
        (None, Some(reversal)) => {
            reversal.is_empty().then(|| "its prompts, tools, parameters and model have not changed".into())
        }
    };
    Ok(Proof { reversal: learnt.filter(|_| is_same_case), objection, stale })
}

fn turn(step: &Step, keys: &Keys) -> Option<Digest> {
    if let Step::Turn(text) = step { Some(keys.text(text)) } else { None }
}

fn turns(trace: &Trace, keys: &Keys) -> HashSet<Digest> {
    trace.steps.iter().filter_map(|step| turn(step, keys)).collect()
}

fn first_difference(recording: &Trace, played: &Trace, keys: &Keys) -> Option<&'static str> {
    let sorted = |trace: &Trace, of_step: &dyn Fn(&Step) -> Option<Digest>| {
        let mut digests: Vec<Digest> = trace.steps.iter().filter_map(of_step).collect();
        digests.sort_unstable();
        digests
    };
    let turn = |step: &Step| turn(step, keys);
    let call =
        |step: &Step| step.model_call().filter(|call| call.replays()).map(|call| Digest(call.id.into()));
    let result = |step: &Step| step.tool().map(|run| Digest::of(&run.call.name).then(keys.text(&run.result)));
    let end =
        |trace: &Trace| trace.outcome.as_ref().map(|outcome| (outcome.ending, keys.text(&outcome.output)));
    let parts = [
        ("the case's input", sorted(recording, &turn) == sorted(played, &turn)),
        ("the number of calls", sorted(recording, &call) == sorted(played, &call)),
        ("a tool's result", sorted(recording, &result) == sorted(played, &result)),
        ("how it handles the same replies", end(recording) == end(played)),
    ];
    parts.into_iter().find(|(_, is_same)| !is_same).map(|(subject, _)| subject)
}

/// A program may add pictures of its own, such as screenshots.
fn shows_same_files(recording: &Trace, suite_run: &SuiteRun, job: Job) -> bool {
    let files = |message: Message| -> Vec<Digest> {
        message.parts.iter().filter_map(Part::attachment).map(Digest::of).collect()
    };
    let task = &suite_run.case(job).task;
    let own: HashSet<Digest> = task.history.iter().cloned().chain(task.messages()).flat_map(files).collect();
    let is_program = suite_run.suite.variants[job.variant].agent.program().is_some();
    let sent = || -> HashSet<Digest> {
        let messages = recording.rounds().flat_map(|round| wire::decode_request(&round.request).messages);
        messages.filter(|message| message.role == Role::User).flat_map(files).collect()
    };
    if is_program { own.is_empty() || own.is_subset(&sent()) } else { own == sent() }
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
