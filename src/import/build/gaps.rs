//! Checks what was read against itself: mends what later calls show, and names what stays missing.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Made;
use crate::chat::{Message, Role, excerpt};
use crate::import::call::{Call, unshared};
use crate::import::{hosted, message};
use crate::trace::{Gap, Note, user_words};
use crate::wire::stop;

/// A reply with nothing in it may still count this many tokens, for its framing.
const MOST_EMPTY_TOKENS: u64 = 8;
/// Each gap gets this many notes.
const MOST_NOTES: usize = 3;
const LONGEST_NOTE: usize = 200;

const NO_INPUT: &str = "has no input in the file";
const NO_REPLY: &str = "has no reply in the file";
const NO_START: &str = "round 1 follows tool calls that no round here made";
pub(super) const UNASKED: &str = "no reply asks for a run of";
const MORE: &str = "there are more of this kind";

/// Whether building a trace again from its own steps would bring the note back, if it still applies.
pub(in crate::import) fn is_found_again(note: &Note) -> bool {
    [NO_INPUT, NO_REPLY, NO_START, UNASKED, MORE].iter().any(|words| note.text.contains(words))
}

/// What shows that the source does not hold all of a reply.
fn missing_reply(call: &Call) -> Option<&'static str> {
    let Some(said) = &call.output else { return call.error.is_none().then_some(NO_REPLY) };
    let reason = call.reply.stop_reason.as_deref().unwrap_or_default().to_ascii_lowercase();
    let written = call.reply.usage.map_or(0, |usage| usage.output.saturating_sub(usage.reasoning));
    match reason.replace('-', "_").as_str() {
        _ if call.error.is_some() || call.wire.is_some() => None,
        "tool_call" | "tool_calls" | "tool_use" | "function_call"
            if said.tool_calls().next().is_none() && !hosted::has_providers_block(&said.parts) =>
        {
            Some("stops for a tool call that the file does not show")
        }
        "" | "stop" | "end_turn" if said.parts.is_empty() && written > MOST_EMPTY_TOKENS => {
            Some("has an empty reply, though tokens were written")
        }
        _ => None,
    }
}

/// Takes a missing reply from the next request that holds it, and drops counts that cannot be whole.
pub(super) fn mend(calls: &mut [Call]) {
    for call in calls.iter_mut().filter(|call| call.error.is_none()) {
        let reason = call.reply.stop_reason.as_ref().filter(|reason| stop::is_broken_off(reason));
        call.error = reason.map(|reason| format!("the reply stopped with `{reason}`"));
    }
    let mut by_input = HashMap::new();
    let is_mendable = |call: &Call| call.wire.is_none() && missing_reply(call).is_some();
    for index in 0..calls.len() {
        let (earlier, later) = calls.split_at_mut(index);
        let thread = &later[0].thread;
        let (start, added) =
            thread.since(|start| start.len() < thread.len() && by_input.contains_key(&start.digest()));
        if let Some(asked) = by_input.get(&start.digest()).map(|place: &usize| &mut earlier[*place])
            && is_mendable(asked)
            && asked.system == later[0].system
        {
            let said =
                added.into_iter().map(unshared::<Message>).take_while(|said| said.role == Role::Assistant);
            let said = Message::new(Role::Assistant, said.flat_map(|said| said.parts).collect());
            if !said.parts.is_empty() {
                (asked.output, asked.unread_output) = (Some(said), None);
            }
        }
        if !thread.is_empty() {
            by_input.insert(thread.digest(), index);
        }
    }
    for call in calls.iter_mut().filter(|call| call.purpose.is_round() && call.error.is_none()) {
        let has_said = call.output.as_ref().is_some_and(|said| !said.parts.is_empty());
        call.reply.usage.take_if(|usage| usage.input == 0 || usage.output == 0 && has_said);
    }
}

/// Whether a tool's result follows the user's last message in the request.
fn begins_mid_turn(call: &Call) -> bool {
    let latest_first = call.thread.items().into_iter().rev().map(unshared::<Message>);
    latest_first.take_while(|said| user_words(said).is_none()).any(|said| said.role == Role::Tool)
}

/// What a trace lacks, with notes that say where.
#[derive(Default)]
pub(super) struct Gaps {
    pub all: BTreeSet<Gap>,
    pub notes: Vec<Note>,
    noted: HashMap<Gap, usize>,
}

impl Gaps {
    pub fn of(calls: &[Made]) -> Self {
        let mut gaps = Self::default();
        let rounds = || (1..).zip(calls.iter().filter(|(call, _)| call.purpose.is_round()));
        let shows = |call: &Call| {
            call.has_input()
                || call.output.is_some()
                || call.unread_input.is_some()
                || call.unread_output.is_some()
        };
        let was_captured = rounds().any(|(_, (call, _))| shows(call));
        if calls.iter().any(|(call, _)| call.wire.is_none()) {
            gaps.all.insert(Gap::WireForm);
        }
        if rounds().next().is_some_and(|(_, (first, _))| begins_mid_turn(first)) {
            gaps.add(Gap::Start, NO_START.into());
        }
        // Each later request repeats what an earlier one held.
        let mut unread_inputs = HashSet::new();
        for (number, (call, made)) in rounds() {
            gaps.all.extend(made.usage().is_none().then_some(Gap::Usage));
            let Some(reply) = made.reply() else { continue };
            let is_rebuilt = call.wire.is_none();
            let lacks = [
                (Gap::ToolSchemas, is_rebuilt && call.tools.is_none() && made.tool_calls().next().is_some()),
                (Gap::Content, !was_captured),
            ];
            gaps.all.extend(lacks.into_iter().filter_map(|(gap, applies)| applies.then_some(gap)));
            if !was_captured {
                continue;
            }
            let unread = |side, what: &str| format!("round {number}'s {side} has {what}");
            match &call.unread_input {
                _ if !is_rebuilt => {}
                Some(what) if unread_inputs.insert(what) => gaps.add(Gap::Inputs, unread("input", what)),
                None if !call.has_input() => gaps.add(Gap::Inputs, format!("round {number} {NO_INPUT}")),
                _ => {}
            }
            let unknown =
                || message::unknown_part(&reply.message, hosted::is_providers).filter(|_| is_rebuilt);
            if call.hides_rounds {
                gaps.all.insert(Gap::Totals);
                gaps.add(Gap::Replies, format!("round {number} ends a tool loop that its SDK ran unseen"));
            } else if reply.is_pending() {
                gaps.add(Gap::Replies, format!("round {number} was left running in the background"));
            } else if let Some(what) = call.unread_output.clone().or_else(unknown) {
                gaps.add(Gap::Replies, unread("reply", &what));
            } else if let Some(how) = missing_reply(call) {
                gaps.add(Gap::Replies, format!("round {number} {how}"));
            }
        }
        gaps
    }

    pub fn add(&mut self, gap: Gap, place: String) {
        self.all.insert(gap);
        let count = self.noted.entry(gap).or_default();
        *count += 1;
        let text = match *count {
            ..=MOST_NOTES => excerpt(&place, LONGEST_NOTE).into_owned(),
            count if count == MOST_NOTES + 1 => MORE.into(),
            _ => return,
        };
        self.notes.push(Note { kind: "import".into(), text });
    }
}
