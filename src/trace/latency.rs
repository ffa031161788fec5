//! How long the user waited for an agent.

use super::{Purpose, Step, add_known};

/// A stretch of the trace's clock.
struct Span {
    start: u64,
    end: u64,
    /// False for time that is not the agent's: failed attempts, waiting to be sent, a simulated user.
    counts: bool,
}

/// The time that passed in each turn from its first call to its last, with a program's own work before,
/// between and after them. Where the steps have no such times, it is the sum of their latencies.
pub(super) fn latency_ms(steps: &[Step]) -> Option<u64> {
    let turns = steps.split(|step| matches!(step, Step::Turn(_)));
    turns.map(|turn| elapsed(turn).or_else(|| summed(turn))).fold(Some(0), add_known)
}

fn summed(steps: &[Step]) -> Option<u64> {
    let tools = steps.iter().filter_map(|step| step.tool()?.latency_ms).map(Some);
    let rounds = steps.iter().filter_map(Step::round).map(|round| round.exchange.latency_ms);
    rounds.chain(tools).try_fold(0u64, |sum, ms| Some(sum.saturating_add(ms?)))
}

fn elapsed(steps: &[Step]) -> Option<u64> {
    let (mut spans, mut untimed) = (Vec::new(), 0u64);
    for step in steps {
        match step {
            // What an MCP server says beside its tools is not timed.
            Step::Model(call) if call.purpose == Purpose::Http && call.at_ms.is_none() => {}
            Step::Model(call) => {
                let (start, end) = (call.at_ms?, call.end_ms?);
                let answering = end.saturating_sub(call.exchange.latency_ms?).max(start);
                spans.push(Span { start, end: answering, counts: false });
                spans.push(Span { start: answering, end, counts: call.purpose != Purpose::SimulatedUser });
            }
            Step::Tool(run) => match run.at_ms.zip(run.ended_ms()) {
                Some((start, end)) => spans.push(Span { start, end, counts: true }),
                None => untimed = untimed.saturating_add(run.latency_ms.unwrap_or(0)),
            },
            Step::Work { at_ms, end_ms } => {
                spans.extend([*at_ms, *end_ms].map(|ms| Span { start: ms, end: ms, counts: true }));
            }
            // Nothing tells how long a person took.
            Step::Approval(_) => return None,
            _ => {}
        }
    }
    spans.sort_unstable_by_key(|span| span.start);
    let whole = spans.iter().map(|span| span.end).max()?.saturating_sub(spans.first()?.start);
    let gaps = whole.saturating_sub(covered(spans.iter()));
    Some(covered(spans.iter().filter(|span| span.counts)).saturating_add(gaps).saturating_add(untimed))
}

/// The time that at least one span covers. They are sorted by their starts.
fn covered<'a>(spans: impl Iterator<Item = &'a Span>) -> u64 {
    let add = |(sum, reached): (u64, u64), span: &Span| {
        (sum + span.end.saturating_sub(span.start.max(reached)), reached.max(span.end))
    };
    spans.fold((0, 0), add).0
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::chat::{Exchange, Head, History, Reply, Request};
    use crate::trace::ModelCall;

    fn call(start: u64, end: impl Into<Option<u64>>, latency_ms: u64) -> Step {
        let exchange = Exchange { latency_ms: Some(latency_ms), ..Reply::default().into() };
        let call =
            ModelCall::new(Purpose::Agent, Request::new(Head::default(), History::default()), exchange);
        Step::Model(Arc::new(ModelCall { at_ms: Some(start), end_ms: end.into(), ..call }))
    }

    #[test]
    fn it_is_the_time_that_passed() {
        let turn = || Step::Turn(String::new());
        assert_eq!(latency_ms(&[call(0, 100, 100), call(10, 120, 110)]), Some(120), "side by side");
        assert_eq!(
            latency_ms(&[call(0, 100, 100), call(900, 1000, 100)]),
            Some(1000),
            "the program's own tool"
        );
        let work = Step::Work { at_ms: 700, end_ms: 6500 };
        assert_eq!(latency_ms(&[call(1000, 6100, 100), work]), Some(800), "work before and after");
        assert_eq!(latency_ms(&[call(0, 5100, 100)]), Some(100), "a wait for a rate limit");
        assert_eq!(
            latency_ms(&[turn(), call(0, 100, 100), turn(), call(900, 1000, 100)]),
            Some(200),
            "two turns"
        );
        assert_eq!(latency_ms(&[call(0, None, 100), call(900, None, 100)]), Some(200), "format 1");
    }
}
