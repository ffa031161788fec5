//! Reads the user's turns and the outcome from traffic, where no suite says what they are.
//!
//! A round whose request holds an earlier round's reply continues that round. Rounds that continue
//! one another are a thread. A thread that runs within another is a sub-agent's or a side call. In the
//! others, a user's message that follows an answer opens a turn.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::input::user_words;
use super::{AgentName, Ending, Input, ModelCall, Outcome, Place, Step, call_identity};
use crate::chat::{Digest, History, Message, excerpt};

/// How text loops hand a tool's result back in the user's name.
const OBSERVATION: &str = "observation:";

/// What prompts call the name of a chat.
const TITLE_WORDS: &[&str] = &["title", "标题", "標題", "タイトル", "제목", "título"];
/// A prompt for a title says so within this many characters, and gets a reply of no more than that many.
const INSTRUCTION_CHARS: usize = 200;
const LONGEST_TITLE: usize = 120;

pub struct Turns {
    /// `Turn` and `Answer` steps in order, each with the index of the model call that it goes before.
    pub marks: Vec<(usize, Step)>,
    pub outcome: Outcome,
    /// The agent whose round ends the last turn.
    pub last_agent: Option<AgentName>,
}

struct Round<'a> {
    call: &'a ModelCall,
    /// Its index among the model calls.
    at: usize,
    /// The last round that had begun when its last tool call ended.
    busy_until: usize,
    /// The round that it continues.
    parent: Option<usize>,
    /// The user's last message, if no reply follows it in the request.
    question: Option<String>,
    /// Whether that message follows an answer.
    follows_up: bool,
    place: Place,
}

/// A run of rounds, each of which continues the one before.
struct Thread {
    rounds: Vec<usize>,
    end: usize,
    has_tools: bool,
    /// Whether it has more than one turn.
    is_chat: bool,
}

/// A turn's first round and input, and the round that ends it.
struct Turn {
    first: usize,
    input: Option<String>,
    last: usize,
}

impl Turns {
    /// `read` gives the input of a round among `steps`. The turns that they hold are not read.
    pub fn of<'a>(steps: &'a [Step], read: impl Fn(&'a ModelCall) -> Input<'a>) -> Self {
        let rounds = rounds_of(steps, read);
        let is_stated = rounds.iter().any(|round| round.place != Place::Unknown);
        let turns = if is_stated { stated_turns(&rounds) } else { inferred_turns(&rounds) };
        let mut found = Self { marks: Vec::new(), outcome: Ending::Unanswered.into(), last_agent: None };
        let (mut at, mut answer) = (0, None);
        for Turn { first, input, last } in turns {
            at = rounds[first].at.max(at);
            found.marks.extend(answer.take().into_iter().chain(input.map(Step::Turn)).map(|mark| (at, mark)));
            let call = rounds[last].call;
            found.outcome = Outcome::of_last_call(call);
            found.last_agent.clone_from(&call.agent);
            let has_answer = ends_turn(call) && call.reply().is_some_and(|r| !r.message.parts.is_empty());
            answer = has_answer.then(|| Step::Answer(found.outcome.output.clone()));
        }
        found.marks.extend(answer.map(|answer| (steps.len(), answer)));
        found
    }

    /// Puts the marks among the steps, and gives the outcome.
    pub fn insert_into(self, steps: &mut Vec<Step>) -> Outcome {
        insert_steps(steps, self.marks);
        self.outcome
    }
}

/// Puts each of `added`, which are in order, before the model call that has its index, or else last.
pub fn insert_steps(steps: &mut Vec<Step>, added: impl IntoIterator<Item = (usize, Step)>) {
    let (mut added, mut calls) = (added.into_iter().peekable(), 0);
    for step in std::mem::take(steps) {
        if step.model_call().is_some() {
            steps.extend(std::iter::from_fn(|| added.next_if(|(at, _)| *at <= calls)).map(|(_, step)| step));
            calls += 1;
        }
        steps.push(step);
    }
    steps.extend(added.map(|(_, step)| step));
}

