//! A trace's row in the `traces` table, and its per-round figures.

use std::ops::Range;
use std::sync::Arc;

use rusqlite::{Connection, Row, params};
use serde_json::{Value, json};

use crate::chat::{Digest, Prices, Usage, Usd};
use crate::trace::{Ending, Header, Key, ModelCall, Parent, Purpose, Sample, Source, Summary, Tally, Trace};

pub(super) const SUMMARY_COLUMNS: &str = "id, series, trial, generation, ending, setup, suite, variant, case_name, \
     source, started_ms, conversation, parent, parent_round, model, rounds, tool_calls, \
     input, cache_read, cache_write, output, reasoning, cost_usd, latency_ms";

/// What decides whether a trace answers, and where it lies. It starts as [`SUMMARY_COLUMNS`] does.
pub(super) const KEY_COLUMNS: &str = "id, series, trial, generation, ending, setup, suite, variant, case_name, source, pack, start, length, rounds, output";

pub(super) fn blob(digest: Digest) -> [u8; 16] {
    digest.0.to_be_bytes()
}

/// The default digest is stored as NULL.
pub(super) fn digest(row: &Row<'_>, column: usize) -> rusqlite::Result<Digest> {
    Ok(Digest(row.get::<_, Option<[u8; 16]>>(column)?.map_or(0, u128::from_be_bytes)))
}

/// A count as SQLite can hold it. Only a damaged reply has a larger one.
fn count(value: u64) -> i64 {
    i64::try_from(value).unwrap_or(i64::MAX)
}

fn counts(usage: Option<Usage>) -> [Option<i64>; 5] {
    let all =
        usage.map(|usage| [usage.input, usage.cache_read, usage.cache_write, usage.output, usage.reasoning]);
    std::array::from_fn(|index| all.map(|all| count(all[index])))
}

pub(super) fn insert(
    connection: &Connection,
    trace: &Trace,
    pack: i64,
    span: Range<usize>,
) -> rusqlite::Result<()> {
    let Summary { header, ending, model, rounds, tool_calls, latency_ms } = Summary::of(trace);
    let (sample, parent) = (header.sample.as_ref(), header.parent.as_ref());
    let key = header.key();
    let [input, cache_read, cache_write, output, reasoning] = counts(rounds.usage);
    let sql =
        format!("INSERT INTO traces ({SUMMARY_COLUMNS}, pack, start, length) VALUES (?{})", ", ?".repeat(26));
    connection.prepare_cached(&sql)?.execute(params![
        header.id,
        key.map(|key| blob(key.series)),
        key.map(|key| key.trial),
        key.map(|key| key.generation),
        ending.map(|ending| ending.to_string()),
        sample.filter(|sample| sample.setup != Digest::default()).map(|sample| blob(sample.setup)),
        sample.map(|sample| &sample.suite),
        sample.map(|sample| &sample.variant),
        sample.map(|sample| &sample.case),
        header.source.name(),
        header.started_ms,
        header.conversation,
        parent.map(|parent| &parent.id),
        parent.map(|parent| parent.round),
        model,
        rounds.calls,
        tool_calls,
        input,
        cache_read,
        cache_write,
        output,
        reasoning,
        rounds.cost.map(Usd::dollars),
        latency_ms.map(count),
        pack,
        span.start,
        span.len(),
    ])?;
    let row = connection.last_insert_rowid();
    let sql = "INSERT INTO figures VALUES (?, ?, ?)";
    connection.prepare_cached(sql)?.execute(params![row, figures(trace, &model), times(trace)])?;
    for (name, value) in &trace.header.attributes {
        // As SQL values, so that numbers compare as numbers.
        let sql = "INSERT INTO attribute_values VALUES (?, ?, ? ->> '$')";
        // SQL would round a whole number past its own range, and so mistake an id for its neighbours.
        let is_too_long = value.as_str().parse::<u64>().is_ok_and(|whole| i64::try_from(whole).is_err());
        let value = if is_too_long { format!("\"{}\"", value.as_str()) } else { value.as_str().to_owned() };
        connection.prepare_cached(sql)?.execute(params![row, name, value])?;
    }
    Ok(())
}

