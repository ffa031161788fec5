//! Works out whether any value that a mask can match would let a regular expression match.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;

/// Where a text has a placeholder, with the patterns that may have found its value. None means any text.
pub(super) type Hole<'a> = (Range<usize>, Vec<&'a str>);

/// Whether any values in the holes would be part of a match, or decide one. `None` if there is no telling.
pub(super) fn could_match(text: &str, holes: &[Hole<'_>], regex: &str) -> Option<bool> {
    let probe = NFA::new(regex).ok()?;
    // An assertion such as `\b` reads the character beside a match too.
    let looks_aside = !probe.look_set_any().is_empty();
    let (mut forms, mut crossings) = (HashMap::new(), HashMap::new());
    // The states of the matches under way. One that has not reached a hole is not of interest.
    let (mut states, mut from) = (Vec::new(), 0);
    let mut crossed: Vec<StateID> = Vec::new();
    for hole in holes.iter().map(Some).chain([None]) {
        for byte in text[from..hole.map_or(text.len(), |(range, _)| range.start)].bytes() {
            states.push(probe.start_anchored());
            (states, crossed) = (step(&probe, &states, byte), step(&probe, &crossed, byte));
            if is_match(&probe, &crossed) {
                return Some(true);
            }
        }
        let Some((range, patterns)) = hole else { break };
        if looks_aside && is_match(&probe, &states) {
            return Some(true);
        }
        if !forms.contains_key(patterns) {
            let form = if patterns.is_empty() { NFA::new("(?s).+") } else { NFA::new_many(patterns) };
            forms.insert(patterns, form.ok()?);
        }
        let entering = closure(&probe, [std::mem::take(&mut states), crossed].concat());
        let crossing = crossings
            .entry((patterns, entering))
            .or_insert_with_key(|(patterns, entering)| cross(&probe, &forms[patterns], entering));
        match crossing {
            Some(leaving) => crossed = leaving.clone(),
            None => return Some(true),
        }
        crossed.extend(looks_aside.then(|| probe.start_anchored()));
        from = range.end;
    }
    Some(false)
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
