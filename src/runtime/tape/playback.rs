//! Answers a run's calls from the recordings of its key, and explains when it cannot.
//!
//! A key's recordings form a tree, stored as whole traces. Each one is given every call in turn and the
//! first that has an answer gives it, so an edit branches and undoing the edit finds the old branch.
//! Only as many are read as it takes.

use std::collections::HashSet;
use std::sync::Arc;

use super::branch::{Branch, Matcher, pieces};
use crate::chat::{Digest, Prices};
use crate::matching::{Difference, Keys, Masks, Rules, Subject};
use crate::runtime::{Ask, Call, Halt, Stale};
use crate::store::{Locator, Samples, StoreError};
use crate::trace::{Header, Key, Purpose, Step, Tally, ToolRun, Trace};

/// The traces that may answer a runtime's calls. By default there are none.
#[derive(Default)]
pub struct Recordings {
    /// It is read at once, so that its masks apply from the first step.
    first: Option<Trace>,
    /// Those made since the store was read, which come before it.
    fresh: Vec<Trace>,
    unread: Unread,
    samples: Option<Arc<Samples>>,
    pub(super) adopts: bool,
}

/// Finds recordings that were made under other keys, the likeliest first.
type Borrow = Box<dyn FnOnce() -> Result<Vec<Locator>, StoreError> + Send>;

type IsUsable = Box<dyn Fn(&Trace) -> bool + Send>;

#[derive(Default)]
struct Unread {
    /// Last to be read first.
    places: Vec<Locator>,
    borrow: Option<Borrow>,
    is_borrowed: bool,
    /// The damage that took one of them.
    loss: Option<StoreError>,
    is_usable: Option<IsUsable>,
}

impl Unread {
    /// A lost recording might have answered any call, so no older or borrowed one answers in its place.
    fn next(&mut self, samples: &Samples) -> Result<Option<Trace>, StoreError> {
        loop {
            if let Some(borrow) = self.borrow.take_if(|_| self.places.is_empty() && self.loss.is_none()) {
                (self.places, self.is_borrowed) = (borrow()?.into_iter().rev().collect(), true);
            }
            let Some(at) = self.places.pop() else { return Ok(None) };
            match samples.store().load(at) {
                Err(error) if error.is_damage() => {
                    self.places.retain(|other| *other > at && !self.is_borrowed);
                    self.loss = Some(error);
                }
                Ok(trace) if self.is_usable.as_ref().is_some_and(|is_usable| !is_usable(&trace)) => {}
                loaded => return loaded.map(Some),
            }
        }
    }
}

impl Recordings {
    /// Those stored under a key.
    pub fn stored(samples: &Arc<Samples>, key: Key) -> Result<Self, StoreError> {
        let mut unread = Unread { places: samples.branches(key).collect(), ..Unread::default() };
        unread.places.reverse();
        let first = unread.next(samples)?;
        Ok(Self { first, unread, samples: Some(Arc::clone(samples)), ..Self::default() })
    }

    /// Adds recordings of other keys, which are looked for only when these have no answer.
    pub fn or_borrow(
        mut self,
        borrow: impl FnOnce() -> Result<Vec<Locator>, StoreError> + Send + 'static,
    ) -> Result<Self, StoreError> {
        self.unread.borrow = Some(Box::new(borrow));
        if let (None, Some(samples)) = (&self.first, &self.samples) {
            self.first = self.unread.next(samples)?;
        }
        Ok(self)
    }

    /// Passes over the stored recordings that `is_usable` rejects.
    pub fn filter(mut self, is_usable: impl Fn(&Trace) -> bool + Send + 'static) -> Result<Self, StoreError> {
        let is_rejected = self.first.as_ref().is_some_and(|first| !is_usable(first));
        self.unread.is_usable = Some(Box::new(is_usable));
        if let (true, Some(samples)) = (is_rejected, &self.samples) {
            self.first = self.unread.next(samples)?;
        }
        Ok(self)
    }

