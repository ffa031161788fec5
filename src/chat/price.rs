//! Money and the rates that turn tokens into it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Serialize};

use super::{Model, Surcharges, Usage};

const PICO: f64 = 1e12;

/// US dollars, counted in whole picodollars so that a sum does not depend on its order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Usd(u64);

impl Usd {
    pub fn dollars(self) -> f64 {
        self.0 as f64 / PICO
    }

    #[must_use]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<f64> for Usd {
    fn from(dollars: f64) -> Self {
        Self((dollars * PICO).round() as u64)
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.dollars()
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Usd {
    /// Cents, or more places where a small amount needs them for two significant digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.0.checked_ilog10().map_or(2, |digits| 13usize.saturating_sub(digits as usize));
        write!(f, "${:.*}", places.max(2), self.dollars())
    }
}

/// Dollars per million tokens. A missing cache rate is the input rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// Per thousand web searches. Without it, their cost is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<f64>,
    /// Per thousand searches of files. A missing one is the rate of `search`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_search: Option<f64>,
}

impl Rates {
    /// The earlier rates if there are any. Only a call that searched has a rate for that.
    pub fn first_known(earlier: Option<Self>, later: Option<Self>) -> Option<Self> {
        let search = earlier.into_iter().chain(later).find_map(|rates| rates.search);
        earlier.or(later).map(|rates| Self { search, ..rates })
    }

    pub fn cost(&self, usage: Usage) -> Usd {
        let uncached = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let per_million = uncached as f64 * self.input
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write as f64 * self.cache_write.unwrap_or(self.input)
            + usage.output as f64 * self.output;
        Usd::from(per_million / 1e6)
    }

    pub fn cost_of_searches(&self, count: u64) -> Option<Usd> {
        per_thousand(self.search, count)
    }

    /// What the calls of the provider's own tools cost.
    pub fn cost_of_tools(&self, surcharges: &Surcharges) -> Option<Usd> {
        let of_files = per_thousand(self.file_search.or(self.search), surcharges.file_searches)?;
        Some(self.cost_of_searches(surcharges.web_searches)? + of_files)
            .filter(|_| surcharges.unpriced_calls == 0)
    }
}

fn per_thousand(rate: Option<f64>, count: u64) -> Option<Usd> {
    rate.or((count == 0).then_some(0.0)).map(|rate| Usd::from(rate * count as f64 / 1e3))
}

/// A model's rates, which may rise with the size of the request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Price {
    pub base: Rates,
    /// Rates for a whole request whose input is above that many tokens.
    pub tiers: Vec<(u64, Rates)>,
}

impl Price {
    pub fn rates(&self, usage: Usage) -> Rates {
        let reached = self.tiers.iter().filter(|(above, _)| usage.input > *above);
        reached.max_by_key(|(above, _)| *above).map_or(self.base, |(_, rates)| *rates)
    }
}

/// A user's own prices, keyed by `provider/model` or by the bare model name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Prices {
    pub fn get(&self, model: &Model) -> Option<&Price> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&model.full_name()).or_else(|| self.0.get(&model.name))
    }

    /// A reply's rates and cost, if these prices name its model. They stand for the ordinary service tier,
    /// and `listed` gives the search rates that they leave out.
    pub fn quote(
        &self,
        model: &Model,
        usage: Option<Usage>,
        surcharges: &Surcharges,
        listed: Option<Rates>,
    ) -> Option<(Rates, Option<Usd>)> {
        let of_tier = self.get(&model.at_tier(surcharges.service_tier.as_deref()));
        let own = surcharges.own_part(usage.unwrap_or_default());
        let mut rates = of_tier.or_else(|| self.get(model))?.rates(own);
        let listed = listed.unwrap_or_default();
        (rates.search, rates.file_search) = (rates.search.or(listed.search), listed.file_search);
        let advice = surcharges.advisors.iter().try_fold(Usd::default(), |sum, (name, usage)| {
            Some(sum + self.get(&Model { name: name.clone(), ..model.clone() })?.rates(*usage).cost(*usage))
        });
        // A model that is free costs nothing even where it reports no usage.
        let is_known = of_tier.is_some() && (usage.is_some() || rates.input == 0.0 && rates.output == 0.0);
        let cost = rates.cost_of_tools(surcharges).zip(advice).filter(|_| is_known);
        Some((rates, cost.map(|(tools, advice)| rates.cost(own) + tools + advice)))
    }
}
