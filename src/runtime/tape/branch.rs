//! One recorded trace, and which of its steps the present run has taken.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::attempts;
use crate::chat::{Reply, Request};
use crate::matching::{Keys, Masks, Swallowed};
use crate::runtime::{Ask, Call};
use crate::trace::{Approval, Ending, ModelCall, Purpose, Step, ToolOrigin, ToolRun, Trace};

pub(super) struct Matcher {
    pub masks: Masks,
    pub keys: Keys,
}

pub(super) struct Branch {
    pub trace: Trace,
    /// It was made under another key.
    pub is_borrowed: bool,
    /// That key's agent is another program.
    pub is_of_other_program: bool,
    taken: Vec<bool>,
    /// The calls without an answer that are played too: rejections that were sent again with success, and
    /// of a finished run the cancelled calls, those that are not offered and the failures among identical calls.
    played_failures: Vec<usize>,
    /// By step, how many of its failed attempts have been played.
    played_attempts: HashMap<usize, usize>,
    has_overlap: bool,
    /// No step before this one can still answer.
    first_open: usize,
    last_taken: usize,
    /// How many of the run's calls it has been given, and how many it answered.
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

fn is_complete(trace: &Trace) -> bool {
    trace.outcome.as_ref().is_some_and(|outcome| outcome.ending != Ending::Error)
}

fn played_failures(trace: &Trace) -> Vec<usize> {
    let steps = &trace.steps;
    let calls = || steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.model_call()?)));
    if calls().all(|(_, call)| call.replays()) {
        return Vec::new();
    }
    let answered: HashSet<_> =
        calls().filter(|(_, call)| call.replays()).map(|(_, call)| call.request.digest()).collect();
    let mut answered_later = HashSet::new();
    let mut found = Vec::new();
    for (index, call) in calls().rev() {
        let request = call.request.digest();
        let is_played = match call.is_retryable() {
            true => is_complete(trace) && (call.is_cancelled() || answered.contains(&request)),
            false => answered_later.contains(&request) || is_complete(trace) && call.is_not_offered(),
        };
        if call.replays() {
            answered_later.insert(request);
        } else if is_played {
            found.push(index);
        }
    }
    found
}

impl Branch {
    /// The first `inherited` steps answer nothing.
    pub fn new(trace: Trace, inherited: usize, is_borrowed: bool) -> Self {
        let mut taken = vec![false; trace.steps.len()];
        taken[..inherited].fill(true);
        let (played_failures, is_out_of_order) = (played_failures(&trace), false);
        let has_overlap = trace.has_overlap();
        Self {
            has_overlap,
            trace,
            is_borrowed,
            is_of_other_program: false,
            taken,
            played_failures,
            played_attempts: HashMap::new(),
            first_open: 0,
            last_taken: 0,
            heard: 0,
            answered: 0,
            is_out_of_order,
        }
    }

    pub fn plays(&self, index: usize) -> bool {
        replays(&self.trace.steps[index]) || self.played_failures.contains(&index)
    }

    pub fn is_complete(&self) -> bool {
        is_complete(&self.trace)
    }

    /// The steps that can be played and were under way at some time between `start` and `end`.
    pub fn during(&self, (start, end): (u64, u64)) -> impl Iterator<Item = (usize, &Step)> {
        self.trace.steps.iter().enumerate().filter(move |(index, step)| {
            step.span_ms().is_some_and(|(other_start, other_end)| other_start < end && other_end > start)
                && self.plays(*index)
        })
    }

    pub fn is_taken(&self, index: usize) -> bool {
        self.taken[index]
    }

    /// Of identical requests that were under way together, the same agent's that was sent first.
    fn first_sent(&self, index: usize, ask: &Ask, keys: &mut Keys) -> usize {
        let step = &self.trace.steps[index];
        let (true, Some(found), Some(span)) = (self.has_overlap, step.model_call(), step.span_ms()) else {
            return index;
        };
        let is_exact = found.request.digest() == ask.request.digest();
        let mut is_twin = |other: &Request| {
            other.digest() == found.request.digest()
                || !is_exact
                    && other.history.len() == found.request.history.len()
                    && keys.request(other) == keys.request(&found.request)
        };
        let open = self.during(span).filter(|(other, _)| !self.taken[*other]);
        let calls = open.filter_map(|(other, step)| Some((other, step.model_call()?)));
        let twins = [(index, found)].into_iter().chain(calls.filter(|(_, call)| is_twin(&call.request)));
        let sent_ms =
            |other, call| attempts::sent_ms(call, self.played_attempts.get(&other).copied().unwrap_or(0));
        twins
            .min_by_key(|&(other, call)| (call.agent != ask.agent, sent_ms(other, call)))
            .map_or(index, |(other, _)| other)
    }