    /// Puts recordings in front of these.
    #[must_use]
    pub fn after(self, fresh: Vec<Trace>) -> Self {
        Self { fresh, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_none() && self.fresh.is_empty()
    }

    pub fn only(trace: Trace) -> Self {
        Self { first: Some(trace), ..Self::default() }
    }

    /// A trace made elsewhere. What it answers is recorded with the present requests, and nothing is bought.
    pub fn adopted(trace: Trace) -> Self {
        Self { adopts: true, ..Self::only(trace) }
    }
}

pub(super) struct Playback {
    pub matcher: Matcher,
    branches: Vec<Branch>,
    unread: Unread,
    samples: Option<Arc<Samples>>,
    /// The series that this run records for.
    series: Option<Digest>,
    /// Stands for this run's variant, and for its program.
    agent: Option<(Digest, Digest)>,
    /// A fork's first round. It inherits the steps before it, so they answer nothing.
    first_round: Option<usize>,
    calls: Vec<Call>,
    /// The branch whose failure ended this run.
    failed: Option<usize>,
}

impl Playback {
    pub fn new(recordings: Recordings, rules: &Arc<Rules>, header: &Header) -> Self {
        let Recordings { first, fresh, unread, samples, .. } = recordings;
        let matcher = Matcher { masks: Masks::new(Arc::clone(rules)), keys: Keys::new(Arc::clone(rules)) };
        let (branches, calls, first_round) =
            (Vec::new(), Vec::new(), header.parent.as_ref().map(|parent| parent.round));
        let series = header.key().map(|key| key.series);
        let mut playback = Self {
            matcher,
            branches,
            unread,
            samples,
            series,
            agent: agent(header),
            first_round,
            calls,
            failed: None,
        };
        fresh.into_iter().chain(first).for_each(|trace| playback.add(trace));
        playback
    }

    fn add(&mut self, trace: Trace) {
        self.matcher.masks.expect(&trace.steps);
        let inherited = self.first_round.map_or(0, |round| trace.steps_before(round).len());
        let is_borrowed = self.series.zip(trace.header.key()).is_some_and(|(own, key)| own != key.series);
        let is_other_program =
            self.agent.zip(agent(&trace.header)).is_some_and(|(own, its)| own.0 != its.0 && own.1 != its.1);
        let mut branch = Branch::new(trace, inherited, is_borrowed);
        if is_borrowed && is_other_program {
            branch.drop_programs_part();
        }
        self.branches.push(branch);
    }

    /// Whether there is a branch at `index`, reading it if need be.
    fn reach(&mut self, index: usize) -> Result<bool, StoreError> {
        if let (true, Some(samples)) = (index == self.branches.len(), &self.samples)
            && let Some(trace) = self.unread.next(samples)?
        {
            self.add(trace);
        }
        Ok(index < self.branches.len())
    }

    /// Gives a branch the calls that it has not heard, and returns its answer to the last of them.
    fn catch_up(&mut self, index: usize) -> Result<Option<Step>, Halt> {
        let branch = &mut self.branches[index];
        let mut answer = None;
        for call in &self.calls[branch.heard..] {
            answer = branch.hear(call, &mut self.matcher)?;
        }
        Ok(answer)
    }

    pub fn answer(&mut self, call: &Call) -> Result<Option<Step>, Halt> {
        // A server offers the same tools however often it is asked, so a list is never used up.
        if let Call::ToolList { server, definition, code } = call {
            return self.tool_list(server, *definition, *code);
        }
        self.calls.push(call.clone());
        let mut index = 0;
        while self.reach(index)? {
            if let Some(step) = self.catch_up(index)? {
                // A model answers, so the run has got past any failure.
                self.failed.take_if(|_| step.model_call().is_some());
                return Ok(Some(step));
            }
            index += 1;
        }
        Ok(None)
    }

    /// Forgets the last call, which had no answer, so that it can be asked again.
    pub fn take_back(&mut self) {
        self.calls.pop();
        self.branches.iter_mut().for_each(|branch| branch.heard = branch.heard.min(self.calls.len()));
    }

    fn tool_list(&mut self, server: &str, definition: Digest, code: Digest) -> Result<Option<Step>, Halt> {
        let is_it =
            |step: &&Step| matches!(step, Step::ToolList(list) if list.is_of(server, definition, code));
        let mut index = 0;
        while self.reach(index)? {
            if let Some(list) = self.branches[index].trace.steps.iter().find(is_it) {
                return Ok(Some(list.clone()));
            }
            index += 1;
        }
        Ok(None)
    }

    /// The damage that took a recording which this run came to.
    pub fn loss(&self) -> Option<&StoreError> {
        self.unread.loss.as_ref()
    }

