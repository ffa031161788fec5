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
    let Reply { usage, surcharges, .. } = reply;
    let version = reply.model.clone().map(|name| Model { name, ..model.clone() });
    let has_searched = surcharges.web_searches + surcharges.file_searches > 0;
    let of_searches = has_searched.then(|| listed(model, reply, prices, at_ms).rates).flatten();
    let mut names = [model].into_iter().chain(&version);
    if let Some((rates, cost)) = names.find_map(|model| prices.quote(model, *usage, surcharges, of_searches))
    {
        return Quote { rates: Some(rates), cost: cost.or(reply.billed) };
    }
    let listed = listed(model, reply, prices, at_ms);
    Quote { cost: reply.billed.or(listed.cost), ..listed }
}

fn listed(model: &Model, reply: &Reply, prices: &Prices, at_ms: i64) -> Quote {
    let surcharges = &reply.surcharges;
    let own = surcharges.own_part(reply.usage.unwrap_or_default());
    // The reported version comes first: an alias or a deployment may be named after another model.
    let found = reply.model.iter().chain([&model.name]).find_map(|name| {
        if let Some(tier) = Tier::find(&model.provider, surcharges.region.as_deref(), name, own.input) {
            return Some((tier.rates(), surcharges.service_tier.is_none().then(|| tier.cost(own))));
        }
        let listing = Listing { provider: catalogue_id(&model.provider)?, name, at_ms, surcharges };
        let rates = listing.rates(own.input)?;
        // The catalogue gives the ordinary rates for a service tier that it does not know.
        let ordinary = Surcharges { service_tier: None, ..surcharges.clone() };
        let knows_tier = surcharges.service_tier.is_none()
            || Listing { surcharges: &ordinary, ..listing }.rates(own.input) != Some(rates);
        Some((rates, listing.cost_of_tokens(own).filter(|_| knows_tier)))
    });
    let Some((rates, of_tokens)) = found else { return Quote::default() };
    let advice = surcharges.advisors.iter().try_fold(Usd::default(), |sum, (name, usage)| {
        let advisor = Model { name: name.clone(), ..model.clone() };
        Some(sum + quote(&advisor, &Reply { usage: Some(*usage), ..Reply::default() }, prices, at_ms).cost?)
    });
    let cost = || Some(reply.usage.and(of_tokens)? + rates.cost_of_tools(surcharges)? + advice?);
    Quote { rates: Some(rates), cost: cost() }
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

    fn cost_of_tokens(&self, usage: Usage) -> Option<Usd> {
        let price = self.calculate(&[
            (UsageKey::INPUT_TOKENS, usage.input),
            (UsageKey::CACHE_READ_TOKENS, usage.cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, self.surcharges.cache_write_1h),
            (UsageKey::INPUT_AUDIO_TOKENS, self.surcharges.audio_input),
            (UsageKey::OUTPUT_TOKENS, usage.output),
            (UsageKey::OUTPUT_REASONING_TOKENS, usage.reasoning),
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
        let per_thousand = |kind, count: u64| {
            let with = (count > 0).then(|| self.calculate(&[(kind, 1000)]))??;
            // Some models have a price for each request as well.
            let rate = with.total_price - self.calculate(&[])?.total_price;
            (rate > 0.0).then(|| (rate * 1e9).round() / 1e9)
        };
        Some(Rates {
            input,
            output: per_million(plain.output_price),
            cache_read: cached(UsageKey::CACHE_READ_TOKENS),
            cache_write: cached(UsageKey::CACHE_WRITE_TOKENS),
            search: per_thousand(UsageKey::WEB_SEARCHES, self.surcharges.web_searches),
            file_search: per_thousand(UsageKey::STORAGE_SEARCHES, self.surcharges.file_searches),
        })
    }
}