    /// Takes the first step that answers, so identical calls are answered in order.
    pub fn hear(&mut self, call: &Call, matcher: &mut Matcher) -> Result<Option<Step>, Swallowed> {
        self.heard += 1;
        while self.taken.get(self.first_open).is_some_and(|taken| *taken || !self.plays(self.first_open)) {
            self.first_open += 1;
        }
        let found =
            matcher.find(call, self.open_from(self.first_open).filter(|(index, _)| self.plays(*index)))?;
        let Some(mut index) = found.filter(|index| !self.is_other_provider(*index, call)) else {
            return Ok(None);
        };
        if let Call::Model(ask) = call {
            index = self.last_poll(self.first_sent(index, ask, &mut matcher.keys));
            if let Some(failed) = ask.meets_attempts.then(|| self.take_attempt(index)).flatten() {
                return Ok(Some(failed));
            }
        }
        Ok(Some(self.take(index).clone()))
    }

    /// For a poll of a background round, the one that got its reply, so that a replay need not wait.
    fn last_poll(&self, index: usize) -> usize {
        let is_pending = |call: &ModelCall| call.reply().is_some_and(Reply::is_pending);
        let poll = self.trace.steps[index].model_call().filter(|call| call.is_free() && is_pending(call));
        let answered = poll.and_then(|poll| {
            let is_same = |call: &&Arc<ModelCall>| call.request.digest() == poll.request.digest();
            self.open_from(index).find(|(_, step)| {
                step.model_call().filter(is_same).is_some_and(|call| call.replays() && !is_pending(call))
            })
        });
        answered.map_or(index, |(last, _)| last)
    }

    /// The next failed attempt that comes before this step's own result.
    fn take_attempt(&mut self, index: usize) -> Option<Step> {
        let call = self.trace.steps[index].model_call()?;
        let next = self.played_attempts.get(&index).copied().unwrap_or(0);
        attempts::played(call, &self.trace).get(next)?;
        self.played_attempts.insert(index, next + 1);
        self.answered += 1;
        Some(Step::Model(Arc::new(attempts::as_of(call, next))))
    }

    /// The same model at another provider is sent the very same request. Its answer does not do if a
    /// fallback gave it after the model now asked had failed, or if it was recorded for another variant.
    fn is_other_provider(&self, index: usize, call: &Call) -> bool {
        let (Call::Model(ask), Some(found)) = (call, self.trace.steps[index].model_call()) else {
            return false;
        };
        let (asked, mut earlier) =
            (ask.request.model(), self.trace.steps[..index].iter().filter_map(Step::model_call));
        found.request.model() != asked
            && (self.is_borrowed || earlier.any(|round| !round.replays() && round.request.model() == asked))
    }

    /// Whether the run got over the failure at this step: it finished, or another model answered next.
    pub fn survived(&self, index: usize) -> bool {
        let mut rounds = self.trace.steps[index..].iter().filter_map(Step::model_call);
        let took_over = self.trace.steps[index].model_call().zip(rounds.nth(1));
        self.is_complete()
            || took_over.is_some_and(|(failed, next)| {
                next.replays() && next.request.model() != failed.request.model()
            })
    }

    /// The step that was this call, and failed or was cut off.
    pub fn find_failure(&self, call: &Call, matcher: &mut Matcher) -> Result<Option<usize>, Swallowed> {
        let failed = self.open_from(0).filter(|(_, step)| match step {
            Step::Model(_) => !replays(step),
            Step::Tool(run) => run.origin == ToolOrigin::Failed,
            step => matches!(step, Step::ToolStart(_)),
        });
        Ok(matcher.find(call, failed)?.filter(|index| !self.is_other_provider(*index, call)))
    }

    /// Gives up the tool results and the timeout, which came from another program.
    pub fn drop_programs_part(&mut self) {
        self.is_of_other_program = true;
        let is_tool = |step: &Step| matches!(step, Step::Tool(_) | Step::ToolStart(_));
        self.trace.steps.iter().zip(&mut self.taken).for_each(|(step, taken)| *taken |= is_tool(step));
        self.trace.outcome.iter_mut().for_each(|outcome| outcome.timeout_ms = None);
    }

