//! Finds damage to a file's rows, and works them out again from its packs.

use std::collections::HashMap;
use std::sync::Mutex;

use rusqlite::{Connection, params_from_iter};

use super::checksums::{self, Rows, Table};
use super::error::if_intact;
use super::{InFile, Locator, Store, StoreError, repeats, row, schema};
use crate::trace::Trace;

/// Stands in for the file's rows.
pub(super) struct RebuiltIndex {
    pub connection: Mutex<Connection>,
    /// If not, a recording or a generation may be gone with nothing to show for it.
    pub is_whole: bool,
}

/// A trace's place, and the marker to keep if it cannot be read there.
type TracePlace = (Locator, Option<Trace>);

impl Store {
    /// Compares the rows with their checksums, once, and rebuilds them if they differ.
    pub(super) fn check_index(&self) -> Result<Rows, StoreError> {
        let check = || {
            let Some(file) = &self.file else { return Ok(Rows::Intact) };
            let rows = if_intact(file.read(checksums::check))?.unwrap_or(Rows::Damaged);
            if matches!(rows, Rows::Damaged | Rows::TracesIntact) {
                self.rebuild_index(rows)?;
            }
            Ok(rows)
        };
        self.checked.get_or_init(check).clone()
    }

    /// Whether a writer can add to the file as it is. It reads every page, with one of SQLite's checks.
    pub(super) fn is_sound(&self, check: schema::Check) -> Result<bool, StoreError> {
        let (rows, Some(file)) = (self.check_index()?, &self.file) else { return Ok(true) };
        let is_sound = if_intact(file.read(|connection| schema::is_sound(connection, check)))? == Some(true);
        if !is_sound || rows == Rows::Unchecked && !self.rows_match_packs()? {
            self.rebuild_index(rows)?;
        }
        self.refuse_unknown_loss()?;
        Ok(self.rebuilt.get().is_none())
    }

    /// Whether damage may have taken recordings that nothing names any more.
    pub(super) fn has_unknown_loss(&self) -> bool {
        self.rebuilt.get().is_some_and(|index| index.as_ref().is_ok_and(|index| !index.is_whole))
    }

    /// An older recording could answer in the place of one that nothing names, so none may.
    pub(super) fn refuse_unknown_loss(&self) -> Result<(), StoreError> {
        if !self.has_unknown_loss() {
            return Ok(());
        }
        let cause = "the trace file is too damaged to tell which recordings it lost: restore it from git, \
                     or save what is intact with `export --all`";
        Err(StoreError::damage(self.path(), cause))
    }

    pub(super) fn rebuild_index(&self, rows: Rows) -> Result<(), StoreError> {
        let rebuild = || {
            let index = self.build_index(rows)?;
            let result = match index.is_whole {
                true => "so it was rebuilt from the traces; the next write repairs the file",
                false => "and so are some traces, which can no longer be named",
            };
            log::warn!("{}: the trace file's index is damaged, {result}", self.path().display());
            Ok(index)
        };
        self.rebuilt.get_or_init(rebuild).as_ref().map(drop).map_err(Clone::clone)
    }

    fn build_index(&self, rows: Rows) -> Result<RebuiltIndex, StoreError> {
        let (entries, mut is_whole) = match rows {
            Rows::Intact | Rows::TracesIntact => (self.entries_in_rows()?, true),
            Rows::Damaged => self.entries_in_packs()?,
            Rows::Unchecked => match self.entries_in_packs()? {
                (entries, true) => (entries, true),
                (entries, false) => {
                    if_intact(self.entries_in_rows())?.map_or((entries, false), |all| (all, true))
                }
            },
        };
        let index = schema::in_memory().reading(self.path())?;
        for (at, marker) in entries {
            let Some(trace) = if_intact(self.load_stored(at))?.or(marker) else {
                is_whole = false;
                continue;
            };
            let sql = "SELECT added_ms FROM packs WHERE id = ?";
            let added_ms =
                if_intact(self.read_file(|file| file.query_row(sql, [at.pack], |row| row.get(0))))?;
            add_row(&index, &trace, at, added_ms.unwrap_or(0)).reading(self.path())?;
        }
        match if_intact(self.read_file(checksums::intact_generations))?.flatten() {
            Some(table) => add_generations(&index, table).reading(self.path())?,
            None => is_whole = false,
        }
        Ok(RebuiltIndex { connection: Mutex::new(index), is_whole })
    }

