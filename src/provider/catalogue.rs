//! What a reply costs, from the bundled price catalogue.

use crate::chat::{Model, Prices, Rates, Reply, Usd};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quote {
    pub rates: Option<Rates>,
    pub cost: Option<Usd>,
}

/// Prices a reply bought at `at_ms`: the user's `prices` first, then the provider's own charge,
/// then the catalogue.
pub fn quote(_model: &Model, _reply: &Reply, _prices: &Prices, _at_ms: i64) -> Quote {
    todo!()
}
