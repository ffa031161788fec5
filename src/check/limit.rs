//! Limits on what a trial used.

use std::fmt;
use std::time::Duration;

use super::scope::Scope;
use super::verdict::Claim;
use crate::chat::Usd;
use crate::trace::{Figures, NO_STREAM_USAGE, Step};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Limit {
    Rounds(u64),
    ToolCalls(u64),
    Tokens(u64),
    Cost(Usd),
    Latency(Duration),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, noun) = match *self {
            Self::Rounds(count) => (count, "round"),
            Self::ToolCalls(count) => (count, "tool call"),
            Self::Tokens(count) => (count, "token"),
            // Unrounded, or a near miss would read the same as its limit.
            Self::Cost(cost) => return write!(f, "${}", cost.dollars()),
            Self::Latency(time) => return write!(f, "{} s", time.as_millis() as f64 / 1000.0),
        };
        write!(f, "{count} {noun}{}", if count == 1 { "" } else { "s" })
    }
}

pub struct Within {
    limit: Limit,
    /// The same kind of figure as `limit`, or why it is unknown.
    used: Result<Limit, String>,
}

impl Within {
    pub fn new(limit: Limit, scope: &Scope<'_>) -> Self {
        let figures = || Figures::of(scope.steps, scope.evidence.prices);
        let unknown = |otherwise: &str| {
            let mut uncounted =
                scope.steps.iter().filter_map(Step::model_call).filter(|call| call.usage().is_none());
            let cause = uncounted.find_map(|call| match call.unknown_endpoint() {
                Some(endpoint) => Some(format!("{endpoint} is not decoded, and what it took is unknown")),
                None => call.streams_without_usage().then(|| NO_STREAM_USAGE.into()),
            });
            cause.unwrap_or_else(|| otherwise.into())
        };
        let used = match limit {
            Limit::Rounds(_) => {
                let rounds = scope
                    .steps
                    .iter()
                    .filter_map(|step| step.model_call())
                    .filter(|round| round.purpose.is_round());
                Ok(Limit::Rounds(rounds.count() as u64))
            }
            Limit::ToolCalls(_) => Ok(Limit::ToolCalls(scope.calls().len() as u64)),
            Limit::Tokens(_) => figures()
                .spent()
                .usage
                .map(|usage| Limit::Tokens(usage.total()))
                .ok_or_else(|| unknown("the provider did not report its usage")),
            Limit::Cost(_) => figures()
                .spent()
                .cost
                .map(Limit::Cost)
                .ok_or_else(|| unknown("the cost is unknown: a call has no usage, or its model, service tier or searches are not in `prices`")),
            Limit::Latency(_) => figures()
                .latency_ms
                .map(|ms| Limit::Latency(Duration::from_millis(ms)))
                .ok_or_else(|| "a round has no recorded latency".into()),
        };
        Self { limit, used }
    }
}

impl Claim for Within {
    fn holds(&self) -> Result<bool, String> {
        Ok(self.used.clone()? <= self.limit)
    }

    fn expected(&self, wanted: bool) -> String {
        format!("{} {}", if wanted { "at most" } else { "more than" }, self.limit)
    }

    fn actual(&self, _: bool) -> String {
        self.used.as_ref().map_or_else(String::clone, Limit::to_string)
    }
}
