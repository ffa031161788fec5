//! Token counts in one convention for every provider.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// `input` includes cache reads and writes, and `output` includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            output: self.output.saturating_add(other.output),
            reasoning: self.reasoning.saturating_add(other.reasoning),
        }
    }
}

/// What a provider bills at other rates than the five counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surcharges {
    /// The part of `cache_write` that is kept for an hour.
    pub cache_write_1h: u64,
    /// The part of `input` that is audio.
    pub audio_input: u64,
    pub web_searches: u64,
    pub file_searches: u64,
    /// Calls of the provider's own tools whose price the reply gives no way to work out.
    pub unpriced_calls: u64,
    /// The parts of the usage that other models, by name, spent as advisors.
    pub advisors: Vec<(String, Usage)>,
    /// A tier with its own rates, such as `flex` or `priority`.
    pub service_tier: Option<String>,
    /// Where the call was sent, if that region has its own prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

impl Surcharges {
    /// A service tier as a provider names it, unless it is the ordinary one.
    pub(crate) fn special_tier(name: &str) -> Option<String> {
        let name = name.to_ascii_lowercase();
        let name = name.trim_start_matches("service_tier_").trim_start_matches("on_demand_");
        let is_ordinary = matches!(name, "" | "default" | "auto" | "standard" | "on_demand");
        (!is_ordinary && !name.ends_with("unspecified")).then(|| name.to_owned())
    }

    /// `usage` without what advisors spent.
    pub fn own_part(&self, usage: Usage) -> Usage {
        self.advisors.iter().fold(usage, |rest, (_, part)| Usage {
            input: rest.input.saturating_sub(part.input),
            cache_read: rest.cache_read.saturating_sub(part.cache_read),
            cache_write: rest.cache_write.saturating_sub(part.cache_write),
            output: rest.output.saturating_sub(part.output),
            reasoning: rest.reasoning.saturating_sub(part.reasoning),
        })
    }
}