/// What stays the same when a program writes a reply back in its own form.
fn gist(message: &Message) -> Digest {
    let last_call = message.tool_calls().last().map(call_identity);
    last_call.unwrap_or_else(|| Digest::of(message.refusal().unwrap_or(message.text().trim())))
}

fn is_observation(text: &str) -> bool {
    text.get(..OBSERVATION.len()).is_some_and(|start| start.eq_ignore_ascii_case(OBSERVATION))
}

fn ends_turn(call: &ModelCall) -> bool {
    call.reply().is_some_and(|reply| Outcome::of_reply(reply).is_some())
}

/// The rounds in the order that they began, each linked to the one that it continues.
fn rounds_of<'a>(steps: &'a [Step], read: impl Fn(&'a ModelCall) -> Input<'a>) -> Vec<Round<'a>> {
    let calls = steps.iter().filter_map(Step::model_call).enumerate();
    let mut calls: Vec<_> = calls.filter(|(_, call)| call.purpose.is_round()).collect();
    if calls.iter().all(|(_, call)| call.at_ms.is_some()) {
        calls.sort_by_key(|(_, call)| call.at_ms);
    }
    let (mut rounds, mut replies) = (Vec::<Round<'a>>::new(), HashMap::<Digest, usize>::new());
    let named = |id: &str| Digest::of("id").then(Digest::of(id));
    for (index, (at, call)) in calls.into_iter().enumerate() {
        let input = read(call);
        let tail = input.tail();
        let find = |key: Digest| replies.get(&key).copied();
        // The program may have written the reply back in other words.
        let by_start = || {
            let (start, _) = tail.before.since(|start| find(start.digest()).is_some());
            Some(start).filter(|start| !start.is_empty()).map(History::digest).and_then(find)
        };
        let parent = input.previous_reply.as_deref().map(named).and_then(find).or_else(|| {
            let said = gist(tail.said.as_ref()?);
            find(tail.before.digest().then(said)).or_else(|| find(said)).or_else(by_start)
        });
        // A trace may begin in the middle of a turn.
        let under_way = || (index == 0).then(|| input.latest_question()).flatten().map(|(_, words)| words);
        let question = tail.after.iter().rev().find_map(user_words).or_else(under_way);
        let follows_up = parent.is_some_and(|parent| ends_turn(rounds[parent].call))
            && question.as_ref().is_some_and(|question| !is_observation(question));
        if let Some(reply) = call.reply() {
            let (history, said) = (input.history.digest(), gist(&reply.message));
            let keys = [history, history.then(said), said].into_iter().chain(reply.id.as_deref().map(named));
            replies.extend(keys.map(|key| (key, index)));
        }
        rounds.push(Round { call, at, busy_until: index, parent, question, follows_up, place: input.place });
    }
    let places: HashMap<_, _> =
        rounds.iter().enumerate().map(|(index, round)| (round.call.id, index)).collect();
    let mut latest = 0;
    for step in steps {
        let place = |id| places.get(&id).copied();
        latest = step.round().and_then(|call| place(call.id)).unwrap_or(0).max(latest);
        if let Some(asker) = step.tool().and_then(|run| place(run.round?)) {
            rounds[asker].busy_until = latest;
        }
    }
    rounds
}

fn stated_turns(rounds: &[Round<'_>]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for (index, round) in rounds.iter().enumerate() {
        match (&round.place, turns.last_mut()) {
            (Place::SubAgent, _) => {}
            (Place::Opens(input), _) => {
                turns.push(Turn { first: index, input: Some(input.clone()), last: index })
            }
            (_, Some(turn)) => turn.last = index,
            (_, None) => turns.push(Turn { first: index, input: None, last: index }),
        }
    }
    turns
}

