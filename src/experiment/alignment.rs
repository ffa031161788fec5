//! Two traces round by round. Each difference is reported once, in the round where it arises.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::ops::Range;

use serde::Serialize;

use super::{Action, ActionKind};
use crate::chat::{Digest, History, Part, Prices, Request, SentHistories, Usage, Usd};
use crate::matching::meaning::{self, Said};
use crate::matching::{Line, Run, changed_lines, common_runs};
use crate::trace::{AgentName, AgentUse, Call, Ending, Gap, ModelCall, Summary, Tally, Trace};

#[derive(Debug, Serialize)]
pub struct Alignment {
    pub a: Side,
    pub b: Side,
    pub rounds: Vec<Pair>,
    /// The index in `rounds` of the first pair that differs in any way.
    pub first_divergence: Option<usize>,
    /// The number of that round in A, or in B if A has none.
    pub first_divergent_round: Option<usize>,
    /// The index of the first pair in which the models call other tools, or with other arguments.
    pub first_other_action: Option<usize>,
    /// How the final answers and errors differ, unless the last rounds show that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ending_changes: Vec<Change>,
    pub change: Delta,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub id: String,
    pub ending: Option<Ending>,
    pub output: Option<String>,
    pub rounds: u64,
    pub tool_calls: u64,
    pub usage: Option<Usage>,
    pub cost_usd: Option<Usd>,
    pub latency_ms: Option<u64>,
    /// Empty unless one of the traces has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<AgentUse>,
    /// What the trace lacks of the things that are compared. A difference may be missed, or only seem to be one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

/// B less A; `None` when either is unknown.
#[derive(Debug, Serialize)]
pub struct Delta {
    pub rounds: i64,
    pub tool_calls: i64,
    pub tokens: Option<i64>,
    pub cost_usd: Option<f64>,
    pub latency_ms: Option<i64>,
}

/// A round of each trace, or one that the other has nothing like.
#[derive(Debug, Serialize)]
pub struct Pair {
    pub a: Option<AlignedRound>,
    pub b: Option<AlignedRound>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AlignedRound {
    /// From 1, in its own trace.
    pub number: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    pub model: String,
    pub action: Action,
    pub usage: Option<Usage>,
    pub cost_usd: Option<Usd>,
    pub latency_ms: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub stage: Stage,
    /// In words: "the system prompt".
    pub subject: &'static str,
    /// A's lines are the removed ones.
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Request,
    Reply,
    Result,
}

impl Pair {
    pub fn differs(&self) -> bool {
        self.a.is_none() || self.b.is_none() || !self.changes.is_empty()
    }

    fn acts_alike(&self) -> bool {
        let both = self.a.as_ref().zip(self.b.as_ref());
        both.is_some_and(|(a, b)| a.action.kind == b.action.kind && a.action.calls == b.action.calls)
    }
}

impl Alignment {
    pub fn of(a: &Trace, b: &Trace) -> Self {
        let names_agents = a.has_several_agents() || b.has_several_agents();
        let (left, right) = (rounds_of(a, names_agents), rounds_of(b, names_agents));
        let mut comparer = Comparer::default();
        let pairs = align_by_agent(&left, &right).into_iter();
        let rounds: Vec<Pair> =
            pairs.map(|(i, j)| comparer.pair(i.map(|i| &left[i]), j.map(|j| &right[j]))).collect();
        let first_divergence = rounds.iter().position(Pair::differs);
        let last_words = [&left, &right].map(|side| side.last().map_or("", |last| &last.shown.action.text));
        let ending_changes = compare_endings([a, b], first_divergence.map(|_| last_words));
        let (a, b) = (Side::of(a, names_agents), Side::of(b, names_agents));
        let divergent =
            first_divergence.and_then(|index| rounds[index].a.as_ref().or(rounds[index].b.as_ref()));
        Self {
            first_divergence,
            first_divergent_round: divergent.map(|round| round.number),
            first_other_action: rounds.iter().position(|pair| !pair.acts_alike()),
            ending_changes,
            change: Delta::between(&a, &b),
            a,
            b,
            rounds,
        }
    }
}

impl Side {
    fn of(trace: &Trace, names_agents: bool) -> Self {
        let Summary { header, ending, rounds, tool_calls, latency_ms, .. } = Summary::of(trace);
        let output = trace.outcome.as_ref().map(|outcome| outcome.answer().into_owned());
        let Tally { calls: rounds, usage, cost: cost_usd } = rounds;
        let agents = if names_agents { AgentUse::of(&trace.steps, &Prices::default()) } else { Vec::new() };
        let mut gaps = trace.header.gaps.clone();
        gaps.retain(|gap| {
            !matches!(gap, Gap::WireForm | Gap::Usage | Gap::Totals | Gap::Files | Gap::ToolCalls)
        });
        Self { id: header.id, ending, output, rounds, tool_calls, usage, cost_usd, latency_ms, agents, gaps }
    }
}

impl Delta {
    fn between(a: &Side, b: &Side) -> Self {
        let rise = |a: u64, b: u64| b.wrapping_sub(a).cast_signed();
        let dollars = |(a, b): (Usd, Usd)| ((b.dollars() - a.dollars()) * 1e12).round() / 1e12;
        Self {
            rounds: rise(a.rounds, b.rounds),
            tool_calls: rise(a.tool_calls, b.tool_calls),
            tokens: a.usage.zip(b.usage).map(|(a, b)| rise(a.total(), b.total())),
            cost_usd: a.cost_usd.zip(b.cost_usd).map(dollars),
            latency_ms: a.latency_ms.zip(b.latency_ms).map(|(a, b)| rise(a, b)),
        }
    }
}

struct Round<'a> {
    asked: &'a ModelCall,
    calls: Vec<Call<'a>>,
    shown: AlignedRound,
}

fn rounds_of(trace: &Trace, names_agents: bool) -> Vec<Round<'_>> {
    let rounds = trace.rounds().zip(trace.calls_by_round().into_iter().enumerate().skip(1));
    let rounds = rounds.map(|(round, (number, calls))| {
        let Tally { usage, cost: cost_usd, .. } = Tally::of(round, &Prices::default());
        let (model, action) = (round.request.model().to_string(), Action::of(round, &calls));
        let (latency_ms, agent) = (round.exchange.latency_ms, round.agent.clone().filter(|_| names_agents));
        Round {
            asked: round,
            calls,
            shown: AlignedRound { number, agent, model, action, usage, cost_usd, latency_ms },
        }
    });
    rounds.collect()
}

