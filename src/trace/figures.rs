//! What a trace adds up to. A total with an unknown part is unknown.

use std::ops::Add;

use serde::{Deserialize, Serialize};

use super::latency::latency_ms;
use super::{AgentUse, Ending, Header, ModelCall, Purpose, Step, Trace, calls_in};
use crate::chat::{Model, Prices, Rates, Usage, Usd};

/// Why [`ModelCall::streams_without_usage`] leaves a figure unknown, and the cure.
pub const NO_STREAM_USAGE: &str = "a Chat Completions stream reports its usage only if the request has \
    `stream_options: { include_usage: true }` (in LangChain, `stream_usage=True`)";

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

/// The agent's rounds with one model at one service tier, or its auxiliary calls to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelUse {
    pub model: Model,
    /// A service tier with rates of its own.
    pub tier: Option<String>,
    pub is_auxiliary: bool,
    pub tally: Tally,
    /// Those of its first priced call.
    pub rates: Option<Rates>,
    pub beyond_tokens: BeyondTokens,
    /// The version that the provider reported last.
    pub version: Option<String>,
    pub streams_without_usage: bool,
    /// One of the calls went to this endpoint, which is not decoded.
    pub unknown_endpoint: Option<Box<str>>,
}

/// What a cost holds beside tokens at their rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BeyondTokens {
    /// The web searches that have a rate.
    pub searches: u64,
    /// All else that has a list price, such as audio or an advisor.
    pub extra: Usd,
    /// The cost is the provider's own figure, whatever the rates say.
    pub is_billed: bool,
}

impl Add for BeyondTokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            searches: self.searches.saturating_add(other.searches),
            extra: self.extra + other.extra,
            is_billed: self.is_billed || other.is_billed,
        }
    }
}

impl BeyondTokens {
    fn of(call: &ModelCall, rates: Option<Rates>, cost: Option<Usd>) -> Self {
        let Some(reply) = call.exchange.received().filter(|_| cost.is_some()) else { return Self::default() };
        let (Some(rates), false) = (rates, reply.billed == cost) else {
            return Self { is_billed: reply.billed.is_some(), ..Self::default() };
        };
        let searches = if rates.search.is_some() { reply.surcharges.web_searches } else { 0 };
        let rated = rates.cost(reply.usage.unwrap_or_default())
            + rates.cost_of_searches(searches).unwrap_or_default();
        // The catalogue rounds differently.
        let extra =
            Some(cost.unwrap_or_default().saturating_sub(rated)).filter(|extra| extra.dollars() >= 1e-9);
        Self { searches, extra: extra.unwrap_or_default(), is_billed: false }
    }
}

impl ModelUse {
    /// The name that it is priced under.
    pub fn priced_as(&self) -> String {
        self.model.at_tier(self.tier.as_deref()).full_name()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// The agent's rounds.
    pub rounds: Tally,
    /// Its other calls that providers bill, such as for embeddings or compaction.
    #[serde(default)]
    pub auxiliary: Tally,
    /// Judge and simulated-user calls.
    pub overhead: Tally,
    pub tool_calls: u64,
    /// The recorded time that passed.
    pub latency_ms: Option<u64>,
    /// Sorted by name.
    pub models: Vec<ModelUse>,
    /// Empty unless there are several.
    #[serde(default)]
    pub agents: Vec<AgentUse>,
    /// What the worker that served a trial took to start. No other figure counts it.
    #[serde(default)]
    pub start: Vec<ModelUse>,
}

impl Figures {
    pub fn of(steps: &[Step], prices: &Prices) -> Self {
        let mut figures = Self { latency_ms: latency_ms(steps), ..Self::default() };
        for round in steps.iter().filter_map(Step::model_call) {
            match round.purpose {
                Purpose::Judge | Purpose::SimulatedUser => {
                    figures.overhead = figures.overhead + Tally::of(round, prices)
                }
                _ if round.is_free() => {}
                _ => figures.add_own(round, prices),
            }
        }
        figures.agents = AgentUse::of_several(steps, prices);
        figures.tool_calls = calls_in(steps).len() as u64;
        figures
            .models
            .sort_by(|a, b| (&a.model.provider, &a.model.name).cmp(&(&b.model.provider, &b.model.name)));
        figures
    }

    /// The number of the agent's rounds, with the tokens and cost of all its calls.
    pub fn spent(&self) -> Tally {
        Tally { calls: self.rounds.calls, ..self.rounds + self.auxiliary }
    }

    pub fn start_total(&self) -> Tally {
        self.start.iter().fold(Tally::default(), |sum, used| sum + used.tally)
    }

    fn add_own(&mut self, round: &ModelCall, prices: &Prices) {
        let (rates, cost) = round.priced(prices);
        let (tally, is_auxiliary) =
            (Tally { calls: 1, usage: round.usage(), cost }, !round.purpose.is_round());
        if is_auxiliary {
            self.auxiliary = self.auxiliary + tally;
        } else {
            self.rounds = self.rounds + tally;
        }
        let model = round.request.model();
        let tier = round.exchange.received().and_then(|reply| reply.surcharges.service_tier.clone());
        let is_it =
            |used: &ModelUse| used.model == *model && used.tier == tier && used.is_auxiliary == is_auxiliary;
        let index = self.models.iter().position(is_it).unwrap_or_else(|| {
            self.models.push(ModelUse { model: model.clone(), tier, is_auxiliary, ..ModelUse::default() });
            self.models.len() - 1
        });
        let used = &mut self.models[index];
        used.tally = used.tally + tally;
        used.streams_without_usage |= round.streams_without_usage();
        used.unknown_endpoint =
            used.unknown_endpoint.take().or_else(|| round.unknown_endpoint().map(Into::into));
        used.rates = Rates::first_known(used.rates, rates);
        used.beyond_tokens = used.beyond_tokens + BeyondTokens::of(round, rates, cost);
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
                .find(|call| call.purpose != Purpose::Http)
                .map(|round| round.request.model().to_string())
                .unwrap_or_default(),
            rounds: figures.spent(),
            tool_calls: figures.tool_calls,
            latency_ms: figures.latency_ms,
        }
    }
}
