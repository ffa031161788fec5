//! Tells a check what the placeholders in a text might hide from it.
//!
//! A replay does not have the values. So while recording, the trace notes for each value whether the
//! things that the case's checks look for are in it. For a check that is newer than the recording, the
//! answer comes from what the value's pattern can match.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use regex::Regex;
use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;

use super::Masks;
use super::escapes::Decoded;
use super::search::Hit;
use crate::chat::Digest;
use crate::matching::placeholder::{
    self, ENCODED, ESCAPED, Placeholder, placeholders, placeholders_in, splice,
};
use crate::matching::{Rules, example};

/// Something that a check looks for.
#[derive(Clone)]
pub struct Probe {
    source: String,
    id: u32,
    regex: OnceLock<Option<Regex>>,
}

impl Probe {
    pub fn regex(source: &str) -> Self {
        Self { source: source.to_owned(), id: Digest::of(source).0 as u32, regex: OnceLock::new() }
    }

    pub fn text(text: &str, ignore_case: bool) -> Self {
        Self::regex(&format!("{}{}", if ignore_case { "(?i)" } else { "" }, regex::escape(text)))
    }

    fn compiled(&self) -> Option<&Regex> {
        self.regex.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }
}

/// Whether a probe matches what a text hides, with the placeholder in question.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sighting {
    No,
    Maybe(String),
    Yes(String),
}

/// What one trace has masked.
#[derive(Default)]
pub struct Hidden {
    rules: Arc<Rules>,
    secrets: HashMap<String, Secret>,
}

struct Secret {
    value: Option<String>,
    probes: BTreeMap<u32, bool>,
}

impl Masks {
    /// From now on, lists with each new value whether these match it.
    pub fn watch(&mut self, probes: Vec<Probe>) {
        self.probes = probes;
    }

    pub(super) fn note_probes(&mut self, text: &str, named: &[(Hit, String)]) {
        for probe in &self.probes {
            let Some(regex) = probe.compiled() else { continue };
            let mut matches = regex.find_iter(text).peekable();
            for (hit, name) in named {
                while matches.next_if(|found| found.end() <= hit.range.start).is_some() {}
                let overlaps = matches.peek().is_some_and(|found| found.start() < hit.range.end);
                let value = Decoded::of_json(&hit.value).text;
                self.table.note(
                    name,
                    probe.id,
                    overlaps || regex.is_match(&hit.value) || regex.is_match(&value),
                );
            }
        }
    }

    pub fn hidden(&self) -> Hidden {
        let secrets = self.table.listings().map(|(name, masked)| {
            let value = self.table.value(name).map(str::to_owned);
            (name.to_owned(), Secret { value, probes: masked.probes.clone() })
        });
        Hidden { rules: Arc::clone(&self.rules), secrets: secrets.collect() }
    }
}

impl Hidden {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// A placeholder that the trace does not list is plain text, as in a promoted case.
    fn holes<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Placeholder<'a>, &'a Secret)> {
        let searched = if self.secrets.is_empty() { "" } else { text };
        placeholders(searched).filter_map(|found| self.secrets.get(found.name).map(|secret| (found, secret)))
    }

    /// The placeholders in `text`, as they are written.
    pub fn in_text<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        placeholders_in(text).filter(|written| self.holes(written).next().is_some())
    }

    /// Whether `source`, masked or not, has the value that `placeholder` stands for.
    pub fn is_in(&self, placeholder: &str, source: &str) -> bool {
        self.holes(placeholder).any(|(found, secret)| {
            placeholders(source).any(|other| other.name == found.name)
                || secret.value.as_ref().is_some_and(|value| source.contains(value))
        })
    }

    /// The suite's patterns that may have found this placeholder's value. None means any text.
    fn patterns<'a>(&'a self, found: &Placeholder<'a>) -> impl Iterator<Item = &'a str> {
        let is_as_matched =
            found.part.is_none() && !found.name.contains(ENCODED) && !found.name.contains(ESCAPED);
        let stem = placeholder::stem(found.name);
        let patterns =
            self.rules.masker.patterns.iter().filter(move |(name, _)| is_as_matched && **name == *stem);
        patterns.map(|(_, pattern)| pattern.as_str())
    }

    /// `text` with a made-up value of the right form in place of each placeholder.
    pub fn with_examples(&self, text: &str) -> String {
        let mut examples = HashMap::new();
        let edits = self.holes(text).map(|(found, _)| {
            let example = examples.entry(self.patterns(&found).next()).or_insert_with_key(|pattern| {
                let syntax = pattern.and_then(|pattern| regex_syntax::parse(pattern).ok());
                syntax.map_or_else(|| "a7Qa7Qa7Qa7Q".to_owned(), |syntax| example(&syntax))
            });
            (found.range, example.clone())
        });
        splice(text, edits)
    }

    /// Whether `probe` would match `text` at one of its placeholders, were the values in their places.
    pub fn sighting(&self, text: &str, probe: &Probe) -> Sighting {
        let (mut unknown, mut known) = (Vec::new(), Vec::new());
        for (found, secret) in self.holes(text) {
            let shown = placeholder::placeholder(found.name);
            match (secret.probes.get(&probe.id), &secret.value) {
                (Some(true), _) if found.part.is_none() => return Sighting::Yes(shown),
                (Some(false), _) => {}
                (None, Some(value)) if found.part.is_none() => known.push((found, value)),
                _ => unknown.push(found),
            }
        }
        if let (Some((first, _)), Some(regex)) = (known.first(), probe.compiled()) {
            let revealed = splice(text, known.iter().map(|(found, value)| (found.range.clone(), value)));
            if regex.find_iter(&revealed).map(|found| found.as_str()).any(|found| !text.contains(found)) {
                return Sighting::Yes(placeholder::placeholder(first.name));
            }
        }
        match unknown.first() {
            Some(first) if self.could_match(text, &unknown, probe) != Some(false) => {
                Sighting::Maybe(placeholder::placeholder(first.name))
            }
            _ => Sighting::No,
        }
    }

    /// Whether any values of the right form would make `probe` match. `None` if there is no telling.
    fn could_match(&self, text: &str, holes: &[Placeholder<'_>], probe: &Probe) -> Option<bool> {
        let probe = NFA::new(&probe.source).ok()?;
        let (mut forms, mut crossings) = (HashMap::new(), HashMap::new());
        // The states of the matches under way. One that has not reached a hole is not of interest.
        let (mut states, mut from) = (Vec::new(), 0);
        let mut crossed: Vec<StateID> = Vec::new();
        for hole in holes.iter().map(Some).chain([None]) {
            for byte in text[from..hole.map_or(text.len(), |hole| hole.range.start)].bytes() {
                states.push(probe.start_anchored());
                (states, crossed) = (step(&probe, &states, byte), step(&probe, &crossed, byte));
                if is_match(&probe, &crossed) {
                    return Some(true);
                }
            }
            let Some(hole) = hole else { break };
            let patterns: Vec<&str> = self.patterns(hole).collect();
            if !forms.contains_key(&patterns) {
                let form = if patterns.is_empty() { NFA::new("(?s).+") } else { NFA::new_many(&patterns) };
                forms.insert(patterns.clone(), form.ok()?);
            }
            let entering = closure(&probe, [std::mem::take(&mut states), crossed].concat());
            let crossing = crossings
                .entry((patterns, entering))
                .or_insert_with_key(|(patterns, entering)| cross(&probe, &forms[patterns], entering));
            match crossing {
                Some(leaving) => crossed = leaving.clone(),
                None => return Some(true),
            }
            from = hole.range.end;
        }
        Some(false)
    }
}

