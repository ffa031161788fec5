//! The file's identity and tables.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{InFile, StoreError};

/// "EvHa".
const APPLICATION_ID: i32 = 0x4576_4861;
pub(super) const FORMAT: i32 = 1;

pub(super) fn create(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", FORMAT)?;
    connection.execute_batch(include_str!("schema.sql"))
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
        (Some(APPLICATION_ID), Some(FORMAT)) => {}
        (Some(APPLICATION_ID), Some(format)) => {
            let cause = format!("this trace file has format {format} and this version reads format {FORMAT}");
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
