//! Applies what a server's rejections have asked for, and carries it over to the next round.

use super::{history, settings};
use crate::chat::{Mend, Native, Protocol, Request};
use crate::trace::ModelCall;
use crate::wire::draft::Draft;
use crate::wire::lenient::Lenient;
use crate::wire::params::asking_for_json;
use crate::wire::rules::Rule;

/// What a trial's earlier calls to a model tell about the next.
#[derive(Clone, Debug, Default)]
pub struct Earlier {
    pub mends: Vec<Mend>,
    /// The model's replies as it gave them, where the request's protocol cannot hold their reasoning.
    pub own_turns: Vec<Native>,
}

impl Earlier {
    /// `last` is the model's latest call. With other settings, or for what a history holds, the server is
    /// asked anew: a mend that is not needed would change the question.
    pub fn of(last: &ModelCall, request: &Request, own_turns: impl FnOnce() -> Vec<Native>) -> Self {
        let Some(adapted) = last.exchange.adapted.as_ref().filter(|it| !it.mends.is_empty()) else {
            return Self::default();
        };
        let settings = |request: &Request| request.with_history(Default::default()).digest();
        let is_alike = settings(&last.request) == settings(request);
        let lasts = |mend: &&Mend| is_alike && !matches!(mend, Mend::DropReasoning | Mend::AskForJson);
        Self {
            mends: adapted.mends.iter().filter(lasts).cloned().collect(),
            own_turns: adapted.mends.contains(&Mend::UseResponses).then(own_turns).unwrap_or_default(),
        }
    }
}

/// Those that come before the vendor's rules.
pub(super) fn apply(mend: &Mend, draft: &mut Draft<'_>) {
    let is_chat = draft.model().protocol == Protocol::OpenaiChat;
    match mend {
        Mend::DropReasoning => history::drop_reasoning(draft),
        Mend::FillReasoning if is_chat => draft.items().iter_mut().for_each(history::fill_reasoning),
        Mend::LeaveOut(name) => draft.leave_out(name),
        Mend::LowerLimit(largest) => lower_limit(*largest, draft),
        Mend::AskForTool => settings::apply(Rule::NoForcedTool, draft),
        Mend::AskForJson if is_chat && draft.body["response_format"].is_object() => {
            settings::apply(Rule::NoSchema, draft);
            draft.instruct(asking_for_json(None));
            draft.losses.add("the system prompt is made to ask for JSON");
        }
        Mend::ThinkingOff if is_chat => {
            *draft.body.slot("enable_thinking") = false.into();
            draft.losses.add("thinking is off, since it thinks only in a stream");
        }
        _ => {}
    }
}

fn lower_limit(largest: u64, draft: &mut Draft<'_>) {
    for name in ["max_tokens", "max_completion_tokens"] {
        if draft.get(name).count() > largest {
            draft.set(name, largest);
            draft.losses.add(format!("the output limit is lowered to {largest}, the most that it takes"));
        }
    }
}
