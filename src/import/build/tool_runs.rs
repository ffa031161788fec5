//! Joins the results that requests show with the tool runs that the source recorded apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::Made;
use super::rounds::{latency_ms, since_ms};
use crate::import::call::ToolEvent;
use crate::import::duplicates::are_names_alike;
use crate::trace::{Fit, PendingCalls, Shown, Step, ToolOrigin, ToolRun, Wanted};

/// The tool runs in order, each with the index of the first call that came after it, and the tools of
/// those that no reply asks for. `shown` has the index of the call that shows each result.
pub(super) fn place<'a>(
    calls: &[Made],
    shown: Vec<(usize, Shown)>,
    events: &'a [ToolEvent],
    began: Option<i64>,
) -> (Vec<(usize, Step)>, Vec<&'a str>) {
    let (mut paired, alone) = pair(calls, events);
    // How many calls of each tool have no recorded run.
    let mut unrecorded = BTreeMap::<&str, usize>::new();
    let mut shown: HashMap<_, _> =
        shown.into_iter().map(|(before, (place, run))| (place, (before, run))).collect();
    let after = |time: Option<i64>| calls.partition_point(|(call, _)| call.start < time);
    let recorded = |event: &ToolEvent| ToolRun {
        agent: event.agent.clone(),
        call: event.call.clone(),
        result: event.result.clone().unwrap_or_default(),
        is_error: event.is_error,
        origin: ToolOrigin::Observed,
        at_ms: since_ms(began, event.start),
        latency_ms: latency_ms(event.start, event.end),
        ..ToolRun::default()
    };
    let asked = calls.iter().enumerate();
    let asked = asked.flat_map(|(index, (_, made))| made.tool_calls().map(move |call| (index, made, call)));
    let mut runs = Vec::new();
    for (place, (index, made, call)) in asked.enumerate() {
        if !paired.contains_key(&place) {
            *unrecorded.entry(&call.name).or_default() += 1;
        }
        runs.push(match (shown.remove(&place), paired.remove(&place)) {
            (Some(shown), None) => shown,
            (Some((before, run)), Some(event)) => {
                let ToolRun { at_ms, latency_ms, is_error, .. } = recorded(event);
                // A history that was not read whole may have paired the wrong result.
                let is_doubtful = calls.get(before).is_some_and(|(call, _)| call.unread_input.is_some());
                let is_sure = !event.call.id.is_empty() || !event.call.arguments.is_empty();
                let result = event.result.clone().filter(|_| is_doubtful && is_sure).unwrap_or(run.result);
                (before, ToolRun { result, at_ms, latency_ms, is_error: is_error || run.is_error, ..run })
            }
            (None, Some(event)) if event.result.is_some() => {
                let (round, agent) = (Some(made.id), made.agent.clone());
                (
                    after(event.end).max(index + 1),
                    ToolRun { round, agent, call: call.clone(), ..recorded(event) },
                )
            }
            (None, _) => continue,
        });
    }
    let unasked =
        alone.iter().filter(|event| !event.stands_alone).map(|event| event.call.name.as_str()).collect();
    // A run with other arguments may still be such a call's, and must not count a second time.
    let alone = alone.into_iter().filter(|event| {
        let mut waiting = unrecorded.iter_mut().filter(|(_, count)| **count > 0 && !event.stands_alone);
        waiting
            .find(|(name, _)| are_names_alike(name, &event.call.name))
            .map(|(_, count)| *count -= 1)
            .is_none()
    });
    runs.extend(alone.map(|event| (after(event.start), recorded(event))));
    runs.sort_by_key(|(before, _)| *before);
    (runs.into_iter().map(|(before, run)| (before, Step::Tool(Arc::new(run)))).collect(), unasked)
}

/// The recorded runs by the place of their call among all that were asked for, and those of no call.
fn pair<'a>(calls: &[Made], events: &'a [ToolEvent]) -> (HashMap<usize, &'a ToolEvent>, Vec<&'a ToolEvent>) {
    let mut first_asked = HashMap::new();
    for (index, (_, made)) in calls.iter().enumerate() {
        for call in made.tool_calls().filter(|call| !call.id.is_empty()) {
            first_asked.entry(&call.id).or_insert(index + 1);
        }
    }
    // A run is of a call that began before it, unless its id shows that two clocks disagree.
    let calls_before = |event: &ToolEvent| {
        let began = calls.partition_point(|(call, _)| event.start.is_none() || call.start <= event.start);
        began.max(first_asked.get(&event.call.id).copied().unwrap_or(0))
    };
    let mut events: Vec<_> = events.iter().map(|event| (calls_before(event), event)).collect();
    events.sort_by_key(|(before, _)| *before);

    let asked = calls.iter().flat_map(|(_, made)| made.tool_calls());
    let names: BTreeSet<&str> = asked.map(|call| call.name.as_str()).collect();
    let (mut pending, mut added) = (PendingCalls::default(), 0);
    let (mut paired, mut alone) = (HashMap::new(), Vec::new());
    for (before, event) in events {
        calls[added..before]
            .iter()
            .for_each(|(_, made)| pending.add(made.tool_calls().map(|call| (call, ()))));
        added = before;
        let name = names.iter().find(|name| are_names_alike(name, &event.call.name));
        let name = names.get(event.call.name.as_str()).or(name).copied().unwrap_or(&event.call.name);
        let mut wanted = Wanted { name, ..Wanted::from(&event.call) };
        if matches!(event.call.arguments.as_str(), "" | "__REDACTED__") {
            // The id of a run with no arguments may be the framework's own.
            let id = Some(wanted.id).filter(|id| pending.knows(id)).unwrap_or_default();
            wanted = Wanted { id, arguments: None, ..wanted };
        }
        match pending.find(wanted).filter(|(fit, _)| *fit < Fit::Contrary) {
            Some((_, place)) => {
                pending.remove(place);
                paired.insert(place, event);
            }
            None => alone.push(event),
        }
    }
    (paired, alone)
}
