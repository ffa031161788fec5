//! Reads traces. It never writes, so it works on a read-only checkout.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rusqlite::{Connection, Row, ToSql};

use super::checksums::Rows;
use super::error::if_intact;
use super::open_file::OpenFile;
use super::pack::{self, Cache, Pack};
use super::paths::FilePaths;
use super::salvage::RebuiltIndex;
use super::{Damage, Editor, FlatTrace, Found, InFile, StoreError, journal, repeats, schema};
use crate::chat::{Digest, Json};
use crate::trace::Trace;

/// A trace file as it was when opened, with what its journals then held.
pub struct Store {
    path: PathBuf,
    pub(super) file: Option<Arc<OpenFile>>,
    /// A database in memory.
    journals: Option<(Mutex<Connection>, Cache)>,
    abandoned: usize,
    pub(super) checked: OnceLock<Result<Rows, StoreError>>,
    pub(super) rebuilt: OnceLock<Result<RebuiltIndex, StoreError>>,
}

/// Where a trace is in its store. A later one was added later, and reading in this order is quickest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Locator {
    pub(super) part: usize,
    pub(super) pack: i64,
    pub(super) start: u32,
    pub(super) length: u32,
}

impl Locator {
    pub(super) const COLUMNS: &str = "pack, start, length";
    pub(super) const FILE: usize = 0;
    const JOURNALS: usize = 1;

    pub(super) fn read(part: usize, row: &Row<'_>, first: usize) -> rusqlite::Result<Self> {
        Ok(Self { part, pack: row.get(first)?, start: row.get(first + 1)?, length: row.get(first + 2)? })
    }

    pub(super) fn span(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

impl Store {
    /// A file that does not exist is an empty store.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // Journals first: one that is packed meanwhile is then seen twice rather than not at all.
        let (mut memory, mut abandoned, mut ids) = (None, 0, Vec::new());
        for file in FilePaths::of(path).and_then(|paths| journal::list(&paths)).reading(path)? {
            let Some(contents) = journal::Contents::open(&file)?.filter(|contents| !contents.is_empty())
            else {
                continue;
            };
            let memory = match &mut memory {
                Some(memory) => memory,
                none => none.insert(schema::in_memory().reading(path)?),
            };
            let (is_abandoned, before) = (!journal::is_in_use(&file), ids.len());
            Editor::apply(path, memory, |editor| {
                contents.read(|trace| editor.insert(trace).map(|_| ids.push(trace.id().to_owned())))
            })?;
            abandoned += if is_abandoned { ids.len() - before } else { 0 };
        }
        let store = Self::without_journals(path)?;
        if let (Some(file), Some(memory)) = (&store.file, &memory) {
            for id in &ids {
                let sql = "SELECT 1 FROM traces WHERE id = ?";
                if if_intact(file.read(|file| file.prepare_cached(sql)?.exists([id])))? == Some(true) {
                    super::row::delete(memory, id).reading(path)?;
                }
            }
        }
        Ok(Self { journals: memory.map(|memory| (Mutex::new(memory), Cache::default())), abandoned, ..store })
    }

    /// The file alone, as git sees it.
    pub fn without_journals(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { file: OpenFile::open(path)?, ..Self::empty(path) })
    }

    /// A store that holds nothing, whatever is at `path`.
    pub fn empty(path: &Path) -> Self {
        let (file, journals, abandoned, checked, rebuilt) = Default::default();
        Self { path: path.to_owned(), file, journals, abandoned, checked, rebuilt }
    }

