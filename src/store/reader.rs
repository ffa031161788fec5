//! Reads traces. It never writes, so it works on a read-only checkout.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rusqlite::{Connection, Row};

use super::paths::FilePaths;
use super::{Editor, FlatTrace, InFile, StoreError, journal, row, schema};
use crate::chat::{Digest, Json};
use crate::trace::Trace;

const CACHED_PACKS: usize = 24;
const CACHED_SHARED_PIECES: usize = 256;
/// The most that one pack, and so one trace, may unpack to.
const LARGEST_PACK: usize = 2 << 30;

/// A trace file as it was when opened, with what its journals then held.
pub struct Store {
    path: PathBuf,
    /// The file, and a database in memory for the journals; either may be absent.
    parts: Vec<Mutex<Connection>>,
    abandoned: usize,
    /// Most recently used first.
    packs: Mutex<VecDeque<Arc<Pack>>>,
    shared: Mutex<HashMap<Digest, Json>>,
}

struct Pack {
    part: usize,
    id: i64,
    bytes: OnceLock<Result<Vec<u8>, StoreError>>,
}

/// Where a trace is in its store. Reading in this order unpacks each pack once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Locator {
    part: usize,
    pack: i64,
    start: u32,
    length: u32,
}

impl Locator {
    pub(super) const COLUMNS: &str = "pack, start, length";

    pub(super) fn read(part: usize, row: &Row<'_>, first: usize) -> rusqlite::Result<Self> {
        Ok(Self { part, pack: row.get(first)?, start: row.get(first + 1)?, length: row.get(first + 2)? })
    }
}

impl Store {
    /// A file that does not exist is an empty store.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // Journals first: one that is packed meanwhile is then seen twice rather than not at all.
        let (mut journalled, mut abandoned) = (Vec::new(), 0);
        for file in
            FilePaths::of(path).and_then(|home| home.scratch_files(journal::EXTENSION)).reading(path)?
        {
            let Ok(bytes) = fs::read(&file) else { continue };
            let traces = journal::parse(&bytes).reading(&file)?.traces;
            abandoned += if journal::is_in_use(&file) { 0 } else { traces.len() };
            journalled.extend(traces);
        }
        let mut parts = Vec::from_iter(schema::open(path)?);
        if let Some(file) = parts.first().filter(|_| !journalled.is_empty()) {
            let mut packed = file.prepare("SELECT 1 FROM traces WHERE id = ?").reading(path)?;
            journalled.retain(|trace| !packed.exists([trace.id()]).unwrap_or(false));
        }
        if !journalled.is_empty() {
            let memory = Connection::open_in_memory().reading(path)?;
            schema::migrate(&memory).reading(path)?;
            Editor::apply(path, &memory, |editor| {
                journalled.iter().try_for_each(|trace| editor.insert(trace).map(drop))
            })?;
            parts.push(memory);
        }
        Ok(Self { parts: parts.into_iter().map(Mutex::new).collect(), abandoned, ..Self::empty(path) })
    }

    /// The file alone, as git sees it.
    pub fn without_journals(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { parts: schema::open(path)?.into_iter().map(Mutex::new).collect(), ..Self::empty(path) })
    }

    /// A store that holds nothing, whatever is at `path`.
    pub fn empty(path: &Path) -> Self {
        let (parts, packs, shared) = Default::default();
        Self { path: path.to_owned(), parts, abandoned: 0, packs, shared }
    }

    /// Whether there is neither a file nor a journal.
    pub fn is_absent(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many traces a killed run left in a journal, outside the file that git sees.
    pub fn abandoned(&self) -> usize {
        self.abandoned
    }

    pub fn load(&self, at: Locator) -> Result<Trace, StoreError> {
        let pack = self.cached_pack(at);
        let pack =
            pack.bytes.get_or_init(|| self.unpack(at.part, "SELECT data FROM packs WHERE id = ?", at.pack));
        let span = at.start as usize..at.start as usize + at.length as usize;
        let bytes = pack.as_ref().map_err(Clone::clone)?.get(span);
        let bytes = bytes.ok_or("a trace lies outside its pack").reading(&self.path)?;
        let flat: FlatTrace = rmp_serde::from_slice(bytes).reading(&self.path)?;
        flat.rebuild(&|digest| self.shared_piece(at.part, digest)).reading(&self.path)
    }

    /// Runs a query on each part, the file first. `read` gets the part's number and a row.
    pub(super) fn select(
        &self,
        sql: &str,
        params: &[&dyn rusqlite::ToSql],
        mut read: impl FnMut(usize, &Row<'_>) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        for (part, connection) in self.parts.iter().enumerate() {
            let connection = connection.lock().expect("reading does not panic");
            let mut statement = connection.prepare_cached(sql).reading(&self.path)?;
            let mut rows = statement.query(params).reading(&self.path)?;
            while let Some(row) = rows.next().reading(&self.path)? {
                read(part, row).reading(&self.path)?;
            }
        }
        Ok(())
    }

    fn cached_pack(&self, at: Locator) -> Arc<Pack> {
        let mut packs = self.packs.lock().expect("reading does not panic");
        let cached = packs.iter().position(|pack| (pack.part, pack.id) == (at.part, at.pack));
        let pack = cached.and_then(|index| packs.remove(index));
        let pack =
            pack.unwrap_or_else(|| Arc::new(Pack { part: at.part, id: at.pack, bytes: OnceLock::new() }));
        packs.truncate(CACHED_PACKS - 1);
        packs.push_front(Arc::clone(&pack));
        pack
    }

    fn unpack(&self, part: usize, sql: &str, key: impl rusqlite::ToSql) -> Result<Vec<u8>, StoreError> {
        let connection = self.parts[part].lock().expect("reading does not panic");
        let data: rusqlite::Result<Vec<u8>> =
            connection.prepare_cached(sql).and_then(|mut sql| sql.query_row([key], |row| row.get(0)));
        drop(connection);
        let data = data.reading(&self.path)?;
        let size = zstd::zstd_safe::get_frame_content_size(&data).ok().flatten();
        let size = size.and_then(|size| usize::try_from(size).ok()).filter(|size| *size <= LARGEST_PACK);
        let size = size.ok_or("a pack has no valid size").reading(&self.path)?;
        zstd::bulk::decompress(&data, size).reading(&self.path)
    }

    fn shared_piece(&self, part: usize, digest: Digest) -> Result<Json, String> {
        if let Some(json) = self.shared.lock().expect("reading does not panic").get(&digest) {
            return Ok(json.clone());
        }
        let bytes = self.unpack(part, "SELECT data FROM shared WHERE digest = ?", row::blob(digest));
        let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let json = text.map(|text| Json::trusted(&text)).filter(|json| json.digest() == digest);
        let json = json.ok_or("a shared prompt or tool list is missing or altered")?;
        let mut shared = self.shared.lock().expect("reading does not panic");
        if shared.len() >= CACHED_SHARED_PIECES {
            shared.clear();
        }
        shared.insert(digest, json.clone());
        Ok(json)
    }
}
