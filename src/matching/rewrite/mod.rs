//! Turns the present agent's requests into those of the accepted agent.
//!
//! A rewrite is learnt from pairs of requests: what the present agent asks, and what the accepted
//! recording holds at the same point. It is made of separate edits, each of which can be left in place.
//! It works on masked requests.

mod fields;
mod learn;
mod parts;
mod passage;
mod pieces;
mod site;

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::site::Site;

use self::fields::FieldChange;
use self::parts::{Parts, System, is_prompt, texts, with_texts};
use self::passage::{Passage, common_ends, likeness};
use super::Keys;
use crate::chat::{Digest, Json, Model, Request};
use crate::wire;

/// How much of two system prompts must be shared for them to be one agent's.
const ALIKE: f64 = 0.6;
/// How many bytes two messages must share at their ends to come from one template.
const SAME_TEMPLATE: usize = 8;

/// One difference between the accepted and the present agent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edit {
    pub target: Target,
    /// As the accepted agent has it. Empty for an addition.
    pub old: String,
    /// As the present agent has it. Empty for a removal.
    pub new: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// A line of a prompt, or a sentence of a long one.
    Prompt,
    /// The same, where an earlier line of the text has the very same edit. It counts those lines.
    PromptAgain(usize),
    /// The messages that stand before every conversation.
    Examples,
    /// A whole tool, or one `part` of its declaration.
    Tool {
        name: String,
        part: Option<String>,
    },
    Parameter(String),
    Model,
    /// The path and the headers.
    Endpoint,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unrewritable {
    #[error("it asks with a prompt that the accepted recordings do not show: \"{0}\"")]
    UnknownPrompt(String),
    #[error("an edit has no clear place in its prompt: \"{0}\"")]
    LostEdit(String),
    #[error("it gives `{0}` a value that the accepted recording does not show")]
    UnknownValue(String),
}

#[derive(Clone, Default)]
pub struct Rewrite {
    askers: Vec<Asker>,
    /// The openings of all accepted requests. One that is among them was not edited.
    accepted: Arc<Openings>,
    left_in_place: HashSet<Edit>,
}

/// How requests begin: their prompts, tools, parameters and models.
#[derive(Default)]
pub struct Openings(HashSet<Digest>);

impl Openings {
    pub fn add(&mut self, request: &Request, keys: &mut Keys) {
        self.0.insert(Parts::of(request).opening(keys));
    }
}

/// An agent or sub-agent as the present requests show it, with the way back to the accepted one.
#[derive(Clone)]
struct Asker {
    system_key: Digest,
    head_key: Digest,
    system_text: String,
    first_text: String,
    tools: Vec<String>,
    model: Model,
    changes: Vec<Change>,
    /// One for each text of the system prompt, unless it is replaced whole.
    system: Vec<Passage>,
    /// The texts that it gave the model as the user's, edited or not.
    messages: Vec<Passage>,
}

#[derive(Clone)]
struct Change {
    edit: Edit,
    undo: Undo,
}

/// Each holds what the accepted agent had.
#[derive(Clone)]
enum Undo {
    Model(Model),
    Endpoint { path: String, headers: Vec<(String, String)> },
    Field(FieldChange),
    System(System),
    Examples { present: Vec<Json>, accepted: Vec<Json> },
}

impl Rewrite {
    pub fn new(accepted: Arc<Openings>) -> Self {
        Self { accepted, ..Self::default() }
    }

    /// The edits that it undoes, each once, in the order met.
    pub fn edits(&self) -> Vec<&Edit> {
        let all = self.askers.iter().flat_map(|asker| {
            let passages = asker.system.iter().chain(&asker.messages);
            asker.changes.iter().map(|change| &change.edit).chain(passages.flat_map(Passage::edits))
        });
        let mut seen = HashSet::new();
        all.filter(|edit| self.undoes(edit) && seen.insert(*edit)).collect()
    }

    /// The same rewrite, undoing only some of its edits.
    #[must_use]
    pub fn only(&self, is_undone: impl Fn(&Edit) -> bool) -> Self {
        let mut some = self.clone();
        some.left_in_place.extend(self.edits().into_iter().filter(|edit| !is_undone(edit)).cloned());
        some
    }

    /// The accepted models that take the place of another, each with the one that it replaces.
    pub fn models(&self) -> impl Iterator<Item = (&Model, &Model)> {
        self.askers.iter().flat_map(|asker| {
            asker.changes.iter().filter_map(|change| match &change.undo {
                Undo::Model(model) if self.undoes(&change.edit) => Some((model, &asker.model)),
                _ => None,
            })
        })
    }

    /// Whether it changes any message after the system prompt.
    pub fn changes_messages(&self) -> bool {
        self.askers.iter().any(|asker| {
            asker.messages.iter().any(Passage::is_edited)
                || asker.changes.iter().any(|change| matches!(change.undo, Undo::Examples { .. }))
        })
    }

    fn undoes(&self, edit: &Edit) -> bool {
        !self.left_in_place.contains(edit)
    }

