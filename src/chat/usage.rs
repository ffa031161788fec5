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
    /// A tier with its own rates, such as `flex` or `priority`.
    pub service_tier: Option<String>,
}

impl Surcharges {
    /// A service tier as a provider names it, unless it is the ordinary one.
    pub(crate) fn special_tier(name: &str) -> Option<String> {
        let name = name.to_ascii_lowercase();
        (!matches!(name.as_str(), "" | "default" | "auto" | "standard" | "on_demand")).then_some(name)
    }
}
