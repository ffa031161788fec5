//! Plays the failed attempts of a program's call, where skipping them could change what it does.
//!
//! A request that comes again after a failure is recorded as a retry. But a program that takes several
//! samples may have dropped the failure and gone on to its next sample, and it will make as many calls
//! in a replay. So a failure is skipped only where the program waited long before it tried again.

use std::sync::Arc;

use crate::chat::{Attempt, Exchange, FailureKind};
use crate::trace::{ModelCall, Trace};
use crate::wire;

/// A shorter wait may be the pause between two samples. SDKs are told not to wait in a replay.
const SHORTEST_BACKOFF_MS: u64 = 5000;

/// What a proxy answers for a call that got no error from its provider.
const BAD_GATEWAY: u16 = 502;

/// The attempts of a recorded call that a program is given before the call's own result.
pub(super) fn played<'a>(call: &'a ModelCall, trace: &Trace) -> &'a [Attempt] {
    let attempts = call.exchange.attempts.as_slice();
    let Some((start, end)) = call.at_ms.zip(call.end_ms).filter(|_| !attempts.is_empty()) else { return &[] };
    // The program chose to end those, and would not do so in a replay.
    if attempts.iter().any(|attempt| attempt.failure.kind == FailureKind::Cancelled) {
        return &[];
    }
    let busy = time_of(attempts).saturating_add(call.exchange.latency_ms.unwrap_or(0));
    let has_backed_off =
        end.saturating_sub(start).saturating_sub(busy) / attempts.len() as u64 >= SHORTEST_BACKOFF_MS;
    let is_other_sample = |other: &Arc<ModelCall>| {
        other.request.digest() == call.request.digest()
            && (other.at_ms >= Some(end) || other.end_ms <= Some(start))
            && other.id != call.id
    };
    let is_retry = call.replays() && has_backed_off && !trace.exchanges().any(is_other_sample);
    if is_retry { &[] } else { attempts }
}

/// When the try was sent that follows the first `failed` attempts.
pub(super) fn sent_ms(call: &ModelCall, failed: usize) -> Option<u64> {
    let attempts = &call.exchange.attempts;
    match failed > 0 && failed == attempts.len() {
        true => Some(call.end_ms?.saturating_sub(call.exchange.latency_ms?)),
        false => Some(call.at_ms?.saturating_add(time_of(&attempts[..failed]))),
    }
}

/// When the program first heard back about the call, in a replay's terms.
pub(super) fn first_answered_ms(call: &ModelCall, trace: &Trace) -> Option<u64> {
    played(call, trace).first().map_or(call.end_ms, |first| call.at_ms?.checked_add(first.latency_ms))
}

/// The call as it stood when its attempt at `index` had failed.
pub(super) fn as_of(call: &ModelCall, index: usize) -> ModelCall {
    let attempts = &call.exchange.attempts;
    let Attempt { failure, status, latency_ms } = attempts[index].clone();
    let status = status.filter(|status| *status >= 400).unwrap_or(BAD_GATEWAY);
    let exchange = Exchange {
        response: Some(wire::encode_error(call.request.model().protocol, status, &failure.message)),
        latency_ms: Some(latency_ms),
        attempts: attempts[..index].to_vec(),
        ..failure.into()
    };
    let (agent, at_ms, end_ms) =
        (call.agent.clone(), call.at_ms, sent_ms(call, index).map(|sent| sent.saturating_add(latency_ms)));
    ModelCall {
        id: call.id,
        agent,
        at_ms,
        end_ms,
        ..ModelCall::new(call.purpose, call.request.clone(), exchange)
    }
}

fn time_of(attempts: &[Attempt]) -> u64 {
    attempts.iter().fold(0, |sum, attempt| sum.saturating_add(attempt.latency_ms))
}
