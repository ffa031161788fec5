//! Statistics on plain numbers.

mod fall;
mod rate;
mod rise;
#[cfg(test)]
mod tests;

pub use fall::{Fall, Stratum, detectable_fall, p_of_fall};
pub use rate::{Passes, interval, pass_at_k, pass_hat_k, pass_rate, percentile};
pub use rise::{Mean, Rise};
