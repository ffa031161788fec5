//! Statistics on plain numbers.

mod change;
mod fall;
mod rate;
mod rise;
mod shuffle;
#[cfg(test)]
mod tests;

pub use change::{Change, Changes, Typical};
pub use fall::{Fall, Shortfall, Stratum, detectable_fall, p_of_fall, p_of_one_fall, trials_to_reveal};
pub use rate::{Chances, Passes, interval, pass_at_k, pass_hat_k, pass_rate, percentile};
pub use rise::{Mean, Rise};
pub use shuffle::{Shuffle, Sides, mean, rounded};
