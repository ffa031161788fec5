//! The `providers` and `prices` keys.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::chat::{Price, Prices, Protocol, Rates};
use crate::upstream::{Endpoint, Endpoints};
use crate::yaml::{Amount, Result, Seconds, Spanned};

/// A provider. For a built-in one, give only what differs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderEntry {
    /// The API that it speaks. The default is `openai-chat`.
    protocol: Option<Protocol>,
    /// Its address, in the form that the protocol's own SDK takes.
    base_url: Option<Spanned<String>>,
    /// The name of the variable that holds its key.
    api_key_env: Option<Spanned<String>>,
    /// The longest that one attempt may take, in seconds.
    timeout: Option<Seconds>,
    /// The longest silence within a reply, in seconds.
    stall_timeout: Option<Seconds>,
    /// The most times that a failed call is sent again. By default it depends on the failure.
    retries: Option<u32>,
}

/// US dollars per million tokens.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PriceEntry {
    input: Amount,
    output: Amount,
    /// The default is the input rate.
    cache_read: Option<Amount>,
    /// The default is the input rate.
    cache_write: Option<Amount>,
    /// US dollars per thousand searches that the provider runs. The default is the list price.
    search: Option<Amount>,
    /// Other rates for large requests.
    #[serde(default)]
    tiers: Vec<Tier>,
}

/// The rates for a whole request of more than `above` input tokens. One left out stays as it was.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tier {
    above: u64,
    input: Option<Amount>,
    output: Option<Amount>,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
}

pub fn endpoints(entries: BTreeMap<String, Spanned<ProviderEntry>>) -> Result<Endpoints> {
    let mut endpoints = Endpoints::default();
    for (name, Spanned { span, value: entry }) in entries {
        if !is_identifier(&name, "_-.") {
            return Err(span.problem(format!(
                "the provider name `{name}` may hold only letters, digits, `_`, `-` and `.`"
            )));
        }
        let mut endpoint = endpoints.get(&name).cloned().unwrap_or(Endpoint { name, ..Endpoint::default() });
        endpoint.protocol = entry.protocol.unwrap_or(endpoint.protocol);
        if let Some(address) = entry.base_url {
            check_address(&address).map_err(|why| address.span.problem(why))?;
            endpoint.base_url = address.value;
        } else if endpoint.base_url.is_empty() {
            return Err(span.problem(format!(
                "`{}` is not a built-in provider, so it needs a `base_url`",
                endpoint.name
            )));
        }
        if let Some(variable) = entry.api_key_env {
            if !is_identifier(&variable, "_") {
                return Err(variable
                    .span
                    .problem("`api_key_env` takes the name of a variable, such as `LOCAL_KEY`"));
            }
            endpoint.key_variables = vec![variable.value];
        }
        endpoint.timeout = entry.timeout.map(|seconds| seconds.0);
        endpoint.stall_timeout = entry.stall_timeout.map(|seconds| seconds.0);
        endpoint.retries = entry.retries;
        endpoints.insert(endpoint);
    }
    Ok(endpoints)
}

/// Whether `name` is ASCII letters, digits and `marks`, and not empty.
pub fn is_identifier(name: &str, marks: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
}

pub fn check_address(address: &str) -> Result<(), String> {
    match url::Url::parse(address) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err("an address starts with http:// or https://".into())
        }
        Err(error) => Err(format!("bad address: {error}")),
    }
}

pub fn prices(entries: BTreeMap<String, PriceEntry>) -> Prices {
    Prices(entries.into_iter().map(|(model, entry)| (model, entry.price())).collect())
}

impl PriceEntry {
    fn price(mut self) -> Price {
        let rate = |amount: Option<Amount>| amount.map(|amount| amount.0);
        let (cache_read, cache_write) = (rate(self.cache_read), rate(self.cache_write));
        let base = Rates {
            input: self.input.0,
            output: self.output.0,
            cache_read,
            cache_write,
            search: rate(self.search),
            file_search: None,
        };
        self.tiers.sort_by_key(|tier| tier.above);
        let tiers = self.tiers.iter().scan(base, |rates, tier| {
            *rates = Rates {
                input: rate(tier.input).unwrap_or(rates.input),
                output: rate(tier.output).unwrap_or(rates.output),
                cache_read: rate(tier.cache_read).or(rates.cache_read),
                cache_write: rate(tier.cache_write).or(rates.cache_write),
                ..*rates
            };
            Some((tier.above, *rates))
        });
        Price { base, tiers: tiers.collect() }
    }
}
