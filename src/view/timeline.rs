//! Lays a trace's model calls and tool runs out on one time axis.

use serde::Serialize;

use crate::report::text::{duration, or_unknown};
use crate::report::trace_calls::has_failed;
use crate::trace::{Call, ModelCall};

/// One model call or tool run. Times are milliseconds from the trace's first call.
#[derive(Serialize)]
pub struct Bar {
    /// `model`, `tool` or `failed`.
    kind: &'static str,
    title: String,
    start: u64,
    ms: u64,
}

#[derive(Default)]
pub struct Timeline {
    /// When each model call so far, with its tools, was over.
    ends: Vec<u64>,
    /// What to add to a recorded time to place it on the axis.
    shift: Option<i128>,
}

impl Timeline {
    /// The bars of the next model call and its tools. `waits_for` is the earlier call whose reply it sends.
    pub fn add(&mut self, round: &ModelCall, calls: &[Call<'_>], waits_for: Option<usize>) -> Vec<Bar> {
        self.shift.get_or_insert(-i128::from(round.at_ms.unwrap_or(0)));
        let ready = waits_for.map_or(0, |earlier| self.ends[earlier]);
        let start = self.place(round.at_ms, ready).or(self.ends.last().copied()).unwrap_or(0);
        let (latency, model) = (round.exchange.latency_ms, round.request.model().to_string());
        let kind = if round.exchange.result.is_ok() { "model" } else { "failed" };
        let mut bars = Vec::from_iter(Bar::new(kind, &model, start, latency));
        let answered = start.saturating_add(latency.unwrap_or(0));
        let mut end = answered;
        for (call, run) in calls.iter().filter_map(|call| Some((call.call, call.run?))) {
            let start = self.place(run.at_ms, answered).unwrap_or(end);
            bars.extend(Bar::new(
                if has_failed(run) { "failed" } else { "tool" },
                &call.name,
                start,
                run.latency_ms,
            ));
            end = end.max(start.saturating_add(run.latency_ms.unwrap_or(0)));
        }
        self.ends.push(end);
        bars
    }

    pub fn length_ms(&self) -> u64 {
        self.ends.iter().copied().max().unwrap_or(0)
    }

    /// A resumed trace restarts its clock, so the axis shifts until nothing starts before it is `ready`.
    fn place(&mut self, at_ms: Option<u64>, ready: u64) -> Option<u64> {
        let (at, shift) = (i128::from(at_ms?), self.shift.as_mut()?);
        *shift = (i128::from(ready) - at).max(*shift);
        Some(u64::try_from(at + *shift).unwrap_or(u64::MAX))
    }
}

impl Bar {
    /// A tool that took no time has a bar only if it failed.
    fn new(kind: &'static str, name: &str, start: u64, latency_ms: Option<u64>) -> Option<Self> {
        let (ms, title) =
            (latency_ms.unwrap_or(0), format!("{name}: {}", or_unknown(latency_ms.map(duration))));
        (ms > 0 || kind != "tool").then_some(Self { kind, title, start, ms })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restarted_clock_moves_all_that_follows() {
        let mut timeline = Timeline { shift: Some(-100), ..Timeline::default() };
        let places = [(Some(150), 0), (Some(10), 400), (Some(30), 0), (None, 0)];
        assert_eq!(
            places.map(|(at, ready)| timeline.place(at, ready)),
            [Some(50), Some(400), Some(420), None]
        );
    }
}