/// The states that `states` lead to without reading. Every look-around counts as met.
fn closure(nfa: &NFA, mut pending: Vec<StateID>) -> Vec<StateID> {
    let (mut seen, mut reached) = (HashSet::new(), Vec::new());
    while let Some(id) = pending.pop() {
        match nfa.state(id) {
            _ if !seen.insert(id) => {}
            State::Look { next, .. } | State::Capture { next, .. } => pending.push(*next),
            State::Union { alternates } => pending.extend(alternates),
            State::BinaryUnion { alt1, alt2 } => pending.extend([alt1, alt2]),
            _ => reached.push(id),
        }
    }
    reached.sort_unstable();
    reached
}

fn next(nfa: &NFA, id: StateID, byte: u8) -> Option<StateID> {
    match nfa.state(id) {
        State::ByteRange { trans } => trans.matches_byte(byte).then_some(trans.next),
        State::Sparse(transitions) => transitions.matches_byte(byte),
        State::Dense(transitions) => transitions.matches_byte(byte),
        _ => None,
    }
}

fn step(nfa: &NFA, states: &[StateID], byte: u8) -> Vec<StateID> {
    closure(nfa, states.to_vec()).into_iter().filter_map(|id| next(nfa, id, byte)).collect()
}

fn is_match(nfa: &NFA, states: &[StateID]) -> bool {
    closure(nfa, states.to_vec()).iter().any(|id| matches!(nfa.state(*id), State::Match { .. }))
}

/// The probe's states after any text that `form` matches. `None` if the probe can match on the way.
fn cross(probe: &NFA, form: &NFA, entering: &[StateID]) -> Option<Vec<StateID>> {
    let starts = closure(probe, vec![probe.start_anchored()]);
    // Each pair is a state of the form and one of the probe, or `None` before the probe's match begins.
    let entering = entering.iter().copied().map(Some).chain([None]);
    let mut pending: Vec<_> = entering.map(|state| (form.start_anchored(), state)).collect();
    let (mut seen, mut leaving): (HashSet<_>, _) = (pending.iter().copied().collect(), Vec::new());
    while let Some((within, state)) = pending.pop() {
        if is_match(probe, state.as_slice()) {
            return None;
        }
        if is_match(form, &[within]) {
            leaving.extend(state);
        }
        let states = state.map_or_else(|| starts.clone(), |state| closure(probe, vec![state]));
        for within in closure(form, vec![within]) {
            for (byte, within) in (0..=u8::MAX).filter_map(|byte| Some((byte, next(form, within, byte)?))) {
                let after = states.iter().filter_map(|state| next(probe, *state, byte)).map(Some);
                let pairs = after.chain(state.is_none().then_some(None)).map(|after| (within, after));
                pending.extend(pairs.filter(|pair| seen.insert(*pair)));
            }
        }
    }
    Some(leaving)
}
