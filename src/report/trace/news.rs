//! What is new, changed or gone in a request, beside the request that it goes on from.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use serde::Serialize;

use crate::chat::{Digest, Digester, History, Json, Message, Protocol, Request, Role};
use crate::matching::{Line, Run, changed_lines, common_runs, meaning};
use crate::trace::{ModelCall, Purpose, call_identity};
use crate::wire;

/// What became of one item of a history.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    New,
    /// The earlier call's own reply, handed back.
    Echo,
    Changed,
    Moved,
    Gone,
}

#[derive(Serialize)]
pub struct Novelty {
    pub fate: Fate,
    /// Its place in the history, or in the earlier one if it is gone.
    pub at: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
}

pub struct News {
    /// The call that this one goes on from, as an index into those that were added.
    pub follows: Option<usize>,
    pub items: Vec<Novelty>,
}

/// The calls of one trace so far.
#[derive(Default)]
pub struct Requests<'a> {
    calls: Vec<Earlier<'a>>,
    /// The latest round with each history and with each reply, and the latest call of each agent and purpose.
    by_history: HashMap<Digest, usize>,
    by_reply: HashMap<Digest, usize>,
    by_asker: HashMap<(Option<&'a str>, Discriminant<Purpose>), usize>,
    /// Who says each item and what, so that a cache mark that moves on is no edit.
    meanings: HashMap<Digest, (Role, Digest)>,
}

struct Earlier<'a> {
    call: &'a ModelCall,
    reply: Option<Digest>,
    is_continued: bool,
}

/// One history item as a message.
pub fn decoded(protocol: Protocol, item: &Json) -> Message {
    wire::decode_items(protocol, &[item]).pop().unwrap_or_default()
}

/// The lines that changed in the system prompt, and in the tools' definitions.
#[derive(Default, Serialize)]
pub struct SettingEdits {
    pub system: Vec<Line>,
    pub tools: Vec<Line>,
}

impl SettingEdits {
    pub fn between(before: &Request, now: &Request) -> Self {
        let [[_, old_system, old_tools, ..], [_, system, tools, ..]] = [before, now].map(meaning::settings);
        Self { system: changed_lines(&old_system.1, &system.1), tools: changed_lines(&old_tools.1, &tools.1) }
    }
}

fn all(fate: Fate, places: Range<usize>) -> impl Iterator<Item = Novelty> {
    places.map(move |at| Novelty { fate, at, lines: Vec::new() })
}

/// The same for a reply and for the message that a client makes of it.
fn reply_identity(message: &Message) -> Digest {
    let words: String = message.with_reasoning_apart().text().split_whitespace().collect();
    message.tool_calls().map(call_identity).fold(Digest::of(words), Digest::then)
}

fn said(message: &Message) -> String {
    meaning::lines(meaning::said_in(message).map(|(_, text)| text))
}

/// Whether half of the shorter text starts or ends the other too.
fn are_alike(a: &str, b: &str) -> bool {
    let start = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let end = a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count();
    2 * (start + end) > a.len().min(b.len())
}

impl<'a> Requests<'a> {
    /// Takes in the next call. Where a history only grows, the time is in proportion to what is new.
    pub fn add(&mut self, call: &'a ModelCall) -> News {
        let (history, asker) = (&call.request.history, (call.agent.as_deref(), discriminant(&call.purpose)));
        let latest = self.by_asker.get(&asker).copied();
        let news = match history.is_empty() || wire::continues_held(&call.request) {
            true => News { follows: latest, items: all(Fate::New, 0..history.len()).collect() },
            false => self.compare(call, latest),
        };
        let (index, reply) = (self.calls.len(), call.reply().map(|reply| reply_identity(&reply.message)));
        self.by_asker.insert(asker, index);
        // A count of tokens may send a round's history ahead of it, which is no less new to the model.
        if call.purpose.is_round() {
            self.by_history.insert(history.digest(), index);
            self.by_reply.extend(reply.map(|reply| (reply, index)));
        }
        self.calls.push(Earlier { call, reply, is_continued: false });
        news
    }

    pub fn role(&mut self, protocol: Protocol, item: &Json) -> Role {
        self.meaning(protocol, item).0
    }

    fn meaning(&mut self, protocol: Protocol, item: &Json) -> (Role, Digest) {
        *self.meanings.entry(item.digest()).or_insert_with(|| {
            let message = decoded(protocol, item);
            let digester = Digester::default().number(message.role as u64);
            (message.role, digester.text(said(&message)).finish())
        })
    }

