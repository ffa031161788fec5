//! One recorded trace, and which of its steps the present run has taken.

use std::sync::Arc;

use crate::chat::Request;
use crate::matching::{Keys, Masks, Swallowed};
use crate::trace::{Approval, Ending, ModelCall, Purpose, Step, ToolOrigin, ToolRun, Trace};

/// Something that a run asks of its recording, before any masking.
#[derive(Clone)]
pub(super) enum Question {
    Model(Request),
    /// A run whose result is still blank.
    Tool(Arc<ToolRun>),
    Approval(String),
}

pub(super) struct Matcher {
    pub masks: Masks,
    pub keys: Keys,
}

pub(super) struct Branch {
    pub trace: Trace,
    taken: Vec<bool>,
    /// No step before this one can still answer.
    first_open: usize,
    last_taken: usize,
    /// How many of the run's questions it has been given, and how many it answered.
    pub heard: usize,
    pub answered: usize,
    pub is_out_of_order: bool,
}

fn replays(step: &Step) -> bool {
    match step {
        Step::Model(round) => round.replays(),
        Step::Tool(run) => run.origin == ToolOrigin::Run,
        Step::Approval(approval) => approval.by != Approval::BY_CASE,
        _ => false,
    }
}

impl Branch {
    pub fn new(trace: Trace) -> Self {
        let taken = vec![false; trace.steps.len()];
        Self { trace, taken, first_open: 0, last_taken: 0, heard: 0, answered: 0, is_out_of_order: false }
    }

    pub fn is_complete(&self) -> bool {
        self.trace.outcome.as_ref().is_some_and(|outcome| outcome.ending != Ending::Error)
    }

    /// Takes the first step that answers, so identical questions are answered in order.
    pub fn hear(&mut self, question: &Question, matcher: &mut Matcher) -> Result<Option<&Step>, Swallowed> {
        self.heard += 1;
        let steps = &self.trace.steps;
        while steps.get(self.first_open).is_some_and(|step| self.taken[self.first_open] || !replays(step)) {
            self.first_open += 1;
        }
        let found =
            matcher.find(question, self.open_from(self.first_open).filter(|(_, step)| replays(step)))?;
        Ok(found.filter(|index| !self.is_stand_in(*index, question)).map(|index| self.take(index)))
    }

    /// Whether a fallback gave this answer, after the model now asked had failed. The same model at
    /// another provider is sent the very same request.
    fn is_stand_in(&self, index: usize, question: &Question) -> bool {
        let (Question::Model(asked), Some(found)) = (question, self.trace.steps[index].model_call()) else {
            return false;
        };
        let mut earlier = self.trace.steps[..index].iter().filter_map(Step::model_call);
        found.request.model() != asked.model()
            && earlier.any(|round| !round.replays() && round.request.model() == asked.model())
    }

    /// Whether the run got over the failure that was just taken: it finished, or another model answered next.
    pub fn survived(&self) -> bool {
        let mut rounds = self.trace.steps[self.last_taken..].iter().filter_map(Step::model_call);
        let took_over = self.trace.steps[self.last_taken].model_call().zip(rounds.nth(1));
        self.is_complete()
            || took_over.is_some_and(|(failed, next)| {
                next.replays() && next.request.model() != failed.request.model()
            })
    }

    /// Takes a step that was this question, and failed or was cut off.
    pub fn take_failure(
        &mut self,
        question: &Question,
        matcher: &mut Matcher,
    ) -> Result<Option<&Step>, Swallowed> {
        let failed = self.open_from(0).filter(|(_, step)| match step {
            Step::Model(_) => !replays(step),
            Step::Tool(run) => run.origin == ToolOrigin::Failed,
            step => matches!(step, Step::ToolStart(_)),
        });
        Ok(matcher.find(question, failed)?.map(|index| self.take(index)))
    }

    pub fn take_rest(&mut self) {
        self.taken.fill(true);
    }

    fn take(&mut self, index: usize) -> &Step {
        self.taken[index] = true;
        self.answered += 1;
        self.is_out_of_order |= index < self.last_taken;
        self.last_taken = index;
        &self.trace.steps[index]
    }

