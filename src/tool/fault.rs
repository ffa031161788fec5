//! Faults that a suite injects into a tool's calls.

use std::fmt;
use std::time::Duration;

use super::Output;
use super::process::{Exit, Limits};
use crate::chat::{Digest, Digester};

/// The share of calls that meets each fault. Together they are at most 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    pub timeout: f64,
    pub error: f64,
    pub bad_output: f64,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Timeout,
    Error,
    BadOutput,
}

impl Faults {
    /// The fault, if any, for the call with this digest. The same call always gets the same one.
    pub fn draw(&self, call: Digest) -> Option<Fault> {
        let bits = Digester::default().number(self.seed).digest(call).finish().0 as u32;
        let mut rest = f64::from(bits) / (f64::from(u32::MAX) + 1.0);
        let shares =
            [(Fault::Timeout, self.timeout), (Fault::Error, self.error), (Fault::BadOutput, self.bad_output)];
        shares.into_iter().find_map(|(fault, share)| {
            rest -= share;
            (rest < 0.0).then_some(fault)
        })
    }

    pub fn digest(&self) -> Digest {
        let numbers = [self.timeout, self.error, self.bad_output].map(f64::to_bits);
        numbers.into_iter().fold(Digester::default().number(self.seed), Digester::number).finish()
    }
}

impl Fault {
    /// What the model gets, worded as the real failure would be.
    pub fn output(self, timeout: Duration) -> Output {
        match self {
            Self::Timeout => {
                Output::failure(&Exit::TimedOut.describe(Limits { time: timeout, stdout_bytes: 0 }), "")
            }
            Self::Error => Output::failure("answered with HTTP 503", "Service Unavailable"),
            Self::BadOutput => Output { content: "{\"data\": [{\"\u{fffd}\u{fffd}".into(), is_error: false },
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Timeout => "a timeout",
            Self::Error => "an error",
            Self::BadOutput => "bad output",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_comes_at_its_rate() {
        let faults = Faults { timeout: 0.1, error: 0.3, ..Faults::default() };
        let count = |fault| (0..10_000).filter(|call| faults.draw(Digest(*call)) == Some(fault)).count();
        assert!(count(Fault::Timeout).abs_diff(1000) < 120 && count(Fault::Error).abs_diff(3000) < 180);
        assert_eq!(count(Fault::BadOutput), 0);
    }
}
