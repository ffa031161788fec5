//! Looks for text in what a trace's user, model and tools said.

use regex::{Regex, RegexBuilder};

use crate::chat::{Message, Part, Role, SentHistories, ToolCall};
use crate::trace::{Step, Trace};
use crate::wire;

/// Literal text, in any letter case.
pub struct TextSearch(Regex);

impl TextSearch {
    pub fn new(text: &str) -> Self {
        let pattern =
            RegexBuilder::new(&regex::escape(text)).case_insensitive(true).size_limit(usize::MAX).build();
        Self(pattern.expect("escaped text is a valid pattern"))
    }

    pub fn is_in_text(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// System prompts and tool definitions are left out: every trace has them.
    pub fn is_in(&self, trace: &Trace) -> bool {
        let mut sent = SentHistories::default();
        let in_step = |step: &Step| match step {
            Step::Turn(text) | Step::Answer(text) => self.0.is_match(text),
            Step::Tool(run) => self.in_call(&run.call) || self.in_json(&run.result),
            Step::Model(round) => {
                let mut items = sent.add(&round.request.history).items;
                // Without an escape, an item's text is there to be seen, so most need no parsing.
                items.retain(|item| item.as_str().contains('\\') || self.0.is_match(item.as_str()));
                let sent = wire::decode_items(round.request.model().protocol, &items);
                let received = round.exchange.received().map(|reply| &reply.message);
                sent.iter().chain(received).any(|message| self.in_message(message))
                    || round.exchange.result.as_ref().is_err_and(|failure| self.0.is_match(&failure.message))
            }
            _ => false,
        };
        trace.steps.iter().any(in_step)
            || trace.outcome.as_ref().is_some_and(|outcome| self.0.is_match(&outcome.output))
    }

    fn in_message(&self, message: &Message) -> bool {
        let in_part = |part: &Part| match part {
            Part::Text(text) | Part::Reasoning(text) | Part::Refusal(text) => self.0.is_match(text),
            Part::ToolCall(call) => self.in_call(call),
            Part::ToolResult(result) => self.in_json(&result.content),
            Part::Image(_) | Part::Other(_) => false,
        };
        message.role != Role::System && message.parts.iter().any(in_part)
    }

    fn in_call(&self, call: &ToolCall) -> bool {
        self.0.is_match(&call.name) || self.in_json(&call.arguments)
    }

    /// Text that may be JSON, in which Chinese is often written as `\u` escapes.
    fn in_json(&self, text: &str) -> bool {
        let spelled_out = || serde_json::from_str::<serde_json::Value>(text).map(|value| value.to_string());
        self.0.is_match(text)
            || text.contains("\\u") && spelled_out().is_ok_and(|text| self.0.is_match(&text))
    }
}
