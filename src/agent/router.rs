//! Picks the agent for a message, or none: by rule if one fits, else by a model's label.

use super::conversation::Speaker;
use super::prompts::or_none;
use super::scene::{Scene, words};
use super::session::Session;
use super::{Prompt, Route, Router, reading, transcript};
use crate::chat::Message;
use crate::runtime::Halt;
use crate::trace::{Ending, Outcome, Purpose};

pub(super) async fn turn(scene: Scene<'_>, spec: &Router, input: &str) -> Result<Outcome, Halt> {
    let (index, reason) = match spec.rules.iter().find(|(pattern, _)| pattern.is_match(input)) {
        Some((_, index)) => (*index, "by a rule"),
        None => match (classify(&scene, spec, input).await?, spec.default) {
            (Some(index), _) => (index, "by the model"),
            (None, Some(index)) => (index, "by default, as the model gave no label"),
            (None, None) => return Ok(Ending::Unanswered.into()),
        },
    };
    let route = &spec.routes[index];
    scene.runtime.note("route", format!("`{}` was chosen {reason}", route.label));
    match &route.agent {
        Some(spec) => Session::new(Scene { spec, ..scene })?.respond(Some(input)).await,
        None => Ok(Ending::Idle.into()),
    }
}

/// With no default route to fall back on, a reply that is no label gets one more try.
async fn classify(scene: &Scene<'_>, spec: &Router, input: &str) -> Result<Option<usize>, Halt> {
    let line = |Route { label, description, .. }: &Route| match description.as_str() {
        "" => format!("- {label}"),
        description => format!("- {label}: {description}"),
    };
    let routes: Vec<String> = spec.routes.iter().map(line).collect();
    let labels: Vec<&str> = spec.routes.iter().map(|route| route.label.as_str()).collect();
    let system = scene.prompt(Prompt::Router, &[("routes", &routes.join("\n"))]);
    let mut dialog = scene.approach(&spec.classifier, Some(&system), &transcript::task(scene.history, input));
    for _ in 0..if spec.default.is_some() { 1 } else { 2 } {
        let said = words(&scene.ask(Purpose::Router, dialog.request()).await?);
        if let Some(index) = reading::label(&said, labels.iter().copied()) {
            return Ok(Some(index));
        }
        dialog.push(&Message::assistant(or_none(&said)));
        dialog.push(&Message::user(scene.prompt(Prompt::BadLabel, &[("labels", &labels.join(", "))])));
    }
    Ok(None)
}
