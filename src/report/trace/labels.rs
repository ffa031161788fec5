//! The phrases that the listing, the timeline, the round and the web page share.

use anstyle::Style;

use crate::chat::{Adapted, Body, Head, Prices, Response, Stop};
use crate::report::text::{self, BAD, GOOD, WARN, count, duration, plural};
use crate::trace::{AgentUse, Ending, Gap, Header, ModelCall, Purpose, Source, Tally};

pub(super) const SEPARATOR: &str = " · ";

/// What the trace is a run of.
pub(crate) fn subject(header: &Header) -> String {
    let case = header.sample.as_ref().filter(|sample| !sample.case.is_empty()).map(|sample| {
        let name = [sample.suite.as_str(), &sample.case].join("/");
        let name = name.trim_start_matches('/');
        if sample.trial > 1 { format!("{name}, trial {}", sample.trial) } else { name.to_owned() }
    });
    let source = match (&header.source, &header.parent) {
        (_, Some(parent)) => Some(format!("fork of {} at round {}", parent.id, parent.round)),
        (Source::Suite, _) => None,
        (Source::Judge, _) => Some("judge".to_owned()),
        (Source::Accepted, _) => Some("accepted agent".to_owned()),
        (Source::Test, _) => Some("test".to_owned()),
        (Source::Verdicts, _) => Some("verdicts".to_owned()),
        (Source::Start, _) => Some("a worker's start".to_owned()),
        (Source::Blame, _) => Some("blame".to_owned()),
        (Source::Library, _) => Some("library".to_owned()),
        (Source::Proxy, _) => Some("recorded program".to_owned()),
        (Source::Fork, _) => Some("fork".to_owned()),
        (Source::Import(format), _) => Some(format!("{format} import")),
    };
    let conversation = header.conversation.as_ref().map(|id| format!("conversation {id}"));
    [source, case, conversation].into_iter().flatten().collect::<Vec<_>>().join(SEPARATOR)
}

/// In UTC, so that a report reads the same on every machine.
pub(super) fn started(header: &Header) -> Option<String> {
    let time = jiff::Timestamp::from_millisecond(header.started_ms?).ok()?;
    Some(time.strftime("%F %TZ").to_string())
}

pub(crate) fn ending(ending: Option<Ending>) -> (Style, String) {
    use Ending::*;
    match ending {
        None => (WARN, "unfinished".to_owned()),
        Some(budget @ (Rounds | ToolCalls | Tokens | Usd | Seconds)) => (BAD, format!("{budget} budget")),
        Some(ending) => (if ending.is_brake() { BAD } else { GOOD }, ending.to_string()),
    }
}

/// A round's tokens, cost and latency. `input_before` is the size of the context a round earlier.
pub(crate) fn figures(round: &ModelCall, input_before: Option<u64>) -> String {
    if round.purpose == Purpose::Http {
        return exchange(round);
    }
    let aside = |notes: Vec<Option<String>>| match notes.into_iter().flatten().collect::<Vec<_>>() {
        notes if notes.is_empty() => String::new(),
        notes => format!(" ({})", notes.join(", ")),
    };
    let part = |tokens: u64, what: &str| (tokens > 0).then(|| format!("{} {what}", count(tokens)));
    let mut figures = Vec::new();
    match round.usage() {
        _ if round.was_declined() => figures.push("not billed".to_owned()),
        Some(usage) => {
            let growth = input_before.map(|before| {
                format!(
                    "{}{}",
                    if usage.input < before { '-' } else { '+' },
                    count(usage.input.abs_diff(before))
                )
            });
            let input = aside(vec![growth, part(usage.cache_read, "cached")]);
            let output = aside(vec![part(usage.reasoning, "reasoning")]);
            figures.push(format!("{} in{input}, {} out{output}", count(usage.input), count(usage.output)));
        }
        None => figures.push(format!("tokens {}", text::UNKNOWN)),
    }
    if !round.was_declined() {
        figures.push(text::listed_cost(round.priced(&Prices::default()).1));
    }
    let first_token = round.exchange.first_token_ms.map(|ms| format!("first token {}", duration(ms)));
    figures.extend(round.exchange.latency_ms.map(|ms| duration(ms) + &aside(vec![first_token])));
    figures.join(SEPARATOR)
}