    pub fn take_rest(&mut self) {
        self.taken.fill(true);
    }

    pub fn take(&mut self, index: usize) -> &Step {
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

    /// The round that a request was most likely meant to be: the first of those that are most like it,
    /// and one of the same agent if it has any left.
    pub fn nearest_round(&self, ask: &Ask, request: &Request) -> Option<&Arc<ModelCall>> {
        let items = request.history.items();
        let is_own = |round: &&Arc<ModelCall>| ask.agent.is_some() && round.agent == ask.agent;
        let has_own = self.open_rounds().any(|round| is_own(&round));
        let is_alike = |round: &&Arc<ModelCall>| match (ask.purpose, round.purpose) {
            (Purpose::Http, Purpose::Http) => round.request.model() == request.model(),
            (asked, recorded) => asked != Purpose::Http && recorded != Purpose::Http,
        };
        let candidates =
            self.open_rounds().filter(is_alike).filter(|round| !has_own || is_own(round)).take(64);
        let unlike = |round: &ModelCall| {
            let recorded = round.request.history.items();
            let unlike = recorded.iter().zip(&items).filter(|(a, b)| a != b).count();
            let same_kind = round.purpose == ask.purpose && round.request.head().path == request.head().path;
            (!same_kind, recorded.len().abs_diff(items.len()) + unlike)
        };
        let ranked: Vec<_> = candidates.map(|round| (unlike(round), round)).collect();
        let least = ranked.iter().map(|(rank, _)| *rank).min()?;
        let nearest: Vec<_> =
            ranked.into_iter().filter(|(rank, _)| *rank == least).map(|(_, round)| round).collect();
        match nearest[..] {
            [only] => Some(only),
            // Parallel branches differ from each other in as many pieces as from their own edited selves.
            _ => nearest.into_iter().min_by_key(|round| changed_bytes(&round.request, request)),
        }
    }
}

/// The text of each of a request's messages and fields.
pub(super) fn pieces(request: &Request) -> impl Iterator<Item = &[u8]> {
    let fields = request.head().fields.iter().map(|(_, value)| value);
    request.history.items().into_iter().chain(fields).map(|json| json.as_str().as_bytes())
}

/// Roughly how much text an edit of one request into the other touches.
fn changed_bytes(old: &Request, new: &Request) -> usize {
    let changed = |(old, new): (&[u8], &[u8])| {
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let end =
            old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        old.len() + new.len() - 2 * (start + end)
    };
    pieces(old).zip(pieces(new)).map(changed).sum()
}

impl Matcher {
    /// Exact text is tried first: it is the usual case, and needs neither masking nor parsing.
    fn find<'a>(
        &mut self,
        call: &Call,
        mut steps: impl Iterator<Item = (usize, &'a Step)> + Clone,
    ) -> Result<Option<usize>, Swallowed> {
        let found = match call {
            Call::Model(ask) => return self.find_round(&ask.request, steps),
            Call::ToolList { .. } => None,
            Call::Tool(asked) => return Ok(self.find_tool(asked, steps)),
            Call::Approval(asked) => {
                let asked = self.masks.text(asked);
                let key = |question: &str| self.keys.text(&self.masks.comparable_text(question));
                let asked = key(&asked);
                steps.find(|(_, step)| matches!(step, Step::Approval(given) if key(&given.question) == asked))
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
        let key = self.keys.as_listed(&masked);
        let found = recorded.clone().find(|(_, other)| self.keys.as_listed(other) == key).or_else(|| {
            // The recording may have other call ids or another order of results. It may also have been
            // made with other variables, or before a mask was added.
            let mut alike =
                recorded.filter(|(_, other)| other.history.len() == masked.history.len()).peekable();
            alike.peek()?;
            let mut key_of = |request: &Request| match self.masks.is_empty() {
                true => self.keys.request(request),
                false => self.keys.request(&self.masks.comparable(request)),
            };
            let key = key_of(&masked);
            alike.find(|(_, other)| key_of(other) == key)
        });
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
                run.round == asked.round && run.has_same_tool(asked) && run.call.name == asked.call.name
            });
        let found = recorded.clone().find(|(_, run)| run.call == asked.call).or_else(|| {
            let mut masked = asked.clone();
            self.masks.tool_run(&mut masked);
            let key = |run: &ToolRun| self.keys.text(&self.masks.comparable_text(&run.call.arguments));
            let asked = key(&masked);
            recorded.find(|(_, run)| key(run) == asked)
        });
        found.map(|(index, _)| index)
    }
}
