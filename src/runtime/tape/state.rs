//! The steps of the present run, and how they reach the disk.

use std::sync::Arc;

use super::branch::{Branch, Question};
use super::playback::Playback;
use super::{Miss, TapeError, order};
use crate::store::{Recorder, StoreError, TraceLog};
use crate::trace::{Ending, Header, ModelCall, Outcome, Step, new_trace_id};

pub(super) struct State {
    /// Its id is empty until it is written.
    pub header: Header,
    pub playback: Playback,
    pub steps: Vec<Step>,
    /// Failed calls that their client may yet send again.
    pub failures: Vec<ModelCall>,
    pub recorder: Option<Arc<Recorder>>,
    pub log: Option<TraceLog>,
    pub written: usize,
    pub has_bought: bool,
    pub played_one_recording: bool,
}

impl State {
    pub fn rounds(&self) -> usize {
        self.steps.iter().filter_map(Step::model_call).filter(|round| round.purpose.is_round()).count()
    }

    pub fn play_failure(&mut self, question: &Question) -> Result<Option<Miss>, TapeError> {
        let failure = self.playback.failure(question)?;
        if let Some(Miss::Failed { step: Some(step @ (Step::Model(_) | Step::Tool(_))), .. }) = &failure {
            self.steps.push(step.clone());
        }
        Ok(failure)
    }

    pub fn masked(&mut self, mut step: Step) -> Step {
        self.playback.matcher.masks.step(&mut step);
        step
    }

    pub fn absorb_failures(&mut self, round: &mut ModelCall) {
        if let Some(index) =
            self.failures.iter().position(|failed| failed.request.digest() == round.request.digest())
        {
            let later = std::mem::take(&mut round.exchange.attempts);
            round.exchange.attempts = self.failures.remove(index).exchange.into_attempts();
            round.exchange.attempts.extend(later);
        }
    }

    /// Writes the steps that are not yet on disk, then `extra`, which is for the disk alone.
    pub fn write(&mut self, extra: Option<Step>) -> Result<(), StoreError> {
        let Some(recorder) = &self.recorder else { return Ok(()) };
        let log = match &mut self.log {
            Some(log) => log,
            None => {
                if self.header.id.is_empty() {
                    self.header.id = new_trace_id();
                }
                // An unnamed case is called after its input.
                let names = self.header.sample.iter_mut().map(|sample| &mut sample.case);
                names
                    .chain(&mut self.header.conversation)
                    .for_each(|name| _ = self.playback.matcher.masks.string(name));
                self.log.insert(recorder.begin(self.header.clone())?)
            }
        };
        let masks = self.playback.matcher.masks.take_fresh().into_iter().map(Step::Masked);
        let steps: Vec<Step> = masks.chain(self.steps[self.written..].iter().cloned()).chain(extra).collect();
        self.written = self.steps.len();
        log.append(&steps)
    }

    pub fn conclude(&mut self, outcome: &Outcome) -> Result<(), TapeError> {
        if self.log.is_none() && self.playback.was_asked() {
            let round_ids =
                self.steps.iter().filter_map(Step::model_call).map(|round| u64::from(round.id)).sum();
            let played = self.playback.played(round_ids)?;
            if played.is_some_and(Branch::is_complete)
                || self.recorder.is_none()
                || outcome.ending == Ending::Error
            {
                if let Some(played) = played
                    && (played.is_out_of_order || order::tools_differ(&self.steps, &played.trace.steps))
                {
                    order::as_recorded(&mut self.steps, &played.trace.steps);
                }
                self.played_one_recording = played.is_some_and(Branch::is_complete);
                let id = played.map(|played| played.trace.id().to_owned());
                let closest = || {
                    self.playback
                        .closest()
                        .filter(|_| outcome.ending != Ending::Error)
                        .map(|branch| branch.trace.id().to_owned())
                };
                self.header.id = id.or_else(closest).unwrap_or_default();
                return Ok(());
            }
        }
        if self.log.is_some() || self.playback.was_asked() {
            self.write(None)?;
        }
        let Some(log) = self.log.take() else { return Ok(()) };
        Ok(log.finish(outcome, self.playback.exhausted()?)?)
    }
}