fn inferred_turns(rounds: &[Round<'_>]) -> Vec<Turn> {
    if rounds.is_empty() {
        return Vec::new();
    }
    let threads = outermost(threads_of(rounds));
    let mut turns = vec![Turn { first: 0, input: first_input(rounds, &threads), last: 0 }];
    let (mut chat_agents, failed) = (HashSet::new(), failed_follow_ups(rounds));
    for thread in threads {
        let (opening, last) = (&rounds[thread.rounds[0]], &rounds[turns[turns.len() - 1].last]);
        let (follows_chat, is_chats_agent) =
            (!chat_agents.is_empty(), chat_agents.contains(&opening.call.agent));
        let is_aside = || match follows_chat {
            true => !is_chats_agent,
            false => asks_for_title(opening, last, turns[0].input.as_deref().unwrap_or_default()),
        };
        if thread.rounds.len() == 1 && !thread.has_tools && is_aside() {
            continue;
        }
        // A chat may begin again with no history, or with a summary of it.
        let mut opens = follows_chat
            && (thread.is_chat || is_chats_agent)
            && opening.question.is_some()
            && ends_turn(last.call);
        for index in thread.rounds {
            let round = &rounds[index];
            let lost = round.parent.and_then(|parent| failed.get(&parent)).into_iter().flatten();
            for &lost in lost.filter(|&&lost| lost < index && rounds[lost].question != round.question) {
                open(&mut turns, rounds, lost);
            }
            match turns.last_mut() {
                Some(turn) if !(std::mem::take(&mut opens) || round.follows_up) => turn.last = index,
                _ => open(&mut turns, rounds, index),
            }
            if thread.is_chat {
                chat_agents.insert(&round.call.agent);
            }
        }
    }
    turns
}

/// Whether a lone call after an answer asks for the chat's title, and so is no next step of a pipeline.
/// Only its words can tell: those of its own instructions, with a reply that is as short as a title.
fn asks_for_title(lone: &Round<'_>, answered: &Round<'_>, question: &str) -> bool {
    let answer = answered.call.reply().and_then(Outcome::of_reply).filter(|_| lone.at != answered.at);
    let (Some(answer), request) = (answer, &lone.call.request) else { return false };
    let title = lone.call.reply().map(|reply| reply.message.text()).unwrap_or_default();
    if title.chars().count() > LONGEST_TITLE {
        return false;
    }
    let is_system = |name: &str| name.starts_with("system") || name == "instructions";
    let system = request.head().fields.iter().filter(|(name, _)| is_system(name)).map(|(_, value)| value);
    let mut texts = Vec::new();
    system.chain(request.history.items()).for_each(|json| add_texts(json.value(), &mut texts));
    texts.iter().any(|text| {
        let own = [answer.output.trim(), question.trim()].into_iter().filter(|quoted| !quoted.is_empty());
        let own = own.fold(text.clone(), |rest, quoted| rest.replace(quoted, ""));
        let opening = excerpt(&own, INSTRUCTION_CHARS).to_lowercase();
        TITLE_WORDS.iter().any(|word| {
            opening
                .match_indices(word)
                .any(|(at, _)| !opening[..at].ends_with(|letter: char| letter.is_ascii_alphabetic()))
        })
    })
}

fn add_texts(value: Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.into_iter().for_each(|item| add_texts(item, texts)),
        Value::Object(fields) => fields.into_iter().for_each(|(_, field)| add_texts(field, texts)),
        _ => {}
    }
}

