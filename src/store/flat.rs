//! The stored form of a trace, in which each request holds only what earlier ones did not.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::chat::{Addition, Digest, Exchange, Head, History, Json, Request, SentHistories};
use crate::trace::{Header, Outcome, Step, Trace};

/// Whole in itself when made by [`FlatTrace::of`], and then also the form of an export.
#[derive(Serialize, Deserialize)]
pub struct FlatTrace {
    header: Header,
    steps: Vec<Step<FlatRequest>>,
    outcome: Option<Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FlatRequest {
    head: FlatHead,
    /// The history that this one extends: the one that ended at the trace's nth added item, from 1.
    after: usize,
    add: Vec<Piece>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FlatHead {
    New(Box<Head<Piece>>),
    /// The trace's nth distinct head, from 0.
    Seen(usize),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Piece {
    Json(Json),
    /// The trace's nth piece, from 0, counting the items of replies too.
    Seen(usize),
    /// Kept once for the whole file.
    Shared(Digest),
}

/// Asked about each piece that traces are likely to have in common; true if the file now keeps it.
pub(super) type Share<'a> = &'a mut dyn FnMut(&Json) -> bool;
/// Fetches a piece that the file keeps.
pub(super) type Fetch<'a> = &'a dyn Fn(Digest) -> Result<Json, String>;

pub(super) fn nothing_shared(digest: Digest) -> Result<Json, String> {
    Err(format!("it refers to a piece that it does not hold ({digest})"))
}

impl FlatTrace {
    pub fn of(trace: &Trace) -> Self {
        Self::sharing(trace, &mut |_| false)
    }

    pub fn into_trace(self) -> Result<Trace, String> {
        self.rebuild(&nothing_shared)
    }

    pub(super) fn sharing(trace: &Trace, share: Share<'_>) -> Self {
        let mut flattener = Flattener::default();
        let steps = trace.steps.iter().map(|step| flattener.step(step, share)).collect();
        Self { header: trace.header.clone(), steps, outcome: trace.outcome.clone() }
    }

    pub(super) fn rebuild(self, fetch: Fetch<'_>) -> Result<Trace, String> {
        let mut rebuilder = Rebuilder::default();
        let steps =
            self.steps.into_iter().map(|step| rebuilder.step(step, fetch)).collect::<Result<_, _>>()?;
        Ok(Trace { header: self.header, steps, outcome: self.outcome })
    }
}

fn convert<Old: Clone, New, E>(
    step: Step<Old>,
    request: impl FnOnce(Old, &Exchange) -> Result<New, E>,
) -> Result<Step<New>, E> {
    Ok(match step {
        Step::Model(round) => Step::Model(Arc::new(Arc::unwrap_or_clone(round).try_map_request(request)?)),
        Step::Turn(text) => Step::Turn(text),
        Step::ToolStart(run) => Step::ToolStart(run),
        Step::Tool(run) => Step::Tool(run),
        Step::ToolList(list) => Step::ToolList(list),
        Step::Approval(approval) => Step::Approval(approval),
        Step::Files(changes) => Step::Files(changes),
        Step::Work { at_ms, end_ms } => Step::Work { at_ms, end_ms },
        Step::Note(note) => Step::Note(note),
        Step::Masked(masked) => Step::Masked(masked),
        Step::Verdict(kept) => Step::Verdict(kept),
        Step::Answer(text) => Step::Answer(text),
    })
}

/// What the next request will send back.
fn echoed(exchange: &Exchange) -> impl Iterator<Item = &Json> {
    exchange.result.iter().flat_map(|reply| &reply.message.native).flat_map(|native| &native.items)
}

#[derive(Default)]
pub(super) struct Flattener {
    heads: HashMap<Digest, usize>,
    histories: SentHistories,
    pieces: HashMap<Digest, usize>,
    piece_count: usize,
}

impl Flattener {
    pub fn step(&mut self, step: &Step, share: Share<'_>) -> Step<FlatRequest> {
        let Ok(flat) = convert(step.clone(), |request, exchange| {
            let flat = self.request(&request, share);
            echoed(exchange).for_each(|item| self.count(item));
            Ok::<_, Infallible>(flat)
        });
        flat
    }

    fn request(&mut self, request: &Request, share: Share<'_>) -> FlatRequest {
        let head = match self.heads.get(&request.head_digest()) {
            Some(index) => FlatHead::Seen(*index),
            None => {
                self.heads.insert(request.head_digest(), self.heads.len());
                let Ok(head) =
                    request.head().clone().try_map(|json| Ok::<_, Infallible>(self.piece(&json, share)));
                FlatHead::New(Box::new(head))
            }
        };
        let Addition { first_sent, items, .. } = self.histories.add(&request.history);
        let after = first_sent.map_or(0, |first| first.item);
        let add = items.into_iter().enumerate().map(|(offset, item)| {
            // Only a history's first item can be a system prompt.
            if after + offset == 0 { self.piece(item, share) } else { self.piece(item, &mut |_| false) }
        });
        FlatRequest { head, after, add: add.collect() }
    }

    fn piece(&mut self, json: &Json, share: Share<'_>) -> Piece {
        if let Some(index) = self.pieces.get(&json.digest()) {
            return Piece::Seen(*index);
        }
        self.count(json);
        if share(json) { Piece::Shared(json.digest()) } else { Piece::Json(json.clone()) }
    }

    fn count(&mut self, json: &Json) {
        self.pieces.insert(json.digest(), self.piece_count);
        self.piece_count += 1;
    }
}

#[derive(Default)]
pub(super) struct Rebuilder {
    heads: Vec<Request>,
    histories: Vec<History>,
    pieces: Vec<Json>,
}

impl Rebuilder {
    pub fn step(&mut self, step: Step<FlatRequest>, fetch: Fetch<'_>) -> Result<Step, String> {
        convert(step, |flat, exchange| {
            let request = self.request(flat, fetch)?;
            self.pieces.extend(echoed(exchange).cloned());
            Ok(request)
        })
    }

    fn request(&mut self, flat: FlatRequest, fetch: Fetch<'_>) -> Result<Request, String> {
        let head = match flat.head {
            FlatHead::Seen(index) => index,
            FlatHead::New(head) => {
                let head = head.try_map(|piece| self.piece(piece, fetch))?;
                self.heads.push(Request::new(head, History::default()));
                self.heads.len() - 1
            }
        };
        let mut history = match flat.after.checked_sub(1) {
            Some(index) => earlier(&self.histories, index)?.clone(),
            None => History::default(),
        };
        for piece in flat.add {
            history.push(self.piece(piece, fetch)?);
            self.histories.push(history.clone());
        }
        Ok(earlier(&self.heads, head)?.with_history(history))
    }

    fn piece(&mut self, piece: Piece, fetch: Fetch<'_>) -> Result<Json, String> {
        let json = match piece {
            Piece::Seen(index) => return earlier(&self.pieces, index).cloned(),
            Piece::Json(json) => json,
            Piece::Shared(digest) => fetch(digest)?,
        };
        self.pieces.push(json.clone());
        Ok(json)
    }
}

fn earlier<T>(list: &[T], index: usize) -> Result<&T, String> {
    list.get(index).ok_or_else(|| format!("a request refers to part {index} of only {}", list.len()))
}
