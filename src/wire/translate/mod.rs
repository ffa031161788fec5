//! Moves a conversation to another vendor, in its protocol or in another, and says what does not come along.

mod messages;
mod own_turns;
mod params;
mod same_protocol;
mod schema;
mod tools;

pub(super) use messages::{FOREIGN_REASONING, is_reasoning_state, takes_any_arguments};
pub use own_turns::own_turns;

use self::own_turns::OwnTurns;
use super::draft::Losses;
use super::rules::vendor;
use super::{Dialog, Opening, decode_request, with_model};
use crate::chat::{Adapted, Exchange, Model, Native, Request};

/// A request for a model that it was not written for.
#[derive(Clone, Debug)]
pub struct Moved {
    pub request: Request,
    /// All that is left out or changed.
    pub losses: Vec<String>,
    /// The first thing left out that a program could not work without.
    pub refusal: Option<String>,
    pub(super) written_for: Option<String>,
}

impl Moved {
    pub(super) fn unchanged(request: &Request) -> Self {
        Self { request: request.clone(), losses: Vec::new(), refusal: None, written_for: None }
    }

    /// Says in the outcome of sending this request how it differs from the one that is recorded.
    pub fn note_in(self, exchange: &mut Exchange) {
        let plain = Adapted {
            protocol: self.request.model().protocol,
            written_for: None,
            losses: Vec::new(),
            mends: Vec::new(),
        };
        let adapted = exchange.adapted.get_or_insert_with(|| Box::new(plain));
        adapted.written_for = self.written_for;
        adapted.losses.splice(..0, self.losses);
    }
}

/// What is found on the way.
#[derive(Default)]
struct Report {
    losses: Losses,
    refusal: Option<String>,
}

impl Report {
    fn cannot_carry(&mut self, what: String) {
        self.losses.add(format!("{what} is left out"));
        self.refusal.get_or_insert(what);
    }
}

/// The same question for `model`. `own_turns` are that model's earlier replies: where the history repeats
/// one, it goes back as it came, with its reasoning and signatures.
pub fn moved(request: &Request, model: &Model, own_turns: &[Native]) -> Moved {
    let (from, mut report) = (request.model(), Report::default());
    let own_turns = OwnTurns::new(own_turns, model.protocol);
    let sent = if from.protocol != model.protocol {
        translate(request, model, own_turns, &mut report)
    } else if vendor(&from.provider) != vendor(&model.provider) {
        same_protocol::carry(&with_model(request, model), own_turns, &mut report)
    } else {
        with_model(request, model)
    };
    let written_for = Some(from.provider.clone());
    Moved { request: sent, losses: report.losses.0, refusal: report.refusal, written_for }
}

/// The form in which a fallback's request is recorded. It leaves out how the vendor is to keep its reasoning,
/// which does not change the question.
pub fn recorded_for(request: &Request, model: &Model) -> Request {
    if request.model().protocol == model.protocol {
        return with_model(request, model);
    }
    let translated = moved(request, model, &[]).request;
    let mut head = translated.head().clone();
    head.fields.retain(|(name, _)| !matches!(name.as_str(), "include" | "store"));
    Request::new(head, translated.history)
}

fn translate(request: &Request, model: &Model, own_turns: OwnTurns, report: &mut Report) -> Request {
    let request = &params::in_one_spelling(request);
    let mut prompt = decode_request(request);
    let strict = tools::carry(request, &mut prompt, model, report);
    params::carry(request.model().protocol, &mut prompt, model, report);
    messages::note_unread(request, report);
    let mut dialog = Dialog::new(
        model,
        &Opening {
            system: prompt.system.as_deref(),
            tools: &prompt.tools,
            tools_off: false,
            params: Some(&prompt.params),
            stream: prompt.stream,
        },
    );
    messages::carry(prompt.messages, own_turns, &mut dialog, report);
    tools::make_strict(dialog.request(), &strict)
}
