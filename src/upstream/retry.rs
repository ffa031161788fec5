//! Which failures are tried again, and after how long.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::chat::{Exchange, Failure, FailureKind, Model};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for a longer wait than this is not called again in the run.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// How far an attempt got, which tells whether it may have been billed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reach {
    NoConnection,
    /// The provider was too busy to start, and charges nothing for that.
    TurnedAway,
    /// The model may have worked on the request.
    MaybeBilled,
}

/// What a response says about trying again.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RetryHint {
    pub wait: Option<Duration>,
    forbidden: bool,
}

impl RetryHint {
    pub fn read(headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
        let date = |text| {
            Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
        };
        let in_gemini_body = || {
            let body: Value = serde_json::from_slice(body).ok()?;
            let mut details = body["error"]["details"].as_array()?.iter();
            details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
        };
        let wait = (header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000))
            .or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| date(text))))
            .or_else(in_gemini_body);
        Self { wait, forbidden: header("x-should-retry") == Some("false") }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Retry(Duration),
    /// The failure concerns this request alone.
    Return,
    /// This call is over, and the provider may be at fault.
    GiveUp,
    /// No call to this provider can succeed.
    Halt,
}

/// Tells of a failure that may be retried, which can hold a run up for minutes. It leaves out the
/// provider's words: they may repeat a secret, and without them the same failure is told only once.
pub(crate) fn warn_of_failure(model: &Model, exchange: &Exchange) {
    let status = exchange.response.as_ref().map(|response| response.status).filter(|status| *status >= 400);
    let how =
        status.map_or_else(|| "before a whole reply came".into(), |status| format!("with HTTP {status}"));
    log::warn!("a call to {model} failed {how}; the run goes on");
}

/// The failed attempts of one call.
#[derive(Default)]
pub(super) struct Retries {
    /// What is left of the provider's `retries`, which replace the limit for each kind of failure.
    left: Option<u32>,
    rate_limited: u32,
    unconnected: u32,
    turned_away: u32,
    maybe_billed: u32,
}

impl Retries {
    pub fn up_to(most: Option<u32>) -> Self {
        Self { left: most, ..Self::default() }
    }

    pub fn after(&mut self, failure: &Failure, reach: Reach, advice: RetryHint) -> Next {
        let (count, most, at_last) = match (failure.kind, reach) {
            (FailureKind::Auth | FailureKind::Quota, _) => return Next::Halt,
            (FailureKind::Malformed, _) => return Next::GiveUp,
            (kind, _) if !kind.is_transient() => return Next::Return,
            _ if advice.wait.is_some_and(|wait| wait > LONGEST_WAIT) => return Next::Halt,
            _ if advice.forbidden => return Next::GiveUp,
            (_, Reach::NoConnection) => (&mut self.unconnected, 2, Next::Halt),
            (_, Reach::MaybeBilled) => (&mut self.maybe_billed, 1, Next::GiveUp),
            // Enough to outlast a limit that is counted by the minute.
            (FailureKind::RateLimit, _) => (&mut self.rate_limited, 8, Next::GiveUp),
            (_, Reach::TurnedAway) => (&mut self.turned_away, 3, Next::GiveUp),
        };
        if self.left.map_or(*count == most, |left| left == 0) {
            return at_last;
        }
        self.left = self.left.map(|left| left - 1);
        let backoff = (FIRST_WAIT * 2_u32.saturating_pow(*count))
            .min(LONGEST_BACKOFF)
            .mul_f64(1.0 - fastrand::f64() / 4.0);
        *count += 1;
        Next::Retry(advice.wait.unwrap_or(backoff))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(header: (&'static str, &str), body: &str) -> Next {
        let headers = HeaderMap::from_iter([(header.0.parse().unwrap(), header.1.parse().unwrap())]);
        let failure = Failure::new(FailureKind::RateLimit, "slow down");
        Retries::default().after(&failure, Reach::TurnedAway, RetryHint::read(&headers, body.as_bytes()))
    }

    #[test]
    fn the_wait_is_the_one_that_the_provider_names() {
        let after = |ms| Next::Retry(Duration::from_millis(ms));
        assert_eq!(next(("retry-after", "7"), ""), after(7000));
        assert_eq!(next(("retry-after-ms", "1500"), ""), after(1500));
        assert_eq!(next(("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), ""), after(0));
        assert_eq!(next(("server", "x"), r#"{"error":{"details":[{"retryDelay":"31s"}]}}"#), after(31_000));
        assert_eq!(next(("retry-after", "121"), ""), Next::Halt);
        assert!(matches!(next(("retry-after", "-1"), ""), Next::Retry(wait) if wait <= FIRST_WAIT));
    }
}