    /// How the recording ended whose failure was last taken.
    pub fn last_error(&self) -> Option<String> {
        self.branches[self.failed?].trace.outcome.as_ref()?.error.clone()
    }

    /// The recordings read so far.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// Whether the branch had an answer to every call so far.
    pub fn followed(&self, branch: &Branch) -> bool {
        self.was_asked() && branch.answered >= self.calls.len()
    }

    /// Takes all that is left of a branch.
    pub fn take_rest(&mut self, index: usize) -> &Trace {
        self.branches[index].take_rest();
        &self.branches[index].trace
    }

    pub fn was_asked(&self) -> bool {
        !self.calls.is_empty()
    }

    /// The recording that this run played from start to end, given the sum of its model calls' ids.
    pub fn played(&mut self, call_ids: u64) -> Result<Option<&Branch>, Halt> {
        let mut index = 0;
        while self.failed.is_none() && self.reach(index)? {
            self.catch_up(index)?;
            let branch = &self.branches[index];
            let taken_ids: u64 = branch.taken_rounds().map(|round| u64::from(round.id)).sum();
            if branch.answered >= self.calls.len() && taken_ids == call_ids {
                return Ok(Some(&self.branches[index]));
            }
            index += 1;
        }
        Ok(self.failed.map(|index| &self.branches[index]))
    }

    /// The best there is to show for a run that mixed several recordings.
    pub fn closest(&self) -> Option<&Branch> {
        closest(self.branches.iter())
    }

    /// The unfinished recordings that this run has taken every paid step of.
    pub fn exhausted(&mut self) -> Result<Vec<String>, Halt> {
        (0..self.branches.len()).try_for_each(|index| self.catch_up(index).map(drop))?;
        let is_spent =
            |branch: &&Branch| branch.open_rounds().next().is_none() && branch.open_tools().next().is_none();
        let unfinished =
            self.branches.iter().filter(|branch| branch.trace.outcome.is_none() && !branch.is_borrowed);
        Ok(unfinished.filter(is_spent).map(|branch| branch.trace.id().to_owned()).collect())
    }

    /// Takes the newest recorded failure of a call that [`Self::answer`] could not answer. `is_wanted`
    /// is told whether that recording got over the failure.
    pub fn take_failure(
        &mut self,
        call: &Call,
        is_wanted: impl Fn(bool) -> bool,
    ) -> Result<Option<Step>, Halt> {
        for (index, branch) in self.branches.iter_mut().enumerate() {
            let Some(at) = branch.find_failure(call, &mut self.matcher)? else { continue };
            let survived = branch.survived(at);
            let step = branch.take(at).clone();
            if !is_wanted(survived) {
                break;
            }
            self.failed = (!survived).then_some(index);
            return Ok(Some(step));
        }
        Ok(None)
    }

    /// What that failure said. Nothing is taken.
    pub fn peek_failure(&mut self, call: &Call) -> Option<String> {
        self.branches.iter().find_map(|branch| {
            let at = branch.find_failure(call, &mut self.matcher).ok()??;
            branch.trace.steps[at].error().map(str::to_owned)
        })
    }

    /// Lets the run go on past a failure that it is about to try again.
    pub fn forget_failure(&mut self) {
        self.failed = None;
    }

    /// Why no recording holds a call that comes after this many rounds.
    pub fn explain(&mut self, call: &Call, rounds: usize, header: &Header, prices: &Prices) -> Halt {
        // Another key's recording shows what changed only if it is of this variant or has answered something.
        let is_comparable =
            |branch: &&Branch| branch.answered > 0 || variant(&branch.trace.header) == variant(header);
        let own = closest(self.branches.iter().filter(|branch| !branch.is_borrowed));
        let Some(mut branch) = own.or_else(|| closest(self.branches.iter().filter(is_comparable))) else {
            return Halt::Missing(None);
        };
        let (round, difference) = match call {
            Call::Model(ask) => {
                let is_peer = |other: &&Branch| {
                    (other.answered, other.is_borrowed) == (branch.answered, branch.is_borrowed)
                        && (!other.is_borrowed || is_comparable(other))
                };
                let peers = self.branches.iter().filter(is_peer);
                branch = least_changed(peers, ask, &mut self.matcher).unwrap_or(branch);
                (rounds + 1, request_difference(branch, ask, &mut self.matcher))
            }
            Call::Tool(asked) => (rounds.max(1), tool_difference(branch, asked, &mut self.matcher)),
            Call::ToolList { server, .. } => {
                (1, Some(without_lines(format!("the MCP server `{server}` (its definition or its files)"))))
            }
            Call::Approval(_) => return Halt::Missing(None),
        };
        let Some(difference) = difference else {
            let error = branch.trace.outcome.as_ref().and_then(|outcome| outcome.error.clone());
            return error.filter(|_| branch.answered > 0).map_or(Halt::Missing(None), Halt::Error);
        };
        let mut remaining =
            branch.open_rounds().fold(Tally::default(), |sum, one| sum + Tally::of(one, prices));
        // Past the end of the recording there is at least this call, at a cost that nobody knows.
        if remaining.calls == 0 && !matches!(call, Call::Tool(_)) {
            remaining = Tally { calls: 1, usage: None, cost: None };
        }
        Halt::Stale(Stale { round, difference, remaining })
    }
}

/// The first of the recordings that answered most.
fn closest<'a>(branches: impl DoubleEndedIterator<Item = &'a Branch>) -> Option<&'a Branch> {
    branches.rev().max_by_key(|branch| branch.answered)
}