    fn entries_in_rows(&self) -> Result<Vec<TracePlace>, StoreError> {
        self.read_file(|file| {
            let mut select = file.prepare(&format!("SELECT {} FROM traces ORDER BY n", row::KEY_COLUMNS))?;
            let entry = |row: &rusqlite::Row<'_>| {
                let (header, ending) = row::key(row)?;
                Ok((Locator::read(Locator::FILE, row, 10)?, Some(Trace::lost(header, ending))))
            };
            select.query_map([], entry)?.collect()
        })
    }

    /// Every trace in the packs that can be read, and whether all of them can.
    fn entries_in_packs(&self) -> Result<(Vec<TracePlace>, bool), StoreError> {
        let mut ids: Vec<i64> = Vec::new();
        let listed = self.read_file(|file| {
            let mut select = file.prepare("SELECT id FROM packs")?;
            select.query_map([], |row| row.get(0))?.try_for_each(|id| id.map(|id| ids.push(id)))
        });
        let mut is_whole = if_intact(listed)?.is_some() && ids.iter().copied().eq(1..=ids.len() as i64);
        let mut entries = Vec::new();
        for id in ids {
            let (pack, mut start) = (if_intact(self.pack(Locator::FILE, id))?.unwrap_or_default(), 0);
            while let Some(length) = repeats::stored_length(&pack[start..]) {
                let at =
                    Locator { part: Locator::FILE, pack: id, start: start as u32, length: length as u32 };
                entries.push((at, None));
                start += length;
            }
            is_whole &= start > 0 && start == pack.len();
        }
        Ok((entries, is_whole))
    }

    /// For a file without checksums. Where a pack is damaged, the rows are all there is to go by.
    fn rows_match_packs(&self) -> Result<bool, StoreError> {
        let (in_packs, is_whole) = self.entries_in_packs()?;
        let in_packs: HashMap<Locator, Option<Trace>> = in_packs.into_iter().collect();
        let Some(in_rows) = if_intact(self.entries_in_rows())? else { return Ok(false) };
        let key = |trace: &Trace| {
            (trace.id().to_owned(), trace.header.key(), trace.outcome.as_ref().map(|outcome| outcome.ending))
        };
        for (at, marker) in in_rows {
            let fits = match if_intact(self.load_stored(at))? {
                Some(trace) => marker.is_some_and(|marker| key(&marker) == key(&trace)),
                None => !is_whole || in_packs.contains_key(&at),
            };
            if !fits {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// A trace that was replaced is still in its pack, before the one with the same id that replaced it.
fn add_row(index: &Connection, trace: &Trace, at: Locator, added_ms: i64) -> rusqlite::Result<()> {
    index.prepare_cached("INSERT OR IGNORE INTO packs VALUES (?, ?, x'')")?.execute([at.pack, added_ms])?;
    row::delete(index, trace.id())?;
    row::insert(index, trace, at.pack, at.span())
}

/// Format 1 has fewer columns, and damage may have changed the file's own names for them.
fn add_generations(index: &Connection, rows: Table) -> rusqlite::Result<()> {
    let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
    let select = index.prepare("SELECT * FROM generations")?;
    let columns = Vec::from_iter(select.column_names().take(width)).join(", ");
    let mut insert = index
        .prepare(&format!("INSERT INTO generations ({columns}) VALUES ({})", vec!["?"; width].join(", ")))?;
    rows.into_iter().try_for_each(|row| insert.execute(params_from_iter(row)).map(drop))
}
