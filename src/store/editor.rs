//! Changes a trace file: on a copy, which then takes its place in one step.

use std::collections::HashSet;
use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use rusqlite::{Connection, params};
use zstd::bulk::Compressor;

use super::error::if_intact;
use super::paths::{FilePaths, Turn};
use super::repeats::OpenPack;
use super::schema::Check;
use super::{FlatTrace, Generation, InFile, Store, StoreError, checksums, pack, row, schema};
use crate::chat::{Digest, Json};
use crate::trace::{Trace, now_ms};

/// Traces are compressed together up to this size. They repeat each other's words, and one pack still
/// opens in well under a millisecond.
const PACK_BYTES: usize = 256 << 10;
const COMPRESSION_LEVEL: i32 = 9;
/// A smaller prompt or tool list costs less repeated in a pack than it would in a row of its own. A
/// larger one stays in its pack, where messages that hold only part of it can refer to it too.
const SHARED_BYTES: Range<usize> = 512..64 << 10;
const COPY_EXTENSION: &str = "copy";
/// Of a damaged file or journal that was set aside. Nothing reads or removes one.
pub(super) const DAMAGED_EXTENSION: &str = "damaged";

pub struct Editor<'a> {
    path: &'a Path,
    connection: &'a Connection,
    compressor: Compressor<'static>,
    pack: OpenPack<'a>,
    inserted: usize,
    /// Large pieces met in this edit, and those of them that the file keeps.
    met: HashSet<Digest>,
    shared: HashSet<Digest>,
}

/// What an edit begins with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Copy,
    Empty,
}

