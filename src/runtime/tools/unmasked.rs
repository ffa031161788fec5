//! Decides about a call as if nothing in it were masked.
//!
//! A replay may not know a value that the model or a real tool came up with. It then decides as the
//! recording did.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::Tools;
use crate::chat::{Json, ToolCall};
use crate::runtime::Halt;
use crate::tool::Canned;
use crate::trace::{Approval, Step, ToolRun};

pub(super) struct Given<'a> {
    /// With every value that this run knows.
    pub arguments: Cow<'a, Value>,
    /// The same call in a recording, when some value is not known.
    pub recorded: Option<Arc<ToolRun>>,
}

impl Tools<'_> {
    pub(super) fn unmasked<'v>(self, asked: &ToolRun, arguments: &'v Value) -> Given<'v> {
        let mut tape = self.runtime.tape();
        if tape.masks().is_empty() {
            return Given { arguments: Cow::Borrowed(arguments), recorded: None };
        }
        let revealed = Json::trusted(&tape.masks().reveal(&arguments.to_string()));
        let is_known = tape.masks().check_restorable(revealed.as_str()).is_ok();
        let is_same = |run: &&Arc<ToolRun>| run.round == asked.round && run.call == asked.call;
        let recorded = (!is_known).then(|| tape.recorded(|step| step.tool().filter(is_same).cloned()));
        Given { arguments: Cow::Owned(revealed.value()), recorded: recorded.flatten() }
    }

    /// Refuses to play a call to a program that would run it for real with a placeholder in it. A plain
    /// replay does play it, as it can go no other way.
    pub fn check_unwrapped(self, call: &ToolCall) -> Result<(), Halt> {
        let services = &self.runtime.services;
        if services.provider.is_none() && !services.live_tools {
            return Ok(());
        }
        self.runtime.with_masks(|masks| masks.check_restorable(&call.arguments)).map_err(|lost| {
            Halt::Error(format!(
                "stopped before a call to `{}`, which the program has not wrapped and so would run with {} in \
                 place of a value that this run does not know; wrap the tool, or start again with --rerecord",
                call.name, lost.placeholder
            ))
        })
    }

    pub(super) fn fits(self, canned: &Canned, given: &Given<'_>) -> bool {
        canned.fits(&given.arguments)
            || canned.when.as_ref().zip(given.recorded.as_ref()).is_some_and(|(when, recorded)| {
                let mut answered = ToolRun { result: canned.output.content.clone(), ..ToolRun::default() };
                self.runtime.with_masks(|masks| {
                    masks.may_hold_secrets_of(&recorded.call.arguments, &when.to_string()) && {
                        masks.tool_run(&mut answered);
                        answered.result == recorded.result
                    }
                })
            })
    }

    /// The case's own answer to a request for approval.
    pub(super) fn scripted_answer(self, question: &str) -> Option<bool> {
        let (mut tape, setting) = (self.runtime.tape(), self.setting());
        if tape.masks().check_restorable(question).is_ok() {
            return setting.scripted_answer(&tape.masks().reveal_text(question));
        }
        let recorded = tape.recorded(|step| match step {
            Step::Approval(given) if given.by == Approval::BY_CASE && given.question == question => {
                Some(given.granted)
            }
            _ => None,
        });
        let masks = tape.masks();
        let revealed = masks.reveal_text(question);
        let mut answers = setting.answers.iter();
        let answer = answers.find(|answer| {
            revealed.contains(&answer.when)
                || recorded == Some(answer.granted) && masks.may_hold_secrets_of(question, &answer.when)
        });
        answer.map(|answer| answer.granted)
    }
}
