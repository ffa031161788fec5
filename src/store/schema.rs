//! The file's identity and tables.

use std::collections::HashSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{Damage, InFile, StoreError};

/// "EvHa".
const APPLICATION_ID: i32 = 0x4576_4861;
/// What each format adds to the one before. A reader needs only the first, so it reads any file as it is.
const FORMATS: [&str; 2] = [include_str!("format_1.sql"), include_str!("format_2.sql")];
pub(super) const FORMAT: i32 = FORMATS.len() as i32;

/// Brings an empty database, or one of an earlier format, to the present format.
pub(super) fn migrate(connection: &Connection) -> rusqlite::Result<()> {
    let format: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", FORMAT)?;
    FORMATS.iter().skip(format).try_for_each(|sql| connection.execute_batch(sql))
}

/// An empty trace file in memory.
pub(super) fn in_memory() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    migrate(&connection).map(|()| connection)
}

/// Opens a trace file for reading. `None` when there is none yet.
pub(super) fn open(path: &Path) -> Result<Option<Connection>, StoreError> {
    let mut start = Vec::new();
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file.and_then(|file| file.take(100).read_to_end(&mut start)).reading(path)?,
    };
    if start.is_empty() {
        return Ok(None);
    }
    if start.starts_with(b"version https://git-lfs") {
        return Err(StoreError::new(
            path,
            "this is a git LFS pointer, not the trace file: run `git lfs pull`",
        ));
    }
    if !start.starts_with(b"SQLite format 3\0") {
        return Err(StoreError::new(path, "this is not a trace file: it is not an SQLite database"));
    }
    // Read from the header, since opening another program's database can leave files beside it.
    let number_at =
        |offset: usize| start.get(offset..)?.first_chunk().map(|bytes| i32::from_be_bytes(*bytes));
    match (number_at(68), number_at(60)) {
        (Some(APPLICATION_ID), Some(1..=FORMAT)) => {}
        (Some(APPLICATION_ID), Some(format)) => {
            let cause = format!("this trace file has format {format} and this version reads up to {FORMAT}");
            return Err(StoreError::new(path, cause + ": upgrade evalharness"));
        }
        (None, _) => return Err("it is cut short").or_damaged(path),
        _ => {
            return Err(StoreError::new(
                path,
                "this is not a trace file: it is another program's SQLite database",
            ));
        }
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags).reading(path)?;
    // With `writable_schema`, SQLite reads what it can of a file that is cut short or has a damaged
    // schema. One read transaction for the connection's life spares each query its locking.
    connection.execute_batch("PRAGMA writable_schema = ON; BEGIN; PRAGMA schema_version").reading(path)?;
    Ok(Some(connection))
}

#[derive(Clone, Copy)]
pub(super) enum Check {
    Pages,
    /// Also compares each index with its table.
    PagesAndIndexes,
}

/// Whether SQLite finds the file in order, and it has the tables and views of its format.
pub(super) fn is_sound(connection: &Connection, check: Check) -> rusqlite::Result<bool> {
    let pragma = match check {
        Check::Pages => "PRAGMA quick_check(1)",
        Check::PagesAndIndexes => "PRAGMA integrity_check(1)",
    };
    let format: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let expected = Connection::open_in_memory()?;
    FORMATS.iter().take(format).try_for_each(|sql| expected.execute_batch(sql))?;
    // A writer does not overlook what a reader does.
    connection.execute_batch("PRAGMA writable_schema = RESET")?;
    let report = connection.query_row(pragma, [], |row| row.get::<_, String>(0));
    connection.execute_batch("PRAGMA writable_schema = ON")?;
    Ok(report? == "ok" && definitions(&expected)?.is_subset(&definitions(connection)?))
}

fn definitions(connection: &Connection) -> rusqlite::Result<HashSet<String>> {
    // A build from a checkout with CRLF writes those.
    let sql = "SELECT replace(sql, char(13), '') FROM sqlite_schema WHERE sql IS NOT NULL";
    connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}
