//! The flags that choose traces, shared by `list` and `score`.

use jiff::{Span, Timestamp, civil, tz::TimeZone};

use crate::store::{Condition, Query};
use crate::trace::Ending;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Filters {
    /// Only traces that asked a model whose name contains this text
    #[arg(long, value_name = "TEXT")]
    model: Option<String>,
    /// Only traces that called this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only traces that ended this way: answered, rounds, error, unfinished, ...
    #[arg(long, value_parser = parse_ending)]
    ending: Option<Ended>,
    /// Only traces that started at or after a date or time (UTC by default), or within 30m, 12h, 7d, ...
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// Only traces in which the user, the model or a tool says this, in any letter case
    #[arg(long)]
    text: Option<String>,
    /// Only the traces of this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Only traces from this source: suite, proxy, otel, langfuse, messages, ...
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only traces with such an attribute; also !=, <, <=, >, >=, or KEY alone. Repeat it for several
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<Condition>,
}

/// `None` for a trace that is unfinished.
#[derive(Clone, Copy)]
struct Ended(Option<Ending>);

fn parse_ending(text: &str) -> Result<Ended, String> {
    match text.to_lowercase().replace('-', "_").as_str() {
        "unfinished" => Ok(Ended(None)),
        name => name.parse().map(|ending| Ended(Some(ending))).map_err(|error| {
            format!("{error}, `unfinished`").replace("unknown variant", "there is no ending")
        }),
    }
}

fn parse_since(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::UTC);
    let ago = || Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>()?.abs());
    let time = text.parse().or_else(|_| in_utc().or_else(|_| ago()).map(|time| time.timestamp()));
    time.map_err(
        |_| "write a date (2026-08-24), a time (2026-08-24T18:30+08:00) or a duration (30m, 12h, 7d)",
    )
}

impl Filters {
    pub fn query(&self) -> Query {
        Query {
            model: self.model.clone(),
            tool: self.tool.clone(),
            ending: self.ending.and_then(|ended| ended.0),
            unfinished: self.ending.is_some_and(|ended| ended.0.is_none()),
            since_ms: self.since.map(Timestamp::as_millisecond),
            text: self.text.clone(),
            conversation: self.conversation.clone(),
            source: self.source.clone(),
            attributes: self.conditions.clone(),
            ..Query::default()
        }
    }
}