    /// Whether there is neither a file nor a journal.
    pub fn is_absent(&self) -> bool {
        self.file.is_none() && self.journals.is_none()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many traces a killed run left in a journal, outside the file that git sees.
    pub fn abandoned(&self) -> usize {
        self.abandoned
    }

    /// If the error [is damage](StoreError::is_damage), this trace is lost and others may be intact.
    pub fn load(&self, at: Locator) -> Result<Trace, StoreError> {
        let trace = self.load_stored(at)?;
        if trace.header.is_lost {
            return Err(StoreError::damage(&self.path, "the recording was lost to earlier damage"));
        }
        Ok(trace)
    }

    /// `None` if the trace is lost to damage.
    pub fn load_if_intact(&self, at: Locator) -> Result<Option<Trace>, StoreError> {
        if_intact(self.load(at))
    }

    /// The trace, or else the marker that keeps its place, with a warning that names it.
    pub fn load_or_marker(&self, found: &Found) -> Result<Trace, StoreError> {
        Ok(self.load_if_intact(found.at)?.unwrap_or_else(|| {
            self.warn_of_loss(found);
            Trace::lost(found.summary.header.clone(), found.summary.ending)
        }))
    }

    pub(super) fn warn_of_loss(&self, found: &Found) {
        let header = &found.summary.header;
        log::warn!("{}: trace {} ({}) is lost to damage", self.path.display(), header.id, header.label());
    }

    /// What lies there, a marker too.
    pub(super) fn load_stored(&self, at: Locator) -> Result<Trace, StoreError> {
        let path = &self.path;
        let flat: FlatTrace = self.with_bytes(at, |bytes| rmp_serde::from_slice(bytes))?.or_damaged(path)?;
        let failure = OnceLock::new();
        let trace = flat.rebuild(&|digest| {
            self.shared(at.part, digest).map_err(|error| failure.get_or_init(|| error).to_string())
        });
        failure.into_inner().map_or_else(|| trace.or_damaged(path), Err)
    }

    /// Lends a trace's MessagePack to `read`.
    pub(super) fn with_bytes<T>(&self, at: Locator, read: impl FnOnce(&[u8]) -> T) -> Result<T, StoreError> {
        let (path, pack) = (&self.path, self.pack(at.part, at.pack)?);
        let stored = pack.get(at.span()).ok_or("a trace lies outside its pack").or_damaged(path)?;
        Ok(read(&repeats::expand(path, stored, |id| self.pack(at.part, id))?))
    }

    pub(super) fn shared(&self, part: usize, digest: Digest) -> Result<Json, StoreError> {
        let select = || self.read_part(part, |part| pack::select_shared(part, digest));
        self.cache(part).shared(&self.path, digest, select)
    }

    pub(super) fn pack(&self, part: usize, id: i64) -> Result<Pack, StoreError> {
        self.cache(part).pack(&self.path, id, || self.read_part(part, |part| pack::select_pack(part, id)))
    }

    fn cache(&self, part: usize) -> &Cache {
        match &self.journals {
            Some((_, cache)) if part == Locator::JOURNALS => cache,
            _ => &self.file.as_ref().expect("a locator belongs to its store").cache,
        }
    }

    fn read_part<T>(
        &self,
        part: usize,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        match &self.journals {
            Some((memory, _)) if part == Locator::JOURNALS => {
                read(&memory.lock().expect("reading does not panic")).reading(&self.path)
            }
            _ => self.read_file(read),
        }
    }

    pub(super) fn read_file<T>(
        &self,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.file.as_ref().expect("the store has a file").read(read)
    }

    /// Runs a query on rows that can be trusted, the file's first. `read` gets the part's number and a row.
    pub(super) fn select(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        read: impl FnMut(usize, &Row<'_>) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        self.check_rows()?;
        self.select_unchecked(sql, params, read)
    }

    /// After this, every query reads rows that can be trusted.
    pub(super) fn check_rows(&self) -> Result<(), StoreError> {
        self.check_index()?;
        self.refuse_unknown_loss()
    }

    /// For listings, which decide nothing and must be quick in a large file.
    pub(super) fn select_unchecked(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        mut read: impl FnMut(usize, &Row<'_>) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        let mut select = |part, connection: &Connection| {
            let mut statement = connection.prepare_cached(sql)?;
            let mut rows = statement.query(params)?;
            while let Some(row) = rows.next()? {
                read(part, row)?;
            }
            Ok(())
        };
        if let Some(index) = self.rebuilt.get() {
            let index = index.as_ref().map_err(Clone::clone)?.connection.lock();
            select(Locator::FILE, &index.expect("reading does not panic")).reading(&self.path)?;
        } else if let Some(file) = &self.file {
            file.read(|file| select(Locator::FILE, file))?;
        }
        if self.journals.is_some() {
            self.read_part(Locator::JOURNALS, |memory| select(Locator::JOURNALS, memory))?;
        }
        Ok(())
    }

    /// Runs `list`, and again on rebuilt rows if damage stops it.
    pub(super) fn listing<T>(&self, list: impl Fn() -> Result<T, StoreError>) -> Result<T, StoreError> {
        if_intact(list())?.map_or_else(|| self.rebuild_index(self.check_index()?).and_then(|()| list()), Ok)
    }
}
