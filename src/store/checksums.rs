//! Checksums of the rows that decide which recording answers. SQLite keeps none of its own.

use rusqlite::Connection;
use rusqlite::types::{Value, ValueRef};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::row;

struct Checksums {
    traces: i64,
    generations: i64,
}

/// Which rows are as they were written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    Intact,
    /// They can be read, and the file has no checksums, as in format 1.
    Unchecked,
    /// Only `generations` is damaged.
    TracesIntact,
    Damaged,
}

pub(super) type Table = Vec<Vec<Value>>;

const GENERATIONS: &str = "SELECT * FROM generations";
const COPY_OF_GENERATIONS: &str = "SELECT * FROM generations_copy";

fn of_traces(connection: &Connection) -> rusqlite::Result<i64> {
    checksum(connection, &format!("SELECT n, {} FROM traces ORDER BY n", row::KEY_COLUMNS))
}

fn checksum(connection: &Connection, sql: &str) -> rusqlite::Result<i64> {
    let mut statement = connection.prepare(sql)?;
    let (columns, mut sum, mut bytes) = (statement.column_count(), 0, Vec::new());
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        bytes.clear();
        for column in 0..columns {
            let value = row.get_ref(column)?;
            match value {
                ValueRef::Null => {}
                ValueRef::Integer(number) => bytes.extend_from_slice(&number.to_le_bytes()),
                ValueRef::Real(number) => bytes.extend_from_slice(&number.to_le_bytes()),
                ValueRef::Text(text) | ValueRef::Blob(text) => bytes.extend_from_slice(text),
            }
            bytes.push(value.data_type() as u8);
        }
        sum = xxh3_64_with_seed(&bytes, sum);
    }
    // Halved, so that SQL reads it back as an integer.
    Ok((sum >> 1).cast_signed())
}

fn stored(connection: &Connection) -> Option<Checksums> {
    let read = |row: &rusqlite::Row<'_>| Ok(Checksums { traces: row.get(0)?, generations: row.get(1)? });
    connection.query_row("SELECT traces, generations FROM checksums", [], read).ok()
}

/// Ends an edit. The checksums are a view, which takes no page of its own. Rows of `traces` can be
/// worked out again from the packs, and those of `generations` cannot, so they get a copy.
pub(super) fn write(connection: &Connection) -> rusqlite::Result<()> {
    let (traces, generations) = (of_traces(connection)?, checksum(connection, GENERATIONS)?);
    connection.execute_batch(&format!(
        "DROP VIEW IF EXISTS checksums; DROP TABLE IF EXISTS generations_copy; \
         CREATE VIEW checksums AS SELECT {traces} AS traces, {generations} AS generations"
    ))?;
    if generations != 0 {
        connection.execute_batch(&format!("CREATE TABLE generations_copy AS {GENERATIONS}"))?;
    }
    Ok(())
}

/// An error means that the rows of `traces` cannot be read.
pub(super) fn check(connection: &Connection) -> rusqlite::Result<Rows> {
    let (traces, generations) = (of_traces(connection)?, checksum(connection, GENERATIONS).ok());
    Ok(match stored(connection) {
        None if generations.is_some() => Rows::Unchecked,
        Some(stored) if stored.traces == traces && Some(stored.generations) == generations => Rows::Intact,
        Some(stored) if stored.traces == traces => Rows::TracesIntact,
        _ => Rows::Damaged,
    })
}

/// The rows of `generations` as they were written, if the table or its copy still has them.
pub(super) fn intact_generations(connection: &Connection) -> rusqlite::Result<Option<Table>> {
    let [own, copy] = [GENERATIONS, COPY_OF_GENERATIONS].map(|sql| checksum(connection, sql).ok());
    let sql = match stored(connection).map(|stored| stored.generations) {
        Some(0) => return Ok(Some(Table::default())),
        // Where the two agree, it is the checksum that may be damaged.
        stored if own.is_some() && (stored.is_none() || own == stored || own == copy.or(Some(0))) => {
            GENERATIONS
        }
        stored if copy.is_some() && copy == stored => COPY_OF_GENERATIONS,
        _ => return Ok(None),
    };
    let mut statement = connection.prepare(sql)?;
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| (0..columns).map(|column| row.get(column)).collect())?;
    rows.collect::<Result<_, _>>().map(Some)
}
