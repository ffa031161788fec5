//! Picks the agent for a message, or none: by rule if one fits, else by a model's label.

use super::conversation::Respond;
use super::loop_context::{LoopContext, as_sent_on, words};
use super::prompts::or_none;
use super::running_loop::RunningLoop;
use super::{Prompt, Route, Router, reply_parser, transcript};
use crate::chat::Message;
use crate::runtime::Halt;
use crate::trace::{Ending, Outcome, Purpose};

pub(super) async fn turn(context: LoopContext<'_>, spec: &Router, input: &Message) -> Result<Outcome, Halt> {
    let said = input.text();
    let (index, reason) = match spec.rules.iter().find(|(pattern, _)| pattern.is_match(&said)) {
        Some((_, index)) => (*index, "by a rule"),
        None => match (classify(&context, spec, input).await?, spec.default) {
            (Some(index), _) => (index, "by the model"),
            (None, Some(index)) => (index, "by default, as the model gave no label"),
            (None, None) => return Ok(Ending::Unanswered.into()),
        },
    };
    let route = &spec.routes[index];
    context.runtime.note("route", format!("`{}` was chosen {reason}", route.label));
    match &route.agent {
        Some(spec) => RunningLoop::new(LoopContext { spec, ..context })?.respond(Some(input)).await,
        None => Ok(Ending::Idle.into()),
    }
}

/// With no default route to fall back on, a reply that is no label gets one more try.
async fn classify(context: &LoopContext<'_>, spec: &Router, input: &Message) -> Result<Option<usize>, Halt> {
    let line = |Route { label, description, .. }: &Route| match description.as_str() {
        "" => format!("- {label}"),
        description => format!("- {label}: {description}"),
    };
    let routes: Vec<String> = spec.routes.iter().map(line).collect();
    let labels: Vec<&str> = spec.routes.iter().map(|route| route.label.as_str()).collect();
    let system = context.prompt(Prompt::Router, &[("routes", &routes.join("\n"))]);
    let mut dialog =
        context.approach(&spec.classifier, Some(&system), &transcript::task(context.history, input));
    for _ in 0..if spec.default.is_some() { 1 } else { 2 } {
        let round = context.ask(Purpose::Router, dialog.request()).await?;
        if let Some(index) = reply_parser::label(&words(&round), labels.iter().copied()) {
            return Ok(Some(index));
        }
        dialog.push(&Message::assistant(or_none(&as_sent_on(&round))));
        dialog.push(&Message::user(context.prompt(Prompt::BadLabel, &[("labels", &labels.join(", "))])));
    }
    Ok(None)
}
