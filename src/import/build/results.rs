//! Finds the result of each tool call, in a later request or in the source's own account of the run.

use std::collections::HashMap;

use super::rounds::{latency_ms, since_ms};
use crate::chat::{Message, Role, ToolCall, ToolResult};
use crate::import::call::{Call, ToolEvent};
use crate::trace::{ModelCall, ToolOrigin, ToolRun};

/// A result or a run that gives no id is looked for among this many of the latest calls.
const NEARBY: usize = 256;

pub(super) struct Placed {
    /// The indexes of the round that asked, and of the first that came after the result.
    pub asked_by: usize,
    pub before: usize,
    pub run: ToolRun,
}

struct Asked<'a> {
    round: usize,
    call: &'a ToolCall,
    /// With the index of the round whose request shows it.
    shown: Option<(usize, &'a ToolResult)>,
    event: Option<&'a ToolEvent>,
}

pub(super) struct Results<'a> {
    calls: &'a [Call],
    asked: Vec<Asked<'a>>,
    by_id: HashMap<&'a str, Vec<usize>>,
    alone: Vec<&'a ToolEvent>,
}

impl<'a> Results<'a> {
    /// `heard[n]` is what request `n` adds to earlier ones; one more entry follows the last reply.
    pub fn pair(calls: &'a [Call], heard: &'a [Vec<Message>], events: &'a [ToolEvent]) -> Self {
        let mut results = Self { calls, asked: Vec::new(), by_id: HashMap::new(), alone: Vec::new() };
        for (round, messages) in heard.iter().enumerate() {
            results.hear(round, messages);
            let said = calls.get(round).filter(|call| call.purpose.is_round() && call.error.is_none());
            for call in said.iter().flat_map(|call| &call.output).flat_map(Message::tool_calls) {
                results.by_id.entry(&call.id).or_default().push(results.asked.len());
                results.asked.push(Asked { round, call, shown: None, event: None });
            }
        }
        events.iter().for_each(|event| results.see(event));
        results
    }

    /// Goes backwards, so that where a history was rewritten and is heard again, its newest result
    /// takes the newest call with that id.
    fn hear(&mut self, round: usize, messages: &'a [Message]) {
        for (age, stretch) in messages.rsplit(|message| message.role == Role::Assistant).enumerate() {
            for result in stretch.iter().flat_map(Message::tool_results) {
                let fits = |asked: &Asked<'_>| asked.shown.is_none();
                let place = self.nearest_with_id(&result.id, self.asked.len(), fits).or_else(|| {
                    let is_loose = |asked: &Asked<'_>| {
                        (asked.call.id.is_empty() || result.id.is_empty())
                            && (result.name.is_empty() || result.name == asked.call.name)
                    };
                    self.nearest(Self::latest(self.asked.len()), |asked| {
                        age == 0 && fits(asked) && is_loose(asked)
                    })
                });
                if let Some(place) = place {
                    self.asked[place].shown = Some((round, result));
                }
            }
        }
    }

    fn see(&mut self, event: &'a ToolEvent) {
        let began = |asked: &Asked<'_>| event.start.is_none() || self.calls[asked.round].start <= event.start;
        let earlier = self.asked.partition_point(began);
        let is_free = |asked: &Asked<'_>| asked.event.is_none();
        let is_named = |asked: &Asked<'_>| is_free(asked) && asked.call.name == event.call.name;
        let arguments = event.call.arguments_value();
        let place = (self.nearest_with_id(&event.call.id, earlier, is_free))
            .or_else(|| self.nearest_with_id(&event.call.id, self.asked.len(), is_free))
            .or_else(|| {
                self.nearest(Self::latest(earlier), |asked| {
                    is_named(asked) && asked.call.arguments_value() == arguments
                })
            })
            .or_else(|| self.nearest(Self::latest(earlier), is_named));
        match place {
            Some(place) => self.asked[place].event = Some(event),
            None => self.alone.push(event),
        }
    }

    fn latest(end: usize) -> impl Iterator<Item = usize> {
        (0..end).rev().take(NEARBY)
    }

    fn nearest_with_id(&self, id: &str, end: usize, fits: impl Fn(&Asked<'_>) -> bool) -> Option<usize> {
        let places = self.by_id.get(id).filter(|_| !id.is_empty())?;
        self.nearest(
            places[..places.partition_point(|place| *place < end)].iter().rev().take(NEARBY).copied(),
            fits,
        )
    }

    /// The first fitting call of the latest round that has one.
    fn nearest(
        &self,
        latest_first: impl Iterator<Item = usize>,
        fits: impl Fn(&Asked<'_>) -> bool,
    ) -> Option<usize> {
        let mut fitting = latest_first.filter(|place| fits(&self.asked[*place]));
        let last = fitting.next()?;
        fitting.take_while(|place| self.asked[*place].round == self.asked[last].round).last().or(Some(last))
    }

    /// The tool runs in order. Without the replies' content, the runs themselves are all that shows a call.
    pub fn place(self, rounds: &[ModelCall], began: Option<i64>, lacks_content: bool) -> Vec<Placed> {
        let after = |time: Option<i64>| self.calls.partition_point(|call| call.start < time);
        let observed = |call: &ToolCall, event: Option<&ToolEvent>| ToolRun {
            call: call.clone(),
            result: event.and_then(|event| event.result.clone()).unwrap_or_default(),
            is_error: event.is_some_and(|event| event.is_error),
            origin: ToolOrigin::Observed,
            at_ms: event.and_then(|event| since_ms(began, event.start)),
            latency_ms: event.and_then(|event| latency_ms(event.start, event.end)),
            ..ToolRun::default()
        };
        let paired = self.asked.iter().filter_map(|asked| {
            let mut run =
                ToolRun { round: Some(rounds[asked.round].id), ..observed(asked.call, asked.event) };
            let before = match asked.shown {
                Some((round, result)) => {
                    (run.result, run.is_error) = (result.content.clone(), run.is_error || result.is_error);
                    round
                }
                None => after(asked.event.filter(|event| event.result.is_some())?.end).max(asked.round + 1),
            };
            Some(Placed { asked_by: asked.round, before, run })
        });
        let alone = self.alone.iter().filter(|event| event.stands_alone || lacks_content).map(|event| {
            let before = after(event.start);
            Placed { asked_by: before.saturating_sub(1), before, run: observed(&event.call, Some(event)) }
        });
        let mut placed: Vec<Placed> = paired.chain(alone).collect();
        placed.sort_by_key(|placed| placed.before);
        placed
    }
}
