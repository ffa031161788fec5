//! Turns a request into what its vendor and model take, and the outcome back into what was asked for.
//!
//! This happens on the way out, after matching. A trace holds the request as it was asked, so a new rule
//! makes no recording stale.

mod history;
mod live_text;
mod mends;
mod names;
mod reply;
mod settings;
mod thinking;

pub use live_text::LiveText;
pub use mends::Earlier;

use self::names::Names;
use super::draft::{Draft, Losses};
use super::rules::{self, Rule};
use super::{Moved, moved};
use crate::chat::{Adapted, Exchange, FailureKind, Mend, Model, Native, Protocol, Request};

/// The length that every vendor allows a tool's name.
const SHORTEST_NAME_LIMIT: usize = 64;

/// Serves one call.
pub struct Adapter {
    asked: Request,
    moved: Moved,
    /// `None` for a caller that does not know the model's earlier replies.
    own_turns: Option<Vec<Native>>,
    mends: Vec<Mend>,
    fitted: Fitted,
}

struct Fitted {
    request: Request,
    names: Names,
    losses: Losses,
}

impl Adapter {
    /// For a request that was written for its model.
    pub fn new(asked: &Request) -> Self {
        Self::of_moved(asked, Moved::unchanged(asked), None)
    }

    /// For a request that is sent as `moved`, and answered as `asked`.
    pub fn of_moved(asked: &Request, moved: Moved, own_turns: Option<Vec<Native>>) -> Self {
        let fitted = fit(&moved.request, &[]);
        Self { asked: asked.clone(), moved, own_turns, mends: Vec::new(), fitted }
    }

    /// With what the model's earlier calls have shown.
    pub fn after(mut self, earlier: Earlier) -> Self {
        self.own_turns.get_or_insert(earlier.own_turns);
        earlier.mends.into_iter().for_each(|mend| _ = self.try_mend(mend));
        self
    }

    /// What to send.
    pub fn request(&self) -> &Request {
        &self.fitted.request
    }

    /// Whether the caller cannot be given the provider's own bytes.
    pub fn changes_replies(&self) -> bool {
        self.is_translated() || !self.fitted.names.is_empty()
    }

    /// For a stream that is translated.
    pub fn live_text(&self) -> Option<LiveText> {
        self.is_translated().then(|| LiveText::new(&self.asked, self.request().model().protocol))?
    }

    fn is_translated(&self) -> bool {
        self.request().model().protocol != self.asked.model().protocol
    }

    /// Whether the request was rejected, which costs nothing, and is now changed in a way that may help.
    pub fn mend(&mut self, exchange: &Exchange) -> bool {
        let status = exchange.response.as_ref().map(|response| response.status);
        let (Err(failure), Some(400 | 404 | 422)) = (&exchange.result, status) else { return false };
        failure.kind == FailureKind::Rejected
            && rules::mends(&failure.message).into_iter().any(|mend| self.try_mend(mend))
    }

    fn try_mend(&mut self, mend: Mend) -> bool {
        if self.mends.contains(&mend) {
            return false;
        }
        if mend == Mend::UseResponses {
            self.move_to_responses();
        }
        self.mends.push(mend);
        let before = std::mem::replace(&mut self.fitted, fit(&self.moved.request, &self.mends));
        let has_changed = before.request.digest() != self.request().digest();
        if !has_changed {
            self.mends.pop();
        }
        has_changed
    }

    fn move_to_responses(&mut self) {
        let chat = &self.moved.request;
        if chat.model().protocol != Protocol::OpenaiChat || chat.head().history_field.is_none() {
            return;
        }
        let model = Model { protocol: Protocol::OpenaiResponses, ..chat.model().clone() };
        let mut next = moved(chat, &model, self.own_turns.as_deref().unwrap_or_default());
        if self.own_turns.is_none() && chat.head().field("tools").is_some() {
            next.losses.push(
                "it takes tools only through Responses, and its reasoning is lost between rounds unless it is \
                 named with a provider of that protocol, such as `openai-responses`"
                    .into(),
            );
        }
        if next.refusal.is_none() {
            self.moved.request = next.request;
            self.moved.losses.append(&mut next.losses);
        }
    }

    /// The outcome of sending [`Self::request`], as the outcome of what was asked.
    pub fn answer(&self, mut exchange: Exchange) -> Exchange {
        if self.request().digest() == self.asked.digest() || exchange.was_unsent() {
            return exchange;
        }
        let mut losses = Losses::default();
        self.moved.losses.iter().chain(&self.fitted.losses.0).for_each(|loss| losses.add(loss));
        if let Some(reply) = exchange.received_mut() {
            self.fitted.names.restore(reply);
            if self.is_translated() {
                reply::fit(&self.asked, self.request(), reply, &mut losses);
            }
        }
        if self.changes_replies() {
            exchange.response = reply::response(&self.asked, &exchange, self.is_translated());
        }
        let (protocol, written_for) = (self.request().model().protocol, self.moved.written_for.clone());
        let adapted = Adapted { protocol, written_for, losses: losses.0, mends: self.mends.clone() };
        Exchange { adapted: Some(Box::new(adapted)), ..exchange }
    }
}

fn fit(request: &Request, mends: &[Mend]) -> Fitted {
    let mended = mends.contains(&Mend::PlainToolNames).then_some(Rule::PlainToolNames(SHORTEST_NAME_LIMIT));
    let rules: Vec<Rule> = rules::of(request.model()).chain(mended).collect();
    if request.head().history_field.is_none() || rules.is_empty() && mends.is_empty() {
        return Fitted { request: request.clone(), names: Names::default(), losses: Losses::default() };
    }
    let mut draft = Draft::of(request);
    mends.iter().for_each(|mend| mends::apply(mend, &mut draft));
    for rule in &rules {
        thinking::apply(*rule, &mut draft);
        settings::apply(*rule, &mut draft);
        history::apply(*rule, &mut draft);
    }
    if mends.contains(&Mend::RenameLimit) && request.model().protocol == Protocol::OpenaiChat {
        draft.rename("max_tokens", "max_completion_tokens");
    }
    let limits = rules.iter().filter_map(|rule| match rule {
        Rule::PlainToolNames(limit) => Some(*limit),
        _ => None,
    });
    let names = limits.min().map(|limit| Names::make_plain(&mut draft, limit)).unwrap_or_default();
    let (request, losses) = draft.finish();
    Fitted { request, names, losses }
}
