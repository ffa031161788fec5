//! What a reply costs, from the bundled price catalogue.

use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};

use super::supplement::Tier;
use super::vendors::VENDORS;
use crate::chat::{Model, Prices, Rates, Reply, Surcharges, Usage, Usd};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quote {
    pub rates: Option<Rates>,
    pub cost: Option<Usd>,
}

/// Prices a reply bought at `at_ms`: the user's `prices` first, then the provider's own charge,
/// then the catalogue. The catalogue is slow to load, so replay should keep the quote it stored.
pub fn quote(model: &Model, reply: &Reply, prices: &Prices, at_ms: i64) -> Quote {
    let usage = reply.usage.unwrap_or_default();
    let version = || Some(Model { name: reply.model.clone()?, ..model.clone() });
    if let Some(price) = prices.get(model).or_else(|| prices.get(&version()?)) {
        let rates = price.rates(usage);
        return Quote {
            rates: Some(rates),
            cost: reply.usage.map(|usage| rates.cost(usage)).or(reply.billed),
        };
    }
    // The reported version comes first: an alias or a deployment may be named after another model.
    let listed = reply.model.iter().chain([&model.name]).find_map(|name| {
        if let Some(tier) = Tier::find(&model.provider, name, usage.input) {
            return Some(Quote {
                rates: Some(tier.rates()),
                cost: reply.usage.map(|usage| tier.cost(usage)),
            });
        }
        let listing =
            Listing { provider: catalogue_id(&model.provider)?, name, at_ms, surcharges: &reply.surcharges };
        Some(Quote {
            rates: Some(listing.rates(usage.input)?),
            cost: reply.usage.and_then(|usage| listing.cost(usage)),
        })
    });
    let listed = listed.unwrap_or_default();
    Quote { cost: reply.billed.or(listed.cost), ..listed }
}

/// `None` for a provider with no list prices, and empty for one that is not known.
fn catalogue_id(provider: &str) -> Option<&str> {
    match VENDORS.iter().find(|vendor| vendor.name == provider) {
        Some(vendor) => vendor.catalogue,
        None if provider.is_empty() => Some(provider),
        // The catalogue's own lookup is loose enough to take `my-openai-clone` for OpenAI.
        None => Calculator::bundled().providers().any(|listed| listed.id() == provider).then_some(provider),
    }
}

/// A model's entry in the catalogue, at one time and service tier.
struct Listing<'a> {
    provider: &'a str,
    name: &'a str,
    at_ms: i64,
    surcharges: &'a Surcharges,
}

impl Listing<'_> {
    fn calculate(&self, counts: &[(UsageKey, u64)]) -> Option<PriceCalculation> {
        let counts = counts.iter().filter(|(_, count)| *count > 0);
        let usage: genai_prices::Usage = counts.map(|(key, count)| (key.clone(), *count as f64)).collect();
        let at = UNIX_EPOCH.checked_add(Duration::from_millis(self.at_ms.try_into().ok()?))?;
        let mut request =
            PriceRequest::new(self.name.trim_start_matches("models/"), &usage).with_timestamp(at);
        request.provider_id = Some(self.provider).filter(|id| !id.is_empty());
        request
            .price_context
            .extend(self.surcharges.service_tier.as_deref().map(|tier| ("service_tier", tier)));
        genai_prices::calculate(&request).ok()
    }

    fn cost(&self, usage: Usage) -> Option<Usd> {
        let price = self.calculate(&[
            (UsageKey::INPUT_TOKENS, usage.input),
            (UsageKey::CACHE_READ_TOKENS, usage.cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, self.surcharges.cache_write_1h),
            (UsageKey::INPUT_AUDIO_TOKENS, self.surcharges.audio_input),
            (UsageKey::OUTPUT_TOKENS, usage.output),
            (UsageKey::OUTPUT_REASONING_TOKENS, usage.reasoning),
            (UsageKey::WEB_SEARCHES, self.surcharges.web_searches),
        ]);
        price.map(|price| price.total_price.into())
    }

    /// The catalogue gives only totals, so each rate is read from a request of the same size, and
    /// so of the same tier, that is all of one kind.
    fn rates(&self, input: u64) -> Option<Rates> {
        let tokens = input.max(1);
        let all_of = |kind| self.calculate(&[(UsageKey::INPUT_TOKENS, tokens), (kind, tokens)]);
        let per_million = |dollars: f64| (dollars / tokens as f64 * 1e15).round() / 1e9;
        let plain = all_of(UsageKey::OUTPUT_TOKENS)?;
        let input = per_million(plain.input_price);
        let cached =
            |kind| all_of(kind).map(|price| per_million(price.input_price)).filter(|rate| *rate != input);
        Some(Rates {
            input,
            output: per_million(plain.output_price),
            cache_read: cached(UsageKey::CACHE_READ_TOKENS),
            cache_write: cached(UsageKey::CACHE_WRITE_TOKENS),
        })
    }
}
