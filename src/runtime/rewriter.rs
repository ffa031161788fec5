//! Puts the accepted agent's prompt, tools, parameters and model back into a trial's requests.

use std::sync::{Arc, Mutex, MutexGuard};

use super::tape::Tape;
use super::{Ask, Halt};
use crate::chat::{Model, Request};
use crate::matching::{Edit, Keys, Rewrite, Target};
use crate::trace::{ModelCall, Trace};
use crate::wire::{self, Opening};

/// A rewrite, with the conversations that a built-in loop must hold in another protocol.
#[derive(Clone, Default)]
pub struct Reversal {
    pub rewrite: Rewrite,
    pub moved: Vec<Moved>,
}

impl Reversal {
    /// Whether it undoes nothing.
    pub fn is_empty(&self) -> bool {
        self.moved.is_empty() && self.rewrite.edits().is_empty()
    }

    /// The same, undoing only some of its edits. A move is one too.
    #[must_use]
    pub fn only(&self, is_undone: impl Fn(&Edit) -> bool) -> Self {
        let moved = self.moved.iter().filter(|moved| is_undone(&moved.edit())).cloned().collect();
        Self { rewrite: self.rewrite.only(is_undone), moved }
    }
}

/// A conversation that the accepted agent held with a model of another protocol. No translation of a
/// request keeps all that a protocol holds, so the conversation is opened with that model instead.
#[derive(Clone, PartialEq)]
pub struct Moved {
    pub present: Model,
    pub accepted: Model,
    system: String,
}

impl Moved {
    pub fn edit(&self) -> Edit {
        Edit { target: Target::Model, old: self.accepted.to_string(), new: self.present.to_string() }
    }
}

/// Serves one trial.
pub struct Rewriter(Mutex<State>);

struct State {
    reversal: Reversal,
    lesson: Option<Lesson>,
    refusal: Option<String>,
}

/// The accepted recording, while the rewrite is learnt from it.
struct Lesson {
    open: Vec<Arc<ModelCall>>,
    /// Each request asked so far, with the recorded call in its place.
    paired: Vec<(Request, Arc<ModelCall>)>,
    moved: Option<Moved>,
}

impl Rewriter {
    pub fn applying(reversal: Reversal) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { reversal, lesson: None, refusal: None })))
    }

    /// Adds to the rewrite whatever makes each request the one that `recording` holds.
    pub fn learning(reversal: Reversal, recording: &Trace) -> Arc<Self> {
        let lesson = Lesson { open: recording.rounds().cloned().collect(), paired: Vec::new(), moved: None };
        Arc::new(Self(Mutex::new(State { reversal, lesson: Some(lesson), refusal: None })))
    }

    /// Why a request could not be rewritten, which halted the trial.
    pub fn refusal(&self) -> Option<String> {
        self.state().refusal.clone()
    }

    /// A conversation that must be moved before more can be learnt.
    pub fn wanted_move(&self) -> Option<Moved> {
        self.state().lesson.as_ref()?.moved.clone()
    }

    /// What was learnt, if the finished rewrite still gives every recorded request.
    pub fn learnt(&self, keys: &mut Keys) -> Option<Reversal> {
        let State { reversal, lesson, .. } = &*self.state();
        let holds = |(asked, recorded): &(Request, Arc<ModelCall>)| {
            let rewritten = reversal.rewrite.apply(asked, keys);
            rewritten.is_ok_and(|rewritten| keys.request(&rewritten) == keys.request(&recorded.request))
        };
        lesson.as_ref()?.paired.iter().all(holds).then(|| reversal.clone())
    }

    pub(super) fn is_learning(&self) -> bool {
        self.state().lesson.is_some()
    }

    pub(super) fn rewrite(&self, ask: &mut Ask, tape: &mut Tape) -> Result<(), Halt> {
        let asked = tape.masks().request(&ask.request);
        let State { reversal, lesson, refusal } = &mut *self.state();
        if let Some(lesson) = lesson
            && !lesson.learn(&mut reversal.rewrite, ask, &asked, tape.keys())
        {
            // The tape will say how the request differs.
            ask.request = reversal.rewrite.apply(&asked, tape.keys()).unwrap_or(asked);
            return Ok(());
        }
        ask.request = reversal
            .rewrite
            .apply(&asked, tape.keys())
            .map_err(|cause| Halt::Missing(Some(refusal.get_or_insert_with(|| cause.to_string()).clone())))?;
        Ok(())
    }

    /// As [`Self::rewrite`] would leave the request. Nothing is learnt.
    pub(super) fn preview(&self, request: &Request, tape: &mut Tape) -> Option<Request> {
        let asked = tape.masks().request(request);
        self.state().reversal.rewrite.apply(&asked, tape.keys()).ok()
    }

    pub(super) fn moved_to(&self, model: &Model, opening: &Opening<'_>) -> Option<Model> {
        let is_it =
            |moved: &&Moved| moved.present == *model && moved.system == opening.system.unwrap_or_default();
        self.state().reversal.moved.iter().find(is_it).map(|moved| moved.accepted.clone())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("rewriting does not panic")
    }
}

impl Lesson {
    /// Whether a recorded call was found for the request. `asked` is that request, masked.
    fn learn(&mut self, rewrite: &mut Rewrite, ask: &Ask, asked: &Request, keys: &mut Keys) -> bool {
        let of_purpose = (0..self.open.len()).filter(|at| self.open[*at].purpose == ask.purpose);
        // A conversation's later rounds wait for its earlier ones.
        let mut ready: Vec<usize> = Vec::new();
        for at in of_purpose {
            let request = &self.open[at].request;
            let is_continued = |earlier: &usize| {
                let start = &self.open[*earlier].request.history;
                start.len() < request.history.len() && request.history.prefix(start.len()) == start
            };
            if !ready.iter().any(is_continued) {
                ready.push(at);
            }
        }
        let requests: Vec<&Request> = ready.iter().map(|at| &self.open[*at].request).collect();
        if let Some(found) = rewrite.learn(asked, &requests, keys) {
            self.paired.push((asked.clone(), self.open.remove(ready[found])));
            return true;
        }
        let next = requests.first().map(|request| request.model());
        if let Some(accepted) = next.filter(|model| model.protocol != asked.model().protocol) {
            let system = wire::decode_request(&ask.request).system.unwrap_or_default();
            self.moved.get_or_insert(Moved {
                present: asked.model().clone(),
                accepted: accepted.clone(),
                system,
            });
        }
        false
    }
}