/// What a host that is no model provider was asked, and how it answered.
fn exchange(call: &ModelCall) -> String {
    let head = call.request.head();
    let asked = text::one_line(&format!("{} {}", head.method, head.path), 200);
    let status = call.exchange.response.as_ref().map(|response| response.status.to_string());
    let took = call.at_ms.and(call.exchange.latency_ms).map(duration);
    [asked].into_iter().chain(status).chain(took).collect::<Vec<_>>().join(SEPARATOR)
}

/// One agent's part of a trace.
pub(crate) fn agent_figures(agent: &AgentUse) -> String {
    let tally = Tally { calls: agent.rounds, usage: agent.usage, cost: agent.cost_usd };
    [plural(agent.rounds, "round"), plural(agent.tool_calls, "tool call"), spent(tally)].join(SEPARATOR)
}

pub(super) fn spent(tally: Tally) -> String {
    let tokens = tally
        .usage
        .map_or_else(|| format!("tokens {}", text::UNKNOWN), |usage| plural(usage.total(), "token"));
    format!("{tokens}{SEPARATOR}{}", text::listed_cost(tally.cost))
}

/// Whether an answer is worth showing after what was `said` last.
pub(crate) fn adds_to(answer: &str, said: &str) -> bool {
    !answer.is_empty() && answer.trim() != said.trim()
}

/// Whether one line of `width` columns cannot hold the text.
pub(super) fn is_cut(text: &str, width: usize) -> bool {
    text::one_line(text, width) != text::one_line(text, 2 * width)
}

/// Why a reply ended, where that is worth a warning.
pub(crate) fn unusual_stop(round: &ModelCall) -> Option<&'static str> {
    match round.reply()?.stop {
        Stop::Finished | Stop::ToolCalls => None,
        Stop::CutOff => Some("cut off at the output limit"),
        Stop::Refused => Some("the model refused"),
        Stop::Paused if round.reply()?.is_pending() => Some("still running in the background"),
        Stop::Paused => Some("paused by a server-side tool"),
    }
}

/// What to say of a stream that reported no usage, and how to get it.
pub(crate) const NO_USAGE: [&str; 2] =
    ["none, as the stream did not ask for it", "set stream_options.include_usage"];

/// The model calls that are no rounds, if there are any.
pub(crate) fn counted_apart(overhead: Tally) -> Option<String> {
    let calls = plural(overhead.calls, "other model call");
    (overhead.calls > 0).then(|| format!("counted apart: {calls}{SEPARATOR}{}", spent(overhead)))
}

pub(crate) fn adapted(adapted: &Adapted) -> String {
    format!("adapted to the model and sent in {}", adapted.protocol)
}

pub(crate) fn undecoded(call: &ModelCall) -> Option<String> {
    call.unknown_endpoint().map(|endpoint| format!("{endpoint}, which is not decoded"))
}

pub(crate) fn headers(head: &Head) -> String {
    head.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect()
}

pub(crate) fn body(body: &Body) -> String {
    match body {
        Body::Text(text) => text.clone(),
        Body::Base64(_) => format!("{} that are not text", plural(body.bytes().len() as u64, "byte")),
    }
}

/// The response of a call that failed, went to another host or is not decoded. No message stands for it.
pub(crate) fn unread_response(call: &ModelCall) -> Option<&Response> {
    let is_unread = match call.failure() {
        Some(failure) => failure.partial.is_none(),
        None => call.purpose == Purpose::Http || call.unknown_endpoint().is_some(),
    };
    call.exchange.response.as_ref().filter(|_| is_unread)
}

/// What an imported trace lacks, and what that rules out.
pub fn gap(gap: Gap) -> &'static str {
    match gap {
        Gap::WireForm => {
            "the exact requests: these are rebuilt from messages, so a promoted case needs --record"
        }
        Gap::SystemPrompt => "the system prompt: a fork asks without one unless it is given --system",
        Gap::ToolSchemas => "tool schemas: a fork cannot offer the tools as the model saw them",
        Gap::Files => "the files: the workspace could not be read",
        Gap::ToolCalls => "tool calls: the program offers no tool and wraps none",
        Gap::Usage => "token usage: tokens and cost are unknown",
        Gap::Content => "message content (capture was off): it cannot be replayed, forked or promoted",
        Gap::Inputs => "a part of some input, which a note names: a fork asks without it",
        Gap::Replies => "a part of some reply, which a note names: checks on content are errors",
        Gap::Unasked => "the calls behind some tool runs, which a note names: they belong to no round",
        Gap::Start => "the start of its first turn: checks that its earlier rounds could change are errors",
        Gap::Totals => "agreement with its source's own total: rounds, tokens and cost are in doubt",
    }
}