/// The first round's question, unless that round only leads up to the agent's own, as a guard's does.
fn first_input(rounds: &[Round<'_>], threads: &[Thread]) -> Option<String> {
    let first = &rounds[0];
    let opening = |thread: &Thread| Some(&rounds[thread.rounds[0]]).filter(|round| round.question.is_some());
    // Whichever of two messages the other one quotes is the user's.
    let of_chat =
        threads.iter().find(|thread| thread.is_chat).and_then(opening).filter(|own| !quotes(own, first));
    let with_tools = || threads.iter().find(|thread| thread.has_tools).and_then(opening);
    of_chat.or_else(|| with_tools().filter(|own| quotes(first, own))).unwrap_or(first).question.clone()
}

/// Opens a turn at a round, or at the side calls just before it that were shown the same words.
fn open(turns: &mut Vec<Turn>, rounds: &[Round<'_>], index: usize) {
    let input = rounds[index].question.clone();
    let earlier = turns.last().map_or(0, |turn| turn.last + 1)..index;
    let first = earlier.rev().take_while(|&side| quotes(&rounds[side], &rounds[index])).last();
    turns.push(Turn { first: first.unwrap_or(index), input, last: index });
}

fn quotes(side: &Round<'_>, round: &Round<'_>) -> bool {
    side.question.as_ref().zip(round.question.as_ref()).is_some_and(|(side, own)| side.contains(own))
}

/// By the round that they continue, the turns that got no reply. No later request shows them.
fn failed_follow_ups(rounds: &[Round<'_>]) -> HashMap<usize, Vec<usize>> {
    let (mut failed, mut seen) = (HashMap::<usize, Vec<usize>>::new(), HashSet::new());
    for (index, round) in rounds.iter().enumerate() {
        if let Some(parent) = round.parent.filter(|_| round.follows_up && round.call.reply().is_none())
            && rounds[parent].call.agent == round.call.agent
            && seen.insert((parent, &round.question))
        {
            failed.entry(parent).or_default().push(index);
        }
    }
    failed
}

/// Where several rounds continue one, its thread goes on with the branch that has the most turns,
/// then with the same agent, then with the latest.
fn threads_of(rounds: &[Round<'_>]) -> Vec<Thread> {
    // For each round: the turns that follow it, whether its agent stays, and the round that goes on.
    let mut next: Vec<Option<(usize, bool, usize)>> = vec![None; rounds.len()];
    for (index, round) in rounds.iter().enumerate().rev() {
        let Some(parent) = round.parent else { continue };
        let turns = next[index].map_or(0, |(turns, ..)| turns) + usize::from(round.follows_up);
        next[parent] = next[parent].max(Some((turns, round.call.agent == rounds[parent].call.agent, index)));
    }
    let thread = |root: usize| {
        let mut path: Vec<usize> = std::iter::successors(Some(root), |&index| Some(next[index]?.2)).collect();
        if ends_in_side_call(rounds, &path) {
            path.pop();
        }
        let members = || path.iter().map(|&index| &rounds[index]);
        Thread {
            end: members().map(|round| round.busy_until).max().unwrap_or(root),
            has_tools: members().any(|round| round.call.has_tools()),
            is_chat: members().any(|round| round.follows_up),
            rounds: path,
        }
    };
    (0..rounds.len()).filter(|&index| rounds[index].parent.is_none()).map(thread).collect()
}

/// Whether a thread's last round is a new agent without tools that is only shown the chat, as for a
/// title. An agent that a router chose for the user's message is none.
fn ends_in_side_call(rounds: &[Round<'_>], path: &[usize]) -> bool {
    let Some((&last, earlier @ [.., parent])) = path.split_last() else { return false };
    let round = &rounds[last];
    let earlier = || earlier.iter().map(|&index| &rounds[index]);
    let is_routed = last - 1 != *parent && quotes(&rounds[last - 1], round);
    (round.follows_up || ends_turn(rounds[*parent].call) && earlier().any(|round| round.follows_up))
        && !round.call.has_tools()
        && !is_routed
        && earlier().all(|earlier| earlier.call.agent != round.call.agent)
}

/// Leaves out each thread that runs within another. Of two that overlap, it keeps the one that looks
/// more like the main agent's, or else the one that ends last.
fn outermost(threads: Vec<Thread>) -> Vec<Thread> {
    let mut kept: Vec<Thread> = Vec::new();
    let rank = |thread: &Thread| (thread.is_chat, thread.has_tools);
    for thread in threads {
        match kept.last_mut() {
            Some(last) if thread.rounds[0] <= last.end => {
                if thread.end > last.end && rank(&thread) >= rank(last) {
                    *last = thread;
                }
            }
            _ => kept.push(thread),
        }
    }
    kept
}
