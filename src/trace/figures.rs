//! What a trace adds up to. A total with an unknown part is unknown.

use std::ops::Add;

use serde::{Deserialize, Serialize};

use super::{Ending, Header, ModelCall, Step, Trace, calls_in};
use crate::chat::{Model, Prices, Rates, Usage, Usd};

/// The sum, or `None` when either part is unknown.
pub fn add_known<T: Add<Output = T>>(left: Option<T>, right: Option<T>) -> Option<T> {
    Some(left? + right?)
}

/// A number of model calls with their tokens and cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    pub usage: Option<Usage>,
    pub cost: Option<Usd>,
}

impl Default for Tally {
    fn default() -> Self {
        Self { calls: 0, usage: Some(Usage::default()), cost: Some(Usd::default()) }
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            usage: add_known(self.usage, other.usage),
            cost: add_known(self.cost, other.cost),
        }
    }
}

impl Tally {
    pub fn of(round: &ModelCall, prices: &Prices) -> Self {
        Self { calls: 1, usage: round.usage(), cost: round.priced(prices).1 }
    }
}

/// The rounds of one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelUse {
    pub model: Model,
    pub tally: Tally,
    /// Those of its first priced round.
    pub rates: Option<Rates>,
    /// The version that the provider reported last.
    pub version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// The agent's rounds.
    pub rounds: Tally,
    /// Judge, simulated-user and auxiliary calls.
    pub overhead: Tally,
    pub tool_calls: u64,
    /// Recorded model and tool time, added up.
    pub latency_ms: Option<u64>,
    /// Sorted by name.
    pub models: Vec<ModelUse>,
}

impl Figures {
    pub fn of(steps: &[Step], prices: &Prices) -> Self {
        let mut figures = Self { latency_ms: Some(0), ..Self::default() };
        for round in steps.iter().filter_map(Step::model_call) {
            if round.purpose.is_round() {
                figures.add_round(round, prices);
            } else {
                figures.overhead = figures.overhead + Tally::of(round, prices);
            }
        }
        let tool_ms = steps.iter().filter_map(|step| step.tool()?.latency_ms).sum();
        figures.latency_ms = add_known(figures.latency_ms, Some(tool_ms));
        figures.tool_calls = calls_in(steps).len() as u64;
        figures
            .models
            .sort_by(|a, b| (&a.model.provider, &a.model.name).cmp(&(&b.model.provider, &b.model.name)));
        figures
    }

    fn add_round(&mut self, round: &ModelCall, prices: &Prices) {
        let (rates, cost) = round.priced(prices);
        let tally = Tally { calls: 1, usage: round.usage(), cost };
        self.rounds = self.rounds + tally;
        self.latency_ms = add_known(self.latency_ms, round.exchange.latency_ms);
        let model = round.request.model();
        let index = self.models.iter().position(|used| used.model == *model).unwrap_or_else(|| {
            self.models.push(ModelUse {
                model: model.clone(),
                tally: Tally::default(),
                rates,
                version: None,
            });
            self.models.len() - 1
        });
        let used = &mut self.models[index];
        used.tally = used.tally + tally;
        used.rates = used.rates.or(rates);
        if let Some(version @ Some(_)) = round.reply().map(|reply| &reply.model) {
            used.version.clone_from(version);
        }
    }
}

/// A trace as a line of a listing.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// Without `gaps` and `attributes`, which only the trace itself holds.
    pub header: Header,
    /// `None` when it is unfinished.
    pub ending: Option<Ending>,
    /// The model of its first round, as `provider/name`.
    pub model: String,
    pub rounds: Tally,
    pub tool_calls: u64,
    pub latency_ms: Option<u64>,
}

impl Summary {
    pub fn of(trace: &Trace) -> Self {
        let figures = Figures::of(&trace.steps, &Prices::default());
        Self {
            header: Header { gaps: Vec::new(), attributes: Default::default(), ..trace.header.clone() },
            ending: trace.outcome.as_ref().map(|outcome| outcome.ending),
            model: trace
                .exchanges()
                .next()
                .map(|round| round.request.model().to_string())
                .unwrap_or_default(),
            rounds: figures.rounds,
            tool_calls: figures.tool_calls,
            latency_ms: figures.latency_ms,
        }
    }
}
