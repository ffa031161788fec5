//! List prices of vendors that the catalogue lacks.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::chat::{Rates, Usage, Usd};

static TIERS: LazyLock<Vec<Tier>> = LazyLock::new(|| {
    let table = include_bytes!("supplement.csv").as_slice();
    let rows = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(table).into_deserialize();
    rows.collect::<Result<_, _>>().expect("the bundled table is well formed")
});

/// The region of a host of Qwen's, unless it is the default one. Each region has its own prices.
pub(super) fn region(host: &str) -> Option<String> {
    let name = host.strip_suffix(".aliyuncs.com")?;
    match name {
        _ if name == "dashscope" || name.contains("cn-beijing") => None,
        _ if name == "dashscope-intl" || name.contains("ap-southeast-1") => Some("singapore".into()),
        other => Some(other.into()),
    }
}

#[derive(Deserialize)]
pub(super) struct Tier {
    model: String,
    above: u64,
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    /// Where reasoning costs more than other output.
    reasoning: Option<f64>,
}

impl Tier {
    /// The tier of a request with this many input tokens.
    pub fn find(provider: &str, region: Option<&str>, name: &str, input: u64) -> Option<&'static Self> {
        let provider = &*region.map_or(provider.into(), |region| format!("{provider}@{region}"));
        let tiers = TIERS.iter().filter(|tier| tier.model.split_once('/') == Some((provider, name)));
        tiers.filter(|tier| input.max(1) > tier.above).max_by_key(|tier| tier.above)
    }

    pub fn rates(&self) -> Rates {
        let Self { input, output, cache_read, cache_write, .. } = *self;
        Rates { input, output, cache_read, cache_write, ..Rates::default() }
    }

    pub fn cost(&self, usage: Usage) -> Usd {
        let extra = self.reasoning.map_or(0.0, |rate| rate - self.output);
        self.rates().cost(usage) + Usd::from(usage.reasoning as f64 * extra / 1e6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qwen_is_priced_by_the_region_of_its_address() {
        let rate = |host| Tier::find("qwen", region(host).as_deref(), "qwen-plus", 1).map(|tier| tier.input);
        assert_eq!(rate("dashscope.aliyuncs.com"), Some(0.115));
        assert_eq!(rate("dashscope-intl.aliyuncs.com"), Some(0.4));
        assert_eq!(rate("dashscope-us.aliyuncs.com"), None);
    }
}