    fn open_from(&self, first: usize) -> impl Iterator<Item = (usize, &Step)> + Clone {
        self.trace.steps.iter().enumerate().skip(first).filter(|(index, _)| !self.taken[*index])
    }

    pub fn open_rounds(&self) -> impl Iterator<Item = &Arc<ModelCall>> {
        self.open_from(0).filter_map(|(_, step)| step.model_call())
    }

    pub fn open_tools(&self) -> impl Iterator<Item = &Arc<ToolRun>> {
        self.open_from(0).filter_map(|(_, step)| step.tool()).filter(|run| run.origin == ToolOrigin::Run)
    }

    pub fn taken_rounds(&self) -> impl Iterator<Item = &Arc<ModelCall>> {
        self.trace
            .steps
            .iter()
            .zip(&self.taken)
            .filter(|(_, taken)| **taken)
            .filter_map(|(step, _)| step.model_call())
    }

    /// The round that a request was most likely meant to be: the first of those that are most like it.
    pub fn nearest_round(&self, purpose: Purpose, request: &Request) -> Option<&Arc<ModelCall>> {
        let items = request.history.items();
        let candidates = self.open_rounds().take(64);
        candidates.min_by_key(|round| {
            let recorded = round.request.history.items();
            let unlike = recorded.iter().zip(&items).filter(|(a, b)| a != b).count();
            let same_kind = round.purpose == purpose && round.request.head().path == request.head().path;
            let other_head = round.request.head_digest() != request.head_digest();
            (!same_kind, recorded.len().abs_diff(items.len()) + unlike, other_head)
        })
    }
}

impl Matcher {
    /// Exact text is tried first: it is the usual case, and needs neither masking nor parsing.
    fn find<'a>(
        &mut self,
        question: &Question,
        mut steps: impl Iterator<Item = (usize, &'a Step)> + Clone,
    ) -> Result<Option<usize>, Swallowed> {
        let found = match question {
            Question::Model(request) => return self.find_round(request, steps),
            Question::Tool(asked) => return Ok(self.find_tool(asked, steps)),
            Question::Approval(asked) => {
                let asked = self.masks.text(asked);
                let asked = self.keys.text(&asked);
                steps.find(|(_, step)| matches!(step, Step::Approval(given) if self.keys.text(&given.question) == asked))
            }
        };
        Ok(found.map(|(index, _)| index))
    }

    fn find_round<'a>(
        &mut self,
        request: &Request,
        steps: impl Iterator<Item = (usize, &'a Step)> + Clone,
    ) -> Result<Option<usize>, Swallowed> {
        let mut recorded =
            steps.filter_map(|(index, step)| Some((index, &step.model_call()?.request))).peekable();
        if recorded.peek().is_none() {
            return Ok(None);
        }
        let is_exact = |other: &Request| {
            other.history == request.history && other.head_digest() == request.head_digest()
        };
        if let Some((index, _)) = recorded.clone().find(|(_, other)| is_exact(other)) {
            return Ok(Some(index));
        }
        let masked = self.masks.request(request);
        let key = self.keys.request(&masked);
        let found = recorded.find(|(_, other)| self.keys.request(other) == key);
        found.map(|(index, _)| self.keys.check_volatile(&masked).map(|()| index)).transpose()
    }

    /// A tool's result belongs to the round that asked for it: once a round is bought anew, its tools run anew.
    fn find_tool<'a>(
        &mut self,
        asked: &ToolRun,
        steps: impl Iterator<Item = (usize, &'a Step)> + Clone,
    ) -> Option<usize> {
        let mut recorded = steps
            .filter_map(|(index, step)| match step {
                Step::Tool(run) | Step::ToolStart(run) => Some((index, run)),
                _ => None,
            })
            .filter(|(_, run)| {
                run.round == asked.round
                    && run.definition == asked.definition
                    && run.call.name == asked.call.name
            });
        let found = recorded.clone().find(|(_, run)| run.call == asked.call).or_else(|| {
            let mut masked = asked.clone();
            self.masks.tool_run(&mut masked);
            let key = self.keys.text(&masked.call.arguments);
            recorded.find(|(_, run)| self.keys.text(&run.call.arguments) == key)
        });
        found.map(|(index, _)| index)
    }
}
