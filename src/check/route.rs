//! Checks on the path taken: which tools were called, how often and in what order.

use std::fmt;

use serde_json::Value;

use super::composed::holds;
use super::verdict::{Claim, listed};
use crate::chat::excerpt;
use crate::trace::Call;

/// Fits a call of this tool that has at least these arguments.
#[derive(Clone, Debug)]
pub struct WantedCall {
    pub tool: String,
    pub arguments: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "they are the words that a suite uses")]
pub enum Order {
    /// These calls and no others, in this order.
    Exactly,
    /// These calls in this order, with any others between them.
    InOrder,
    /// These calls and no others.
    AnyOrder,
    /// A call of its own for each of these.
    AtLeast,
    /// No call that fits none of these.
    Only,
}

impl<T: PartialOrd + Copy> Bounds<T> {
    pub fn contain(self, value: T) -> bool {
        self.min.is_none_or(|min| value >= min) && self.max.is_none_or(|max| value <= max)
    }
}

impl<T: fmt::Display + PartialEq> fmt::Display for Bounds<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.min, &self.max) {
            (Some(min), Some(max)) if min == max => write!(f, "exactly {min}"),
            (Some(min), Some(max)) => write!(f, "from {min} to {max}"),
            (Some(min), None) => write!(f, "at least {min}"),
            (None, Some(max)) => write!(f, "at most {max}"),
            (None, None) => f.write_str("any number"),
        }
    }
}

impl WantedCall {
    fn fits(&self, made: &Call<'_>) -> bool {
        made.call.name == self.tool
            && self.arguments.as_ref().is_none_or(|wanted| holds(&made.call.arguments_value(), wanted))
    }
}

impl fmt::Display for WantedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tool)?;
        self.arguments.iter().try_for_each(|arguments| write!(f, " {}", excerpt(&arguments.to_string(), 200)))
    }
}

pub fn show_calls<'a>(calls: impl IntoIterator<Item = &'a Call<'a>>) -> String {
    let show = |made: &Call<'_>| {
        format!("{} {}", made.call.name, excerpt(&made.call.arguments_value().to_string(), 200))
    };
    Some(listed(calls.into_iter().map(show)))
        .filter(|shown| !shown.is_empty())
        .unwrap_or_else(|| "no tool calls".into())
}

pub struct Called<'a> {
    pub call: &'a WantedCall,
    pub times: Bounds<u64>,
    pub made: &'a [Call<'a>],
}

impl Called<'_> {
    fn fitting(&self) -> impl Iterator<Item = &Call<'_>> {
        self.made.iter().filter(|made| self.call.fits(made))
    }
}

impl Claim for Called<'_> {
    fn holds(&self) -> Result<bool, String> {
        Ok(self.times.contain(self.fitting().count() as u64))
    }

    fn expected(&self, wanted: bool) -> String {
        let Self { call, times, .. } = self;
        match (times.min, times.max) {
            (Some(1), None) => format!("{} call to {call}", if wanted { "a" } else { "no" }),
            (min, max) => {
                let noun = if max.or(min) == Some(1) { "call" } else { "calls" };
                format!("{}{times} {noun} to {call}", if wanted { "" } else { "not " })
            }
        }
    }

    fn actual(&self, _: bool) -> String {
        match self.fitting().count() {
            0 => show_calls(self.made),
            1 => show_calls(self.fitting()),
            count => format!("{count} calls: {}", show_calls(self.fitting())),
        }
    }
}

pub struct Follows<'a> {
    pub order: Order,
    pub calls: &'a [WantedCall],
    pub made: &'a [Call<'a>],
}

