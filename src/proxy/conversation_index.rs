//! Tells which conversation a request goes on with, from what it shares with an earlier round.

use std::collections::{BTreeSet, HashMap};

use crate::chat::{Digest, Digester, History, Message, Request};
use crate::trace::{Input, ModelCall, call_identity};
use crate::wire;

/// The conversations that wait for their next request. Each can be taken up once, so those that look
/// alike stay as many as they are.
#[derive(Default)]
pub(super) struct ConversationIndex {
    waiting: BTreeSet<(Digest, u64)>,
    clues: HashMap<u64, Vec<Digest>>,
}

fn clue(kind: &str) -> Digester {
    Digester::default().text(kind)
}

/// What is left of a model's turn once a program has written it back in its own way.
fn gist(said: &Message) -> Digest {
    let calls = said.tool_calls().map(|call| Digest::of(&call.id).then(call_identity(call)));
    calls.reduce(Digest::then).unwrap_or_else(|| Digest::of(said.text().trim()))
}

/// Clues from a turn and the history that it answered: all of it, then only its last item, since
/// programs trim and mark what came earlier.
fn exchange_clues(input: &Input<'_>, history: &History, said: &Message) -> [Digest; 2] {
    let last = history.split_last().map(|(item, _)| input.message(item)).unwrap_or_default();
    let question =
        last.tool_results().fold(clue("last").text(last.text()), |all, one| all.text(&one.content));
    let gist = gist(said);
    [clue("all").digest(history.digest()), question].map(|start| start.digest(gist).finish())
}

/// Leaves out the model, which a client may change for its next try.
fn retry_clue(request: &Request) -> Digest {
    let previous = wire::previous_response_id(request).unwrap_or_default();
    clue("retry").digest(request.history.digest()).text(previous).finish()
}

impl ConversationIndex {
    /// Notes how the request that follows `round` can be known.
    pub fn expect(&mut self, conversation: u64, request: &Request, round: &ModelCall) {
        let clues: Vec<Digest> = match round.reply() {
            Some(reply) => {
                let id = reply.id.iter().map(|id| clue("id").text(id).finish());
                let exchange = exchange_clues(&wire::input(request), &request.history, &reply.message);
                id.chain(exchange).chain([request.history.digest()]).collect()
            }
            None if round.is_retryable() => vec![retry_clue(request), request.history.digest()],
            None => vec![request.history.digest()],
        };
        self.forget(conversation);
        self.waiting.extend(clues.iter().map(|clue| (*clue, conversation)));
        self.clues.insert(conversation, clues);
    }

    /// The conversation that `request` goes on with, which then no longer waits.
    pub fn take_up(&mut self, request: &Request) -> Option<u64> {
        let by_exchange = || {
            let input = wire::input(request);
            let tail = input.tail();
            let clues = exchange_clues(&input, tail.before, tail.said.as_ref()?);
            clues.into_iter().find_map(|clue| self.find(clue))
        };
        // The program wrote the model's turn back in other words.
        let by_start = || {
            let (_, earlier) = request.history.split_last()?;
            let (start, _) = earlier.since(|start| self.find(start.digest()).is_some());
            self.find(start.digest()).filter(|_| !start.is_empty())
        };
        let found = self.find(retry_clue(request)).or_else(|| match wire::previous_response_id(request) {
            Some(id) => self.find(clue("id").text(id).finish()),
            None => by_exchange().or_else(by_start),
        })?;
        self.forget(found);
        Some(found)
    }

    /// The conversation whose reply `request` fetches. It goes on waiting.
    pub fn fetched_by(&self, request: &Request) -> Option<u64> {
        let (_, id) = wire::fetched_reply(&request.head().method, &request.head().path)?;
        self.find(clue("id").text(id).finish())
    }

    pub fn forget(&mut self, conversation: u64) {
        for clue in self.clues.remove(&conversation).unwrap_or_default() {
            self.waiting.remove(&(clue, conversation));
        }
    }

    fn find(&self, clue: Digest) -> Option<u64> {
        self.waiting.range((clue, 0)..=(clue, u64::MAX)).next().map(|(_, conversation)| *conversation)
    }
}