pub(super) fn delete(connection: &Connection, id: &str) -> rusqlite::Result<()> {
    let statements = [
        "DELETE FROM figures WHERE trace IN (SELECT n FROM traces WHERE id = ?)",
        "DELETE FROM attribute_values WHERE trace IN (SELECT n FROM traces WHERE id = ?)",
        "DELETE FROM traces WHERE id = ?",
    ];
    statements.into_iter().try_for_each(|sql| connection.prepare_cached(sql)?.execute([id]).map(drop))
}

/// An array for each round, in the order that the `round_times` view reads.
fn times(trace: &Trace) -> String {
    let of_round = |round: &Arc<ModelCall>| {
        let cancelled = round.is_cancelled().then_some(1);
        without_trailing_nulls(vec![
            json!(round.at_ms),
            json!(round.ended_ms()),
            json!(round.agent),
            json!(cancelled),
        ])
    };
    Value::from_iter(trace.rounds().map(of_round)).to_string()
}

fn without_trailing_nulls(mut values: Vec<Value>) -> Vec<Value> {
    while values.pop_if(|last| last.is_null()).is_some() {}
    values
}

/// An array for each round, in the order that the `rounds` view reads.
fn figures(trace: &Trace, first_model: &str) -> String {
    let mut tools = vec![Vec::new(); trace.rounds().count() + 1];
    trace.calls().iter().for_each(|call| tools[call.round].push(&call.call.name));
    let rounds = trace.rounds().zip(&tools[1..]).map(|(round, tools)| {
        let mut figures = Vec::from(counts(round.usage()).map(Value::from));
        figures.extend([
            json!(round.priced(&Prices::default()).1),
            json!(round.exchange.latency_ms),
            json!(tools),
            json!(round.exchange.received().and_then(|reply| reply.model.as_ref())),
            json!(Some(round.request.model().to_string()).filter(|model| model != first_model)),
            json!(Some(round.purpose).filter(|purpose| *purpose != Purpose::Agent)),
            json!(round.exchange.result.as_ref().err().map(|failure| &failure.message)),
        ]);
        without_trailing_nulls(figures)
    });
    Value::from_iter(rounds).to_string()
}

/// Reads the columns that [`KEY_COLUMNS`] and [`SUMMARY_COLUMNS`] start with.
pub(super) fn key(row: &Row<'_>) -> rusqlite::Result<(Header, Option<Ending>)> {
    let key = match row.get(2)? {
        Some(trial) => Some(Key { series: digest(row, 1)?, trial, generation: row.get(3)? }),
        None => None,
    };
    let suite: Option<String> = row.get(6)?;
    let is_probe = suite.is_none();
    let sample = match key.zip(suite) {
        Some((Key { series, trial, generation }, suite)) => {
            let (setup, variant, case) = (digest(row, 5)?, row.get(7)?, row.get(8)?);
            Some(Sample { series, trial, generation, setup, suite, variant, case, ..Sample::default() })
        }
        None => None,
    };
    let (id, source, probe) = (row.get(0)?, Source::named(row.get(9)?), key.filter(|_| is_probe));
    let ending = row.get::<_, Option<String>>(4)?.and_then(|name| name.parse().ok());
    Ok((Header { id, source, sample, probe, ..Header::default() }, ending))
}

/// Reads a row that holds [`SUMMARY_COLUMNS`] first.
pub(super) fn summary(row: &Row<'_>) -> rusqlite::Result<Summary> {
    let (header, ending) = key(row)?;
    let parent = row.get::<_, Option<String>>(12)?.zip(row.get(13)?).map(|(id, round)| Parent { id, round });
    let usage = row.get::<_, Option<u64>>(17)?.map(|input| {
        let (cache_read, cache_write, output, reasoning) =
            (row.get(18)?, row.get(19)?, row.get(20)?, row.get(21)?);
        Ok::<_, rusqlite::Error>(Usage { input, cache_read, cache_write, output, reasoning })
    });
    Ok(Summary {
        header: Header { started_ms: row.get(10)?, conversation: row.get(11)?, parent, ..header },
        ending,
        model: row.get(14)?,
        rounds: Tally {
            calls: row.get(15)?,
            usage: usage.transpose()?,
            cost: row.get::<_, Option<f64>>(22)?.map(Usd::from),
        },
        tool_calls: row.get(16)?,
        latency_ms: row.get(23)?,
    })
}
