//! Finds the `volatile` entries under which a call would be the recorded one.
//!
//! Entries are guessed from the texts that differ, and then proved with the very keys that match calls.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use super::suggestion::will_differ;
use super::{IGNORED, Suggestion, Volatile, order, shapes};
use crate::chat::{Body, Json, Request, Role};
use crate::matching::key::counted_fields;
use crate::matching::{Keys, Masker, Rules};
use crate::wire;

/// The arrays of a conversation whose order is part of what is said.
const ORDERED: &[&str] = &["", "content", "parts", "system", "output"];

/// What one trial has found so far.
pub struct Suggestions {
    declared: Arc<Rules>,
    found: Vec<Suggestion>,
}

/// What some JSON values are made of.
#[derive(Default)]
struct Pieces {
    texts: Vec<String>,
    /// The keys of the arrays that have an order.
    lists: HashSet<String>,
}

impl Suggestions {
    pub fn new(keys: &Keys) -> Self {
        Self { declared: Arc::clone(&keys.rules), found: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// If some entries would make the two requests the same question, has `keys` apply them from now on.
    pub fn cover_request(&mut self, keys: &mut Keys, recorded: &Request, asked: &Request) -> bool {
        let (recorded, asked) = (keys.without_results(recorded), keys.without_results(asked));
        let (old, mut new) = (Pieces::beyond(&recorded, &asked), Pieces::beyond(&asked, &recorded));
        // The reply to any other call, such as for embeddings, follows the order of its input.
        new.lists.retain(|key| asked.head().history_field.is_some() && !ORDERED.contains(&key.as_str()));
        self.cover(keys, &old, &new, |keys| {
            keys.request(&recorded) == keys.request(&asked) && keys.check_volatile(&asked).is_ok()
        })
    }

    /// The same for a tool's arguments.
    pub fn cover_arguments(&mut self, keys: &mut Keys, recorded: &str, asked: &str) -> bool {
        let [old, new] = [recorded, asked].map(|text| {
            let mut pieces = Pieces::default();
            pieces.add("", serde_json::from_str(text).unwrap_or_else(|_| text.into()));
            pieces
        });
        self.cover(keys, &old, &new, |keys| keys.text(recorded) == keys.text(asked))
    }

    /// All that were found, and those for text in the played requests that matched only by luck.
    pub fn complete<'a>(
        &self,
        keys: &mut Keys,
        played: impl Iterator<Item = &'a Request>,
    ) -> Vec<Suggestion> {
        let (mut pieces, mut seen) = (Pieces::default(), HashSet::new());
        for request in played {
            let request = keys.without_results(request);
            let is_programs = |item: &&Json| {
                let said = wire::decode_items(request.model().protocol, &[item]);
                said.iter().all(|message| message.role != Role::Assistant)
            };
            let (_, items) = request.history.since(|start| !seen.insert(start.digest()));
            let fields =
                counted_fields(request.head()).into_values().filter(|field| seen.insert(field.digest()));
            fields.chain(items.into_iter().filter(is_programs)).for_each(|json| pieces.add("", json.value()));
        }
        let mut all = self.found.clone();
        for text in &pieces.texts {
            let text = keys.rules.volatile.blank(text);
            let found = shapes::find(&text);
            let lucky = (0..found.len()).filter(|index| will_differ(&found[*index], &text));
            all.extend(lucky.filter_map(|index| Suggestion::of_text(&text, &found, index, "")));
        }
        Suggestion::merge(all)
    }

    fn cover(
        &mut self,
        keys: &mut Keys,
        old: &Pieces,
        new: &Pieces,
        is_same: impl Fn(&mut Keys) -> bool,
    ) -> bool {
        let lists = new.lists.iter().filter(|key| !key.is_empty()).cloned().map(Suggestion::OrderOf);
        let mut needed = Suggestion::merge(guess(&keys.rules.volatile, old, new).into_iter().chain(lists));
        needed.retain(|guessed| !self.found.contains(guessed));
        let is_enough = |more: &[Suggestion]| !more.is_empty() && is_same(&mut keys.under(self.rules(more)));
        if !is_enough(&needed) {
            return false;
        }
        for index in (0..needed.len()).rev() {
            let doubted = needed.remove(index);
            if !is_enough(&needed) {
                needed.insert(index, doubted);
            }
        }
        *keys = keys.under(self.rules(&needed));
        self.found = Suggestion::merge(self.found.iter().cloned().chain(needed));
        true
    }

    fn rules(&self, more: &[Suggestion]) -> Arc<Rules> {
        let suggested = Suggestion::merge(self.found.iter().chain(more).cloned());
        let entries =
            self.declared.volatile.0.iter().cloned().chain(suggested.iter().filter_map(Suggestion::entry));
        let mut rules = Rules::ignoring(Masker::default(), Volatile(entries.collect()));
        rules.likeness = self.declared.likeness;
        Arc::new(rules)
    }
}

/// Pairs the texts that are alike but for their shapes and their order, and names what differs in each pair.
fn guess(volatile: &Volatile, old: &Pieces, new: &Pieces) -> Vec<Suggestion> {
    let [old, new] =
        [old, new].map(|pieces| pieces.texts.iter().map(|text| volatile.blank(text)).collect::<Vec<_>>());
    let [in_old, in_new] = [&old, &new].map(|texts| texts.iter().collect::<HashSet<_>>());
    let read = |text: &str| {
        let found = shapes::find(text);
        (order::tally(&shapes::without(text, &found, "")), found)
    };
    let mut unpaired: HashMap<u64, VecDeque<_>> = HashMap::new();
    for text in old.iter().filter(|text| !in_new.contains(text)) {
        let (tally, found) = read(text);
        unpaired.entry(tally).or_default().push_back((text, found));
    }
    let mut guessed = Vec::new();
    for text in new.iter().filter(|text| !in_old.contains(text)) {
        let (tally, found) = read(text);
        let Some((before, was)) = unpaired.get_mut(&tally).and_then(VecDeque::pop_front) else { continue };
        for (index, (now, was)) in found.iter().zip(&was).enumerate() {
            let was = &before[was.range.clone()];
            if text[now.range.clone()] != *was {
                guessed.extend(Suggestion::of_text(text, &found, index, was));
            }
        }
        // A long word has the shape of an id, and is still an item to be sorted.
        let [before, text] = [(before, &was), (text, &found)].map(|(text, found)| {
            let has_digit = |found: &&shapes::Found| {
                text[found.range.clone()].contains(|letter: char| letter.is_ascii_digit())
            };
            shapes::without(text, found.iter().filter(has_digit), IGNORED)
        });
        guessed.extend(order::suggest(&before, &text).into_iter().map(Suggestion::OrderIn));
    }
    guessed
}

impl Pieces {
    /// Of the parts of `request` that `other` lacks.
    fn beyond(request: &Request, other: &Request) -> Self {
        let (mut pieces, head) = (Self::default(), request.head());
        pieces.texts.extend(head.headers.iter().map(|(_, value)| value).chain([&head.path]).cloned());
        if let Some(Body::Text(text)) = &head.other_body {
            pieces.add("", serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()));
        }
        for (name, value) in counted_fields(head) {
            if other.head().field(name) != Some(value) {
                pieces.add(name, value.value());
            }
        }
        let shared: HashSet<_> = other.history.items().into_iter().map(Json::digest).collect();
        let items = request.history.items().into_iter().filter(|item| !shared.contains(&item.digest()));
        items.for_each(|item| pieces.add("", item.value()));
        pieces
    }

    fn add(&mut self, key: &str, value: Value) {
        match value {
            Value::String(text) => self.texts.push(text),
            Value::Number(number) => self.texts.push(number.to_string()),
            Value::Array(items) => {
                if items.len() > 1 && !key.contains(char::is_control) {
                    self.lists.insert(key.to_owned());
                }
                items.into_iter().for_each(|item| self.add("", item));
            }
            Value::Object(fields) => fields.into_iter().for_each(|(key, value)| self.add(&key, value)),
            Value::Null | Value::Bool(_) => {}
        }
    }
}
