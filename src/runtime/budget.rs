//! The limits of one trial.

use super::Halt;
use super::spend_limit::unpriced;
use crate::chat::{Prices, Usage, Usd};
use crate::trace::{Ending, ModelCall, NO_STREAM_USAGE, Purpose};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub rounds: u64,
    pub tool_calls: u64,
    pub tokens: u64,
    pub usd: Option<Usd>,
    pub seconds: f64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { rounds: 20, tool_calls: 50, tokens: 1_000_000, usd: None, seconds: 600.0 }
    }
}

/// What a trial has used. Time is recorded time, so that a replay brakes where its recording did.
#[derive(Default)]
pub(super) struct Used {
    rounds: u64,
    tool_calls: u64,
    tokens: u64,
    usd: Usd,
    ms: u64,
    /// While calls run side by side: the time of the longest so far, which is not yet in `ms`.
    longest_ms: Option<u64>,
    /// How many calls are waiting for room under the spending limit, and whether any has.
    pub waiting: usize,
    pub has_waited: bool,
}

impl Used {
    pub fn take_time(&mut self, ms: u64) {
        match &mut self.longest_ms {
            Some(longest) => *longest = ms.max(*longest),
            None => self.ms = self.ms.saturating_add(ms),
        }
    }

    pub fn begin_overlap(&mut self) {
        self.longest_ms = Some(0);
    }

    pub fn end_overlap(&mut self) {
        let longest = self.longest_ms.take();
        self.take_time(longest.unwrap_or(0));
    }
}

impl Budget {
    pub const UNLIMITED: Self =
        Self { rounds: u64::MAX, tool_calls: u64::MAX, tokens: u64::MAX, usd: None, seconds: f64::INFINITY };

    /// Counts another round, unless a limit rules it out.
    pub(super) fn take_round(&self, used: &mut Used) -> Result<(), Halt> {
        let limits = [
            (Ending::Rounds, used.rounds >= self.rounds),
            (Ending::Tokens, used.tokens >= self.tokens),
            (Ending::Usd, self.is_out_of_money(used)),
            (Ending::Seconds, self.is_out_of_time(used)),
        ];
        if let Some((ending, _)) = limits.into_iter().find(|(_, is_reached)| *is_reached) {
            return Err(Halt::Brake(ending));
        }
        used.rounds += 1;
        Ok(())
    }

    pub(super) fn take_tool_call(&self, used: &mut Used) -> Result<(), Halt> {
        if used.tool_calls >= self.tool_calls {
            return Err(Halt::Brake(Ending::ToolCalls));
        }
        used.tool_calls += 1;
        Ok(())
    }

    /// Counts what a finished call took.
    pub(super) fn charge(&self, used: &mut Used, call: &ModelCall, prices: &Prices) -> Result<(), Halt> {
        if call.purpose.is_round() {
            used.tokens = used.tokens.saturating_add(call.usage().map_or(0, Usage::total));
            used.take_time(call.exchange.latency_ms.unwrap_or(0));
        }
        let is_own = call.purpose.is_round() || call.purpose == Purpose::Auxiliary;
        if self.usd.is_some() && is_own && call.reply().is_some_and(|reply| !reply.is_pending()) {
            let cost = call.priced(prices).1.ok_or_else(|| match call.usage() {
                Some(_) => {
                    let reply = call.reply().map(|reply| &reply.surcharges);
                    let model = call.request.model().at_tier(reply.and_then(|reply| reply.service_tier.as_deref()));
                    match reply.zip(call.priced(prices).0) {
                        Some((surcharges, rates)) if rates.cost_of_tools(surcharges).is_none() => Halt::Error(format!(
                            "{model} ran a tool of its provider's that has no price, so the dollar budget cannot be enforced"
                        )),
                        _ => unpriced(&model),
                    }
                }
                None if call.streams_without_usage() => {
                    Halt::Error(format!("the dollar budget cannot be enforced: {NO_STREAM_USAGE}"))
                }
                None => Halt::Error("the reply has no usage, so the dollar budget cannot be enforced".into()),
            })?;
            used.usd = used.usd + cost;
        }
        Ok(())
    }

    pub(super) fn is_out_of_money(&self, used: &Used) -> bool {
        self.usd.is_some_and(|limit| used.usd >= limit)
    }

    pub(super) fn is_out_of_time(&self, used: &Used) -> bool {
        used.ms as f64 >= self.seconds * 1000.0
    }
}