/// Of several recordings, the first whose request differs in the fewest pieces, and then in the fewest
/// lines. `None` if the first of all has no other request to show.
fn least_changed<'a>(
    branches: impl Iterator<Item = &'a Branch>,
    ask: &Ask,
    matcher: &mut Matcher,
) -> Option<&'a Branch> {
    let branches = Some(branches.collect::<Vec<_>>()).filter(|all| all.len() > 1)?;
    let asked = matcher.masks.request(&ask.request);
    let mut ranked = branches.into_iter().map(|branch| {
        let recorded = &branch.nearest_round(ask, &asked)?.request;
        let lines = matcher.keys.compare(recorded, &asked)?.lines.len();
        let [old, new] = [recorded, &asked].map(|request| pieces(request).collect::<HashSet<_>>());
        let unlike = old.symmetric_difference(&new).count();
        Some(((recorded.model() != asked.model(), unlike, lines), branch))
    });
    let first = ranked.next()??;
    [first].into_iter().chain(ranked.flatten()).min_by_key(|(rank, _)| *rank).map(|(_, branch)| branch)
}

fn agent(header: &Header) -> Option<(Digest, Digest)> {
    header.sample.as_ref().map(|sample| (Digest::of(&sample.variant), sample.program))
}

fn variant(header: &Header) -> Option<&str> {
    Some(&header.sample.as_ref()?.variant)
}

/// `None` when the recording simply stops before this request.
fn request_difference(branch: &Branch, ask: &Ask, matcher: &mut Matcher) -> Option<Arc<Difference>> {
    let masked = matcher.masks.request(&ask.request);
    match branch.nearest_round(ask, &masked) {
        Some(recorded) => matcher.keys.compare(&recorded.request, &masked),
        None => branch.is_complete().then(|| {
            let head = masked.head();
            without_lines(match ask.purpose {
                Purpose::Http => {
                    format!("the use of a host (the recording has no {} {})", head.method, head.path)
                }
                _ => "the number of calls (the recording has fewer)".into(),
            })
        }),
    }
}

fn tool_difference(branch: &Branch, asked: &ToolRun, matcher: &mut Matcher) -> Option<Arc<Difference>> {
    let (mut asked, name) = (asked.clone(), &asked.call.name);
    matcher.masks.tool_run(&mut asked);
    let namesakes = branch.open_tools().filter(|run| run.call.name == *name);
    Some(match namesakes.min_by_key(|run| run.round != asked.round) {
        Some(run) if run.definition != asked.definition => {
            without_lines(format!("the tool `{name}` (its definition or its files)"))
        }
        Some(run) if !run.has_same_tool(&asked) => without_lines(format!("the code of the tool `{name}`")),
        _ if !branch.is_complete() => return None,
        Some(run) if run.round == asked.round => {
            let subject = format!("the arguments of `{name}`");
            matcher.keys.compare_texts(subject, &run.call.arguments, &asked.call.arguments)
        }
        _ => without_lines(format!("the use of `{name}` (a new call, or a newly wrapped tool)")),
    })
}

fn without_lines(subject: String) -> Arc<Difference> {
    Arc::new(Difference { subject: Subject::Other(subject), lines: Vec::new(), volatile_hint: None })
}