    /// The request as the accepted agent would have made it.
    pub fn apply(&self, request: &Request, keys: &mut Keys) -> Result<Request, Unrewritable> {
        let mut parts = Parts::of(request);
        let asking = Asker::of(&parts, keys);
        let asker = match self.with_same_prompt(&asking) {
            Some(asker) => asker,
            None if self.accepted.0.contains(&parts.opening(keys)) => return Ok(request.clone()),
            None => self.most_like(&asking).ok_or_else(|| {
                let prompt =
                    if asking.system_text.is_empty() { &asking.first_text } else { &asking.system_text };
                Unrewritable::UnknownPrompt(start_of(prompt))
            })?,
        };
        self.undo_system_lines(asker, &mut parts.system)?;
        self.undo_message_lines(asker, &mut parts.messages)?;
        for Change { edit, undo } in asker.changes.iter().filter(|change| self.undoes(&change.edit)) {
            let lost = || Unrewritable::LostEdit(start_of(&edit.new));
            match undo {
                Undo::Model(model) => parts.set_model(model),
                Undo::Endpoint { path, headers } => {
                    (parts.head.path, parts.head.headers) = (path.clone(), headers.clone());
                }
                Undo::Field(change) => change.undo(&mut parts.head, keys)?,
                Undo::System(_) if asker.system_key != asking.system_key => return Err(lost()),
                Undo::System(system) => parts.system.clone_from(system),
                Undo::Examples { present, accepted } => {
                    let given = parts.messages.get(..present.len()).ok_or_else(lost)?;
                    if given.iter().zip(present).any(|(given, known)| keys.json(given) != keys.json(known)) {
                        return Err(lost());
                    }
                    parts.messages.splice(..present.len(), accepted.iter().cloned());
                }
            }
        }
        Ok(parts.into_request())
    }

    /// Without a system prompt, the first message is what tells one agent from another.
    fn with_same_prompt(&self, asking: &Asker) -> Option<&Asker> {
        let is_same = |asker: &&Asker| {
            asker.system_key == asking.system_key
                && (!asker.system_text.is_empty() || asker.first_text == asking.first_text)
        };
        self.askers.iter().filter(is_same).rev().max_by_key(|asker| asker.nearness(asking))
    }

    /// A prompt may hold text that differs in every run, such as notes that the agent took.
    fn most_like(&self, asking: &Asker) -> Option<&Asker> {
        let score = |asker: &Asker| match (asker.system_text.is_empty(), asking.system_text.is_empty()) {
            (true, true) => {
                (common_ends(&asker.first_text, &asking.first_text) >= SAME_TEMPLATE).then_some(0)
            }
            (false, false) => {
                let shared = likeness(&asker.system_text, &asking.system_text);
                (shared >= ALIKE).then_some((shared * 1000.0) as u32)
            }
            _ => None,
        };
        let peers =
            self.askers.iter().filter(|asker| asker.tools == asking.tools && asker.model == asking.model);
        let scored = peers.filter_map(|asker| Some((score(asker)?, asker.nearness(asking), asker)));
        scored.rev().max_by_key(|(score, nearness, _)| (*score, *nearness)).map(|(.., asker)| asker)
    }

    fn undo_system_lines(&self, asker: &Asker, system: &mut System) -> Result<(), Unrewritable> {
        if !asker.system.iter().any(Passage::is_edited) {
            return Ok(());
        }
        let mut passages = asker.system.iter();
        for (_, json) in system {
            *json = with_texts(json, |text| match passages.next() {
                Some(passage) => passage.undo(text, |edit| self.undoes(edit)),
                None => Ok(text.to_owned()),
            })?;
        }
        passages.try_for_each(|unmet| unmet.undo("", |edit| self.undoes(edit)).map(drop))
    }

    fn undo_message_lines(&self, asker: &Asker, messages: &mut [Json]) -> Result<(), Unrewritable> {
        let namesakes = self.askers.iter().filter(|other| other.system_key == asker.system_key);
        let known: Vec<&Passage> =
            [asker].into_iter().chain(namesakes).flat_map(|one| &one.messages).collect();
        if !known.iter().any(|passage| passage.is_edited()) {
            return Ok(());
        }
        for message in messages.iter_mut().filter(|message| is_prompt(&message.value())) {
            *message = with_texts(message, |text| {
                let closeness = |passage: &Passage| match passage.text() == text {
                    true => usize::MAX,
                    false => common_ends(passage.text(), text),
                };
                let nearest = known.iter().rev().max_by_key(|passage| closeness(passage));
                let passage = nearest.filter(|passage| closeness(passage) >= SAME_TEMPLATE);
                passage
                    .ok_or_else(|| Unrewritable::UnknownPrompt(start_of(text)))?
                    .undo(text, |edit| self.undoes(edit))
            })?;
        }
        Ok(())
    }
}

impl Asker {
    /// With nothing to undo yet.
    fn of(parts: &Parts, keys: &mut Keys) -> Self {
        let tools = ["tools", "functions"].into_iter().filter_map(|field| parts.head.field(field));
        let tools = tools.flat_map(|tools| wire::decode_tools(&tools.value()));
        Self {
            system_key: parts.system_key(keys),
            head_key: parts.head_key(keys),
            system_text: parts.system_texts().join("\n"),
            first_text: parts.messages.first().map(texts).unwrap_or_default().join("\n"),
            tools: tools.map(|tool| tool.name).collect(),
            model: parts.head.model.clone(),
            changes: Vec::new(),
            system: Vec::new(),
            messages: Vec::new(),
        }
    }

    /// Greater is nearer.
    fn nearness(&self, other: &Self) -> (bool, bool, bool, usize) {
        let (own, theirs) = (&self.first_text, &other.first_text);
        (self.head_key == other.head_key, self.model == other.model, own == theirs, common_ends(own, theirs))
    }

    fn is(&self, other: &Self) -> bool {
        (self.system_key, self.head_key, &self.first_text)
            == (other.system_key, other.head_key, &other.first_text)
    }
}

/// Enough of a text to recognise it by.
fn start_of(text: &str) -> String {
    const SHOWN: usize = 60;
    let line = text.trim().lines().next().unwrap_or_default();
    let start: String = line.chars().take(SHOWN).collect();
    if start.len() < text.trim().len() { start + "…" } else { start }
}