impl Round<'_> {
    fn results(&self) -> impl Iterator<Item = &str> {
        self.calls.iter().filter_map(|call| Some(call.run?.result.as_str()))
    }

    /// What the round adds to the next request.
    fn contribution(&self) -> impl Iterator<Item = Said> {
        let reply = self.asked.reply().into_iter().flat_map(|reply| meaning::said_in(&reply.message));
        reply.chain(self.results().map(meaning::result_said))
    }
}

type Indices = (Option<usize>, Option<usize>);

/// Agents may run side by side and finish in any order, so each one's rounds are paired apart. Those that
/// only one trace has are taken together, since an edit to its prompt can rename an agent.
fn align_by_agent(a: &[Round<'_>], b: &[Round<'_>]) -> Vec<Indices> {
    let names = [a, b].map(|side| side.iter().map(|round| &round.shown.agent).collect::<HashSet<_>>());
    let mut groups = BTreeMap::<Option<&AgentName>, [Vec<&Round<'_>>; 2]>::new();
    for (side, rounds) in [a, b].into_iter().enumerate() {
        for round in rounds {
            let shared = round.shown.agent.as_ref().filter(|_| names[1 - side].contains(&round.shown.agent));
            groups.entry(shared).or_default()[side].push(round);
        }
    }
    let mut pairs = Vec::new();
    for [a, b] in groups.values() {
        let mut place = None;
        for (i, j) in align(a, b) {
            let pair = (i.map(|i| a[i].shown.number - 1), j.map(|j| b[j].shown.number - 1));
            // A round that only B has follows its agent's last round in A.
            place = pair.0.or(place);
            pairs.push((place.or(pair.1.filter(|_| groups.len() > 1)), pair));
        }
    }
    pairs.sort_by_key(|(place, _)| *place);
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

/// Pairs rounds that did the same, then between those the ones that used the same tools, then the rest
/// in order.
fn align(a: &[&Round<'_>], b: &[&Round<'_>]) -> Vec<Indices> {
    let outlines =
        [a, b].map(|side| side.iter().map(|round| round.shown.action.outline()).collect::<Vec<_>>());
    let details: [Vec<Digest>; 2] =
        [a, b].map(|side| side.iter().map(|round| Digest::of(round.shown.action.detail())).collect());
    let parting = details[0].iter().zip(&details[1]).take_while(|(a, b)| a == b).count();
    pair_up(&details, 0..a.len(), 0..b.len(), &|mut a, mut b| {
        // Where the traces part, both models had the same history, so those two rounds belong together.
        let is_parting = [&a, &b].iter().all(|side| side.start == parting && !side.is_empty());
        let first = is_parting.then(|| (a.next(), b.next()));
        first.into_iter().chain(pair_up(&outlines, a, b, &in_order)).collect()
    })
}

fn pair_up<Key: Hash + Ord>(
    keys: &[Vec<Key>; 2],
    a: Range<usize>,
    b: Range<usize>,
    rest: &dyn Fn(Range<usize>, Range<usize>) -> Vec<Indices>,
) -> Vec<Indices> {
    let (mut pairs, mut next) = (Vec::new(), (a.start, b.start));
    for Run { old, new, len } in common_runs(&keys[0][a.clone()], &keys[1][b.clone()]) {
        let (i, j) = (a.start + old, b.start + new);
        pairs.extend(rest(next.0..i, next.1..j));
        next = (i + len, j + len);
        pairs.extend(in_order(i..next.0, j..next.1));
    }
    pairs
}

fn in_order(mut a: Range<usize>, mut b: Range<usize>) -> Vec<Indices> {
    (0..a.len().max(b.len())).map(|_| (a.next(), b.next())).collect()
}

#[derive(Default)]
struct Comparer {
    /// What each side sent in the pairs so far.
    sent: [SentHistories; 2],
    /// For each of those pairs, the lengths of both histories and their preambles.
    compared: Vec<([usize; 2], [History; 2])>,
    /// The pairs of heads and preambles that have been compared.
    openings: HashSet<[Digest; 2]>,
    reported_settings: HashSet<(Said, Said)>,
    /// Parts of messages that are known to be in one trace alone.
    reported: HashSet<Said>,
    reported_moves: HashSet<Vec<Line>>,
}

impl Comparer {
    fn pair(&mut self, a: Option<&Round<'_>>, b: Option<&Round<'_>>) -> Pair {
        let mut changes = Vec::new();
        if let (Some(a), Some(b)) = (a, b) {
            let requests = [&a.asked.request, &b.asked.request];
            let (compared, preambles) = self.already_compared(requests);
            self.compare_settings(requests, &preambles, &mut changes);
            changes.extend(self.compare_messages(requests, compared));
            changes.extend(compare_outcomes(a, b));
        }
        let [left, right] = [a, b].map(|round| round.into_iter().flat_map(Round::contribution).collect());
        self.reported.extend(HashSet::<Said>::symmetric_difference(&left, &right).cloned());
        let [a, b] = [a, b].map(|round| round.map(|round| round.shown.clone()));
        Pair { a, b, changes }
    }

    fn compare_settings(
        &mut self,
        requests: [&Request; 2],
        preambles: &[History; 2],
        changes: &mut Vec<Change>,
    ) {
        if !self
            .openings
            .insert([0, 1].map(|side| requests[side].head_digest().then(preambles[side].digest())))
        {
            return;
        }
        let [a, b] = requests.map(meaning::settings);
        for (a, b) in a.into_iter().zip(b) {
            let change = change(Stage::Request, a.0, &a.1, &b.1);
            changes.extend(change.filter(|_| self.reported_settings.insert((a, b))));
        }
    }

    /// How many items of each request need no comparing: those of a pair that both requests go on from.
    /// That pair also has their preambles, which would otherwise take a walk through the whole history.
    fn already_compared(&mut self, requests: [&Request; 2]) -> ([usize; 2], [History; 2]) {
        let [a, b] = [0, 1].map(|side| self.sent[side].add(&requests[side].history));
        let resent = [a.resent.len(), b.resent.len()];
        let continued = a.first_sent.zip(b.first_sent).filter(|(a, b)| a.history == b.history);
        let earlier = continued
            .map(|(first, _)| &self.compared[first.history])
            .filter(|(lengths, _)| *lengths == resent);
        let preambles = [0, 1].map(|side| match earlier {
            Some((lengths, preambles)) if preambles[side].len() < lengths[side] => preambles[side].clone(),
            _ => meaning::preamble(requests[side]).clone(),
        });
        let skipped = if earlier.is_some() { resent } else { [0, 0] };
        self.compared.push((requests.map(|request| request.history.len()), preambles.clone()));
        (skipped, preambles)
    }

    fn compare_messages(&mut self, requests: [&Request; 2], compared: [usize; 2]) -> Vec<Change> {
        let [a, b] = [0, 1].map(|side| meaning::said_since(requests[side], compared[side]));
        let split = |own: &[Said], other: &[Said]| -> (Vec<Said>, Vec<Said>) {
            let other: HashSet<&Said> = other.iter().collect();
            let unreported = own.iter().filter(|said| !self.reported.contains(said));
            unreported.cloned().partition(|said| other.contains(said))
        };
        let ((common_a, alone_a), (common_b, alone_b)) = (split(&a, &b), split(&b, &a));
        let subject = alone_b.first().or(alone_a.first()).map(|(subject, _)| *subject);
        let edited = subject.map(|subject| change_of_messages(subject, [&alone_a, &alone_b]));
        self.reported.extend(alone_a.into_iter().chain(alone_b));
        edited.into_iter().chain(self.compare_order([common_a, common_b])).collect()
    }

    /// Finds a message that both requests have, but in another place or more often.
    fn compare_order(&mut self, mut common: [Vec<Said>; 2]) -> Option<Change> {
        // One reply's results may come in any order.
        let are_results = |a: &Said, b: &Said| [a.0, b.0] == [meaning::TOOL_RESULT; 2];
        common.iter_mut().flat_map(|side| side.chunk_by_mut(are_results)).for_each(<[Said]>::sort);
        let [a, b] = &common;
        let change = (a != b).then(|| change_of_messages("the order of the messages", [a, b]))?;
        let moved = change.lines.iter().map(|line| Line { number: 0, ..line.clone() }).collect();
        self.reported_moves.insert(moved).then_some(change)
    }
}

fn change_of_messages(subject: &'static str, sides: [&Vec<Said>; 2]) -> Change {
    let diff = |show: fn(&Said) -> String| {
        let [before, after] = sides.map(|side| meaning::lines(side.iter().map(show)));
        changed_lines(&before, &after)
    };
    let mut lines = diff(|(_, text)| text.clone());
    // The same words have another speaker, or are split into other messages.
    if lines.is_empty() {
        lines = diff(|(speaker, text)| format!("{speaker}: {text}"));
    }
    Change { stage: Stage::Request, subject, lines }
}

/// `shown` is what each last round said, where the rounds differ.
fn compare_endings(traces: [&Trace; 2], shown: Option<[&str; 2]>) -> Vec<Change> {
    let [Some(a), Some(b)] = traces.map(|trace| trace.outcome.as_ref()) else { return Vec::new() };
    let answers = [a, b].map(|outcome| outcome.answer());
    let texts = [
        ("the final answer", [&*answers[0], &answers[1]]),
        ("the error", [a, b].map(|outcome| outcome.error.as_deref().unwrap_or_default())),
    ];
    let is_shown = |texts: &[&str; 2]| {
        shown.is_some_and(|shown| (0..2).all(|at| ["", shown[at].trim()].contains(&texts[at].trim())))
    };
    let unshown = texts.into_iter().filter(|(_, texts)| !is_shown(texts));
    unshown.filter_map(|(subject, [a, b])| change(Stage::Reply, subject, a, b)).collect()
}

fn change(stage: Stage, subject: &'static str, a: &str, b: &str) -> Option<Change> {
    (a != b).then(|| Change { stage, subject, lines: changed_lines(a, b) })
}

fn compare_outcomes(a: &Round<'_>, b: &Round<'_>) -> Vec<Change> {
    let (left, right) = (&a.shown.action, &b.shown.action);
    if left.kind != right.kind || left.calls != right.calls {
        let subject = if left.outline() == right.outline() { "the arguments" } else { "the action" };
        let lines = changed_lines(&left.detail(), &right.detail());
        return [Change { stage: Stage::Reply, subject, lines }]
            .into_iter()
            .chain(compare_results(a, b))
            .collect();
    }
    let words = match left.kind {
        ActionKind::Calls => "the words beside the calls",
        ActionKind::Error => "the error",
        _ => "the answer",
    };
    let [before, after] = [a, b].map(|round| {
        let parts = round.asked.reply().into_iter().flat_map(|reply| &reply.message.parts);
        meaning::lines(parts.filter_map(Part::attachment).map(str::to_owned))
    });
    let replies = [(words, &left.text, &right.text), ("the reply's images and files", &before, &after)];
    replies
        .into_iter()
        .filter_map(|(subject, a, b)| change(Stage::Reply, subject, a, b))
        .chain(compare_results(a, b))
        .collect()
}

/// The results of the calls that both rounds make.
fn compare_results(a: &Round<'_>, b: &Round<'_>) -> Vec<Change> {
    let mut others: Vec<_> = b.shown.action.calls.iter().zip(&b.calls).collect();
    let runs = a.shown.action.calls.iter().zip(&a.calls).filter_map(|(asked, call)| {
        let (_, other) = others.remove(others.iter().position(|(other, _)| *other == asked)?);
        // A call that one side never ran says nothing about the tool.
        call.run.zip(other.run)
    });
    let changes = runs.filter_map(|(a, b)| {
        let [was, is] = [a, b].map(|run| if run.is_error { "an error" } else { "no error" });
        change(Stage::Result, meaning::TOOL_RESULT, &a.result, &b.result)
            .or_else(|| change(Stage::Result, "whether a tool failed", was, is))
    });
    changes.collect()
}