    fn compare(&mut self, call: &ModelCall, latest: Option<usize>) -> News {
        let (history, protocol) = (&call.request.history, call.request.model().protocol);
        let mut is_reply = |start: &History| {
            start.split_last().is_some_and(|(item, _)| self.role(protocol, item) == Role::Assistant)
        };
        let (replied, _) = history.since(&mut is_reply);
        // Of several replies in a row, only the last can be the earlier call's.
        let reply = wire::decode_items(protocol, &replied.since(|start| !is_reply(start)).1).pop();
        let reply_items = reply.iter().flat_map(|reply| &reply.native).map(|native| native.items.len());
        let asked = replied.prefix(replied.len() - reply_items.sum::<usize>());
        let identity = reply.as_ref().map(reply_identity);
        let has_replied_so = |index: &usize| identity.is_some() && self.calls[*index].reply == identity;

        // A window that slides over equal messages sends an old history again, and is no repeat of it.
        let repeated = |start: &History| {
            let index = self.by_history.get(&start.digest()).copied();
            index.filter(|index| self.calls[*index].call.agent == call.agent && !has_replied_so(index))
        };
        let (start, _) = history.since(|start| start.len() <= asked.len() || repeated(start).is_some());
        let is_past_reply = start.len() > asked.len() || identity.is_none();
        if let Some(index) = repeated(start).filter(|_| is_past_reply && !start.is_empty()) {
            return News {
                follows: Some(index),
                items: all(Fate::New, start.len()..history.len()).collect(),
            };
        }

        let exact = self.by_history.get(&asked.digest()).copied();
        let echoed = exact.filter(|index| has_replied_so(index) && !self.calls[*index].is_continued);
        let echoed = echoed.or_else(|| self.by_reply.get(&identity?).copied());
        let Some(index) = echoed.or(exact.filter(|_| identity.is_some())).or(latest) else {
            return News { follows: None, items: all(Fate::New, 0..history.len()).collect() };
        };
        self.calls[index].is_continued |= echoed.is_some() && call.purpose.is_round();
        let earlier = self.calls[index].call;
        let items = match echoed {
            None => self.edits(earlier, protocol, history, false),
            Some(_) => {
                let mut items = self.edits(earlier, protocol, asked, true);
                items.extend(all(Fate::Echo, asked.len()..replied.len()));
                items.extend(all(Fate::New, replied.len()..history.len()));
                items
            }
        };
        News { follows: Some(index), items }
    }

    /// How `history` differs from the earlier call's. If it `stands_for` that one, a message in another's place is an edit.
    fn edits(
        &mut self,
        earlier: &ModelCall,
        protocol: Protocol,
        history: &History,
        stands_for: bool,
    ) -> Vec<Novelty> {
        if earlier.request.history.digest() == history.digest() {
            return Vec::new();
        }
        let sides = [
            (earlier.request.model().protocol, earlier.request.history.items()),
            (protocol, history.items()),
        ];
        let [before, now] = sides.each_ref().map(|(protocol, items)| {
            items.iter().map(|item| self.meaning(*protocol, item).1).collect::<Vec<_>>()
        });
        let (mut gaps, mut next) = (Vec::new(), (0, 0));
        for Run { old, new, len } in common_runs(&before, &now) {
            gaps.push((next.0..old, next.1..new));
            next = (old + len, new + len);
        }
        let mut left = HashMap::<Digest, Vec<usize>>::new();
        for at in gaps.iter().flat_map(|(old, _)| old.clone()) {
            left.entry(before[at]).or_default().push(at);
        }
        let mut is_moved = [vec![false; before.len()], vec![false; now.len()]];
        for at in gaps.iter().flat_map(|(_, new)| new.clone()) {
            if let Some(from) = left.get_mut(&now[at]).and_then(Vec::pop) {
                (is_moved[0][from], is_moved[1][at]) = (true, true);
            }
        }
        let message = |side: usize, at: usize| decoded(sides[side].0, sides[side].1[at]);
        let mut items = Vec::new();
        for (old, new) in gaps {
            let is_replaced = stands_for && old.len() == new.len();
            let mut old = old.filter(|at| !is_moved[0][*at]).peekable();
            for at in new {
                let mut edit = || {
                    let [was, is] = [message(0, *old.peek()?), message(1, at)];
                    let (was_said, is_said) = (said(&was), said(&is));
                    let is_edit = was.role == is.role && (is_replaced || are_alike(&was_said, &is_said));
                    old.next_if(|_| is_edit).map(|_| changed_lines(&was_said, &is_said))
                };
                let (fate, lines) = match is_moved[1][at] {
                    true => (Fate::Moved, Vec::new()),
                    false => edit().map_or((Fate::New, Vec::new()), |lines| (Fate::Changed, lines)),
                };
                items.push(Novelty { fate, at, lines });
            }
            items.extend(old.map(|at| Novelty { fate: Fate::Gone, at, lines: Vec::new() }));
        }
        items
    }
}
