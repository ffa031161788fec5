//! Plays calls that overlapped in their recorded order.
//!
//! A recorded answer comes at once, so a program could act on it before doing what it had time for when
//! it was recorded. The answer is therefore held until the calls made meanwhile have come again.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::runtime::{Overlapping, Runtime};
use crate::trace::{Step, StepId};

/// How much longer than its recorded time an answer is held, since this machine may be slower.
const SLACK: Duration = Duration::from_secs(2);
/// Bounds the time that a damaged recording could ask for.
const LONGEST_PACE_MS: u64 = 3_600_000;
/// Lets the program take in one answer before the next.
const SPACING: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Overlap(watch::Sender<Played>);

#[derive(Default)]
struct Played {
    /// Each call that has come, and whether its answer is still held.
    is_held: HashMap<StepId, bool>,
    /// A call was bought, so the rest of the recording may never come.
    has_diverged: bool,
}

/// An answer that is being held.
struct Held<'a>(&'a Overlap, StepId);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|played| _ = played.is_held.insert(self.1, false));
    }
}

/// The longest that a program is left waiting for this step.
pub(super) fn patience(step: &Step) -> Duration {
    let took = step.span_ms().map_or(0, |(start, end)| end.saturating_sub(start));
    Duration::from_millis(took).saturating_add(SLACK)
}

impl Overlap {
    pub fn diverge(&self) {
        self.0.send_modify(|played| played.has_diverged = true);
    }

    /// Resolves once a call has been bought.
    pub async fn diverged(&self) {
        _ = self.0.subscribe().wait_for(|played| played.has_diverged).await;
    }

    /// Has the held answers look again whether their tools have come.
    pub fn wake(&self) {
        self.0.send_modify(|_| {});
    }

    /// Waits until all that was under way with a played step has come, and until the model calls that
    /// ended first have their answers.
    pub async fn wait_turn(&self, step: &Step, runtime: &Runtime) {
        let call = step.model_call();
        let took_ms = call.map_or_else(|| step.tool()?.latency_ms, |call| call.exchange.latency_ms);
        let paced = Instant::now() + Duration::from_millis(took_ms.unwrap_or(0).min(LONGEST_PACE_MS));
        let others = match call.is_some_and(|call| call.is_cancelled()) {
            true => Overlapping::default(),
            false => runtime.overlapping(step),
        };
        // For a tool, this only wakes those that wait for it.
        self.0.send_modify(|played| played.is_held.extend(call.map(|call| (call.id, true))));
        let _held = call.filter(|_| !others.is_attempt).map(|call| Held(self, call.id));
        let is_due = |played: &Played| {
            let has_come = |(id, is_earlier): &(StepId, bool)| {
                played.is_held.get(id).is_some_and(|is_held| !(*is_earlier && *is_held))
            };
            played.has_diverged || others.calls.iter().all(has_come) && runtime.have_tools_come(&others)
        };
        _ = timeout(patience(step), self.0.subscribe().wait_for(is_due)).await;
        if runtime.keeps_pace() {
            sleep_until(paced).await;
        }
        if others.has_tools() || others.calls.iter().any(|(_, is_earlier)| *is_earlier) {
            sleep(SPACING).await;
        }
    }
}