/// Applies `change` to the trace file, creating it if need be. Either all of it lands or none, and the
/// file is left alone when nothing changed.
pub fn edit<T, E: From<StoreError>>(
    path: &Path,
    change: impl FnOnce(&mut Editor<'_>) -> Result<T, E>,
) -> Result<T, E> {
    // A file that is no trace file is refused before any folder is made.
    schema::open(path)?;
    let paths = FilePaths::of(path).writing(path)?;
    let turn = paths.take_turn().writing(path)?;
    edit_in_turn(path, &paths, &turn, Start::Copy, change)
}

pub(super) fn edit_in_turn<T, E: From<StoreError>>(
    path: &Path,
    paths: &FilePaths,
    _turn: &Turn<'_>,
    start: Start,
    change: impl FnOnce(&mut Editor<'_>) -> Result<T, E>,
) -> Result<T, E> {
    let outcome = edit_copy(path, paths, start, change);
    // Under the lock, any copy is ours or a dead writer's.
    _ = paths.scratch_files(COPY_EXTENSION).and_then(|copies| copies.iter().try_for_each(fs::remove_file));
    outcome
}

fn edit_copy<T, E: From<StoreError>>(
    path: &Path,
    paths: &FilePaths,
    start: Start,
    change: impl FnOnce(&mut Editor<'_>) -> Result<T, E>,
) -> Result<T, E> {
    let copy = paths.new_scratch_file(COPY_EXTENSION);
    let old = Store::without_journals(path)?;
    let is_sound = old.is_sound(Check::PagesAndIndexes)?;
    let is_rewritten = start == Start::Empty || !is_sound;
    if !is_rewritten && !old.is_absent() {
        fs::copy(&paths.file, &copy).writing(path)?;
    }
    let connection = Connection::open(&copy).writing(path)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN").writing(path)?;
    schema::migrate(&connection).writing(path)?;
    let value = Editor::apply(path, &connection, |editor| {
        if start == Start::Copy && is_rewritten {
            editor.copy_all(&old)?;
        }
        change(editor)
    })?;
    let changed = is_rewritten || connection.total_changes() > 0;
    checksums::write(&connection).writing(path)?;
    connection.execute_batch("COMMIT").writing(path)?;
    connection.close().map_err(|(_, error)| error).writing(path)?;
    if !is_sound || is_rewritten && old.has_damaged_trace()? {
        let kept = paths.new_scratch_file(DAMAGED_EXTENSION);
        fs::copy(&paths.file, &kept).writing(path)?;
        log::warn!(
            "{}: the damaged file was rewritten, and its bytes are kept in {}",
            path.display(),
            kept.display()
        );
    }
    // Windows will not replace a file that is still open for reading.
    drop(old);
    if changed {
        File::options().write(true).open(&copy).and_then(|file| file.sync_all()).writing(path)?;
        fs::rename(&copy, &paths.file).writing(path)?;
    }
    Ok(value)
}

impl<'a> Editor<'a> {
    pub(super) fn apply<T, E: From<StoreError>>(
        path: &'a Path,
        connection: &'a Connection,
        change: impl FnOnce(&mut Editor<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut compressor = Compressor::new(COMPRESSION_LEVEL).writing(path)?;
        compressor.include_checksum(true).writing(path)?;
        let next_pack = "SELECT coalesce(max(id), 0) + 1 FROM packs";
        let pack_id = connection.query_row(next_pack, [], |row| row.get(0)).reading(path)?;
        let (pack, (met, shared)) = (OpenPack::new(path, connection, pack_id), Default::default());
        let mut editor = Self { path, connection, compressor, pack, inserted: 0, met, shared };
        let value = change(&mut editor)?;
        editor.close_pack()?;
        Ok(value)
    }

    /// Adds a trace, unless the file has one with its id. The caller has masked it.
    pub fn insert(&mut self, trace: &Trace) -> Result<bool, StoreError> {
        if self.holds(trace.id())? {
            return Ok(false);
        }
        let mut sharing = Ok(());
        let flat = FlatTrace::sharing(trace, &mut |json| {
            self.share(json).map_err(|error| sharing = Err(error)).unwrap_or(false)
        });
        sharing?;
        let span = self.pack.add(&flat)?;
        row::insert(self.connection, trace, self.pack.id, span).writing(self.path)?;
        self.inserted += 1;
        if self.pack.bytes.len() >= PACK_BYTES {
            self.close_pack()?;
        }
        Ok(true)
    }

    pub fn holds(&self, id: &str) -> Result<bool, StoreError> {
        let select = self.connection.prepare_cached("SELECT 1 FROM traces WHERE id = ?");
        select.and_then(|mut sql| sql.exists([id])).reading(self.path)
    }

    /// Takes a trace out of every listing. Its bytes stay in their pack until the file is rewritten.
    pub fn remove(&mut self, id: &str) -> Result<(), StoreError> {
        row::delete(self.connection, id).writing(self.path)
    }

    /// From now on only recordings of this generation, or a later one, answer for the series.
    pub fn start_generation(&mut self, series: Digest, generation: Generation) -> Result<(), StoreError> {
        self.execute(
            "INSERT INTO generations VALUES (?1, ?2, ?3) \
             ON CONFLICT DO UPDATE SET generation = ?2, trials = ?3 WHERE generation < ?2",
            params![row::blob(series), generation.number, generation.trials],
        )
    }

    /// Undoes the start of generation `number`.
    pub fn withdraw_generation(
        &mut self,
        series: Digest,
        number: i64,
        earlier: Generation,
    ) -> Result<(), StoreError> {
        self.execute(
            "UPDATE generations SET generation = ?, trials = ? WHERE series = ? AND generation = ?",
            params![earlier.number, earlier.trials, row::blob(series), number],
        )
    }

    /// A piece is kept once for the file when a second trace has it. A prompt with the time in it never
    /// recurs, and compresses better beside its near copies. A first trace has nothing to compare with.
    fn share(&mut self, json: &Json) -> Result<bool, StoreError> {
        let digest = json.digest();
        if !SHARED_BYTES.contains(&json.as_str().len()) || self.shared.contains(&digest) {
            return Ok(self.shared.contains(&digest));
        }
        // A damaged piece is written anew, which also brings back the traces that use it.
        let select = || pack::select_shared(self.connection, digest).reading(self.path);
        if if_intact(self.pack.earlier.shared(self.path, digest, select))?.is_none() {
            if self.met.insert(digest) && self.inserted > 0 {
                return Ok(false);
            }
            let data = self.compressor.compress(json.as_str().as_bytes()).writing(self.path)?;
            self.execute("INSERT OR REPLACE INTO shared VALUES (?, ?)", params![row::blob(digest), data])?;
        }
        self.shared.insert(digest);
        Ok(true)
    }

    fn close_pack(&mut self) -> Result<(), StoreError> {
        if !self.pack.bytes.is_empty() {
            let data = self.compressor.compress(&self.pack.bytes).writing(self.path)?;
            self.execute("INSERT INTO packs VALUES (?, ?, ?)", params![self.pack.id, now_ms(), data])?;
            self.pack.bytes.clear();
            self.pack.id += 1;
        }
        Ok(())
    }

    fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<(), StoreError> {
        self.connection
            .prepare_cached(sql)
            .and_then(|mut sql| sql.execute(params))
            .map(drop)
            .writing(self.path)
    }
}