impl Claim for Follows<'_> {
    fn holds(&self) -> Result<bool, String> {
        Ok(self.order.holds(self.calls.len(), self.made.len(), |wanted, made| {
            self.calls[wanted].fits(&self.made[made])
        }))
    }

    fn expected(&self, wanted: bool) -> String {
        let not = if wanted { "" } else { "not " };
        let manner = match self.order {
            _ if self.calls.is_empty() => {
                return format!("{} tool calls", if wanted { "no" } else { "some" });
            }
            Order::Exactly => "exactly these calls, in this order",
            Order::InOrder => "these calls in this order",
            Order::AnyOrder => "exactly these calls, in any order",
            Order::AtLeast => "at least these calls",
            Order::Only => "only calls like these",
        };
        format!("{not}{manner}: {}", listed(self.calls.iter().map(WantedCall::to_string)))
    }

    fn actual(&self, wanted: bool) -> String {
        let is_stray = |made: &&Call<'_>| !self.calls.iter().any(|call| call.fits(made));
        if wanted && self.order == Order::Only {
            show_calls(self.made.iter().filter(is_stray))
        } else {
            show_calls(self.made)
        }
    }
}

impl Order {
    /// `fits` tells whether a wanted call and a made one, each given by its index, go together.
    fn holds(self, wanted: usize, made: usize, fits: impl Fn(usize, usize) -> bool) -> bool {
        match self {
            Self::Exactly => wanted == made && (0..wanted).all(|index| fits(index, index)),
            Self::InOrder => {
                let mut later = 0..made;
                (0..wanted).all(|wanted| later.any(|made| fits(wanted, made)))
            }
            Self::AnyOrder => wanted == made && Self::AtLeast.holds(wanted, made, fits),
            Self::AtLeast if wanted > made => false,
            Self::AtLeast => {
                let candidates = |wanted| (0..made).filter(|&made| fits(wanted, made)).collect();
                let candidates: Vec<Vec<usize>> = (0..wanted).map(candidates).collect();
                let mut owners = vec![None; made];
                (0..wanted).all(|wanted| assign(wanted, &candidates, &mut owners, &mut vec![false; made]))
            }
            Self::Only => (0..made).all(|made| (0..wanted).any(|wanted| fits(wanted, made))),
        }
    }
}

/// Gives `wanted` a call, moving earlier choices aside if need be (an augmenting path), so that a
/// loose expectation never takes the one call that a strict one needs.
fn assign(
    wanted: usize,
    candidates: &[Vec<usize>],
    owners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let own = candidates[wanted].iter().copied();
    let chosen = own.clone().find(|&made| owners[made].is_none()).or_else(|| {
        own.into_iter().find(|&made| {
            !std::mem::replace(&mut tried[made], true)
                && owners[made].is_some_and(|owner| assign(owner, candidates, owners, tried))
        })
    });
    chosen.inspect(|&made| owners[made] = Some(wanted)).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Tries every way to give each row of `fits` a column of its own.
    fn exhaustive(fits: &[Vec<bool>], made: usize, taken: &[usize], ordered: bool) -> bool {
        let Some(row) = fits.get(taken.len()) else { return true };
        let is_free = |column: &usize| !taken.contains(column) && (!ordered || taken.last() < Some(column));
        (0..made)
            .filter(is_free)
            .any(|column| row[column] && exhaustive(fits, made, &[taken, &[column]].concat(), ordered))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_order_agrees_with_an_exhaustive_search(
            fits in prop::collection::vec(prop::collection::vec(any::<bool>(), 6), 0..6),
            made in 0..=6usize,
        ) {
            let holds = |order: Order| order.holds(fits.len(), made, |wanted, made| fits[wanted][made]);
            let (ordered, unordered) = (exhaustive(&fits, made, &[], true), exhaustive(&fits, made, &[], false));
            prop_assert_eq!(holds(Order::InOrder), ordered);
            prop_assert_eq!(holds(Order::AtLeast), unordered);
            prop_assert_eq!(holds(Order::Exactly), ordered && fits.len() == made);
            prop_assert_eq!(holds(Order::AnyOrder), unordered && fits.len() == made);
            prop_assert!(holds(Order::Only) || !holds(Order::AnyOrder));
        }
    }
}
