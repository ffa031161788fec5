//! A line for each trace.

use std::io::{self, Write};

use super::labels;
use crate::report::text::{self, count, duration, one_line, or_unknown};
use crate::trace::Summary;

pub fn trace_list(traces: &[Summary], out: &mut dyn Write) -> io::Result<()> {
    if traces.is_empty() {
        return writeln!(out, "No traces.");
    }
    let header =
        ["trace", "started", "of", "model", "ending", "rounds", "tools", "tokens", "cost", "latency"];
    let mut table = text::table(header, &[5, 6, 7, 8, 9]);
    for trace in traces {
        table.add_row([
            one_line(&trace.header.id, 32),
            or_unknown(labels::started(&trace.header)),
            one_line(&labels::subject(&trace.header), 72),
            one_line(&trace.model, 40),
            labels::ending(trace.ending).1,
            count(trace.rounds.calls),
            count(trace.tool_calls),
            text::tokens(trace.rounds.usage),
            text::cost(trace.rounds.cost),
            or_unknown(trace.latency_ms.map(duration)),
        ]);
    }
    writeln!(out, "{}", table.trim_fmt())
}
