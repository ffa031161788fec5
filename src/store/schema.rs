//! The file's identity and tables.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{InFile, StoreError};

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
        (None, _) => return Err("it is cut short").reading(path),
        _ => {
            return Err(StoreError::new(
                path,
                "this is not a trace file: it is another program's SQLite database",
            ));
        }
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags).reading(path)?;
    // One read transaction for the connection's life spares each query its locking.
    connection.execute_batch("BEGIN; PRAGMA schema_version").reading(path)?;
    Ok(Some(connection))
}

/// Reads every page, so that damage is found before anything is bought or written.
pub(super) fn verify(path: &Path) -> Result<(), StoreError> {
    let Some(connection) = open(path)? else { return Ok(()) };
    let report: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).reading(path)?;
    if report == "ok" { Ok(()) } else { Err(report.replace('\n', " ")).reading(path) }
}
