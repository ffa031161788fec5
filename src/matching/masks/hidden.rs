//! What a trace's placeholders stand for, as far as this run knows, for the checks that read the trace.

use std::ops::Range;
use std::sync::Arc;

use super::{Masks, Unrestorable, reach};
use crate::chat::{Body, Json, Part};
use crate::matching::Rules;
use crate::matching::placeholder::{self, ENCODED, ESCAPED, Placeholder, placeholders};
use crate::matching::secrets::Kind;
use crate::trace::{FileChange, Step, Trace};

/// What one trace has masked. By default, nothing.
#[derive(Clone, Default)]
pub struct Hidden(Option<Arc<Masks>>);

impl Masks {
    pub fn hidden(&self) -> Hidden {
        Hidden((!self.table.is_empty()).then(|| Arc::new(self.copy())))
    }

    /// Takes over the placeholders of another trace with their values, in order to send text that quotes it.
    pub fn adopt(&mut self, hidden: &Hidden) {
        let Some(other) = &hidden.0 else { return };
        for (name, masked) in other.table.listings() {
            self.table.adopt(masked);
            other.value(name).into_iter().for_each(|value| self.table.bind(name, value));
        }
        self.met = other.met.clone();
    }

    /// The same placeholders and values, with no recording to follow.
    fn copy(&self) -> Self {
        Self { table: self.table.clone(), met: self.met.clone(), ..Self::new(Arc::clone(&self.rules)) }
    }
}

impl Hidden {
    /// Knows only the values that `rules` have.
    pub fn of_recording(rules: &Arc<Rules>, trace: &Trace) -> Self {
        let mut masks = Masks::new(Arc::clone(rules));
        masks.expect(&trace.steps);
        masks.hidden()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Masks for text about the trace, which give each value the placeholder that it has there.
    pub fn masks(&self, rules: &Arc<Rules>) -> Masks {
        self.0.as_ref().map_or_else(|| Masks::new(Arc::clone(rules)), |masks| masks.copy())
    }

    /// A placeholder that the trace does not list is plain text, as in a promoted case.
    fn listed<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Placeholder<'a>, &'a Masks)> {
        self.0.as_deref().into_iter().flat_map(move |masks| {
            let listed = placeholders(text).filter(move |found| masks.table.listing(found.name).is_some());
            listed.map(move |found| (found, masks))
        })
    }

    /// Where `text` has a placeholder in place of a value.
    pub fn holes<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        self.listed(text).map(|(found, _)| found.range)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.holes(text).next().is_some()
    }

    /// The first placeholder in `text` whose value this run does not know.
    pub fn lost(&self, text: &str) -> Option<Unrestorable> {
        self.0.as_ref()?.check_restorable(text).err()
    }

    /// Whether this run has the very values that were recorded. A variable may have another one today.
    pub fn knows(&self, text: &str) -> bool {
        self.listed(text)
            .all(|(found, masks)| masks.value(found.name).is_some() && !masks.table.has_changed(found.name))
    }

    /// Whether some value of the right form, in a hole of `text`, would bear on a match of `regex`.
    pub fn could_match(&self, text: &str, regex: &str) -> bool {
        let holes = self.listed(text).map(|(found, masks)| {
            let is_as_matched =
                found.part.is_none() && !found.name.contains(ENCODED) && !found.name.contains(ESCAPED);
            let stem = placeholder::stem(found.name);
            let patterns = masks.rules.masker.patterns.iter();
            let patterns = patterns.filter(|(name, _)| is_as_matched && **name == *stem);
            let as_key = (is_as_matched && stem == Kind::KEY_NAME).then_some("[[:ascii:]]+");
            (found.range, patterns.map(|(_, pattern)| pattern.as_str()).chain(as_key).collect())
        });
        reach::could_match(text, &holes.collect::<Vec<_>>(), regex) != Some(false)
    }

    /// Whether a recording that quotes this trace was sent its values, and not their placeholders.
    pub fn was_shown_to(&self, recording: &Trace) -> bool {
        let Some(masks) = &self.0 else { return true };
        let mut own = Masks::new(Arc::clone(&masks.rules));
        own.expect(&recording.steps);
        let items = recording.exchanges().flat_map(|call| call.request.history.items());
        items.map(Json::as_str).flat_map(|item| self.listed(item)).all(|(found, _)| {
            let (sent, ours) = (own.table.listing(found.name), masks.table.listing(found.name));
            // A variable's new value asks the same question.
            let is_named = placeholder::stem(found.name) == found.name;
            sent.is_some() && (is_named || sent == ours)
        })
    }

    /// What checks read of the trace, with the values that this run knows put back.
    pub fn reveal(&self, trace: &Trace) -> Trace {
        let mut trace = trace.clone();
        let Some(masks) = &self.0 else { return trace };
        let reveal = &mut |text: &mut String| {
            if self.is_in(text) {
                *text = masks.with_secrets(text, 0).into_owned();
            }
        };
        trace.steps.iter_mut().for_each(|step| edit_texts(step, reveal));
        trace.outcome.iter_mut().for_each(|outcome| reveal(&mut outcome.output));
        trace
    }

    /// What the user, the model and the tools say in a step, which is all of it that checks read.
    pub fn texts(step: &Step) -> Vec<String> {
        let mut texts = Vec::new();
        edit_texts(&mut step.clone(), &mut |text| texts.push(std::mem::take(text)));
        texts
    }
}

fn edit_files(changes: &mut [FileChange], edit: &mut dyn FnMut(&mut String)) {
    for change in changes {
        if let Some(Body::Text(text)) = &mut change.content {
            edit(text);
        }
    }
}

fn edit_texts(step: &mut Step, edit: &mut dyn FnMut(&mut String)) {
    match step {
        Step::Turn(text) | Step::Answer(text) => edit(text),
        Step::Approval(approval) => edit(&mut approval.question),
        Step::Tool(run) => {
            let run = Arc::make_mut(run);
            edit(&mut run.call.arguments);
            edit(&mut run.result);
            edit_files(&mut run.changes, edit);
        }
        Step::Files(changes) => edit_files(changes, edit),
        Step::Model(call) => {
            let replies = Arc::make_mut(call).exchange.result.iter_mut();
            for part in replies.flat_map(|reply| &mut reply.message.parts) {
                match part {
                    Part::Text(text) | Part::Reasoning(text) | Part::Refusal(text) => edit(text),
                    Part::ToolCall(call) => edit(&mut call.arguments),
                    Part::Image(_) | Part::Pdf { .. } | Part::ToolResult(_) | Part::Other(_) => {}
                }
            }
        }
        Step::ToolStart(_)
        | Step::ToolList(_)
        | Step::Note(_)
        | Step::Masked(_)
        | Step::Verdict(_)
        | Step::Work { .. } => {}
    }
}
