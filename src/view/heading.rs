//! A trace's name, ending and totals, in the words of the terminal's reports.

use anstyle::Style;
use serde::Serialize;

use crate::report::text::{self, BAD, GOOD, WARN};
use crate::report::trace_labels;
use crate::trace::Summary;

#[derive(Serialize)]
pub struct Heading {
    subject: String,
    ending: String,
    /// The ending's colour: `bad`, `warn` or `plain`.
    tone: &'static str,
    rounds: String,
    tool_calls: String,
    tokens: String,
    cost: String,
    time: String,
}

impl Heading {
    pub fn of(summary: &Summary) -> Self {
        let (style, ending) = trace_labels::ending(summary.ending);
        Self {
            subject: trace_labels::subject(&summary.header),
            ending,
            tone: tone(style),
            rounds: text::count(summary.rounds.calls),
            tool_calls: text::count(summary.tool_calls),
            tokens: text::tokens(summary.rounds.usage),
            cost: text::cost(summary.rounds.cost),
            time: text::or_unknown(summary.latency_ms.map(text::duration)),
        }
    }
}

/// The page's name for one of the terminal's colours.
pub fn tone(style: Style) -> &'static str {
    match style {
        GOOD => "good",
        BAD => "bad",
        WARN => "warn",
        _ => "plain",
    }
}
